"""The objects and features of a study, and which objects the detector learns from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, cast

import numpy as np
import polars as pl

from oddlight import io
from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.execution.loading import LoadedInput
from oddlight.execution.measuring import require_measured, with_merged_ids
from oddlight.extraction import Feature, describe, standardise_table, table_schema
from oddlight.extraction.family import Category
from oddlight.extraction.sets import BOOKKEEPING
from oddlight.model import MIN_TRAINING_OBJECTS, feature_matrix
from oddlight.papers.study.findings import CATEGORIES, MatchedColumn, StudySample

FEWEST_UNLABELLED = 50  # fewer cannot set a 95th percentile
SCARCE_SHARE = 0.02  # of the training objects; a feature that fewer have cannot be learned
MAX_FEATURES = 1000
MAX_LABELS = 1000  # each has its own mask, controls and SHAP values
_POSITION = re.compile(
    r"(_|mean_?|obj_?|coord_)?(ra|de|dec|decl|alpha|delta|right_?ascension|declination)"
    r"([_ ]?\(?(j?2000|icrs|deg|degrees?|mean)\)?)*(?<!^alpha)(?<!^delta)"
    r"|g(lon|lat)|gal_?(l|b|lon|lat)|[xy](win)?_(image|world|pixel)",
    re.IGNORECASE,
)
# What other people's tables call the two quantities that controls are matched in.
_MAGNITUDE = re.compile(
    r"(?i:(mean|median|avg)_?mag(_?\w)?|mag(_?(mean|median|\w))?|[ugrizyv]_?mag)|Mean(_\w)?"
)
_COUNT = re.compile(r"(?i:n(um)?_?(points|pts|obs|det|epochs?|good(obs)?|visits)(_\w+)?)")


@dataclass(frozen=True)
class FeatureChoices:
    """What the user asked of the features."""

    feature_set: str | None
    features: Sequence[str]
    exclude: Sequence[str]
    described: Mapping[str, Feature]
    match: Sequence[str]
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
        feature = describe(_our_spelling(row["object_id"]))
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


def check_groups(groups: Sequence[str], labels: Iterable[str]) -> None:
    """Refuse too many labels, and a group that is not among them."""
    known = sorted(set(labels))
    if len(known) > MAX_LABELS:
        raise OddlightError(f"a study takes at most {MAX_LABELS:,} labels, not {len(known):,}")
    for group in groups:
        if group not in known:
            listed = ", ".join(known[:30])
            raise OddlightError(f"no object is labelled {group!r}; the labels are {listed}")


def _our_spelling(name: str) -> str:
    """A table's `Std_1` is loaded as `Std_g`, and the user may say either."""
    return standardise_table(pl.DataFrame(schema={name: pl.Float64})).columns[0]


def build_sample(
    loaded: LoadedInput,
    labels: pl.DataFrame,
    choices: FeatureChoices,
    curves: LightCurves | None,
    notes: list[str],
) -> tuple[StudySample, pl.DataFrame]:
    """The sample, and the objects that are not in it. `curves` come beside a feature table."""
    table, skipped = (part.collect() for part in loaded.measure())
    table = standardise_table(table).sort("object_id")
    labels = with_merged_ids(labels, loaded.parts).unique(maintain_order=True)
    labels = io.match_labels(labels, pl.concat([table["object_id"], skipped["object_id"]]))
    schema = table_schema(table.columns, choices.feature_set or "default")
    is_ours = "n_points" in schema and schema["n_points"].role == "bookkeeping"
    measurements = [name for name, column in schema.items() if column.role == "measurement"]
    if is_ours and not choices.feature_set:  # some are inputs only of the set that lists them
        measurements = [name for name in measurements if name not in BOOKKEEPING]
    columns = _chosen_columns(table.columns[1:], measurements, choices, notes)
    matched = _named(choices.match, table.columns[1:])

    def leave_out(unfit: pl.Series, reason: str) -> None:
        nonlocal table, skipped
        left_out = table.filter(unfit).select("object_id", reason=pl.lit(reason))
        table, skipped = table.filter(~unfit), pl.concat([skipped, left_out])
        require_measured(table.height, skipped.lazy(), "the input")
        if table.height < MIN_TRAINING_OBJECTS:
            why = "".join(f", most as: {text}" for text in skipped["reason"].mode().sort()[:1])
            raise OddlightError(
                f"a study takes at least {MIN_TRAINING_OBJECTS} usable objects, and the input has "
                f"{table.height} ({skipped.height} more were skipped{why})"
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
    usual = _magnitude_and_count(table, curves)
    matching = [
        MatchedColumn(name, feature_matrix(table, [name])[:, 0], bool(_COUNT.fullmatch(name)))
        for name in matched
    ]
    matching = [column for column in matching or usual if np.isfinite(column.values).any()]
    X, sampled = X[~empty][:, usable], (column.values for column in usual)
    sample = StudySample(ids, X, features, members, labelled, training, matching, *sampled)
    return sample, skipped.sort("object_id")


def _magnitude_and_count(table: pl.DataFrame, curves: LightCurves | None) -> list[MatchedColumn]:
    """The mean magnitude and the number of points, from the table or else from the curves."""
    found = pl.DataFrame({"mean_mag": np.full(table.height, np.nan), "n_points": np.nan})
    if curves is not None:
        detections = curves.points.filter("good", kind="detection").group_by("object_id")
        summary = detections.agg(mean_mag=pl.col("mag").mean(), n_points=pl.len())
        found = table.select("object_id").join(summary, "object_id", "left", maintain_order="left")
    columns = []
    for ours, pattern in (("mean_mag", _MAGNITUDE), ("n_points", _COUNT)):
        names = [ours] if ours in table.columns else list(filter(pattern.fullmatch, table.columns))
        source, name = (table, names[0]) if names else (found, ours)
        columns.append(MatchedColumn(name, feature_matrix(source, [name])[:, 0], pattern is _COUNT))
    return columns


def _named(names: Sequence[str], available: list[str]) -> list[str]:
    """The columns that the user means by `names`."""
    columns = [name if name in available else _our_spelling(name) for name in names]
    for name, column in zip(names, columns, strict=True):
        if column not in available:
            raise OddlightError(f"no feature is called {name!r}; there are {', '.join(available)}")
    return list(dict.fromkeys(columns))


def _training(labelled: np.ndarray) -> np.ndarray:
    return ~labelled if (~labelled).sum() >= FEWEST_UNLABELLED else np.ones_like(labelled)


def _chosen_columns(
    available: list[str], measurements: list[str], choices: FeatureChoices, notes: list[str]
) -> list[str]:
    columns, excluded = (_named(names, available) for names in (choices.features, choices.exclude))
    if not columns:
        positions = [name for name in available if _POSITION.fullmatch(name)]
        columns = [name for name in measurements if name not in positions]
        if positions:
            notes.append(f"Left out as positions: {', '.join(positions)}.")
        others = [name for name in available if name not in {*columns, *positions}]
        if others and not choices.feature_set:
            notes.append(f"Left out as ids or bookkeeping: {', '.join(others)}.")
    columns = [name for name in columns if name not in excluded]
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
