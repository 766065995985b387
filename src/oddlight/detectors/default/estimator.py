"""The default detector as a scikit-learn estimator."""

from typing import Any, ClassVar

import numpy as np

from oddlight.detectors.base import Detector
from oddlight.detectors.default.scorer import DefaultScorer


class DefaultDetector(Detector):
    """Several kinds of evidence, each ranked against normal objects, added up.

    Unlike the papers' detectors it takes features as they are: unscaled, with NaN for gaps.

    Parameters
    ----------
    seed
        The seed of every random draw.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 4))
    >>> detector = DefaultDetector().fit(X)
    >>> bool(detector.score_samples([[0, np.nan, 0, 9]])[0] > detector.score_samples(X).max())
    True
    """

    _ALLOWS_GAPS: ClassVar[bool] = True

    def __init__(self, *, seed: int = 0) -> None:
        self.seed = seed

    def _fit(self, X: np.ndarray, classes: np.ndarray) -> Any:
        return DefaultScorer.fit(X.astype(float), classes, self.seed)
