"""Detectors turn a matrix into scores; they know nothing of astronomy or files.

Higher is stranger. scikit-learn and JAX are imported only to fit, never to restore and score.
"""

from importlib import import_module
from typing import Any

_STATES = {
    "default": "DefaultScorer",
    "isolation": "IsolationScorer",
    "kernel": "KernelScorer",
    "reconstruction": "ReconstructionScorer",
    "centres": "CentreScorer",
    "external": "AbsentDetector",
    "balanced-forest": "BalancedForest",
    "hierarchical-forest": "HierarchicalForest",
}
_MODULES = {
    "base": ("Detector",),
    "classical": ("IsolationForest", "OneClassSVM"),
    "default": ("DefaultScorer",),
    "default.estimator": ("DefaultDetector",),
    "external": ("AbsentDetector",),
    "forest": ("BalancedForest", "HierarchicalForest"),
    "network_scorers": ("CentreScorer", "ReconstructionScorer"),
    "networks": (
        "AGNAutoencoder", "Autoencoder", "DeepSVDD", "MultiClassDeepSVDD", "VariationalAutoencoder"
    ),
    "registry": ("DETECTOR_NAMES", "PAPER_DETECTORS", "make_detector"),
    "scorers": ("IsolationScorer", "KernelScorer"),
}  # fmt: skip
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = ["restore", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def restore(state: dict[str, Any]) -> Any:
    """What a detector's or a forest's `state()` describes, ready to score.

    Raises
    ------
    ValueError
        If the state is of no known kind.
    """
    if state.get("kind") not in _STATES:
        raise ValueError(f"unknown kind of detector {state.get('kind')!r}")
    return __getattr__(_STATES[state["kind"]]).restore(state)
