"""The networks' layers and losses in JAX, and their export to plain arrays."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np

from oddlight.detectors.network_scorers import LOG_VARIANCE_RANGE, Network

MOMENTUM = 0.1  # of batch normalisation's running statistics
EPSILON = 1e-5

Layers = list[dict[str, Any]]
Parts = dict[str, Layers]  # "encoder" and, until an SVDD drops it, "decoder"


@dataclass(frozen=True)
class Design:
    """Everything that the compiled training loop is specialised to, apart from shapes."""

    objective: Literal["reconstruct", "variational", "contract"]
    hidden: tuple[int, ...]
    latent: int
    slopes: tuple[float, float] = (0.01, 0.01)  # below zero, in the encoder and in the decoder
    biased: bool = False  # biases would let an SVDD map everything to its centre
    bounded: bool = True
    dropout: float = 0.0
    clip_norm: float | None = None


def initial_network(design: Design, width: int, random: np.random.Generator) -> tuple[Parts, Parts]:
    """Random weights, and batch normalisation's running statistics."""
    code = design.latent * (2 if design.objective == "variational" else 1)
    sizes = {
        "encoder": (width, *design.hidden, code),
        "decoder": (design.latent, *design.hidden[::-1], width),
    }
    weights: Parts = {part: [] for part in sizes}
    statistics: Parts = {part: [] for part in sizes}
    for part, widths in sizes.items():
        for index, (n_in, n_out) in enumerate(pairwise(widths)):
            zeros, ones = np.zeros(n_out, np.float32), np.ones(n_out, np.float32)
            layer = {"weight": (random.uniform(-1, 1, (n_in, n_out)) / n_in**0.5).astype("f4")}
            is_hidden = index < len(design.hidden)
            if design.biased or (part == "decoder" and not is_hidden):
                layer["bias"] = zeros
            if is_hidden:
                statistics[part].append({"mean": zeros, "variance": ones})
                layer |= {"gain": ones} if design.biased else {}
            weights[part].append(layer)
    return weights, statistics


def _forward(
    layers: Layers, running: Layers, x: Any, slope: float, training: bool, keep: list[Any] | None
) -> tuple[Any, Layers]:
    updated = []
    for index, (layer, old) in enumerate(zip(layers[:-1], running, strict=True)):
        x = x @ layer["weight"]
        used = {"mean": x.mean(axis=0), "variance": x.var(axis=0)} if training else old
        updated.append({name: old[name] + MOMENTUM * (used[name] - old[name]) for name in old})
        scale = layer.get("gain", 1.0) / jnp.sqrt(used["variance"] + EPSILON)
        x = (x - used["mean"]) * scale + layer.get("bias", 0.0)
        x = jnp.where(x > 0, x, slope * x)
        if keep:
            x = x * keep[index]
    return x @ layers[-1]["weight"] + layers[-1].get("bias", 0.0), updated


def row_losses(
    design: Design, weights: Parts, running: Parts, batch: dict[str, Any], real: Any, training: bool
) -> tuple[Any, Any, Parts]:
    """Each row's loss and encoding, and the running statistics after this batch.

    `real` is 1 for the columns that are features, and 0 for padding.
    """
    keep: dict[str, Any] = {"encoder": None, "decoder": None}
    if training and design.dropout:
        edges = np.cumsum([*design.hidden, *design.hidden[::-1]])[:-1]
        masks = jnp.split(batch["keep"] / (1 - design.dropout), edges, axis=1)
        keep = {"encoder": masks[: len(design.hidden)], "decoder": masks[len(design.hidden) :]}
    updated = {}

    def through(part: str, x: Any, slope: float) -> Any:
        x, updated[part] = _forward(weights[part], running[part], x, slope, training, keep[part])
        return x

    code = through("encoder", batch["x"], design.slopes[0])
    if design.objective == "contract":
        return jnp.square(code - batch["centre"]).sum(axis=1), code, updated
    if design.objective == "variational":
        mean, log_variance = jnp.split(code, 2, axis=1)
        log_variance = jnp.clip(log_variance, *LOG_VARIANCE_RANGE)
        divergence = (mean**2 + jnp.exp(log_variance) - 1 - log_variance).sum(axis=1) / 2
        code = mean + jnp.exp(log_variance / 2) * batch["noise"]
    output = through("decoder", code, design.slopes[1])
    error = jnp.square((jnp.tanh(output) if design.bounded else output) - batch["x"]) @ real
    if design.objective == "variational":
        return error + divergence, code, updated
    return error / real.sum(), code, updated


def export(design: Design, weights: Parts, running: Parts, part: str, n_features: int) -> Network:
    """The encoder or the decoder for scoring: normalisation folded in, and padding cut off."""
    matrices = [np.asarray(layer["weight"]) for layer in weights[part]]
    biases = [
        np.asarray(layer.get("bias", np.zeros(layer["weight"].shape[1]))) for layer in weights[part]
    ]
    for index, seen in enumerate(running[part]):
        gain = np.asarray(weights[part][index].get("gain", 1.0))
        scale = gain / np.sqrt(np.asarray(seen["variance"]) + EPSILON)
        matrices[index] = matrices[index] * scale
        biases[index] = biases[index] - np.asarray(seen["mean"]) * scale
    if part == "encoder":
        matrices[0] = matrices[0][:n_features]
    else:
        matrices[-1], biases[-1] = matrices[-1][:, :n_features], biases[-1][:n_features]

    def numbered(arrays: list[np.ndarray]) -> dict[str, np.ndarray]:
        return {str(i): np.array(array, np.float32, order="C") for i, array in enumerate(arrays)}

    slopes = [design.slopes[part == "decoder"]] * len(design.hidden) + [1.0]
    return Network(numbered(matrices), numbered(biases), slopes)
