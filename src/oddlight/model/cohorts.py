"""Like with like: each branch has a detector for each stage of observation.

A cohort is the normal objects of one branch that have been watched about as long, with a redshift
or without. An object is scored and calibrated against its own cohort alone, on the features that
the cohort has, so that being young, sparse or without a redshift is not itself strange.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oddlight.detectors.calibration import Calibration
from oddlight.detectors.registry import BranchScorer
from oddlight.model.sampling import SamplingCorrection

SAMPLING_COLUMNS = ("n_points", "time_span", "outburst_days", "earlier_days", "earlier_detections")
PROFILE_QUANTILES = {"p05": 0.05, "p25": 0.25, "typical": 0.5, "p75": 0.75, "p95": 0.95}
PROFILE_LEVELS = (*PROFILE_QUANTILES.values(), 0, 1)

_ALERT_DAYS = 32.0  # an alert's history is 30 days
_TRANSIENT_DAYS = (2.5, 8.0, 18.0, _ALERT_DAYS)  # ends of stages; each doubles what is known
_LASTING_POINTS, _LASTING_DAYS = 8, 400.0  # a sparse alert's detections; more than one season
_UNSEEN_DAYS, _UNSEEN_DETECTIONS = 20.0, 5  # with both, the rise lies before the history given
N_STAGES = len(_TRANSIENT_DAYS) + 2


def stage_of(values: Mapping[str, np.ndarray], *, transient: bool) -> np.ndarray:
    """Each object's stage, from 0 for the least seen. `values` has `SAMPLING_COLUMNS`, or NaN."""
    span = np.nan_to_num(values["time_span"], nan=np.inf)
    if not transient:
        rich = values["n_points"] >= _LASTING_POINTS
        return np.select([span >= _LASTING_DAYS, span >= _ALERT_DAYS, rich], [3, 2, 1], 0)
    days = np.where(np.isnan(values["outburst_days"]), span, values["outburst_days"])
    stage = np.searchsorted(_TRANSIENT_DAYS, days, "right")
    late = values["earlier_days"] > _UNSEEN_DAYS
    late &= ~(values["earlier_detections"] < _UNSEEN_DETECTIONS)
    return np.select([days >= _ALERT_DAYS, late], [N_STAGES - 1, N_STAGES - 2], stage)


@dataclass(frozen=True)
class SingleTest:
    """One feature that adds to a score by itself, since among many it would be outvoted.

    Attributes
    ----------
    column : int
        Among the cohort's columns.
    sign : int
        1 if high values are strange, -1 if low ones.
    weight : float
        What each factor of ten in its p-value adds to the detector's score.
    start : float
        The -log10 p from which it does, so that ordinary objects are not reordered.
    calibration : Calibration
    """

    column: int
    sign: int
    weight: float
    start: float
    calibration: Calibration

    def score(self, X: np.ndarray) -> np.ndarray:
        """What each row gains; nothing for a common or a missing value."""
        surprise = np.nan_to_num(self.calibration(self.sign * X[:, self.column]))
        return self.weight * np.maximum(surprise - self.start, 0)


@dataclass(frozen=True)
class SecondOpinion:
    """A feature that is itself a score of strangeness, and counts as much as the detector's.

    Attributes
    ----------
    column : int
        Among the cohort's columns.
    calibration : Calibration
    slope, offset : float
        From its -log10 p to the detector's score of equal rarity.
    """

    column: int
    calibration: Calibration
    slope: float
    offset: float

    @classmethod
    def fit(cls, column: int, X: np.ndarray, raw: np.ndarray) -> Self:
        """Learn from normal objects, given the detector's scores of them."""
        slope, offset = np.polyfit(Calibration.fit(raw)(raw), raw, 1).tolist()
        return cls(column, Calibration.fit(X[np.isfinite(X[:, column]), column]), slope, offset)

    def blend(self, X: np.ndarray, raw: np.ndarray) -> np.ndarray:
        """The mean of the two opinions, or the detector's alone where the feature is missing."""
        own = self.offset + self.slope * self.calibration(X[:, self.column])
        return np.where(np.isnan(own), raw, (raw + own) / 2)


@dataclass(frozen=True)
class Cohort:
    """A detector and what is normal for it.

    Attributes
    ----------
    scorer : BranchScorer
    columns : ndarray of int
        Its features, among the model's columns.
    classes : ndarray of int
        The classes that it learned, among the model's.
    row_of_object : ndarray of int
        Each training object's row in the detector, or -1.
    profile : ndarray, shape (model's classes, columns, levels)
        Quantiles of its features in each class.
    calibration : Calibration
        From the detector's score, with those of `tests` added, to -log10 p.
    tests : list of SingleTest
    correction : SamplingCorrection or None
    second : SecondOpinion or None
    """

    scorer: BranchScorer
    columns: np.ndarray
    classes: np.ndarray
    row_of_object: np.ndarray
    profile: np.ndarray
    calibration: Calibration
    tests: list[SingleTest]
    correction: SamplingCorrection | None
    second: SecondOpinion | None

    def rows(self, training_row: np.ndarray) -> np.ndarray:
        """From objects' rows in the model's training set, their rows in the detector."""
        return np.where(training_row >= 0, self.row_of_object[training_row], -1)

    def score(self, X: np.ndarray, training_row: np.ndarray, names: list[str]) -> np.ndarray:
        """-log10 of the p-value of each row, which has all the model's columns, `names`."""
        own = X[:, self.columns]
        raw = self.scorer.score_matrix(own, self.rows(training_row))
        raw = self.second.blend(own, raw) if self.second else raw
        surprise = self.calibration(raw + sum(test.score(own) for test in self.tests))
        return self.correction(surprise, NamedColumns(X, names)) if self.correction else surprise

    def class_probabilities(self, X: np.ndarray, training_row: np.ndarray) -> np.ndarray | None:
        """Of `classes`, or None if the detector has no classifier."""
        return self.scorer.class_probabilities(X[:, self.columns], self.rows(training_row))

    def state(self) -> dict[str, Any]:
        """Plain arrays and JSON values."""
        return vars(self) | {
            "scorer": self.scorer.state(),
            "calibration": vars(self.calibration),
            "tests": [_with_calibration(test) for test in self.tests],
            "second": self.second and _with_calibration(self.second),
            "correction": self.correction and self.correction.state(),
        }

    @classmethod
    def restore(cls, state: dict[str, Any], scorer: Callable[[Any], BranchScorer]) -> Self:
        """The inverse of `state`, given the function that restores the detector."""
        rebuilt: dict[str, Any] = {
            "scorer": scorer(state["scorer"]),
            "calibration": Calibration(**state["calibration"]),
            "correction": state["correction"] and SamplingCorrection.restore(state["correction"]),
            "tests": [SingleTest(**_calibrated(test)) for test in state["tests"]],
            "second": state["second"] and SecondOpinion(**_calibrated(state["second"])),
        }
        return cls(**state | rebuilt)


def _with_calibration(part: SingleTest | SecondOpinion) -> dict[str, Any]:
    return vars(part) | {"calibration": vars(part.calibration)}


def _calibrated(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"calibration": Calibration(**state["calibration"])}


@dataclass(frozen=True)
class Branch:
    """A branch's cohorts.

    Attributes
    ----------
    cohorts : list of Cohort
    cohort_of_stage : ndarray of int, shape (2, stages)
        For objects without an absolute magnitude, and with one.
    transient : bool
        Whether its objects are mostly transients.
    """

    cohorts: list[Cohort]
    cohort_of_stage: np.ndarray
    transient: bool

    def split(self, values: Mapping[str, np.ndarray]) -> list[tuple[Cohort, np.ndarray]]:
        """Each cohort that any of these objects belongs to, with their rows."""
        luminous = np.isfinite(values["absolute_mag"]).astype(int)
        number = self.cohort_of_stage[luminous, stage_of(values, transient=self.transient)]
        return [(self.cohorts[n], np.flatnonzero(number == n)) for n in np.unique(number)]


class NamedColumns(dict[str, np.ndarray]):
    """A matrix's columns by name. One that it lacks is all NaN."""

    def __init__(self, X: np.ndarray, names: list[str]) -> None:
        super().__init__(zip(names, X.T, strict=True))
        self._count = len(X)

    def __missing__(self, name: str) -> np.ndarray:
        return np.full(self._count, np.nan)
