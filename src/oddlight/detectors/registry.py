"""The one list of detectors, and the one interface through which a model uses any of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from oddlight import detectors
from oddlight.detectors.default import DefaultScorer
from oddlight.detectors.external import ExternalDetector, estimator_name
from oddlight.detectors.folds import FoldedScorer, ScaledScorer
from oddlight.detectors.scaling import Method
from oddlight.errors import OddlightError

PAPER_DETECTORS = ("iforest", "ocsvm", "ae", "vae", "deep-svdd", "mcdsvdd")

# The ALeRCE paper's settings for each branch, where they differ from the estimators' defaults.
_BRANCH_SETTINGS: dict[str | None, dict[str, Any]] = {
    "Transient": {"latent": 32, "learning_rate": 5e-4},
    "Stochastic": {"learning_rate": 5e-3},
}


class BranchScorer(Protocol):
    """A fitted detector with its scaling. It takes unscaled rows, with NaN for gaps."""

    def score_matrix(self, X: np.ndarray, training_row: np.ndarray) -> np.ndarray:
        """Raw scores. A row that is training row `training_row[i] >= 0` is scored without it."""

    def class_probabilities(self, X: np.ndarray, training_row: np.ndarray) -> np.ndarray | None:
        """Of the training classes in alphabetical order, or None if it has no classifier."""

    @property
    def feature_weights(self) -> np.ndarray | None:
        """How much each feature counts, or None if all count alike."""

    def state(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class DetectorKind(ABC):
    """How to fit and restore one detector."""

    name: str
    scaling: Method = "quantile"  # of the rows that its estimator takes
    classifies: bool = field(default=False, kw_only=True)  # its scorers have class probabilities
    storable: bool = field(default=True, kw_only=True)  # its state is plain arrays

    @abstractmethod
    def estimator(self, branch: str | None, seed: int) -> Any:
        """An unfitted scikit-learn estimator whose `score_samples` is higher for stranger rows."""

    @abstractmethod
    def fit(
        self,
        X: np.ndarray,
        labels: np.ndarray | None,
        *,
        branch: str | None,
        seed: int,
        out_of_fold: bool = True,
    ) -> BranchScorer:
        """Learn from unscaled rows. Without `out_of_fold`, only new rows need be scored fairly."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> BranchScorer: ...


class _Default(DetectorKind):
    """It scales rows and leaves training objects out by itself, and loads no scikit-learn."""

    def estimator(self, branch: str | None, seed: int) -> Any:
        return detectors.DefaultDetector(seed=seed)

    def fit(self, X: np.ndarray, labels: np.ndarray | None, *, seed: int, **_: Any) -> BranchScorer:
        return DefaultScorer.fit(X, labels, seed)

    def restore(self, state: dict[str, Any]) -> BranchScorer:
        return DefaultScorer.restore(state)


@dataclass(frozen=True)
class _Scaled(DetectorKind):
    """An estimator of finite, scaled rows, which is fitted once for each fold."""

    def estimator(self, branch: str | None, seed: int) -> Any:
        return detectors.make_detector(self.name, branch=branch, seed=seed)

    def fit(
        self,
        X: np.ndarray,
        labels: np.ndarray | None,
        *,
        branch: str | None,
        seed: int,
        out_of_fold: bool = True,
    ) -> BranchScorer:
        def fit_once(rows: np.ndarray, known: np.ndarray | None, seed: int) -> ScaledScorer:
            return ScaledScorer.fit(rows, known, self.estimator(branch, seed), self.scaling)

        return (
            FoldedScorer.fit(X, labels, fit_once, seed)
            if out_of_fold
            else fit_once(X, labels, seed)
        )

    def restore(self, state: dict[str, Any]) -> BranchScorer:
        return FoldedScorer.restore(state)


@dataclass(frozen=True)
class _Given(_Scaled):
    """The user's own estimator."""

    template: Any = None

    def estimator(self, branch: str | None, seed: int) -> Any:
        from sklearn.base import clone

        estimator = clone(self.template)
        if self.storable:
            return estimator.set_params(seed=(estimator.seed + seed) % 2**31)
        return ExternalDetector(estimator, seed)


_ESTIMATORS = {
    "default": "DefaultDetector",
    "iforest": "IsolationForest",
    "ocsvm": "OneClassSVM",
    "ae": "Autoencoder",
    "vae": "VariationalAutoencoder",
    "deep-svdd": "DeepSVDD",
    "mcdsvdd": "MultiClassDeepSVDD",
    "agn-ae": "AGNAutoencoder",
}
_KINDS = {
    kind.name: kind
    for kind in (
        _Default("default", "normal", classifies=True),
        *map(_Scaled, ("alerce", *PAPER_DETECTORS)),
        _Scaled("agn-ae", "standard"),
    )
}
DETECTOR_NAMES = tuple(_KINDS)


def detector_kind(detector: Any) -> DetectorKind:
    """Look up a detector's name, or take a scikit-learn or PyOD estimator.

    Raises
    ------
    OddlightError
        If the name is unknown, or the estimator cannot score new rows.
    """
    if isinstance(detector, DetectorKind):
        return detector
    if isinstance(detector, str):
        if detector not in _KINDS:
            raise OddlightError(
                f"no detector is called {detector!r}; choose from {', '.join(DETECTOR_NAMES)}"
            )
        return _KINDS[detector]
    if isinstance(detector, detectors.DefaultDetector):
        return _KINDS["default"]
    if isinstance(detector, detectors.Detector):
        scaling: Method = "standard" if type(detector).__name__ == "AGNAutoencoder" else "quantile"
        return _Given(estimator_name(detector), scaling, detector)
    ExternalDetector.check(detector)
    return _Given(estimator_name(detector), "normal", detector, storable=False)


def stored_kind(name: str) -> DetectorKind:
    """The kind that restores what a model file calls `name`."""
    return _KINDS.get(name) or _Scaled(name)


def make_detector(name: str, *, branch: str | None = None, seed: int = 0) -> Any:
    """An unfitted scikit-learn estimator, with the papers' settings for `branch`.

    Parameters
    ----------
    name
        One of `DETECTOR_NAMES`. "alerce" is that paper's final choice: the autoencoder for
        "Stochastic", otherwise MCDSVDD.
    branch
        "Transient", "Stochastic" or "Periodic".
    seed
        The seed of every random draw.

    Raises
    ------
    OddlightError
        If no detector has this name.

    Examples
    --------
    >>> make_detector("iforest", seed=3)
    IsolationForest(seed=3)
    """
    if detector_kind(name).name == "alerce":
        name = "ae" if branch == "Stochastic" else "mcdsvdd"
    is_alerce_network = name in ("ae", "vae", "deep-svdd", "mcdsvdd")
    settings = _BRANCH_SETTINGS.get(branch, {}) if is_alerce_network else {}
    return getattr(detectors, _ESTIMATORS[name])(seed=seed, **settings)
