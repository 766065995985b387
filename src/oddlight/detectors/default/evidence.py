"""The default detector's evidence, with known classes and without. Higher is stranger."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddlight.detectors.default.spaces import NeighbourIndex, Space, correlations
from oddlight.detectors.forest import BalancedForest

_TREES = 304  # on all features; each half of them gets half as many
_PER_CLASS = (50, 600)  # objects that a tree draws
_COMPACT_TREES, _COMPACT_PER_CLASS = 128, (50, 120)
_COMPACT_STEP = 1 / 16  # of a standard deviation
_MIN_COVERAGE = 0.1  # of the objects: a rarer feature is mostly filled in
_IN_FIELD, _IN_CLASS = 10, 5  # neighbours
_WIDE, _WIDE_SHARE = 40, 0.03  # so many that a few dozen like rarities cannot hide each other
_SPLITS = ("family disagreement", "balanced disagreement")
_FAMILIES = 8  # of correlated features, dealt out to the two sides
_SHARED_SPACES = {
    "PCA distance": 10,
    "discriminant distance": 20,
    "weighted distance": 10,
}  # and neighbours


@dataclass(frozen=True)
class FieldEvidence:
    """Without labels: how empty an object's surroundings are, outright and against its own
    population's, so that neither a diffuse population nor the largest one fills the list."""

    reference: np.ndarray
    weights: np.ndarray
    main_axes: Space
    spacing: np.ndarray  # of each training object's own neighbours

    @classmethod
    def fit(cls, scaled: np.ndarray, coverage: np.ndarray) -> Self:
        # A feature that others corroborate is less likely to be noise.
        weights = coverage * np.sqrt((correlations(scaled) ** 2).sum(axis=1))
        main_axes = Space.main_axes(scaled, coverage, np.ones(len(scaled)))
        evidence = cls(scaled, weights, main_axes, np.empty(len(scaled)))
        evidence.spacing[:] = evidence._indices[0].distance(scaled, np.arange(len(scaled)))
        return evidence

    @cached_property
    def _indices(self) -> list[NeighbourIndex]:
        wide = np.clip(round(_WIDE_SHARE * len(self.reference)), _IN_FIELD, _WIDE)
        spaces = ((Space.weighted(self.weights), _IN_FIELD), (self.main_axes, wide))
        return [NeighbourIndex(space, self.reference, count) for space, count in spaces]

    def measure(
        self, scaled: np.ndarray, training_row: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each kind of evidence, and each row's class."""
        distance, rows = self._indices[0].nearest(scaled, training_row)
        on_axes = self._indices[1].distance(scaled, training_row)
        local = self.spacing[rows].mean(axis=1) + 0.05 * np.median(self.spacing) + 1e-9
        evidence = {
            "distance": distance,
            "local distance": distance / local,
            "PCA distance": on_axes,
        }
        return evidence, np.zeros(len(scaled), int)

    def state(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return plain | {"main_axes": vars(self.main_axes)}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return replace(cls(**state), main_axes=Space(**state["main_axes"]))


@dataclass(frozen=True)
class ClassEvidence:
    """With labels: forests find objects between the classes, distances those beyond them."""

    reference: np.ndarray
    label: np.ndarray
    views: np.ndarray  # for each of _SPLITS, the side that each feature is on: 0, 1, or -1 for none
    forests: list[BalancedForest]  # on all features, then on each side of each split
    spaces: list[Space]  # main axes, discriminant, leading features, then one for each class
    class_spacing: np.ndarray

    @classmethod
    def fit(
        cls, scaled: np.ndarray, coverage: np.ndarray, label: np.ndarray, seed: int, compact: bool
    ) -> Self:
        trees, per_class = (_COMPACT_TREES, _COMPACT_PER_CLASS) if compact else (_TREES, _PER_CLASS)
        # A feature that few objects have is mostly filled in, and would only echo the others.
        scaled = scaled * (coverage >= min(_MIN_COVERAGE, coverage.max()))
        forests = [BalancedForest(trees, seed, per_class=per_class).fit(scaled, label)]
        importance, sizes = forests[0].feature_importances_, np.bincount(label)
        views = _split_features(scaled, importance)
        for _, side in _sides(views):
            forest = BalancedForest(trees // 2, seed + len(forests), per_class=per_class)
            forests.append(forest.fit(scaled[:, side], label))
        spaces = [
            Space.main_axes(scaled, importance, 1 / np.maximum(sizes, 20)[label]),
            Space.discriminant(scaled, label),
            Space.weighted(importance**3),
        ]
        spacing = []
        for index in range(len(sizes)):
            members = scaled[label == index]
            scatter = abs(members - np.median(members, axis=0)).mean(axis=0)
            spaces.append(Space.weighted((importance / (scatter + 0.05 + 1 / len(members))) ** 3))
            neighbours = NeighbourIndex(spaces[-1], members, _IN_CLASS)
            spacing.append(np.median(neighbours.distance(members, np.arange(len(members)))))
        typical = np.array(spacing)
        typical[(sizes < 5) | (typical == 0)] = typical.max() or 1.0
        if compact:
            scaled = (np.round(scaled / _COMPACT_STEP) * _COMPACT_STEP).astype(np.float16)
        return cls(scaled, label, views, forests, spaces, typical)

    @property
    def weights(self) -> np.ndarray:
        return self.forests[0].feature_importances_

    @cached_property
    def _indices(self) -> dict[str, NeighbourIndex]:
        shared = zip(self.spaces, _SHARED_SPACES.items(), strict=False)
        return {
            name: NeighbourIndex(space, self.reference, count) for space, (name, count) in shared
        }

    @cached_property
    def _classes(self) -> list[NeighbourIndex]:
        own = enumerate(self.spaces[len(_SHARED_SPACES) :])
        return [
            NeighbourIndex(space, self.reference[self.label == i], _IN_CLASS) for i, space in own
        ]

    def probabilities(self, scaled: np.ndarray, training_row: np.ndarray) -> np.ndarray:
        return self.forests[0].predict_proba(scaled, training_row)

    def measure(
        self, scaled: np.ndarray, training_row: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each kind of evidence, and each row's class."""
        share = np.bincount(self.label) / len(self.label)
        probability = self.probabilities(scaled, training_row)
        predicted = probability.argmax(axis=1)
        agreed = {name: np.ones_like(probability) for name in _SPLITS}
        for (name, side), forest in zip(_sides(self.views), self.forests[1:], strict=True):
            agreed[name] *= forest.predict_proba(scaled[:, side], training_row) + 0.03

        within_class = np.empty(len(scaled))
        for index in np.unique(predicted):
            here, member = predicted == index, self.label == index
            row_in_class = np.append(np.where(member, np.cumsum(member) - 1, -1), -1)
            away = self._classes[index].distance(scaled[here], row_in_class[training_row[here]])
            within_class[here] = away / self.class_spacing[index]
        # Sure membership of a common class counts for more than of a rare one.
        evidence = {
            "classifier uncertainty": -(probability**2 * share**0.5).sum(axis=1),
            **{name: -(both * share**0.3).sum(axis=1) for name, both in agreed.items()},
            **{
                name: neighbours.distance(scaled, training_row)
                for name, neighbours in self._indices.items()
            },
            "class distance": within_class,
        }
        return evidence, predicted

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {
            "forests": [forest.state() for forest in self.forests],
            "spaces": [vars(space) for space in self.spaces],
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        forests = [BalancedForest.restore(forest) for forest in state["forests"]]
        return replace(cls(**state), forests=forests, spaces=[Space(**s) for s in state["spaces"]])


def _split_features(scaled: np.ndarray, importance: np.ndarray) -> np.ndarray:
    """Two ways to halve the features that vary, each keeping correlated ones together.

    The first is where they correlate least. The second deals out smaller families, so that both
    sides know as much about the classes.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    usable = np.ptp(scaled, axis=0) > 0
    views = np.tile(np.where(usable, 0, -1), (len(_SPLITS), 1))
    if usable.sum() > 1:
        unlike = 1 - correlations(scaled[:, usable])
        tree = linkage(unlike[np.triu_indices(len(unlike), 1)], "ward")
        views[0, usable] = fcluster(tree, 2, "maxclust") - 1
        family = fcluster(tree, _FAMILIES, "maxclust") - 1
        worth = np.bincount(family, importance[usable])
        side, held = np.zeros(len(worth), int), np.zeros(2)
        for index in np.argsort(-worth, kind="stable"):
            side[index] = held.argmin()
            held[side[index]] += worth[index]
        views[1, usable] = side[family]
    return views


def _sides(views: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Each split's name, with the features of each side that has any."""
    named = zip(_SPLITS, views, strict=True)
    return [(name, view == side) for name, view in named for side in np.unique(view[view >= 0])]
