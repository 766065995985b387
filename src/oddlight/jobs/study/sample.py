"""The objects and features of a study, and which objects the detector learns from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import polars as pl

from oddlight import io
from oddlight.errors import OddlightError
from oddlight.extraction import Feature, describe, model_columns, standardise_table
from oddlight.extraction.family import Category
from oddlight.extraction.sets import BOOKKEEPING
from oddlight.jobs.tables import Featured, require_measured
from oddlight.model import MIN_TRAINING_OBJECTS, feature_matrix
from oddlight.report.study_findings import CATEGORIES, Sample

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

    X = feature_matrix(table, columns)
    empty = pl.Series(np.isnan(X).all(axis=1))
    reason = pl.when(empty).then(pl.lit("has no value for any feature"))
    if is_ours:
        few = pl.col("n_points") < choices.min_points
        reason = reason.when(few).then(pl.lit(f"fewer than {choices.min_points} points"))
    verdicts = table.select("object_id", reason=reason)
    kept = verdicts["reason"].is_null()
    table, X = table.filter(kept), X[kept.to_numpy()]
    skipped = pl.concat([loaded.skipped, verdicts.drop_nulls()]).sort("object_id")
    require_measured(table.height, skipped.lazy(), "the input")
    if table.height < MIN_TRAINING_OBJECTS:
        raise OddlightError(
            f"a study takes at least {MIN_TRAINING_OBJECTS} usable objects, and the input has "
            f"{table.height} ({skipped.height} more were skipped)"
        )

    ids = table["object_id"]
    by_label = labels.group_by("label").agg("object_id").sort("label")
    members = {label: ids.is_in(own).to_numpy() for label, own in by_label.iter_rows()}
    labelled = ids.is_in(labels["object_id"].implode()).to_numpy()
    training = ~labelled
    if training.sum() < FEWEST_UNLABELLED:
        who = f"Only {training.sum()} objects are" if training.any() else "No object is"
        notes.append(f"{who} unlabelled, so the detector learns from all of them.")
        training = np.ones(len(ids), bool)

    usable = _learnable(X, training, columns, notes)
    features = [choices.described.get(name) or describe(name) for name in columns]
    if strangers := sorted(set(choices.described).difference(table.columns)):
        notes.append(f"Described, but not in the input: {', '.join(strangers)}.")
    features = [feature for feature, keep in zip(features, usable, strict=True) if keep]
    return Sample(ids, X[:, usable], features, members, labelled, training), skipped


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
            notes.append(f"Left out, because {cause}: {', '.join(np.array(columns)[left_out])}.")
    if (scarce | constant).all():
        raise OddlightError(f"no feature varies among the training objects. {notes[-1]}")
    return ~(scarce | constant)
