"""Detections far from a transient's outburst that are not the transient."""

from collections.abc import Iterator

import numpy as np

from oddlight.vetting.curve import SEASON_GAP, Curve, Fault, median, removing, scatter

_OUTBURST_DAYS = (-100.0, 150.0)  # from peak; most supernovae are gone outside these
_RESIDUE_NIGHTS = 6  # fewer cannot show that a level holds
_RESIDUE_DAYS = 300.0  # a radioactive tail fades 3 mag in this time
_BOTH_BANDS_DAYS = 450.0  # interaction and accretion can hold every band level for a year
_LEVEL_DRIFT = 0.15  # mag; the most that a level moves from its first half to its second
_LEVEL_SCATTER = 0.2  # mag; that of subtractions near the limit
_OUTBURST_HEIGHT = 0.4  # mag above the level; twice its scatter
_STRAY_SHARE = 0.2  # a band with less of its points away from the outburst has no level
_TAIL_DAYS = 200.0  # a lone detection this soon after the last may be the real tail
_STRAY_NIGHTS = 2  # more in one group may be a precursor or a second outburst
_BLIND_DAYS = 35.0  # a supernova rises and falls within a gap this long


def template(curve: Curve) -> Iterator[Fault]:
    """A level that holds for years away from the outburst: the reference image has its light.

    It must be negative where signs are known, and be seen in most forced measurements. Without
    signs it must be in one band only, or hold for longer than real plateaus do.
    """
    if np.ptp(curve.time) < _RESIDUE_DAYS or curve.sign.min() > 0:
        return
    # What lingers can outshine what is left of the outburst, which is then the curve's beginning.
    for peak in (_peak_time(curve), curve.time[0]):
        days = curve.time - peak
        away = (days < _OUTBURST_DAYS[0]) | (days > _OUTBURST_DAYS[1])
        if away.all() or curve.sign[~away].max() < 0:
            continue
        bands = [away & (curve.band == band) for band in set(curve.band[away].tolist())]
        lasting = [late for late in bands if len(set(curve.night[late])) >= _RESIDUE_NIGHTS]
        level = [late for late in lasting if _holds(curve, late)]
        if not level:
            continue
        main = max(level, key=np.count_nonzero)
        span, negative = np.ptp(curve.time[main]), curve.sign[main].max() < 0
        if not (
            negative
            or len(lasting) == 1
            or (len(level) == len(lasting) and span > _BOTH_BANDS_DAYS)
        ):
            continue
        if not (negative or curve.transient or _is_transient(curve, away, level)):
            continue
        name = curve.band_names[curve.band[main][0]]
        how = ", below the reference" if negative else " alone" if len(lasting) == 1 else ""
        sentence = (
            f"Away from the outburst it stays at magnitude {median(curve.mag[main]):.1f} for "
            f"{span:,.0f} days in {name}{how}, as a transient does whose light is in the "
            "reference image."
        )
        yield Fault("in_template", sentence, np.any(level, axis=0), _restored(curve, level, peak))
        return


def _is_transient(curve: Curve, away: np.ndarray, levels: list[np.ndarray]) -> bool:
    """Whether a curve that looks lasting is one outburst and a residue, judged without signs.

    A star at rest is seen in every band and erupts again. A residue leaves some band empty, or
    is reached from below, as the difference flux passes through zero.
    """
    reached_from_below = False
    for late in levels:
        level, own = median(curve.mag[late]), curve.band == curve.band[late][0]
        if np.sum(curve.mag[late] < level - _OUTBURST_HEIGHT) > _STRAY_NIGHTS:
            return False
        dip = own & ~away & (curve.mag > level + np.maximum(3 * curve.err, _LEVEL_SCATTER))
        reached_from_below |= dip.sum() >= _STRAY_NIGHTS
    empty = [rows for rows in curve.rows.values() if away[rows].mean() < _STRAY_SHARE]
    level = min(median(curve.mag[late]) for late in levels)
    erupts = np.sum(curve.mag[~away] < level - _OUTBURST_HEIGHT) >= _RESIDUE_NIGHTS / 2
    return erupts and (reached_from_below or any(len(rows) >= _RESIDUE_NIGHTS for rows in empty))


def _peak_time(curve: Curve) -> float:
    """The middle time of the five brightest points, which one bad night cannot move."""
    brightest = np.argsort(np.where(curve.sign < 0, np.inf, curve.mag), kind="stable")[:5]
    return median(curve.time[brightest])


def _holds(curve: Curve, late: np.ndarray) -> bool:
    time, mag, sign = curve.time[late], curve.mag[late], curve.sign[late]
    half = len(mag) // 2
    forced_misses = (
        (curve.unseen[:, 0] > time[0])
        & (curve.unseen[:, 1] == curve.band[late][0])
        & (curve.unseen[:, 2] > median(mag))
    )
    return bool(
        np.ptp(time) > _RESIDUE_DAYS
        and np.mean(sign > 0) < 0.1
        and forced_misses.sum() < len(mag)
        and abs(median(mag[:half]) - median(mag[half:])) < _LEVEL_DRIFT
        and scatter(mag) < _LEVEL_SCATTER
    )


def _restored(curve: Curve, levels: list[np.ndarray], peak: float) -> np.ndarray:
    """Give the outburst back the flux that the reference image took, and drop the residue."""
    repair = np.zeros(len(curve.time))
    for late in levels:
        level, own = median(curve.mag[late]), curve.band == curve.band[late][0]
        held = 10 ** (-0.4 * (level - curve.mag))
        repair[own] = -2.5 * np.log10(1 + held[own])
        # Without signs, whatever follows the first fall to the level may be negative.
        fallen = own & (curve.time > peak) & (curve.mag > level - _LEVEL_DRIFT)
        after = curve.time >= curve.time[fallen].min(initial=np.inf)
        residue = (curve.sign < 0) | (after & (curve.mag > level - 2 * _LEVEL_SCATTER))
        repair[own & (residue | (late & (curve.mag > level - 3 * _LEVEL_SCATTER)))] = np.nan
    return repair


def strays(curve: Curve) -> Iterator[Fault]:
    """Lone detections, each in one band, long before or after a transient."""
    if not curve.transient or curve.season[-1] == 0:
        return
    stray = np.zeros(len(curve.time), bool)
    for season in range(curve.season[-1] + 1):
        own = curve.season == season
        repeated = np.ptp(curve.night[own]) >= _STRAY_NIGHTS
        close = np.diff(curve.time[own]) < _BLIND_DAYS / 2
        stray[own] = not (repeated or (close & (np.diff(curve.band[own]) != 0)).any())
    if stray.all():
        return
    first, last = curve.time[~stray][[0, -1]]
    stray &= (curve.time < first - SEASON_GAP) | (curve.time > last + _TAIL_DAYS)
    if curve.time[curve.mag.argmin()] > first - _TAIL_DAYS:  # a peak just before the seasonal gap
        stray &= curve.season != curve.season[curve.mag.argmin()]
    if not stray.any():
        return
    farthest = np.maximum(first - curve.time[stray], curve.time[stray] - last).max()
    what = "One detection lies" if stray.sum() == 1 else f"{stray.sum()} detections lie up to"
    sentence = f"{what} {farthest:,.0f} days from the outburst, unconfirmed in another band."
    # A detection of the last visit may be the start of a second outburst.
    newest = stray[-1] and stray.sum() == 1 and curve.mag[-1] < median(curve.mag)
    yield Fault("stray_detections", sentence, stray, None if newest else removing(stray))


def gap_at_peak(curve: Curve) -> Iterator[Fault]:
    """A transient whose most telling weeks went unobserved. Always a note."""
    if not curve.transient or curve.night[-1] == 0:
        return
    peak = curve.night[curve.mag.argmin()]
    beside = [night for night in (peak - 1, peak) if 0 <= night < curve.night[-1]]
    gaps = np.diff(curve.night_time)[beside]
    if _BLIND_DAYS < gaps.max() < _TAIL_DAYS:
        night = beside[gaps.argmax()]
        sentence = (
            f"It has no detection for {gaps.max():.0f} days beside its brightest point, "
            "so its peak may have been missed."
        )
        yield Fault("gap_at_peak", sentence, np.isin(curve.night, [night, night + 1]))
