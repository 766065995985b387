"""Fitting a model on a bounded sample of a feature table."""

import logging
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

from oddlight import progress
from oddlight.detectors.registry import detector_kind
from oddlight.detectors.scaling import Scaler, feature_matrix
from oddlight.errors import OddlightError
from oddlight.extraction import Recipe, default, model_columns
from oddlight.model import cohorts
from oddlight.model.cohort_fitting import MIN_VALUES, Sample, fit_branch
from oddlight.model.cohorts import NamedColumns
from oddlight.model.model import Model
from oddlight.model.populations import RULE_COLUMNS, is_transient
from oddlight.model.routing import Router
from oddlight.model.taxonomy import branches_of

MIN_TRAINING_OBJECTS = 10
MAX_TRAINING_OBJECTS = 20_000
MIN_CLASS_SIZE = 5  # objects: a smaller class is more likely a misspelling, and weighs as a whole
MAX_CLASSES = 100  # memory grows by about 9 MB a class
_NAMED = 8  # classes in a message
_CONTEXT = (*cohorts.SAMPLING_COLUMNS, *RULE_COLUMNS, *default.context.FAMILY.names)

log = logging.getLogger("oddlight")


def training_sample(
    ids: Iterable[str],
    seed: int = 0,
    *,
    labels: Iterable[str] | None = None,
    size: int | None = None,
) -> pl.Series:
    """A bounded sample of the ids: the same ones in whatever order they come.

    Parameters
    ----------
    ids : iterable of str
    seed : int, default 0
    labels : iterable of str, optional
        One for each id. The largest classes are then thinned first.
    size : int, optional
        The bound; by default `MAX_TRAINING_OBJECTS`.

    Returns
    -------
    polars.Series
        `object_id`, sorted.
    """
    names = pl.Series("object_id", ids, pl.String)
    size = size or MAX_TRAINING_OBJECTS
    if len(names) <= size:
        return names.sort()
    digests = b"".join(blake2b(f"{seed}:{n}".encode(), digest_size=8).digest() for n in names)
    lottery = names.to_frame().with_columns(
        draw=np.frombuffer(digests, "<u8"), label=0 if labels is None else pl.Series(values=labels)
    )
    turn = pl.col("draw").rank("ordinal").over("label")
    return lottery.sort(turn, "draw")["object_id"].head(size).sort()


def fit_model(
    table: pl.DataFrame,
    *,
    labels: pl.DataFrame | None = None,
    detector: Any = "default",
    feature_set: str = "default",
    recipe: Recipe | None = None,
    seed: int = 0,
    columns: list[str] | None = None,
    views: pl.DataFrame | None = None,
    routing: pl.DataFrame | None = None,
) -> Model:
    """Learn what is normal from a feature table.

    Parameters
    ----------
    table : polars.DataFrame
        `object_id` and features. An object may have several rows, as it was seen at different
        ages; it is then left out of all of them when it is scored.
    labels : polars.DataFrame, optional
        `object_id`, `label` and optionally `branch`. Only labelled objects are then learned.
    detector : str or estimator, default "default"
    feature_set : str, default "default"
        Decides which columns are measurements.
    recipe : Recipe, optional
        How the table was measured. Without it the model scores only feature tables.
    seed : int, default 0
    columns : list of str, optional
        The detector's inputs. By default, all the measurements.
    views : polars.DataFrame, optional
        From `earlier_views`: some of the objects when younger, for stages that the table lacks.
    routing : polars.DataFrame, optional
        Rows with a `label` from which to learn the choice of branch, in place of `table`.

    Returns
    -------
    Model

    Raises
    ------
    OddlightError
        If there are too few objects, too many classes, or no feature with values.
    """
    kind = detector_kind(detector)
    table, classes, branch_of = _training_rows(table, labels, seed)
    ids, objects = np.unique(table["object_id"].to_numpy(), return_inverse=True)
    offered = model_columns(table.columns, feature_set) if columns is None else columns
    unguided = columns is None and classes is None and kind.classifies
    if unguided and default.SECOND_OPINION in set(table.columns).difference(offered):
        offered = [*offered, default.SECOND_OPINION]  # labels would say what is normal instead
    inputs = _with_values(table, offered)
    if not inputs:
        raise OddlightError("no feature has values for enough objects to learn from")
    is_ours = "outburst_days" in table.columns and (columns is None or recipe is not None)
    context = [n for n in dict.fromkeys(_CONTEXT) if is_ours and n in table and n not in inputs]
    names = [*inputs, *_with_values(table, context)]
    X = feature_matrix(table, names)
    # Any set of features has a time span, and so can say whether a branch is one of transients.
    telling = [name for name in table.columns if name in names or name == "time_span"]
    transient = is_transient(NamedColumns(feature_matrix(table, telling), telling))

    with progress.task("Learning what is normal"):
        scaler = Scaler.fit(X[:: -(-len(X) // MAX_TRAINING_OBJECTS)], "normal")
        source = np.arange(len(X))
        if views is not None:
            views = views.join(
                table.select("object_id").with_row_index(), "object_id", maintain_order="left"
            )
            X, source = (
                np.vstack([X, feature_matrix(views, names)]),
                np.append(source, views["index"]),
            )
        objects = objects[source]
        if classes is None:
            scaled = scaler.transform(X) * np.isin(names, inputs)
            scaled *= np.array(names) != default.SECOND_OPINION  # it is no way of being alike
            router = Router.from_populations(X[: len(table)], names, scaled[: len(table)], seed)
            arrival, label, *_ = router.by_population(NamedColumns(X, names), scaled)
        else:
            shown, known, owners = X, classes[source], objects
            if routing is not None:
                shown, known = feature_matrix(routing, names), routing["label"].to_numpy()
                number = {name: row for row, name in enumerate(ids)}
                owners = np.array([number.get(name, -1) for name in routing["object_id"]])
            router = Router.from_labels(
                shown, scaler, known, owners, branch_of, seed, branch_first=kind.classifies
            )
            label = np.searchsorted(router.classes, classes)
            arrival = router.branch_of_class[label[source]]
            if routing is None:
                arrival = router.probabilities(X, scaler, objects)[0].argmax(axis=1)

        sample = Sample(X, names, source, objects, label[source], arrival, router, kind, seed)
        on_difference = recipe is not None and recipe.photometry == "both"
        branches = [
            fit_branch(sample, index, inputs, transient, on_difference=on_difference)
            for index in range(len(router.branches))
        ]

    return Model(
        detector=kind.name,
        feature_set=feature_set if recipe is None else recipe.feature_set,
        recipe=recipe,
        columns=names,
        seed=seed,
        training_ids=ids.tolist(),
        scaler=scaler,
        router=router,
        branches=branches,
    )


def _with_values(table: pl.DataFrame, columns: list[str]) -> list[str]:
    counts = np.isfinite(feature_matrix(table, columns)).sum(axis=0)
    return [name for name, count in zip(columns, counts, strict=True) if count >= MIN_VALUES]


def _training_rows(
    table: pl.DataFrame, labels: pl.DataFrame | None, seed: int
) -> tuple[pl.DataFrame, np.ndarray | None, dict[str, str]]:
    """The rows to learn from in id order, their classes, and each class's branch."""
    ids = table["object_id"].unique().to_list()
    class_of: dict[str, str] = {}
    branch_of: dict[str, str] = {}
    counted = f"{len(ids):,} could be measured"
    if labels is not None:
        given = dict(labels.select("object_id", "label").iter_rows())
        class_of = {name: given[name] for name in ids if name in given}
        counted += f", {len(class_of):,} of them with a label"
        class_of, branch_of = _without_tiny_groups(class_of, labels)
        if len(class_of) < min(len(given), len(ids)):
            counted += f", {len(class_of):,} of those in a large enough class and branch"
        ids = list(class_of)
    if len(ids) < MIN_TRAINING_OBJECTS:
        kind = "objects" if labels is None else "labelled objects in a branch"
        raise OddlightError(
            f"learning what is normal takes at least {MIN_TRAINING_OBJECTS} usable {kind}, but "
            f"{counted}; score fewer with a trained or bundled --model"
        )
    chosen = training_sample(
        ids, seed, labels=None if labels is None else [class_of[name] for name in ids]
    )
    table = chosen.to_frame().join(table, "object_id", maintain_order="left_right")
    classes = None if labels is None else np.array([class_of[n] for n in table["object_id"]])
    return table, classes, branch_of


def _without_tiny_groups(
    class_of: dict[str, str], labels: pl.DataFrame
) -> tuple[dict[str, str], dict[str, str]]:
    """Each object's class and each class's branch, less those too small, which are named."""
    sizes = Counter(class_of.values())
    kept = [name for name, size in sizes.items() if size >= MIN_CLASS_SIZE]
    if len(kept) > MAX_CLASSES:
        raise OddlightError(
            f"the labels have {len(kept):,} classes, and at most {MAX_CLASSES} can be learned; "
            "merge the subtypes"
        )
    if tiny := sorted(sizes.keys() - kept):
        listed = ", ".join(f"{name!r} ({sizes[name]})" for name in tiny[:_NAMED])
        more = f" and {len(tiny) - _NAMED:,} more" * (len(tiny) > _NAMED)
        log.warning(
            f"Classes of fewer than {MIN_CLASS_SIZE} objects are left out of training: "
            f"{listed}{more}. Their objects are still scored."
        )
    branch_of = branches_of(labels.filter(pl.col("label").is_in(kept)))
    for branch in sorted(set(branch_of.values())):
        size = sum(sizes[name] for name, parent in branch_of.items() if parent == branch)
        if size < MIN_TRAINING_OBJECTS:
            log.warning(f"Branch {branch} is left out: it has only {size} objects.")
            branch_of = {name: parent for name, parent in branch_of.items() if parent != branch}
    return {name: label for name, label in class_of.items() if label in branch_of}, branch_of
