"""The spaces in which the default detector looks for an object's neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddlight.detectors.neighbours import Neighbours

_WEIGHT_KEPT = 0.99  # of the total; the remaining features cost time and change no distance
_MAIN_AXES = 4
_AXIS_CLIP = 5.0  # standard deviations: one wild value must not turn an axis
_RIDGE = 0.5  # added to the variances within classes, which small classes understate


@dataclass(frozen=True)
class Space:
    """Features weighted one by one, or projected on a few axes."""

    features: np.ndarray
    axes: np.ndarray  # a weight for each of `features`, or a row of weights for each axis

    def __call__(self, scaled: np.ndarray) -> np.ndarray:
        chosen = np.ascontiguousarray(scaled[:, self.features], np.float32)
        if self.axes.ndim == 1:
            return chosen * self.axes
        # Unlike a BLAS product, einsum gives a row the same bits in any batch.
        return np.einsum("ij,kj->ik", chosen, self.axes)

    @classmethod
    def weighted(cls, weights: np.ndarray) -> Self:
        """Without the features whose weights are too small to matter."""
        order = np.argsort(-weights, kind="stable")
        shares = weights[order] / weights.sum()
        kept = np.searchsorted(np.cumsum(shares), _WEIGHT_KEPT) + 1
        return cls(order[:kept], shares[:kept].astype(np.float32))

    @classmethod
    def main_axes(cls, scaled: np.ndarray, weights: np.ndarray, row_weights: np.ndarray) -> Self:
        """The leading principal axes, half whitened: most noise lies along the others."""
        root = np.sqrt(weights)
        variances, axes = np.linalg.eigh(_covariance(scaled, row_weights) * np.outer(root, root))
        spread = np.maximum(variances[-_MAIN_AXES:], 1e-3 * variances[-1] + 1e-12) ** 0.25
        return cls._projection((axes[:, -_MAIN_AXES:] / spread).T * root)

    @classmethod
    def discriminant(cls, scaled: np.ndarray, label: np.ndarray) -> Self:
        """The axes that separate the classes, in units of the scatter within them."""
        members = [scaled[label == index] for index in range(label.max() + 1)]
        within = sum(_covariance(rows, None) for rows in members) / len(members)
        variances, axes = np.linalg.eigh(within + _RIDGE * np.eye(scaled.shape[1]))
        whiten = axes / np.sqrt(variances)
        means = np.array([rows.clip(-_AXIS_CLIP, _AXIS_CLIP).mean(axis=0) for rows in members])
        directions = np.linalg.svd((means - means.mean(axis=0)) @ whiten, full_matrices=False)[2]
        return cls._projection(directions[: len(members) - 1] @ whiten.T)

    @classmethod
    def _projection(cls, axes: np.ndarray) -> Self:
        return cls(np.arange(axes.shape[1]), np.ascontiguousarray(axes, np.float32))


class NeighbourIndex:
    """Training objects in one space, and how far any object is from the nearest `count`."""

    def __init__(self, space: Space, scaled: np.ndarray, count: int) -> None:
        self._space = space
        self._neighbours = Neighbours(space(scaled), max(1, min(count, len(scaled) // 3)))

    def nearest(self, scaled: np.ndarray, leave_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean L1 distance to the neighbours, and their rows."""
        if self._neighbours.size == 1:
            leave_out = np.full(len(scaled), -1)
        distances, rows = self._neighbours(self._space(scaled), leave_out)
        return distances.mean(axis=1, dtype=float), rows

    def distance(self, scaled: np.ndarray, leave_out: np.ndarray) -> np.ndarray:
        return self.nearest(scaled, leave_out)[0]


def _covariance(scaled: np.ndarray, row_weights: np.ndarray | None) -> np.ndarray:
    clipped = scaled.clip(-_AXIS_CLIP, _AXIS_CLIP)
    return np.atleast_2d(np.cov(clipped.T, aweights=row_weights, bias=True))


def correlations(scaled: np.ndarray) -> np.ndarray:
    """Absolute correlations between features; a constant one resembles only itself."""
    covariance = _covariance(scaled, None)
    spread = np.sqrt(np.diag(covariance)) + 1e-9
    matrix = np.minimum(abs(covariance) / np.outer(spread, spread), 1)
    np.fill_diagonal(matrix, 1)
    return matrix
