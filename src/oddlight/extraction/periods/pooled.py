"""All the bands of an object as one signal, and its periodogram."""

import math
from typing import NamedTuple

import numpy as np

from oddlight.curves import Photometry
from oddlight.extraction.kernels.numerics import (
    argsort,
    moments,
    ordered,
    quantile,
    take,
    varies,
)
from oddlight.extraction.kernels.simd import SINGLE_WIDTH, WIDTH, any_above, get
from oddlight.extraction.periods import grid
from oddlight.extraction.periods.scan import BLOCK, new_spectrum, scan
from oddlight.parallel import helper

_BAND_POINTS = 3
_WEIGHT_FLOOR = 0.2  # of the scatter: no model is better than this, whatever the errors claim
# How far past the 5-95% range a point may lie. Faint ones get more room, as eclipses do.
_BRIGHT_ROOM, _FAINT_ROOM = 0.1, 0.6
_TYPICAL_SCATTER = 0.1  # mag: assumed where only the difference flux is known
_CLASSICAL_POINTS = 25
_EXPLAINED = 0.5
_EXACT_BELOW = 5.0  # cycles a day: where the sampling's own peaks distort the classical periodogram


class Signal(NamedTuple):
    """Bands one after another, each scaled to unit scatter; larger is fainter.

    Weights have a mean of 1, values a weighted mean of 0 and a weighted variance of 1.
    """

    time: np.ndarray
    value: np.ndarray
    weight: np.ndarray
    edges: np.ndarray
    scatter: float  # the magnitudes that a value of 1 stands for


@helper()
def _add_band(
    mag: np.ndarray,
    err: np.ndarray,
    sign: np.ndarray,
    signed: bool,
    value: np.ndarray,
    weight: np.ndarray,
) -> float:
    """Fill in one band's values and weights, and give its scatter."""
    n = len(mag)
    for i in range(n):
        # A difference magnitude turns back on itself as the star passes its reference brightness.
        flux = math.exp(0.921 * (mag[0] - mag[i])) if signed else 1.0
        value[i] = -sign[i] * flux if signed else mag[i]
        weight[i] = err[i] * flux
    ascending = ordered(value)
    low, high = quantile(ascending, 0.05), quantile(ascending, 0.95)
    room = high - low if high > low else math.inf
    # Several faint points are an eclipse, however narrow, and not outliers.
    faintest = max(high + _FAINT_ROOM * room, ascending[n - 3 - n // 200])
    for i in range(n):
        value[i] = min(max(value[i], low - _BRIGHT_ROOM * room), faintest)
    variance, typical_error = moments(value)[1], moments(weight)[0]
    floor = _WEIGHT_FLOOR * _WEIGHT_FLOOR * variance + typical_error * typical_error / 2
    total = mean = 0.0
    for i in range(n):
        weight[i] = variance / (weight[i] * weight[i] + floor)
        total += weight[i]
        mean += weight[i] * value[i]
    for i in range(n):
        value[i] = (value[i] - mean / total) / math.sqrt(variance)
    return _TYPICAL_SCATTER if signed else math.sqrt(variance)


@helper()
def pool(points: Photometry, index: int) -> Signal:
    """The signal of one object, from the bands that vary; empty if none does."""
    offsets = points.offsets[index * points.n_bands : (index + 1) * points.n_bands + 1]
    size = offsets[-1] - offsets[0]
    edges = np.empty(len(offsets), np.int64)
    time, value, weight = np.empty(size), np.empty(size), np.empty(size)
    negative, uncorrected = False, True
    for i in range(offsets[0], offsets[-1]):
        negative |= points.sign[i] < 0
        uncorrected &= points.mag[i] == points.raw_mag[i]
    edges[0] = n = bands = 0
    signed, scatter = negative and uncorrected, 0.0
    for band in range(points.n_bands):
        a, b = offsets[band], offsets[band + 1]
        if b - a >= _BAND_POINTS and varies(points.mag[a:b]):
            mag, err, sign = points.mag[a:b], points.err[a:b], points.sign[a:b]
            scatter += (b - a) * _add_band(
                mag, err, sign, signed, value[n : n + b - a], weight[n : n + b - a]
            )
            for i in range(a, b):
                time[n] = points.time[i] - points.time[offsets[0]]
                n += 1
            bands += 1
            edges[bands] = n
    total = squares = 0.0
    for i in range(n):
        total += weight[i]
        squares += weight[i] * value[i] * value[i]
    for i in range(n):
        weight[i] *= n / total
        value[i] *= math.sqrt(total / squares)
    scatter *= math.sqrt(squares / total) / n if n else 0.0
    return Signal(time[:n], value[:n], weight[:n], edges[: bands + 1], scatter)


@helper()
def spectrum(
    signal: Signal, lowest: float, highest: float
) -> tuple[np.ndarray, float, float, np.ndarray]:
    """The periodogram, its first frequency and step, and the sorted times.

    NaN for `lowest` and `highest` asks for what the sampling supports. The periodogram is empty
    when that is nothing.
    """
    order = argsort(signal.time)
    time, weight = take(signal.time, order), take(signal.weight, order)
    weighted, n = take(signal.value, order), len(order)
    span = time[-1] - time[0] if n else 0.0
    usual = highest
    if math.isnan(lowest):
        lowest, usual = 0.5 / span, 1 / grid.SPARSE_SHORTEST_PERIOD
        highest = 1 / grid.SHORTEST_PERIOD if n >= grid.DENSE_POINTS else usual
        highest = min(highest, grid.nyquist(time))
    if not (span > 0 and lowest < highest):
        return np.empty(0, np.float32), lowest, math.nan, time
    for i in range(n):
        weight[i] /= n
        weighted[i] *= weight[i]
    step, size = grid.regular_grid(span, lowest, highest)
    done = size if usual >= highest else min(max(int((usual - lowest) / step), WIDTH), size)
    exact = min(done, int((_EXACT_BELOW - lowest) / step)) if n >= _CLASSICAL_POINTS else done
    power = new_spectrum(size + BLOCK)
    scan(time, weight, weighted, lowest, step, done, exact, power)
    if done < size:
        # A slow peak that explains most of the variance leaves too little for a fast one.
        for row in range(done // (2 * SINGLE_WIDTH)):
            if any_above(get(power, row), _EXPLAINED):
                return power[:done], lowest, step, time
        rest = power[done:]
        scan(time, weight, weighted, lowest + done * step, step, size - done, 0, rest)
    return power[:size], lowest, step, time
