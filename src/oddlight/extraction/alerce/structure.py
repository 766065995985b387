"""A power law fitted to the structure function."""

import math

import numpy as np

from oddlight.extraction.family import MIN_POINTS, Batch, Family, Feature
from oddlight.parallel import helper, kernel

_EDGES = 5 * 10 ** (0.1 * np.arange(17))  # days: the bins whose midpoint is within half a year
_LOG_LAGS = np.log10((_EDGES[:-1] + _EDGES[1:]) / 2 / 365)
_SOURCE = "Schmidt et al. 2010"
_MENDED = "Missing with fewer than two usable lag bins, where ALeRCE gives −0.5 or fits one bin."


@helper()
def _pairs_within(
    time: np.ndarray, sums: np.ndarray, own: np.ndarray, lag: float
) -> tuple[int, float]:
    """The number of pairs closer than `lag`, and their sum of Δm² − e₁² − e₂², in linear time."""
    count, total, stop = 0, 0.0, 0
    for i in range(len(time)):
        while stop < len(time) and time[stop] - time[i] < lag:
            stop += 1
        count += stop - i - 1
        total += (stop - i - 1) * own[i, 1] + sums[stop, 1] - sums[i + 1, 1]
        total -= 2 * own[i, 0] * (sums[stop, 0] - sums[i + 1, 0])
    return count, total


@kernel()
def _structure(
    offsets: np.ndarray, time: np.ndarray, mag: np.ndarray, err: np.ndarray, out: np.ndarray
) -> None:
    for slot in range(len(out)):
        a, b = offsets[slot], offsets[slot + 1]
        if b - a < MIN_POINTS:
            continue
        own, sums = np.empty((b - a, 2)), np.empty((b - a + 1, 2))
        sums[0, 0] = sums[0, 1] = 0.0
        for i in range(b - a):
            own[i, 0] = shifted = mag[a + i] - mag[a]
            own[i, 1] = shifted * shifted - err[a + i] * err[a + i]
            sums[i + 1, 0], sums[i + 1, 1] = sums[i, 0] + own[i, 0], sums[i, 1] + own[i, 1]
        n = x = y = xx = xy = 0.0
        count, total = _pairs_within(time[a:b], sums, own, _EDGES[0])
        for k in range(len(_LOG_LAGS)):
            more, higher = _pairs_within(time[a:b], sums, own, _EDGES[k + 1])
            if more > count and higher > total:
                lag, level = _LOG_LAGS[k], math.log10((higher - total) / (more - count)) / 2
                n, x, y, xx, xy = n + 1, x + lag, y + level, xx + lag * lag, xy + lag * level
            count, total = more, higher
        if n >= 2:
            slope = (n * xy - x * y) / (n * xx - x * x)
            amplitude = math.exp(math.log(10.0) * (y - slope * x) / n)
            out[slot, 0] = min(amplitude, 15.0) if amplitude >= 0.005 else 0.0
            out[slot, 1] = min(max(slope, -0.5), 3.0) if amplitude >= 0.005 else 0.0


def _compute(batch: Batch) -> np.ndarray:
    return batch.band_values(_structure, 2)


# fmt: off
FAMILY = Family("Structure function", _compute, per_band=(
    Feature("SF_ML_amplitude", "mag", "change extrapolated to one year", "structure function",
            citation=_SOURCE, difference=_MENDED),
    Feature("SF_ML_gamma", "", "slope of the structure function", "structure function",
            citation=_SOURCE, difference=_MENDED),
))
# fmt: on
