"""The one scoring path, for a batch, a partition and a stream alike."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from oddlight.curves import LightCurves
from oddlight.explain.attribution import reasons
from oddlight.model import Model
from oddlight.vetting.concerns import Concern, of_curves, of_features, of_routing

_VETTED_SHARE = 0.1  # an ordinary score has nothing for a fault to explain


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
    objections = _objections(model, table, curves)
    suspect = (scores["p_value"] < max(_VETTED_SHARE, threshold)) & objections.is_null()
    found = [
        *of_routing(model, table, scores),
        *_vet(model, table.filter(suspect), scores.filter(suspect), curves, catalog),
    ]
    schema = {"object_id": pl.String, "sentence": pl.String, "explains": pl.Boolean}
    by_object = (
        pl.DataFrame(found, schema, orient="row")
        .sort("explains", "sentence", descending=[True, False])
        .group_by("object_id")
        .agg("sentence", pl.col("explains").any())
    )
    set_apart = pl.col("explains").fill_null(False) | objections.is_not_null()
    scores = (
        scores.join(by_object, "object_id", "left", maintain_order="left")
        .with_columns(
            concerns=pl.concat_list(objections, pl.col("sentence").fill_null([])).list.drop_nulls(),
            set_apart=set_apart,
            out_of_scope=objections.is_not_null(),
            flagged=(pl.col("p_value") < threshold) & ~set_apart,
        )
        .drop("sentence", "explains")
    )
    if curves is not None and {"ra", "dec"} <= set(curves.objects.columns):
        positions = curves.objects.select("object_id", "ra", "dec")
        scores = scores.join(positions, "object_id", "left", maintain_order="left")
    strange = (pl.col("p_value") < threshold) & ~pl.col("out_of_scope")
    leading = ranked(scores).filter(strange | (pl.col("rank") <= explain_top))
    chosen = table.join(leading.select("object_id"), "object_id", "semi", maintain_order="left")
    return Assessment(scores, reasons(model, chosen, probabilities=probabilities))


def _objections(model: Model, table: pl.DataFrame, curves: LightCurves | None) -> pl.Series:
    """Why each object is outside the model's scope, if it is."""
    objections = pl.Series(model.scope.objections(table), dtype=pl.String)
    if curves is None or model.recipe is None or model.recipe.photometry != "difference":
        return objections
    if "photometry" not in curves.objects.columns:
        return objections
    apparent = curves.objects.filter(photometry="apparent")["object_id"]
    return objections.set(
        table["object_id"].is_in(apparent.implode()),
        "Outside the model's scope: it has only apparent magnitudes, not difference magnitudes.",
    )


def _vet(
    model: Model,
    table: pl.DataFrame,
    scores: pl.DataFrame,
    curves: LightCurves | None,
    catalog: pl.DataFrame | None,
) -> Iterator[Concern]:
    if table.is_empty():
        return
    yield from of_features(model, table, scores)
    for row in table.filter(model.scope.too_sparse(table)).iter_rows(named=True):
        sentence = f"With {row['n_points']:.0f} points it is too sparse to judge."
        yield Concern(row["object_id"], sentence, True)
    if curves is not None and model.recipe is not None:
        yield from of_curves(model, curves, scores, catalog)


def ranked(scores: pl.DataFrame) -> pl.DataFrame:
    """Sort and add `rank`: clean objects by score, then those that a concern sets apart."""
    ordered = scores.sort("set_apart", "score", "object_id", descending=[False, True, False])
    rank = pl.int_range(1, pl.len() + 1).alias("rank")
    return ordered.select("object_id", rank, pl.exclude("object_id", "rank"))
