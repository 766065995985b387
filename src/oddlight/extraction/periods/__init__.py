"""The physical period of each object, how far to trust it, and its periodogram."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.extraction.family import Batch, BatchMaker, Family, Feature
from oddlight.extraction.periods.grid import SHORTEST_PERIOD, SPARSE_SHORTEST_PERIOD
from oddlight.extraction.periods.physical import physical_periods
from oddlight.extraction.periods.shapes import KINDS

WEAK_CONFIDENCE = 0.3  # below it, half the periods are wrong
# The log-odds against a random walk at which a period is as likely real as not, and their spread.
_EVEN_ODDS, _ODDS_WIDTH = 6.5, 5.0
_CYCLES = (1.5, 4.0)  # fewer show no repetition, and more show it beyond doubt
_SIDEREAL_DAY, _LUNAR_MONTH, _YEAR = 0.99726957, 29.530589, 365.25636
_SAMPLING_FREQUENCIES = np.array(
    [
        *(k / day for k in (0.5, 1, 2, 3, 4) for day in (1.0, _SIDEREAL_DAY)),
        *(1 / _LUNAR_MONTH, 1 / _YEAR, 2 / _YEAR),
    ]
)


class Periods(NamedTuple):
    """One value per object, NaN where a curve is constant."""

    period: np.ndarray
    confidence: np.ndarray


def frequency_limits(period_range: tuple[float, float] | None) -> tuple[float, float]:
    """The lowest and highest frequency in cycles a day; NaN asks for the default."""
    return (1 / period_range[1], 1 / period_range[0]) if period_range else (math.nan, math.nan)


def search(batch: Batch) -> Periods:
    """Search every object of a batch. Families share the result through `batch.shared(search)`."""
    found = np.full((len(batch), 4), np.nan)
    physical_periods(batch.photometry, 0, *frequency_limits(batch.period_range), KINDS, found)
    period, unrivalled, log_odds, cycles = found.T
    real = (1 + np.tanh((log_odds - _EVEN_ODDS) / _ODDS_WIDTH)) / 2
    repeats = np.interp(cycles, _CYCLES, (0, 1))
    return Periods(period, unrivalled * real * repeats)


FAMILY = Family(
    "Physical period",
    lambda batch: np.column_stack(batch.shared(search)),
    per_object=(
        Feature("period", "days", "period", "period"),
        Feature("period_confidence", "", "confidence in the period", "periodicity"),
    ),
)


def periodogram(
    curves: LightCurves, recipe: BatchMaker | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The periodogram whose peaks were the candidates for one object's `period`.

    Parameters
    ----------
    curves : LightCurves
        One object, such as `curves[id]`.
    recipe : Recipe, optional
        Gives the bands, the kind of photometry and the period range. By default all bands,
        apparent magnitudes, and the range that the sampling supports.

    Returns
    -------
    frequency, power : ndarray
        Cycles a day, and the share of the variance that a sinusoid explains. Both are empty for
        a constant curve.

    Raises
    ------
    OddlightError
        If `curves` is not of one object.
    """
    if len(curves) != 1:
        raise OddlightError(f"a periodogram is of one object, not of {len(curves)}")
    return next(periodograms(curves, recipe))


def periodograms(
    curves: LightCurves, recipe: BatchMaker | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each object's `periodogram`, in the order of their ids."""
    batch = recipe.batch(curves) if recipe else None
    points = curves.photometry() if batch is None else batch.photometry
    limits = frequency_limits(None if batch is None else batch.period_range)
    for index in range(len(curves)):
        power, first, step = physical_periods(points, index, *limits, KINDS, np.empty((1, 4)))
        yield first + step * np.arange(len(power)), np.clip(power, 0, 1)


def period_doubts(
    period: ArrayLike,
    confidence: ArrayLike,
    time_span: ArrayLike,
    period_range: tuple[float, float] | None = None,
) -> np.ndarray:
    """For each object, why its period may be wrong: "edge", "alias", "weak" or None.

    "edge" is a period at an end of the searched range, or too long to have repeated. "alias" is
    one that the curve cannot tell from a day or its fractions, two days, a lunar month, a year or
    half a year. "weak" is any other with little confidence. A missing period gives None.

    Parameters
    ----------
    period, confidence, time_span : array_like, shape (objects,)
        The features `period` (days), `period_confidence` and `time_span` (days).
    period_range : (float, float), optional
        The range that was searched, in days, if it was not the default.

    Returns
    -------
    ndarray of object, shape (objects,)

    Examples
    --------
    >>> period_doubts([0.57, 0.9973, 800, 3.1], [0.9, 0.9, 0.1, 0.1], 1000).tolist()
    [None, 'alias', 'edge', 'weak']
    """
    period, confidence, span = np.broadcast_arrays(
        *(np.atleast_1d(np.asarray(values, float)) for values in (period, confidence, time_span))
    )
    shortest, longest = period_range or (SHORTEST_PERIOD, math.inf)
    edge = (period < 1.02 * shortest) | (period > np.minimum(longest / 1.02, span / 2))
    if period_range is None:
        edge |= (np.abs(period / SPARSE_SHORTEST_PERIOD - 1.01) < 0.01) & (confidence < 0.9)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Slow changes leak to either side of a daily peak, by about one cycle in the baseline.
        daily = _SAMPLING_FREQUENCIES > 0.1
        reach = np.where(daily, 1.5, 0.25) / span[:, None]
        reach = np.minimum(reach, 0.03 * _SAMPLING_FREQUENCIES)
        alias = (np.abs(1 / period[:, None] - _SAMPLING_FREQUENCIES) < reach).any(axis=1)
    doubts = np.full(len(period), None, dtype=object)
    doubts[confidence < WEAK_CONFIDENCE] = "weak"
    doubts[alias] = "alias"
    doubts[edge] = "edge"
    return doubts
