"""The kinds of object that a model is not for.

Being outside the scope hides an object, so only a model of transients has a limit, and only for
objects that are shown to be lasting sources. Being bright, faint, young or sparse never counts.
"""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from oddlight.detectors.forest import BalancedForest
from oddlight.detectors.scaling import feature_matrix
from oddlight.model.cohorts import NamedColumns
from oddlight.model.populations import RULE_COLUMNS, has_a_past, is_surely_lasting
from oddlight.model.routing import mark_gaps

_OUTSIDE = "Outside the model's scope: it looks like a variable star or an AGN, not a transient."


@dataclass(frozen=True)
class Gate:
    """A forest that tells a model's kind of object from others.

    Attributes
    ----------
    forest : BalancedForest
    columns : list of str
        Its features.
    own_class : int
        The forest's class that the model is for.
    least_votes : float
        The share of the votes that this class needs.
    least_votes_with_past : float
        The same, for an object whose context or long history says that it is a lasting source.
    """

    forest: BalancedForest
    columns: list[str]
    own_class: int
    least_votes: float
    least_votes_with_past: float

    def refuses(self, table: pl.DataFrame) -> np.ndarray:
        """Whether each row of a feature table is of another kind."""
        X = feature_matrix(table, self.columns)
        past = has_a_past(NamedColumns(X, self.columns))
        votes = self.forest.predict_proba(mark_gaps(X))[:, self.own_class]
        return votes < np.where(past, self.least_votes_with_past, self.least_votes)

    def state(self) -> dict[str, Any]:
        """Plain arrays and JSON values."""
        return vars(self) | {"forest": self.forest.state()}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        forest: Any = BalancedForest.restore(state["forest"])
        return cls(**state | {"forest": forest})


@dataclass(frozen=True)
class Scope:
    """What a model is for.

    Attributes
    ----------
    short_lived : list of bool
        For each branch, whether its objects are transients.
    labelled : bool
        Whether it learned known classes. Otherwise it is for whatever its input held.
    gate : Gate or None
    training_ids : container of str
        These are never outside.
    """

    short_lived: list[bool]
    labelled: bool
    gate: Gate | None
    training_ids: Container[str]

    def objections(self, table: pl.DataFrame) -> list[str | None]:
        """For each row of a feature table, a sentence on why it is outside the scope, or None."""
        foreign = np.zeros(table.height, bool)
        if self.gate is not None:
            foreign = self.gate.refuses(table)
        elif self.labelled and all(self.short_lived):
            names = [name for name in RULE_COLUMNS if name in table.columns]
            foreign = is_surely_lasting(NamedColumns(feature_matrix(table, names), names))
        rows = zip(table["object_id"], foreign, strict=True)
        return [_OUTSIDE if out and name not in self.training_ids else None for name, out in rows]
