"""Weighted least-squares fits of a Fourier series, at eight frequencies at once."""

import numpy as np

from oddlight.extraction.kernels.simd import (
    WIDTH,
    Lanes,
    aligned,
    factorise,
    get,
    put,
    repeated,
    unit_circle,
)
from oddlight.parallel import helper

MAX_ORDER = 12
_SIDE = 2 * MAX_ORDER + 1
_SUMS = _SIDE * _SIDE  # the row of a workspace where the trigonometric sums begin
_VALUE_SUMS = _SUMS + 2 * _SIDE


@helper()
def new_workspace() -> np.ndarray:
    """A matrix for `simd.factorise`, with rows to spare for one band's sums."""
    return aligned((_SIDE + 4) * _SIDE * WIDTH, np.float64).reshape((_SIDE + 4, _SIDE, WIDTH))


@helper()
def _sum_band(
    time: np.ndarray,
    value: np.ndarray,
    weight: np.ndarray,
    start: int,
    stop: int,
    frequency: Lanes,
    top: int,
    work: np.ndarray,
) -> None:
    """Σw·cos kθ and Σw·sin kθ for k up to 2·top, and the same with w·value for k up to top."""
    for row in range(4 * top + 2):
        put(work, _SUMS + row, 0.0)
        put(work, _VALUE_SUMS + row, 0.0)
    # Two points at a time, which halves the traffic to the sums and hides the recurrence's delay.
    for i in range(start, stop, 2):
        j = min(i + 1, stop - 1)
        w, v, y, z = weight[i], weight[j] if j > i else 0.0, value[i], value[j]
        cos, sin = unit_circle(frequency * time[i])
        twice, before_cos, before_sin = 2 * cos, w * cos, -w * sin
        cos, sin = unit_circle(frequency * time[j])
        twice_j, before_cos_j, before_sin_j = 2 * cos, v * cos, -v * sin
        cos, sin, cos_j, sin_j = repeated(w), repeated(0.0), repeated(v), repeated(0.0)
        for k in range(2 * top + 1):
            row = _SUMS + 2 * k
            put(work, row, get(work, row) + (cos + cos_j))
            put(work, row + 1, get(work, row + 1) + (sin + sin_j))
            if k <= top:
                row = _VALUE_SUMS + 2 * k
                put(work, row, get(work, row) + y * cos + z * cos_j)
                put(work, row + 1, get(work, row + 1) + y * sin + z * sin_j)
            cos, before_cos = twice * cos - before_cos, cos
            sin, before_sin = twice * sin - before_sin, sin
            cos_j, before_cos_j = twice_j * cos_j - before_cos_j, cos_j
            sin_j, before_sin_j = twice_j * sin_j - before_sin_j, sin_j


@helper(forceinline=True)
def _add(work: np.ndarray, i: int, j: int, amount: Lanes) -> None:
    put(work, i * _SIDE + j, get(work, i * _SIDE + j) + amount)


@helper()
def fit(
    time: np.ndarray,
    value: np.ndarray,
    weight: np.ndarray,
    edges: np.ndarray,
    frequency: Lanes,
    orders: np.ndarray,
    ridge: np.ndarray,
    work: np.ndarray,
) -> None:
    """Fit one series to the bands between `edges`, each with a mean of its own.

    The variables are the cosine and sine of each of `orders` in turn, whose squares are penalised
    by `ridge`. The factored normal equations are left in `work`, so every leading part of the
    series is fitted too.
    """
    size, top = 2 * len(orders), 0
    for i in range(size + 1):
        for j in range(i + 1):
            put(work, i * _SIDE + j, ridge[i // 2] if i == j < size else 0.0)
    for i in range(len(orders)):
        top = max(top, orders[i])
    for band in range(len(edges) - 1):
        _sum_band(time, value, weight, edges[band], edges[band + 1], frequency, top, work)
        share = 1 / get(work, _SUMS)
        mean = get(work, _VALUE_SUMS) * share
        for i in range(len(orders)):
            k = orders[i]
            cos_k, sin_k = get(work, _SUMS + 2 * k), get(work, _SUMS + 2 * k + 1)
            _add(work, size, 2 * i, get(work, _VALUE_SUMS + 2 * k) - mean * cos_k)
            _add(work, size, 2 * i + 1, get(work, _VALUE_SUMS + 2 * k + 1) - mean * sin_k)
            cos_k, sin_k = cos_k * share, sin_k * share
            for j in range(i + 1):
                n = orders[j]
                cos_n, sin_n = get(work, _SUMS + 2 * n), get(work, _SUMS + 2 * n + 1)
                plus, minus = _SUMS + 2 * (k + n), _SUMS + 2 * abs(k - n)
                cos_plus, sin_plus = get(work, plus) * 0.5, get(work, plus + 1) * 0.5
                cos_minus = get(work, minus) * 0.5
                sin_minus = get(work, minus + 1) * (0.5 if k > n else -0.5)
                _add(work, 2 * i, 2 * j, cos_minus + cos_plus - cos_k * cos_n)
                _add(work, 2 * i + 1, 2 * j + 1, cos_minus - cos_plus - sin_k * sin_n)
                _add(work, 2 * i + 1, 2 * j, sin_plus + sin_minus - sin_k * cos_n)
                if j < i:
                    _add(work, 2 * i, 2 * j + 1, sin_plus - sin_minus - cos_k * sin_n)
    factorise(work, size)


@helper(forceinline=True)
def gain(work: np.ndarray, harmonics: int, index: int) -> Lanes:
    """How much of χ² the harmonic at `index` removes, after those before it."""
    first = 2 * harmonics * _SIDE + 2 * index
    return get(work, first) * get(work, first) + get(work, first + 1) * get(work, first + 1)


@helper(forceinline=True)
def freedom(work: np.ndarray, index: int) -> Lanes:
    """The product of the two standard errors of the harmonic at `index`; 0 if it is singular."""
    return get(work, 2 * index * (_SIDE + 1)) * get(work, (2 * index + 1) * (_SIDE + 1))


@helper()
def series(
    time: np.ndarray, frequency: float, coefficients: np.ndarray, harmonics: int, chosen: int
) -> np.ndarray:
    """The first `harmonics` of the series in lane `chosen` of `coefficients`, at each time."""
    padded = np.zeros((len(time) + WIDTH - 1) // WIDTH * WIDTH)
    for i in range(len(time)):
        padded[i] = time[i] * frequency
    for row in range(len(padded) // WIDTH):
        first_cos, first_sin = unit_circle(get(padded, row))
        cos, sin, total = first_cos, first_sin, repeated(0.0)
        for k in range(harmonics):
            total += coefficients[2 * k, chosen] * cos + coefficients[2 * k + 1, chosen] * sin
            cos, sin = cos * first_cos - sin * first_sin, sin * first_cos + cos * first_sin
        put(padded, row, total)
    return padded[: len(time)]
