"""All the bands of an object as one signal, and its periodogram."""

import math
from typing import NamedTuple

import numpy as np

from oddlight.curves import Photometry
from oddlight.extraction.numerics import (
    argsort,
    helper,
    moments,
    ordered,
    quantile,
    take,
    varies,
)
from oddlight.extraction.periods import grid
from oddlight.extraction.periods.scan import new_spectrum, scan

_BAND_POINTS = 3
_WEIGHT_FLOOR = 0.2  # of the scatter: no model is better than this, whatever the errors claim
# How far past the 5-95% range a point may lie. Faint ones get more room, as eclipses do.
_BRIGHT_ROOM, _FAINT_ROOM = 0.1, 0.6
_EXACT_BELOW = 5.0  # cycles a day: where the sampling's own peaks distort the classical periodogram


class Signal(NamedTuple):
    """Bands one after another, each scaled to unit scatter; larger is fainter.

    Weights have a mean of 1, values a weighted mean of 0 and a weighted variance of 1.
    """

    time: np.ndarray
    value: np.ndarray
    weight: np.ndarray
    edges: np.ndarray


@helper()
def _add_band(
    mag: np.ndarray, err: np.ndarray, sign: np.ndarray, signed: bool, signal: Signal, at: int
) -> None:
    n = len(mag)
    value, weight = signal.value[at : at + n], signal.weight[at : at + n]
    for i in range(n):
        # A difference magnitude turns back on itself as the star passes its reference brightness.
        flux = math.exp(0.921 * (mag[0] - mag[i])) if signed else 1.0
        value[i] = -sign[i] * flux if signed else mag[i]
        weight[i] = err[i] * flux
    ascending = ordered(value)
    low, high = quantile(ascending, 0.05), quantile(ascending, 0.95)
    room = high - low if high > low else math.inf
    for i in range(n):
        value[i] = min(max(value[i], low - _BRIGHT_ROOM * room), high + _FAINT_ROOM * room)
    variance, typical_error = moments(value)[1], moments(weight)[0]
    floor = _WEIGHT_FLOOR * _WEIGHT_FLOOR * variance + typical_error * typical_error / 2
    total = mean = 0.0
    for i in range(n):
        weight[i] = variance / (weight[i] * weight[i] + floor)
        total += weight[i]
        mean += weight[i] * value[i]
    for i in range(n):
        value[i] = (value[i] - mean / total) / math.sqrt(variance)


@helper()
def pool(points: Photometry, index: int) -> Signal:
    """The signal of one object, from the bands that vary; empty if none does."""
    offsets = points.offsets[index * points.n_bands : (index + 1) * points.n_bands + 1]
    size = offsets[-1] - offsets[0]
    edges = np.empty(len(offsets), np.int64)
    signal = Signal(np.empty(size), np.empty(size), np.empty(size), edges)
    negative, uncorrected = False, True
    for i in range(offsets[0], offsets[-1]):
        negative |= points.sign[i] < 0
        uncorrected &= points.mag[i] == points.raw_mag[i]
    edges[0] = n = bands = 0
    for band in range(points.n_bands):
        a, b = offsets[band], offsets[band + 1]
        if b - a >= _BAND_POINTS and varies(points.mag[a:b]):
            signed = negative and uncorrected
            _add_band(points.mag[a:b], points.err[a:b], points.sign[a:b], signed, signal, n)
            for i in range(a, b):
                signal.time[n] = points.time[i] - points.time[offsets[0]]
                n += 1
            bands += 1
            edges[bands] = n
    total = squares = 0.0
    for i in range(n):
        total += signal.weight[i]
        squares += signal.weight[i] * signal.value[i] * signal.value[i]
    for i in range(n):
        signal.weight[i] *= n / total
        signal.value[i] *= math.sqrt(total / squares)
    return Signal(signal.time[:n], signal.value[:n], signal.weight[:n], edges[: bands + 1])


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
    dense = n >= grid.DENSE_POINTS
    if math.isnan(lowest):
        lowest = 0.5 / span
        highest = 1 / (grid.SHORTEST_PERIOD if dense else grid.SPARSE_SHORTEST_PERIOD)
        highest = min(highest, grid.nyquist(time))
    if not (span > 0 and lowest < highest):
        return np.empty(0, np.float32), lowest, math.nan, time
    for i in range(n):
        weight[i] /= n
        weighted[i] *= weight[i]
    step, size = grid.regular_grid(span, lowest, highest)
    exact_size = min(size, int((_EXACT_BELOW - lowest) / step)) if dense else size
    power = new_spectrum(size)
    scan(time, weight, weighted, lowest, step, size, exact_size, power)
    return power[:size], lowest, step, time
