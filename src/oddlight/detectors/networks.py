"""The neural detectors: autoencoders, and the SVDDs that start from one.

After fitting, `validation_losses_` has the held-back loss at each check and `ending_` says why
training stopped.
"""

import hashlib
from dataclasses import replace

import numpy as np

from oddlight.detectors.base import Detector
from oddlight.detectors.layers import Design, export, initial_network
from oddlight.detectors.network_scorers import CentreScorer, ReconstructionScorer
from oddlight.detectors.scorers import Scorer
from oddlight.detectors.sharing import shared
from oddlight.detectors.training import Objects, Schedule, Trained, train

SMALL_BATCH, PAPER_BATCH = 128, 1024
FEWEST_STEPS = 600
EPOCHS = 20
VAE_DRAWS = 10
SMALLEST_CENTRE = 0.01  # a centre at zero would be reached by zero weights


def _train_autoencoder(design: Design, objects: Objects, schedule: Schedule, seed: int) -> Trained:
    def fit() -> Trained:
        random = np.random.default_rng([seed, 1])
        network = initial_network(design, objects.X.shape[1], random)
        return train(design, network, objects, schedule, random)

    data = b"".join(part.tobytes() for part in (objects.X, objects.real, objects.classes))
    return shared((design, schedule, seed, hashlib.sha256(data).digest()), fit)


class Autoencoder(Detector):
    """Strange rows are those that a network cannot rebuild from a narrow layer.

    The ALeRCE paper's design: batch normalisation and leaky ReLU after each `hidden` layer, a
    linear latent layer, and a mirrored decoder ending in tanh. Batches are class-balanced.

    Parameters
    ----------
    batch_size
        By default the paper's 1,024 for over 30,720 objects, and 128 for fewer.
    max_steps
        By default 20 passes over the objects, and at least 600 steps.
    patience
        Checks of the held-back loss, 50 steps apart, that may pass without a gain.
    """

    def __init__(
        self,
        *,
        hidden: tuple[int, ...] = (512, 256, 128),
        latent: int = 64,
        learning_rate: float = 1e-3,
        batch_size: int | None = None,
        max_steps: int | None = None,
        patience: int = 3,
        seed: int = 0,
    ) -> None:
        self.hidden = hidden
        self.latent = latent
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.patience = patience
        self.seed = seed

    def _design(self) -> Design:
        return Design("reconstruct", tuple(self.hidden), self.latent)

    def _schedule(self, n_objects: int) -> Schedule:
        is_large = n_objects * EPOCHS > FEWEST_STEPS * PAPER_BATCH
        batch_size = self.batch_size or (PAPER_BATCH if is_large else SMALL_BATCH)
        max_steps = self.max_steps or max(FEWEST_STEPS, n_objects * EPOCHS // batch_size)
        return Schedule(self.learning_rate, batch_size, max_steps, 50, self.patience)

    def _fit(self, X: np.ndarray, classes: np.ndarray) -> Scorer:
        design, objects = self._design(), Objects(X, classes, self.seed)
        trained = _train_autoencoder(design, objects, self._schedule(len(X)), self.seed)
        self.validation_losses_, self.ending_ = trained.losses, trained.ending
        n_draws = VAE_DRAWS if design.objective == "variational" else 0
        return ReconstructionScorer(
            export(design, trained.weights, trained.running, "encoder", X.shape[1]),
            export(design, trained.weights, trained.running, "decoder", X.shape[1]),
            design.bounded,
            np.random.default_rng([self.seed, 2]).standard_normal((n_draws, self.latent), "f4"),
        )


class VariationalAutoencoder(Autoencoder):
    """A variational autoencoder of the same shape; its score is the error over ten draws."""

    def _design(self) -> Design:
        return replace(super()._design(), objective="variational")


class DeepSVDD(Autoencoder):
    """A trained autoencoder's encoder, refitted to draw every row to one fixed centre.

    The score is the squared distance from that centre (Ruff et al. 2018). The parameters are the
    autoencoder's; the refit runs at the paper's learning rate and weight decay.
    """

    _REFIT_RATE = 5e-4
    _WEIGHT_DECAY = 0.5e-6

    def _centres(self, codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Where each class is drawn to."""
        return np.tile(codes.mean(axis=0), (classes.max() + 1, 1))

    def _fit(self, X: np.ndarray, classes: np.ndarray) -> Scorer:
        design, objects = self._design(), Objects(X, classes, self.seed)
        schedule = self._schedule(len(X))
        start = _train_autoencoder(design, objects, schedule, self.seed)
        encoder = export(design, start.weights, start.running, "encoder", X.shape[1])
        centres = self._centres(encoder(X[objects.learned]), classes[objects.learned])
        centres = np.copysign(np.maximum(abs(centres), SMALLEST_CENTRE), centres)
        trained = train(
            replace(design, objective="contract"),
            ({"encoder": start.weights["encoder"]}, {"encoder": start.running["encoder"]}),
            objects,
            replace(schedule, learning_rate=self._REFIT_RATE, weight_decay=self._WEIGHT_DECAY),
            np.random.default_rng([self.seed, 3]),
            centres,
        )
        self.validation_losses_, self.ending_ = trained.losses, trained.ending
        return CentreScorer(
            export(design, trained.weights, trained.running, "encoder", X.shape[1]),
            np.ascontiguousarray(np.unique(centres, axis=0).T),
            X.min(axis=0),
            X.max(axis=0),
        )


class MultiClassDeepSVDD(DeepSVDD):
    """MCDSVDD: a Deep SVDD with one centre per class, scored by the nearest.

    From Pérez-Carrasco et al. (2023). Without classes it is a Deep SVDD.
    """

    def _centres(self, codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return np.array([codes[classes == c].mean(axis=0) for c in range(classes.max() + 1)])


class AGNAutoencoder(Autoencoder):
    """The autoencoder of De Bonis et al., for standardised features. It never uses labels.

    A ReLU encoder, a leaky ReLU decoder with a linear output, batch normalisation, dropout of 0.3
    and gradients clipped to a norm of 1. The held-back loss is checked every 500 steps.
    """

    def __init__(
        self,
        *,
        hidden: tuple[int, ...] = (256, 128),
        latent: int = 10,
        learning_rate: float = 1e-4,
        batch_size: int = 32,
        max_steps: int = 40_000,
        patience: int = 10,
        seed: int = 0,
    ) -> None:
        super().__init__(
            hidden=hidden,
            latent=latent,
            learning_rate=learning_rate,
            batch_size=batch_size,
            max_steps=max_steps,
            patience=patience,
            seed=seed,
        )

    def _design(self) -> Design:
        return replace(
            super()._design(),
            slopes=(0.0, 0.1),
            biased=True,
            bounded=False,
            dropout=0.3,
            clip_norm=1.0,
        )

    def _schedule(self, n_objects: int) -> Schedule:
        return replace(super()._schedule(n_objects), steps_per_check=500)

    def _fit(self, X: np.ndarray, classes: np.ndarray) -> Scorer:
        return super()._fit(X, np.zeros_like(classes))
