"""Two maximum-likelihood fits of a damped random walk: IAR, of unit variance, and DRW."""

import math

import numpy as np

from oddlight.extraction.family import MIN_POINTS, Batch, Family, Feature
from oddlight.extraction.kernels.numerics import moments, varies
from oddlight.extraction.kernels.simd import (
    RAMP,
    Lanes,
    best_lane,
    exp,
    get,
    lane,
    maximum,
    minimum,
    repeated,
)
from oddlight.extraction.kernels.walk import walk_terms
from oddlight.parallel import helper, kernel

# Bounds on the logarithms of the rate, per day, and of the variance, relative to the curve's.
_SLOWEST, _FASTEST = math.log(1e-6), math.log(1e4)
_WEAKEST, _STRONGEST = math.log(1e-8), math.log(1e4)
_IAR_FASTEST = math.log(50.0)
_DRW_POINTS = 2
# Finite differences about a point: the point, both ways along each axis, and one diagonal.
_PROBE = 0.01
_STENCIL = _PROBE * np.array([[0.0, 1, -1, 0, 0, 1, -1, 0], [0.0, 0, 0, 1, -1, 1, -1, 0]])


@helper()
def _scaled(time: np.ndarray, mag: np.ndarray, err: np.ndarray, variance: float) -> np.ndarray:
    """Rows of time, value and noise variance, about the mean and in units of `variance`."""
    mean, curve = moments(mag)[0], np.empty((3, len(time)))
    for i in range(len(time)):
        curve[0, i] = time[i]
        curve[1, i] = (mag[i] - mean) / math.sqrt(variance)
        curve[2, i] = err[i] * err[i] / variance
    return curve


@helper()
def _likelihood(curve: np.ndarray, log_variance: Lanes, log_rate: Lanes) -> Lanes:
    """Twice the log-likelihood, less a constant."""
    determinant, chi2 = walk_terms(curve[0], curve[1], curve[2], exp(log_variance), exp(log_rate))
    return -determinant - chi2


@helper()
def _best_rate(
    curve: np.ndarray, log_variance: float, first: float, spacing: float, fastest: float
) -> tuple[float, float]:
    """The highest likelihood among eight evenly spaced log-rates, and that rate."""
    rates = minimum(maximum(first + spacing * get(RAMP, 0), _SLOWEST), fastest)
    values = _likelihood(curve, repeated(log_variance), rates)
    best = best_lane(values)
    return lane(values, best), lane(rates, best)


@kernel()
def _iar(
    offsets: np.ndarray, time: np.ndarray, mag: np.ndarray, err: np.ndarray, out: np.ndarray
) -> None:
    for slot in range(len(out)):
        a, b = offsets[slot], offsets[slot + 1]
        if b - a < MIN_POINTS or not varies(mag[a:b]):
            continue
        variance = moments(mag[a:b])[1] * (b - a) / (b - a - 1)
        curve = _scaled(time[a:b], mag[a:b], err[a:b], variance)
        best, rate, spacing = -math.inf, 0.0, (_IAR_FASTEST - _SLOWEST) / 31
        for start in range(0, 32, 8):
            value, other = _best_rate(curve, 0.0, _SLOWEST + start * spacing, spacing, _IAR_FASTEST)
            if value > best:
                best, rate = value, other
        for _ in range(5):
            spacing /= 4.5
            rate = _best_rate(curve, 0.0, rate - 3.5 * spacing, spacing, _IAR_FASTEST)[1]
        out[slot, 0] = math.exp(-math.exp(rate))


@helper()
def _newton_step(values: Lanes, radius: float) -> tuple[float, float]:
    """A step uphill, no longer than `radius`, from the likelihoods on the stencil."""
    centre = lane(values, 0)
    gu, gv = (lane(values, 1) - lane(values, 2)) / 2, (lane(values, 3) - lane(values, 4)) / 2
    uu = 2 * centre - lane(values, 1) - lane(values, 2)
    vv = 2 * centre - lane(values, 3) - lane(values, 4)
    uv = (2 * centre - lane(values, 5) - lane(values, 6) - uu - vv) / 2
    # Raising the curvature until its least eigenvalue allows the radius keeps the step within it.
    least = (uu + vv - math.sqrt((uu - vv) * (uu - vv) + 4 * uv * uv)) / 2
    shift = max(math.sqrt(gu * gu + gv * gv) * _PROBE / radius - least, 0.0) + 1e-15
    uu, vv = uu + shift, vv + shift
    scale = _PROBE / (uu * vv - uv * uv)
    return (vv * gu - uv * gv) * scale, (uu * gv - uv * gu) * scale


@kernel()
def _drw(
    offsets: np.ndarray, time: np.ndarray, mag: np.ndarray, err: np.ndarray, out: np.ndarray
) -> None:
    for slot in range(len(out)):
        a, b = offsets[slot], offsets[slot + 1]
        if b - a < _DRW_POINTS or not varies(mag[a:b]):
            continue
        variance = moments(mag[a:b])[1]
        curve = _scaled(time[a:b], mag[a:b], err[a:b], variance)
        # The likelihood can have several maxima, so Newton's method starts from a coarse grid.
        best, u, v = -math.inf, 0.0, 0.0
        for start in range(6):
            level, first = -1.2 * (start // 2), (0.5 if start % 2 else -7.5)
            value, rate = _best_rate(curve, level, first, 1.0, _FASTEST)
            if value > best + 1e-6:
                best, u, v = value, level, rate
        values = _likelihood(curve, u + get(_STENCIL, 0), v + get(_STENCIL, 1))
        radius = 2.0
        for _ in range(60):
            du, dv = _newton_step(values, radius)
            next_u = min(max(u + du, _WEAKEST), _STRONGEST)
            next_v = min(max(v + dv, _SLOWEST), _FASTEST)
            trial = _likelihood(curve, next_u + get(_STENCIL, 0), next_v + get(_STENCIL, 1))
            gain = lane(trial, 0) - lane(values, 0)
            if gain > 0:
                u, v, values, radius = next_u, next_v, trial, min(2 * radius, 4.0)
            else:
                radius = math.sqrt(du * du + dv * dv) / 4
            if not abs(gain) > 1e-6:
                break
        out[slot, 0], out[slot, 1] = variance * math.exp(u), math.exp(-v)


def _compute_iar(batch: Batch) -> np.ndarray:
    return batch.band_values(_iar, 1)


def _compute_drw(batch: Batch) -> np.ndarray:
    return batch.band_values(_drw, 2)


_SOURCE = "Graham et al. 2017"
_GLOBAL = "Needs two points, and is the highest maximum found from a grid of starts."
# fmt: off
IAR = Family("Irregular autoregression", _compute_iar, per_band=(
    Feature("IAR_phi", "", "correlation after one day", "smoothness",
            citation="Eyheramendy et al. 2018",
            difference="Each point is paired with its own error, and the last point counts."),
))
DRW = Family("Damped random walk", _compute_drw, per_band=(
    Feature("GP_DRW_sigma", "mag²", "long-term variance of a random walk", "amplitude",
            "modelling", _SOURCE, _DRW_POINTS, _GLOBAL),
    Feature("GP_DRW_tau", "days", "damping time of a random walk", "smoothness",
            "modelling", _SOURCE, _DRW_POINTS, _GLOBAL),
))
# fmt: on
