"""How alike two objects are, in a model's features."""

import numpy as np
import polars as pl

from oddlight.extraction import describe
from oddlight.model.model import Model

_CELLS_AT_ONCE = 8_000_000
_LEAST_WEIGHT = 0.3  # a feature that tells no known classes apart may still mark a new one
_COLOUR_WEIGHT = 2.0  # colours are few beside the features of shape, and depend less on sampling
_SHARPNESS = 1.5  # a power: scaling by quantiles makes the common small departures too large
_LARGEST = 1.5  # in scaled units, where ordinary values lie within 1: no one feature decides
_LIFT = 0.15  # of the largest ordinary departure; objects well within it are all simply typical


def directions(model: Model, table: pl.DataFrame) -> np.ndarray:
    """For each row of a feature table, the unit vector of how it departs from a typical object.

    Two rare objects of one kind are often further from each other than from some ordinary ones,
    but they depart in the same direction. The distance between two vectors runs from 0 to 2, and
    depends on the two objects and the model alone.
    """
    weights = np.sqrt(model.feature_weights + _LEAST_WEIGHT).astype(np.float32)
    weights[[describe(name).category == "colour" for name in model.columns]] *= _COLOUR_WEIGHT
    scaled = np.clip(model.embed(table), -_LARGEST, _LARGEST)
    departures = scaled * abs(scaled) ** (_SHARPNESS - 1) * weights
    lift = np.full(table.height, _LIFT * np.linalg.norm(weights), np.float32)
    vectors = np.column_stack([departures, lift])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class FeatureSpace:
    """Objects as the rows of a matrix, which it takes over and centres in place."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.points = np.ascontiguousarray(matrix, np.float32)
        # Centring keeps single precision enough for the dot products.
        self._centre = (self.points.sum(axis=0, dtype=float) / max(len(self), 1)).astype(np.float32)
        self.points -= self._centre
        self._squares = np.einsum("ij,ij->i", self.points, self.points)
        self.variance = float(self._squares.sum(dtype=float)) / max(len(self), 1) or 1.0

    def __len__(self) -> int:
        return len(self.points)

    def squared_distances(self, rows: np.ndarray, to: np.ndarray | slice) -> np.ndarray:
        """A matrix with a line for each of `rows` and a column for each of `to`."""
        distances = (-2 * self.points[rows]) @ self.points[to].T
        distances += self._squares[rows, None]
        distances += self._squares[to]
        return np.maximum(distances, 0, out=distances)

    def nearest(
        self, rows: np.ndarray, count: int, *, allowed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest others, nearest first, and their distances.

        `allowed` is a mask of those that may be named. A place that none can fill has an
        infinite distance.

        >>> FeatureSpace(np.array([[0.0], [1], [5], [7]])).nearest(np.array([2]), 2)[0]
        array([[3, 1]])
        """
        return self._search(self.points[rows], rows, count, allowed)

    def nearest_to(
        self, matrix: np.ndarray, count: int, *, own_rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `nearest`, for new points. Each leaves out its entry of `own_rows`, unless -1."""
        return self._search(matrix.astype(np.float32) - self._centre, own_rows, count, None)

    def _search(
        self, queries: np.ndarray, own_rows: np.ndarray, count: int, allowed: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        count = min(count, len(self))
        found = np.empty((len(queries), count), np.int64)
        distances = np.empty((len(queries), count), np.float32)
        squares = self._squares if allowed is None else np.where(allowed, self._squares, np.inf)
        step = max(1, _CELLS_AT_ONCE // max(len(self), count * self.points.shape[1], 1))
        for start in range(0, len(queries) if count else 0, step):
            here = slice(start, start + step)
            scores = (-2 * queries[here]) @ self.points.T
            scores += squares
            inside = np.flatnonzero(own_rows[here] >= 0)
            scores[inside, own_rows[here][inside]] = np.inf
            found[here] = np.argpartition(scores, count - 1, axis=1)[:, :count]
            # Measured again without the dot products, whose rounding depends on the batch.
            exact = np.linalg.norm(self.points[found[here]] - queries[here, None], axis=2)
            barred = np.isinf(np.take_along_axis(scores, found[here], axis=1))
            distances[here] = np.where(barred, np.inf, exact)
        order = np.lexsort((found, distances))
        return np.take_along_axis(found, order, 1), np.take_along_axis(distances, order, 1)
