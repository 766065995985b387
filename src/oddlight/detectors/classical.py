"""The isolation forest and the one-class SVM: fitted by scikit-learn, scored from arrays."""

from typing import Any

import numpy as np
from sklearn import ensemble, svm

from oddlight.detectors.base import Detector
from oddlight.detectors.scorers import IsolationScorer, KernelScorer
from oddlight.detectors.trees import PackedTrees
from oddlight.parallel import map_slices


class IsolationForest(Detector):
    """Strange rows are those that few random splits set apart (Liu et al. 2012).

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, (300, 4))
    >>> detector = IsolationForest().fit(X)
    >>> bool(detector.score_samples([[0, 0, 0, 9]])[0] > detector.score_samples(X).max())
    True
    """

    def __init__(self, *, n_trees: int = 100, max_samples: int = 256, seed: int = 0) -> None:
        self.n_trees = n_trees
        self.max_samples = max_samples
        self.seed = seed

    def _fit(self, X: np.ndarray, classes: np.ndarray) -> IsolationScorer:
        forest = ensemble.IsolationForest(
            n_estimators=self.n_trees,
            max_samples=min(self.max_samples, len(X)),
            random_state=self.seed,
        )
        return IsolationScorer(pack_isolation_forest(forest.fit(X)), X.min(axis=0), X.max(axis=0))


def pack_isolation_forest(forest: Any) -> PackedTrees:
    """A fitted scikit-learn isolation forest, with relative path lengths in its leaves."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    unit = _expected_path(np.array(forest.max_samples_))
    paths = [tree.compute_node_depths() - 1 + _expected_path(tree.n_node_samples) for tree in trees]
    return PackedTrees.from_sklearn(trees, [path[:, None] / unit for path in paths])


def _expected_path(n: np.ndarray) -> np.ndarray:
    """The mean number of random splits that isolate one of `n` rows."""
    harmonic = np.log(np.maximum(n - 1, 1)) + np.euler_gamma
    return np.where(n > 2, 2 * harmonic - 2 * (n - 1) / n, n - 1)


class OneClassSVM(Detector):
    """A one-class SVM with a Gaussian kernel (Schölkopf et al. 1999).

    The exact solver takes quadratic time. Above `shard_size` rows it is run on disjoint random
    shards, and their decision functions are averaged: every row counts, and time is linear.
    """

    def __init__(self, *, nu: float = 0.01, shard_size: int = 8000, seed: int = 0) -> None:
        self.nu = nu
        self.shard_size = shard_size
        self.seed = seed

    def _fit(self, X: np.ndarray, classes: np.ndarray) -> KernelScorer:
        gamma = 1 / (X.shape[1] * float(X.var(dtype=np.float64)) or 1)  # scikit-learn's "scale"
        n_shards = -(-len(X) // self.shard_size)
        rows = np.random.default_rng(self.seed).permutation(len(X))

        def solve(shard: int, _stop: int) -> Any:
            return svm.OneClassSVM(nu=self.nu, gamma=gamma).fit(X[np.sort(rows[shard::n_shards])])

        machines = map_slices(solve, n_shards, 1)
        support = np.concatenate([machine.support_vectors_ for machine in machines])
        weight = np.concatenate([machine.dual_coef_[0] for machine in machines])
        return KernelScorer(
            np.ascontiguousarray(support.T, np.float32), np.log(weight / weight.sum()), gamma
        )
