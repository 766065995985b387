"""Detectors turn a matrix into scores; they know nothing of astronomy or files.

Higher is stranger. scikit-learn and JAX are imported only to fit, never to restore and score.
"""

from importlib import import_module
from typing import Any

from oddlight.errors import OddlightError

_ESTIMATORS = {
    "iforest": "IsolationForest",
    "ocsvm": "OneClassSVM",
    "ae": "Autoencoder",
    "vae": "VariationalAutoencoder",
    "deep-svdd": "DeepSVDD",
    "mcdsvdd": "MultiClassDeepSVDD",
    "agn-ae": "AGNAutoencoder",
}
_STATES = {
    "isolation": "IsolationScorer",
    "kernel": "KernelScorer",
    "reconstruction": "ReconstructionScorer",
    "centres": "CentreScorer",
    "balanced-forest": "BalancedForest",
    "hierarchical-forest": "HierarchicalForest",
}
_MODULES = {
    "classical": ("IsolationForest", "OneClassSVM"),
    "forest": ("BalancedForest", "HierarchicalForest"),
    "network_scorers": ("CentreScorer", "ReconstructionScorer"),
    "networks": (
        "AGNAutoencoder", "Autoencoder", "DeepSVDD", "MultiClassDeepSVDD", "VariationalAutoencoder"
    ),
    "scorers": ("IsolationScorer", "KernelScorer"),
}  # fmt: skip
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

PAPER_DETECTORS = ("iforest", "ocsvm", "ae", "vae", "deep-svdd", "mcdsvdd")
DETECTOR_NAMES = ("alerce", *_ESTIMATORS)

# The ALeRCE paper's settings for each branch, where they differ from the estimators' defaults.
_BRANCH_SETTINGS: dict[str | None, dict[str, Any]] = {
    "Transient": {"latent": 32, "learning_rate": 5e-4},
    "Stochastic": {"learning_rate": 5e-3},
}

__all__ = ["DETECTOR_NAMES", "PAPER_DETECTORS", "make_detector", "restore", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def make_detector(name: str, *, branch: str | None = None, seed: int = 0) -> Any:
    """An unfitted scikit-learn estimator, with the papers' settings for `branch`.

    "alerce" is that paper's final choice: the autoencoder for "Stochastic", otherwise MCDSVDD.

    Examples
    --------
    >>> make_detector("iforest", seed=3)
    IsolationForest(seed=3)
    """
    if name == "alerce":
        name = "ae" if branch == "Stochastic" else "mcdsvdd"
    if name not in _ESTIMATORS:
        raise OddlightError(f"unknown detector {name!r}: choose from {', '.join(DETECTOR_NAMES)}")
    is_alerce_network = name in ("ae", "vae", "deep-svdd", "mcdsvdd")
    settings = _BRANCH_SETTINGS.get(branch, {}) if is_alerce_network else {}
    return __getattr__(_ESTIMATORS[name])(seed=seed, **settings)


def restore(state: dict[str, Any]) -> Any:
    """What a detector's or a forest's `state()` describes, ready to score."""
    if state.get("kind") not in _STATES:
        raise ValueError(f"unknown kind of detector {state.get('kind')!r}")
    return __getattr__(_STATES[state["kind"]]).restore(state)
