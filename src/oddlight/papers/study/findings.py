"""What a study hands to its report."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlight.curves import LightCurves, among
from oddlight.extraction import Feature

CATEGORIES = {
    "colour": "colour",
    "variability": "physical variability",
    "modelling": "modelling artefact",
    "sampling": "sampling systematic",
    "other": "other",
}
EVERYONE = "the whole sample"
TAIL_PERCENTILES = (5, 95)
TOP = 15  # the features compared between flagged and normal objects


@dataclass(frozen=True)
class Sample:
    """Objects in id order. `members` has a mask over them for each label; labels may overlap."""

    ids: pl.Series
    X: np.ndarray  # unscaled, with NaN for a missing value
    features: list[Feature]
    members: dict[str, np.ndarray]
    labelled: np.ndarray
    training: np.ndarray

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def populations(self) -> dict[str, np.ndarray]:
        """The labels, and the unlabelled objects if there are any."""
        name = "unlabelled" if "unlabelled" not in self.members else "(without a label)"
        return self.members | ({} if self.labelled.all() else {name: ~self.labelled})

    def table(self) -> pl.DataFrame:
        return pl.DataFrame(self.X, self.names, orient="row").insert_column(0, self.ids)

    def mask(self, ids: pl.Series) -> np.ndarray:
        return self.ids.is_in(ids.implode()).to_numpy()

    def among(self, table: pl.DataFrame, member: np.ndarray) -> pl.DataFrame:
        """The rows of `table` whose objects the mask holds."""
        return table.filter(among(self.ids.filter(member)))


@dataclass(frozen=True)
class Flags:
    score: np.ndarray
    p_value: np.ndarray
    cutoff: float
    is_error: bool  # whether the score is a reconstruction error

    @cached_property
    def flagged(self) -> np.ndarray:
        return self.score > self.cutoff


class ColourPlane(NamedTuple):
    """Two features, the rows that have both, and an ellipse: Mahalanobis distance 1 in `shape`."""

    x: int
    y: int
    rows: np.ndarray
    inside: np.ndarray
    centre: np.ndarray
    shape: np.ndarray


class Map(NamedTuple):
    group: str
    features: str  # "all" or "selected"
    rows: np.ndarray
    places: np.ndarray


@dataclass
class Findings:
    """Grows as the steps run. `notes` holds, by step, what could not be done."""

    sample: Sample
    flags: Flags
    curves: LightCurves | None
    notes: dict[str, list[str]]
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    imitation: np.ndarray | None = None  # held-out targets, and the surrogate's predictions
    focus: dict[str, np.ndarray] = field(default_factory=dict)  # the groups, or else everyone
    colours: dict[str, list[ColourPlane]] = field(default_factory=dict)
    maps: list[Map] = field(default_factory=list)

    def note(self, step: str, text: str) -> None:
        self.notes.setdefault(step, []).append(text)

    def add(self, name: str, group: str, rows: pl.DataFrame) -> None:
        """Append one group's rows to a table."""
        earlier = [self.tables[name]] if name in self.tables else []
        named = rows.select(pl.lit(group).alias("group"), pl.all())
        self.tables[name] = pl.concat([*earlier, named], how="vertical_relaxed")

    def rows_of(self, name: str, group: str) -> pl.DataFrame:
        """One group's rows of a table; none if its step did not run."""
        table = self.tables.get(name)
        return pl.DataFrame() if table is None else table.filter(group=group).drop("group")
