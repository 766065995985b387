"""The one scoring path, for a batch, a partition and a stream alike."""

from dataclasses import dataclass

import polars as pl

from oddlight.curves import LightCurves
from oddlight.explain.attribution import reasons
from oddlight.model import Model


@dataclass(frozen=True)
class Assessment:
    scores: pl.DataFrame
    explanations: pl.DataFrame


def assess(
    model: Model,
    table: pl.DataFrame,
    curves: LightCurves | None = None,
    *,
    catalog: pl.DataFrame | None = None,
    threshold: float = 0.01,
    explain_top: int = 50,
    probabilities: pl.DataFrame | None = None,
) -> Assessment:
    """Score the rows of `table`, name their data problems, and explain the strangest."""
    scores = model.score(table, probabilities=probabilities)
    scope = pl.Series(model.scope.objections(table), dtype=pl.String)
    scores = scores.with_columns(
        concerns=pl.concat_list(scope).list.drop_nulls(),
        set_apart=scope.is_not_null(),
        out_of_scope=scope.is_not_null(),
    ).with_columns(flagged=(pl.col("p_value") < threshold) & ~pl.col("set_apart"))
    if curves is not None and {"ra", "dec"} <= set(curves.objects.columns):
        positions = curves.objects.select("object_id", "ra", "dec")
        scores = scores.join(positions, "object_id", "left", maintain_order="left")
    leading = ranked(scores).filter(pl.col("flagged") | (pl.col("rank") <= explain_top))
    chosen = table.join(leading.select("object_id"), "object_id", "semi", maintain_order="left")
    return Assessment(scores, reasons(model, chosen, probabilities=probabilities))


def ranked(scores: pl.DataFrame) -> pl.DataFrame:
    """Sort and add `rank`: clean objects by score, then those that a concern sets apart."""
    ordered = scores.sort("set_apart", "score", "object_id", descending=[False, True, False])
    rank = pl.int_range(1, pl.len() + 1).alias("rank")
    return ordered.select("object_id", rank, pl.exclude("object_id", "rank"))
