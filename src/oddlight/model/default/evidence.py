"""The default detector's evidence, with known classes and without. Higher is stranger."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddlight import detectors
from oddlight.model.default.spaces import Space, correlations, distance_to_neighbours

_TREES, _VIEW_TREES = 304, 152
_PER_CLASS = (50, 600)
_MIN_COVERAGE = 0.1
_SHARED_SPACES = 3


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
        points = Space.weighted(weights)(scaled)
        spacing, _ = distance_to_neighbours(points, points, np.arange(len(points)), 10)
        return cls(
            scaled, weights, Space.main_axes(scaled, coverage, np.ones(len(scaled))), spacing
        )

    @cached_property
    def _references(self) -> tuple[Space, np.ndarray, np.ndarray]:
        space = Space.weighted(self.weights)
        return space, space(self.reference), self.main_axes(self.reference)

    def measure(
        self, scaled: np.ndarray, training_row: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each kind of evidence, and each row's class."""
        space, reference, projected = self._references
        distance, rows = distance_to_neighbours(space(scaled), reference, training_row, 10)
        on_axes, _ = distance_to_neighbours(self.main_axes(scaled), projected, training_row, 10)
        local = self.spacing[rows].mean(axis=1) + 0.05 * np.median(self.spacing) + 1e-9
        evidence = {"distance": distance, "isolation": distance / local, "main axes": on_axes}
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
    view: np.ndarray  # which of two families of correlated features each feature is in
    forests: list[Any]  # on all features, then on each view
    spaces: list[Space]  # main axes, discriminant, leading features, then one for each class
    class_spacing: np.ndarray

    @classmethod
    def fit(cls, scaled: np.ndarray, coverage: np.ndarray, label: np.ndarray, seed: int) -> Self:
        # A feature that few objects have is mostly filled in, and would only echo the others.
        scaled = scaled * (coverage >= min(_MIN_COVERAGE, coverage.max()))
        view = _two_views(scaled)
        forests = [detectors.BalancedForest(_TREES, seed, per_class=_PER_CLASS).fit(scaled, label)]
        for index in range(view.max() + 1):
            forest = detectors.BalancedForest(_VIEW_TREES, seed + 1 + index, per_class=_PER_CLASS)
            forests.append(forest.fit(scaled[:, view == index], label))
        importance, sizes = forests[0].feature_importances_, np.bincount(label)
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
            points = spaces[-1](members)
            distances, _ = distance_to_neighbours(points, points, np.arange(len(points)), 5)
            spacing.append(np.median(distances))
        typical = np.array(spacing)
        typical[(sizes < 5) | (typical == 0)] = typical.max() or 1.0
        return cls(scaled, label, view, forests, spaces, typical)

    @property
    def weights(self) -> np.ndarray:
        return self.forests[0].feature_importances_

    @cached_property
    def _references(self) -> list[np.ndarray]:
        by_class = (self.reference[self.label == index] for index in range(len(self.class_spacing)))
        rows = (*[self.reference] * _SHARED_SPACES, *by_class)
        return [space(members) for space, members in zip(self.spaces, rows, strict=True)]

    def probabilities(self, scaled: np.ndarray, training_row: np.ndarray) -> np.ndarray:
        return self.forests[0].predict_proba(scaled, training_row)

    def measure(
        self, scaled: np.ndarray, training_row: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each kind of evidence, and each row's class."""
        share = np.bincount(self.label) / len(self.label)
        probability = self.probabilities(scaled, training_row)
        predicted = probability.argmax(axis=1)
        agreed = np.ones_like(probability)
        for index, forest in enumerate(self.forests[1:]):
            agreed *= forest.predict_proba(scaled[:, self.view == index], training_row) + 0.03

        def distance(space: int, rows: Any, leave_out: np.ndarray, count: int) -> np.ndarray:
            points = self.spaces[space](scaled[rows])
            return distance_to_neighbours(points, self._references[space], leave_out, count)[0]

        within_class = np.empty(len(scaled))
        for index in np.unique(predicted):
            here, member = predicted == index, self.label == index
            row_in_class = np.append(np.where(member, np.cumsum(member) - 1, -1), -1)
            away = distance(_SHARED_SPACES + index, here, row_in_class[training_row[here]], 5)
            within_class[here] = away / self.class_spacing[index]
        # Sure membership of a common class counts for more than of a rare one.
        evidence = {
            "doubt": -(probability**2 * share**0.5).sum(axis=1),
            "disagreement": -(agreed * share**0.3).sum(axis=1),
            "main axes": distance(0, slice(None), training_row, 10),
            "discriminant": distance(1, slice(None), training_row, 20),
            "leading features": distance(2, slice(None), training_row, 10),
            "within class": within_class,
        }
        return evidence, predicted

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {
            "forests": [forest.state() for forest in self.forests],
            "spaces": [vars(space) for space in self.spaces],
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        forests = [detectors.restore(forest) for forest in state["forests"]]
        return replace(cls(**state), forests=forests, spaces=[Space(**s) for s in state["spaces"]])


def _two_views(scaled: np.ndarray) -> np.ndarray:
    """Split the features that vary in two by their correlations; the rest get -1."""
    from scipy.cluster.hierarchy import fcluster, linkage

    usable = np.ptp(scaled, axis=0) > 0
    view = np.where(usable, 0, -1)
    if usable.sum() > 1:
        unlike = 1 - correlations(scaled[:, usable])
        tree = linkage(unlike[np.triu_indices(len(unlike), 1)], "ward")
        view[usable] = fcluster(tree, 2, "maxclust") - 1
    return view
