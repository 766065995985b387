"""Training objects as they looked when younger, so that a model of an archive can score alerts."""

from dataclasses import replace
from hashlib import blake2b

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.extraction import Recipe

MAX_VIEWED_OBJECTS = 1000  # enough for a p-value of 0.01, and about a second's work
# Days since the first detection, oldest first: one range for each stage of `cohorts.stage_of`.
_AGES = ((32, 400), (18, 32), (8, 18), (2.5, 8), (0, 2.5))


def earlier_views(
    curves: LightCurves, recipe: Recipe, *, catalog: pl.DataFrame | None = None
) -> pl.DataFrame:
    """The features of each curve cut short at several ages, for `fit_model`.

    Parameters
    ----------
    curves : LightCurves
    recipe : Recipe
    catalog : polars.DataFrame, optional
        As for `Recipe.extract`.

    Returns
    -------
    polars.DataFrame
        A feature table with up to five rows for each object, its oldest view first. They depend on
        that object alone.
    """
    digests = b"".join(blake2b(n.encode(), digest_size=len(_AGES)).digest() for n in curves.ids)
    draws = np.frombuffer(digests, np.uint8).reshape(-1, len(_AGES)) / 256
    detected = pl.col("mjd").filter(pl.col("good") & (pl.col("kind") == "detection"))
    first, last = (end.over("object_id") for end in (detected.min(), detected.max()))
    age, span = curves.points.select(age=pl.col("mjd") - first, span=last - first).to_numpy().T
    tables = []
    for (youngest, oldest), draw in zip(_AGES, draws.T, strict=True):
        cut = (youngest + (oldest - youngest) * draw)[curves.owners]
        points = curves.points.filter((age <= cut) & (span > cut))
        view = replace(curves, points=points).select(points["object_id"].unique())
        tables.append(recipe.extract(view, catalog=catalog).table)
    return pl.concat(tables)
