"""From what was read to a feature table, whether that was light curves or features already."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from oddlight import io
from oddlight.curves import LightCurves, PhotometryKind
from oddlight.execution.measuring import measure, require_measured, select  # noqa: F401
from oddlight.extraction import Recipe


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
