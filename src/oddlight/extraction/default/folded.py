"""The shape of a curve folded at its physical period."""

import math

import numpy as np

from oddlight.extraction.default.series import series
from oddlight.extraction.family import Batch, Family, Feature
from oddlight.extraction.kernels.numerics import (
    cholesky,
    dot,
    median,
    solve_lower,
    solve_upper,
    unit_circle,
)
from oddlight.extraction.periods import search
from oddlight.parallel import kernel

_HARMONICS = 6
_PHASES = 96
_MIN_CONFIDENCE = 0.1
_ORDERS = np.arange(1, _HARMONICS + 1)
_TURNS = np.exp(2j * np.pi * _ORDERS[:, None] * np.arange(_PHASES) / _PHASES)

FEATURES = (
    Feature(
        "fold_explained", "", "share of the variance that the best period explains", "periodicity"
    ),
    Feature("fold_period", "days", "period", "period"),
    Feature("fold_wave", "days", "period of the strongest harmonic", "period"),
    Feature("fold_amplitude", "mag", "range of the folded curve", "amplitude"),
    Feature("fold_scatter", "", "scatter about the folded curve over its range", "periodicity"),
    Feature("fold_excess", "σ", "median departure from the folded curve", "periodicity"),
    *(
        Feature(f"fold_harmonic_{k}", "", f"relative size of harmonic {k}", "folded shape")
        for k in (1, 2, 3, 4)
    ),
    Feature("fold_rise", "", "share of the cycle spent brightening", "folded asymmetry"),
    Feature("fold_steepness", "", "steepness of the rise against the fall", "folded asymmetry"),
    Feature("fold_skew", "", "skewness of the folded curve", "folded shape"),
    Feature("fold_bright", "", "share of the cycle in the bright half", "folded shape"),
    Feature("fold_second_dip", "", "relative depth half a cycle from minimum", "folded shape"),
    Feature("fold_wiggle", "", "up-and-down path over the range", "folded shape"),
)


def _compute(batch: Batch) -> np.ndarray:
    points, found = batch.shared(series), batch.shared(search)
    terms, residuals = np.zeros((len(batch), 2 * _HARMONICS + 1)), np.full((len(batch), 3), np.nan)
    _fit(points.offsets, points.time, points.departure, points.err, found.period, terms, residuals)
    explained, scatter, sigmas = residuals.T
    periodic = found.confidence > _MIN_CONFIDENCE
    period, scatter, sigmas = found.period[periodic], scatter[periodic], sigmas[periodic]
    waves = terms[periodic, 1::2] - 1j * terms[periodic, 2::2]
    curve = np.einsum("ik,kp->ip", waves, _TURNS).real
    slope = np.roll(curve, -1, axis=1) - curve
    size = abs(waves) / np.sqrt((abs(waves) ** 2).sum(axis=1, keepdims=True))
    amplitude, brightest = np.ptp(curve, axis=1), curve.min(axis=1)
    opposite = curve[np.arange(len(curve)), (curve.argmax(axis=1) + _PHASES // 2) % _PHASES]
    shape = np.column_stack(
        [
            period,
            period / (size.argmax(axis=1) + 1),
            amplitude,
            scatter / amplitude,
            sigmas,
            size[:, :4],
            (slope < 0).mean(axis=1),
            -_skewness(slope),
            _skewness(curve),
            (curve < (brightest + amplitude / 2)[:, None]).mean(axis=1),
            (opposite - brightest) / amplitude,
            abs(slope).sum(axis=1) / (2 * amplitude),
        ]
    )
    out = np.full((len(batch), len(FEATURES)), np.nan)
    out[:, 0], out[periodic, 1:] = explained, shape
    return out


def _skewness(centred: np.ndarray) -> np.ndarray:
    return (centred**2 * centred).mean(axis=1) / (centred**2).mean(axis=1) ** 1.5


FAMILY = Family("Folded curve", _compute, per_object=FEATURES)


@kernel()
def _fit(
    offsets: np.ndarray,
    time: np.ndarray,
    mag: np.ndarray,
    err: np.ndarray,
    periods: np.ndarray,
    terms: np.ndarray,
    residuals: np.ndarray,
) -> None:
    """Harmonics by ridge regression, which keeps the high ones small where phases are few."""
    width = terms.shape[1]
    for index in range(len(periods)):
        if not periods[index] > 0:
            continue
        first, n = offsets[index], offsets[index + 1] - offsets[index]
        basis, normal, fitted = np.empty((width, n)), np.empty((width, width)), terms[index]
        floor, weighted = median(err[first : first + n]) ** 2, np.empty(n)
        for i in range(n):
            cos, sin = unit_circle((time[first + i] - time[first]) / periods[index])
            real = basis[0, i] = 1.0
            imaginary = 0.0
            for k in range(1, _HARMONICS + 1):
                real, imaginary = real * cos - imaginary * sin, imaginary * cos + real * sin
                basis[2 * k - 1, i], basis[2 * k, i] = real, imaginary
        for a in range(width):
            for i in range(n):
                weighted[i] = basis[a, i] * 2 * floor / (floor + err[first + i] ** 2)
            fitted[a] = dot(weighted, mag[first : first + n])
            for b in range(a + 1):
                normal[a, b] = dot(weighted, basis[b])
        for a in range(1, width):
            normal[a, a] += 0.02 * ((a + 1) // 2) ** 3
        cholesky(normal, width)
        solve_lower(normal, fitted, width)
        solve_upper(normal, fitted, width)

        misses, sigmas = np.empty(n), np.empty(n)
        before = after = 0.0
        for i in range(n):
            miss = mag[first + i]
            for a in range(width):
                miss -= fitted[a] * basis[a, i]
            misses[i], sigmas[i] = abs(miss), abs(miss) / err[first + i]
            before, after = before + abs(mag[first + i]), after + abs(miss)
        freedom = n / max(n - width, n / 3)
        residuals[index, 0] = 1 - min(freedom * (after / before) ** 2, 1.0)
        residuals[index, 1] = math.sqrt(freedom) * median(misses)
        residuals[index, 2] = math.sqrt(freedom) * median(sigmas)
