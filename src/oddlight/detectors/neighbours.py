"""Exact nearest neighbours by L1 distance."""

import numpy as np

from oddlight.parallel import kernel, map_slices

_TILE = 256  # reference rows whose features stay in cache while a slice of queries passes
_STRIDE = 4  # features added in one pass over the running totals


class Neighbours:
    """Finds the `count` nearest among fixed reference rows.

    Fitting, calibrating and scoring all ask about the reference rows themselves, so those answers
    are kept.
    """

    def __init__(self, reference: np.ndarray, count: int) -> None:
        self.size, self.width = reference.shape
        self._reference = _padded(reference)
        tiled = np.pad(self._reference, ((0, -self.size % _TILE), (0, 0)))
        tiled = tiled.reshape(-1, _TILE, tiled.shape[1]).transpose(0, 2, 1)
        self._tiled = np.ascontiguousarray(tiled)
        self._own_distances = np.empty((self.size, count), np.float32)
        self._own_rows = np.empty((self.size, count), np.int64)
        self._is_known = np.zeros(self.size, bool)

    def __call__(self, points: np.ndarray, leave_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distances to and rows of each point's nearest, but for its row `leave_out`, or -1."""
        if points.shape[1] != self.width:
            raise ValueError("points and reference differ in their features")
        points, leave_out = _padded(points), np.asarray(leave_out, np.int64)
        is_own = (leave_out >= 0) & (points == self._reference[leave_out]).all(axis=1)
        new = ~(is_own & self._is_known[leave_out])
        distances, rows = self._own_distances[leave_out], self._own_rows[leave_out]
        distances[new], rows[new] = self._search(points[new], leave_out[new])
        own = leave_out[is_own]
        self._own_distances[own], self._own_rows[own] = distances[is_own], rows[is_own]
        self._is_known[own] = True  # last, as other threads may be reading
        return distances, rows

    def _search(self, points: np.ndarray, leave_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances = np.full((len(points), self._own_rows.shape[1]), np.inf, np.float32)
        rows = np.zeros(distances.shape, np.int64)

        def search(start: int, stop: int) -> None:
            part = slice(start, stop)
            _scan(
                points[part], self._tiled, self.size, leave_out[part], distances[part], rows[part]
            )

        map_slices(search, len(points), 256)
        return distances, rows


def _padded(points: np.ndarray) -> np.ndarray:
    padding = -points.shape[1] % _STRIDE
    return np.ascontiguousarray(np.pad(points, ((0, 0), (0, padding))), np.float32)


@kernel()
def _scan(
    queries: np.ndarray,
    tiled: np.ndarray,
    n_reference: int,
    leave_out: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
) -> None:
    last = distances.shape[1] - 1
    total = np.empty(_TILE, np.float32)
    for start in range(0, n_reference, _TILE):
        size, tile = min(_TILE, n_reference - start), tiled[start // _TILE]
        for query in range(len(queries)):
            for index in range(_TILE):
                total[index] = 0
            for f in range(0, queries.shape[1], _STRIDE):
                a, b = queries[query, f], queries[query, f + 1]
                c, d = queries[query, f + 2], queries[query, f + 3]
                for index in range(_TILE):
                    first = abs(tile[f, index] - a) + abs(tile[f + 1, index] - b)
                    second = abs(tile[f + 2, index] - c) + abs(tile[f + 3, index] - d)
                    total[index] += first + second
            worst = distances[query, last]
            for index in range(size):
                if total[index] < worst and start + index != leave_out[query]:
                    place = last
                    while place > 0 and distances[query, place - 1] > total[index]:
                        distances[query, place] = distances[query, place - 1]
                        rows[query, place] = rows[query, place - 1]
                        place -= 1
                    distances[query, place] = total[index]
                    rows[query, place] = start + index
                    worst = distances[query, last]
