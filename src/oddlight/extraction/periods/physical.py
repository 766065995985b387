"""The physical period: the best peaks, refined with several harmonics and weighed as aliases."""

import math

import numpy as np

from oddlight.curves import Photometry
from oddlight.extraction.family import MIN_POINTS
from oddlight.extraction.kernels import simd
from oddlight.extraction.kernels.numerics import quantile
from oddlight.extraction.kernels.simd import RAMP, WIDTH, Lanes, best_lane, get, lane, repeated
from oddlight.extraction.kernels.walk import walk_terms
from oddlight.extraction.periods import fourier
from oddlight.extraction.periods.grid import DENSE_POINTS
from oddlight.extraction.periods.pooled import Signal, pool, spectrum
from oddlight.extraction.periods.scan import highest
from oddlight.extraction.periods.shapes import plausibility
from oddlight.parallel import helper, kernel

_PEAKS = 24
# Narrow eclipses put little power in one harmonic, so their true peak lies among many false ones.
_ECLIPSE_SKEWNESS, _ECLIPSE_FACTOR = 2.0, 20  # times as many peaks
_ECLIPSE_POINTS = 1000  # with more, the true peak stands out
_WEAKEST_PEAK = 0.35  # of the highest
_FINALISTS = 4
_HARMONICS = 5
_PRIOR_WEIGHT = 1.5
# The prior variance of harmonic k is 3/k³ of the residual variance.
_ORDERS = np.arange(1, _HARMONICS + 1)
_RIDGE = _ORDERS**3 / 3.0
_ODD_RIDGE = 1.0
_MAX_ALTERNATION = 9.0  # in a long curve, even a pulsator's slow drift is significant

# A trial is a row of these.
_FREQUENCY, _EVIDENCE, _USED, _SHARPNESS, _ASYMMETRY, _AMPLITUDE, _NOISE, _SCORE = range(8)


@helper()
def _evidence(signal: Signal, ridge: np.ndarray, work: np.ndarray, evidence: np.ndarray) -> Lanes:
    """After a fit: the log-odds against white noise of each leading part, and the last's misfit."""
    n = len(signal.time)
    misfit, occam = repeated(1.0), repeated(1.0)
    for k in range(len(ridge)):
        misfit = simd.maximum(misfit - fourier.gain(work, len(ridge), k) / n, 1e-12)
        occam *= fourier.freedom(work, k) * ridge[k]
        simd.put(evidence, k, simd.log(occam) - (n - len(signal.edges) + 1) / 2 * simd.log(misfit))
    return misfit


@helper()
def _try(
    signal: Signal,
    trial: np.ndarray,
    spacing: float,
    limits: tuple[float, float],
    work: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Move a trial to the best of eight nearby frequencies. Leaves its series in `scratch`."""
    count = min(max(len(signal.time) // 10, 2), _HARMONICS)
    orders, ridge = _ORDERS[:count].copy(), _RIDGE[:count].copy()
    nearby = trial[_FREQUENCY] + (get(RAMP, 0) - 3.5) * spacing
    nearby = simd.minimum(simd.maximum(nearby, limits[0]), limits[1])
    fourier.fit(signal.time, signal.value, signal.weight, signal.edges, nearby, orders, ridge, work)
    misfit = _evidence(signal, ridge, work, scratch)
    used, chosen = 0, best_lane(get(scratch, 0))
    for k in range(1, count):
        best = best_lane(get(scratch, k))
        if scratch[k, best] > scratch[used, chosen]:
            used, chosen = k, best
    trial[_FREQUENCY], trial[_EVIDENCE] = lane(nearby, chosen), scratch[used, chosen]
    trial[_USED] = used = min(max(used + 1, 3), count)

    simd.substitute(work, 2 * count, 2 * used, scratch)
    a1, b1, a2, b2 = scratch[0, chosen], scratch[1, chosen], scratch[2, chosen], scratch[3, chosen]
    first = a1 * a1 + b1 * b1 + 1e-30
    both = first + a2 * a2 + b2 * b2
    cos, sin = (a1 * a1 - b1 * b1) / first, 2 * a1 * b1 / first  # twice the first one's phase
    trial[_SHARPNESS] = (a2 * cos + b2 * sin) / math.sqrt(both)
    trial[_ASYMMETRY] = (b2 * cos - a2 * sin) / math.sqrt(both)
    trial[_AMPLITUDE] = math.sqrt(first) * signal.scatter
    trial[_NOISE] = 2 * lane(misfit, chosen) / (len(signal.time) * both)
    return chosen


@helper()
def _residuals(signal: Signal, trial: np.ndarray, series: np.ndarray, chosen: int) -> np.ndarray:
    rest = fourier.series(signal.time, trial[_FREQUENCY], series, int(trial[_USED]), chosen)
    for band in range(len(signal.edges) - 1):
        total = mean = 0.0
        for i in range(signal.edges[band], signal.edges[band + 1]):
            rest[i] = signal.value[i] - rest[i]
            total += signal.weight[i]
            mean += signal.weight[i] * rest[i]
        for i in range(signal.edges[band], signal.edges[band + 1]):
            rest[i] -= mean / total
    return rest


@helper()
def _independence(rest: np.ndarray, weight: np.ndarray) -> float:
    """The share of residuals that count as independent, from how alike neighbours are."""
    products = squares = 0.0
    for i in range(1, len(rest)):
        products += rest[i] * rest[i - 1] * math.sqrt(weight[i] * weight[i - 1])
        squares += rest[i] * rest[i] * weight[i]
    return min(max((squares - products) / (squares + products + 1e-300), 0.1), 1.0)


@helper()
def _wandering(signal: Signal, value: np.ndarray, span: float) -> float:
    """The log-odds of a random walk against white noise, at the best of a few scales."""
    n, noise, white, white_determinant = len(value), np.empty(len(value)), 1e-300, 0.0
    for i in range(n):
        noise[i] = 1 / signal.weight[i]
        white += value[i] * value[i] * signal.weight[i]
        white_determinant += math.log(noise[i])
    rate, best = simd.exp(get(RAMP, 0) * 1.3) / span, 0.0
    for variance in (1.0, 10.0, 100.0):
        determinant = chi2 = repeated(0.0)
        for band in range(len(signal.edges) - 1):
            a, b = signal.edges[band], signal.edges[band + 1]
            terms = walk_terms(signal.time[a:b], value[a:b], noise[a:b], repeated(variance), rate)
            determinant, chi2 = determinant + terms[0], chi2 + terms[1]
        odds = (white_determinant - determinant - n * simd.log(chi2 / white)) / 2
        best = max(best, lane(odds, best_lane(odds)))
    return best


@helper()
def _alternation(signal: Signal, trial: np.ndarray, work: np.ndarray, scratch: np.ndarray) -> float:
    """The log-odds that alternate waves differ: that twice the period needs odd harmonics."""
    even = int(trial[_USED])
    orders, ridge = np.empty(even + 3, np.int64), np.empty(even + 3)
    for k in range(even + 3):
        orders[k] = 2 * k + 2 if k < even else 2 * (k - even) + 1
        ridge[k] = _RIDGE[k] if k < even else _ODD_RIDGE
    half = repeated(trial[_FREQUENCY] / 2)
    fourier.fit(signal.time, signal.value, signal.weight, signal.edges, half, orders, ridge, work)
    _evidence(signal, ridge, work, scratch)
    return max(scratch[even, 0], scratch[even + 1, 0], scratch[even + 2, 0]) - scratch[even - 1, 0]


@helper()
def _prior(kinds: np.ndarray, trial: np.ndarray, independence: float) -> tuple[float, float]:
    noise = trial[_NOISE] / independence
    shape = trial[_AMPLITUDE], trial[_SHARPNESS], trial[_ASYMMETRY]
    return plausibility(kinds, trial[_FREQUENCY], shape, noise)


@helper()
def _rank(kinds: np.ndarray, trials: np.ndarray, independence: float) -> int:
    """Score every trial, and give the best. A peak's share of a prior in ln f goes as 1/f."""
    best = 0
    for i in range(len(trials)):
        single, double = _prior(kinds, trials[i], independence)
        prior = _PRIOR_WEIGHT * math.log(single + double) - math.log(trials[i, _FREQUENCY])
        trials[i, _SCORE] = trials[i, _EVIDENCE] * independence + prior
        best = i if trials[i, _SCORE] > trials[best, _SCORE] else best
    return best


@helper()
def _skewness(signal: Signal) -> float:
    total = 0.0
    for i in range(len(signal.value)):
        total += signal.weight[i] * signal.value[i] * signal.value[i] * signal.value[i]
    return total / len(signal.value)


@helper()
def _peaks(power: np.ndarray, first: float, step: float, count: int) -> np.ndarray:
    """A trial for each strong peak, and one for the longest period, where a trend peaks."""
    found = highest(power, len(power), count, True, _WEAKEST_PEAK)
    bar = _WEAKEST_PEAK * power[found[0]] if len(found) else -1.0
    trials, n = np.empty((len(found) + 1, _SCORE + 1)), 0
    for i in range(len(found) + 1):
        index = found[i] if i < len(found) else 0
        if power[index] >= bar and (index or power[0] > power[1] or not n):
            trials[n, _FREQUENCY] = first + index * step
            n += 1
    return trials[:n]


@kernel()
def physical_periods(
    points: Photometry,
    start: int,
    lowest: float,
    fastest: float,
    kinds: np.ndarray,
    out: np.ndarray,
) -> tuple[np.ndarray, float, float]:
    """Fill a row for each object from `start` on: its period, and the terms of its confidence.

    Returns the last object's periodogram, with its first frequency and step. A kernel for that
    alone would compile the whole scan again.
    """
    power, first, step = np.empty(0, np.float32), math.nan, math.nan
    work, scratch = fourier.new_workspace(), np.empty((2 * _HARMONICS, WIDTH))
    for index in range(len(out)):
        signal = pool(points, start + index)
        power, first, step, time = spectrum(signal, lowest, fastest)
        if len(time) < MIN_POINTS or len(power) == 0:
            continue
        limits = (first, first + (len(power) - 1) * step)
        count = min(len(time) // 3 + 2, _PEAKS)
        if DENSE_POINTS <= len(time) < _ECLIPSE_POINTS and _skewness(signal) > _ECLIPSE_SKEWNESS:
            count *= _ECLIPSE_FACTOR
        trials = _peaks(power, first, step, count)
        if len(trials) == 0:
            continue
        best = 0
        for i in range(len(trials)):
            _try(signal, trials[i], step / 4, limits, work, scratch)
            best = i if trials[i, _EVIDENCE] > trials[best, _EVIDENCE] else best
        chosen = _try(signal, trials[best], step / 16, limits, work, scratch)
        rest = _residuals(signal, trials[best], scratch, chosen)
        independence = _independence(rest, signal.weight)

        # A peak that fits well is narrower than the first spacing, so close rivals are refined too.
        _rank(kinds, trials, independence)
        for i in range(len(trials)):
            ahead = 0
            for j in range(len(trials)):
                ahead += trials[j, _SCORE] > trials[i, _SCORE]
            if ahead < _FINALISTS and i != best:
                _try(signal, trials[i], step / 16, limits, work, scratch)
        winner = trials[_rank(kinds, trials, independence)]
        chosen = _try(signal, winner, step / 80, limits, work, scratch)
        rest = _residuals(signal, winner, scratch, chosen)
        frequency, span = winner[_FREQUENCY], time[-1] - time[0]

        rivals = 0.0
        for i in range(len(trials)):
            if abs(trials[i, _FREQUENCY] / frequency - 1) > 0.01:
                rivals += math.exp((trials[i, _SCORE] - winner[_SCORE]) / 2)

        # Over a few cycles, any irregular star's odd and even waves differ.
        cycles = frequency * min(2 * (quantile(time, 0.75) - quantile(time, 0.25)), span)
        alternation = _alternation(signal, winner, work, scratch) * independence
        alternation *= min(cycles / 50, 1.0)
        single, double = _prior(kinds, winner, independence)
        double *= (1 + math.exp(min(alternation, _MAX_ALTERNATION))) / 2
        doubled = double > single and frequency / 2 >= first

        wandering = _wandering(signal, signal.value, span) - _wandering(signal, rest, span)
        out[index, 0] = (2 if doubled else 1) / frequency
        out[index, 1] = (double if doubled else single) / (single + double) / (1 + rivals)
        out[index, 2] = winner[_EVIDENCE] - wandering - math.log(1 + frequency * span)
        out[index, 3] = cycles
    return power, first, step
