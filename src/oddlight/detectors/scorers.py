"""What fitting leaves behind: plain arrays that score with neither scikit-learn nor JAX.

Sums run in a fixed order for each row. A BLAS product would be quicker, but its rounding depends
on the other rows, and an object must score the same alone as in a batch.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from oddlight.detectors.trees import PackedTrees, as_matrix
from oddlight.parallel import kernel, map_slices

ROWS_PER_SLICE = 512


class Scorer(ABC):
    """A fitted detector. Subclasses are dataclasses whose fields are its whole state."""

    kind: ClassVar[str]
    parts: ClassVar[dict[str, Any]] = {}  # the fields that are themselves saved as dicts

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    @abstractmethod
    def _score(self, X: np.ndarray) -> np.ndarray: ...

    def score_samples(self, X: Any) -> np.ndarray:
        """One score for each row; higher is stranger."""
        X = as_matrix(X, self.n_features)
        scores = map_slices(lambda start, stop: self._score(X[start:stop]), len(X), ROWS_PER_SLICE)
        return np.concatenate([np.empty(0), *scores])

    def state(self) -> dict[str, Any]:
        parts = {name: dict(vars(getattr(self, name))) for name in self.parts}
        return {"kind": self.kind, **vars(self), **parts}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        fields = {name: value for name, value in state.items() if name != "kind"}
        return cls(**fields | {name: part(**state[name]) for name, part in cls.parts.items()})


@dataclass(frozen=True)
class IsolationScorer(Scorer):
    """Liu et al.'s score, between 0 and 1, plus a term for lying outside the training range.

    Trees alone send any value beyond the range down the same path as the largest seen.
    """

    kind = "isolation"
    parts: ClassVar[dict[str, Any]] = {"trees": PackedTrees}

    trees: PackedTrees  # leaves hold path lengths, in units of the expected length
    low: np.ndarray
    high: np.ndarray

    @property
    def n_features(self) -> int:
        return len(self.low)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return 2.0 ** -self.trees.mean(X)[:, 0] + np.log1p(overshoot(X, self.low, self.high))


@kernel()
def overshoot(X: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The squared distance from the training range, with each feature's range as its unit."""
    total = np.zeros(len(X))
    for i in range(len(X)):
        for j in range(min(len(low), len(high))):
            beyond = np.float64(max(X[i, j] - high[j], low[j] - X[i, j]))
            if beyond > 0:
                total[i] += (beyond / (high[j] - low[j] if high[j] > low[j] else 1.0)) ** 2
    return total


@dataclass(frozen=True)
class KernelScorer(Scorer):
    """Minus the logarithm of a weighted sum of Gaussian kernels.

    It orders rows as a one-class SVM's decision function does, without flattening far away.
    """

    kind = "kernel"

    support: np.ndarray  # features by support vectors
    log_weight: np.ndarray
    gamma: float

    @property
    def n_features(self) -> int:
        return len(self.support)

    def _score(self, X: np.ndarray) -> np.ndarray:
        exponent = self.log_weight - self.gamma * squared_distances(X, self.support)
        largest = exponent.max(axis=1, keepdims=True)
        return -largest[:, 0] - np.log(np.exp(exponent - largest).sum(axis=1))


@kernel()
def squared_distances(X: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From each row of `X` to each column of `points`, in double precision."""
    if X.shape[1] != len(points):
        raise ValueError("the rows and the points differ in length")
    result = np.zeros((len(X), points.shape[1]))
    for i in range(len(X)):
        for k in range(len(points)):
            value = np.float64(X[i, k])
            for j in range(points.shape[1]):
                result[i, j] += (value - points[k, j]) ** 2
    return result
