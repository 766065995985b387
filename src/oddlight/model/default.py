"""The default detector."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from oddlight.model.neighbours import nearest
from oddlight.model.scaling import Scaler


@dataclass(frozen=True)
class DefaultScorer:
    scaler: Scaler
    reference: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, labels: np.ndarray | None, columns: list[str], seed: int) -> Self:
        scaler = Scaler.fit(X, "normal")
        return cls(scaler, scaler.transform(X))

    def score_matrix(self, X: np.ndarray, training_row: np.ndarray) -> np.ndarray:
        distances, _ = nearest(self.scaler.transform(X), self.reference, training_row, 5)
        return distances.mean(axis=1, dtype=float)

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return cls(Scaler(**state["scaler"]), state["reference"])
