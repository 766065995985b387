"""Features whose values the data cannot be trusted to give."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from oddlight.extraction import describe
from oddlight.extraction.periods import WEAK_CONFIDENCE, period_doubts
from oddlight.model import Model, feature_matrix
from oddlight.model.cohorts import NamedColumns
from oddlight.model.populations import is_surely_lasting
from oddlight.vetting.concerns import Concern, is_ordinary

FROM_PERIOD = (
    "fold_", "period", "Period", "Multiband_period", "delta_period", "Power_rate", "Psi_",
    "Harmonics",
)  # fmt: skip
_PERIOD_SENTENCES = {
    "alias": "Its period, {:.5g} days, may be an alias of the day, the month or the year.",
    "edge": "Its period, {:.5g} days, is at the edge of what the search or the baseline allows.",
    "weak": "Its period, {:.5g} days, is doubtful: others fit about as well.",
}
_SAME_PERIOD = 0.02  # relative difference; one peak of a periodogram is narrower
_DAMPING_TIMES = 3.0  # a random walk's time scale is known only if the curve spans this many
_SHORTEST_DAMPING = 1e-3  # days; below any survey's cadence
_ONE_OUTBURST = 0.5  # share of the light in one stretch, with which it may be a transient
_ASSUMED_SPAN = 1000.0  # days, where a feature table does not say
_IMPOSSIBLE_AMPLITUDE = 35.0  # mag; also fainter than any magnitude


class Doubt(NamedTuple):
    """Values that may be wrong, for one reason."""

    code: str
    cells: np.ndarray  # objects x the model's columns
    sentence: Callable[[int], str]
    always_said: np.ndarray  # per object: worth saying even if the score does not rest on it


def by_name(table: pl.DataFrame) -> NamedColumns:
    """A feature table's numeric columns, with NaN for any that it lacks."""
    names = table.select(cs.numeric()).columns
    return NamedColumns(feature_matrix(table, names), names)


def feature_concerns(model: Model, table: pl.DataFrame, scores: pl.DataFrame) -> Iterator[Concern]:
    """Features that the data do not pin down; the repair is to treat them as missing."""
    X, training_row = model.inputs(table)
    branch = np.searchsorted(model.router.branches, scores["branch"].to_list())
    before = scores["score"].to_numpy()
    # A period that the data support may be real however near a day it lies, and what gives a
    # transient a period is its real bumps.
    supported, transient = np.zeros((2, len(X)), bool)
    if "period_confidence" in table.columns and model.feature_set == "default":
        values = by_name(table)
        supported = values["period_confidence"] >= WEAK_CONFIDENCE
        one_outburst = (values["outburst_share"] > _ONE_OUTBURST) & ~is_surely_lasting(values)
        transient = np.array(model.scope.short_lived)[branch] | one_outburst
    for doubt in doubtful_features(model, table):
        of_period = doubt.code.startswith("period_")
        rows = np.flatnonzero(doubt.cells.any(axis=1) & ~(of_period & transient))
        if not len(rows):
            continue
        repaired = np.where(doubt.cells, np.nan, X)[rows]
        after = model.score_matrix(repaired, training_row[rows], branch[rows])
        for row, score in zip(rows.tolist(), after, strict=True):
            unproven = supported[row] and doubt.code in ("period_alias", "period_edge")
            apart = is_ordinary(before[row], score) and not unproven
            if apart or doubt.always_said[row]:
                yield Concern(table["object_id"][row], doubt.code, doubt.sentence(row), apart)


def doubtful_features(model: Model, table: pl.DataFrame) -> Iterator[Doubt]:
    """Each kind of doubt, with the cells of the model's matrix that it touches."""
    X, never = feature_matrix(table, model.columns), np.zeros(table.height, bool)

    def column(*names: str, otherwise: float = np.nan) -> np.ndarray:
        present = [name for name in names if name in table.columns]
        return feature_matrix(table, present)[:, 0] if present else np.full(len(X), otherwise)

    def starting(*prefixes: str) -> np.ndarray:
        return np.array([name.startswith(prefixes) for name in model.columns]) & np.isfinite(X)

    span = column("time_span", otherwise=_ASSUMED_SPAN)
    period = column("Multiband_period", "PeriodLS_v2", "fold_period")
    confidence = column("period_confidence", otherwise=1)
    searched = None if model.recipe is None else model.recipe.period_range
    doubts = period_doubts(period, confidence, span, searched)
    doubted = doubts.astype(bool) & np.isfinite(period)
    for kind in _PERIOD_SENTENCES:
        yield Doubt(
            f"period_{kind}",
            starting(*FROM_PERIOD) & (doubted & (doubts == kind))[:, None],
            lambda row: _PERIOD_SENTENCES[doubts[row]].format(period[row]),
            confidence >= WEAK_CONFIDENCE,
        )

    physical = column("period")
    ratio = period / physical
    contradicted = (
        (confidence >= WEAK_CONFIDENCE)
        & (abs(ratio - 1) > _SAME_PERIOD)
        & (abs(2 * ratio - 1) > _SAME_PERIOD)
    )
    yield Doubt(
        "period_rival",
        starting(*FROM_PERIOD) & (contradicted & ~doubted)[:, None],
        lambda row: (
            f"Its period, {period[row]:.5g} days, is doubtful: {physical[row]:.5g} fits better."
        ),
        ~never,
    )

    unbounded = starting("GP_DRW_tau") & (
        (span[:, None] < _DAMPING_TIMES * X) | (X < _SHORTEST_DAMPING)
    )
    yield Doubt(
        "drw_unconstrained",
        starting("GP_DRW_", "IAR_phi") & unbounded.any(axis=1, keepdims=True),
        lambda _: "The sampling does not constrain the damped random walk's time scale.",
        never,
    )

    in_magnitudes = np.array([describe(name).unit == "mag" for name in model.columns])
    diverged = starting("Harmonics") & in_magnitudes & (abs(X) > _IMPOSSIBLE_AMPLITUDE)
    yield Doubt(
        "fit_diverged",
        starting("Harmonics") & diverged.any(axis=1, keepdims=True),
        lambda _: "The harmonic fit diverged: the points cover too few phases.",
        ~never,
    )
    yield Doubt(
        "impossible_value",
        in_magnitudes & ~starting("Harmonics") & (abs(X) > _IMPOSSIBLE_AMPLITUDE),
        lambda _: "A feature has an impossible value, as when a placeholder magnitude gets in.",
        ~never,
    )
