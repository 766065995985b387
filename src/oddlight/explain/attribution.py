"""Attributing an object's actual score to groups of features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.explain.headlines import headline
from oddlight.explain.outbursts import Typical
from oddlight.explain.sentences import class_words, sentence
from oddlight.explain.support import measured, stretch
from oddlight.extraction import Feature, describe
from oddlight.model import Model
from oddlight.model.model import PROFILE_QUANTILES
from oddlight.vetting import believable_periods
from oddlight.vetting.curve import Curve, each_curve
from oddlight.vetting.photometry import curve_facts, without_residues

REASONS = 5
_SHORTLIST = 8  # groups tried after the first reset
_DEPARTURE_WEIGHT = 0.03  # score for each scaled unit away from typical
_LEAST_MAGNITUDES = 0.05  # a smaller difference cannot be seen in a plot
_OBJECTS_AT_ONCE = 256
_P25, _TYPICAL, _P75 = map(list(PROFILE_QUANTILES).index, ("p25", "typical", "p75"))
_FADE_DAYS = (5, 10, 15, 20, 30, 45, 70)
SCHEMA = pl.Schema(
    dict.fromkeys(("object_id", "feature"), pl.String)
    | dict.fromkeys(("value", "typical", "contribution"), pl.Float64)
    | dict.fromkeys(("group", "sentence"), pl.String)
    | dict.fromkeys(("p05", "p25", "p75", "p95"), pl.Float64)
    | {"headline": pl.String, "mjd_start": pl.Float64, "mjd_end": pl.Float64}
)


def reasons(
    model: Model,
    table: pl.DataFrame,
    curves: LightCurves | None = None,
    *,
    probabilities: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """The leading reasons for each row's score, best first, each from a different feature group.

    Groups are reset to their class's typical values one after another, each time the one that
    lowers the score most. Only measured values are reset or quoted.

    Parameters
    ----------
    model : Model
    table : polars.DataFrame
        The features of the objects to explain.
    curves : LightCurves, optional
        Their curves, among others. Without them the headline is the first reason.
    probabilities : polars.DataFrame, optional
        The user's own class probabilities, as for `Model.score`.

    Returns
    -------
    polars.DataFrame
        Up to five rows an object, with the columns of `explanations.parquet`. `contribution` is
        the fall at that group's reset, in the units of `score`.
    """
    features = [describe(name) for name in model.columns]
    rows = [
        row
        for part in table.iter_slices(_OBJECTS_AT_ONCE)
        for row in _explain(model, features, part, curves, probabilities)
    ]
    return pl.DataFrame(rows, schema=SCHEMA)


def _explain(
    model: Model,
    features: list[Feature],
    table: pl.DataFrame,
    curves: LightCurves | None,
    probabilities: pl.DataFrame | None,
) -> Iterator[dict[str, Any]]:
    groups, group_of = np.unique([feature.group for feature in features], return_inverse=True)
    membership = group_of == np.arange(len(groups))[:, None]
    X, training_row = model.inputs(table)
    route = model.route(table, probabilities=probabilities)
    profile = model.profile[route.label]
    own_curves = _curves_of(model, table, curves, route.branch)
    quotable = measured(table, model.columns, features, own_curves) & np.isfinite(
        profile[:, :, _TYPICAL]
    )
    typical = np.where(quotable, profile[:, :, _TYPICAL], X)
    chosen, falls = _greedy_resets(model, X, typical, training_row, route.branch, membership)
    # A value in the middle half of its class is no reason to show, unless there is no other.
    unusual = quotable & ((profile[:, :, _P25] > X) | (profile[:, :, _P75] < X))
    least = np.array([_LEAST_MAGNITUDES * (feature.unit == "mag") for feature in features])
    unusual &= abs(X - typical) >= least
    in_play = membership[chosen].any(axis=1) & np.where(
        unusual.any(axis=1, keepdims=True), unusual, quotable
    )
    blame = _blame(model, X, typical, training_row, route.branch, in_play)
    fade_columns = {
        d: model.columns.index(f"fade_{d}d") for d in _FADE_DAYS if f"fade_{d}d" in model.columns
    }
    for row, values in enumerate(table.iter_rows(named=True)):
        name, curve, line = model.classes[route.label[row]], own_curves[row], None
        if curve is not None:
            fading = {day: profile[row, column, _TYPICAL] for day, column in fade_columns.items()}
            line = headline(curve, Typical(class_words(name)[0], fading))
        steps = [
            s
            for s in np.argsort(-falls[row], kind="stable")
            if in_play[row, membership[chosen[row, s]]].any()
        ]
        for step in steps[:1] + [s for s in steps[1:] if falls[row, s] > 0]:
            column = np.where(membership[chosen[row, step]], blame[row], -np.inf).argmax()
            feature, spread = (
                features[column],
                dict(zip(PROFILE_QUANTILES, profile[row, column], strict=True)),
            )
            words = sentence(feature, X[row, column], spread, name)
            start, end = stretch(feature, values, curve) or (None, None)
            line = line or words
            yield spread | {
                "object_id": values["object_id"],
                "feature": model.columns[column],
                "value": X[row, column],
                "contribution": falls[row, step],
                "group": feature.group,
                "sentence": words,
                "headline": line,
                "mjd_start": start,
                "mjd_end": end,
            }


def _curves_of(
    model: Model, table: pl.DataFrame, curves: LightCurves | None, branch: np.ndarray
) -> list[Curve | None]:
    """Each row's curve, without the points that are not the object's own."""
    found = {}
    if curves is not None and model.recipe is not None:
        facts = curve_facts(model, table, pl.Series(model.router.branches).gather(branch))
        facts = facts.with_columns(believable_periods(table))
        found = {name: without_residues(c) for name, c in each_curve(curves, model.recipe, facts)}
    return [found.get(name) for name in table["object_id"]]


def _blame(
    model: Model,
    X: np.ndarray,
    typical: np.ndarray,
    training_row: np.ndarray,
    branch: np.ndarray,
    in_play: np.ndarray,
) -> np.ndarray:
    """Which feature speaks for its group: the one that lowers the score most when reset alone,
    with a little weight on being far from typical, which settles it when none does much."""
    row, column = np.nonzero(in_play)
    trials = X[row]
    trials[np.arange(len(row)), column] = typical[row, column]
    departure = abs(np.subtract(*(model.scaler.transform(x, fill=False) for x in (X, typical))))
    blame = np.full(X.shape, -np.inf)
    after = model.score_matrix(trials, training_row[row], branch[row])
    blame[row, column] = _DEPARTURE_WEIGHT * departure[row, column] - after
    return blame


def _greedy_resets(
    model: Model,
    X: np.ndarray,
    typical: np.ndarray,
    training_row: np.ndarray,
    branch: np.ndarray,
    membership: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The groups that each object resets in turn, and how far its score falls at each."""
    objects = np.arange(len(X))
    current, score = X.copy(), model.score_matrix(X, training_row, branch)
    candidates = np.tile(np.arange(len(membership)), (len(X), 1))
    chosen, falls = [], []
    for _ in range(min(REASONS, len(membership))):
        width = candidates.shape[1]
        trials = np.where(membership[candidates], typical[:, None], current[:, None])
        after = model.score_matrix(
            trials.reshape(-1, X.shape[1]), training_row.repeat(width), branch.repeat(width)
        ).reshape(-1, width)
        order = np.argsort(after, axis=1, kind="stable")
        best = order[:, 0]
        chosen.append(candidates[objects, best])
        falls.append(score - after[objects, best])
        current, score = trials[objects, best], after[objects, best]
        candidates = np.take_along_axis(candidates, order[:, 1 : _SHORTLIST + 1], axis=1)
    return np.stack(chosen, axis=1), np.stack(falls, axis=1)
