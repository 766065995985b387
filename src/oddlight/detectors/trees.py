"""Decision trees packed into flat arrays, and the kernel that walks them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oddlight.parallel import kernel, map_slices

ROWS_PER_SLICE = 2048
ROWS_PER_BLOCK = 256  # these rows and one tree fit in the cache together


def as_matrix(X: Any, n_features: int) -> np.ndarray:
    """Rows as the kernels need them. Kernels do not check bounds, so the width is checked here."""
    X = np.ascontiguousarray(X, dtype=np.float32)
    if X.ndim != 2 or X.shape[1] != n_features:
        raise ValueError(f"expected rows of {n_features} features, got shape {X.shape}")
    return X


@dataclass(frozen=True)
class PackedTrees:
    """A forest as arrays over all its nodes.

    A row goes from a node to `child` if its value of `feature` is at most `threshold`, and to
    `child + 1` otherwise. A leaf is its own child, with an infinite threshold, so the walk has
    no branch to mispredict. It gives the row `values[outcome]`.
    """

    n_features: int
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    outcome: np.ndarray
    values: np.ndarray

    def __post_init__(self) -> None:
        # The arrays may come from a file: every walk must stay in bounds, and end.
        indices = (self.roots, self.feature, self.child, self.outcome)
        nodes = np.arange(len(self.child))
        sound = (
            all(index.dtype == np.uint32 and index.ndim == 1 for index in indices)
            and self.feature.shape == self.threshold.shape == self.outcome.shape == nodes.shape
            and self.roots.max() < len(nodes)
            and self.feature.max() < self.n_features
            and self.outcome.max() < len(self.values)
            and np.where(
                self.child == nodes,
                self.threshold == np.inf,
                (self.child > nodes) & (self.child < len(nodes) - 1),
            ).all()
        )
        if not sound:
            raise ValueError("the trees are damaged")

    @classmethod
    def join(cls, trees: Sequence[tuple[np.ndarray, ...]], n_features: int) -> Self:
        """Pack trees given as (feature, threshold, child, the values of the leaves in order)."""
        feature, threshold, child, leaf_values = map(np.concatenate, zip(*trees, strict=True))
        sizes = np.array([len(tree[0]) for tree in trees])
        roots = np.cumsum(sizes) - sizes
        child = child + np.repeat(roots, sizes)
        # Most leaves are pure, so a few distinct rows of values serve them all.
        leaf_values = np.ascontiguousarray(leaf_values, dtype=np.float64)
        fingerprint = leaf_values.view(f"V{leaf_values[0].nbytes}").ravel()
        _, first, inverse = np.unique(fingerprint, return_index=True, return_inverse=True)
        outcome = np.zeros(len(child), np.uint32)
        outcome[child == np.arange(len(child))] = inverse
        return cls(
            n_features,
            roots.astype(np.uint32),
            feature.astype(np.uint32),
            threshold.astype(np.float32),
            child.astype(np.uint32),
            outcome,
            leaf_values[first],
        )

    @classmethod
    def from_sklearn(cls, trees: Sequence[Any], node_values: Sequence[np.ndarray]) -> Self:
        """Pack scikit-learn `tree_` objects, given a row of values for each of their nodes."""
        packed = []
        for tree, values in zip(trees, node_values, strict=True):
            left, right = tree.children_left, tree.children_right
            order = np.append(0, np.column_stack([left, right])[left >= 0])
            position = np.argsort(order)
            leaf = left[order] < 0
            exact = np.where(leaf, np.inf, tree.threshold[order])
            # Rounding down keeps `x <= threshold` as it was for every single-precision x.
            rounded = exact.astype(np.float32)
            threshold = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
            child = np.where(leaf, np.arange(len(order)), position[left[order]])
            feature = np.where(leaf, 0, tree.feature[order])
            packed.append((feature, threshold, child, values[order[leaf]]))
        return cls.join(packed, trees[0].n_features)

    def mean(self, X: Any, skip: np.ndarray | None = None) -> np.ndarray:
        """Each row's leaf values, averaged over the trees.

        `skip` has a row of little-endian bits for each row of `X`, marking trees to leave out.
        """
        X = as_matrix(X, self.n_features)
        bits = np.zeros((len(X), 0), np.uint8) if skip is None else skip
        if skip is not None and skip.shape != (len(X), (len(self.roots) + 7) // 8):
            raise ValueError("expected one bit for each row and tree")
        result = np.zeros((len(X), self.values.shape[1]))
        nodes = (self.roots, self.feature, self.threshold, self.child, self.outcome, self.values)

        def walk(start: int, stop: int) -> None:
            _walk(X[start:stop], bits[start:stop], *nodes, result[start:stop])

        map_slices(walk, len(X), ROWS_PER_SLICE)
        return result


@kernel()
def _walk(
    X: np.ndarray,
    skip: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    outcome: np.ndarray,
    values: np.ndarray,
    result: np.ndarray,
) -> None:
    """Eight rows descend each tree in step, held in registers, so that their loads overlap."""
    flat, width, last = X.ravel(), X.shape[1], len(X) - 1
    votes = np.zeros(len(X))
    reached = np.empty(ROWS_PER_BLOCK, np.uint32)

    def step(row: np.uint32, at: np.uint32) -> np.uint32:
        return np.uint32(child[at] + (flat[row + feature[at]] > threshold[at]))

    def start(row: int) -> np.uint32:
        return np.uint32(min(row, last) * width)

    for block in range(0, len(X), ROWS_PER_BLOCK):
        stop = min(block + ROWS_PER_BLOCK, len(X))
        for tree in range(len(roots)):
            for i in range(block, stop, 8):
                ra, rb, rc, rd = start(i), start(i + 1), start(i + 2), start(i + 3)
                re, rf, rg, rh = start(i + 4), start(i + 5), start(i + 6), start(i + 7)
                a = b = c = d = e = f = g = h = roots[tree]
                before, total = -1, 0
                while total != before:  # node numbers only grow, until all are leaves
                    a, b, c, d = step(ra, a), step(rb, b), step(rc, c), step(rd, d)
                    e, f, g, h = step(re, e), step(rf, f), step(rg, g), step(rh, h)
                    before, total = total, int(np.int64(a + b + c + d + e + f + g + h))
                for lane, leaf in enumerate((a, b, c, d, e, f, g, h)):
                    reached[i - block + lane] = leaf
            for row in range(np.uint64(block), np.uint64(stop)):
                counts = np.float64(not (skip.shape[1] and skip[row, tree >> 3] >> (tree & 7) & 1))
                leaf = outcome[reached[row - np.uint64(block)]]
                votes[row] += counts
                for column in range(values.shape[1]):
                    result[row, column] += counts * values[leaf, column]
    for i in range(len(X)):
        for column in range(values.shape[1]):
            result[i, column] /= votes[i]
