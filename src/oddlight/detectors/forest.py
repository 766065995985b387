"""The balanced random forest, and the two-level classifier built from it."""

from typing import Any, Self

import numpy as np

from oddlight.detectors.growing import bin_features, count_terms, grow_tree
from oddlight.detectors.trees import PackedTrees
from oddlight.parallel import map_slices

WEIGHT_RESOLUTION = 4  # class weights are rounded to quarters of a row
TREES_PER_SLICE = 25
STOCHASTIC_FEATURE_SHARE = 0.2


class BalancedForest:
    """A random forest whose trees give every class the same weight.

    Each tree undersamples the classes to the size of the rarest, then bootstraps.

    Parameters
    ----------
    per_class
        Bounds on that size. The lower keeps a class with a handful of members from shrinking
        every tree (its rows are weighted up instead); the upper bounds time and model size.
    feature_share
        The share of the features that a split considers; by default their square root.
    entropy
        Split by entropy instead of Gini impurity.

    Examples
    --------
    >>> X = np.arange(40.0).reshape(-1, 1)
    >>> forest = BalancedForest(20).fit(X, ["faint"] * 30 + ["bright"] * 10)
    >>> forest.classes_.tolist(), forest.predict_proba([[39.0]]).round().tolist()
    (['bright', 'faint'], [[1.0, 0.0]])
    """

    classes_: np.ndarray
    feature_importances_: np.ndarray
    trees_: PackedTrees
    in_bag_: np.ndarray  # for each training row, a bit for each tree that saw it

    def __init__(
        self,
        n_trees: int = 500,
        seed: int = 0,
        *,
        per_class: tuple[int, int] = (50, 2000),
        feature_share: float | None = None,
        entropy: bool = False,
    ) -> None:
        self.n_trees = n_trees
        self.seed = seed
        self.per_class = per_class
        self.feature_share = feature_share
        self.entropy = entropy

    def fit(self, X: Any, y: Any) -> Self:
        X = np.asarray(X, dtype=np.float32)
        if X.ndim != 2 or not X.size or len(y) != len(X) or not np.isfinite(X).all():
            raise ValueError("a forest needs a matrix of finite values and a label for each row")
        self.classes_, inverse = np.unique(np.asarray(y), return_inverse=True)
        labels = inverse.astype(np.uint32)
        n_classes, n_features = len(self.classes_), X.shape[1]
        n_trees = self.n_trees if n_classes > 1 else 1
        members = [np.flatnonzero(labels == label) for label in range(n_classes)]
        size = int(np.clip(min(map(len, members)), *self.per_class))
        share = self.feature_share or n_features**-0.5
        max_features = max(1, int(share * n_features + 1e-9))
        codes, edges = bin_features(X)
        terms = count_terms((WEIGHT_RESOLUTION + 2) * size * n_classes, self.entropy)
        in_bag = np.zeros((n_trees, len(X)), bool)
        gains = np.zeros((n_trees, n_features))

        def grow(tree: int) -> tuple[np.ndarray, ...]:
            random = np.random.default_rng([self.seed, tree])
            rows, weights = _balanced_bootstrap(members, labels, size, random)
            in_bag[tree, rows] = True
            seed = int(random.integers(1, 2**31 - 1))
            grown = grow_tree(
                codes, edges, rows, labels, weights, n_classes,
                max_features, terms, self.entropy, seed, gains[tree],
            )  # fmt: skip
            return tuple(part.copy() for part in grown)  # frees the kernel's spare capacity

        groves = map_slices(lambda *ends: list(map(grow, range(*ends))), n_trees, TREES_PER_SLICE)
        self.trees_ = PackedTrees.join([tree for grove in groves for tree in grove], n_features)
        in_bag[:, in_bag.all(axis=0)] = False  # a row that every tree saw must still get an answer
        self.in_bag_ = np.ascontiguousarray(np.packbits(in_bag, axis=0, bitorder="little").T)
        gain = gains.sum(axis=0) if gains.any() else np.ones(n_features)
        self.feature_importances_ = gain / gain.sum()
        return self

    def merge_rows(self, objects: np.ndarray, count: int) -> None:
        """Give `in_bag_` a row for each of `count` objects, from each row's object or -1."""
        merged = np.zeros((count + 1, self.in_bag_.shape[1]), np.uint8)
        np.bitwise_or.at(merged, objects, self.in_bag_)
        seen_by = np.unpackbits(merged, axis=1).sum(axis=1)
        merged[seen_by == len(self.trees_.roots)] = 0
        self.in_bag_ = merged[:count]

    def predict_proba(self, X: Any, training_row: np.ndarray | None = None) -> np.ndarray:
        """Probabilities in the order of `classes_`.

        Where `training_row[i]` is not negative, row `i` is judged only by the trees that did not
        see that training row.
        """
        if training_row is None:
            return self.trees_.mean(X)
        rows = np.asarray(training_row, dtype=np.int64)
        return self.trees_.mean(X, self.in_bag_[np.maximum(rows, 0)] * (rows >= 0)[:, None])

    def state(self) -> dict[str, Any]:
        return {
            "kind": "balanced-forest",
            "classes": self.classes_.tolist(),
            "importances": self.feature_importances_,
            "in_bag": self.in_bag_,
            "trees": dict(vars(self.trees_)),
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        forest = cls(len(state["trees"]["roots"]))
        forest.classes_ = np.array(state["classes"])
        forest.feature_importances_ = state["importances"]
        forest.in_bag_ = state["in_bag"]
        forest.trees_ = PackedTrees(**state["trees"])
        return forest


def _balanced_bootstrap(
    members: list[np.ndarray], labels: np.ndarray, size: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One tree's distinct rows, and a weight for every row that evens out the classes."""
    pool = np.concatenate([random.choice(m, min(size, len(m)), replace=False) for m in members])
    drawn = random.choice(pool, len(pool))
    rows, repeats = np.unique(drawn, return_counts=True)
    class_sizes = np.bincount(labels[drawn])
    weights = np.zeros(len(labels), np.int64)
    weights[rows] = np.ceil(repeats * WEIGHT_RESOLUTION * size / class_sizes[labels[rows]] - 0.5)
    weights[rows] = np.maximum(weights[rows], 1)
    return rows.astype(np.uint32), weights


class HierarchicalForest:
    """One balanced forest that chooses the branch, and one per branch that chooses the class.

    A class's probability is the product of the two. `class_branch_[j]` is the index in
    `branches_` of class `j`.
    """

    top_: BalancedForest
    forests_: list[BalancedForest]
    classes_: np.ndarray
    class_branch_: np.ndarray
    row_branch_: np.ndarray
    row_in_branch_: np.ndarray

    def __init__(self, n_trees: int = 500, seed: int = 0) -> None:
        self.n_trees = n_trees
        self.seed = seed

    @property
    def branches_(self) -> np.ndarray:
        return self.top_.classes_

    def fit(self, X: Any, classes: Any, branches: Any) -> Self:
        """Learn from the class and the branch of each row."""
        X, classes, branches = np.asarray(X), np.asarray(classes), np.asarray(branches)
        top = BalancedForest(self.n_trees, self.seed, entropy=True).fit(X, branches)
        forests = [
            BalancedForest(
                self.n_trees,
                self.seed + 1 + index,
                feature_share=STOCHASTIC_FEATURE_SHARE if branch == "Stochastic" else None,
            ).fit(X[branches == branch], classes[branches == branch])
            for index, branch in enumerate(top.classes_)
        ]
        return self._assemble(top, forests, np.searchsorted(top.classes_, branches))

    def _assemble(
        self, top: BalancedForest, forests: list[BalancedForest], row_branch: np.ndarray
    ) -> Self:
        self.top_, self.forests_, self.row_branch_ = top, forests, row_branch
        listed = np.concatenate([forest.classes_ for forest in forests])
        self.classes_, first = np.unique(listed, return_index=True)
        if len(self.classes_) < len(listed):
            raise ValueError("a class cannot belong to two branches")
        sizes = [len(forest.classes_) for forest in forests]
        self.class_branch_ = np.repeat(np.arange(len(forests)), sizes)[first]
        self.row_in_branch_ = np.zeros(len(row_branch), np.int64)
        for index, forest in enumerate(forests):
            self.row_in_branch_[row_branch == index] = np.arange(len(forest.in_bag_))
        return self

    def by_object(self, objects: np.ndarray) -> Self:
        """Make `training_row` count objects, given each training row's object or -1 for none.

        An object is then judged by the trees that saw none of its rows.
        """
        known, row_branch = objects >= 0, np.zeros(objects.max() + 1, np.int64)
        row_branch[objects[known]] = self.row_branch_[known]
        members = [np.flatnonzero(row_branch == index) for index in range(len(self.forests_))]
        for index, (forest, own) in enumerate(zip(self.forests_, members, strict=True)):
            forest.merge_rows(objects[self.row_branch_ == index], len(row_branch))
            forest.in_bag_ = forest.in_bag_[own]
        self.top_.merge_rows(objects, len(row_branch))
        return self._assemble(self.top_, self.forests_, row_branch)

    def predict(
        self, X: Any, training_row: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities of `branches_` and of `classes_`; see `BalancedForest.predict_proba`."""
        rows = np.full(len(X), -1) if training_row is None else np.asarray(training_row, np.int64)
        by_branch = self.top_.predict_proba(X, rows)
        by_class = np.empty((len(by_branch), len(self.classes_)))
        for index, forest in enumerate(self.forests_):
            seen = (rows >= 0) & (self.row_branch_[rows] == index)
            within = forest.predict_proba(X, np.where(seen, self.row_in_branch_[rows], -1))
            by_class[:, self.class_branch_ == index] = by_branch[:, [index]] * within
        return by_branch, by_class

    def state(self) -> dict[str, Any]:
        return {
            "kind": "hierarchical-forest",
            "top": self.top_.state(),
            "forests": {str(index): forest.state() for index, forest in enumerate(self.forests_)},
            "row_branch": self.row_branch_,
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        saved = state["forests"]
        forests = [BalancedForest.restore(saved[str(index)]) for index in range(len(saved))]
        return cls()._assemble(BalancedForest.restore(state["top"]), forests, state["row_branch"])
