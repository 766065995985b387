"""The one scoring path, for a batch, a partition and a stream alike."""

from dataclasses import dataclass

import polars as pl

from oddlight.curves import LightCurves
from oddlight.explain.attribution import reasons
from oddlight.model import Model
from oddlight.vetting import vet

EXPLAIN_TOP = 50  # of each list, however ordinary


@dataclass(frozen=True)
class Assessment:
    """The rows of `scores.parquet`, not yet ranked, and of `explanations.parquet`."""

    scores: pl.DataFrame
    explanations: pl.DataFrame


def assess(
    model: Model,
    table: pl.DataFrame,
    curves: LightCurves | None = None,
    *,
    catalog: pl.DataFrame | None = None,
    threshold: float = 0.01,
    explain_top: int = EXPLAIN_TOP,
    probabilities: pl.DataFrame | None = None,
) -> Assessment:
    """Score the rows of `table`, name their data problems, and explain the strangest.

    Parameters
    ----------
    model : Model
    table : polars.DataFrame
        The objects' features.
    curves : LightCurves, optional
        The curves that `table` was measured on, for the checks of the points and the headlines.
    catalog : polars.DataFrame, optional
        The catalogue that `table` was measured with.
    threshold : float, default 0.01
        The p-value below which an object is flagged. Those below it get reasons.
    explain_top : int, default 50
        So do this many from the top of the ranking, and as many of those ranked apart.
    probabilities : polars.DataFrame, optional
        The user's own class probabilities.

    Returns
    -------
    Assessment
    """
    scores = model.score(table, probabilities=probabilities)
    scores = vet(model, table, scores, curves, catalog=catalog, threshold=threshold)
    if curves is not None and {"ra", "dec"} <= set(curves.objects.columns):
        positions = curves.objects.select("object_id", "ra", "dec")
        scores = scores.join(positions, "object_id", "left", maintain_order="left")
    leading = ranked(scores).filter(explained(threshold, explain_top))
    chosen = table.join(leading.select("object_id"), "object_id", "semi", maintain_order="left")
    return Assessment(scores, reasons(model, chosen, curves, probabilities=probabilities))


def explained(threshold: float, top: int = EXPLAIN_TOP) -> pl.Expr:
    """Which ranked scores get reasons: all below `threshold` that are in the model's scope, and
    the first `top` of the candidates, of those with a data fault, and of those outside."""
    place = pl.int_range(pl.len()).over("set_apart", "out_of_scope")
    return ((pl.col("p_value") < threshold) & ~pl.col("out_of_scope")) | (place < top)


def ranked(scores: pl.DataFrame) -> pl.DataFrame:
    """Sort and add `rank`: clean objects by score, then those that a concern sets apart."""
    ordered = scores.sort("set_apart", "score", "object_id", descending=[False, True, False])
    rank = pl.int_range(1, pl.len() + 1).alias("rank")
    return ordered.select("object_id", rank, pl.exclude("object_id", "rank"))
