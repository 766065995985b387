"""The one scoring path, for a batch, a partition and a stream alike."""

from dataclasses import dataclass

import polars as pl

from oddlight.curves import LightCurves
from oddlight.explain.attribution import reasons
from oddlight.model import Model
from oddlight.vetting import vet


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
    scores = vet(model, table, scores, curves, catalog=catalog, threshold=threshold)
    if curves is not None and {"ra", "dec"} <= set(curves.objects.columns):
        positions = curves.objects.select("object_id", "ra", "dec")
        scores = scores.join(positions, "object_id", "left", maintain_order="left")
    strange = (pl.col("p_value") < threshold) & ~pl.col("out_of_scope")
    leading = ranked(scores).filter(strange | (pl.col("rank") <= explain_top))
    chosen = table.join(leading.select("object_id"), "object_id", "semi", maintain_order="left")
    return Assessment(scores, reasons(model, chosen, curves, probabilities=probabilities))


def ranked(scores: pl.DataFrame) -> pl.DataFrame:
    """Sort and add `rank`: clean objects by score, then those that a concern sets apart."""
    ordered = scores.sort("set_apart", "score", "object_id", descending=[False, True, False])
    rank = pl.int_range(1, pl.len() + 1).alias("rank")
    return ordered.select("object_id", rank, pl.exclude("object_id", "rank"))
