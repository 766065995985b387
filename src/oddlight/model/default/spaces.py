"""The spaces in which the default detector looks for an object's neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddlight.model.neighbours import nearest

_WEIGHT_KEPT = 0.99
_MAIN_AXES = 4
_AXIS_CLIP = 5.0
_RIDGE = 0.5


def distance_to_neighbours(
    points: np.ndarray, reference: np.ndarray, leave_out: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean L1 distance to the nearest `count`, or to as many as there are, and their rows."""
    if len(reference) == 1:
        leave_out = np.full(len(points), -1)
    count = max(1, min(count, len(reference) // 3))
    distances, rows = nearest(points, reference, leave_out, count)
    return distances.mean(axis=1, dtype=float), rows


@dataclass(frozen=True)
class Space:
    """Features weighted one by one, or projected on a few axes."""

    features: np.ndarray
    axes: np.ndarray  # a weight for each of `features`, or a row of weights for each axis

    def __call__(self, scaled: np.ndarray) -> np.ndarray:
        chosen = np.ascontiguousarray(scaled[:, self.features])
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
