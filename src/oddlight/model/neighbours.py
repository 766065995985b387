"""Exact nearest neighbours by L1 distance."""

import numpy as np

from oddlight.parallel import kernel, map_slices

_TILE = 256  # reference rows whose features stay in cache while a slice of queries passes
_STRIDE = 4  # features added in one pass over the running totals


def nearest(
    queries: np.ndarray, reference: np.ndarray, leave_out: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Distances to and rows of each query's `count` nearest, but for its row `leave_out`."""
    if queries.shape[1] != reference.shape[1]:
        raise ValueError("queries and reference differ in their features")
    padding = -queries.shape[1] % _STRIDE
    queries = np.ascontiguousarray(np.pad(queries, ((0, 0), (0, padding))), np.float32)
    n_tiles = -(-len(reference) // _TILE)
    tiled = np.zeros((n_tiles * _TILE, queries.shape[1]), np.float32)
    tiled[: len(reference), : reference.shape[1]] = reference
    tiled = np.ascontiguousarray(tiled.reshape(n_tiles, _TILE, -1).transpose(0, 2, 1))
    leave_out = np.ascontiguousarray(leave_out, np.int64)
    distances = np.full((len(queries), count), np.inf, np.float32)
    rows = np.zeros((len(queries), count), np.int64)

    def search(start: int, stop: int) -> None:
        part = slice(start, stop)
        _search(queries[part], tiled, len(reference), leave_out[part], distances[part], rows[part])

    map_slices(search, len(queries), 256)
    return distances, rows


@kernel()
def _search(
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
