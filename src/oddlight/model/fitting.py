"""Fitting a model on a bounded sample of a feature table."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

from oddlight import progress
from oddlight.detectors.calibration import Calibration
from oddlight.detectors.registry import BranchScorer, detector_kind
from oddlight.detectors.scaling import Scaler, feature_matrix
from oddlight.errors import OddlightError
from oddlight.extraction import Recipe, model_columns
from oddlight.model.model import PROFILE_QUANTILES, Branch, Model
from oddlight.model.routing import Router
from oddlight.model.scope import Scope
from oddlight.model.taxonomy import branches_of

MIN_TRAINING_OBJECTS = 10
MAX_TRAINING_OBJECTS = 20_000
_MIN_VALUES = 5

log = logging.getLogger("oddlight")


def training_sample(
    ids: Iterable[str], seed: int = 0, *, labels: Iterable[str] | None = None
) -> pl.Series:
    """At most MAX_TRAINING_OBJECTS of the ids, sorted: the same ones in whatever order they come.

    With `labels`, one per id, the largest classes are thinned first.
    """
    names = pl.Series("object_id", ids, pl.String)
    if len(names) <= MAX_TRAINING_OBJECTS:
        return names.sort()
    digests = b"".join(blake2b(f"{seed}:{n}".encode(), digest_size=8).digest() for n in names)
    lottery = names.to_frame().with_columns(
        draw=np.frombuffer(digests, "<u8"), label=0 if labels is None else pl.Series(values=labels)
    )
    turn = pl.col("draw").rank("ordinal").over("label")
    return lottery.sort(turn, "draw")["object_id"].head(MAX_TRAINING_OBJECTS).sort()


def fit_model(
    table: pl.DataFrame,
    *,
    labels: pl.DataFrame | None = None,
    detector: Any = "default",
    feature_set: str = "default",
    recipe: Recipe | None = None,
    seed: int = 0,
    columns: list[str] | None = None,
) -> Model:
    """Learn what is normal from `table`; with `labels`, from the labelled objects only."""
    kind = detector_kind(detector)
    table, classes, branch_of = _training_rows(table, labels, seed)
    offered = model_columns(table.columns, feature_set) if columns is None else columns
    X = feature_matrix(table, offered)
    supplied = np.isfinite(X).sum(axis=0) >= _MIN_VALUES
    if not supplied.any():
        raise OddlightError("no feature has values for enough objects to learn from")
    X, columns = X[:, supplied], [name for name, ok in zip(offered, supplied, strict=True) if ok]

    with progress.task("Learning what is normal"):
        scaler = Scaler.fit(X, "normal")
        scaled, everyone = scaler.transform(X), np.arange(len(X))
        if classes is None:
            router = Router.from_populations(scaled, seed)
        else:
            router = Router.from_labels(
                scaled, classes, branch_of, seed, branches_only=kind.classifies
            )
        by_branch, _ = router.probabilities(scaled, everyone, None)
        if classes is None:
            label = router.route(scaled, everyone).label
        else:
            label = np.searchsorted(router.classes, classes)

        branches = []
        for index, name in enumerate(router.branches):
            member = router.branch_of_class[label] == index
            known = None if classes is None else classes[member]
            scorer = kind.fit(X[member], known, branch=name, seed=seed)
            rows = np.where(member, np.cumsum(member) - 1, -1)
            # Normal objects arrive by the router, its mistakes included, so those calibrate.
            arrivals = by_branch.argmax(axis=1) == index
            if arrivals.sum() < MIN_TRAINING_OBJECTS:
                arrivals = member
            calibration = Calibration.fit(scorer.score_matrix(X[arrivals], rows[arrivals]))
            branches.append(Branch(scorer, calibration, rows))

    return Model(
        detector=kind.name,
        feature_set=feature_set if recipe is None else recipe.feature_set,
        recipe=recipe,
        columns=columns,
        seed=seed,
        training_ids=table["object_id"].to_list(),
        scaler=scaler,
        router=router,
        branches=branches,
        profile=_profile(X, label, len(router.classes)),
        scope=Scope.fit(table, router.branch_of_class[label], len(router.branches)),
    )


@dataclass(frozen=True)
class TableScorer:
    """A single fit, for protocols that hold out their own test objects."""

    scorer: BranchScorer
    columns: list[str]

    def raw_score(self, table: pl.DataFrame) -> np.ndarray:
        X = feature_matrix(table, self.columns)
        return self.scorer.score_matrix(X, np.full(len(X), -1))


def fit_scorer(
    table: pl.DataFrame,
    labels: np.ndarray | None,
    *,
    columns: list[str],
    detector: Any,
    branch: str | None = None,
    seed: int = 0,
) -> TableScorer:
    """Fit scaling and one detector on these rows, and on nothing else."""
    X = feature_matrix(table, columns)
    scorer = detector_kind(detector).fit(X, labels, branch=branch, seed=seed, out_of_fold=False)
    return TableScorer(scorer, columns)


def _training_rows(
    table: pl.DataFrame, labels: pl.DataFrame | None, seed: int
) -> tuple[pl.DataFrame, np.ndarray | None, dict[str, str]]:
    """The rows to learn from in id order, their classes, and each class's branch."""
    class_of: dict[str, str] = {}
    branch_of: dict[str, str] = {}
    ids = table["object_id"].to_list()
    if labels is not None:
        branch_of = branches_of(labels)
        class_of = dict(labels.select("object_id", "label").iter_rows())
        ids = [name for name in ids if name in class_of]
        sizes = Counter(branch_of[class_of[name]] for name in ids)
        small = sorted(branch for branch, size in sizes.items() if size < MIN_TRAINING_OBJECTS)
        if len(small) < len(sizes):
            for branch in small:
                log.warning(f"Branch {branch} is left out: it has only {sizes[branch]} objects.")
        ids = [name for name in ids if branch_of[class_of[name]] not in small]
    if len(ids) < MIN_TRAINING_OBJECTS:
        kind = "objects" if labels is None else "labelled objects in a branch"
        raise OddlightError(
            f"learning what is normal takes at least {MIN_TRAINING_OBJECTS} usable {kind}; "
            "score fewer with a trained or bundled --model"
        )
    chosen = training_sample(
        ids, seed, labels=None if labels is None else [class_of[name] for name in ids]
    )
    table = chosen.to_frame().join(table, "object_id", maintain_order="left")
    return table, None if labels is None else np.array([class_of[n] for n in chosen]), branch_of


def _profile(X: np.ndarray, label: np.ndarray, n_classes: int) -> np.ndarray:
    """Quantiles of each feature in each class; the whole sample's where a class has no values."""
    levels = list(PROFILE_QUANTILES.values())
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        overall = np.nanquantile(X, levels, axis=0).T
        profile = np.full((n_classes, *overall.shape), np.nan)
        for index in np.unique(label):
            profile[index] = np.nanquantile(X[label == index], levels, axis=0).T
    return np.where(np.isnan(profile), overall, profile)
