"""Growing unpruned classification trees on binned features.

Binning once lets every node order its rows without sorting, which is where a general-purpose
tree spends its time.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from oddlight.parallel import kernel

BINS = 256


def bin_features(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's bin (features by rows), and each bin's upper edge (features by bins)."""
    codes = np.empty(X.shape[::-1], np.uint8)
    edges = np.full((X.shape[1], BINS), np.inf, np.float32)
    for feature, column in enumerate(np.ascontiguousarray(X.T)):
        distinct, counts = np.unique(column, return_counts=True)
        below = np.arange(len(distinct) - 1)
        if len(distinct) > BINS:
            ranks = np.arange(1, BINS) * len(column) / BINS
            below = np.intersect1d(below, np.searchsorted(np.cumsum(counts), ranks))
        edges[feature, : len(below)] = distinct[below] / 2 + distinct[below + 1] / 2
        codes[feature] = np.searchsorted(edges[feature], column)
    return codes, edges


def count_terms(total_weight: int, entropy: bool) -> np.ndarray:
    """What a class of each weight adds to a node's purity: n log n, or n squared for Gini."""
    weight = np.arange(total_weight + 1, dtype=np.float64)
    return weight * (np.log(np.maximum(weight, 1)) if entropy else weight)


@kernel(inline="always")
def _purity(term_sum: float, weight: int, terms: np.ndarray, entropy: bool) -> float:
    """Minus a node's weight times its impurity, up to a term that no split changes."""
    return term_sum - terms[weight] if entropy else term_sum / weight


@kernel()
def grow_tree(
    codes: np.ndarray,
    edges: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    max_features: int,
    terms: np.ndarray,
    entropy: bool,
    seed: int,
    gains: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One tree as `PackedTrees.join` takes it. Adds each split's gain to its feature's `gains`.

    `rows` is reordered in place. `labels` and whole-number `weights` are indexed by row.
    """
    n_features, capacity = len(codes), 2 * len(rows)
    feature, child = np.zeros(capacity, np.int64), np.zeros(capacity, np.int64)
    threshold = np.empty(capacity, np.float32)
    starts, stops = np.zeros(capacity, np.int64), np.zeros(capacity, np.int64)
    leaves = np.zeros((len(rows), n_classes))
    whole, left = np.zeros(n_classes, np.int64), np.zeros(n_classes, np.int64)
    histogram = np.zeros((BINS, n_classes), np.int64)
    occupied = np.zeros(BINS // 64, np.uint64)
    candidates = np.arange(n_features)
    stops[0] = len(rows)
    n_nodes, n_leaves, node = 1, 0, 0
    while node < n_nodes:
        start, stop = starts[node], stops[node]
        for label in range(n_classes):
            whole[label] = 0
        for i in range(start, stop):
            whole[labels[rows[i]]] += weights[rows[i]]
        total, present, whole_sum = 0, 0, 0.0
        for label in range(n_classes):
            total += whole[label]
            present += whole[label] > 0
            whole_sum += terms[whole[label]]

        best, best_feature, best_bin = -np.inf, -1, 0
        drawn = tried = 0
        while present > 1 and tried < max_features and drawn < n_features:
            seed = (seed * 48271) % 2147483647  # the Park-Miller generator
            pick = drawn + seed % (n_features - drawn)
            candidate = candidates[pick]
            candidates[pick], candidates[drawn] = candidates[drawn], candidate
            drawn += 1
            for i in range(start, stop):
                row = rows[np.uint64(i)]
                code = np.uint64(codes[np.uint64(candidate), row])
                histogram[code, labels[row]] += weights[row]
                occupied[code >> np.uint64(6)] |= np.uint64(1) << (code & np.uint64(63))
            for label in range(n_classes):
                left[label] = 0
            previous, left_total, left_sum, right_sum, varies = -1, 0, 0.0, 0.0, False
            for word in range(len(occupied)):
                bits, occupied[word] = occupied[word], 0
                while bits:
                    current = 64 * word + np.int64(trailing_zeros(bits))  # type: ignore[call-arg]
                    bits &= bits - np.uint64(1)
                    if previous >= 0:
                        varies = True
                        purity = _purity(left_sum, left_total, terms, entropy)
                        purity += _purity(right_sum, total - left_total, terms, entropy)
                        if purity > best:
                            best, best_feature = purity, candidate
                            best_bin = (previous + current - 1) // 2
                    previous, left_total, left_sum, right_sum = current, 0, 0.0, 0.0
                    for label in range(n_classes):
                        left[label] += histogram[np.uint64(current), label]
                        histogram[np.uint64(current), label] = 0
                        left_total += left[label]
                        left_sum += terms[np.uint64(left[label])]
                        right_sum += terms[np.uint64(whole[label] - left[label])]
            tried += varies

        if best_feature < 0:
            threshold[node], child[node] = np.inf, node
            for label in range(n_classes):
                leaves[n_leaves, label] = whole[label] / total
            n_leaves += 1
        else:
            middle = start
            for i in range(start, stop):
                row = rows[i]
                rows[i], rows[middle] = rows[middle], row
                middle += codes[best_feature, row] <= best_bin
            feature[node], threshold[node] = best_feature, edges[best_feature, best_bin]
            gains[best_feature] += max(0.0, best - _purity(whole_sum, total, terms, entropy))
            child[node] = n_nodes
            starts[n_nodes], stops[n_nodes] = start, middle
            starts[n_nodes + 1], stops[n_nodes + 1] = middle, stop
            n_nodes += 2
        node += 1
    return feature[:n_nodes], threshold[:n_nodes], child[:n_nodes], leaves[:n_leaves]
