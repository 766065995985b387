"""Small compiled building blocks.

Numba's own sorting, medians and linear algebra each take seconds to compile; these take a
fraction of that. They can be called from kernels only.
"""

import math
from typing import Any

import numpy as np

from oddlight.parallel import helper

# Lets sums be vectorised while NaN and infinity keep their meaning.
REORDER = {"reassoc", "contract", "nsz", "arcp"}

CONSTANT_RANGE = 1e-5  # magnitudes closer than this differ by rounding alone
_SINGULAR = 1e-11
_RUN = 128


@helper()
def argsort(values: np.ndarray) -> np.ndarray:
    """The stable order of `values`, which must not be NaN."""
    n = len(values)
    order, merged = np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        order[i], merged[i] = i, 0
    # In a short run, counting the smaller values in vector registers beats any sort.
    for start in range(0, n, _RUN):
        part = values[start : start + _RUN]
        for i in range(len(part)):
            rank, value = 0, part[i]
            for j in range(len(part)):
                rank += part[j] < value
            order[start + rank + merged[start + rank]] = start + i
            merged[start + rank] += 1  # the equal values so far
    run = _RUN
    while run < n:
        for start in range(0, n, 2 * run):
            middle, stop = min(start + run, n), min(start + 2 * run, n)
            left, right, filled = start, middle, start
            while left < middle and right < stop:
                from_right = values[order[right]] < values[order[left]]
                merged[filled] = order[right] if from_right else order[left]
                right += from_right
                left += 1 - from_right
                filled += 1
            rest = left if left < middle else right
            for i in range(stop - filled):
                merged[filled + i] = order[rest + i]
        order, merged = merged, order
        run *= 2
    return order


@helper()
def take(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """`values[order]`."""
    taken = np.empty(len(order))
    for i in range(len(order)):
        taken[i] = values[order[i]]
    return taken


@helper()
def ordered(values: np.ndarray) -> np.ndarray:
    """A sorted copy."""
    return take(values, argsort(values))


@helper()
def quantile(ascending: np.ndarray, share: float) -> float:
    """A linearly interpolated quantile of sorted values; NaN of none."""
    if len(ascending) == 0:
        return math.nan
    position = share * (len(ascending) - 1)
    below = int(position)
    above = min(below + 1, len(ascending) - 1)
    return ascending[below] + (position - below) * (ascending[above] - ascending[below])


@helper()
def median(values: np.ndarray) -> float:
    """The median of unsorted values; NaN of none."""
    return quantile(ordered(values), 0.5)


@helper()
def extremes(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value."""
    lowest, highest = math.inf, -math.inf
    for i in range(len(values)):
        lowest, highest = min(lowest, values[i]), max(highest, values[i])
    return lowest, highest


@helper()
def varies(mag: np.ndarray) -> bool:
    """Whether magnitudes differ by more than rounding."""
    lowest, highest = extremes(mag)
    return highest - lowest > CONSTANT_RANGE


@helper()
def moments(values: np.ndarray) -> tuple[float, float]:
    """The mean, and the variance with divisor N."""
    total = squares = 0.0
    for i in range(len(values)):
        shifted = values[i] - values[0]
        total += shifted
        squares += shifted * shifted
    shift = total / len(values)
    return values[0] + shift, max(squares / len(values) - shift * shift, 0.0)


@helper(fastmath=REORDER)
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """The scalar product."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper()
def cholesky(matrix: np.ndarray, size: int) -> int:
    """Factor the lower triangle of `matrix[:size, :size]` in place.

    Returns how many leading rows were factored: fewer than `size` if the matrix is singular.
    """
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = rest / matrix[j, j]
            elif rest > _SINGULAR * abs(matrix[i, i]):
                matrix[i, i] = math.sqrt(rest)
            else:
                return i
    return size


@helper()
def solve_lower(factor: np.ndarray, vector: np.ndarray, size: int) -> None:
    """Replace `vector` by L⁻¹·vector. Follow with `solve_upper` to solve the factored system."""
    for i in range(size):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i, k] * vector[k]
        vector[i] = rest / factor[i, i]


@helper()
def solve_upper(factor: np.ndarray, vector: np.ndarray, size: int) -> None:
    """Replace `vector` by L⁻ᵀ·vector."""
    for i in range(size - 1, -1, -1):
        rest = vector[i]
        for k in range(i + 1, size):
            rest -= factor[k, i] * vector[k]
        vector[i] = rest / factor[i, i]


@helper(fastmath={"contract"}, forceinline=True)
def fast_exp(x: float) -> float:
    """exp(x) to 10⁻¹⁴, clamped to exp(±300). Unlike the C library's, it vectorises in a loop."""
    x = -300.0 if x < -300.0 else x
    x = 300.0 if x > 300.0 else x
    # Adding 1.5·2⁵² leaves the nearest whole power of two in the low bits of the sum.
    shifted = x * 1.4426950408889634 + 6755399441055744.0
    r = x - (shifted - 6755399441055744.0) * 0.6931471805599453
    r2 = r * r
    low = 1 + r + r2 * (1 / 2 + r * (1 / 6))
    middle = 1 / 24 + r * (1 / 120) + r2 * (1 / 720 + r * (1 / 5040))
    high = 1 / 40320 + r * (1 / 362880) + r2 * (1 / 3628800 + r * (1 / 39916800))
    scale = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return (low + r2 * r2 * (middle + r2 * r2 * high)) * scale


@helper(fastmath={"contract"}, forceinline=True)
def unit_circle(turns: float) -> tuple[float, float]:
    """The cosine and sine of 2π·turns, to 10⁻¹¹, in a form that vectorises."""
    return within_half_turn(turns - np.rint(turns))


@helper(fastmath={"contract"}, forceinline=True)
def within_half_turn(turns: Any) -> tuple[Any, Any]:
    """`unit_circle` from −½ to ½, by arithmetic alone, so that it serves vector lanes too."""
    x = turns * (math.pi / 2)  # a quarter of the angle, doubled twice below
    x2 = x * x
    tail = -1 / 5040 + x2 * (1 / 362880 + x2 * (-1 / 39916800 + x2 * (1 / 6227020800)))
    sine = x * (1 + x2 * (-1 / 6 + x2 * (1 / 120 + x2 * tail)))
    tail = -1 / 720 + x2 * (1 / 40320 + x2 * (-1 / 3628800 + x2 * (1 / 479001600)))
    cosine = 1 + x2 * (-1 / 2 + x2 * (1 / 24 + x2 * tail))
    cosine, sine = 1 - 2 * sine * sine, 2 * sine * cosine
    return 1 - 2 * sine * sine, 2 * sine * cosine
