"""Within a cohort: taking out what is left of sampling's effect on the score.

More points measure more features, and so give an ordinary object more ways to look odd. If p-values
are right, -log10 p is exponential with the same scale at every sampling. So that scale is fitted as
a function of the sampling, and divided out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oddlight.detectors.calibration import Calibration

_ENDS = (0.05, 0.95)  # quantiles of the sampling beyond which the scale stays as it is
_MOST_SURPRISE = 2.5  # -log10 p: a real rarity among the training objects counts as no more
_ENOUGH_POINTS = 30  # by then every feature is measured
_STEADY_FROM = 1.3  # -log10 p: beyond it the shares at different samplings keep their ratio
_RIDGE = 20.0  # objects' worth of belief that sampling has no effect
_ITERATIONS = 8


def _covariates(values: Mapping[str, np.ndarray]) -> np.ndarray:
    measured = (np.isfinite(values[name]) for name in ("rise_from_limit", "middle_colour"))
    return np.column_stack(
        [np.log(np.fmax(values["n_points"], 1).clip(max=_ENOUGH_POINTS)), *measured]
    )


def _rescaled(surprise: np.ndarray, design: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    scale = np.exp((design * slopes).sum(axis=1))
    return surprise + np.minimum(surprise, _STEADY_FROM) * (1 / scale - 1)


@dataclass(frozen=True)
class SamplingCorrection:
    """From -log10 p among all of a cohort to -log10 p among its members of like sampling.

    Attributes
    ----------
    ends : ndarray, shape (2, covariates)
        The covariates are clipped to these.
    centre, slopes : ndarray, shape (covariates,)
        The covariates' means, and the slopes of the logarithm of the scale.
    calibration : Calibration
    """

    ends: np.ndarray
    centre: np.ndarray
    slopes: np.ndarray
    calibration: Calibration

    @classmethod
    def fit(cls, surprise: np.ndarray, values: Mapping[str, np.ndarray]) -> Self:
        """Learn from normal objects, by a log-linear fit of squares, which stress the tail."""
        covariates = _covariates(values)
        ends = np.quantile(covariates, _ENDS, axis=0)
        clipped = covariates.clip(*ends)
        design = clipped - clipped.mean(axis=0)
        squares, slopes = np.minimum(surprise, _MOST_SURPRISE) ** 2, np.zeros(design.shape[1])
        for _ in range(_ITERATIONS):
            expected = np.exp(design @ slopes)
            expected /= expected.mean()
            pull = design.T @ (squares / squares.mean() - expected) - _RIDGE * slopes
            slopes += np.linalg.solve(
                design.T * expected @ design + _RIDGE * np.eye(len(slopes)), pull
            )
        centre, slopes = clipped.mean(axis=0), slopes / 2
        return cls(ends, centre, slopes, Calibration.fit(_rescaled(surprise, design, slopes)))

    def __call__(self, surprise: np.ndarray, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Corrected -log10 p. `values` gives the objects' features by name."""
        design = _covariates(values).clip(*self.ends) - self.centre
        return self.calibration(_rescaled(surprise, design, self.slopes))

    def state(self) -> dict[str, Any]:
        """Plain arrays and JSON values."""
        return vars(self) | {"calibration": vars(self.calibration)}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        return cls(
            state["ends"], state["centre"], state["slopes"], Calibration(**state["calibration"])
        )
