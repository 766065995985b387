"""A Gaussian process through an object's main episode, in all bands at once.

A band's magnitude is a shared curve plus a colour curve times the band's position, both Matérn 3/2
in the logarithm of the time since the episode began: outbursts change fast early and slowly late.
"""

import math
from typing import NamedTuple

import numpy as np

from oddlight.curves import FORCED_DETECTION_ERROR
from oddlight.extraction.default.frame import frame
from oddlight.extraction.default.series import NIGHT, binned
from oddlight.extraction.family import Batch
from oddlight.extraction.kernels.numerics import (
    argsort,
    cholesky,
    dot,
    fast_exp,
    median,
    ordered,
    quantile,
    solve_lower,
    solve_upper,
    take,
)
from oddlight.parallel import helper, kernel

GRID = 160
EPISODE_GAP = 100.0  # days without a detection: shorter than the gap between seasons
_BEFORE_PEAK, _AFTER_PEAK = 200.0, 400.0  # days; the slowest supernovae fit within them
_STANDS_OUT = 0.5  # mag by which an episode must outshine a source that is always there
_MIN_BINS, _MAX_BINS = 4, 60  # the upper bounds the time, which grows as its cube
_WARP = 15.0  # days added to the age before its logarithm is taken
_ERROR_FLOOR, _JITTER = 0.02, 0.1  # mag: calibration, and flickering where the curve calls for it
_OUTLIER_SIGMAS = 2.5
_JUMPY, _STEPS_TO_TELL = 0.6, 20  # unrelated values give 1, and a supernova about 0.15


class Episodes(NamedTuple):
    """Per object, on GRID even steps from `start`; NaN where no episode stands out."""

    mag: np.ndarray
    colour: np.ndarray  # g - r, or its like at that slope of the spectrum; NaN with one band
    gap: np.ndarray  # days to the nearest detection
    start: np.ndarray
    length: np.ndarray
    colour_from: np.ndarray  # days after `start` between which two bands were seen
    colour_to: np.ndarray
    scatter: np.ndarray


def episodes(batch: Batch) -> Episodes:
    """Each object's main episode, dereddened and in rest-frame days."""
    points, count, own = batch.difference, len(batch), batch.shared(frame)
    mag, colour, gap = np.full((3, count, GRID), np.nan)
    facts = np.full((count, 5), np.nan)
    slot = np.arange(len(points.offsets) - 1).repeat(np.diff(points.offsets))
    owner = slot // points.n_bands
    # A negative subtraction is missing light, though its magnitude looks like a brightening.
    added = ~points.negative & ~(own.is_forced[owner] & (points.err > FORCED_DETECTION_ERROR))
    offsets = np.append(0, np.cumsum(added))[points.offsets]
    time, measured = points.time / own.dilation[owner], points.mag - own.dust.ravel()[slot]
    time, measured, err = time[added], measured[added], points.err[added]
    _fit_all(offsets, time, measured, err, own.position, mag, colour, gap, facts)
    colour[np.isnan(facts[:, 2])] = np.nan
    return Episodes(mag, colour, gap, *facts.T)


@kernel()
def _fit_all(
    offsets: np.ndarray,
    time: np.ndarray,
    mag: np.ndarray,
    err: np.ndarray,
    positions: np.ndarray,
    curves: np.ndarray,
    colours: np.ndarray,
    gaps: np.ndarray,
    facts: np.ndarray,
) -> None:
    for index in range(len(curves)):
        position, n_bands = positions[index], 0
        edges = offsets[index * len(position) : (index + 1) * len(position) + 1]
        for band in range(len(position)):
            n_bands += not math.isnan(position[band])
        width = NIGHT
        t, m, e, x = _bins(edges, position, time, mag, err, -math.inf, math.inf, width)
        if len(t) < _MIN_BINS:
            continue
        begin, end = _main_episode(t, m)
        while end > begin:
            t, m, e, x = _bins(edges, position, time, mag, err, begin - NIGHT, end + NIGHT, width)
            if len(t) <= max(_MAX_BINS, 3 * n_bands):
                break
            width *= 1.5
        if end > begin and len(t) >= _MIN_BINS and t[-1] > t[0] and not _is_jumpy(m, x, position):
            facts[index, 0], facts[index, 1] = t[0], t[-1] - t[0]
            first, last = 0, len(t) - 1
            while first < len(t) and x[first] == x[0]:
                first += 1
            if first < len(t):
                while x[last] == x[-1]:
                    last -= 1
                facts[index, 2], facts[index, 3] = t[first] - t[0], t[last] - t[0]
            own = 0.03 if n_bands > 2 else 0.0  # more than two bands leave a straight spectrum
            facts[index, 4] = _fit(t, m, e, x, own, curves[index], colours[index])
            after = 1
            for step in range(GRID):
                day = t[0] + step * (t[-1] - t[0]) / (GRID - 1)
                while after < len(t) - 1 and t[after] < day:
                    after += 1
                gaps[index, step] = min(abs(day - t[after - 1]), abs(t[after] - day))


@helper()
def _bins(
    edges: np.ndarray,
    position: np.ndarray,
    time: np.ndarray,
    mag: np.ndarray,
    err: np.ndarray,
    begin: float,
    end: float,
    width: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Every band's bins from `begin` to `end`, by time, with the band's position."""
    table, count = np.empty((4, edges[-1] - edges[0])), 0
    for band in range(len(edges) - 1):
        if math.isnan(position[band]):
            continue
        low, high = edges[band], edges[band + 1]
        while low < high and time[low] < begin:
            low += 1
        while low < high and time[high - 1] > end:
            high -= 1
        t, m, e = binned(time[low:high], mag[low:high], err[low:high], width)
        for i in range(len(t)):
            table[0, count], table[1, count], table[2, count] = t[i], m[i], e[i]
            table[3, count] = position[band]
            count += 1
    order = argsort(table[0, :count])
    return (
        take(table[0], order),
        take(table[1], order),
        take(table[2], order),
        take(table[3], order),
    )


@helper()
def _is_jumpy(mag: np.ndarray, position: np.ndarray, bands: np.ndarray) -> bool:
    """Whether successive bins are as good as unrelated, as a short-period star's are.

    The process would thread their noise, and give it a rise and a fall.
    """
    steps = spread = 0.0
    pairs = 0
    for band in range(len(bands)):
        count, total, squares, previous = 0, 0.0, 0.0, 0.0
        for i in range(len(mag)):
            if position[i] == bands[band]:
                steps += (mag[i] - previous) ** 2 if count else 0.0
                count, previous = count + 1, mag[i]
                total, squares = total + mag[i], squares + mag[i] ** 2
        if count:
            spread, pairs = spread + squares - total**2 / count, pairs + count - 1
    return pairs >= _STEPS_TO_TELL and steps > 2 * _JUMPY * spread


@helper()
def _main_episode(time: np.ndarray, mag: np.ndarray) -> tuple[float, float]:
    """The stretch without long gaps that holds the most excess light, if it dominates the curve."""
    middle = median(mag)
    best, peak, first, last = -1.0, 0, 0, 0
    start = brightest = 0
    excess = 0.0
    for i in range(len(time)):
        excess += min(max(middle - mag[i], 0.0), 1.0) + 1e-3
        if mag[i] < mag[brightest]:
            brightest = i
        if i == len(time) - 1 or time[i + 1] - time[i] > EPISODE_GAP:
            if excess > best:
                best, peak, first, last = excess, brightest, start, i
            start, brightest, excess = i + 1, i + 1, 0.0
    while time[first] < time[peak] - _BEFORE_PEAK:
        first += 1
    while time[last] > time[peak] + _AFTER_PEAK:
        last -= 1
    inside = last + 1 - first
    if 2 * inside < len(time):
        outside = np.empty(len(time) - inside)
        for i in range(len(outside)):
            outside[i] = mag[i if i < first else i + inside]
        third_brightest = ordered(mag[first : last + 1])[min(2, inside - 1)]
        if third_brightest > quantile(ordered(outside), 0.05) - _STANDS_OUT:
            return 0.0, 0.0
    return time[first], time[last]


@helper(fastmath={"contract"}, forceinline=True)
def _covariances(separation: float) -> tuple[float, float]:
    """Of the shared curve and of the smoother colour, at a separation in length scales."""
    d = 1.732 * abs(separation)
    decay = fast_exp(-d / 3)
    return 1 + 2 * (1 + d) * decay * decay * decay, 0.25 + 0.25 * (1 + d / 1.5) * decay * decay


@helper()
def _solve(
    warped: np.ndarray,
    y: np.ndarray,
    noise: np.ndarray,
    x: np.ndarray,
    own: float,
    scale: float,
    factor: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Fill the Cholesky `factor` and the `weights` K⁻¹y, and return the log likelihood."""
    n = len(y)
    for i in range(n):
        for j in range(i + 1):
            shared, colour = _covariances((warped[i] - warped[j]) / scale)
            factor[i, j] = shared + colour * (x[i] * x[j] + 2 * own * (x[i] == x[j]))
        factor[i, i] += noise[i]
        weights[i] = y[i]
    cholesky(factor, n)
    solve_lower(factor, weights, n)
    likelihood = -dot(weights, weights) / 2
    for i in range(n):
        likelihood -= math.log(factor[i, i])
    solve_upper(factor, weights, n)
    return likelihood


@helper()
def _fit(
    t: np.ndarray,
    m: np.ndarray,
    e: np.ndarray,
    x: np.ndarray,
    own: float,
    curve: np.ndarray,
    colour: np.ndarray,
) -> float:
    """Fill `curve` and `colour`, and return the scatter about them beyond the errors."""
    n, level = len(t), median(m)
    warped, y, noise, weights = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    factor, column = np.empty((n, n)), np.empty(n)
    for i in range(n):
        warped[i], y[i] = math.log(t[i] - t[0] + _WARP), m[i] - level

    best, scale, jitter = -math.inf, 1.0, 0.0
    for trial in range(10):
        length, extra = 0.25 * 2.0 ** (trial // 2), _JITTER * (trial % 2)
        for i in range(n):
            noise[i] = e[i] ** 2 + _ERROR_FLOOR**2 + extra**2
        prior = -(math.log(length / 1.5) ** 2) - 2 * (trial % 2)
        posterior = prior + _solve(warped, y, noise, x, own, length, factor, weights)
        if posterior > best:
            best, scale, jitter = posterior, length, extra
    for i in range(n):
        noise[i] = e[i] ** 2 + _ERROR_FLOOR**2 + jitter**2
    _solve(warped, y, noise, x, own, scale, factor, weights)

    # A point that the others predict badly gets a larger error.
    for i in range(n):
        for j in range(n):
            column[j] = j == i
        solve_lower(factor, column, n)
        precision = dot(column, column)
        surprise = weights[i] ** 2 / precision / _OUTLIER_SIGMAS**2
        noise[i] += 4 * max(surprise - 1, 0.0) / precision
    _solve(warped, y, noise, x, own, scale, factor, weights)

    steps = np.empty(GRID)
    for step in range(GRID):
        here = math.log(step * (t[-1] - t[0]) / (GRID - 1) + _WARP)
        curve[step], colour[step], steps[step] = level, 0.0, here
    for i in range(n):
        origin, weight, tinted = warped[i], weights[i], weights[i] * x[i]
        for step in range(GRID):  # innermost, so that it runs in vector registers
            shared, tint = _covariances((steps[step] - origin) * (1 / scale))
            curve[step] += shared * weight
            colour[step] += tint * tinted
    excess = 0.0
    for i in range(n):
        excess += (weights[i] * noise[i]) ** 2 - 0.6 * e[i] ** 2
    return math.sqrt(max(excess / n, 0.0))
