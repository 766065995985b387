"""The curve folded at `Multiband_period`: its smoothness and its harmonics."""

import math

import numpy as np

from oddlight.extraction.alerce.multiband import band_periods
from oddlight.extraction.alerce.statistics import KIM_2011, KIM_2014, cumulative_range
from oddlight.extraction.family import ALERCE, Batch, Family, Feature
from oddlight.extraction.kernels import simd
from oddlight.extraction.kernels.numerics import argsort, extremes, moments, take, varies
from oddlight.extraction.periods import fourier
from oddlight.parallel import kernel

HARMONIC_COUNT = 7
_ERROR_FLOOR = 0.01
_WILD = 2.0  # a harmonic this many times the curve's range is swinging through a gap in phase


@kernel()
def _psi(
    offsets: np.ndarray,
    time: np.ndarray,
    mag: np.ndarray,
    _err: np.ndarray,
    period: np.ndarray,
    out: np.ndarray,
) -> None:
    for slot in range(len(out)):
        a, b = offsets[slot], offsets[slot + 1]
        if math.isnan(period[slot]) or not varies(mag[a:b]):
            continue
        phase = np.empty(b - a)
        for i in range(b - a):
            turns = time[a + i] / (2 * period[slot])
            phase[i] = turns - math.floor(turns)
        folded = take(mag[a:b], argsort(phase))
        mean, variance = moments(folded)
        squares = 0.0
        for i in range(1, b - a):
            squares += (folded[i] - folded[i - 1]) * (folded[i] - folded[i - 1])
        out[slot, 0] = cumulative_range(folded, mean, math.sqrt(variance))
        out[slot, 1] = squares / ((b - a - 1) * variance)


def folded_statistics(batch: Batch, period: np.ndarray) -> np.ndarray:
    """`Psi_CS` and `Psi_eta` of each band, at that band's entry of `period`."""
    return batch.band_values(_psi, 2, period)


@kernel()
def _harmonics(
    offsets: np.ndarray,
    time: np.ndarray,
    mag: np.ndarray,
    err: np.ndarray,
    period: np.ndarray,
    out: np.ndarray,
) -> None:
    work, solution = fourier.new_workspace(), np.empty((2 * HARMONIC_COUNT, simd.WIDTH))
    for slot in range(len(out)):
        a, b = offsets[slot], offsets[slot + 1]
        count = min(HARMONIC_COUNT, (b - a - 2) // 2)
        if count < 1 or math.isnan(period[slot]) or not varies(mag[a:b]):
            continue
        orders, ridge = np.empty(count, np.int64), np.empty(count)
        edges, weight = np.empty(2, np.int64), np.empty(b - a)
        edges[0], edges[1] = 0, b - a
        for k in range(count):
            orders[k], ridge[k] = k + 1, 0.0
        for i in range(b - a):
            weight[i] = 1 / ((err[a + i] + _ERROR_FLOOR) * (err[a + i] + _ERROR_FLOOR))
        frequency = 1 / period[slot]
        fourier.fit(
            time[a:b], mag[a:b], weight, edges, simd.repeated(frequency), orders, ridge, work
        )

        used = 0
        while used < count and simd.lane(fourier.freedom(work, used), 0) > 0:
            used += 1
        brightest, faintest = extremes(mag[a:b])
        while used:
            simd.substitute(work, 2 * count, 2 * used, solution)
            largest = 0.0
            for k in range(used):
                largest = max(largest, math.hypot(solution[2 * k, 0], solution[2 * k + 1, 0]))
            if used == 1 or largest <= _WILD * (faintest - brightest):
                break
            used -= 1
        if used == 0:
            continue

        rest = fourier.series(time[a:b], frequency, solution, used, 0)
        total = constant = 0.0
        for i in range(b - a):
            rest[i] = mag[a + i] - rest[i]
            total += weight[i]
            constant += weight[i] * rest[i]
        mean, variance = moments(rest)
        out[slot, 0] = constant = constant / total
        out[slot, 1] = variance + (mean - constant) * (mean - constant)
        for k in range(2 * used):
            out[slot, 2 + k] = solution[k, 0]


def harmonic_fit(batch: Batch, period: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each band: the constant, the mean squared residual, and each harmonic as a + ib.

    The series is Σ a·cos + b·sin of 2πk·MJD/period. Harmonics that were not fitted are NaN.
    """
    fit = batch.band_values(_harmonics, 2 + 2 * HARMONIC_COUNT, period)
    return fit[:, 0], fit[:, 1], fit[:, 2::2] + 1j * fit[:, 3::2]


def _compute_harmonics(batch: Batch) -> np.ndarray:
    _, misfit, harmonics = harmonic_fit(batch, band_periods(batch))
    angles = np.angle(harmonics)
    phases = (angles[:, 1:] - np.arange(2, HARMONIC_COUNT + 1) * angles[:, :1]) % (2 * np.pi)
    return np.column_stack([np.abs(harmonics), phases, misfit])


def _compute_psi(batch: Batch) -> np.ndarray:
    return folded_statistics(batch, band_periods(batch))


_NO_PERIOD = "Missing without a period."
_LIMITED = (
    "The series stops at the last harmonic that the points and their phase coverage determine; "
    "higher ones are missing."
)
_ORDERS = range(1, HARMONIC_COUNT + 1)
# fmt: off
PSI = Family("Folded statistics", _compute_psi, per_band=(
    Feature("Psi_CS", "", "range of the folded cumulative deviation", "folded smoothness",
            "variability", KIM_2011, 2, _NO_PERIOD),
    Feature("Psi_eta", "", "roughness of the folded curve", "folded smoothness",
            "variability", KIM_2014, 2, _NO_PERIOD),
))
HARMONICS = Family("Harmonics", _compute_harmonics, per_band=(
    *(Feature(f"Harmonics_mag_{k}", "mag", f"amplitude of harmonic {k}", "harmonic amplitudes",
              "modelling", ALERCE, 2 * k + 2, _LIMITED) for k in _ORDERS),
    *(Feature(f"Harmonics_phase_{k}", "rad", f"relative phase of harmonic {k}", "harmonic phases",
              "modelling", ALERCE, 2 * k + 2, _LIMITED) for k in _ORDERS[1:]),
    Feature("Harmonics_mse", "mag²", "mean squared residual of the harmonic fit", "harmonic fit",
            "modelling", ALERCE, 4, _LIMITED),
))
# fmt: on
