"""The leave-one-class-out test: who is trained on, who is scored, and the fits themselves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddlight import progress
from oddlight.detectors.sharing import sharing_autoencoders
from oddlight.errors import OddlightError
from oddlight.execution.workspace import Workspace, digest
from oddlight.model import (
    MIN_TRAINING_OBJECTS,
    branches_of,
    feature_matrix,
    fit_scorer,
    training_sample,
)

TEST_SHARE = 0.2
TEST = -1  # the fold of a test object
FEWEST_HELD_OUT = 3
FEWEST_VALUES = 5  # a feature with fewer among the training objects is not used
NEVER_HELD_OUT = "periodic-other"  # a mixture of leftovers, not a class


@dataclass(frozen=True)
class Trial:
    """One class removed from its branch. Both tables have `object_id` and `label`."""

    branch: str
    held_out: str
    fold: int
    training: pl.DataFrame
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


def plan_trials(labels: pl.DataFrame, n_folds: int, seed: int) -> tuple[list[Trial], list[str]]:
    """Every class's trials, and a sentence for each class that cannot be held out."""
    branch_of = branches_of(labels)
    objects = split(labels.select("object_id", "label"), n_folds, seed)
    trials, notes = [], []
    for held_out, branch in sorted(branch_of.items(), key=lambda pair: pair[::-1]):
        kin = objects.filter(pl.col("label").replace_strict(branch_of) == branch)
        removed, normal = kin.filter(label=held_out), kin.filter(pl.col("label") != held_out)
        tested = normal.filter(fold=TEST)
        training = [normal.filter(~pl.col("fold").is_in([TEST, fold])) for fold in range(n_folds)]
        if held_out.casefold() == NEVER_HELD_OUT:
            cause = "as in the paper, since it is a mixture of classes"
        elif normal.is_empty():
            cause = "it is the only class in its branch"
        elif removed.height < FEWEST_HELD_OUT:
            cause = f"it has only {removed.height} usable object(s)"
        elif min(map(len, training)) < MIN_TRAINING_OBJECTS or tested.height < FEWEST_HELD_OUT:
            cause = f"the rest of its branch has only {normal.height} usable object(s)"
        else:
            scored = pl.concat([tested, removed]).drop("fold")
            trials += [
                Trial(branch, held_out, fold, rows.drop("fold"), scored)
                for fold, rows in enumerate(training)
            ]
            continue
        notes.append(f"{held_out} is not held out: {cause}.")
    if not trials:
        raise OddlightError(f"labels: no class can be held out. {' '.join(notes[:5])}")
    return trials, notes


def run_trials(
    table: pl.DataFrame,
    trials: Sequence[Trial],
    *,
    columns: list[str],
    detectors: Sequence[str],
    seed: int,
    workspace: Workspace,
) -> pl.DataFrame:
    """The score of every scored object in every trial. Fits in `workspace` are not repeated."""
    scores = []
    with progress.task("Holding out each class", len(trials) * len(detectors)) as advance:
        for trial in trials:
            with sharing_autoencoders():
                for detector in detectors:
                    step = digest(detector, trial.held_out, trial.fold)
                    if not workspace.is_finished(step):
                        rows = _score(table, trial, columns, detector, seed)
                        workspace.finish(step, {}, scores=rows)
                    scores.append(workspace.scan(step, "scores").collect())
                    advance(1)
    return pl.concat(scores)


def _score(
    table: pl.DataFrame, trial: Trial, columns: list[str], detector: str, seed: int
) -> pl.DataFrame:
    def features_of(objects: pl.DataFrame) -> pl.DataFrame:
        return objects.select("object_id").join(table, "object_id", maintain_order="left")

    known = trial.training
    if detector == "default":  # it is built for the bounded sample that `train` gives it
        chosen = training_sample(known["object_id"], seed, labels=known["label"])
        known = known.join(chosen.to_frame(), "object_id", how="semi", maintain_order="left")
    training = features_of(known)
    counts = np.isfinite(feature_matrix(training, columns)).sum(axis=0)
    used = [name for name, count in zip(columns, counts, strict=True) if count >= FEWEST_VALUES]
    if not used:
        raise OddlightError(f"without {trial.held_out}, no feature has values to learn from")
    scorer = fit_scorer(
        training,
        known["label"].to_numpy(),
        columns=used,
        detector=detector,
        branch=trial.branch,
        seed=(seed + trial.fold) % 2**31,
    )
    return trial.scored.select(
        detector=pl.lit(detector),
        branch=pl.lit(trial.branch),
        held_out=pl.lit(trial.held_out),
        fold=pl.lit(trial.fold),
        object_id="object_id",
        label="label",
        score=pl.Series(scorer.raw_score(features_of(trial.scored))),
    )
