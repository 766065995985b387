"""Two models of a band's nights compared: a continuous curve, and the same with one fault.

The continuous curve is a random walk in magnitude or in slope, plus white noise, with the best
of a grid of strengths. One Kalman filter and smoother gives the likelihood with an outlier at
each night, or a step after it, all at once (de Jong & Penzer 1998, JASA 93, 796). Each model
takes its own best strengths, so a curve that is erratic anyway shows no fault.
"""

import math
from typing import NamedTuple

import numpy as np

from oddlight.extraction.kernels import simd
from oddlight.extraction.kernels.simd import WIDTH, Lanes, get, put, repeated
from oddlight.parallel import helper, kernel
from oddlight.vetting.curve import CALIBRATION_ERROR, Detections

FEWEST_NIGHTS = 5  # in a band; a level, a slope, a bend and the fault take four
LEVEL_VARIANCE = 4.0  # mag²; of a level, before any point is seen
SLOPE_VARIANCE = 0.1  # (mag/day)²; of a slope, likewise

_WHITE_NOISE = (0.0, 0.04, 0.1, 0.2, 0.45, 1.0)  # mag
_LEVEL_WALKS = (1e-6, 1e-4, 1e-3, 1e-2, 1e-1)  # mag² a day
_SLOPE_WALKS = (1e-7, 3e-6, 3e-5, 3e-4, 3e-3)  # (mag/day)² a day
_GRID = np.array(
    [
        (noise**2, *walk)
        for noise in _WHITE_NOISE
        for walk in (*((q, 0) for q in _LEVEL_WALKS), *((0, q) for q in _SLOPE_WALKS))
    ]
)
_EARLY_DAYS = 15.0  # a transient changes fastest within about this long of its start


def _in_lanes(grid: np.ndarray) -> np.ndarray:
    rows = np.pad(grid, ((0, -len(grid) % WIDTH), (0, 0)), "edge")
    return rows.reshape(-1, WIDTH, grid.shape[1]).swapaxes(1, 2).copy()


_STRENGTHS = _in_lanes(_GRID)
# No transient scatters by half a magnitude from visit to visit, so that is no rival to a blend.
_OF_TRANSIENTS = _in_lanes(_GRID[(_GRID[:, 0] < 0.1) & (_GRID[:, 1] < 0.1)])


class Shocks(NamedTuple):
    """For each night of a band, one kind of fault there.

    `evidence` is the log of the likelihood ratio for it; `size` and `error` are in magnitudes.
    """

    evidence: np.ndarray
    size: np.ndarray
    error: np.ndarray


class Comparison(NamedTuple):
    """For each band with `FEWEST_NIGHTS`: an outlier at each night, and a step after each."""

    outliers: dict[int, Shocks]
    steps: dict[int, Shocks]


def compare(curve: Detections) -> Comparison:
    """Weigh every possible outlier and step in `curve` against a continuous curve."""
    found = Comparison({}, {})
    for band, nights in curve.nightly.items():
        if len(nights.time) >= FEWEST_NIGHTS:
            out = np.zeros((2, 3, len(nights.time)))
            _shocks(_clock(curve, nights.time), nights.mag, nights.err, _STRENGTHS, out)
            found.outliers[band], found.steps[band] = Shocks(*out[0]), Shocks(*out[1])
    return found


def log_likelihood(curve: Detections, rows: np.ndarray) -> float:
    """That of the best continuous curve through some points of one band."""
    err, unused = np.hypot(curve.err[rows], CALIBRATION_ERROR), np.zeros((2, 3, len(rows)))
    strengths = _OF_TRANSIENTS if curve.transient else _STRENGTHS
    return _shocks(_clock(curve, curve.time[rows]), curve.mag[rows], err, strengths, unused)


def _clock(curve: Detections, time: np.ndarray) -> np.ndarray:
    """Days since the first detection, of which a transient's earliest count fourfold."""
    days = time - curve.time[0]
    return days + 3 * curve.transient * _EARLY_DAYS * (1 - np.exp(-days / _EARLY_DAYS))


@kernel()
def _shocks(
    time: np.ndarray, mag: np.ndarray, err: np.ndarray, strengths: np.ndarray, out: np.ndarray
) -> float:
    """Fill `out` for `Shocks` of both kinds, and give the log-likelihood without any."""
    n, zero = len(time), repeated(0.0)
    kept, found = np.empty((n, 4, WIDTH)), np.empty((2, n, 3, WIDTH))
    best = repeated(-math.inf)
    for slot in range(2 * n * 3):
        put(found, slot, -math.inf)
    for at in range(0, 3 * len(strengths), 3):
        noise, level_walk, slope_walk = (
            get(strengths, at),
            get(strengths, at + 1),
            get(strengths, at + 2),
        )
        level, slope, misfit, volume = repeated(mag[0]), zero, zero, repeated(1.0)
        p00, p01, p11 = repeated(LEVEL_VARIANCE), zero, repeated(SLOPE_VARIANCE)
        for i in range(n):
            wait = time[min(i + 1, n - 1)] - time[i]
            variance, miss = p00 + err[i] ** 2 + noise, mag[i] - level
            inverse = 1 / variance
            misfit, volume = misfit + miss * miss * inverse, volume * variance
            if i % 16 == 15 or i == n - 1:  # few logarithms, yet no overflow
                misfit, volume = misfit + simd.log(volume), repeated(1.0)
            k0, k1 = (p00 + wait * p01) * inverse, p01 * inverse
            for place, value in enumerate((miss, inverse, k0, k1)):
                put(kept, 4 * i + place, value)
            level, slope = level + wait * slope + k0 * miss, slope + k1 * miss
            p00 += wait * (2 * p01 + wait * p11 + level_walk + slope_walk * (wait * wait / 3))
            p01 += wait * (p11 + slope_walk * (wait / 2))
            p00, p01 = p00 - k0 * k0 * variance, p01 - k0 * k1 * variance
            p11 += slope_walk * wait - k1 * k1 * variance
        best = simd.maximum(misfit / -2, best)
        r0 = r1 = n00 = n01 = n11 = zero
        for i in range(n - 1, -1, -1):
            wait = time[min(i + 1, n - 1)] - time[i]
            miss, inverse = get(kept, 4 * i), get(kept, 4 * i + 1)
            k0, k1 = get(kept, 4 * i + 2), get(kept, 4 * i + 3)
            pull = miss * inverse - k0 * r0 - k1 * r1
            weight = inverse + k0 * k0 * n00 + 2 * k0 * k1 * n01 + k1 * k1 * n11
            _keep_likelier(found, i, misfit, pull, weight)
            _keep_likelier(found, n + i, misfit, r0, simd.maximum(n00, 1e-12))
            r0, r1 = pull + r0, wait * r0 + r1
            a0, a1 = (1 - k0) * n00 - k1 * n01, (1 - k0) * n01 - k1 * n11
            n11 += wait * (wait * n00 + 2 * n01)
            n00, n01 = inverse + a0 * (1 - k0) - a1 * k1, a0 * wait + a1
    likelihood = simd.lane(best, simd.best_lane(best))
    for kind in range(2):
        for i in range(n):
            lane = simd.best_lane(get(found, 3 * (kind * n + i)))
            out[kind, 0, i] = found[kind, i, 0, lane] - likelihood
            out[kind, 1, i], out[kind, 2, i] = (
                found[kind, i, 1, lane],
                found[kind, i, 2, lane] ** 0.5,
            )
    return likelihood


@helper(forceinline=True)
def _keep_likelier(found: np.ndarray, slot: int, misfit: Lanes, pull: Lanes, weight: Lanes) -> None:
    """In each lane, keep the log-likelihood, size and variance of the likeliest shock so far."""
    variance, before = 1 / weight, get(found, 3 * slot)
    likelihood = (pull * pull * variance - misfit) / 2
    for place, value in enumerate((likelihood, pull * variance, variance)):
        at = 3 * slot + place
        put(found, at, simd.if_less(before, likelihood, value, get(found, at)))
