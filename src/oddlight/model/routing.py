"""Sending each object to a branch and a class."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from oddlight import detectors
from oddlight.detectors.neighbours import Neighbours
from oddlight.detectors.scaling import feature_matrix
from oddlight.errors import OddlightError
from oddlight.model.taxonomy import ONE_BRANCH

_MAX_POPULATIONS = 6
_OBJECTS_PER_POPULATION = 50


class Route(NamedTuple):
    """Indices into a router's branches and classes, per object."""

    branch: np.ndarray
    label: np.ndarray
    probability: np.ndarray
    agrees: np.ndarray


@dataclass(frozen=True)
class Router:
    """A hierarchical forest over known classes or, without labels, populations found by k-means."""

    branches: list[str]
    classes: list[str]
    branch_of_class: np.ndarray
    forest: Any = None
    centres: np.ndarray | None = None

    @classmethod
    def from_labels(
        cls,
        scaled: np.ndarray,
        labels: np.ndarray,
        branch_of: dict[str, str],
        seed: int,
        *,
        branches_only: bool,
    ) -> Self:
        """With `branches_only`, the callers supply the probabilities within each branch."""
        parent = np.array([branch_of[label] for label in labels])
        forest = detectors.HierarchicalForest(200 if branches_only else 500, seed)
        forest.fit(scaled, parent if branches_only else labels, parent)
        branches, classes = np.unique(parent).tolist(), np.unique(labels).tolist()
        parents = np.array([branches.index(branch_of[name]) for name in classes])
        return cls(branches, classes, parents, forest=forest)

    @classmethod
    def from_populations(cls, scaled: np.ndarray, seed: int) -> Self:
        from scipy.cluster.vq import kmeans, vq  # it loads a second sooner than scikit-learn
        from threadpoolctl import threadpool_limits

        distinct = len(np.unique(scaled, axis=0))
        most = int(np.clip(distinct // _OBJECTS_PER_POPULATION, 1, _MAX_POPULATIONS))
        clipped = np.clip(scaled, -3, 3)
        with threadpool_limits(1):  # threads would change the order of its sums
            centres, _ = kmeans(clipped, most, iter=3, thresh=1e-3, rng=seed)
            sizes = np.bincount(vq(clipped, centres)[0], minlength=len(centres))
        centres, count = centres[np.argsort(-sizes, kind="stable")], len(centres)
        names = [f"population {number + 1}" for number in range(count)]
        return cls([ONE_BRANCH], names, np.zeros(count, int), centres=centres)

    def probabilities(
        self, scaled: np.ndarray, training_row: np.ndarray, within: list[np.ndarray] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Per branch and per class. Populations have none."""
        if self.forest is None:
            return np.ones((len(scaled), 1)), np.full((len(scaled), len(self.classes)), np.nan)
        by_branch, by_class = self.forest.predict(scaled, training_row=training_row)
        if within is not None:
            by_class = by_branch[:, self.branch_of_class]
            for index, shares in enumerate(within):
                by_class[:, self.branch_of_class == index] *= shares
        return by_branch, by_class

    def route(
        self,
        scaled: np.ndarray,
        training_row: np.ndarray,
        within: list[np.ndarray] | None = None,
        supplied: np.ndarray | None = None,
    ) -> Route:
        """Route by our own probabilities, or by the user's in the rows that have them."""
        by_branch, by_class = self.probabilities(scaled, training_row, within)
        if supplied is not None:
            given = np.isfinite(supplied).all(axis=1)
            by_class[given] = supplied[given]
            by_branch[given] = supplied[given] @ np.eye(len(self.branches))[self.branch_of_class]
        if self.centres is None:
            label = by_class.argmax(axis=1)
        else:
            label = Neighbours(self.centres, 1)(scaled, np.full(len(scaled), -1))[1][:, 0]
        branch = by_branch.argmax(axis=1)
        probability = by_class[np.arange(len(label)), label]
        return Route(branch, label, probability, self.branch_of_class[label] == branch)

    def align(self, probabilities: pl.DataFrame, ids: pl.Series) -> np.ndarray:
        """The user's class probabilities as a matrix in our order of classes."""
        if self.forest is None:
            raise OddlightError("class probabilities need a model that was trained with labels")
        spelling = {name.casefold().removeprefix("prob_"): name for name in probabilities.columns}
        if absent := [name for name in self.classes if name.casefold() not in spelling]:
            raise OddlightError(f"the class probabilities have no column for {', '.join(absent)}")
        rows = ids.to_frame().join(probabilities, "object_id", "left", maintain_order="left")
        return feature_matrix(rows, [spelling[name.casefold()] for name in self.classes])

    def state(self) -> dict[str, Any]:
        return vars(self) | {"forest": None if self.forest is None else self.forest.state()}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        forest = state["forest"] and detectors.restore(state["forest"])
        return cls(**state | {"forest": forest})
