"""The neural detectors: autoencoders, and the SVDDs that start from one."""

import hashlib
from dataclasses import replace
from typing import Any, Self

import numpy as np

from oddlight.detectors.base import Detector
from oddlight.detectors.layers import Design, export, initial_network
from oddlight.detectors.network_scorers import CentreScorer, ReconstructionScorer
from oddlight.detectors.scorers import Scorer
from oddlight.detectors.sharing import shared
from oddlight.detectors.training import Schedule, TrainedNetwork, TrainingSet, train

SMALL_BATCH, PAPER_BATCH = 128, 1024
FEWEST_STEPS = 600
EPOCHS = 20
PAPER_EPOCHS = 10_000  # the limit in the ALeRCE authors' code
VAE_DRAWS = 10
SMALLEST_CENTRE = 0.01  # a centre at zero would be reached by zero weights
# With a falling rate, this much training gives a lower validation loss than the AGN paper's.
AGN_EPOCHS, AGN_STEPS = 70, (1_000, 8_000)
AGN_PAPER_BATCH, AGN_PAPER_STEPS = 32, 40_000


def _train_autoencoder(
    design: Design, objects: TrainingSet, schedule: Schedule, seed: int
) -> TrainedNetwork:
    def fit() -> TrainedNetwork:
        random = np.random.default_rng([seed, 1])
        network = initial_network(design, objects.X.shape[1], random)
        return train(design, network, objects, schedule, random)

    parts = (objects.X, objects.real, objects.classes, objects.validation)
    data = b"".join(part.tobytes() for part in parts)
    return shared((design, schedule, seed, hashlib.sha256(data).digest()), fit)


class Autoencoder(Detector):
    """An autoencoder, whose score is the mean squared error of a row's reconstruction.

    The ALeRCE paper's design: batch normalisation and leaky ReLU after each hidden layer, a
    linear latent layer, and a mirrored decoder ending in tanh. Batches are class-balanced.

    Parameters
    ----------
    hidden : tuple of int, default (512, 256, 128)
        The widths of the encoder's hidden layers.
    latent : int, default 64
        The width of the latent layer.
    learning_rate : float, default 1e-3
        Adam's rate.
    batch_size : int, optional
        By default the paper's 1,024 for over 30,720 objects, and 128 for fewer.
    max_steps : int, optional
        By default 20 epochs, and at least 600 steps.
    patience : int, default 3
        Checks of the validation loss, 50 steps apart, that may pass without a gain.
    patience_epochs : int, optional
        Train as the paper's authors do instead: in batches of 1,024, for up to 10,000 epochs,
        until this many pass without a gain. They use 100.
    seed : int, default 0
        The seed of the weights, the batches and the validation rows.

    Attributes
    ----------
    validation_losses_ : list of float
        The validation loss before training, then at each check. The best weights are kept.
    ending_ : {"converged", "step limit", "collapsed", "diverged"}
        Why training stopped.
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
        patience_epochs: int | None = None,
        seed: int = 0,
    ) -> None:
        self.hidden = hidden
        self.latent = latent
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.patience = patience
        self.patience_epochs = patience_epochs
        self.seed = seed

    def fit(self, X: Any, y: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn from normal objects.

        Parameters
        ----------
        X : array of shape (n_objects, n_features)
            Finite, scaled features.
        y : array of shape (n_objects,), optional
            The objects' classes.
        X_val, y_val : arrays, optional
            Other normal objects, which only decide when to stop. By default a tenth of `X` does.
            Those of a class that `y` lacks are not used.

        Returns
        -------
        self

        Raises
        ------
        OddlightError
            If the loss diverges, as it does on unscaled features.
        """
        if X_val is None:
            return super().fit(X, y)
        X = self._rows(X, ensure_min_samples=2)
        X_val = self._rows(X_val, reset=False, ensure_min_samples=0)
        if y is None:
            y, y_val = np.zeros(len(X)), np.zeros(len(X_val))
        if np.shape(y) != (len(X),) or np.shape(y_val) != (len(X_val),):
            raise ValueError("y and y_val need one label for each row of X and X_val")
        known = np.isin(y_val, y)
        classes = np.unique(np.append(y, np.asarray(y_val)[known]), return_inverse=True)[1]
        self.scorer_ = self._fit(np.vstack([X, X_val[known]]), classes, int(known.sum()))
        return self

    def _design(self) -> Design:
        return Design("reconstruct", tuple(self.hidden), self.latent)

    def _schedule(self, n_objects: int) -> Schedule:
        if self.patience_epochs:
            # A small sample is one batch, rounded up so that the loop is seldom compiled anew.
            size = self.batch_size or min(PAPER_BATCH, -(-n_objects // SMALL_BATCH) * SMALL_BATCH)
            epoch = -(-n_objects // size)
            limit = self.max_steps or PAPER_EPOCHS * epoch
            return Schedule(
                self.learning_rate, size, limit, epoch, self.patience_epochs, smallest_gain=0
            )
        is_large = n_objects * EPOCHS > FEWEST_STEPS * PAPER_BATCH
        size = self.batch_size or (PAPER_BATCH if is_large else SMALL_BATCH)
        limit = self.max_steps or max(FEWEST_STEPS, n_objects * EPOCHS // size)
        return Schedule(self.learning_rate, size, limit, 50, self.patience)

    def _fit(self, X: np.ndarray, classes: np.ndarray, n_validation: int = 0) -> Scorer:
        design, objects = self._design(), TrainingSet(X, classes, self.seed, n_validation)
        schedule = self._schedule(len(X) - n_validation)
        trained = _train_autoencoder(design, objects, schedule, self.seed)
        self.validation_losses_, self.ending_ = trained.losses, trained.ending
        n_draws = VAE_DRAWS if design.objective == "variational" else 0
        return ReconstructionScorer(
            export(design, trained.weights, trained.running, "encoder", X.shape[1]),
            export(design, trained.weights, trained.running, "decoder", X.shape[1]),
            design.bounded,
            np.random.default_rng([self.seed, 2]).standard_normal((n_draws, self.latent), "f4"),
        )


class VariationalAutoencoder(Autoencoder):
    """A variational autoencoder, whose score is the reconstruction error over ten draws.

    Its parameters and attributes are those of `Autoencoder`.
    """

    def _design(self) -> Design:
        return replace(super()._design(), objective="variational")


class DeepSVDD(Autoencoder):
    """A trained autoencoder's encoder, refitted to draw every row to one fixed centre.

    The score is the squared distance from that centre (Ruff et al. 2018). The parameters and
    attributes are those of `Autoencoder`; the refit runs at the paper's rate and weight decay.
    """

    _REFIT_RATE = 5e-4
    _WEIGHT_DECAY = 0.5e-6

    def _centres(self, codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Where each class is drawn to."""
        return np.tile(codes.mean(axis=0), (classes.max() + 1, 1))

    def _fit(self, X: np.ndarray, classes: np.ndarray, n_validation: int = 0) -> Scorer:
        design, objects = self._design(), TrainingSet(X, classes, self.seed, n_validation)
        X = X[: len(X) - n_validation]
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

    From Pérez-Carrasco et al. (2023). Without classes it is a Deep SVDD. Its parameters and
    attributes are those of `Autoencoder`.
    """

    def _centres(self, codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return np.array([codes[classes == c].mean(axis=0) for c in range(classes.max() + 1)])


class AGNAutoencoder(Autoencoder):
    """The autoencoder of De Bonis et al., for standardised features. It never uses labels.

    A ReLU encoder, a leaky ReLU decoder with a linear output, batch normalisation, dropout of 0.3
    and gradients clipped to a norm of 1. Its attributes are those of `Autoencoder`.

    Parameters
    ----------
    hidden : tuple of int, default (256, 128)
        The widths of the encoder's hidden layers.
    latent : int, default 10
        The width of the latent layer.
    learning_rate : float, default 1e-4
        Adam's rate at the end of training.
    starting_rate : float or None, default 4e-3
        The rate at the start. None keeps `learning_rate` throughout, as the paper does, which
        takes about seven times as long.
    batch_size : int, optional
        By default 128; at a constant rate, the paper's 32.
    max_steps : int, optional
        By default 70 epochs, within 1,000 to 8,000 steps; at a constant rate, 40,000 steps.
    patience : int, default 10
        At a constant rate: checks of the validation loss, 500 steps apart, that may pass without
        a gain.
    seed : int, default 0
        The seed of the weights, the batches, the dropout and the validation rows.
    """

    def __init__(
        self,
        *,
        hidden: tuple[int, ...] = (256, 128),
        latent: int = 10,
        learning_rate: float = 1e-4,
        starting_rate: float | None = 4e-3,
        batch_size: int | None = None,
        max_steps: int | None = None,
        patience: int = 10,
        seed: int = 0,
    ) -> None:
        self.hidden = hidden
        self.latent = latent
        self.learning_rate = learning_rate
        self.starting_rate = starting_rate
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.patience = patience
        self.seed = seed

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
        rate = self.learning_rate
        if self.starting_rate is None:
            size, limit = self.batch_size or AGN_PAPER_BATCH, self.max_steps or AGN_PAPER_STEPS
            return Schedule(rate, size, limit, 500, self.patience)
        size = self.batch_size or SMALL_BATCH
        limit = self.max_steps or int(np.clip(n_objects * AGN_EPOCHS // size, *AGN_STEPS))
        # No early stop: the last, slow steps give most of the gain.
        return Schedule(rate, size, limit, 250, patience=limit, starting_rate=self.starting_rate)

    def _fit(self, X: np.ndarray, classes: np.ndarray, n_validation: int = 0) -> Scorer:
        return super()._fit(X, np.zeros_like(classes), n_validation)
