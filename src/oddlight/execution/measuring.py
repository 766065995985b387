"""Measuring partitions, and joining the user's tables about objects onto them."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from oddlight import io
from oddlight.curves import LightCurves, PhotometryKind
from oddlight.errors import OddlightError
from oddlight.execution.partitions import Part, Partitions
from oddlight.execution.tables import measure, select
from oddlight.execution.workspace import digest
from oddlight.extraction import Extraction, Recipe

log = logging.getLogger("oddlight")


def with_merged_ids(table: pl.DataFrame, partitions: Partitions) -> pl.DataFrame:
    """A table may name a data-release star by any of the ids that it was merged from."""
    named = table.lazy().select(original_id="object_id")
    aliases = partitions.scan("aliases").join(named, "original_id", "semi").collect()
    return io.apply_ids(table, aliases)


@dataclass(frozen=True)
class SideTable:
    """A table with a row per object, left in the workspace for each part to take its rows."""

    step: str

    @classmethod
    def share(cls, table: pl.DataFrame, partitions: Partitions, name: str) -> Self:
        table = with_merged_ids(table, partitions)
        table = table.unique("object_id", keep="first").sort("object_id")
        objects = partitions.scan("objects").select("object_id")
        found = objects.join(table.lazy(), "object_id", "semi").select(pl.len()).collect().item()
        if not found:
            raise OddlightError(
                f"no row of the {name} matches an object: it has ids like "
                f"{table['object_id'][0]!r}, the input like {objects.head(1).collect().item()!r}"
            )
        if lacking := partitions.census["objects"] - found:
            log.warning(f"{lacking:,} object(s) have no row in the {name}.")
        shared = cls(f"table-{digest(table)}")
        partitions.workspace.finish(shared.step, {}, rows=table)
        return shared

    def rows_for(self, part: Part) -> pl.DataFrame:
        rows = part.workspace.scan(self.step, "rows")
        return rows.join(part.ids().lazy(), "object_id", "semi", maintain_order="left").collect()


@dataclass(frozen=True)
class Measuring:
    """How every part is measured. `recipe` is None when the input is a feature table."""

    recipe: Recipe | None
    catalog: SideTable | None

    @classmethod
    def of(
        cls, partitions: Partitions, recipe: Recipe | None, catalog: pl.DataFrame | None
    ) -> Self:
        shared = None if catalog is None else SideTable.share(catalog, partitions, "catalogue")
        return cls(None if partitions.of_features else recipe, shared)

    @cached_property
    def key(self) -> str:
        return digest(self)

    def catalog_for(self, part: Part) -> pl.DataFrame | None:
        return self.catalog.rows_for(part) if self.catalog else None

    def column_names(self, part: Part) -> list[str]:
        """The columns of the feature table, found without measuring anything."""
        return measure(select(part.load(), []), self.recipe, self.catalog_for(part)).table.columns

    def extract(
        self, part: Part, content: LightCurves | io.FeatureTable, known: pl.DataFrame | None = None
    ) -> Extraction:
        """All the part's features and skipped objects. Rows in `known` are not measured again."""
        rest = content
        if known is not None:
            rest = select(content, part.ids().join(known, "object_id", "anti")["object_id"])
        measured = measure(rest, self.recipe, self.catalog_for(part))
        table = measured.table if known is None else pl.concat([known, measured.table])
        return Extraction(table.sort("object_id"), pl.concat([content.skipped, measured.skipped]))


def choose_recipe(
    partitions: Partitions,
    feature_set: str,
    photometry: PhotometryKind | None,
    period_range: tuple[float, float] | None,
) -> Recipe | None:
    """One recipe for the whole input, so that no partition decides for itself."""
    if partitions.of_features:
        refuse_curve_options(partitions, photometry, period_range)
        return None
    if not any(key.startswith("band:") for key in partitions.census):
        raise OddlightError(f"{partitions.name}: no usable object (none has a good detection)")
    return Recipe.from_census(
        partitions.census, feature_set=feature_set, photometry=photometry, period_range=period_range
    )


def refuse_curve_options(partitions: Partitions, photometry: object, period_range: object) -> None:
    for option, value in (("--photometry", photometry), ("--period-range", period_range)):
        if value is not None:
            raise OddlightError(f"{partitions.name}: is a feature table, and {option} needs curves")


def check_recipe_options(
    feature_set: str, photometry: PhotometryKind | None, period_range: tuple[float, float] | None
) -> None:
    """Refuse bad options before the input is read."""
    Recipe(feature_set, ("r",), photometry or "apparent", period_range)
