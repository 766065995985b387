"""The leave-one-class-out test: who is trained on, who is scored, and the fits themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from sklearn.utils.validation import has_fit_parameter

from oddlight.detectors.folds import ScaledScorer
from oddlight.detectors.registry import PAPER_DETECTORS, BranchScorer, DetectorKind
from oddlight.detectors.sharing import sharing_autoencoders
from oddlight.errors import OddlightError
from oddlight.execution.workers import Workers
from oddlight.execution.workspace import Workspace, digest
from oddlight.model import MIN_TRAINING_OBJECTS, branches_of, feature_matrix, training_sample

TEST_SHARE = 0.2
TEST = -1  # the fold of a test object
FEWEST_TESTED = 3  # on each side of an AUROC
FEWEST_VALUES = 5  # a feature with fewer among the training objects is not used
NEVER_HELD_OUT = "periodic-other"  # a mixture of leftovers, not a class


@dataclass(frozen=True)
class Trial:
    """One class removed from its branch. Each table has `object_id` and `label`."""

    branch: str
    held_out: str
    fold: int
    training: pl.DataFrame
    validation: pl.DataFrame  # the fold that is left out
    scored: pl.DataFrame


def split(labels: pl.DataFrame, n_folds: int, seed: int) -> pl.DataFrame:
    """Add `fold`: a fifth of each class is `TEST`, and the rest is dealt into the folds.

    Each class draws for itself, so no class can sway how another is split.
    """
    parts = []
    for (label,), members in labels.sort("label", "object_id").group_by(
        "label", maintain_order=True
    ):
        random = np.random.default_rng([seed, *label.encode()])
        fold = (np.arange(members.height) + random.integers(n_folds)) % n_folds
        fold[: round(TEST_SHARE * members.height)] = TEST
        parts.append(members.with_columns(fold=random.permutation(fold)))
    return pl.concat(parts)


def plan_trials(
    labels: pl.DataFrame, n_folds: int, seed: int, *, whole_class: bool = True
) -> tuple[list[Trial], list[str]]:
    """Every class's trials, and a sentence for each class that cannot be held out.

    Without `whole_class`, only the test fifth of the removed class is scored.
    """
    branch_of = branches_of(labels)
    objects = split(labels.select("object_id", "label"), n_folds, seed)
    trials, notes = [], []
    for held_out, branch in sorted(branch_of.items(), key=lambda pair: pair[::-1]):
        kin = objects.filter(pl.col("label").replace_strict(branch_of) == branch)
        removed, normal = kin.filter(label=held_out), kin.filter(pl.col("label") != held_out)
        removed = removed if whole_class else removed.filter(fold=TEST)
        tested = normal.filter(fold=TEST)
        training = [normal.filter(~pl.col("fold").is_in([TEST, fold])) for fold in range(n_folds)]
        if held_out.casefold() == NEVER_HELD_OUT:
            cause = "as in the paper, since it is a mixture of classes"
        elif normal.is_empty():
            cause = "it is the only class in its branch"
        elif removed.height < FEWEST_TESTED:
            cause = f"it has only {removed.height} object(s) to test on"
        elif min(map(len, training)) < MIN_TRAINING_OBJECTS or tested.height < FEWEST_TESTED:
            cause = f"the rest of its branch has only {normal.height} usable object(s)"
        else:
            scored = pl.concat([tested, removed])
            for fold, rows in enumerate(training):
                parts = (part.drop("fold") for part in (rows, normal.filter(fold=fold), scored))
                trials.append(Trial(branch, held_out, fold, *parts))
            continue
        notes.append(f"{held_out} is not held out: {cause}.")
    if not trials:
        raise OddlightError(f"labels: no class can be held out. {' '.join(notes[:5])}")
    return trials, notes


@dataclass(frozen=True)
class TrialRunner:
    """Fits every detector in each trial. Fits that `workspace` holds are not repeated."""

    detectors: Sequence[DetectorKind]
    seed: int
    workspace: Workspace
    patience: int | None = None  # in epochs

    def run(self, table: pl.DataFrame, trials: Sequence[Trial], workers: Workers) -> pl.DataFrame:
        """The score of every scored object in every trial, from `object_id` and the features."""
        self.workspace.finish("sample", {}, features=table)
        named = {f"{trial.held_out}, fold {trial.fold}": trial for trial in trials}
        workers.complete(
            "Holding out each class",
            {name: partial(self._fit_all, trial) for name, trial in named.items()},
            lambda name: not self._unfinished(named[name]),
        )
        steps = (self._step(trial, kind) for trial in trials for kind in self.detectors)
        return pl.concat(self.workspace.scan(step, "scores").collect() for step in steps)

    def _step(self, trial: Trial, kind: DetectorKind) -> str:
        return digest(kind.name, self.patience, trial.held_out, trial.fold)

    def _unfinished(self, trial: Trial) -> list[DetectorKind]:
        return [k for k in self.detectors if not self.workspace.is_finished(self._step(trial, k))]

    def _fit_all(self, trial: Trial) -> None:
        table = self.workspace.scan("sample", "features").collect()
        with sharing_autoencoders():
            for kind in self._unfinished(trial):
                scores = trial.scored.select(
                    detector=pl.lit(kind.name),
                    branch=pl.lit(trial.branch),
                    held_out=pl.lit(trial.held_out),
                    fold=pl.lit(trial.fold),
                    object_id="object_id",
                    label="label",
                    score=pl.Series(self._scores(table, trial, kind)),
                )
                self.workspace.finish(self._step(trial, kind), {}, scores=scores)

    def _scores(self, table: pl.DataFrame, trial: Trial, kind: DetectorKind) -> np.ndarray:
        def features_of(objects: pl.DataFrame) -> np.ndarray:
            rows = objects.select("object_id").join(table, "object_id", maintain_order="left")
            return feature_matrix(rows, table.columns[1:])

        known = trial.training
        if kind.name not in (*PAPER_DETECTORS, "alerce"):  # others learn as in `train`
            chosen = training_sample(known["object_id"], self.seed, labels=known["label"])
            known = known.join(chosen.to_frame(), "object_id", how="semi", maintain_order="left")
        X, labels = features_of(known), known["label"].to_numpy()
        used = np.isfinite(X).sum(axis=0) >= FEWEST_VALUES
        if not used.any():
            raise OddlightError(f"without {trial.held_out}, no feature has values to learn from")
        X, seed = np.ascontiguousarray(X[:, used]), (self.seed + trial.fold) % 2**31

        scorer: BranchScorer
        estimator = kind.estimator(trial.branch, seed)
        if has_fit_parameter(estimator, "X_val"):
            if self.patience and hasattr(estimator, "patience_epochs"):
                estimator.set_params(patience_epochs=self.patience)
            left_out = features_of(trial.validation)[:, used], trial.validation["label"].to_numpy()
            scorer = ScaledScorer.fit(X, labels, estimator, kind.scaling, left_out)
        else:
            scorer = kind.fit(X, labels, branch=trial.branch, seed=seed, out_of_fold=False)
        scored = np.ascontiguousarray(features_of(trial.scored)[:, used])
        return scorer.score_matrix(scored, np.full(len(scored), -1))
