"""An estimator behind its scaling, and a set of them that gives out-of-fold scores."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from oddlight import detectors
from oddlight.detectors.scaling import Method, Scaler

_FOLDS = 3

Validation = tuple[np.ndarray, np.ndarray]  # other normal rows, unscaled, and their labels


class _WithoutClassifier:
    feature_weights = None

    def class_probabilities(self, X: np.ndarray, training_row: np.ndarray) -> None:
        return None


@dataclass(frozen=True)
class ScaledScorer(_WithoutClassifier):
    """An estimator behind its scaling."""

    scaler: Scaler
    detector: Any

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        labels: np.ndarray | None,
        estimator: Any,
        scaling: Method,
        validation: Validation | None = None,
    ) -> Self:
        """Fit both on unscaled rows. `validation` is for an estimator that takes `X_val`."""
        scaler, stopping = Scaler.fit(X, scaling), {}
        if validation:
            stopping = {"X_val": scaler.transform(validation[0]), "y_val": validation[1]}
        return cls(scaler, estimator.fit(scaler.transform(X), labels, **stopping))

    def score_matrix(self, X: np.ndarray, training_row: np.ndarray | None = None) -> np.ndarray:
        return self.detector.score_samples(self.scaler.transform(X)).astype(float)

    def state(self) -> dict[str, Any]:
        return {"scaler": asdict(self.scaler), "detector": self.detector.state()}


@dataclass(frozen=True)
class FoldedScorer(_WithoutClassifier):
    """A member per fold, each blind to its fold and standardised on it.

    New objects go to the first member alone: an average over members would scatter less than the
    training objects' scores do, and its p-values would be too large.
    """

    members: list[ScaledScorer]
    fold: np.ndarray
    middle: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        labels: np.ndarray | None,
        fit_once: Callable[[np.ndarray, np.ndarray | None, int], ScaledScorer],
        seed: int,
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
            members.append(fit_once(X[seen], known, seed + index))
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
            ScaledScorer(Scaler(**member["scaler"]), detectors.restore(member["detector"]))
            for member in state["members"]
        ]
        return replace(cls(**state), members=members)
