"""Statistics of one band's magnitudes, mostly from the FATS library."""

import math

import numpy as np

from oddlight.extraction.family import ALERCE, MIN_POINTS, Batch, Family, Feature
from oddlight.extraction.kernels.numerics import (
    dot,
    median,
    moments,
    ordered,
    quantile,
    varies,
)
from oddlight.parallel import helper, kernel

RICHARDS, KIM_2011, KIM_2014 = "Richards et al. 2011", "Kim et al. 2011", "Kim et al. 2014"
NUN = "Nun et al. 2015"

# fmt: off
FEATURES = (
    Feature("Mean", "mag", "mean magnitude", "brightness", "other", NUN),
    Feature("Amplitude", "mag", "half-amplitude", "amplitude", citation=RICHARDS),
    Feature("Std", "mag", "standard deviation", "amplitude", citation=NUN),
    Feature("Meanvariance", "", "scatter over mean magnitude", "amplitude", citation=NUN),
    Feature("Q31", "mag", "interquartile range", "amplitude", citation=KIM_2014),
    Feature("MedianAbsDev", "mag", "median absolute deviation", "amplitude", citation=RICHARDS),
    Feature("PercentAmplitude", "", "largest relative departure from the median",
            "amplitude", citation=RICHARDS),
    Feature("ExcessVar", "", "variance beyond the errors", "amplitude",
            citation="Allevato et al. 2013"),
    Feature("Pvar", "", "probability of real variability", "significance",
            citation="McLaughlin et al. 1996"),
    Feature("Gskew", "mag", "excess of the faint tail over the bright one", "asymmetry",
            citation=ALERCE),
    Feature("LinearTrend", "mag/day", "overall rate of fading", "trend", citation=RICHARDS),
    Feature("MaxSlope", "mag/day", "fastest change between two points", "fast changes",
            citation=RICHARDS),
    Feature("PairSlopeTrend", "", "excess of fading steps in the last 30 points", "trend",
            citation=RICHARDS),
    Feature("Skew", "", "skewness of the magnitudes", "asymmetry", citation=KIM_2011),
    Feature("SmallKurtosis", "", "kurtosis of the magnitudes", "tails", citation=ALERCE),
    Feature("StetsonK", "", "Stetson's robust kurtosis", "tails", citation=KIM_2011),
    Feature("Beyond1Std", "", "share of points beyond one standard deviation", "tails",
            citation=RICHARDS),
    Feature("MedianBRP", "", "share of points close to the median", "tails", citation=RICHARDS),
    Feature("AndersonDarling", "", "departure from a normal distribution", "tails", citation=NUN),
    Feature("Con", "", "share of three-point runs beyond two standard deviations", "excursions",
            citation=KIM_2011),
    Feature("Eta_e", "", "point-to-point change relative to the variance", "fast changes",
            citation=KIM_2014),
    Feature("Rcs", "", "range of the cumulative deviation", "smoothness", citation=KIM_2011),
    Feature("Autocor_length", "points", "autocorrelation length", "smoothness", "sampling",
            KIM_2011),
)
# fmt: on
_PVAR, _AUTOCORRELATION = 8, 22
_DIRECT_LAGS = 512  # longer lags are left to an FFT, so that long smooth curves are not quadratic


@helper()
def cumulative_range(mag: np.ndarray, mean: float, std: float) -> float:
    total, lowest, highest = 0.0, math.inf, -math.inf
    for i in range(len(mag)):
        total += mag[i] - mean
        lowest, highest = min(lowest, total), max(highest, total)
    return (highest - lowest) / (len(mag) * std)


@helper()
def _anderson_darling(ascending: np.ndarray, mean: float, std: float) -> float:
    n = len(ascending)
    scale = 1 / (std * math.sqrt(2 * n / (n - 1)))
    total = 0.0
    for i in range(n):
        z = (ascending[i] - mean) * scale
        tail = max(math.erfc(abs(z)) / 2, 1e-300)
        tail_weight = 2 * i + 1 if z < 0 else 2 * (n - i) - 1
        total += tail_weight * math.log(tail) + (2 * n - tail_weight) * math.log(1 - tail)
    return 1 / (1 + math.exp(-10 * (-n - total / n - 0.3)))


@helper()
def _tail_medians(ascending: np.ndarray) -> float:
    """The median up to the 3rd percentile plus the median from the 97th."""
    low, high = quantile(ascending, 0.03), quantile(ascending, 0.97)
    n_low = n_high = 0
    for i in range(len(ascending)):
        n_low += ascending[i] <= low
        n_high += ascending[i] >= high
    return quantile(ascending[:n_low], 0.5) + quantile(ascending[-n_high:], 0.5)


@helper()
def _band_statistics(time: np.ndarray, mag: np.ndarray, err: np.ndarray, out: np.ndarray) -> None:
    n = len(mag)
    mean, variance = moments(mag)
    mean_time, time_variance = moments(time)
    std = math.sqrt(variance)
    ascending = ordered(mag)
    middle = quantile(ascending, 0.5)
    tail = (n + 19) // 20

    centred, distance = np.empty(n), np.empty(n)
    weight = weighted = noise = chi2 = third = fourth = covariance = 0.0
    for i in range(n):
        centred[i] = d = mag[i] - mean
        distance[i] = abs(mag[i] - middle)
        w = 1 / (err[i] * err[i])
        weight += w
        weighted += w * d
        chi2 += w * d * d
        noise += err[i] * err[i]
        third += d * d * d
        fourth += d * d * d * d
        covariance += d * (time[i] - mean_time)

    steepest = slopes = slope_weights = 0.0
    steps = 0
    for i in range(1, n):
        change, rate = mag[i] - mag[i - 1], 1 / (time[i] - time[i - 1])
        steepest = max(steepest, abs(change * rate))
        slopes += change * change * rate * rate
        slope_weights += rate * rate
        if i > n - 30:
            steps += 1 if change > 0 else -1

    out[0] = mean
    out[1] = (quantile(ascending[-tail:], 0.5) - quantile(ascending[:tail], 0.5)) / 2
    out[2] = std
    out[3] = std / mean
    out[4] = quantile(ascending, 0.75) - quantile(ascending, 0.25)
    out[5] = median(distance)
    out[6] = max(middle - ascending[0], ascending[-1] - middle) / middle
    out[7] = (variance - noise / n) / (mean * mean)
    out[_PVAR] = _chi2_cdf(chi2, n - 1)
    out[9] = _tail_medians(ascending) - 2 * middle
    out[10] = covariance / (n * time_variance)
    out[11] = steepest
    if not varies(mag):
        return  # the rest describe a shape, and there is none

    shift = weighted / weight
    spread = math.sqrt((variance + shift * shift) * n / (n - 1))
    beyond = close = run = triples = 0
    absolute = squared = 0.0
    for i in range(n):
        residual = abs(centred[i] - shift)
        beyond += residual > spread
        close += distance[i] < (ascending[-1] - ascending[0]) / 10
        run = run + 1 if abs(centred[i]) > 2 * std else 0
        triples += run >= 3
        absolute += residual / err[i]
        squared += residual * residual / (err[i] * err[i])

    out[12] = steps / 30
    out[13] = third / (n * variance * std)
    kurtosis = n * (n + 1) / (n - 1) * fourth / (variance * variance)
    out[14] = (kurtosis - 3 * (n - 1) * (n - 1)) / ((n - 2) * (n - 3))
    out[15] = absolute / math.sqrt(n * squared)
    out[16] = beyond / n
    out[17] = close / n
    out[18] = _anderson_darling(ascending, mean, std)
    out[19] = triples / (n - 2)
    out[20] = slopes / (variance * slope_weights)
    out[21] = cumulative_range(mag, mean, std)
    out[_AUTOCORRELATION] = math.inf
    for lag in range(1, min(n, _DIRECT_LAGS) + 1):
        if dot(centred[lag:], centred) < n * variance / math.e:
            out[_AUTOCORRELATION] = lag
            break


@kernel()
def _statistics(
    offsets: np.ndarray, time: np.ndarray, mag: np.ndarray, err: np.ndarray, out: np.ndarray
) -> None:
    for slot in range(len(out)):
        a, b = offsets[slot], offsets[slot + 1]
        if b - a >= MIN_POINTS:
            _band_statistics(time[a:b], mag[a:b], err[a:b], out[slot])


@helper()
def _chi2_cdf(chi2: float, freedom: int) -> float:
    """The finite sum for whole degrees of freedom; importing SciPy is slow for a small job."""
    half, order = max(chi2 / 2, 1e-300), freedom % 2 / 2
    tail = math.erfc(math.sqrt(half)) if order else 0.0
    log_term = order * math.log(half) - half - math.lgamma(order + 1)
    while order < freedom / 2:
        tail, order = tail + math.exp(log_term), order + 1
        log_term += math.log(half / order)
    return max(1 - tail, 0.0)


def _long_autocorrelation(mag: np.ndarray) -> int:
    size = 1 << (2 * len(mag)).bit_length()
    covariance = np.fft.irfft(np.abs(np.fft.rfft(mag - mag.mean(), size)) ** 2)
    return int(np.argmax(covariance < covariance[0] / math.e))


def _compute(batch: Batch) -> np.ndarray:
    values = batch.band_values(_statistics, len(FEATURES))
    offsets, mag = batch.photometry.offsets, batch.photometry.mag
    for slot in np.flatnonzero(np.isinf(values[:, _AUTOCORRELATION])):
        band = mag[offsets[slot] : offsets[slot + 1]]
        values[slot, _AUTOCORRELATION] = _long_autocorrelation(band)
    return values


FAMILY = Family("Statistics", _compute, per_band=FEATURES)
