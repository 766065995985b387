"""Signs of bad data in one light curve, each with the repair that would undo it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from oddlight.extraction.default.series import NIGHT

_NEIGHBOURS = 3
_STRAY_GAP = 60.0
_SEASON_GAP = 100.0


class Curve(NamedTuple):
    """One object's usable points, by band and then time."""

    time: np.ndarray
    mag: np.ndarray
    err: np.ndarray
    sign: np.ndarray
    bands: list[slice]
    transient: bool  # whether it is judged against short-lived objects


class Fault(NamedTuple):
    """`repair` is added to each magnitude, NaN removing the point. Without one, the fault is
    taken to explain the score."""

    code: str
    sentence: str
    repair: np.ndarray | None = None


def _removing(unwanted: np.ndarray) -> np.ndarray:
    return np.where(unwanted, np.nan, 0.0)


def _nights(time: np.ndarray) -> np.ndarray:
    """The first time of each night, in order."""
    ordered = np.sort(time)
    return ordered[np.append(True, np.diff(ordered) > NIGHT)]


def _bands(curve: Curve, fewest: int) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
    for rows in curve.bands:
        if rows.stop - rows.start >= fewest:
            yield rows, curve.time[rows], curve.mag[rows], curve.err[rows]


def _median(values: np.ndarray) -> float:
    """On a curve's few values, NumPy's own spends nine tenths of its time on checks."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _scatter(values: np.ndarray) -> float:
    return 1.4826 * _median(abs(values - _median(values)))


def _peak_time(curve: Curve) -> float:
    """The time of the third brightest point, which a single bad night cannot move."""
    return curve.time[np.argsort(curve.mag, kind="stable")[:5]][2]


def lone_night(curve: Curve) -> Fault | None:
    """One night that lies outside what the nights around it span."""
    excess, oddness = np.zeros((2, len(curve.time)))
    for rows, time, mag, err in _bands(curve, 4):
        before = np.searchsorted(time, time - NIGHT)[:, None] - 1 - np.arange(_NEIGHBOURS)
        after = np.searchsorted(time, time + NIGHT)[:, None] + np.arange(_NEIGHBOURS)
        around = np.hstack([before, after])
        values = np.where(
            (around >= 0) & (around < len(mag)), mag.take(around, mode="clip"), np.nan
        )
        low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        at_end = (before[:, 0] < 0) | (after[:, 0] >= len(mag))
        # An outburst begins and ends faint, and a fast one is first seen at its brightest.
        outside = np.where(at_end, low - mag - (high - low), np.maximum(low - mag, mag - high))
        outside = np.nan_to_num(outside)
        spans = np.nan_to_num(high - low)
        excess[rows] = outside * (outside > np.maximum(3 * err, 0.15))
        oddness[rows] = excess[rows] / (_median(spans) + spans / 2 + 2 * err)
    worst = oddness.argmax()
    if oddness[worst] < 0.4 or len(_nights(curve.time)) < 6:
        return None
    same_night = abs(curve.time - curve.time[worst]) < NIGHT
    spoiled = same_night & (excess > 0)
    for rows, _, mag, err in _bands(curve, 1):
        event = spoiled[rows]
        if event.sum() > 1 and np.ptp(mag[same_night[rows]]) > max(0.3, 6 * err[event].max()):
            return None  # seen changing within the night, as a real flare is
    what = "one point" if spoiled.sum() == 1 else "one night"
    sentence = (
        f"The score rests on {what}, at MJD {curve.time[worst]:.2f}, far from its neighbours."
    )
    return Fault("bad_point" if spoiled.sum() == 1 else "bad_night", sentence, _removing(spoiled))


def strays(curve: Curve) -> Fault | None:
    """A few detections long before or after all the others."""
    nights = _nights(curve.time)
    group = np.cumsum(np.diff(nights, prepend=nights[0]) > _STRAY_GAP)
    main = nights[group == np.bincount(group).argmax()]
    apart = (curve.time < main[0]) | (curve.time > main[-1] + 2 * NIGHT)
    if not 0 < len(nights) - len(main) <= 0.6 * len(nights):
        return None
    if not curve.transient and len(main) < 0.7 * len(nights):
        return None  # these are the seasons of a lasting source
    farthest = max(main[0] - nights[0], nights[-1] - main[-1])
    sentence = f"Stray detections lie up to {farthest:.0f} days from the main outburst."
    return Fault("stray_detections", sentence, _removing(apart))


def in_template(curve: Curve) -> Fault | None:
    """A transient that never goes away: the reference image holds its light."""
    if not curve.transient and curve.sign.min() > 0:
        return None
    # What lingers can outshine what is left of the outburst, which is then the curve's beginning.
    for outburst in (_peak_time(curve), curve.time.min()):
        apart = abs(curve.time - outburst - 25) > 125
        for rows, time, mag, err in _bands(curve, 6):
            late = apart[rows]
            went_negative = (curve.sign[rows][late] < 0).all() and curve.sign[~apart].max() > 0
            if (curve.transient or went_negative) and _lingers(time[late], mag[late], err[late]):
                return Fault(
                    "in_template",
                    f"It stays near magnitude {_median(mag[late]):.1f} for "
                    f"{np.ptp(time[late]):.0f} days, as a transient does that is in its own "
                    "template image.",
                )
    return None


def _lingers(time: np.ndarray, mag: np.ndarray, err: np.ndarray) -> bool:
    if len(time) < 6 or np.ptp(time) < _SEASON_GAP or len(_nights(time)) < 6:
        return False
    drift = abs(_median(mag[: len(mag) // 2]) - _median(mag[len(mag) // 2 :]))
    return drift < 0.2 and _scatter(mag) < max(0.15, 1.5 * _median(err))


def sudden_step(curve: Curve) -> Fault | None:
    """A jump between two visits that then holds, as when the reference image changes."""
    repair, largest, when = np.zeros(len(curve.time)), 0.0, 0.0
    for rows, time, mag, err in _bands(curve, 6):
        steps, waits = np.diff(mag), np.diff(time)
        if abs(steps).max() <= 0.3:
            continue
        mirrored = np.concatenate([steps[2:0:-1], steps, steps[-2:-4:-1]])
        others = mirrored[np.arange(len(steps))[:, None] + (0, 1, 3, 4)]
        usual = np.maximum(abs(others).max(axis=1), 1.5 * _median(err))
        # Across a longer wait than usual, the curve has had longer to change by itself.
        allowed = usual * np.maximum(waits / max(2 * _median(waits), 4), 1)
        contrast = np.where((abs(steps) > 0.3) & (waits < 20), abs(steps) / allowed, 0)[1:-1]
        at = contrast.argmax() + 1
        jump = steps[at] - _median(others[at])
        if contrast.max() > 1.6 and abs(jump) > 0.4:
            repair[rows] = np.where(time > time[at], -jump, 0)
            largest, when = max((largest, when), (abs(jump), time[at + 1]))
    if not largest:
        return None
    sentence = (
        f"It jumps by {largest:.2f} mag at MJD {when:.1f} and stays there, "
        "as when the reference image or the calibration changes."
    )
    return Fault("step", sentence, repair)


def blend(curve: Curve) -> Fault | None:
    """Two levels that take turns at random, at least one of them steady."""
    sentence = "The points switch between two levels, as when two sources are blended."
    if curve.transient and _zigzags(curve):
        return Fault("blend", sentence)
    intruder = np.zeros(len(curve.time), bool)
    for rows, _, mag, err in _bands(curve, 10):
        ordered = np.sort(mag)
        fewest = max(3, len(mag) // 8)
        split = fewest + np.diff(ordered)[fewest - 1 : len(mag) - fewest].argmax()
        bright = mag < ordered[split]
        by_chance = 2 * bright.sum() * (1 - bright.mean())
        gap = ordered[split] - ordered[split - 1]
        if gap <= 0.15 or gap <= 2 * _median(err) or np.diff(bright).sum() <= 0.6 * by_chance:
            continue
        steady = [_scatter(mag[side]) < 2.5 * _median(err[side]) for side in (bright, ~bright)]
        if steady[0]:
            intruder[rows] = ~bright if steady[1] and bright.mean() >= 0.5 else bright
    return Fault("blend", sentence, _removing(intruder)) if intruder.any() else None


def _zigzags(curve: Curve) -> bool:
    """An outburst seldom turns around, and a blend with one does so at every other point."""
    turns = 0
    for _, _, mag, err in _bands(curve, 3):
        steps = np.diff(mag)
        swing = np.minimum(abs(steps[:-1]), abs(steps[1:])) * (steps[:-1] * steps[1:] < 0)
        turns += (swing > np.maximum(4 * err[1:-1], 0.4)).sum()
    return turns >= max(3, len(curve.time) / 7)


def gap_at_peak(curve: Curve) -> Fault | None:
    """A transient whose most telling weeks went unobserved."""
    if not curve.transient:
        return None
    nights = _nights(curve.time)
    peak = curve.time[curve.mag.argmin()]
    gaps = np.diff(nights) * ((nights[:-1] < peak + 10) & (nights[1:] > peak - 3))
    nearby = nights[abs(nights - peak) < 150]
    if gaps.max(initial=0) > max(35, np.ptp(nearby) / 3) and (nights < peak + 10).sum() < 5:
        return Fault(
            "gap_at_peak",
            f"A gap of {gaps.max():.0f} days beside the peak leaves too little to judge.",
        )
    return None


CHECKS: tuple[Callable[[Curve], Fault | None], ...] = (
    in_template, blend, lone_night, strays, sudden_step, gap_at_peak,
)  # fmt: skip
