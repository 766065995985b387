"""Attributing an object's actual score to groups of features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.explain.headlines import headline
from oddlight.explain.outbursts import Typical
from oddlight.explain.sentences import Peers, sentence
from oddlight.explain.support import OF_AN_OUTBURST, SO_FAR, measured, stretch, time_dilation
from oddlight.extraction import Feature, describe
from oddlight.extraction.default import SECOND_OPINION
from oddlight.extraction.default.outburst import FADE_DAYS
from oddlight.extraction.default.series import NIGHT
from oddlight.model import Model
from oddlight.model.model import PROFILE_QUANTILES
from oddlight.vetting import believable_periods
from oddlight.vetting.curve import Detections, each_curve
from oddlight.vetting.photometry import curve_facts, without_residues

REASONS = 5
_SHORTLIST = 8  # groups tried after the first reset
_DEPARTURE_WEIGHT = 0.03  # score for each scaled unit away from typical
_LEAST_DIFFERENCE = {"mag": 0.05, "mag/day": 0.005}  # a smaller one cannot be seen in a plot
_LEAST_FALL = 0.01  # in score; a group that adds less is no reason
_OBJECTS_AT_ONCE = 256
_P05, _P25, _TYPICAL, _P75, _P95 = map(
    list(PROFILE_QUANTILES).index, ("p05", "p25", "typical", "p75", "p95")
)
_LEVELS = (*PROFILE_QUANTILES, "lowest", "highest")
_MEAN_RATES = ("first_rate", "latest_rate", "overall_rate")
_FADES = {day: f"fade_{day}d" for day in FADE_DAYS}
_NO_REASON: dict[str, Any] = {"feature": "none", "group": "none", "contribution": 0.0}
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
    X, training_row = model.inputs(table)
    route = model.route(table, probabilities=probabilities)
    profiles = model.profiles(table, probabilities=probabilities)
    own_curves = _curves_of(model, table, curves, route.branch)
    dilation = time_dilation(model, table)
    quotable = measured(table, model.columns, features, own_curves, dilation)
    quotable &= np.isfinite(profiles[:, :, _TYPICAL])
    # A second opinion echoes the other reasons, so it is credited only with what it adds to them.
    echoes, scored_as = np.array(model.columns) == SECOND_OPINION, (training_row, route.branch)
    without = np.where(echoes, np.nan, X)
    leading = _leading(model, features, without, profiles, quotable & ~echoes, *scored_as)
    if (unusual := quotable & echoes & (profiles[:, :, _P75] < X)).any():
        added = model.score_matrix(X, *scored_as) - model.score_matrix(without, *scored_as)
        for row, column in np.argwhere(unusual & (added > _LEAST_FALL)[:, None]):
            every = [*leading[row], (column, added[row])]
            leading[row] = sorted(every, key=lambda reason: -reason[1])[:REASONS]
    fades = {day: model.columns.index(n) for day, n in _FADES.items() if n in model.columns}
    for row, values in enumerate(table.iter_rows(named=True)):
        class_name, curve, line = model.classes[route.label[row]], own_curves[row], None
        if curve is not None:
            fading = {
                day * dilation[row]: profiles[row, column, [_P05, _TYPICAL, _P95]]
                for day, column in fades.items()
            }
            line = headline(curve, Typical(Peers.of(class_name).one, fading))
        if not leading[row]:
            words = "Its score rests on no value that its points measure."
            yield _NO_REASON | {
                "object_id": values["object_id"],
                "sentence": words,
                "headline": line or words,
            }
        said = set()
        for column, fall in leading[row]:
            spread = dict(zip(_LEVELS, profiles[row, column], strict=True))
            words = _worded(features[column], X[row, column], spread, class_name, curve)
            # On a short curve the first, latest and mean rates are one measurement.
            if (claim := words.partition(" mag/")[0]) in said:
                continue
            said.add(claim)
            start, end = stretch(features[column], values, curve, dilation[row]) or (None, None)
            line = line or words
            yield {level: spread[level] for level in PROFILE_QUANTILES} | {
                "object_id": values["object_id"],
                "feature": model.columns[column],
                "value": X[row, column],
                "contribution": fall,
                "group": features[column].group,
                "sentence": words,
                "headline": line,
                "mjd_start": start,
                "mjd_end": end,
            }


def _worded(
    feature: Feature,
    value: float,
    spread: dict[str, float],
    class_name: str,
    curve: Detections | None,
) -> str:
    """A reason, fitted to what the object's plot shows."""
    peers, colour = Peers.of(class_name), "colour"
    if curve is None:
        return sentence(feature, value, spread, peers)
    if curve.transient and feature.name in SO_FAR and feature.group != "luminosity":
        peers = Peers.of(class_name, " of its age")
    if {"g", "r"} <= {curve.band_names[band] for band in curve.rows}:
        colour = "g − r ="
    if feature.name in _MEAN_RATES and 0 < (span := np.ptp(curve.time)) < NIGHT:
        value *= NIGHT / span  # the feature takes one night's change as half a day's
    words = sentence(feature, value, spread, peers, colour)
    if curve.differences is not None and feature.name in OF_AN_OUTBURST:
        return f"In the difference images, {words[0].lower()}{words[1:]}"
    return words


def _leading(
    model: Model,
    features: list[Feature],
    X: np.ndarray,
    profiles: np.ndarray,
    quotable: np.ndarray,
    training_row: np.ndarray,
    branch: np.ndarray,
) -> list[list[tuple[int, float]]]:
    """For each row, the column that speaks for each leading group and the group's contribution."""
    groups, group_of = np.unique([feature.group for feature in features], return_inverse=True)
    membership = group_of == np.arange(len(groups))[:, None]
    typical = np.where(quotable, profiles[:, :, _TYPICAL], X)
    # A value in the middle half of its class is no reason to show, unless there is no other.
    unusual = quotable & ((profiles[:, :, _P25] > X) | (profiles[:, :, _P75] < X))
    unusual &= abs(X - typical) >= [_LEAST_DIFFERENCE.get(f.unit, 0) for f in features]
    shown = np.where(unusual.any(axis=1, keepdims=True), unusual, quotable)
    chosen, falls = _greedy_resets(model, X, typical, training_row, branch, membership, shown)
    in_play = membership[chosen].any(axis=1) & shown
    blame = _blame(model, X, typical, training_row, branch, in_play)
    columns = np.where(membership[chosen], blame[:, None], -np.inf).argmax(axis=2)
    leading = []
    for row in range(len(X)):
        steps = [s for s in np.argsort(-falls[row], kind="stable") if np.isfinite(falls[row, s])]
        kept = steps[:1] + [step for step in steps[1:] if falls[row, step] > _LEAST_FALL]
        leading.append([(columns[row, step], falls[row, step]) for step in kept])
    return leading


def _curves_of(
    model: Model, table: pl.DataFrame, curves: LightCurves | None, branch: np.ndarray
) -> list[Detections | None]:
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
    shown: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The groups that each object resets in turn, and how far its score falls at each.

    Only groups with a `shown` feature are tried. The fall is -inf once none is left.
    """
    objects = np.arange(len(X))
    current, score = X.copy(), model.score_matrix(X, training_row, branch)
    untried = shown @ membership.T
    chosen, falls = [], []
    for _ in range(REASONS):
        row, group = np.nonzero(untried)
        trials = np.where(membership[group], typical[row], current[row])
        after = np.full(untried.shape, np.inf)
        after[row, group] = model.score_matrix(trials, training_row[row], branch[row])
        order = np.argsort(after, axis=1, kind="stable")
        best, left = order[:, 0], untried.any(axis=1)
        chosen.append(best)
        falls.append(score - after[objects, best])
        current = np.where(membership[best] & left[:, None], typical, current)
        score = np.where(left, after[objects, best], score)
        untried[objects, best] = False
        np.put_along_axis(untried, order[:, _SHORTLIST + 1 :], False, axis=1)
    return np.stack(chosen, axis=1), np.stack(falls, axis=1)
