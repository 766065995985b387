"""Adding up the evidence into one score."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from oddlight.detectors.calibration import Calibration
from oddlight.detectors.default.evidence import ClassEvidence, FieldEvidence
from oddlight.detectors.scaling import Scaler

_FLAGGED_SHARE, _CLASS_SHARE = 0.05, 0.07  # of all objects, and the most of any one class
_MIN_CLASS_SIZE = 15  # objects: a smaller class has no measurable share
_WEIGHT = 1.8  # of each kind of evidence's -log10 p; tuned weights did no better than equal ones
# Without labels, only the last kind sees a group of like rarities, so it must outweigh the others.
_FIELD_WEIGHTS = [1.0, 1.0, 3.0]
_BEYOND_WEIGHT = 3.0  # for each standard deviation beyond every training object
_BEYOND_MARGIN = 0.5  # standard deviations that a new normal object may well go beyond
_RECOVERY = 0.15  # of a class's lowering: the range of scores over which it fades out


@dataclass(frozen=True)
class DefaultScorer:
    """The default detector, fitted: a `BranchScorer` of unscaled rows with NaN for gaps."""

    scaler: Scaler
    evidence: ClassEvidence | FieldEvidence
    calibrations: list[Calibration]  # for each kind of evidence
    weights: list[float]  # those of a model of format 1 are unequal
    extremes: np.ndarray  # of each scaled feature: lowest, next lowest, next highest, highest
    extreme_rows: np.ndarray  # the training rows of the lowest and the highest
    class_limits: np.ndarray  # per class: scores, and how far each is lowered

    @classmethod
    def fit(
        cls, X: np.ndarray, labels: np.ndarray | None, seed: int, *, compact: bool = False
    ) -> Self:
        """Learn from unscaled rows. A `compact` one has fewer trees, for a smaller file."""
        scaler = Scaler.fit(X, "normal")
        gapped = scaler.transform(X, fill=False)
        scaled = scaler.fill(gapped)
        coverage, everyone = np.isfinite(X).mean(axis=0), np.arange(len(X))
        evidence: ClassEvidence | FieldEvidence
        if labels is None or len(set(labels)) == 1:
            evidence = FieldEvidence.fit(scaled, coverage)
        else:
            label = np.unique(labels, return_inverse=True)[1]
            evidence = ClassEvidence.fit(scaled, coverage, label, seed, compact)
        measured, predicted = evidence.measure(scaled, everyone)
        calibrations = [Calibration.fit(values) for values in measured.values()]
        weights = (
            [_WEIGHT] * len(measured) if isinstance(evidence, ClassEvidence) else _FIELD_WEIGHTS
        )
        extremes = np.sort(scaled, axis=0)[[0, 1 % len(X), -2 % len(X), -1]]
        holders = np.array([scaled.argmin(axis=0), scaled.argmax(axis=0)])
        unlimited = cls(
            scaler, evidence, calibrations, weights, extremes, holders, np.empty((0, 2, 3))
        )
        if isinstance(evidence, FieldEvidence):
            return unlimited
        total = unlimited._total(measured, gapped, everyone)
        limits = _class_limits(total, predicted, len(evidence.class_spacing))
        return replace(unlimited, class_limits=limits)

    def score_matrix(self, X: np.ndarray, training_row: np.ndarray) -> np.ndarray:
        """Raw scores. A row that is training row `training_row[i] >= 0` is scored without it."""
        gapped = self.scaler.transform(X, fill=False)
        measured, predicted = self.evidence.measure(self.scaler.fill(gapped), training_row)
        total = self._total(measured, gapped, training_row)
        for index, (knots, lowering) in enumerate(self.class_limits):
            total[predicted == index] -= np.interp(total[predicted == index], knots, lowering)
        return total

    def score_samples(self, X: Any) -> np.ndarray:
        """One score for each new row; higher is stranger."""
        X = np.asarray(X, float)  # an energy in erg overflows single precision
        if X.shape[1:] != self.feature_weights.shape:
            raise ValueError(
                f"expected rows of {len(self.feature_weights)} features, got {X.shape}"
            )
        return self.score_matrix(X, np.full(len(X), -1))

    @property
    def feature_weights(self) -> np.ndarray:
        """How much each feature counts."""
        return self.evidence.weights

    def class_probabilities(self, X: np.ndarray, training_row: np.ndarray) -> np.ndarray:
        """Of the branch's classes, in alphabetical order."""
        if isinstance(self.evidence, FieldEvidence):
            return np.ones((len(X), 1))
        return self.evidence.probabilities(self.scaler.transform(X), training_row)

    def _total(
        self, measured: dict[str, np.ndarray], gapped: np.ndarray, training_row: np.ndarray
    ) -> np.ndarray:
        terms = zip(self.weights, self.calibrations, measured.values(), strict=True)
        surprise = sum(weight * calibrate(values) for weight, calibrate, values in terms)
        # A feature that tells no known classes apart has no weight above, yet may be what is new.
        lowest, next_lowest, next_highest, highest = self.extremes
        low = np.where(self.extreme_rows[0] == training_row[:, None], next_lowest, lowest)
        high = np.where(self.extreme_rows[1] == training_row[:, None], next_highest, highest)
        beyond = np.nan_to_num(np.maximum(low - gapped, gapped - high)).max(axis=1)
        return surprise + _BEYOND_WEIGHT * np.maximum(beyond.astype(float) - _BEYOND_MARGIN, 0)

    def state(self) -> dict[str, Any]:
        return vars(self) | {
            "kind": "default",
            "scaler": vars(self.scaler),
            "evidence": self.evidence.state(),
            "calibrations": [vars(each) for each in self.calibrations],
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        labelled = "forests" in state["evidence"]
        return cls(
            Scaler(**state["scaler"]),
            (ClassEvidence.restore if labelled else FieldEvidence.restore)(state["evidence"]),
            [Calibration(**each) for each in state["calibrations"]],
            state["weights"],
            state["extremes"],
            state["extreme_rows"],
            state["class_limits"],
        )


def _class_limits(total: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """How far to lower each class's scores, so that none is flagged far more often than the rest.

    The lowering peaks at the flagging threshold and fades on both sides: the order within a class
    stays, and the very strangest objects compete across classes as they are.
    """
    own_threshold, allowed = np.full(n_classes, -np.inf), np.ones(len(total), bool)
    for index in np.flatnonzero(np.bincount(predicted) >= _MIN_CLASS_SIZE):
        member = predicted == index
        own_threshold[index] = np.quantile(total[member], 1 - _CLASS_SHARE)
        allowed[member] = total[member] >= own_threshold[index]
    threshold = np.quantile(np.where(allowed, total, total.min()), 1 - _FLAGGED_SHARE)
    start = min(np.quantile(total, 0.8), threshold - 0.1)
    peak = np.maximum(own_threshold, threshold)
    lowering, zero = peak - threshold, np.zeros(n_classes)
    knots = np.column_stack([zero + start, peak, peak + _RECOVERY * lowering + 1e-6])
    return np.stack([knots, np.column_stack([zero, lowering, zero])], axis=1)
