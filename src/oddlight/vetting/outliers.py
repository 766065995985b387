"""Points and nights that do not belong to the curve."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from oddlight.vetting.curve import (
    CALIBRATION_ERROR,
    Detections,
    Fault,
    group_medians,
    median,
    removing,
    scatter,
)
from oddlight.vetting.smooth import Comparison

MIN_EVIDENCE = 7.0  # log likelihood ratio: odds of a thousand to one
MIN_SIGMAS = 5.0  # noise does not give this in a curve of thousands of points
MIN_DEPARTURE = 0.25  # mag; real surveys' errors have tails up to here
CONFIRMING_SIGMAS = 3.0  # enough for a second point to support the first
_CLOSE_DAYS = 10.0  # a supernova changes by under half a magnitude in this time
_EARLY_PEAK_DAYS = 7.0  # shock cooling and novae give real, brief peaks this early
_EARLY_DIP = 1.0  # mag; the dip that follows such a peak is shallower
_HOURS = 0.2  # days; bands this close see a supernova at the same brightness
_COLOUR_JUMP = 0.8  # mag; no transient changes its colour so much between visits
_MINUTES = 1 / 24  # days; few stars change by tenths of a magnitude within an hour
_ERRATIC_SHARE = 0.1  # of the pairs of exposures that close
_FEW_POINTS = 2  # more lone points than this may be the flares of an active star
_UNRIVALLED = 1.4  # times as far from the median as other points, for a night off the curve
_UNIQUE = 1.8  # times as far as any other night, where no period says what to expect
_SPIKE = 0.4  # share of its departure by which a spike passes both nights beside it
_SAME_SHIFT = 0.25  # shifts within this share of each other are one calibration error
_PHASE_NEIGHBOURS = 4  # on each side
_FOLD_NIGHTS = 20  # fewer do not trace a fold


def outliers(curve: Detections, comparison: Comparison) -> Iterator[Fault]:
    """Lone points and whole nights far from the fold or, without a period, the smooth curve.

    Points that support each other, and change within the night, are an event and not a fault.
    """
    folded = np.isfinite(curve.period) and curve.night[-1] >= _FOLD_NIGHTS
    miss, sigma = _from_fold(curve) if folded else _from_smooth(curve, comparison)
    if curve.transient and not (abs(miss) > MIN_SIGMAS * sigma).any():
        miss, sigma = _from_colour(curve)
    far = abs(miss) > np.maximum(MIN_SIGMAS * sigma, MIN_DEPARTURE)
    lone, shifted = np.zeros((2, len(far)), bool)
    for night in set(curve.night[far].tolist()):
        rows = np.arange(*np.searchsorted(curve.night, [night, night + 1]))
        worst = rows[(abs(miss[rows]) * far[rows]).argmax()]
        along = miss[rows] * np.sign(miss[worst])
        if (along > np.maximum(CONFIRMING_SIGMAS * sigma[rows], 0.1 * along.max())).sum() == 1:
            lone[worst] = True
        elif (along > (1 - _SAME_SHIFT) * along.max() - 2 * curve.err[rows])[
            sigma[rows] < np.inf
        ].all():
            shifted[rows] = True
    model = "the folded curve" if folded else "its neighbours"
    if len(set(curve.night[shifted].tolist())) == 1:
        # The latest night is news, and a level that recurs is an eclipse or an outburst.
        if curve.night[shifted][0] < curve.night[-1] and not _recurs(curve, shifted, miss):
            yield _shifted_night(curve, shifted, miss, model, folded)
        far &= ~shifted
    rest = far & ~lone
    nights = len(set(curve.night[rest].tolist()))
    if lone.any():
        # Where other points are as far off, these may be more of the same: an active star's flares.
        alone = nights < 2 and (folded or lone.sum() <= _FEW_POINTS)
        yield _lone_points(curve, lone, miss, model, alone)
    if folded and nights > 1:
        sentence = (
            f"On {nights} nights it lies up to {abs(miss[rest]).max():.1f} mag from the curve "
            f"folded at {curve.period:.5g} days: a blend, a wrong period or real events."
        )
        yield Fault("off_fold", sentence, rest)


def _lone_points(
    curve: Detections, lone: np.ndarray, miss: np.ndarray, model: str, alone: bool
) -> Fault:
    worst = (abs(miss) * lone).argmax()
    where = f"at MJD {curve.time[worst]:.2f}{curve.in_band(curve.band[worst])}"
    sentence = f"One point, {where}, is {_by(miss[worst])} than {model}"
    if lone.sum() > 1:
        sentence = f"{lone.sum()} single points stand out; that {where} is {_by(miss[worst])}"
        sentence += f" than {model}"
    # The newest point may be the start of something, and the first the end of it.
    inside = not (lone[0] or lone[-1])
    repair = removing(lone) if inside and alone else None
    return Fault("bad_point", f"{sentence}, and no other confirms it.", lone, repair)


def _shifted_night(
    curve: Detections, shifted: np.ndarray, miss: np.ndarray, model: str, folded: bool
) -> Fault:
    night = curve.night[shifted][0]
    sentence = (
        f"All {shifted.sum()} points of one night, MJD {curve.night_time[night]:.1f}, are "
        f"{_by(median(miss[shifted]))} than {model}: a calibration error, or a brief real event."
    )
    if night == 0:
        return Fault("bad_night", sentence, shifted)
    watched = np.diff(curve.night_time[night - 1 : night + 2]).min() < _CLOSE_DAYS
    pinned = folded or (curve.transient and watched)
    return Fault("bad_night", sentence, shifted, removing(shifted), needs_period=not pinned)


def _recurs(curve: Detections, night: np.ndarray, miss: np.ndarray) -> bool:
    """Whether a lasting source is about as faint, or as bright, on other nights."""
    band, side = curve.band[night][0], np.sign(miss[night][0])
    if curve.transient or band not in curve.rows:
        return False
    rows = curve.rows[band]
    away = side * (curve.mag[rows] - median(curve.mag[rows]))
    others = np.sort(away[~night[rows]])[-_FEW_POINTS - 1 :]
    return bool(away[night[rows]].max(initial=0) < _UNRIVALLED * others.min(initial=np.inf))


def _by(miss: float) -> str:
    return f"{abs(miss):.1f} mag {'fainter' if miss > 0 else 'brighter'}"


def night_evidence(curve: Detections, comparison: Comparison) -> np.ndarray:
    """For each night, the log likelihood ratio for leaving it out, over the bands that it is a
    spike in. A night on a steep rise or fall is none, nor is a transient's early peak."""
    evidence = np.zeros(curve.night[-1] + 1)
    for band, (support, size, _) in comparison.outliers.items():
        nights = curve.nightly[band]
        beside = np.concatenate([nights.mag[1:2], nights.mag, nights.mag[-2:-1]])
        spike = (
            np.minimum((nights.mag - beside[:-2]) * size, (nights.mag - beside[2:]) * size)
            > _SPIKE * size**2
        )
        if curve.transient:
            early = nights.time - curve.time[0] < _EARLY_PEAK_DAYS
            spike &= ~(early & (size < _EARLY_DIP))
            spike[0] = spike[-1] = False
        else:  # eclipses and outbursts recur
            depth = nights.mag - median(nights.mag)
            ordered = np.sort(depth)
            spike &= abs(depth) > _UNIQUE * np.where(depth > 0, ordered[-2], -ordered[1])
        evidence[nights.night] += support * spike
    return evidence


def erratic(curve: Detections) -> Iterator[Fault]:
    """Many large jumps between exposures minutes apart. Always a note: some stars do that."""
    jumping, pairs, jumps = np.zeros(len(curve.time), bool), 0, 0
    for rows in curve.rows.values():
        close = np.diff(curve.time[rows]) < _MINUTES
        noise = CONFIRMING_SIGMAS * np.hypot(curve.err[rows][1:], curve.err[rows][:-1])
        large = close & (abs(np.diff(curve.mag[rows])) > np.maximum(noise, 2 * MIN_DEPARTURE))
        jumping[rows[1:][large]] = jumping[rows[:-1][large]] = True
        pairs, jumps = pairs + close.sum(), jumps + large.sum()
    if jumps > max(2 * _FEW_POINTS, _ERRATIC_SHARE * pairs):
        sentence = (
            f"It jumps by over {2 * MIN_DEPARTURE} mag in {jumps} of {pairs} pairs of exposures "
            "under an hour apart: a blend, or very fast real changes."
        )
        yield Fault("erratic", sentence, jumping)


def _from_smooth(curve: Detections, comparison: Comparison) -> tuple[np.ndarray, np.ndarray]:
    """Each point's departure from its night's median or, in the one night that is best left out
    of the smooth curve, from that curve; and the departure's error."""
    miss, sigma = np.zeros(len(curve.time)), np.full(len(curve.time), np.inf)
    evidence = night_evidence(curve, comparison)
    worst = evidence.argmax() if evidence.max() > MIN_EVIDENCE else -1
    for band, rows in curve.rows.items():
        nights = curve.nightly[band]
        own = np.searchsorted(nights.night, curve.night[rows])
        count = np.bincount(own)
        miss[rows] = curve.mag[rows] - nights.mag[own]
        noise = np.hypot(curve.err[rows], CALIBRATION_ERROR)
        if (shared := count[own] > 2).any():
            spread = 1.4826 * group_medians(abs(miss[rows]), own, count.cumsum() - count, count)
            usual = np.quantile(spread[count > 2], 0.75)
            noise = np.maximum(noise, np.maximum(spread[own], usual))
            sigma[rows[shared]] = noise[shared]
        if band in comparison.outliers and (here := curve.night[rows] == worst).any():
            _, size, error = (values[own[here][0]] for values in comparison.outliers[band])
            miss[rows[here]] += size
            sigma[rows[here]] = np.maximum(curve.err[rows[here]], error)
    return miss, sigma


def _from_colour(curve: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Departures from what another band predicts within hours, for a band too sparse to judge
    alone. The first night is left out, where a transient changes within hours."""
    miss, sigma = np.zeros(len(curve.time)), np.full(len(curve.time), np.inf)
    for one, other in combinations(curve.rows.values(), 2):
        near = other[
            np.searchsorted(curve.time[other][1:] / 2 + curve.time[other][:-1] / 2, curve.time[one])
        ]
        pairs = np.array([one, near])[:, abs(curve.time[one] - curve.time[near]) < _HOURS]
        pairs = pairs[:, curve.night[pairs[0]] > 0]
        if len(set(curve.night[pairs[0]].tolist())) <= _FEW_POINTS:
            continue
        colour = curve.mag[pairs[0]] - curve.mag[pairs[1]]
        worst = abs(colour - median(colour)).argmax()
        rest = np.delete(colour, worst)
        if np.sort(abs(curve.time[pairs[0]] - curve.time[pairs[0, worst]]))[1] > _CLOSE_DAYS:
            continue  # it had the time to redden
        excess = colour[worst] - np.clip(colour[worst], rest.min(), rest.max())
        # The point to blame is the one further from the rest of its own band.
        strays = _from_band(curve, pairs[0, worst], one), _from_band(curve, pairs[1, worst], other)
        if min(abs(excess), max(strays)) > _COLOUR_JUMP > 2 * min(strays):
            side = int(np.argmax(strays))
            point = pairs[side, worst]
            miss[point], sigma[point] = excess * (1 - 2 * side), curve.err[pairs[:, worst]].max()
    return miss, sigma


def _from_band(curve: Detections, point: int, rows: np.ndarray) -> float:
    """How far a point lies from the line through the other points of its band, `rows`."""
    others = rows[rows != point]
    return abs(
        curve.mag[point] - np.interp(curve.time[point], curve.time[others], curve.mag[others])
    )


def _from_fold(curve: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Each point's departure from other nights at its phase, and the departure's error."""
    miss, sigma = np.zeros(len(curve.time)), np.full(len(curve.time), np.inf)
    phase = curve.time / curve.period % 1
    reach = np.arange(1, 3 * _PHASE_NEIGHBOURS + 1)
    for band, rows in curve.rows.items():
        if len(curve.nightly[band].night) < _FOLD_NIGHTS:
            continue
        rows = rows[np.argsort(phase[rows], kind="stable")]
        sides = []
        for direction in (-1, 1):
            near = rows[(np.arange(len(rows))[:, None] + direction * reach) % len(rows)]
            own_night = curve.night[near] == curve.night[rows, None]
            others = np.argsort(own_night, axis=1, kind="stable")[:, :_PHASE_NEIGHBOURS]
            sides.append(curve.mag[np.take_along_axis(near, others, axis=1)])
        around = np.sort(np.hstack(sides), axis=1)
        miss[rows] = curve.mag[rows] - around[
            :, _PHASE_NEIGHBOURS - 1 : -_PHASE_NEIGHBOURS + 1
        ].mean(1)
        # In an eclipse or on a steep rise the neighbours disagree, and so allow more.
        local = (around[:, -2] - around[:, 1]) / 2
        sigma[rows] = np.maximum(np.maximum(local, scatter(miss[rows])), curve.err[rows])
    return miss, sigma
