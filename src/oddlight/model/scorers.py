"""One branch's scaling and detector, able to score its own training objects as strangers."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import polars as pl

from oddlight import detectors
from oddlight.detectors.default import DefaultScorer
from oddlight.detectors.scaling import Scaler, feature_matrix
from oddlight.errors import OddlightError

DETECTORS = (
    "default", "alerce", "iforest", "ocsvm", "ae", "vae", "deep-svdd", "mcdsvdd", "agn-ae"
)  # fmt: skip
_FOLDS = 3


class Scorer(Protocol):
    def score_matrix(self, X: np.ndarray, training_row: np.ndarray) -> np.ndarray:
        """Raw scores. A row that is training row `training_row[i] >= 0` is scored without it."""

    def state(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class _Member:
    """One of the papers' detectors behind its scaling."""

    scaler: Scaler
    detector: Any

    @classmethod
    def fit(
        cls, X: np.ndarray, labels: np.ndarray | None, name: str, branch: str | None, seed: int
    ) -> Self:
        scaler = Scaler.fit(X, "standard" if name == "agn-ae" else "quantile")
        detector = detectors.make_detector(name, branch=branch, seed=seed)
        return cls(scaler, detector.fit(scaler.transform(X), labels))

    def score_matrix(self, X: np.ndarray, training_row: np.ndarray | None = None) -> np.ndarray:
        return self.detector.score_samples(self.scaler.transform(X)).astype(float)

    def state(self) -> dict[str, Any]:
        return {"scaler": asdict(self.scaler), "detector": self.detector.state()}


@dataclass(frozen=True)
class FoldedScorer:
    """A member per fold, each blind to its fold and standardised on it.

    New objects go to the first member alone: an average over members would scatter less than the
    training objects' scores do, and its p-values would be too large.
    """

    members: list[_Member]
    fold: np.ndarray
    middle: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(
        cls, X: np.ndarray, labels: np.ndarray | None, name: str, branch: str | None, seed: int
    ) -> Self:
        order = np.random.default_rng(seed).permutation(len(X))
        if labels is not None:
            order = order[np.argsort(labels[order], kind="stable")]
        fold = np.empty(len(X), np.int8)
        fold[order] = np.arange(len(X)) % _FOLDS
        members, middle, spread = [], np.empty(_FOLDS), np.empty(_FOLDS)
        for index in range(_FOLDS):
            seen = fold != index
            known = None if labels is None else labels[seen]
            members.append(_Member.fit(X[seen], known, name, branch, seed + index))
            middle[index], upper = np.quantile(members[-1].score_matrix(X[~seen]), [0.5, 0.9])
            spread[index] = (upper - middle[index]) or 1.0
        return cls(members, fold, middle, spread)

    def score_matrix(self, X: np.ndarray, training_row: np.ndarray) -> np.ndarray:
        fold = np.where(training_row >= 0, self.fold[training_row], 0)
        scores = np.empty(len(X))
        for index in np.unique(fold):
            scores[fold == index] = self.members[index].score_matrix(X[fold == index])
        return (scores - self.middle[fold]) / self.spread[fold]

    def state(self) -> dict[str, Any]:
        return vars(self) | {"members": [member.state() for member in self.members]}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        members = [
            _Member(Scaler(**member["scaler"]), detectors.restore(member["detector"]))
            for member in state["members"]
        ]
        return replace(cls(**state), members=members)


def check_detector(name: str) -> None:
    if name not in DETECTORS:
        raise OddlightError(f"no detector is called {name!r}; choose from {', '.join(DETECTORS)}")


@dataclass(frozen=True)
class TableScorer:
    """A single fit, for protocols that hold out their own test objects."""

    scorer: Scorer
    columns: list[str]

    def raw_score(self, table: pl.DataFrame) -> np.ndarray:
        X = feature_matrix(table, self.columns)
        return self.scorer.score_matrix(X, np.full(len(X), -1))


def fit_scorer(
    table: pl.DataFrame,
    labels: np.ndarray | None,
    *,
    columns: list[str],
    detector: str,
    branch: str | None = None,
    seed: int = 0,
) -> TableScorer:
    """Fit scaling and one detector on these rows, and on nothing else."""
    check_detector(detector)
    X = feature_matrix(table, columns)
    if detector == "default":
        return TableScorer(DefaultScorer.fit(X, labels, seed), columns)
    return TableScorer(_Member.fit(X, labels, detector, branch, seed), columns)
