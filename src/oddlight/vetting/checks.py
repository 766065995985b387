"""Running every check, and adding what they find to the scores."""

import polars as pl

from oddlight.curves import LightCurves, among
from oddlight.model import Model
from oddlight.vetting.concerns import SCHEMA, SCOPE_CODES
from oddlight.vetting.features import feature_concerns
from oddlight.vetting.photometry import photometry_concerns
from oddlight.vetting.scope import routing_concerns, scope_concerns

VETTED_P_VALUE = 0.05  # above it a score is ordinary, and has nothing for a fault to explain


def vet(
    model: Model,
    table: pl.DataFrame,
    scores: pl.DataFrame,
    curves: LightCurves | None = None,
    *,
    catalog: pl.DataFrame | None = None,
    threshold: float = 0.01,
) -> pl.DataFrame:
    """Add each object's concerns to its score. No result depends on the other objects.

    Parameters
    ----------
    model : Model
    table : polars.DataFrame
        The objects' features.
    scores : polars.DataFrame
        `model.score(table)`, in the same order.
    curves : LightCurves, optional
        The curves that `table` was measured on. Without them the points are not checked.
    catalog : polars.DataFrame, optional
        The catalogue that `table` was measured with.
    threshold : float, default 0.01
        The p-value below which an object is flagged.

    Returns
    -------
    polars.DataFrame
        `scores` with the parallel lists `concerns`, `concern_codes` and `concern_mjds`, in which
        those that rank the object apart come first, and `set_apart`, `out_of_scope` and `flagged`.
    """
    found = list(scope_concerns(model, table, curves))
    unusual = pl.col("p_value") < max(VETTED_P_VALUE, threshold)
    suspect = scores.select(unusual & ~among(c.object_id for c in found)).to_series()
    found += routing_concerns(model, scores)
    if suspect.any():
        rows, their_scores = table.filter(suspect), scores.filter(suspect)
        found += feature_concerns(model, rows, their_scores)
        if curves is not None and model.recipe is not None:
            found += photometry_concerns(model, rows, their_scores, curves, catalog)
    of_scope = pl.col("code").is_in(SCOPE_CODES)
    by_object = (
        pl.DataFrame([(*c[:-1], list(c.mjds)) for c in found], SCHEMA, orient="row")
        .sort(~of_scope, ~pl.col("set_apart"), maintain_order=True)
        .group_by("object_id")
        .agg(
            concerns="sentence",
            concern_codes="code",
            concern_mjds="mjds",
            set_apart=pl.col("set_apart").any(),
            out_of_scope=of_scope.any(),
        )
    )
    return (
        scores.join(by_object, "object_id", "left", maintain_order="left")
        .with_columns(
            pl.col("concerns", "concern_codes", "concern_mjds").fill_null([]),
            pl.col("set_apart", "out_of_scope").fill_null(False),
        )
        .with_columns(flagged=(pl.col("p_value") < threshold) & ~pl.col("set_apart"))
    )
