"""What a study hands to its report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlight.curves import LightCurves, PhotometryKind, among
from oddlight.extraction import Feature
from oddlight.papers.wording import feature_labels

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


class MatchedColumn(NamedTuple):
    """A quantity in which a control must resemble its object. NaN where it is unknown."""

    name: str
    values: np.ndarray
    is_count: bool = False

    @property
    def scaled(self) -> np.ndarray:
        """In standard deviations; of the logarithm, for a count."""
        values = np.log1p(self.values.clip(0)) if self.is_count else self.values
        return values / (np.nanstd(values) or 1)


@dataclass(frozen=True)
class StudySample:
    """Objects in id order. `members` has a mask over them for each label; labels may overlap."""

    ids: pl.Series
    X: np.ndarray  # unscaled, with NaN for a missing value
    features: list[Feature]
    members: dict[str, np.ndarray]
    labelled: np.ndarray
    training: np.ndarray
    matching: list[MatchedColumn] = field(default_factory=list)
    # Each object's mean magnitude and number of points, where they are known.
    magnitude: np.ndarray = field(default_factory=lambda: np.empty(0))
    n_points: np.ndarray = field(default_factory=lambda: np.empty(0))

    @cached_property
    def readable(self) -> dict[str, str]:
        """Each feature's name in plain words."""
        return dict(zip(self.names, feature_labels(self.features), strict=True))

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
    """One fit of the detector: each object's score, and the score above which it is flagged."""

    score: np.ndarray
    p_value: np.ndarray
    cutoff: float
    is_error: bool  # whether the score is a reconstruction error
    score_of: Callable[[pl.DataFrame], np.ndarray]  # of other objects, from their features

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


class Embedding(NamedTuple):
    """A t-SNE map of some rows of the sample."""

    group: str
    features: str  # "all" or "selected"
    rows: np.ndarray
    places: np.ndarray


@dataclass
class Findings:
    """Grows as the steps run. `notes` holds, by step, what could not be done."""

    sample: StudySample
    flags: Flags
    curves: LightCurves | None = None  # of the flagged objects
    photometry: PhotometryKind = "apparent"
    notes: dict[str, list[str]] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    predictions: np.ndarray | None = None  # held-out targets, and the surrogate's predictions
    focus: dict[str, np.ndarray] = field(default_factory=dict)  # the groups, or else everyone
    colours: dict[str, list[ColourPlane]] = field(default_factory=dict)
    maps: list[Embedding] = field(default_factory=list)
    pending: list[Callable[[], None]] = field(default_factory=list)

    def finish(self) -> None:
        """Wait for the steps that are still running, and add their tables."""
        while self.pending:
            self.pending.pop()()

    def note(self, step: str, text: str) -> None:
        self.notes.setdefault(step, []).append(text)

    def add(self, name: str, group: str, rows: pl.DataFrame) -> None:
        """Append one group's rows to a table."""
        earlier = [self.tables[name]] if name in self.tables else []
        named = rows.select(pl.lit(group).alias("group"), pl.all())
        self.tables[name] = pl.concat([*earlier, named], how="vertical_relaxed")

    def add_map(self, drawn: Embedding) -> None:
        self.maps.append(drawn)
        table = {"features": drawn.features, "object_id": self.sample.ids[drawn.rows]}
        x, y = drawn.places.T
        self.add("maps", drawn.group, pl.DataFrame({**table, "x": x, "y": y}))

    def rows_of(self, name: str, group: str) -> pl.DataFrame:
        """One group's rows of a table; none if its step did not run."""
        table = self.tables.get(name)
        return pl.DataFrame() if table is None else table.filter(group=group).drop("group")
