"""Exact nearest neighbours by L1 distance, over the features that the query has."""

import numpy as np

from oddlight.parallel import kernel, map_slices

_TILE = 512  # reference rows whose features stay in cache while a slice of queries passes


def nearest(
    queries: np.ndarray, reference: np.ndarray, leave_out: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Distances to and rows of each query's `count` nearest, but for its row `leave_out`."""
    queries = np.ascontiguousarray(queries, np.float32)
    by_feature = np.ascontiguousarray(reference.T, np.float32)
    leave_out = np.ascontiguousarray(leave_out, np.int64)
    distances = np.full((len(queries), count), np.inf, np.float32)
    rows = np.zeros((len(queries), count), np.int64)

    def search(start: int, stop: int) -> None:
        part = slice(start, stop)
        _search(queries[part], by_feature, leave_out[part], distances[part], rows[part])

    map_slices(search, len(queries), 256)
    return distances, rows


@kernel()
def _search(
    queries: np.ndarray,
    by_feature: np.ndarray,
    leave_out: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
) -> None:
    n_features, n_reference = by_feature.shape
    last = distances.shape[1] - 1
    total = np.empty(_TILE, np.float32)
    for start in range(0, n_reference, _TILE):
        size = min(_TILE, n_reference - start)
        for query in range(len(queries)):
            for index in range(size):
                total[index] = 0
            for feature in range(n_features):
                value = queries[query, feature]
                if not np.isnan(value):
                    column = by_feature[feature, start : start + size]
                    for index in range(size):
                        total[index] += abs(column[index] - value)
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
