"""Other libraries' outlier detectors, turned so that a higher score is stranger."""

import logging
from typing import Any, Self

import numpy as np

from oddlight.errors import OddlightError

_LARGEST = 1e30  # stands for an infinite score
_BATCH_CHECK_ROWS = 20


def estimator_name(estimator: Any) -> str:
    """Such as "sklearn.LocalOutlierFactor(n_neighbors=5)"; it tells apart differing settings."""
    return f"{_library(estimator)}.{' '.join(repr(estimator).split())}"


def _library(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator


def _derives_from(estimator: Any, library: str) -> bool:
    return any(c.__module__.partition(".")[0] == library for c in type(estimator).__mro__)


class ExternalDetector:
    """A scikit-learn or PyOD estimator. Only a pickle could store it, so it has no state."""

    def __init__(self, estimator: Any, seed: int) -> None:
        settings = {}
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                settings[name] = seed
            elif name.endswith("novelty"):  # or a local outlier factor scores no new rows
                settings[name] = True
        self.estimator = estimator.set_params(**settings)

    @staticmethod
    def check(estimator: Any) -> None:
        """Refuse what is not an unsupervised estimator that scores new rows."""
        kind = type(_last_step(estimator))
        scores = hasattr(kind, "score_samples") or hasattr(kind, "decision_function")
        is_classifier = any(base.__name__ == "ClassifierMixin" for base in kind.__mro__)
        if not (scores and hasattr(kind, "get_params")) or is_classifier:
            raise OddlightError(
                f"cannot use {estimator!r} as a detector: give a name, or an instance of a "
                "scikit-learn or PyOD outlier detector with score_samples or decision_function"
            )

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        try:
            self.estimator.fit(X.astype(float))
        except ValueError as error:
            raise OddlightError(f"{estimator_name(self.estimator)}: {error}") from error
        rows = X[:_BATCH_CHECK_ROWS]
        if not np.allclose(self.score_samples(rows)[:2], self.score_samples(rows[:2]), rtol=1e-4):
            logging.getLogger("oddlight").warning(
                f"{estimator_name(self.estimator)} gives a row a score that depends on its batch."
            )
        return self

    def score_samples(self, X: np.ndarray) -> np.ndarray:
        if not len(X):
            return np.empty(0)
        last = _last_step(self.estimator)
        is_pyod = _derives_from(last, "pyod")
        has_samples = hasattr(last, "score_samples") and not is_pyod
        score = self.estimator.score_samples if has_samples else self.estimator.decision_function
        # scikit-learn's convention is that higher is more normal.
        sign = 1 if is_pyod or _derives_from(last, "oddlight") else -1
        scores = sign * np.asarray(score(X.astype(float)), float)
        return np.nan_to_num(scores, nan=_LARGEST, posinf=_LARGEST, neginf=-_LARGEST)

    def state(self) -> dict[str, Any]:
        return {"kind": "external", "name": estimator_name(self.estimator)}


class AbsentDetector:
    """What is restored in an `ExternalDetector`'s place."""

    def __init__(self, name: str) -> None:
        self.name = name

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return cls(state["name"])

    def state(self) -> dict[str, Any]:
        return {"kind": "external", "name": self.name}

    def score_samples(self, X: np.ndarray) -> np.ndarray:
        raise OddlightError(
            f"this model's detector, {self.name}, could not be stored, so it scores nothing new; "
            "train it again in Python"
        )
