"""The one training loop of every network. JAX runs it on a GPU when it finds one.

Batches and noise are drawn by NumPy, and columns are padded, so that the compiled loop does not
depend on the number of objects or classes, and seldom on the number of features.
"""

import logging
import os
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from oddlight.detectors.layers import Design, Parts, row_losses
from oddlight.errors import OddlightError

log = logging.getLogger("oddlight")

COLUMN_PADDING = 16
HELD_BACK_SHARE = 0.1
MOST_HELD_BACK = 2048
VALIDATION_BATCH = 256
SMALLEST_IMPROVEMENT = 1e-3  # a relative gain below this does not renew patience
DIVERGED_GROWTH = 2  # of the held-back loss, over that before training
RETRIES = 3  # after a diverged loss, each at a tenth of the learning rate
COLLAPSED_VARIANCE = 1e-5  # of the held-back encodings, relative to the autoencoder's

Ending = Literal["converged", "step limit", "collapsed", "diverged"]


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    batch_size: int
    max_steps: int
    steps_per_check: int
    patience: int
    weight_decay: float = 0.0


class Trained(NamedTuple):
    """The network with the lowest held-back loss, and how training went."""

    weights: Parts
    running: Parts
    losses: list[float]  # held back: before training, then at each check
    ending: Ending


class Objects:
    """The normal objects: some held back for stopping, and the rest drawn evenly by class."""

    def __init__(self, X: np.ndarray, classes: np.ndarray, seed: int) -> None:
        padding = -X.shape[1] % COLUMN_PADDING
        self.X = np.pad(X, ((0, 0), (0, padding)))
        self.real = np.pad(np.ones(X.shape[1], np.float32), (0, padding))
        self.classes = classes
        random = np.random.default_rng([seed, 0])
        share = min(HELD_BACK_SHARE, MOST_HELD_BACK / len(X))
        members = [random.permutation(np.flatnonzero(classes == c)) for c in np.unique(classes)]
        held_back = np.concatenate([rows[: int(share * len(rows))] for rows in members])
        self.learned = np.concatenate([rows[int(share * len(rows)) :] for rows in members])
        # Too few to spare any: the loss on the training rows still shows a divergence.
        self.held_back = held_back if len(held_back) > 1 else self.learned
        self._sizes = np.bincount(classes[self.learned])

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        chosen = random.integers(len(self._sizes), size=shape)
        starts = np.cumsum(self._sizes) - self._sizes
        return self.learned[starts[chosen] + random.integers(self._sizes[chosen])]


def _start_jax() -> None:
    """Give XLA one CPU thread, unless the user has chosen otherwise or JAX has already started.

    Its sums follow the number of threads, and training magnifies their rounding into other scores.
    """
    if "PJRT_NPROC" not in os.environ:
        os.environ["PJRT_NPROC"] = "1"
        try:
            jax.devices()
        finally:
            os.environ.pop("PJRT_NPROC", None)


def train(
    design: Design,
    network: tuple[Parts, Parts],
    objects: Objects,
    schedule: Schedule,
    random: np.random.Generator,
    centres: np.ndarray | None = None,
) -> Trained:
    """Run Adam until the held-back loss stops falling. `centres` has one row for each class."""
    _start_jax()

    def batch_of(rows: np.ndarray) -> dict[str, np.ndarray]:
        batch = {"x": objects.X[rows]}
        if centres is not None:
            batch["centre"] = centres[objects.classes[rows]]
        if design.objective == "variational":
            batch["noise"] = random.standard_normal((*rows.shape, design.latent), np.float32)
        if design.dropout:
            units = (*rows.shape, 2 * sum(design.hidden))
            drawn = np.frombuffer(random.bytes(int(np.prod(units))), np.uint8).reshape(units)
            batch["keep"] = drawn >= round(256 * design.dropout)
        return batch

    n_held = len(objects.held_back)
    padded = np.resize(objects.held_back, (-(-n_held // VALIDATION_BATCH), VALIDATION_BATCH))
    held_batches = [batch_of(rows) for rows in padded]
    held_classes = objects.classes[objects.held_back]
    evenly = 1 / np.bincount(held_classes)[held_classes]

    def validate(network: tuple[Parts, Parts]) -> tuple[float, float]:
        """The held-back loss, and the variance of the encodings."""
        results = [_evaluate(design, *network, batch, objects.real) for batch in held_batches]
        losses, codes = (np.concatenate(part)[:n_held] for part in zip(*results, strict=True))
        with np.errstate(all="ignore"):
            return float(np.average(losses, weights=evenly)), float(codes.var(axis=0).sum())

    def fresh_optimiser(weights: Parts) -> Any:
        shapes = jax.eval_shape(_optimiser(design).init, weights)
        return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)

    best, moments = network, fresh_optimiser(network[0])
    lowest, first_variance = validate(network)
    losses, rate, stale, retries = [lowest], schedule.learning_rate, 0, 0
    ending: Ending = "step limit"
    shape = schedule.steps_per_check, schedule.batch_size
    batches = batch_of(objects.draw(shape, random))
    while (len(losses) - 1) * schedule.steps_per_check < schedule.max_steps:
        settings = (objects.real, np.float32(rate), np.float32(schedule.weight_decay))
        network, moments = _steps(design, network, moments, batches, *settings)
        batches = batch_of(objects.draw(shape, random))  # while JAX works on the last
        loss, variance = validate(network)
        if not (np.isfinite(loss) and loss <= DIVERGED_GROWTH * losses[0]):
            if retries == RETRIES:
                ending = "diverged"
                break
            network, moments = best, fresh_optimiser(best[0])
            rate, retries = rate / 10, retries + 1
            continue
        losses.append(loss)
        if design.objective == "contract" and variance < COLLAPSED_VARIANCE * first_variance:
            ending = "collapsed"
            log.warning("The SVDD began to map every object to one point; it was stopped before.")
            break
        stale = 0 if loss < lowest * (1 - SMALLEST_IMPROVEMENT) else stale + 1
        if loss < lowest:
            best, lowest = network, loss
        if stale == schedule.patience:
            ending = "converged"
            break
    # A loss that even the gentlest rate raises had nothing to gain; an infinite one is a fault.
    if ending == "diverged" and not (np.isfinite(loss) or lowest < losses[0]):
        raise OddlightError("the network's loss diverged: are the features scaled?")
    weights, running = jax.tree.map(np.asarray, best)
    return Trained(weights, running, losses, ending)


def _optimiser(design: Design) -> Any:
    clip = optax.clip_by_global_norm(design.clip_norm) if design.clip_norm else optax.identity()
    return optax.chain(clip, optax.scale_by_adam())


@partial(jax.jit, static_argnums=0)
def _evaluate(design: Design, weights: Parts, running: Parts, batch: Any, real: Any) -> Any:
    return row_losses(design, weights, running, batch, real, training=False)[:2]


@partial(jax.jit, static_argnums=0)
def _steps(
    design: Design, network: Any, moments: Any, batches: Any, real: Any, rate: Any, decay: Any
) -> Any:
    def loss(weights: Parts, running: Parts, batch: Any) -> Any:
        losses, _, running = row_losses(design, weights, running, batch, real, training=True)
        return jnp.mean(losses), running

    def step(carried: Any, batch: Any) -> Any:
        (weights, running), moments = carried
        gradient, running = jax.grad(loss, has_aux=True)(weights, running, batch)
        if design.objective == "contract":
            gradient = jax.tree.map(lambda g, w: g + decay * w, gradient, weights)
        direction, moments = _optimiser(design).update(gradient, moments)
        weights = jax.tree.map(lambda w, d: w - rate * d, weights, direction)
        return ((weights, running), moments), None

    return jax.lax.scan(step, (network, moments), batches)[0]
