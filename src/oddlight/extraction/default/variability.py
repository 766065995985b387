"""How much and how fast an object varies, from within a night to across years."""

import math
from dataclasses import replace

import numpy as np

from oddlight.extraction.default.frame import frame, significant
from oddlight.extraction.default.series import NIGHT, binned, series
from oddlight.extraction.family import MIN_POINTS, Batch, Family, Feature
from oddlight.extraction.kernels.numerics import (
    extremes,
    median,
    moments,
    ordered,
    quantile,
)
from oddlight.parallel import helper, kernel

_SEASON = 200.0
_LAG_EDGES = (15.0, 60.0, 400.0, 1200.0)
_LAGS = {
    "days": "under 15 days",
    "weeks": "15 to 60 days",
    "months": "60 to 400 days",
    "years": "400 to 1,200 days",
    "decade": "over 1,200 days",
}
_SOFTENING = 0.02  # mag; keeps a ratio of two tiny amplitudes from being large
_FAINTEST_SHARE = 0.1  # of the reference flux: what is left below this is the subtraction's error
_MEDIAN_ERROR = 0.3  # mag; about the spread of colours within a class
_LEAST_ERROR = 0.015  # mag; a bright source's formal errors leave out the calibration

_DISTRIBUTION = (
    Feature("range_90", "mag", "range of the middle 90% of nights", "amplitude"),
    Feature("range_50", "mag", "range of the middle half of nights", "amplitude"),
    Feature("intrinsic_scatter", "mag", "nightly scatter beyond the errors", "amplitude"),
    Feature("brightest_night", "mag", "rise of the brightest night", "brightenings"),
    Feature("second_night", "mag", "rise of the second brightest night", "brightenings"),
    Feature("bright_nights", "mag", "rise of the brightest 5% of nights", "brightenings"),
    Feature("faintest_night", "mag", "drop of the faintest night", "dimmings"),
    Feature("faint_nights", "mag", "drop of the faintest 5% of nights", "dimmings"),
    Feature("lopsidedness", "", "balance of dips (+1) against flares (-1)", "asymmetry"),
    Feature(
        "extreme_lopsidedness",
        "",
        "balance of the deepest dip (+1) against the highest peak (-1)",
        "asymmetry",
    ),
    Feature("peak_prominence", "", "brightest night in units of the usual range", "brightenings"),
    Feature("bright_share", "", "share of nights over halfway to the peak", "asymmetry"),
)
_ORDER = (
    Feature("night_step", "mag", "usual change between visits on different nights", "fast changes"),
    Feature("largest_step", "mag", "largest change between successive nights", "fast changes"),
    Feature("roughness", "", "share of the variance between successive nights", "smoothness"),
    Feature("trend_strength", "", "correlation of brightness with time", "smoothness"),
    Feature(
        "peak_isolation",
        "",
        "drop from the brightest night to its neighbour, in peak heights",
        "brightenings",
    ),
    Feature("slow_scatter", "mag", "scatter between seasons", "slow changes"),
    Feature("fast_scatter", "mag", "scatter within seasons", "fast changes"),
    Feature("slow_share", "", "share of the scatter that is between seasons", "smoothness"),
    Feature("fast_skew", "", "skewness within seasons", "asymmetry"),
)
_STRUCTURE = tuple(
    feature
    for index, (name, lags) in enumerate(_LAGS.items())
    for feature in (
        Feature(
            f"change_over_{name}",
            "mag",
            f"change at lags of {lags}",
            "fast changes" if index < 2 else "slow changes",
        ),
        Feature(f"change_share_{name}", "", f"relative change at lags of {lags}", "smoothness"),
    )
)
_POINTS = (
    Feature("significance", "", "median departure in units of its error", "amplitude"),
    Feature("brightest_point", "mag", "rise of the brightest point", "brightenings"),
    Feature("within_night", "mag", "usual change within a night", "changes within a night"),
    Feature("within_night_sigmas", "σ", "usual change within a night", "changes within a night"),
    Feature("within_night_most", "σ", "largest change within a night", "changes within a night"),
    Feature("within_night_share", "", "relative change within a night", "changes within a night"),
    Feature("peak_night_range", "mag", "range in the brightest night", "changes within a night"),
    Feature(
        "peak_night_share",
        "",
        "range within the brightest night, in peak heights",
        "changes within a night",
    ),
)
_REFERENCE = (
    Feature("above_reference", "mag", "greatest rise above the reference image", "brightenings"),
    Feature("below_reference", "mag", "greatest drop below the reference image", "dimmings"),
)
_COLOUR = Feature("median_{colour}", "mag", "median {colour} colour", "colour", "colour")


def _compute(batch: Batch) -> np.ndarray:
    points = batch.shared(series)
    parts = [
        np.full((len(batch), len(f)), np.nan) for f in (_DISTRIBUTION, _ORDER, _STRUCTURE, _POINTS)
    ]
    _measure(points.offsets, points.time, points.departure, points.err, *parts)
    return np.hstack([_colours(batch), *parts, _from_reference(batch)])


def _colours(batch: Batch) -> np.ndarray:
    """A band with few points has no median if the source varies much: it caught another state."""
    points, counts = batch.shared(series), batch.counts
    squares = np.add.reduceat(points.departure**2, points.offsets[:-1])
    variance = squares / np.maximum(counts.sum(axis=1) - (counts > 0).sum(axis=1), 1)
    unsure = (counts < MIN_POINTS) & (variance[:, None] > counts * _MEDIAN_ERROR**2)
    return batch.colours(np.where(unsure, np.nan, points.band_median - batch.shared(frame).dust))


def _from_reference(batch: Batch) -> np.ndarray:
    """The reference image is one more epoch, and often the only one at rest."""
    fluxes = batch.fluxes
    known = batch.shared(significant) & (fluxes.reference > 0)
    ratio = np.where(known, 1 + fluxes.flux / fluxes.reference, np.nan)
    rise = 2.5 * np.log10(np.maximum(ratio, _FAINTEST_SHARE))
    ends = [np.fmax.reduceat(sign * rise, fluxes.offsets[:-1]) for sign in (1, -1)]
    return np.maximum(np.column_stack(ends), 0)


FAMILY = Family(
    "Variability",
    _compute,
    per_colour=(replace(_COLOUR, min_points=1),),
    per_object=tuple(
        replace(feature, min_points=1)
        for feature in (*_DISTRIBUTION, *_ORDER, *_STRUCTURE, *_POINTS, *_REFERENCE)
    ),
)


@kernel()
def _measure(
    offsets: np.ndarray,
    time: np.ndarray,
    departure: np.ndarray,
    err: np.ndarray,
    distribution: np.ndarray,
    order: np.ndarray,
    structure: np.ndarray,
    single: np.ndarray,
) -> None:
    for index in range(len(offsets) - 1):
        rows = slice(offsets[index], offsets[index + 1])
        _points(time[rows], departure[rows], err[rows], single[index])
        t, m, e = binned(time[rows], departure[rows], err[rows], NIGHT)
        if len(t) > 2:
            _distribution(m, e, distribution[index])
            _order(t, m, e, order[index])
            _structure(t, m, e, structure[index])


@helper()
def _distribution(mag: np.ndarray, err: np.ndarray, out: np.ndarray) -> None:
    ascending = ordered(mag)
    middle = quantile(ascending, 0.5)
    up, down = middle - ascending[0], ascending[-1] - middle
    bright, faint = middle - quantile(ascending, 0.05), quantile(ascending, 0.95) - middle
    half = quantile(ascending, 0.75) - quantile(ascending, 0.25)
    noise = high = 0.0
    for i in range(len(mag)):
        noise += err[i] ** 2 / len(mag)
        high += mag[i] < middle - up / 2
    out[0], out[1], out[2] = bright + faint, half, math.sqrt(max(moments(mag)[1] - noise, 0.0))
    out[3], out[4], out[5], out[6], out[7] = up, middle - ascending[1], bright, down, faint
    out[8] = (faint - bright) / (faint + bright + _SOFTENING)
    out[9] = (down - up) / (down + up + _SOFTENING)
    out[10], out[11] = up / (half + _SOFTENING), high / len(mag)


@helper()
def _order(time: np.ndarray, mag: np.ndarray, err: np.ndarray, out: np.ndarray) -> None:
    n = len(mag)
    (mean, variance), (epoch, spread) = moments(mag), moments(time)
    steps = np.empty(n - 1)
    squares = covariance = 0.0
    peak = 0
    for i in range(n):
        covariance += (time[i] - epoch) * (mag[i] - mean) / n
        peak = i if mag[i] < mag[peak] else peak
        if i:
            steps[i - 1] = abs(mag[i] - mag[i - 1])
            squares += steps[i - 1] ** 2 / (n - 1)
    out[0], out[1], out[2] = median(steps), extremes(steps)[1], squares / (2 * variance + 1e-6)
    out[3] = abs(covariance) / math.sqrt(spread * (variance + 1e-6))
    earlier = peak == n - 1 or (peak > 0 and 2 * time[peak] < time[peak - 1] + time[peak + 1])
    beside = peak - 1 if earlier else peak + 1
    out[4] = (mag[beside] - mag[peak]) / (median(mag) - mag[peak] + _SOFTENING)

    centres, levels, _ = binned(time, mag, err, _SEASON)
    slow, fast, season = np.empty(n), np.empty(n), 0
    for i in range(n):
        while season < len(centres) - 1 and 2 * time[i] > centres[season] + centres[season + 1]:
            season += 1
        slow[i], fast[i] = levels[season], mag[i] - levels[season]
    out[6] = math.sqrt(moments(fast)[1])
    out[8] = 0.0
    for i in range(n):
        out[8] += (fast[i] / (out[6] + 1e-3)) ** 3 / n
    if len(centres) > 1:
        out[5] = math.sqrt(moments(slow)[1])
        out[7] = out[5] / (out[5] + out[6] + 1e-3)


@helper()
def _structure(time: np.ndarray, mag: np.ndarray, err: np.ndarray, out: np.ndarray) -> None:
    """Mean absolute changes by lag. Distant partners are thinned, to stay near linear."""
    sums = np.zeros((len(_LAG_EDGES) + 1, 3))
    every_change = every_pair = 0.0
    for i in range(len(time)):
        j, lag = i + 1, 0
        while j < len(time):
            stride = 1 + (j - i) // 12
            while lag < len(_LAG_EDGES) and time[j] - time[i] > _LAG_EDGES[lag]:
                lag += 1
            change = stride * abs(mag[j] - mag[i])
            sums[lag, 0] += stride
            sums[lag, 1] += change
            sums[lag, 2] += stride * (err[i] ** 2 + err[j] ** 2)
            every_change, every_pair = every_change + change, every_pair + stride
            j += stride
    for lag in range(len(sums)):
        if sums[lag, 0] >= 3:
            change, noise = sums[lag, 1] / sums[lag, 0], sums[lag, 2] / sums[lag, 0]
            out[2 * lag] = math.sqrt(max(math.pi / 2 * change**2 - noise / 2, 1e-4))
            out[2 * lag + 1] = change / (every_change / every_pair + 1e-3)


@helper()
def _points(time: np.ndarray, mag: np.ndarray, err: np.ndarray, out: np.ndarray) -> None:
    n = len(mag)
    sigmas, steps, step_sigmas = np.empty(n), np.empty(n), np.empty(n)
    pairs = peak = 0
    departure = 0.0
    for i in range(n):
        sigmas[i] = abs(mag[i]) / max(err[i], _LEAST_ERROR)
        departure += abs(mag[i]) / n
        peak = i if mag[i] < mag[peak] else peak
        if i and time[i] - time[i - 1] < NIGHT:
            steps[pairs] = abs(mag[i] - mag[i - 1])
            step_sigmas[pairs] = steps[pairs] / max(math.hypot(err[i], err[i - 1]), _LEAST_ERROR)
            pairs += 1
    out[0], out[1] = median(sigmas), -mag[peak]
    if pairs >= 3:
        out[2], out[3] = median(steps[:pairs]), median(step_sigmas[:pairs])
        out[4] = extremes(step_sigmas[:pairs])[1]
        out[5] = moments(steps[:pairs])[0] / (departure + 0.01)
        for i in range(n):
            if i != peak and abs(time[i] - time[peak]) < NIGHT and not mag[i] - mag[peak] < out[6]:
                out[6] = mag[i] - mag[peak]
        out[7] = out[6] / (_SOFTENING - mag[peak])
