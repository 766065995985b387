"""One line on what happened to an object and when, read from its points and not from a fit."""

import numpy as np

from oddlight.explain.outbursts import (
    FEWEST_NIGHTS,
    LEAST_CHANGE,
    PEAK_DEPTH,
    Typical,
    one_night,
    outburst,
    peaks_of,
    series,
)
from oddlight.explain.variables import lasting, periodic
from oddlight.vetting.curve import Detections, median


def headline(curve: Detections, typical: Typical) -> str:
    """Say what `curve` did, in the band that shows it best."""
    if not curve.rows or np.mean(curve.sign < 0) > 0.5:
        return _below_reference(curve)
    band = max(curve.nightly, key=lambda b: _telling(curve, b))
    if curve.night[-1] == 0:
        return one_night(curve, band)
    if np.isfinite(curve.period) and not curve.transient:
        return periodic(curve, band)
    if curve.transient or _is_one_hill(curve, band):
        return outburst(curve, band, typical if curve.transient else Typical("", {}))
    return lasting(curve, band)


def _telling(curve: Detections, band: int) -> float:
    """How much a band shows: its rise plus its fall, with some weight on its number of nights."""
    nights = series(curve, band)
    peak = (nights.mag + nights.err).argmin()
    least = nights.mag - nights.err - nights.mag[peak]
    change = least[: peak + 1].max() + least[peak:].max()
    return (max(change, 0) + LEAST_CHANGE) * (
        len(nights.mag) - 1 + len(curve.rows[band]) / 100
    ) ** 0.5


def _is_one_hill(curve: Detections, band: int) -> bool:
    """Whether most of a lasting source's nights trace a single large, smooth outburst."""
    mag = curve.nightly[band].mag
    if len(mag) < FEWEST_NIGHTS or np.ptp(mag) < 2 * PEAK_DEPTH:
        return False
    smooth = median(abs(np.diff(mag))) < np.ptp(mag) / 10
    ends_lower = min(mag[0], mag[-1]) > mag.min() + PEAK_DEPTH
    return (
        smooth
        and ends_lower
        and median(mag) < mag.max() - np.ptp(mag) / 3
        and len(peaks_of(curve, band)) == 1
    )


def _below_reference(curve: Detections) -> str:
    negative = curve.sign < 0
    deepest = np.where(negative, curve.mag, np.inf).argmin()
    return (
        f"Fainter than the reference image in {negative.sum()} of its {len(negative)} detections, "
        f"most at MJD {curve.time[deepest]:.0f}, by a flux of magnitude {curve.mag[deepest]:.1f}"
        f"{curve.in_band(curve.band[deepest])}."
    )
