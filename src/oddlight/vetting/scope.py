"""Concerns about the model's fitness for an object: its scope and its routing."""

from collections.abc import Iterator

import polars as pl

from oddlight.curves import LightCurves
from oddlight.model import Model
from oddlight.vetting.concerns import Concern


def scope_concerns(
    model: Model, table: pl.DataFrame, curves: LightCurves | None
) -> Iterator[Concern]:
    """The objects that the model was not made for, each with one concern."""
    misfits: dict[str, str | None] = {}
    if model.recipe is not None and curves is not None:
        misfits = dict(zip(curves.ids, model.recipe.photometry_objections(curves), strict=True))
    for name, objection in zip(table["object_id"], model.scope.objections(table), strict=True):
        if misfit := misfits.get(name):
            yield Concern(name, "wrong_photometry", f"Outside the model's scope: {misfit}.", True)
        elif objection is not None:
            yield Concern(name, "out_of_scope", objection, True)


def routing_concerns(model: Model, scores: pl.DataFrame) -> Iterator[Concern]:
    """Objects whose likeliest class is not in their likeliest branch.

    It is a note, since a rare object often fits no branch.
    """
    torn = scores.filter(~pl.col("branch_agrees"))
    by_paper = model.detector == "alerce"  # which leaves every such object out
    for row in torn.iter_rows(named=True):
        sentence = f"Its likeliest class, {row['class']}, is not in its branch, {row['branch']}."
        yield Concern(row["object_id"], "branch_mismatch", sentence, by_paper)
