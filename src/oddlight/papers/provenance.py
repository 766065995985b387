"""What a result says of its own origin: its input, its paper and its detectors."""

from collections.abc import Iterable, Mapping
from typing import Any

from oddlight import __version__
from oddlight.execution.loading import LoadedInput
from oddlight.execution.options import Options
from oddlight.outputs import paths_among

FORMAT_VERSION = 1

ALERCE_PAPER = (
    "Pérez-Carrasco et al. 2023, “Alert Classification for the ALeRCE Broker System: The Anomaly "
    "Detector”, AJ 166, 151"
)
AGN_PAPER = (
    "De Bonis et al., “Feature-driven anomaly flagging in obscured active galactic nucleus light "
    "curves with autoencoders”"
)
_DETECTORS = {
    "default": "oddlight's own, in neither paper. It adds up how rare several kinds of evidence "
    "are: the distance from the nearest training objects and, with classes, the uncertainty and "
    "disagreement of classifiers.",
    "iforest": "Isolation forest: how few random splits of the features set an object apart.",
    "ocsvm": "One-class support vector machine: how far an object lies outside a smooth boundary "
    "around the training objects.",
    "ae": "Autoencoder: a network squeezes the features through a narrow layer and rebuilds them; "
    "the score is its error.",
    "vae": "Variational autoencoder: an autoencoder whose narrow layer is a distribution; the "
    "score is its error over ten draws.",
    "deep-svdd": "Deep support vector data description: a network maps the training objects near "
    "one centre; the score is the squared distance from it.",
    "mcdsvdd": "Multi-class Deep SVDD, the ALeRCE paper's own method: one centre for each training "
    "class; the score is the squared distance from the nearest.",
    "alerce": "The ALeRCE paper's final choice: an autoencoder for stochastic sources, and a "
    "multi-class Deep SVDD for the rest.",
    "agn-ae": "The AGN paper's autoencoder: a network squeezes the standardised features through "
    "ten numbers and rebuilds them; the score is its mean squared error.",
}
_INPUTS = {"input": "Input", "labels": "Labels", "catalog": "Catalogue", "curves": "Light curves"}


def describe_detectors(names: Iterable[str]) -> dict[str, str]:
    """A sentence on each detector."""
    given = "An estimator given in Python, on scaled features. A higher score is stranger."
    return {name: _DETECTORS.get(name, given) for name in names}


def manifest(
    loaded: LoadedInput, options: Options, settings: Mapping[str, Any], **tables: Any
) -> dict[str, Any]:
    """The facts that every result's manifest starts with.

    `settings` are the verb's own options, and `tables` its other inputs, such as `labels`.
    """
    named = {"input": loaded.parts.name}
    for role, given in {**tables, "catalog": options.catalog}.items():
        if given is not None:
            named[role] = ", ".join(map(str, paths_among(given)[:3])) or "a table in memory"
    measuring = {name: getattr(options, name) for name in ("photometry", "period_range", "bands")}
    feature_set = loaded.recipe.feature_set if loaded.recipe else options.feature_set
    return {
        "format_version": FORMAT_VERSION,
        "oddlight": __version__,
        "inputs": named,
        "measured": loaded.recipe is not None,
        "options": {**settings, "feature_set": feature_set, **measuring},
        "dropped": loaded.parts.dropped,
    }


def describe_origin(info: Mapping[str, Any], paper: str) -> dict[str, str]:
    """The lines that open a report, from its manifest."""
    lines = {_INPUTS[role]: name for role, name in info["inputs"].items()}
    lines["Input"] += " (light curves)" if info["measured"] else " (a feature table)"
    options = (
        f"{name.replace('_', ' ')}: {_option_text(value)}"
        for name, value in info["options"].items()
        if value or name == "seed"
    )
    return lines | {"Method": paper, "Options": "; ".join(options)}


def _option_text(value: object) -> str:
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
