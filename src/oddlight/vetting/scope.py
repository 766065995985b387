"""Concerns about the model's fitness for an object: its scope, sparseness and routing."""

from collections.abc import Iterator

import polars as pl

from oddlight.curves import LightCurves
from oddlight.model import Model
from oddlight.vetting.concerns import Concern, is_ordinary


def scope_concerns(
    model: Model, table: pl.DataFrame, curves: LightCurves | None
) -> Iterator[Concern]:
    """The objects that the model was not made for, each with one concern."""
    apparent: set[str] = set()
    wants_difference = model.recipe is not None and model.recipe.photometry == "difference"
    if wants_difference and curves is not None and "photometry" in curves.objects.columns:
        apparent = set(curves.objects.filter(photometry="apparent")["object_id"])
    for name, objection in zip(table["object_id"], model.scope.objections(table), strict=True):
        if name in apparent:
            sentence = (
                "Outside the model's scope: it has only apparent magnitudes, "
                "not difference magnitudes."
            )
            yield Concern(name, "wrong_photometry", sentence, True)
        elif objection is not None:
            yield Concern(name, "out_of_scope", objection, True)


def sampling_concerns(model: Model, table: pl.DataFrame) -> Iterator[Concern]:
    """Objects with far fewer points than the model has seen."""
    for row in table.filter(model.scope.too_sparse(table)).iter_rows(named=True):
        sentence = f"With {row['n_points']:.0f} points it is too sparse to judge."
        yield Concern(row["object_id"], "sparse", sentence, True)


def routing_concerns(model: Model, table: pl.DataFrame, scores: pl.DataFrame) -> Iterator[Concern]:
    """Objects whose likeliest class is not in their likeliest branch."""
    torn = scores.filter(~pl.col("branch_agrees"))
    X, training_row = model.inputs(table.filter(~scores["branch_agrees"]))
    label = [model.classes.index(name) for name in torn["class"]]
    elsewhere = model.score_matrix(X, training_row, model.router.branch_of_class[label])
    by_paper = model.detector == "alerce"  # which leaves every such object out
    for row, after in zip(torn.iter_rows(named=True), elsewhere, strict=True):
        sentence = f"Its likeliest class, {row['class']}, is not in its branch, {row['branch']}."
        apart = by_paper or is_ordinary(row["score"], after)
        yield Concern(row["object_id"], "branch_mismatch", sentence, bool(apart))
