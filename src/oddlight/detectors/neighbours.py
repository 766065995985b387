"""Exact nearest neighbours by L1 distance."""

import numpy as np

from oddlight.extraction.kernels import simd
from oddlight.extraction.kernels.simd import SINGLE_WIDTH, get, put, repeated, spread
from oddlight.parallel import helper, kernel, map_slices

_TILE = 128  # reference rows in a leaf
_BLOCK = 4 * SINGLE_WIDTH  # rows that stay in the first cache while a slice of queries passes
_BLOCKS = _TILE // _BLOCK
_STRIDE = 4  # features added between two looks at whether a block can still hold a neighbour
_TINY = 1e-30  # lets an equal distance through
_ROUNDING = 0.9999  # a bound is summed in another order than the distances that it bounds


class Neighbours:
    """Finds the `count` nearest among fixed reference rows.

    The rows are kept in the leaves of a k-d tree, and a leaf whose box is too far is passed over.
    Fitting, calibrating and scoring all ask about the reference rows themselves, so those answers
    are kept.
    """

    def __init__(self, reference: np.ndarray, count: int) -> None:
        self.size, self.width = reference.shape
        # The widest features first, so that a far row shows itself after a few.
        self._features = np.argsort(-reference.std(axis=0), kind="stable")
        self._reference = _padded(reference[:, self._features])
        order = _leaf_order(self._reference)
        self._tile_rows = np.pad(order, (0, -self.size % _TILE), constant_values=-1)
        filled = np.pad(order, (0, -self.size % _TILE), "edge").reshape(-1, _TILE)
        tiles = self._reference[filled]
        self._blocks = simd.aligned_copy(tiles.reshape(-1, _BLOCK, tiles.shape[2]).swapaxes(1, 2))
        self._boxes = np.array([tiles.min(axis=1).T, tiles.max(axis=1).T], order="C")
        self._own_distances = np.empty((self.size, count), np.float32)
        self._own_rows = np.empty((self.size, count), np.int64)
        self._is_known = np.zeros(self.size, bool)

    def __call__(self, points: np.ndarray, leave_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distances to and rows of each point's nearest, but for its row `leave_out`, or -1."""
        if points.shape[1] != self.width:
            raise ValueError("points and reference differ in their features")
        points, leave_out = _padded(points[:, self._features]), np.asarray(leave_out, np.int64)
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
            tree = self._blocks, self._tile_rows, self._boxes
            _scan(points[part], *tree, leave_out[part], distances[part], rows[part])

        map_slices(search, len(points), 256)
        return distances, rows


def _padded(points: np.ndarray) -> np.ndarray:
    padding = -points.shape[1] % _STRIDE
    return np.ascontiguousarray(np.pad(points, ((0, 0), (0, padding))), np.float32)


def _leaf_order(reference: np.ndarray) -> np.ndarray:
    """The rows, halved along their widest feature until each `_TILE` of them lie together."""
    order, pending = np.arange(len(reference)), [(0, len(reference))]
    while pending:
        start, stop = pending.pop()
        if stop - start > _TILE:
            rows = order[start:stop]
            widest = reference[rows[:: len(rows) // _TILE]].std(axis=0).argmax()
            half = _TILE * (-(-len(rows) // _TILE) // 2)
            order[start:stop] = rows[np.argpartition(reference[rows, widest], half)]
            pending += [(start, start + half), (start + half, stop)]
    return order


@kernel()
def _scan(
    queries: np.ndarray,
    blocks: np.ndarray,
    tile_rows: np.ndarray,
    boxes: np.ndarray,
    leave_out: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
) -> None:
    n_tiles, width = boxes.shape[2], queries.shape[1]
    bounds = np.zeros((len(queries), n_tiles), np.float32)
    home = np.zeros(len(queries), np.int64)
    for query in range(len(queries)):
        for f in range(width):
            value = queries[query, f]
            for t in range(n_tiles):
                gap = max(boxes[0, f, t] - value, value - boxes[1, f, t])
                bounds[query, t] += max(gap, np.float32(0))
        for t in range(n_tiles):
            if bounds[query, t] < bounds[query, home[query]]:
                home[query] = t
    total, last = np.empty(_BLOCK, np.float32), distances.shape[1] - 1
    # Each query's own leaf goes first, which sets a tight bound.
    for step in range(-_BLOCKS, n_tiles * _BLOCKS):
        for query in range(len(queries)):
            t = home[query] if step < 0 else step // _BLOCKS
            block, worst = t * _BLOCKS + step % _BLOCKS, distances[query, last]
            if (step >= 0 and t == home[query]) or bounds[query, t] * _ROUNDING > worst:
                continue
            if not _add_up(queries, query, blocks, block, total, worst):
                continue
            for index in range(_BLOCK):
                if total[index] <= distances[query, last]:
                    row = tile_rows[block * _BLOCK + index]
                    if row >= 0 and row != leave_out[query]:
                        _insert(distances, rows, query, total[index], row)


@helper(forceinline=True)
def _add_up(
    queries: np.ndarray,
    query: int,
    blocks: np.ndarray,
    block: int,
    total: np.ndarray,
    worst: np.float32,
) -> bool:
    """Whether any row of a block is within `worst`. If so, `total` gets their distances."""
    width = queries.shape[1]
    a = b = c = d = repeated(np.float32(0))
    for start in range(0, width, _STRIDE):
        for step in range(_STRIDE):
            value = spread(queries, query * width + start + step)
            at = 4 * (block * width + start + step)
            a, b = a + abs(get(blocks, at) - value), b + abs(get(blocks, at + 1) - value)
            c, d = c + abs(get(blocks, at + 2) - value), d + abs(get(blocks, at + 3) - value)
        nearest = simd.minimum(simd.minimum(a, b), simd.minimum(c, d))
        if not simd.any_above(worst - nearest, -_TINY):
            return False
    put(total, 0, a)
    put(total, 1, b)
    put(total, 2, c)
    put(total, 3, d)
    return True


@helper(forceinline=True)
def _insert(
    distances: np.ndarray, rows: np.ndarray, query: int, distance: np.float32, row: int
) -> None:
    """Keep the nearest in order. Of equally near rows, the earlier comes first."""
    place = distances.shape[1] - 1
    if distance == distances[query, place] and row > rows[query, place]:
        return
    while place > 0:
        before, its_row = distances[query, place - 1], rows[query, place - 1]
        if before < distance or (before == distance and its_row < row):
            break
        distances[query, place], rows[query, place] = before, its_row
        place -= 1
    distances[query, place], rows[query, place] = distance, row
