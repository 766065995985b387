"""The one training loop of every network. JAX runs it on a GPU when it finds one.

Batches and noise are drawn by NumPy, and columns are padded, so that the compiled loop does not
depend on the number of objects or classes, and seldom on the number of features.
"""

import logging
import math
import os
import threading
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
_starting = threading.Lock()

COLUMN_PADDING = 16
VALIDATION_SHARE = 0.1
MOST_VALIDATED = 2048
VALIDATION_BATCH = 256
DIVERGED_GROWTH = 2  # of the validation loss, over that before training
RETRIES = 3  # after a diverged loss, each at a tenth of the learning rate
COLLAPSED_VARIANCE = 1e-5  # of the validation encodings, relative to the autoencoder's

Ending = Literal["converged", "step limit", "collapsed", "diverged"]


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a network is trained."""

    learning_rate: float
    batch_size: int
    max_steps: int
    steps_per_check: int  # of the validation loss
    patience: int  # checks without a gain
    weight_decay: float = 0.0
    smallest_gain: float = 1e-3  # a relative fall below this does not renew patience
    starting_rate: float | None = None  # falls to `learning_rate` along half a cosine

    def rates_from(self, step: int) -> np.ndarray:
        """The learning rate of each step up to the next check."""
        done = np.minimum((step + np.arange(self.steps_per_check)) / self.max_steps, 1)
        excess = max((self.starting_rate or 0) - self.learning_rate, 0)
        return self.learning_rate + excess * (1 + np.cos(np.pi * done)) / 2


class TrainedNetwork(NamedTuple):
    """The network with the lowest validation loss, and how training went."""

    weights: Parts
    running: Parts
    losses: list[float]  # of the validation rows: before training, then at each check
    ending: Ending


class TrainingSet:
    """The normal objects: some for validation, and the rest drawn evenly by class.

    The last `n_validation` rows validate. If that is 0, a tenth of each class does.
    """

    def __init__(
        self, X: np.ndarray, classes: np.ndarray, seed: int, n_validation: int = 0
    ) -> None:
        padding = -X.shape[1] % COLUMN_PADDING
        self.X = np.pad(X, ((0, 0), (0, padding)))
        self.real = np.pad(np.ones(X.shape[1], np.float32), (0, padding))
        self.classes = classes
        random = np.random.default_rng([seed, 0])
        offered = classes[: len(X) - n_validation]
        share = 0 if n_validation else min(VALIDATION_SHARE, MOST_VALIDATED / len(X))
        members = [random.permutation(np.flatnonzero(offered == c)) for c in np.unique(offered)]
        self.learned = np.concatenate([rows[int(share * len(rows)) :] for rows in members])
        spared = [rows[: int(share * len(rows))] for rows in members]
        validation = np.concatenate([*spared, np.arange(len(offered), len(X))])
        # Too few to spare any: the loss on the training rows still shows a divergence.
        self.validation = validation if len(validation) > 1 else self.learned
        self._sizes = np.bincount(classes[self.learned])

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        chosen = random.integers(len(self._sizes), size=shape)
        starts = np.cumsum(self._sizes) - self._sizes
        return self.learned[starts[chosen] + random.integers(self._sizes[chosen])]


def _start_jax() -> None:
    """Give XLA one CPU thread, unless the user has chosen otherwise or JAX has already started.

    Its sums follow the number of threads, and training magnifies their rounding into other scores.
    """
    with _starting:
        if "PJRT_NPROC" not in os.environ:
            os.environ["PJRT_NPROC"] = "1"
            try:
                jax.devices()
            finally:
                os.environ.pop("PJRT_NPROC", None)


def train(
    design: Design,
    network: tuple[Parts, Parts],
    objects: TrainingSet,
    schedule: Schedule,
    random: np.random.Generator,
    centres: np.ndarray | None = None,
) -> TrainedNetwork:
    """Run Adam until the validation loss stops falling. `centres` has one row for each class."""
    _start_jax()

    def batch_of(rows: np.ndarray) -> dict[str, np.ndarray]:
        batch = {"x": objects.X[rows]}
        if centres is not None:
            batch["centre"] = centres[objects.classes[rows]]
        if design.objective == "variational":
            batch["noise"] = random.standard_normal((*rows.shape, design.latent), np.float32)
        if design.dropout:
            units = (*rows.shape, 2 * sum(design.hidden))
            words = random.bit_generator.random_raw(math.prod(units) // 8 + 1)  # `bytes` is slower
            drawn = words.view(np.uint8)[: math.prod(units)].reshape(units)
            batch["keep"] = drawn >= round(256 * design.dropout)
        return batch

    n_held = len(objects.validation)
    padded = np.resize(objects.validation, (-(-n_held // VALIDATION_BATCH), VALIDATION_BATCH))
    held_batches = [batch_of(rows) for rows in padded]
    held_classes = objects.classes[objects.validation]
    evenly = 1 / np.bincount(held_classes)[held_classes]

    def validate(network: tuple[Parts, Parts]) -> tuple[float, float]:
        """The validation loss, and the variance of the encodings."""
        results = [_evaluate(design, *network, batch, objects.real) for batch in held_batches]
        losses, codes = (np.concatenate(part)[:n_held] for part in zip(*results, strict=True))
        with np.errstate(all="ignore"):
            return float(np.average(losses, weights=evenly)), float(codes.var(axis=0).sum())

    def fresh_optimiser(weights: Parts) -> Any:
        shapes = jax.eval_shape(_optimiser(design).init, weights)
        return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)

    best, moments = network, fresh_optimiser(network[0])
    lowest, first_variance = validate(network)
    losses, stale, retries = [lowest], 0, 0
    ending: Ending = "step limit"
    shape = schedule.steps_per_check, schedule.batch_size
    batches = batch_of(objects.draw(shape, random))
    while (step := (len(losses) - 1) * schedule.steps_per_check) < schedule.max_steps:
        rates = (schedule.rates_from(step) / 10**retries).astype(np.float32)
        settings = (objects.real, rates, np.float32(schedule.weight_decay))
        network, moments = _steps(design, network, moments, batches, *settings)
        batches = batch_of(objects.draw(shape, random))  # while JAX works on the last
        loss, variance = validate(network)
        if not (np.isfinite(loss) and loss <= DIVERGED_GROWTH * losses[0]):
            if retries == RETRIES:
                ending = "diverged"
                break
            network, moments = best, fresh_optimiser(best[0])
            retries += 1
            continue
        losses.append(loss)
        if design.objective == "contract" and variance < COLLAPSED_VARIANCE * first_variance:
            ending = "collapsed"
            log.warning("The SVDD began to map every object to one point; it was stopped before.")
            break
        stale = 0 if loss < lowest * (1 - schedule.smallest_gain) else stale + 1
        if loss < lowest:
            best, lowest = network, loss
        if stale == schedule.patience:
            ending = "converged"
            break
    # A loss that even the gentlest rate raises had nothing to gain; an infinite one is a fault.
    if ending == "diverged" and not (np.isfinite(loss) or lowest < losses[0]):
        raise OddlightError("the network's loss diverged: are the features scaled?")
    weights, running = jax.tree.map(np.asarray, best)
    return TrainedNetwork(weights, running, losses, ending)


def _optimiser(design: Design) -> Any:
    clip = optax.clip_by_global_norm(design.clip_norm) if design.clip_norm else optax.identity()
    return optax.chain(clip, optax.scale_by_adam())


@partial(jax.jit, static_argnums=0)
def _evaluate(design: Design, weights: Parts, running: Parts, batch: Any, real: Any) -> Any:
    return row_losses(design, weights, running, batch, real, training=False)[:2]


@partial(jax.jit, static_argnums=0)
def _steps(
    design: Design, network: Any, moments: Any, batches: Any, real: Any, rates: Any, decay: Any
) -> Any:
    def loss(weights: Parts, running: Parts, batch: Any) -> Any:
        losses, _, running = row_losses(design, weights, running, batch, real, training=True)
        return jnp.mean(losses), running

    def step(carried: Any, given: Any) -> Any:
        ((weights, running), moments), (batch, rate) = carried, given
        gradient, running = jax.grad(loss, has_aux=True)(weights, running, batch)
        if design.objective == "contract":
            gradient = jax.tree.map(lambda g, w: g + decay * w, gradient, weights)
        direction, moments = _optimiser(design).update(gradient, moments)
        weights = jax.tree.map(lambda w, d: w - rate * d, weights, direction)
        return ((weights, running), moments), None

    return jax.lax.scan(step, (network, moments), (batches, rates))[0]
