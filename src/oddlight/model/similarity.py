"""Distances between objects in the model's scaled features."""

import numpy as np

_CELLS_AT_ONCE = 8_000_000


class Space:
    """Objects as the rows of a matrix, which it takes over and centres in place."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.points = np.ascontiguousarray(matrix, np.float32)
        if len(self.points):  # centring keeps single precision enough for the dot products
            self.points -= self.points.mean(axis=0, dtype=float).astype(np.float32)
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

        >>> Space(np.array([[0.0], [1], [5], [7]])).nearest(np.array([2]), 2)[0]
        array([[3, 1]])
        """
        count = min(count, len(self))
        found = np.empty((len(rows), count), np.int64)
        squares = np.empty((len(rows), count), np.float32)
        barred = np.float32(0) if allowed is None else np.where(allowed, np.float32(0), np.inf)
        step = max(1, _CELLS_AT_ONCE // max(len(self), 1))
        for start in range(0, len(rows) if count else 0, step):
            here = slice(start, start + step)
            distances = self.squared_distances(rows[here], slice(None))
            distances += barred
            distances[np.arange(len(distances)), rows[here]] = np.inf
            found[here] = np.argpartition(distances, count - 1, axis=1)[:, :count]
            squares[here] = np.take_along_axis(distances, found[here], axis=1)
        order = np.lexsort((found, squares))
        return np.take_along_axis(found, order, 1), np.sqrt(np.take_along_axis(squares, order, 1))
