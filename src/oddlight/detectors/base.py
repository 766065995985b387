"""What the detectors share as scikit-learn estimators."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from oddlight.detectors.scorers import Scorer


class Detector(BaseEstimator, ABC):
    """Learns what is normal from rows of finite, scaled features.

    Unlike scikit-learn's own outlier detectors, a higher score is stranger. That is also why
    there is no `predict` or `decision_function`: their signs are fixed the other way.
    """

    scorer_: Scorer
    _ALLOWS_GAPS: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._ALLOWS_GAPS
        return tags

    def _rows(self, X: Any, **checks: Any) -> np.ndarray:
        finite = "allow-nan" if self._ALLOWS_GAPS else True
        # Unscaled features, such as an energy in erg, can overflow single precision.
        precision = np.float64 if self._ALLOWS_GAPS else np.float32
        return validate_data(self, X, dtype=precision, ensure_all_finite=finite, **checks)

    @abstractmethod
    def _fit(self, X: np.ndarray, classes: np.ndarray) -> Scorer:
        """Learn from the rows and their classes, numbered from zero."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from normal objects. The default and the networks use their classes, `y`."""
        X = self._rows(X, order="C", ensure_min_samples=2)
        labels = np.zeros(len(X)) if y is None else np.asarray(y).ravel()
        if len(labels) != len(X):
            raise ValueError(f"{len(X)} rows but {len(labels)} labels")
        self.scorer_ = self._fit(X, np.unique(labels, return_inverse=True)[1])
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """One score for each row; higher is stranger."""
        check_is_fitted(self)
        X = self._rows(X, reset=False, ensure_min_samples=0)
        return self.scorer_.score_samples(X)

    def state(self) -> dict[str, Any]:
        """Nested dicts of arrays and JSON values, from which `restore` makes a scorer."""
        check_is_fitted(self)
        return self.scorer_.state()
