"""From what was read to a feature table, whether that was light curves or features already."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from oddlight import io
from oddlight.context.catalog import aligned, with_catalog
from oddlight.curves import LightCurves, PhotometryKind, among
from oddlight.errors import OddlightError
from oddlight.extraction import Extraction, Recipe


@dataclass(frozen=True)
class Featured:
    """A feature table and where it came from; `curves` and `recipe` are None if it was given."""

    table: pl.DataFrame
    curves: LightCurves | None
    recipe: Recipe | None
    skipped: pl.DataFrame
    dropped: dict[str, int]
    unread: dict[str, str]


def load_features(
    inputs: Any,
    *,
    feature_set: str = "default",
    catalog: Any = None,
    columns: Mapping[str, str] | None = None,
    photometry: PhotometryKind | None = None,
    period_range: tuple[float, float] | None = None,
    only: Iterable[str] | None = None,
) -> Featured:
    """Read `inputs` into memory and measure them, or `only` some of their objects."""
    extra = None if catalog is None else io.read_catalog(catalog)
    content = io.read_input(inputs, columns=columns)
    curves, recipe = None, None
    if isinstance(content, LightCurves):
        curves = content
        recipe = Recipe.for_curves(
            curves, feature_set=feature_set, photometry=photometry, period_range=period_range
        )
    measured = measure(content if only is None else select(content, only), recipe, extra)
    skipped = pl.concat([content.skipped, measured.skipped]).sort("object_id")
    dropped = {} if curves is None else curves.dropped
    return Featured(measured.table, curves, recipe, skipped, dropped, content.unread)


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
