"""Trained networks as plain arrays, and the two ways of scoring with them."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from oddlight.detectors.scorers import Scorer, overshoot, squared_distances
from oddlight.parallel import kernel

TILE = 4  # rows and inputs taken together, so that each load serves several products
LARGEST_INPUT = 1e12  # single precision must not overflow on the way through the layers
LOG_VARIANCE_RANGE = (-20.0, 10.0)
OVERSHOOT_WEIGHT = 4.0


@dataclass(frozen=True)
class Network:
    """Dense layers, keyed "0", "1", ..., with batch normalisation folded into their weights.

    `slopes` gives each layer's slope below zero: 0 is a ReLU and 1 is linear.
    """

    weights: dict[str, np.ndarray]
    biases: dict[str, np.ndarray]
    slopes: list[float]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = np.clip(X, -LARGEST_INPUT, LARGEST_INPUT).astype(np.float32, order="C")
        for layer, slope in enumerate(self.slopes):
            X = _dense(X, self.weights[str(layer)], self.biases[str(layer)], np.float32(slope))
        return X


@kernel(fastmath={"contract"})
def _dense(X: np.ndarray, W: np.ndarray, bias: np.ndarray, slope: np.float32) -> np.ndarray:
    """One layer. Rows are padded to whole tiles, so that all meet the same instructions."""
    n_rows, n_inputs = X.shape
    if W.shape != (n_inputs, len(bias)):
        raise ValueError("the layers do not fit together")
    result = np.empty((n_rows + TILE, len(bias)), np.float32)
    x = np.zeros((TILE, n_inputs + TILE), np.float32)
    for first in range(0, n_rows, TILE):
        for i in range(TILE):
            for k in range(n_inputs):
                x[i, k] = X[min(first + i, n_rows - 1), k]
            for j in range(len(bias)):
                result[first + i, j] = bias[j]
        out_a, out_b = result[first], result[first + 1]
        out_c, out_d = result[first + 2], result[first + 3]
        last = n_inputs - 1  # beyond it x is zero, and any row of weights will do
        for k in range(0, n_inputs, TILE):
            rows = (W[k], W[min(k + 1, last)], W[min(k + 2, last)], W[min(k + 3, last)])
            a, b, c, d = _four(x[0], k), _four(x[1], k), _four(x[2], k), _four(x[3], k)
            for j in range(len(bias)):
                w = (rows[0][j], rows[1][j], rows[2][j], rows[3][j])
                out_a[j] = _add_products(out_a[j], a, w)
                out_b[j] = _add_products(out_b[j], b, w)
                out_c[j] = _add_products(out_c[j], c, w)
                out_d[j] = _add_products(out_d[j], d, w)
    for i in range(n_rows):
        for j in range(len(bias)):
            result[i, j] = max(result[i, j], slope * result[i, j])
    return result[:n_rows]


@kernel(inline="always")
def _four(values: np.ndarray, start: int) -> tuple[float, ...]:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@kernel(inline="always")
def _add_products(total: float, x: tuple[float, ...], w: tuple[float, ...]) -> float:
    return total + x[0] * w[0] + x[1] * w[1] + x[2] * w[2] + x[3] * w[3]


@dataclass(frozen=True)
class ReconstructionScorer(Scorer):
    """The mean squared error of an autoencoder's reconstruction.

    A variational encoder gives means, then log variances, and the error is averaged over
    `draws`: standard normal vectors that were fixed at fit time.
    """

    kind = "reconstruction"
    parts: ClassVar[dict[str, Any]] = {"encoder": Network, "decoder": Network}

    encoder: Network
    decoder: Network
    bounded: bool  # whether the decoder ends in tanh
    draws: np.ndarray  # no rows for a plain autoencoder

    @property
    def n_features(self) -> int:
        return len(self.encoder.weights["0"])

    def _score(self, X: np.ndarray) -> np.ndarray:
        latent = self.encoder(X)
        if not len(self.draws):
            return self._error(X, latent)
        mean, log_variance = np.split(latent, 2, axis=1)
        spread = np.exp(np.clip(log_variance, *LOG_VARIANCE_RANGE) / 2)
        errors = (self._error(X, mean + spread * draw) for draw in self.draws)
        return sum(errors, np.zeros(len(X))) / len(self.draws)

    def _error(self, X: np.ndarray, latent: np.ndarray) -> np.ndarray:
        output = self.decoder(latent).astype(np.float64)
        return np.square(X - (np.tanh(output) if self.bounded else output)).mean(axis=1)


@dataclass(frozen=True)
class CentreScorer(Scorer):
    """The squared distance from an object's encoding to the nearest centre.

    Training teaches the encoder to ignore features, so a value outside the training range
    multiplies that distance.
    """

    kind = "centres"
    parts: ClassVar[dict[str, Any]] = {"encoder": Network}

    encoder: Network
    centres: np.ndarray  # one in each column
    low: np.ndarray
    high: np.ndarray

    @property
    def n_features(self) -> int:
        return len(self.encoder.weights["0"])

    def _score(self, X: np.ndarray) -> np.ndarray:
        distance = squared_distances(self.encoder(X), self.centres).min(axis=1)
        return distance * (1 + OVERSHOOT_WEIGHT * overshoot(X, self.low, self.high))
