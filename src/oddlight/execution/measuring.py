"""Measuring partitions, and joining the user's tables about objects onto them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from oddlight import io
from oddlight.context.catalog import aligned, with_catalog
from oddlight.curves import LightCurves, among
from oddlight.errors import OddlightError
from oddlight.execution.partitions import Part, Partitions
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
        return cls.store(table, partitions)

    @classmethod
    def store(cls, table: pl.DataFrame, partitions: Partitions) -> Self:
        shared = cls(f"table-{digest(table)}")
        partitions.workspace.finish(shared.step, {}, rows=table)
        return shared

    def rows_for(self, part: Part) -> pl.DataFrame:
        rows = part.workspace.scan(self.step, "rows")
        return rows.join(part.ids().lazy(), "object_id", "semi", maintain_order="left").collect()


@dataclass(frozen=True)
class Measurer:
    """How every part is measured. `recipe` is None when the input is a feature table."""

    recipe: Recipe | None
    catalog: SideTable | None

    @cached_property
    def key(self) -> str:
        return digest(self)

    def catalog_for(self, part: Part) -> pl.DataFrame | None:
        return self.catalog.rows_for(part) if self.catalog else None

    def column_names(self, part: Part) -> list[str]:
        """The columns of the feature table, found without measuring anything."""
        return measure(select(part.load(), []), self.recipe, self.catalog_for(part)).table.columns

    def extract(
        self,
        part: Part,
        content: LightCurves | io.FeatureTable,
        known: pl.DataFrame | None = None,
        *,
        only: Iterable[str] | None = None,
    ) -> Extraction:
        """The features of the part's objects, or of `only` some, and those that are skipped.

        Rows in `known` are not measured again.
        """
        if known is not None:
            only = part.ids().join(known, "object_id", "anti")["object_id"]
        rest = content if only is None else select(content, only)
        measured = measure(rest, self.recipe, self.catalog_for(part))
        table = measured.table if known is None else pl.concat([known, measured.table])
        return Extraction(table.sort("object_id"), pl.concat([content.skipped, measured.skipped]))


def select(
    content: LightCurves | io.FeatureTable, ids: Iterable[str]
) -> LightCurves | io.FeatureTable:
    if isinstance(content, LightCurves):
        return content.select(ids)
    return replace(content, table=content.table.filter(among(ids)))


def measure(
    content: LightCurves | io.FeatureTable, recipe: Recipe | None, catalog: pl.DataFrame | None
) -> Extraction:
    """The features of `content`, and the objects that were read but cannot be measured."""
    if isinstance(content, LightCurves):
        assert recipe is not None
        return recipe.extract(content, catalog=catalog)
    table = content.table
    if catalog is not None:
        table = with_catalog(table, aligned(catalog, table))
    return Extraction(table, content.skipped.clear())


def require_measured(count: int, skipped: pl.LazyFrame, name: str) -> None:
    """Refuse input none of whose objects has features, with the commonest reason."""
    if not count:
        reasons = skipped.group_by("reason").len().sort("len", "reason", descending=True).collect()
        reason, objects = reasons.row(0)
        raise OddlightError(f"{name}: no usable object ({objects:,} skipped: {reason})")
