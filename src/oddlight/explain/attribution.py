"""Attributing an object's actual score to groups of features."""

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.explain.sentences import sentence
from oddlight.extraction import describe
from oddlight.model import Model
from oddlight.model.model import PROFILE_QUANTILES

REASONS = 5
_SHORTLIST = 8
_DEPARTURE_WEIGHT = 0.03
_OBJECTS_AT_ONCE = 256
_TYPICAL = list(PROFILE_QUANTILES).index("typical")
SCHEMA = (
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
    lowers the score most. A `contribution` is that fall, in the units of `score`.
    """
    features = [describe(name) for name in model.columns]
    groups, group_of = np.unique([feature.group for feature in features], return_inverse=True)
    membership = group_of == np.arange(len(groups))[:, None]
    rows = []
    for part in table.iter_slices(_OBJECTS_AT_ONCE):
        X, training_row = model.inputs(part)
        route = model.route(part, probabilities=probabilities)
        profile = model.profile[route.label]
        typical = np.where(np.isnan(X), np.nan, profile[:, :, _TYPICAL])
        chosen, falls = _greedy_resets(model, X, typical, training_row, route.branch, membership)
        in_play = membership[chosen].any(axis=1) & np.isfinite(X)
        blame = _blame(model, X, typical, training_row, route.branch, in_play)
        for row, object_id in enumerate(part["object_id"]):
            for step in np.argsort(-falls[row], kind="stable"):
                group = chosen[row, step]
                column = np.where(membership[group], blame[row], -np.inf).argmax()
                if not (membership[group, column] and in_play[row, column]):
                    continue
                spread = dict(zip(PROFILE_QUANTILES, profile[row, column], strict=True))
                words = sentence(
                    features[column],
                    X[row, column],
                    spread["typical"],
                    model.classes[route.label[row]],
                )
                rows.append(
                    spread
                    | {"object_id": object_id, "feature": model.columns[column]}
                    | {"value": X[row, column], "contribution": falls[row, step]}
                    | {"group": str(groups[group]), "sentence": words}
                )
    first = pl.col("sentence").first().over("object_id")
    return pl.DataFrame(rows, schema=SCHEMA).with_columns(headline=first)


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
