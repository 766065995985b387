"""One-harmonic periodograms on a regular grid, in single precision.

Each frequency is a block's centre plus or minus an offset, so the sums over points factor into
products of a table for the centres and a table for the offsets. The offsets are small, so points
within a thousandth of the baseline share one row of the tables: the cost of a frequency depends on
the number of such epochs, which is at most about a thousand however long the curve.
"""

import math

import numpy as np

from oddlight.extraction.kernels import numerics
from oddlight.extraction.kernels.simd import (
    SINGLE_WIDTH,
    Lanes,
    aligned,
    any_above,
    flipped,
    get,
    minimum,
    put,
    repeated,
    spread,
    unit_circle,
)
from oddlight.parallel import helper

OVERSAMPLING = 4  # grid steps in 1 / baseline
BLOCK = 256  # frequencies that share a centre
_ROWS = BLOCK // (2 * SINGLE_WIDTH)  # rows of offsets on each side of it
_CHUNK = 40  # epochs whose tables fit in the processor's first cache
_EPOCH = 1e-3  # of the baseline: sharing offsets then moves a phase by 0.1 rad at most
_RIDGE = 1e-5  # keeps rounding from making a peak where the sampling leaves the fit singular
_GRID_SHARE = 0.9  # of a peak's height, which the nearest frequency of the grid reaches
_RAMP = np.arange(SINGLE_WIDTH, dtype=np.float32)


@helper()
def new_spectrum(size: int) -> np.ndarray:
    """Room for `size` frequencies, and for the rest of the last blocks."""
    return aligned((size // BLOCK + 3) * BLOCK, np.float32)


@helper(forceinline=True)
def _phases(first: float, step: float) -> tuple[Lanes, Lanes]:
    """Cosines and sines of first, first + step, ... turns; whole turns go in double precision."""
    return unit_circle((first - np.rint(first)) + (step - np.rint(step)) * get(_RAMP, 0))


@helper()
def _epochs(time: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Where each epoch starts, and its offsets' cosines and sines, plain and doubled."""
    starts = np.empty(len(time) + 1, np.int64)
    starts[0], count = 0, 1
    for i in range(len(time)):
        if time[i] - time[starts[count - 1]] > _EPOCH / (OVERSAMPLING * step):
            starts[count] = i
            count += 1
    starts[count] = len(time)
    offsets = aligned(_ROWS * count * 4 * SINGLE_WIDTH, np.float32)
    for epoch in range(count):
        turns = step * (time[starts[epoch]] + time[starts[epoch + 1] - 1]) / 2
        for row in range(_ROWS):
            cos, sin = _phases((SINGLE_WIDTH * row + 0.5) * turns, turns)
            at = 4 * (row * count + epoch)
            put(offsets, at, cos)
            put(offsets, at + 1, sin)
            put(offsets, at + 2, 1 - 2 * sin * sin)
            put(offsets, at + 3, 2 * sin * cos)
    return starts[: count + 1], offsets


@helper()
def _centres(
    time: np.ndarray,
    factors: np.ndarray,
    starts: np.ndarray,
    first: float,
    spacing: float,
    exact: bool,
    out: np.ndarray,
) -> None:
    """Each epoch's three complex sums at a row of centres, from one cosine and sine a point.

    For the exact fit they are of the weighted values, the weights, and the weights at twice the
    frequency. Otherwise they are of the weighted values at three neighbouring blocks.
    """
    for epoch in range(len(starts) - 1):
        re0 = im0 = re1 = im1 = re2 = im2 = repeated(np.float32(0))
        for i in range(starts[epoch], starts[epoch + 1]):
            cos, sin = _phases(first * time[i], spacing * time[i])
            value, weight = spread(factors, 4 * i), spread(factors, 4 * i + 1)
            re0, im0 = re0 + value * cos, im0 + value * sin
            if exact:
                re1, im1 = re1 + weight * cos, im1 + weight * sin
                re2, im2 = re2 + weight * (1 - 2 * sin * sin), im2 + weight * 2 * sin * cos
            else:
                turn_cos, turn_sin = spread(factors, 4 * i + 2), spread(factors, 4 * i + 3)
                cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin
                re1, im1 = re1 + value * cos, im1 + value * sin
                cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin
                re2, im2 = re2 + value * cos, im2 + value * sin
        _put_four(out, 6 * epoch, re0, im0, re1, im1)
        put(out, 6 * epoch + 4, re2)
        put(out, 6 * epoch + 5, im2)


@helper(forceinline=True)
def _explained(yc: Lanes, ys: Lanes, c: Lanes, s: Lanes, c2: Lanes, s2: Lanes) -> Lanes:
    """The variance that a sinusoid and a floating mean explain, from the six sums."""
    cc = (0.5 + _RIDGE) + 0.5 * c2 - c * c
    ss = (0.5 + _RIDGE) - 0.5 * c2 - s * s
    cs = 0.5 * s2 - c * s
    return minimum((ss * yc * yc + cc * ys * ys - 2 * cs * yc * ys) / (cc * ss - cs * cs), 1.0)


@helper(forceinline=True)
def _four(sums: np.ndarray, at: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return get(sums, at), get(sums, at + 1), get(sums, at + 2), get(sums, at + 3)


@helper(forceinline=True)
def _put_four(sums: np.ndarray, at: int, s0: Lanes, s1: Lanes, s2: Lanes, s3: Lanes) -> None:
    put(sums, at, s0)
    put(sums, at + 1, s1)
    put(sums, at + 2, s2)
    put(sums, at + 3, s3)


@helper()
def _blocks(
    centres: np.ndarray,
    count: int,
    offsets: np.ndarray,
    exact: bool,
    sums: np.ndarray,
    out: np.ndarray,
    at: int,
) -> None:
    """Combine `count` centres with every offset, into `out` from its row `at` on."""
    epochs = len(centres) // (6 * SINGLE_WIDTH)
    third = 2 if exact else 0
    for row in range(_ROWS):
        for begin in range(0, epochs, _CHUNK):
            end = min(begin + _CHUNK, epochs)
            for centre in range(count):
                # Twelve sums fill the registers. Each four: real·cos, imag·sin, imag·cos, real·sin.
                a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = repeated(np.float32(0))
                if begin:
                    a0, a1, a2, a3 = _four(sums, 12 * centre)
                    b0, b1, b2, b3 = _four(sums, 12 * centre + 4)
                    c0, c1, c2, c3 = _four(sums, 12 * centre + 8)
                for epoch in range(begin, end):
                    table, own = 4 * (row * epochs + epoch), 6 * SINGLE_WIDTH * epoch + centre
                    cos, sin = get(offsets, table), get(offsets, table + 1)
                    re, im = spread(centres, own), spread(centres, own + SINGLE_WIDTH)
                    a0, a3, a1, a2 = a0 + re * cos, a3 + re * sin, a1 + im * sin, a2 + im * cos
                    own += 2 * SINGLE_WIDTH
                    re, im = spread(centres, own), spread(centres, own + SINGLE_WIDTH)
                    b0, b3, b1, b2 = b0 + re * cos, b3 + re * sin, b1 + im * sin, b2 + im * cos
                    own += 2 * SINGLE_WIDTH
                    cos, sin = get(offsets, table + third), get(offsets, table + third + 1)
                    re, im = spread(centres, own), spread(centres, own + SINGLE_WIDTH)
                    c0, c3, c1, c2 = c0 + re * cos, c3 + re * sin, c1 + im * sin, c2 + im * cos
                if end < epochs:
                    _put_four(sums, 12 * centre, a0, a1, a2, a3)
                    _put_four(sums, 12 * centre + 4, b0, b1, b2, b3)
                    _put_four(sums, 12 * centre + 8, c0, c1, c2, c3)
                elif exact:
                    middle = at + (2 * centre + 1) * _ROWS
                    above = _explained(a0 - a1, a2 + a3, b0 - b1, b2 + b3, c0 - c1, c2 + c3)
                    below = _explained(a0 + a1, a2 - a3, b0 + b1, b2 - b3, c0 + c1, c2 - c3)
                    put(out, middle + row, above)
                    put(out, middle - row - 1, flipped(below))
                else:
                    middle = at + (6 * centre + 1) * _ROWS
                    _put_classical(out, middle, row, a0, a1, a2, a3)
                    _put_classical(out, middle + 2 * _ROWS, row, b0, b1, b2, b3)
                    _put_classical(out, middle + 4 * _ROWS, row, c0, c1, c2, c3)


@helper(forceinline=True)
def _put_classical(
    out: np.ndarray, middle: int, row: int, s0: Lanes, s1: Lanes, s2: Lanes, s3: Lanes
) -> None:
    put(out, middle + row, 2 * ((s0 - s1) * (s0 - s1) + (s2 + s3) * (s2 + s3)))
    put(out, middle - row - 1, flipped(2 * ((s0 + s1) * (s0 + s1) + (s2 - s3) * (s2 - s3))))


@helper()
def scan(
    time: np.ndarray,
    weight: np.ndarray,
    weighted: np.ndarray,
    first: float,
    step: float,
    size: int,
    exact_size: int,
    out: np.ndarray,
) -> None:
    """The share of variance that a sinusoid explains at `first + step * j`, for j below `size`.

    `time` is sorted and near zero, `weight` sums to one, and `weighted` is the weight times values
    of zero mean and unit variance. The first `exact_size` frequencies or more get the floating-mean
    fit. The others get the classical periodogram, which takes a third of the time and approaches
    it when there are many epochs.
    """
    starts, offsets = _epochs(time, step)
    centres = aligned((len(starts) - 1) * 6 * SINGLE_WIDTH, np.float32)
    sums = aligned(12 * SINGLE_WIDTH * SINGLE_WIDTH, np.float32)
    spacing = BLOCK * step
    factors = np.empty((len(time), 4), np.float32)
    for i in range(len(time)):
        factors[i, 0], factors[i, 1] = weighted[i], weight[i]
        factors[i, 2], factors[i, 3] = numerics.unit_circle(spacing * time[i])
    block = 0
    while block * BLOCK < size:
        centre = first + block * spacing + (BLOCK - 1) / 2 * step
        exact = block * BLOCK < exact_size
        together = 1 if exact else 3
        _centres(time, factors, starts, centre, together * spacing, exact, centres)
        left = (exact_size if exact else size) - block * BLOCK
        count = min(SINGLE_WIDTH, (left - 1) // (together * BLOCK) + 1)
        _blocks(centres, count, offsets, exact, sums, out, block * 2 * _ROWS)
        block += count * together


@helper()
def highest(power: np.ndarray, size: int, count: int, peaks: bool, weakest: float) -> np.ndarray:
    """Indices of the `count` highest values, best first.

    With `peaks`, of the highest interior local maxima, judged by the top of a parabola. Values
    under the share `weakest` of the highest may be left out, which saves time.
    """
    index, height = np.empty(count, np.int64), np.empty(count)
    found, bar, gate = 0, -math.inf, -math.inf
    for row in range((size + SINGLE_WIDTH - 1) // SINGLE_WIDTH):
        if not any_above(get(power, row), gate):
            continue
        for i in range(row * SINGLE_WIDTH, min((row + 1) * SINGLE_WIDTH, size)):
            value = np.float64(power[i])
            if not value > gate:
                continue
            if peaks:
                if i == 0 or i == size - 1 or not power[i - 1] < value >= power[i + 1]:
                    continue
                slope = power[i + 1] - power[i - 1]
                value += slope * slope / (8 * (2 * value - power[i - 1] - power[i + 1]))
            if value > bar:
                found = min(found + 1, count)
                place = found - 1
                while place > 0 and height[place - 1] < value:
                    index[place], height[place] = index[place - 1], height[place - 1]
                    place -= 1
                index[place], height[place] = i, value
                if found == count:
                    bar = height[count - 1]
                gate = max(bar, weakest * power[index[0]] if weakest else bar)
                gate *= _GRID_SHARE if peaks else 1.0
    return index[:found]
