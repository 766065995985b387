"""The objects and features of a study, and which objects the detector learns from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, cast

import numpy as np
import polars as pl

from oddlight import io
from oddlight.errors import OddlightError
from oddlight.execution.tables import Featured, require_measured
from oddlight.extraction import Feature, describe, model_columns, standardise_table
from oddlight.extraction.family import Category
from oddlight.extraction.sets import BOOKKEEPING
from oddlight.model import MIN_TRAINING_OBJECTS, feature_matrix
from oddlight.papers.study.findings import CATEGORIES, Sample

FEWEST_UNLABELLED = 50  # fewer cannot set a 95th percentile
SCARCE_SHARE = 0.02  # of the training objects; a feature that fewer have cannot be learned
MAX_FEATURES = 1000
_POSITION = re.compile(
    r"(_|mean_?|obj_?|coord_)?(ra|de|dec|decl|alpha|delta|right_?ascension|declination)"
    r"([_ ]?\(?(j?2000|icrs|deg|degrees?|mean)\)?)*(?<!^alpha)(?<!^delta)"
    r"|g(lon|lat)|gal_?(l|b|lon|lat)|[xy](win)?_(image|world|pixel)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Choices:
    """What the user asked of the features."""

    feature_set: str | None
    features: Sequence[str]
    exclude: Sequence[str]
    described: Mapping[str, Feature]
    min_points: int


def read_feature_info(source: Any) -> dict[str, Feature]:
    """A table with `feature`, and any of `unit`, `category` and `description`."""
    table = io.read_table(source, key="feature", numbers=False)
    table = table.rename({name: name.lower().removesuffix("s") for name in table.columns})
    name = source if isinstance(source, str) or hasattr(source, "suffix") else "feature_info"
    fields = [field for field in ("unit", "category", "description") if field in table.columns]
    if not fields:
        raise OddlightError(f"{name}: needs a column called unit, category or description")
    spellings = {"color": "colour", "modeling": "modelling", "physical": "variability"}
    spellings |= {"systematic": "sampling"} | {long: short for short, long in CATEGORIES.items()}
    described = {}
    for row in table.iter_rows(named=True):
        given = {field: str(row[field]).strip() for field in fields if row[field] is not None}
        given = {field: text for field, text in given.items() if text}
        feature = describe(row["object_id"])
        category = given.get("category", feature.category).lower()
        if (category := spellings.get(category, category)) not in CATEGORIES:
            raise OddlightError(
                f"{name}: the category of {feature.name} is {given['category']!r}; "
                f"choose from {', '.join(CATEGORIES)}"
            )
        described[feature.name] = replace(
            feature,
            unit=given.get("unit", feature.unit),
            description=given.get("description", feature.description),
            category=cast(Category, category),
        )
    return described


def build_sample(
    loaded: Featured, labels: pl.DataFrame, choices: Choices, notes: list[str]
) -> tuple[Sample, pl.DataFrame]:
    """The sample, and the objects that are not in it."""
    cleaned = standardise_table(loaded.table).sort("object_id")
    table = cleaned.rename(dict(zip(cleaned.columns, loaded.table.columns, strict=True)))
    labels = io.match_labels(labels, loaded.curves or table["object_id"])
    is_ours = {"n_points", "period_confidence"} <= set(table.columns)
    columns = _chosen_columns(table.columns[1:], is_ours, choices, notes)

    skipped = loaded.skipped

    def leave_out(unfit: pl.Series, reason: str) -> None:
        nonlocal table, skipped
        left_out = table.filter(unfit).select("object_id", reason=pl.lit(reason))
        table, skipped = table.filter(~unfit), pl.concat([skipped, left_out])
        require_measured(table.height, skipped.lazy(), "the input")
        if table.height < MIN_TRAINING_OBJECTS:
            raise OddlightError(
                f"a study takes at least {MIN_TRAINING_OBJECTS} usable objects, and the input has "
                f"{table.height} ({skipped.height} more were skipped)"
            )

    def is_labelled() -> np.ndarray:
        return table["object_id"].is_in(labels["object_id"].implode()).to_numpy()

    points = table["n_points"] if is_ours else pl.Series(np.full(table.height, np.inf))
    too_short = (points < choices.min_points).fill_null(False)
    leave_out(too_short, f"fewer than {choices.min_points} points")
    X = feature_matrix(table, columns)
    usable = _learnable(X, _training(is_labelled()), columns, notes)
    empty = np.isnan(X[:, usable]).all(axis=1)
    leave_out(pl.Series(empty), "has no value for any feature")

    ids, labelled = table["object_id"], is_labelled()
    training = _training(labelled)
    if training.all() and labelled.any():
        who = "No object is" if labelled.all() else f"Only {(~labelled).sum()} objects are"
        notes.append(f"{who} unlabelled, so the detector learns from all of them.")
    if strangers := sorted(set(choices.described).difference(table.columns)):
        notes.append(f"Described, but not in the input: {', '.join(strangers)}.")
    features = [choices.described.get(name) or describe(name) for name in compress(columns, usable)]
    by_label = labels.group_by("label").agg("object_id").sort("label")
    members = {label: ids.is_in(own).to_numpy() for label, own in by_label.iter_rows()}
    sample = Sample(ids, X[~empty][:, usable], features, members, labelled, training)
    return sample, skipped.sort("object_id")


def _training(labelled: np.ndarray) -> np.ndarray:
    return ~labelled if (~labelled).sum() >= FEWEST_UNLABELLED else np.ones_like(labelled)


def _chosen_columns(
    available: list[str], is_ours: bool, choices: Choices, notes: list[str]
) -> list[str]:
    for name in (*choices.features, *choices.exclude):
        if name not in available:
            raise OddlightError(f"no feature is called {name!r}; there are {', '.join(available)}")
    if choices.features:
        columns = list(dict.fromkeys(choices.features))
    elif choices.feature_set:
        columns = model_columns(available, choices.feature_set)
    else:
        columns = [name for name in available if not (is_ours and name in BOOKKEEPING)]
    if not choices.features:
        positions = [name for name in available if _POSITION.fullmatch(name)]
        columns = [name for name in columns if name not in positions]
        if positions:
            notes.append(f"Left out as positions: {', '.join(positions)}.")
    columns = [name for name in columns if name not in choices.exclude]
    if not 0 < len(columns) <= MAX_FEATURES:
        raise OddlightError(f"a study takes 1 to {MAX_FEATURES:,} features, not {len(columns):,}")
    return columns


def _learnable(
    X: np.ndarray, training: np.ndarray, columns: list[str], notes: list[str]
) -> np.ndarray:
    """Which features vary among the training objects; the others are named in `notes`."""
    present = np.isfinite(X)
    scarce = present[training].sum(axis=0) < max(5, SCARCE_SHARE * training.sum())
    only_labelled = scarce & (present[~training].sum(axis=0) > present[training].sum(axis=0))
    constant = ~scarce & (np.fmin.reduce(X[training]) == np.fmax.reduce(X[training]))
    for left_out, cause in (
        (only_labelled, "only labelled objects have it, or nearly so"),
        (scarce & ~only_labelled, "too few objects have it"),
        (constant, "all the training objects have the same value"),
    ):
        if left_out.any():
            notes.append(f"Left out, because {cause}: {', '.join(compress(columns, left_out))}.")
    if (scarce | constant).all():
        raise OddlightError(f"no feature varies among the training objects. {notes[-1]}")
    return ~(scarce | constant)
