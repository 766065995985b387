"""Which values the data really give, and the stretch of the curve that each is about."""

import re
from functools import cache

import numpy as np
import polars as pl

from oddlight.extraction import Feature
from oddlight.model import feature_matrix
from oddlight.vetting import believable_periods
from oddlight.vetting.curve import Curve
from oddlight.vetting.features import FROM_PERIOD

_LEAST_REACH = 3.0  # days; a detection this near a day, or a quarter of its phase, measures it
_END_REACH = 1.5  # days that a phase may lie beyond the first or last detection
_PHASES = (
    r"(?:fade_(?:blue_|red_)?)(?P<after>\d+)d",
    r"rise_(?P<before>\d+)d",
    r"(?:fade|reddening)_(?P<first>(?:minus)?\d+)d_to_(?P<last>\d+)d",
    r"colour_(?P<first>(?:minus)?\d+)d",
)
_AT_BRIGHTEST = (
    "brightest_night",
    "brightest_point",
    "peak_prominence",
    "peak_isolation",
    "peak_night_range",
    "peak_night_share",
)


@cache
def _phases(name: str) -> tuple[float, ...]:
    """The days from peak at which a feature reads the curve."""
    for pattern in _PHASES:
        if found := re.fullmatch(pattern, name):
            days = {key: float(day.replace("minus", "-")) for key, day in found.groupdict().items()}
            if "first" in days:
                return tuple(days.values())
            return (0, days["after"]) if "after" in days else (-days["before"], 0)
    return ()


def _column(table: pl.DataFrame, name: str) -> np.ndarray:
    return (
        feature_matrix(table, [name])[:, 0]
        if name in table.columns
        else np.full(len(table), np.nan)
    )


def measured(
    table: pl.DataFrame, names: list[str], features: list[Feature], curves: list[Curve | None]
) -> np.ndarray:
    """Objects x features: whether the value may be quoted.

    It may not if it is missing, describes the fold at a period that is not believable, or reads
    the outburst on a day that no detection is near (for a colour, in two bands).
    """
    given = np.isfinite(feature_matrix(table, names))
    if "period_confidence" in table.columns:
        folded = np.array(
            [name.startswith(FROM_PERIOD) and name != "fold_explained" for name in names]
        )
        given &= ~(folded & believable_periods(table).is_null().to_numpy()[:, None])
    for column, name in enumerate(names):
        if name.endswith("_fastest"):  # negative if the curve never went that way
            given[:, column] &= _column(table, name) > 0
    phased = [column for column, name in enumerate(names) if _phases(name)]
    if not phased:
        return given
    days = np.array([(_phases(names[c])[0], _phases(names[c])[-1]) for c in phased])
    rose, faded = (_column(table, name)[:, None] for name in ("rise_time", "fade_time"))
    given[:, phased] &= ~((days[:, 0] < -rose - _END_REACH) | (days[:, 1] > faded + _END_REACH))
    bands_needed = np.array([1 + (features[c].category == "colour") for c in phased])
    reach = np.maximum(_LEAST_REACH, abs(days) / 4)
    for row, peak in enumerate(_column(table, "outburst_mjd")):
        if (curve := curves[row]) is not None and np.isfinite(peak):
            near = np.zeros(days.shape, int)
            for nights in curve.nightly.values():
                ends = np.searchsorted(nights.time, peak + days + [[[-1]], [[1]]] * reach)
                near += ends[1] > ends[0]
            given[row, phased] &= near.min(axis=1) >= bands_needed
    return given


def stretch(
    feature: Feature, values: dict[str, float], curve: Curve | None
) -> tuple[float, float] | None:
    """The first and last MJD that a feature is about; None if it is about the whole curve.

    `values` is the object's row of the feature table.
    """
    if curve is not None and feature.name in (*_AT_BRIGHTEST, "faintest_night") and curve.rows:
        side = 1 if feature.name == "faintest_night" else -1
        _, night = max(
            max(zip(side * (n.mag - np.median(n.mag)), n.night, strict=True))
            for n in curve.nightly.values()
        )
        times = curve.time[curve.night == night]
        return times[0], times[-1]
    peak, rose, faded = (values.get(name) for name in ("outburst_mjd", "rise_time", "fade_time"))
    if peak is None or rose is None or faded is None:
        return None
    if days := _phases(feature.name):
        margin = _LEAST_REACH * (len(days) == 1)
        return peak + days[0] - margin, peak + days[-1] + margin
    if feature.name.startswith("fade_time_"):
        return peak, peak + values[feature.name]
    if feature.name.startswith("rise_time_"):
        return peak - values[feature.name], peak
    if feature.name.startswith(("rise_", "early_dip")):
        return peak - rose, peak
    if feature.name.startswith(("fade_", "rebrightening", "reddening_")):
        return peak, peak + faded
    if feature.name.startswith(("outburst_", "colour_")):
        return peak - rose, peak + faded
    return None
