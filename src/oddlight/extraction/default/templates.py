"""How badly the light curves of normal supernovae fit an outburst, point by point.

A template is a Gaussian distribution of splines in magnitude and in g − r colour, so the likelihood
of any few points with their errors is exact. It is summed over the templates and over the unknown
age, and set against that of the same templates made far looser. With a redshift, the templates are
of absolute magnitudes in the rest frame.

The templates are part of the feature's definition. `benchmarks/bundled_templates.py` learned them.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oddlight.context.redshift import distance_modulus
from oddlight.curves import FLUX_ZERO_POINT, MAG_PER_LOG_FLUX
from oddlight.extraction.default.flux import brightest_stretch
from oddlight.extraction.default.frame import frame, position_of, significant
from oddlight.extraction.default.series import NIGHT
from oddlight.extraction.family import Batch, Family, Feature
from oddlight.extraction.kernels import simd
from oddlight.parallel import kernel

FILE = Path(__file__).with_name("templates.npz")
# Days from a template's start to the first detection; two rows of lanes.
AGES = np.array([0, 1.5, 3, 4.5, 6, 8, 10, 12, 14, 16.5, 19, 22, 26, 31, 40, 55])
KNOTS = 10  # for the magnitude, and as many for the colour
TERMS = 2 * KNOTS
LEVEL = np.repeat([1.0, 0.0], KNOTS)  # the terms' change for one magnitude fainter throughout
_DAYS, _STEPS_PER_DAY = 70, 4  # fitted, from the first detection
_WARP_DAYS = 12.0  # the knots are even in log(age + this)
_ERROR_FLOOR = 0.04  # mag, shared by one night's points in a band
_LEAST_SHARE = 0.3  # of the detected flux: with less in those days, the source is no one outburst
_BAND_REACH = 0.6  # in `position_of`: a band beyond g or r would be extrapolated
_USUAL_ABSOLUTE_MAG = -18.5
_FREE_LEVEL = 4.0  # mag², without a redshift
_LOOSENESS = 3.0  # mag², of the alternative to a normal supernova

MISFIT = Feature(
    "supernova_misfit",
    "",
    "log odds that the outburst in g and r is no normal supernova",
    "templates",
    "modelling",
    min_points=1,
    bookkeeping=True,  # `fit_model` decides where it is used
)


class Outbursts(NamedTuple):
    """The points to fit, for objects one after another. An object may have none."""

    offsets: np.ndarray
    day: np.ndarray  # since the first
    mag: np.ndarray  # less the brightest or, with a redshift, less that of a usual supernova
    weight: np.ndarray
    position: np.ndarray


class Templates(NamedTuple):
    """A mixture of Gaussians in the splines' terms."""

    share: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray

    def with_free_level(self) -> "Templates":
        """For objects at an unknown distance."""
        return self._replace(covariance=self.covariance + _FREE_LEVEL * np.outer(LEVEL, LEVEL))

    def natural(self) -> tuple[np.ndarray, np.ndarray]:
        """Each one's precision, with precision × mean as a last row; and its log normalisation."""
        precision = np.linalg.inv(self.covariance)
        pull = np.einsum("kab,kb->ka", precision, self.mean)
        spent = (pull * self.mean).sum(axis=1) + np.linalg.slogdet(self.covariance)[1]
        return np.concatenate([precision, pull[:, None]], axis=1), np.log(self.share) - spent / 2


def smooth_changes() -> np.ndarray:
    """The covariance of terms that wander by 1 mag, and less in colour, over a few knots."""
    knots = np.linspace(0, 3.5, KNOTS)
    shape = np.exp(-0.5 * np.subtract.outer(knots, knots) ** 2) + 0.05 * np.eye(KNOTS)
    return np.kron(np.diag([1, 0.2]), shape)


def splines(age: np.ndarray) -> np.ndarray:
    """The cubic B-splines at these ages, along a new last axis."""
    warped = np.log1p(age / _WARP_DAYS) / math.log1p((AGES[-1] + _DAYS) / _WARP_DAYS)
    away = abs(warped[..., None] * (KNOTS - 3) + 1 - np.arange(KNOTS))
    return (np.maximum(2 - away, 0) ** 3 - 4 * np.maximum(1 - away, 0) ** 3) / 6


def outbursts(batch: Batch) -> Outbursts:
    """Each object's nightly means in its first days of outburst, as an alert would have them."""
    fluxes, own = batch.fluxes, batch.shared(frame)
    position = position_of(batch.wavelengths)
    rows = np.flatnonzero(batch.shared(significant) & (abs(position) < _BAND_REACH)[fluxes.band])
    offsets, band = rows.searchsorted(fluxes.offsets), fluxes.band[rows]
    owner = np.arange(len(batch)).repeat(np.diff(offsets))
    gain = (10 ** (0.4 * own.dust))[owner, band]
    time, flux, err = fluxes.time[rows], gain * fluxes.flux[rows], gain * fluxes.err[rows]
    zero = FLUX_ZERO_POINT - _USUAL_ABSOLUTE_MAG - distance_modulus(own.dilation - 1)
    nights = Outbursts(np.zeros_like(offsets), *np.zeros((4, len(rows))))
    _gather(offsets, time / own.dilation[owner], flux, err, position[band], flux > 0, zero, *nights)
    return nights


def log_likelihoods(points: Outbursts, priors: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Chosen objects × templates × `AGES`, for the first part of `Templates.natural`.

    Its second part is still to be added. A term that depends on the points alone is left out.
    """
    out = np.empty((len(chosen), len(priors), len(AGES)))
    _integrate(chosen, *points, _spline_table(), priors, out)
    return out


@cache
def _spline_table() -> np.ndarray:
    """By step of time, row of `AGES`, spline and lane."""
    days = np.arange(_DAYS * _STEPS_PER_DAY + 1) / _STEPS_PER_DAY
    table = splines(days[:, None, None] + AGES.reshape(-1, simd.WIDTH))
    return np.ascontiguousarray(table.swapaxes(2, 3))


@cache
def _hypotheses(absolute: bool) -> tuple[np.ndarray, np.ndarray]:
    """`Templates.natural` of the normal templates, and then of the loose ones."""
    with np.load(FILE) as stored:
        normal = Templates(*(stored[name][int(absolute)] for name in Templates._fields))
    normal = normal if absolute else normal.with_free_level()
    loose = normal._replace(covariance=normal.covariance + _LOOSENESS * smooth_changes())
    priors, constants = zip(normal.natural(), loose.natural(), strict=True)
    return np.concatenate(priors), np.concatenate(constants)


def _compute(batch: Batch) -> np.ndarray:
    points, out = outbursts(batch), np.full(len(batch), np.nan)
    has_redshift = batch.shared(frame).dilation > 1
    for absolute in (False, True):
        chosen = np.flatnonzero((np.diff(points.offsets) > 1) & (has_redshift == absolute))
        if len(chosen):
            priors, constants = _hypotheses(absolute)
            each = log_likelihoods(points, priors, chosen) + constants[:, None]
            each = each.reshape(len(chosen), 2, -1)
            best = each.max(axis=2)
            normal, loose = (best + np.log(np.exp(each - best[:, :, None]).sum(axis=2))).T
            out[chosen] = loose - normal
    return out


FAMILY = Family("Supernova templates", _compute, per_object=(MISFIT,))


@kernel()
def _gather(
    offsets: np.ndarray,
    time: np.ndarray,
    flux: np.ndarray,
    err: np.ndarray,
    band: np.ndarray,
    positive: np.ndarray,
    zero: np.ndarray,
    ends: np.ndarray,
    day: np.ndarray,
    mag: np.ndarray,
    weight: np.ndarray,
    position: np.ndarray,
) -> None:
    """Fill the last five, which are an `Outbursts`. `zero` is NaN without a redshift."""
    for index in range(len(zero)):
        rows = slice(offsets[index], offsets[index + 1])
        t, f, e, x, seen = time[rows], flux[rows], err[rows], band[rows], positive[rows]
        first, start = brightest_stretch(t, f, e, seen)[0], ends[index]
        end, light, total, brightest = start, 0.0, 0.0, math.inf
        for i in range(len(t) if first >= 0 else 0):
            total += abs(f[i])
            if i < first or not seen[i] or t[i] - t[first] > _DAYS:
                continue
            light, night = light + f[i], end
            for k in range(max(start, end - 4), end):
                if position[k] == x[i] and t[i] - t[first] - day[k] < NIGHT:
                    night = k
            if night == end:
                day[end], mag[end], weight[end], position[end] = t[i] - t[first], 0.0, 0.0, x[i]
                end += 1
            own = 1 / ((MAG_PER_LOG_FLUX * e[i] / f[i]) ** 2 + 1e-6)
            mag[night] -= own * MAG_PER_LOG_FLUX * math.log(f[i])
            weight[night] += own
        for k in range(start, end):
            mag[k] /= weight[k]
            weight[k] = 1 / (1 / weight[k] + _ERROR_FLOOR**2)
            brightest = min(brightest, mag[k])
        for k in range(start, end):
            mag[k] += -brightest if math.isnan(zero[index]) else zero[index]
        ends[index + 1] = end if light >= _LEAST_SHARE * total else start


@kernel(fastmath={"contract"})
def _integrate(
    chosen: np.ndarray,
    offsets: np.ndarray,
    day: np.ndarray,
    mag: np.ndarray,
    weight: np.ndarray,
    position: np.ndarray,
    table: np.ndarray,
    priors: np.ndarray,
    out: np.ndarray,
) -> None:
    """The Gaussian integral over the terms, at eight ages side by side."""
    size, halves = TERMS + 1, table.shape[1]
    normal, system = np.empty((size, size, simd.WIDTH)), np.empty((size, size, simd.WIDTH))
    row = np.empty((size, simd.WIDTH))
    for index in range(len(chosen)):
        for half in range(halves):
            for cell in range(size * size):
                simd.put(normal, cell, 0.0)
            for i in range(offsets[chosen[index]], offsets[chosen[index] + 1]):
                step = int(day[i] * _STEPS_PER_DAY + 0.5)
                for a in range(KNOTS):
                    spline = simd.get(table, (step * halves + half) * KNOTS + a)
                    simd.put(row, a, spline)
                    simd.put(row, KNOTS + a, spline * position[i])
                simd.put(row, TERMS, mag[i])
                for a in range(size):
                    pull = simd.get(row, a) * weight[i]
                    for b in range(a + 1):
                        cell = a * size + b
                        simd.put(normal, cell, simd.get(normal, cell) + pull * simd.get(row, b))
            for k in range(len(priors)):
                for a in range(size):
                    for b in range(min(a + 1, TERMS)):
                        prior = simd.spread(priors, (k * size + a) * TERMS + b)
                        simd.put(system, a * size + b, simd.get(normal, a * size + b) + prior)
                simd.factorise(system, TERMS)
                explained, volume = simd.repeated(0.0), simd.repeated(1.0)
                for a in range(TERMS):
                    solved = simd.get(system, TERMS * size + a)
                    explained += solved * solved
                    volume *= simd.get(system, a * size + a)
                slot = (index * len(priors) + k) * halves + half
                simd.put(out, slot, 0.5 * explained + simd.log(volume))
