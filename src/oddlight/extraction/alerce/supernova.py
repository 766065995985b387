"""A supernova's rise, plateau and decline, fitted to the difference flux.

The fit is Levenberg-Marquardt within bounds, from eight starting points side by side.
"""

import math

import numpy as np

from oddlight.extraction.family import Batch, Family, Feature
from oddlight.extraction.kernels import simd
from oddlight.extraction.kernels.simd import WIDTH, Lanes, best_lane, exp, get, if_less, lane, put
from oddlight.parallel import helper, kernel

ZERO_POINT = 16.4  # of flux in mJy
_ERROR_FLOOR = 0.01  # mJy
_TOLERANCE = 1e-6
_MAX_STEPS = 200

# The variables: A over the peak flux, t0, gamma, beta, ln tau_rise and ln tau_fall.
_SIZE = 6
_LOWER = np.array([1 / 3, -50, 1, 0, 0, 0])
_UPPER = np.array([3, 50, 100, 1, math.log(100), math.log(100)])
# fmt: off
_STARTS = np.array([
    [1.2, 1.5, 1.5, 2.5, 1.2, 1.2, 2.0, 1.5],
    [-5,  -8,  -10, -3,  -12, -15, -30, -3],  # days after the peak
    [15,  20,  50,  3,   95,  70,  45,  8],
    [0.5, 0.4, 0.6, 0.3, 0.5, 0.1, 0.6, 0.6],
    np.log([3,  3,  4,  5,  2,  10, 6,  1.5]),
    np.log([40, 22, 40, 15, 15, 50, 30, 80]),
])
# fmt: on
# The normal equations are a matrix for `simd.factorise`, whose diagonal ends with the cost.
_SIDE = 8
_COST = _SIZE * _SIDE + _SIZE
_CHUNK = 48  # points whose slopes fit in the processor's first cache


def model_flux(days: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """The model in mJy, `days` after the band's first detection, for the six `SPM_` parameters."""
    amplitude, t0, gamma, beta, rise, fall = parameters
    since, late = days - t0, days - t0 - gamma
    plateau = (1 - beta * since / gamma) * np.exp(-np.logaddexp(0, late / 3))
    decline = (1 - beta) * np.exp(-late / fall - np.logaddexp(0, -late / 3))
    return amplitude * np.exp(-np.logaddexp(0, -since / rise)) * (plateau + decline)


@helper()
def _add_points(curve: np.ndarray, point: np.ndarray, slopes: np.ndarray, out: np.ndarray) -> None:
    """Add the products of the weighted Jacobian's columns and the residual to `out`."""
    amplitude, t0, gamma, beta = get(point, 0), get(point, 1), get(point, 2), get(point, 3)
    rise_rate, fall_rate, per_day = exp(-get(point, 4)), exp(-get(point, 5)), 1 / gamma
    n = len(curve)
    for i in range(n):
        since = curve[i, 0] - t0
        late = since - gamma
        early_part, late_part = 1 + exp(-since * rise_rate), 1 + exp(late * (-1 / 3))
        inverse = 1 / (early_part * late_part)
        risen, switched = inverse * late_part, inverse * early_part
        decay = exp(-late * fall_rate) * switched
        slope = per_day * (1 - switched)
        plateau, decline = (gamma - beta * since) * slope, (1 - beta) * decay
        scale = amplitude * risen * curve[i, 2]
        model = scale * (plateau + decline)
        by_rise = model * (1 - risen) * rise_rate
        by_late = scale * (
            (decline * (1 - switched) - plateau * switched) * (1 / 3) - decline * fall_rate
        )
        put(slopes, _SIDE * i, risen * curve[i, 2] * (plateau + decline))
        put(slopes, _SIDE * i + 1, scale * beta * slope - by_rise - by_late)
        put(slopes, _SIDE * i + 2, scale * beta * slope * since * per_day - by_late)
        put(slopes, _SIDE * i + 3, -scale * (since * slope + decay))
        put(slopes, _SIDE * i + 4, -by_rise * since)
        put(slopes, _SIDE * i + 5, scale * decline * late * fall_rate)
        put(slopes, _SIDE * i + 6, curve[i, 1] - model)
    for j in range(_SIZE + 1):
        for k in range(0, j + 1, 4):
            # Four products at a time keep the multipliers busy; those past the diagonal are unused.
            to = _SIDE * j + k
            p0, p1, p2, p3 = get(out, to), get(out, to + 1), get(out, to + 2), get(out, to + 3)
            for i in range(n):
                left, at = get(slopes, _SIDE * i + j), _SIDE * i + k
                p0, p1 = p0 + left * get(slopes, at), p1 + left * get(slopes, at + 1)
                p2, p3 = p2 + left * get(slopes, at + 2), p3 + left * get(slopes, at + 3)
            put(out, to, p0)
            put(out, to + 1, p1)
            put(out, to + 2, p2)
            put(out, to + 3, p3)


@helper()
def _linearise(curve: np.ndarray, point: np.ndarray, slopes: np.ndarray, out: np.ndarray) -> None:
    """The normal equations at each lane's point."""
    for row in range(_COST + 2):
        put(out, row, 0.0)
    for start in range(0, len(curve), _CHUNK):
        _add_points(curve[start : start + _CHUNK], point, slopes, out)


@helper()
def _propose(
    normal: np.ndarray, point: np.ndarray, damping: Lanes, work: np.ndarray, trial: np.ndarray
) -> Lanes:
    """Put the damped step's end in `trial`, and give the fall in cost that it predicts."""
    for row in range(_COST):
        put(work, row, get(normal, row))
    for j in range(_SIZE):
        # A variable that presses on its bound is held there by a huge curvature.
        downhill, here = get(normal, _SIZE * _SIDE + j), get(point, j)
        room = if_less(downhill, 0.0, here - _LOWER[j], _UPPER[j] - here)
        diagonal = get(normal, j * _SIDE + j)
        floor = get(normal, _COST) * (0.1 / ((_UPPER[j] - _LOWER[j]) * (_UPPER[j] - _LOWER[j])))
        damped = diagonal + damping * (diagonal + floor)
        put(work, j * _SIDE + j, if_less(room, 1e-12, 1e60, damped))
    simd.factorise(work, _SIZE)
    simd.substitute(work, _SIZE, _SIZE, trial)
    promise = simd.repeated(0.0)
    for j in range(_SIZE):
        promise += get(trial, j) * get(normal, _SIZE * _SIDE + j)
        put(
            trial,
            j,
            simd.minimum(simd.maximum(get(point, j) + get(trial, j), _LOWER[j]), _UPPER[j]),
        )
    return promise


@helper()
def _fit(curve: np.ndarray, peak_day: float, out: np.ndarray) -> None:
    """Put the best variables, then the cost, in `out`."""
    point, trial = np.empty((_SIZE, WIDTH)), np.empty((_SIZE, WIDTH))
    shape = (_SIZE + 1, _SIDE, WIDTH)
    normal, tried, work = np.empty(shape), np.empty(shape), np.empty(shape)
    slopes = simd.aligned(_SIDE * _CHUNK * WIDTH, np.float64)
    for i in range(min(len(curve), _CHUNK)):
        put(slopes, _SIDE * i + _SIZE + 1, 0.0)
    for j in range(_SIZE):
        start = get(_STARTS, j) + (peak_day if j == 1 else 0.0)
        put(point, j, simd.minimum(simd.maximum(start, _LOWER[j]), _UPPER[j]))
    # The first lane starts where ALeRCE does.
    point[1, 0], point[2, 0] = -5.0, min(max(curve[-1, 0], 1.0), 100.0)
    point[4, 0] = math.log(min(max(peak_day / 2, 1.0), 100.0))
    _linearise(curve, point, slopes, normal)
    damping = simd.repeated(0.1)
    for step in range(_MAX_STEPS):
        promise, cost = _propose(normal, point, damping, work, trial), get(normal, _COST)
        # Go on while some start could still beat the best, at its present pace.
        best = lane(cost, best_lane(-cost))
        hope = if_less(_TOLERANCE * (cost + 1e-3), promise, best - cost + 100 * promise, -1.0)
        if step > 4 and not simd.any_above(hope, 0.0):
            break
        _linearise(curve, trial, slopes, tried)
        lower = get(tried, _COST)
        for j in range(_SIZE):
            put(point, j, if_less(lower, cost, get(trial, j), get(point, j)))
        for row in range(_COST + 1):
            put(normal, row, if_less(lower, cost, get(tried, row), get(normal, row)))
        eased = if_less(0.3 * promise, cost - lower, 0.25, 1.2)
        damping = simd.maximum(damping * if_less(lower, cost, eased, 5.0), 1e-9)
    chosen = best_lane(-get(normal, _COST))
    for j in range(_SIZE):
        out[j] = point[j, chosen]
    out[_SIZE] = lane(get(normal, _COST), chosen)


@kernel()
def _supernova(
    offsets: np.ndarray,
    time: np.ndarray,
    mag: np.ndarray,
    err: np.ndarray,
    sign: np.ndarray,
    out: np.ndarray,
) -> None:
    for slot in range(len(out)):
        a, n = offsets[slot], offsets[slot + 1] - offsets[slot]
        curve = np.empty((n, 3))  # days, flux over its error, and the peak flux over the error
        peak = peak_day = 0.0
        for i in range(n):
            flux = math.exp(0.4 * math.log(10.0) * (ZERO_POINT - mag[a + i]))
            error = flux * (math.exp(0.4 * math.log(10.0) * err[a + i]) - 1) + _ERROR_FLOOR
            curve[i, 0], curve[i, 1] = time[a + i] - time[a], sign[a + i] * flux / error
            curve[i, 2] = 1 / error
            if sign[a + i] * flux > peak:
                peak, peak_day = flux, curve[i, 0]
        if peak > 0:
            for i in range(n):
                curve[i, 2] *= peak
            row = out[slot]
            _fit(curve, peak_day, row)
            row[0], row[4], row[5] = row[0] * peak, math.exp(row[4]), math.exp(row[5])
            row[_SIZE] = row[_SIZE] / (n - _SIZE) if n > _SIZE else math.nan


def _compute(batch: Batch) -> np.ndarray:
    points = batch.photometry
    out = np.full((len(points.offsets) - 1, _SIZE + 1), np.nan)
    _supernova(points.offsets, points.time, points.raw_mag, points.raw_err, points.sign, out)
    return out


_MENDED = (
    "Fitted to convergence, with the weights of `SPM_chi`, to flux that keeps its sign. "
    "Missing when no detection is above the reference."
)
FAMILY = Family(
    "Supernova model",
    _compute,
    per_band=tuple(
        Feature(f"SPM_{name}", unit, text, group, "modelling", "Villar et al. 2019", n, _MENDED)
        for name, unit, text, group, n in (
            ("A", "mJy", "fitted supernova amplitude", "brightness", 1),
            ("t0", "days", "time from first detection to the fitted mid-rise", "rise", 1),
            ("gamma", "days", "fitted plateau length", "plateau", 1),
            ("beta", "", "fitted share of light lost on the plateau", "plateau", 1),
            ("tau_rise", "days", "fitted rise time", "rise", 1),
            ("tau_fall", "days", "fitted decline time", "decline", 1),
            ("chi", "", "misfit of the supernova model", "supernova fit", _SIZE + 1),
        )
    ),
)
