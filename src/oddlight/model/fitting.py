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
from oddlight.detectors.registry import BranchScorer, DetectorKind, detector_kind
from oddlight.detectors.scaling import Scaler, feature_matrix
from oddlight.errors import OddlightError
from oddlight.extraction import Recipe, default, describe, model_columns
from oddlight.extraction.registry import look_up
from oddlight.model import cohorts
from oddlight.model.cohorts import Branch, Cohort, NamedColumns, SingleTest
from oddlight.model.model import PROFILE_LEVELS, Model
from oddlight.model.populations import RULE_COLUMNS, is_transient
from oddlight.model.routing import Router
from oddlight.model.taxonomy import branches_of

MIN_TRAINING_OBJECTS = 10
MAX_TRAINING_OBJECTS = 20_000
MIN_CLASS_SIZE = 5  # objects: a smaller class is more likely a misspelling, and weighs as a whole
MAX_CLASSES = 100  # memory grows by about 9 MB a class
_MIN_VALUES = 5
_MIN_COVERAGE = 0.02  # of a cohort: a rarer feature belongs to the next stage
_TRANSIENT_SHARE = 0.6  # of a branch's objects, for it to be a branch of transients
_NAMED = 8  # classes in a message
_OUTBURST_NAMES = {name for family in default.OUTBURST_FAMILIES for name in family.names}
_CONTEXT = (*cohorts.SAMPLING_COLUMNS, *RULE_COLUMNS, *default.context.FAMILY.names)
# Of a transient, each with the direction in which it is strange.
_TESTED_ALONE = (
    ("second_outburst", 1),
    ("steepest_fade", 1),
    ("overall_rate", 1),
    ("absolute_mag", 1),
    ("absolute_mag", -1),
)

log = logging.getLogger("oddlight")


def training_sample(
    ids: Iterable[str], seed: int = 0, *, labels: Iterable[str] | None = None
) -> pl.Series:
    """At most `MAX_TRAINING_OBJECTS` of the ids: the same ones in whatever order they come.

    Parameters
    ----------
    ids : iterable of str
    seed : int, default 0
    labels : iterable of str, optional
        One for each id. The largest classes are then thinned first.

    Returns
    -------
    polars.Series
        `object_id`, sorted.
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
    inputs = _with_values(table, offered)
    if not inputs:
        raise OddlightError("no feature has values for enough objects to learn from")
    is_ours = "outburst_days" in table.columns and (columns is None or recipe is not None)
    context = [n for n in dict.fromkeys(_CONTEXT) if is_ours and n in table and n not in inputs]
    names = [*inputs, *_with_values(table, context)]
    X = feature_matrix(table, names)

    with progress.task("Learning what is normal"):
        scaler = Scaler.fit(X[:: -(-len(X) // MAX_TRAINING_OBJECTS)], "normal")
        if classes is None:
            scaled = scaler.transform(X) * (np.arange(len(names)) < len(inputs))
            router = Router.from_populations(X, names, scaled, seed)
            arrival, label, *_ = router.by_population(NamedColumns(X, names), scaled)
        else:
            shown, known, owners = X, classes, objects
            if routing is not None:
                shown, known = feature_matrix(routing, names), routing["label"].to_numpy()
                number = {name: row for row, name in enumerate(ids)}
                owners = np.array([number.get(name, -1) for name in routing["object_id"]])
            router = Router.from_labels(
                shown, scaler, known, owners, branch_of, seed, branch_first=kind.classifies
            )
            label = np.searchsorted(router.classes, classes)
            arrival = router.branch_of_class[label]
            if routing is None:
                arrival = router.probabilities(X, scaler, objects)[0].argmax(axis=1)

        sample = _Sample(X, names, objects, label, len(ids), router, kind, seed)
        on_difference = recipe is not None and recipe.photometry == "both"
        branches = [
            sample.fit_branch(index, arrival == index, len(inputs), on_difference)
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
    return [name for name, count in zip(columns, counts, strict=True) if count >= _MIN_VALUES]


@dataclass(frozen=True)
class _Sample:
    """The training rows, with each one's object and class."""

    X: np.ndarray
    names: list[str]
    objects: np.ndarray
    label: np.ndarray
    n_objects: int
    router: Router
    kind: DetectorKind
    seed: int

    def fit_branch(
        self, index: int, arrives: np.ndarray, n_inputs: int, on_difference: bool
    ) -> Branch:
        """`arrives` marks the rows that the router sends here, its mistakes included."""
        values = NamedColumns(self.X, self.names)
        member = self.router.branch_of_class[self.label] == index
        transient = bool(is_transient(values)[member].mean() > _TRANSIENT_SHARE)
        stage = cohorts.stage_of(values, transient=transient)
        inputs = self.names[:n_inputs]
        if transient and on_difference:
            # The others are measured on total magnitudes, which are mostly the host's.
            inputs = [n for n in inputs if n in _OUTBURST_NAMES or not _is_measured(n)]

        luminous = np.isfinite(values["absolute_mag"]) & ("absolute_mag" in inputs)
        fitted: list[Cohort] = []
        numbers = []
        for eligible in (np.ones(len(member), bool), luminous):
            if eligible is luminous:
                least = min(cohorts.MIN_COHORT_SIZE, member.sum() / 4)
                if (member & luminous).sum() < max(least, MIN_TRAINING_OBJECTS):
                    break
            group = cohorts.group_stages(stage[member & eligible], self.objects[member & eligible])
            numbers.append(len(fitted) + group)
            own = [n for n in inputs if eligible is luminous or n not in default.LUMINOSITIES]
            for number in np.unique(group):
                here = eligible & (group[stage] == number)
                rows = self._one_each(member & here, avoid=luminous)
                # Normal objects arrive by the router, so those that arrive calibrate.
                checks = self._one_each(arrives & here, avoid=luminous, every=True)
                checks = checks if len(checks) >= MIN_TRAINING_OBJECTS else rows
                coverage = _MIN_COVERAGE if group.any() else 0
                fitted.append(self._fit_cohort(index, rows, checks, own, coverage, transient))
        return Branch(fitted, np.array([numbers[0], numbers[-1]]), transient)

    def _one_each(self, chosen: np.ndarray, avoid: np.ndarray, every: bool = False) -> np.ndarray:
        """Each object's first chosen row, or `every` one. Rows to `avoid` are a last resort."""
        has_other = np.zeros(self.n_objects, bool)
        has_other[self.objects[chosen & ~avoid]] = True
        rows = np.flatnonzero(chosen & ~(avoid & has_other[self.objects]))
        return rows if every else rows[np.unique(self.objects[rows], return_index=True)[1]]

    def _fit_cohort(
        self,
        branch: int,
        rows: np.ndarray,
        checks: np.ndarray,
        inputs: list[str],
        coverage: float,
        transient: bool,
    ) -> Cohort:
        offered = np.flatnonzero(np.isin(self.names, inputs))
        counts = np.isfinite(self.X[np.ix_(rows, offered)]).sum(axis=0)
        columns = offered[counts >= min(max(_MIN_VALUES, coverage * len(rows)), counts.max())]
        X, label = self.X[np.ix_(rows, columns)], self.label[rows]
        known = None if self.router.forest is None else np.array(self.router.classes)[label]
        scorer = self.kind.fit(X, known, branch=self.router.branches[branch], seed=self.seed)
        row_of_object = np.full(self.n_objects, -1, np.int32)
        row_of_object[self.objects[rows]] = np.arange(len(rows))

        normal = self.X[np.ix_(checks, columns)]
        raw = scorer.score_matrix(normal, row_of_object[self.objects[checks]].astype(int))
        names = [self.names[column] for column in columns]
        tests = _single_tests(normal, names) if transient and self.kind.classifies else []
        before_tests = Calibration.fit(raw) if tests else None
        if before_tests is not None:
            raw = cohorts.with_tests(before_tests(raw), normal, tests)
        profile = _profile(X, label, len(self.router.classes))
        return Cohort(
            scorer, columns, np.unique(label), row_of_object, profile,
            Calibration.fit(raw), tests, before_tests,
        )  # fmt: skip


def _is_measured(column: str) -> bool:
    """Whether it is one of our own features of a light curve, and not a catalogue's or a user's."""
    return look_up(column) is not None and describe(column).min_points > 0


def _single_tests(X: np.ndarray, names: list[str]) -> list[SingleTest]:
    tests = []
    for name, sign in _TESTED_ALONE:
        values = sign * NamedColumns(X, names)[name]
        if np.isfinite(values).sum() >= _MIN_VALUES:
            calibration = Calibration.fit(values[np.isfinite(values)])
            tests.append(SingleTest(names.index(name), sign, calibration))
    return tests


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


def _profile(X: np.ndarray, label: np.ndarray, n_classes: int) -> np.ndarray:
    """`PROFILE_LEVELS` of each feature in each class; all the rows' where a class has too few."""
    profile = np.empty((n_classes, X.shape[1], len(PROFILE_LEVELS)))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        profile[:] = np.nanquantile(X, PROFILE_LEVELS, axis=0).T
        for index in np.unique(label):
            own = X[label == index]
            enough = np.isfinite(own).sum(axis=0) >= _MIN_VALUES
            if enough.any():
                profile[index, enough] = np.nanquantile(own[:, enough], PROFILE_LEVELS, axis=0).T
    return profile
