"""Detections far from a transient's outburst that are not the transient."""

from collections.abc import Iterator

import numpy as np

from oddlight.vetting.curve import SEASON_GAP, Detections, Fault, median, removing, scatter

_OUTBURST_DAYS = (-100.0, 150.0)  # from peak; most supernovae are gone outside these
_RESIDUE_NIGHTS = 6  # fewer cannot show that a level holds
_RESIDUE_DAYS = 300.0  # a radioactive tail fades 3 mag in this time
_BOTH_BANDS_DAYS = 450.0  # interaction and accretion can hold every band level for a year
_BARE_LEVEL_DAYS = 1200.0  # no known transient is flat for this long
_LEVEL_DRIFT = 0.15  # mag; the most that a level moves from its first half to its second
_LEVEL_SCATTER = 0.2  # mag; that of subtractions near the limit
_OUTBURST_HEIGHT = 0.4  # mag above the level; twice its scatter
_OUTBURST_POINTS = 4  # so many bright points in a row are an outburst, not bad subtractions
_FEW = 0.1  # share of a level's points that may be bad
_FULL_FADE = 0.7  # mag; a band that fades so far is not merely one that is seldom used
_PEAK_DAYS = 10.0  # bands peak within this long of each other
_TAIL_DAYS = 200.0  # a lone detection this soon after the last may be the real tail
_STRAY_NIGHTS = 2  # more in one group may be a precursor or a second outburst
_BLIND_DAYS = 35.0  # a supernova rises and falls within a gap this long


def template(curve: Detections) -> Iterator[Fault]:
    """A level that holds for years away from the outburst: the reference image has its light.

    It must be negative where signs are known, and no forced point or limit may contradict it.
    """
    if np.ptp(curve.time) < _RESIDUE_DAYS or curve.sign.min() > 0:
        return
    if not curve.transient and curve.sign.min() == 0 and _is_always_there(curve):
        return
    # What lingers can outshine what is left of the outburst, which is then the curve's beginning.
    for peak in (_peak_time(curve), curve.time[0]):
        days = curve.time - peak
        away = (days < _OUTBURST_DAYS[0]) | (days > _OUTBURST_DAYS[1])
        if away.all() or curve.sign[~away].max() < 0:
            continue
        late = {band: away & (curve.band == band) for band in set(curve.band[away].tolist())}
        late = {b: rows for b, rows in late.items() if _nights(curve, rows) >= _RESIDUE_NIGHTS}
        levels = {band: rows for band, rows in late.items() if _holds(curve, rows)}
        if not levels:
            continue
        band = max(levels, key=lambda band: levels[band].sum())
        main, erupts = levels[band], _erupts(curve, away, levels)
        how = ", below the reference"
        if curve.sign[main].max() >= 0:
            how = " alone" if len(late) == 1 else ""
            if len(levels) < len(late) or not _is_no_baseline(curve, peak, levels, erupts):
                continue
        elif not erupts:
            continue
        sentence = (
            f"It stays at magnitude {median(curve.mag[main]):.1f} for "
            f"{np.ptp(curve.time[main]):,.0f} days in {curve.band_names[band]}{how}, "
            "as a transient does whose light is in the reference image."
        )
        # With no outburst above the level, nothing of the transient is left to judge.
        repair = (
            _restored(curve, list(levels.values()), peak) if erupts else np.full(len(away), np.nan)
        )
        yield Fault("in_template", sentence, np.any(list(levels.values()), axis=0), repair)
        return


def _is_always_there(curve: Detections) -> bool:
    """Whether every band is seen for long, and before the brightest point, as most stars are."""
    spans = (curve.time[rows[-1]] - curve.time[rows[0]] for rows in curve.rows.values())
    late_peak = _peak_time(curve) - curve.time[0] > _RESIDUE_DAYS
    return late_peak and min(spans) > _RESIDUE_DAYS


def _nights(curve: Detections, rows: np.ndarray) -> int:
    return len(set(curve.night[rows].tolist()))


def _erupts(curve: Detections, away: np.ndarray, levels: dict[int, np.ndarray]) -> bool:
    """Whether some band shows an outburst: above its level or, without one, its faintest."""
    for band, rows in curve.rows.items():
        own = rows[~away[rows]]
        if len(own):
            floor = median(curve.mag[levels[band]]) if band in levels else curve.mag[own].max()
            floor = np.inf if band in levels and curve.sign[levels[band]].max() < 0 else floor
            if _nights(curve, own[curve.mag[own] < floor - _OUTBURST_HEIGHT]) > _STRAY_NIGHTS:
                return True
    return False


def _is_no_baseline(
    curve: Detections, peak: float, levels: dict[int, np.ndarray], erupts: bool
) -> bool:
    """Without signs: whether the levels are not simply a star or a host galaxy at rest.

    Those are seen in every band, and before the outburst. A residue leaves a band empty that
    saw the outburst fade, or is reached from below, as the difference flux passes through zero.
    """
    every = np.any(list(levels.values()), axis=0)
    if erupts and len(levels) == 1:
        for band, nights in curve.nightly.items():
            fade = nights.mag[
                (nights.time > peak - _PEAK_DAYS) & (nights.time < peak + _OUTBURST_DAYS[1])
            ]
            if band not in levels and len(fade) > _STRAY_NIGHTS and np.ptp(fade) > _FULL_FADE:
                return True
    if curve.time[every][0] < peak:
        return False
    for band, late in levels.items():
        nights, level = curve.nightly[band], curve.mag[late]
        soon = (nights.time > peak) & (nights.time < peak + _RESIDUE_DAYS)
        below = nights.mag[soon] > median(level) + max(3 * scatter(level), _LEVEL_SCATTER)
        deep = np.sum(nights.mag[soon] > median(level) + _FULL_FADE) > 1
        if (erupts and below.sum() > max(1, _FEW * soon.sum())) or (curve.transient and deep):
            return True
    # The passage through zero may fall in a gap, which a model of transients may assume.
    unseen = np.diff(curve.time[curve.time <= curve.time[every][0] + SEASON_GAP]).max() > SEASON_GAP
    span = np.ptp(curve.time[every])
    shown = unseen and span > _BOTH_BANDS_DAYS if erupts else span > _BARE_LEVEL_DAYS
    return bool(curve.transient and len(curve.rows) > 1 and shown)


def _peak_time(curve: Detections) -> float:
    """The middle time of the five brightest points, which one bad night cannot move."""
    brightest = np.argsort(np.where(curve.sign < 0, np.inf, curve.mag), kind="stable")[:5]
    return median(curve.time[brightest])


def _holds(curve: Detections, late: np.ndarray) -> bool:
    time, mag, sign = curve.time[late], curve.mag[late], curve.sign[late]
    half, tight = len(mag) // 2, np.mean(abs(mag - median(mag)) > 3 * _LEVEL_SCATTER) < _FEW
    forced_misses = (
        (curve.unseen[:, 0] > time[0])
        & (curve.unseen[:, 1] == curve.band[late][0])
        & (curve.unseen[:, 2] > median(mag))
    )
    return bool(
        np.ptp(time) > _RESIDUE_DAYS
        and np.mean(sign > 0) < _FEW
        and forced_misses.sum() < len(mag)
        and abs(median(mag[:half]) - median(mag[half:])) < _LEVEL_DRIFT
        and scatter(mag) < _LEVEL_SCATTER
        and (tight or np.ptp(time) > _BARE_LEVEL_DAYS)
        and np.convolve(mag < median(mag) - _FULL_FADE, np.ones(_OUTBURST_POINTS)).max()
        < _OUTBURST_POINTS
    )


def _restored(curve: Detections, levels: list[np.ndarray], peak: float) -> np.ndarray:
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


def strays(curve: Detections) -> Iterator[Fault]:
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


def gap_at_peak(curve: Detections) -> Iterator[Fault]:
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
