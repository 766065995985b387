"""Two models of a band's nights compared: a continuous curve, and the same with one fault.

The continuous curve is a random walk in magnitude or in slope, plus white noise, with the best
of a grid of strengths. One Kalman filter and smoother gives the likelihood with an outlier at
each night, or a step after it, all at once (de Jong & Penzer 1998, JASA 93, 796). Each model
takes its own best strengths, so a curve that is erratic anyway shows no fault.
"""

import math
from typing import NamedTuple

import numpy as np

from oddlight.parallel import kernel
from oddlight.vetting.curve import CALIBRATION_ERROR, Detections

FEWEST_NIGHTS = 5  # in a band; a level, a slope, a bend and the fault take four
LEVEL_VARIANCE = 4.0  # mag²; of a level, before any point is seen
SLOPE_VARIANCE = 0.1  # (mag/day)²; of a slope, likewise

_WHITE_NOISE = (0.0, 0.04, 0.1, 0.2, 0.45, 1.0)  # mag
_LEVEL_WALKS = (1e-6, 1e-4, 1e-3, 1e-2, 1e-1)  # mag² a day
_SLOPE_WALKS = (1e-7, 3e-6, 3e-5, 3e-4, 3e-3)  # (mag/day)² a day
_STRENGTHS = np.array(
    [
        (noise**2, *walk)
        for noise in _WHITE_NOISE
        for walk in (*((q, 0) for q in _LEVEL_WALKS), *((0, q) for q in _SLOPE_WALKS))
    ]
)
# No transient scatters by half a magnitude from visit to visit, so that is no rival to a blend.
_OF_TRANSIENTS = _STRENGTHS[(_STRENGTHS[:, 0] < 0.1) & (_STRENGTHS[:, 1] < 0.1)]
_EARLY_DAYS = 15.0  # a transient changes fastest within about this long of its start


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
    n = len(time)
    kept = np.empty((n, 5))
    best = -math.inf
    for i in range(n):
        out[0, 0, i] = out[1, 0, i] = -math.inf
    for model in range(len(strengths)):
        noise, level_walk, slope_walk = (
            strengths[model, 0],
            strengths[model, 1],
            strengths[model, 2],
        )
        level, slope, p00, p01, p11 = mag[0], 0.0, LEVEL_VARIANCE, 0.0, SLOPE_VARIANCE
        likelihood = 0.0
        for i in range(n):
            wait = time[i + 1] - time[i] if i + 1 < n else 0.0
            variance, miss = p00 + err[i] ** 2 + noise, mag[i] - level
            likelihood -= (math.log(variance) + miss * miss / variance) / 2
            k0, k1 = (p00 + wait * p01) / variance, p01 / variance
            kept[i, 0], kept[i, 1], kept[i, 2], kept[i, 3], kept[i, 4] = (
                miss,
                variance,
                k0,
                k1,
                wait,
            )
            level, slope = level + wait * slope + k0 * miss, slope + k1 * miss
            p00 += wait * (2 * p01 + wait * p11 + level_walk + slope_walk * wait * wait / 3)
            p01 += wait * (p11 + slope_walk * wait / 2)
            p00, p01 = p00 - k0 * k0 * variance, p01 - k0 * k1 * variance
            p11 += slope_walk * wait - k1 * k1 * variance
        best = max(best, likelihood)
        r0 = r1 = n00 = n01 = n11 = 0.0
        for i in range(n - 1, -1, -1):
            miss, variance, k0, k1, wait = (
                kept[i, 0],
                kept[i, 1],
                kept[i, 2],
                kept[i, 3],
                kept[i, 4],
            )
            pull = miss / variance - k0 * r0 - k1 * r1
            weight = 1 / variance + k0 * k0 * n00 + 2 * k0 * k1 * n01 + k1 * k1 * n11
            for kind, (u, d) in enumerate(((pull, weight), (r0, max(n00, 1e-12)))):
                with_fault = likelihood + u * u / d / 2
                if with_fault > out[kind, 0, i]:
                    out[kind, 0, i], out[kind, 1, i], out[kind, 2, i] = with_fault, u / d, d**-0.5
            r0, r1 = pull + r0, wait * r0 + r1
            a0, a1 = (1 - k0) * n00 - k1 * n01, (1 - k0) * n01 - k1 * n11
            n11 += wait * (wait * n00 + 2 * n01)
            n00, n01 = 1 / variance + a0 * (1 - k0) - a1 * k1, a0 * wait + a1
    for i in range(n):
        out[0, 0, i] -= best
        out[1, 0, i] -= best
    return best
