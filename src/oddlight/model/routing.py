"""Sending each object to a branch and a class."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from oddlight.detectors.forest import HierarchicalForest
from oddlight.detectors.scaling import Scaler, feature_matrix
from oddlight.errors import OddlightError
from oddlight.model.cohorts import NamedColumns
from oddlight.model.populations import (
    LASTING,
    TRANSIENT,
    distinct,
    find_populations,
    is_transient,
    population_name,
)
from oddlight.model.taxonomy import ONE_BRANCH

# A branch needs this share of the objects, within these bounds. Fewer cannot say what is normal,
# and are themselves rare among the rest.
_FOUND_SHARE, _FOUND_SIZES = 0.03, (30, 300)
_LARGEST = 1e37  # about the most that single precision holds
_BRANCH_TREES, _CLASS_TREES = 200, 500

WithinBranch = Callable[[int, np.ndarray], np.ndarray]


class Route(NamedTuple):
    """Where each object goes.

    Attributes
    ----------
    branch, label : ndarray of int
        Indices into the router's branches and classes.
    probability : ndarray
        Of that class; NaN without labels.
    agrees : ndarray of bool
        Whether the class is in the branch.
    """

    branch: np.ndarray
    label: np.ndarray
    probability: np.ndarray
    agrees: np.ndarray


@dataclass(frozen=True)
class Router:
    """A forest over known classes or, without labels, a rule and populations found by k-means.

    Attributes
    ----------
    branches, classes : list of str
    branch_of_class : ndarray of int
    forest : HierarchicalForest or None
    centres : ndarray or None
        Of the populations, in scaled features.
    branch_first : bool
        Whether the forest chooses only the branch, from the features as they are with their gaps,
        and the class is then chosen within it. Otherwise it routes as in the ALeRCE paper.
    priors : ndarray or None
        What each branch's votes are multiplied by.
    """

    branches: list[str]
    classes: list[str]
    branch_of_class: np.ndarray
    forest: HierarchicalForest | None = None
    centres: np.ndarray | None = None
    branch_first: bool = False
    priors: np.ndarray | None = None

    @classmethod
    def from_labels(
        cls,
        X: np.ndarray,
        scaler: Scaler,
        labels: np.ndarray,
        objects: np.ndarray,
        branch_of: Mapping[str, str],
        seed: int,
        *,
        branch_first: bool,
    ) -> Self:
        """Learn from unscaled rows. `objects` gives each row's training object, or -1 for none."""
        parent = np.array([branch_of[label] for label in labels])
        branches, classes = np.unique(parent).tolist(), np.unique(labels).tolist()
        parents = np.array([branches.index(branch_of[name]) for name in classes])
        router = cls(branches, classes, parents, branch_first=branch_first)
        forest = HierarchicalForest(_BRANCH_TREES if branch_first else _CLASS_TREES, seed)
        forest.fit(router._forest_inputs(X, scaler), parent if branch_first else labels, parent)
        return replace(router, forest=forest.by_object(objects))

    @classmethod
    def from_populations(
        cls, X: np.ndarray, names: list[str], scaled: np.ndarray, seed: int
    ) -> Self:
        """Find the branches and populations of unscaled rows, given their `Model.embed` too."""
        values = NamedColumns(X, names)
        transient = is_transient(values)
        sides = {LASTING: ~transient, TRANSIENT: transient}
        if min(map(np.sum, sides.values())) < np.clip(_FOUND_SHARE * len(X), *_FOUND_SIZES):
            sides = {TRANSIENT if transient.mean() > 0.5 else LASTING: np.ones(len(X), bool)}
        if "outburst_days" not in names:
            sides = {ONE_BRANCH: np.ones(len(X), bool)}
        centres, classes, parents = [], [], []
        for index, (branch, member) in enumerate(sides.items()):
            found = find_populations(scaled[member], seed)
            nearest = _nearest(scaled[member], found)
            for number in np.unique(nearest):
                members = NamedColumns(X[member][nearest == number], names)
                offsets = found[number] - scaled[member].clip(-3, 3).mean(axis=0)
                departure = dict(zip(names, offsets, strict=True))
                classes.append(population_name(branch, members, departure))
                centres.append(found[number])
                parents.append(index)
        return cls(list(sides), distinct(classes), np.array(parents), centres=np.array(centres))

    def _forest_inputs(self, X: np.ndarray, scaler: Scaler) -> np.ndarray:
        if self.branch_first:
            return mark_gaps(X)
        return scaler.transform(X)

    def probabilities(
        self,
        X: np.ndarray,
        scaler: Scaler,
        training_row: np.ndarray,
        within: WithinBranch | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of each branch and each class, for a router with a forest.

        `within(branch, rows)` gives those of a branch's classes, where the detector has them.
        """
        assert self.forest is not None
        by_branch, by_class = self.forest.predict(self._forest_inputs(X, scaler), training_row)
        if self.priors is not None:
            by_branch = by_branch * self.priors
            by_branch /= by_branch.sum(axis=1, keepdims=True)
        if within is not None:
            by_class = np.zeros((len(X), len(self.classes)))
            for index, votes in enumerate(by_branch.T):
                rows = np.flatnonzero(votes > 0)
                by_class[rows] += votes[rows, None] * within(index, rows)
        return by_branch, by_class

    def by_probability(
        self, by_branch: np.ndarray, by_class: np.ndarray, supplied: np.ndarray | None
    ) -> Route:
        """Route by our own probabilities, or by the user's in the rows that have them."""
        own = np.ones(len(by_class), bool)
        if supplied is not None:
            own = ~np.isfinite(supplied).all(axis=1)
            by_class[~own] = supplied[~own]
            by_branch[~own] = supplied[~own] @ np.eye(len(self.branches))[self.branch_of_class]
        branch = by_branch.argmax(axis=1)
        barred = (self.branch_of_class != branch[:, None]) & own[:, None] & self.branch_first
        label = np.where(barred, -1, by_class).argmax(axis=1)
        probability = by_class[np.arange(len(label)), label]
        return Route(branch, label, probability, self.branch_of_class[label] == branch)

    def by_population(self, values: Mapping[str, np.ndarray], scaled: np.ndarray) -> Route:
        """Route by the rule, and to the nearest population in the branch."""
        assert self.centres is not None
        branch, label = np.zeros((2, len(scaled)), int)
        if len(self.branches) > 1:
            branch[is_transient(values)] = self.branches.index(TRANSIENT)
        for index in np.unique(branch):
            own, here = np.flatnonzero(self.branch_of_class == index), branch == index
            label[here] = own[_nearest(scaled[here], self.centres[own])]
        return Route(branch, label, np.full(len(label), np.nan), np.ones(len(label), bool))

    def align(self, probabilities: pl.DataFrame, ids: pl.Series) -> np.ndarray:
        """The user's class probabilities as a matrix in our order of classes.

        Raises
        ------
        OddlightError
            If the model has no classes, or a class has no column.
        """
        if self.forest is None:
            raise OddlightError("class probabilities need a model that was trained with labels")
        spelling = {name.casefold().removeprefix("prob_"): name for name in probabilities.columns}
        if absent := [name for name in self.classes if name.casefold() not in spelling]:
            raise OddlightError(f"the class probabilities have no column for {', '.join(absent)}")
        rows = ids.to_frame().join(probabilities, "object_id", "left", maintain_order="left")
        return feature_matrix(rows, [spelling[name.casefold()] for name in self.classes])

    def state(self) -> dict[str, Any]:
        """Plain arrays and JSON values."""
        return vars(self) | {"forest": self.forest and self.forest.state()}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        forest: Any = state["forest"] and HierarchicalForest.restore(state["forest"])
        return cls(**state | {"forest": forest})


def mark_gaps(X: np.ndarray) -> np.ndarray:
    """Unscaled features for a forest: a gap lies below every value, so a tree can split it off."""
    return np.nan_to_num(X.clip(-_LARGEST / 10, _LARGEST), nan=-_LARGEST)


def _nearest(scaled: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmin([abs(scaled - centre).sum(axis=1) for centre in centres], axis=0)
