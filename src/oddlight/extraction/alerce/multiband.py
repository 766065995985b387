"""ALeRCE's period: the highest peak of a one-harmonic analysis of variance over all bands."""

import math

import numpy as np

from oddlight.extraction.family import ALERCE, MIN_POINTS, Batch, Family, Feature
from oddlight.extraction.kernels import simd
from oddlight.extraction.kernels.numerics import varies
from oddlight.extraction.kernels.simd import (
    RAMP,
    SINGLE_WIDTH,
    WIDTH,
    Lanes,
    best_lane,
    get,
    lane,
    put,
)
from oddlight.extraction.periods import fourier, frequency_limits, grid
from oddlight.extraction.periods.pooled import Signal
from oddlight.extraction.periods.scan import highest, new_spectrum, scan
from oddlight.parallel import helper, kernel

_LOWEST, _HIGHEST = 0.001, 19.999  # cycles a day
_PEAKS = 10
_CLOSE = 0.95  # a grid peak lower than this share of the highest cannot overtake it
_ENTROPY_VALUES = 100
_RATES = ("1/4", "1/3", "1/2", "2", "3", "4")
_RATE_FREQUENCIES = np.array([4, 3, 2, 1 / 2, 1 / 3, 1 / 4, 1, 1])


@helper()
def _standardise(
    offsets: np.ndarray, time: np.ndarray, mag: np.ndarray, err: np.ndarray, chi2: np.ndarray
) -> Signal:
    """Each band with weights of sum 1 and values of variance 1, or empty if it takes no part."""
    size, edges = offsets[-1] - offsets[0], np.empty(len(offsets), np.int64)
    signal = Signal(np.empty(size), np.empty(size), np.empty(size), edges, math.nan)
    edges[0] = n = 0
    for band in range(len(offsets) - 1):
        a, b = offsets[band], offsets[band + 1]
        total = mean = chi2[band] = 0.0
        if b - a >= MIN_POINTS and varies(mag[a:b]):
            for i in range(a, b):
                total += 1 / (err[i] * err[i])
                mean += mag[i] / (err[i] * err[i])
            mean /= total
            for i in range(a, b):
                chi2[band] += (mag[i] - mean) * (mag[i] - mean) / (err[i] * err[i])
            for i in range(a, b):
                signal.time[n] = time[i] - time[a]
                signal.value[n] = (mag[i] - mean) * math.sqrt(total / chi2[band])
                signal.weight[n] = 1 / (err[i] * err[i] * total)
                n += 1
        edges[band + 1] = n
    return signal


@helper()
def _exact(signal: Signal, shares: np.ndarray, frequency: Lanes, work: np.ndarray) -> Lanes:
    """In double precision, the share of χ² that a sinusoid in each band removes."""
    total = simd.repeated(0.0)
    orders, ridge = np.empty(1, np.int64), np.empty(1)
    orders[0], ridge[0] = 1, 0.0
    for band in range(len(shares)):
        if shares[band] > 0:
            edges = signal.edges[band : band + 2]
            fourier.fit(
                signal.time, signal.value, signal.weight, edges, frequency, orders, ridge, work
            )
            total += shares[band] * fourier.gain(work, len(orders), len(orders) - 1)
    return simd.minimum(total, 1 - 1e-12)


@helper()
def _summit(
    signal: Signal,
    shares: np.ndarray,
    power: np.ndarray,
    first: float,
    step: float,
    work: np.ndarray,
) -> tuple[float, float]:
    """The frequency and height of the highest peak. Refined heights replace the grid's."""
    # Single precision fails where a sinusoid is nearly a straight line, so redo the first values.
    start = _exact(signal, shares, first + step * get(RAMP, 0), work)
    for i in range(WIDTH):
        power[i] = lane(start, i)
    best, height = math.nan, -1.0
    for index in highest(power, len(power), _PEAKS, True, 0.0):
        if power[index] < _CLOSE * _CLOSE * height:
            break
        frequency, value = first + index * step, 0.0
        for spacing in (step / 4, step / 28):
            nearby = frequency + spacing * (get(RAMP, 0) - 3.5)
            values = _exact(signal, shares, nearby, work)
            frequency, value = lane(nearby, best_lane(values)), lane(values, best_lane(values))
            if value < (2 - 1 / _CLOSE) * height:
                break
        power[index] = value
        if value > height:
            best, height = frequency, value
    return best, height


@helper()
def _dominance(power: np.ndarray, scale: float) -> float:
    """One minus the normalised entropy of the hundred highest values of the statistic."""
    total = information = 0.0
    for index in highest(power, len(power), _ENTROPY_VALUES, False, 0.0):
        share = min(max(np.float64(power[index]), 0.0), 1 - 1e-6)
        theta = scale * share / (1 - share) + 0.01
        total += theta
        information += theta * math.log(theta)
    return 1 + (information / total - math.log(total)) / math.log(_ENTROPY_VALUES)


@kernel()
def _search(
    offsets: np.ndarray,
    time: np.ndarray,
    mag: np.ndarray,
    err: np.ndarray,
    n_bands: int,
    lowest: float,
    fastest: float,
    out: np.ndarray,
) -> None:
    work, shares, alone = fourier.new_workspace(), np.empty(n_bands), np.empty(n_bands)
    for index in range(len(out)):
        own = offsets[index * n_bands : (index + 1) * n_bands + 1]
        signal, row = _standardise(own, time, mag, err, shares), out[index]
        chi2 = span = freedom = limit = 0.0
        for band in range(n_bands):
            if shares[band] > 0:
                chi2 += shares[band]
                span = max(span, signal.time[signal.edges[band + 1] - 1])
                freedom += own[band + 1] - own[band] - 3
                limit = max(limit, grid.nyquist(time[own[band] : own[band + 1]]))
        first = _LOWEST if math.isnan(lowest) else lowest
        last = min(_HIGHEST, limit) if math.isnan(lowest) else fastest
        if not (span > 0 and last > first):
            continue
        step, size = grid.regular_grid(span, first, last)
        combined, power = new_spectrum(size), new_spectrum(size)
        for i in range(size):
            combined[i] = 0
        for band in range(n_bands):
            a, b = signal.edges[band], signal.edges[band + 1]
            if a == b:
                continue
            weighted = np.empty(b - a)
            for i in range(b - a):
                weighted[i] = signal.weight[a + i] * signal.value[a + i]
            scan(signal.time[a:b], signal.weight[a:b], weighted, first, step, size, size, power)
            shares[band] /= chi2
            for i in range((size + SINGLE_WIDTH - 1) // SINGLE_WIDTH):
                put(combined, i, get(combined, i) + shares[band] * get(power, i))
            if shares[band] < 1:
                for other in range(n_bands):
                    alone[other] = other == band
                row[band] = _summit(signal, alone, power[:size], first, step, work)[0]

        best, height = _summit(signal, shares, combined[:size], first, step, work)
        if math.isnan(best):
            continue
        for band in range(n_bands):
            same_peak = shares[band] == 1 or abs(row[band] - best) < step / 2
            row[band] = 0.0 if same_peak else abs(1 / row[band] - 1 / best)
        row[n_bands], row[n_bands + 1] = 1 / best, _dominance(combined[:size], freedom / 2)
        multiples = simd.minimum(simd.maximum(best * get(_RATE_FREQUENCIES, 0), first), last)
        values = _exact(signal, shares, multiples, work)
        rates = simd.minimum(values / (1 - values) * ((1 - height) / height), 1.0)
        for i in range(len(_RATE_FREQUENCIES) - 2):
            row[n_bands + 2 + i] = lane(rates, i)


def search_bands(batch: Batch, together: int) -> np.ndarray:
    """Search each `together` bands as one. A row has their `delta_period`, then the rest."""
    points = batch.photometry
    out = np.full(((len(points.offsets) - 1) // together, together + 2 + len(_RATES)), np.nan)
    limits = frequency_limits(batch.period_range)
    _search(points.offsets, points.time, points.mag, points.err, together, *limits, out)
    return out


def _compute(batch: Batch) -> np.ndarray:
    return search_bands(batch, len(batch.bands))


def band_periods(batch: Batch) -> np.ndarray:
    """Each object's `Multiband_period`, once for each of its bands."""
    return batch.shared(_compute)[:, len(batch.bands)].repeat(len(batch.bands))


GRID = "In double precision, on a grid of four steps to a peak at any baseline."
# fmt: off
FAMILY = Family(
    "Multiband period",
    _compute,
    per_band=(
        Feature("delta_period", "days", "gap between the joint period and the period",
                "band periods", "sampling", ALERCE, difference=GRID),
    ),
    per_object=(
        Feature("Multiband_period", "days", "period of the highest peak", "period", "sampling",
                ALERCE, difference=GRID),
        Feature("PPE", "", "dominance of the highest periodogram peak", "periodicity", "sampling",
                ALERCE, difference=GRID, spellings=("Period_fit",)),
        *(
            Feature(f"Power_rate_{rate}", "", f"relative power at {rate} times the period",
                    "power rates", "sampling", ALERCE,
                    difference="At the exact multiple of the period.")
            for rate in _RATES
        ),
    ),
)
# fmt: on
