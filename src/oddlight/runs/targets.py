"""Candidates as a target list for the TOM Toolkit."""

import logging

import polars as pl

from oddlight.errors import OddlightError

# The importer takes `name*` for an alias, `groups` and a target's own fields for what they are, and
# keeps any other column as an extra. A match is an extra: an alias must be unique in the TOM.
_EXTRAS = ("rank", "score", "p_value", "class", "last_mjd", "last_mag", "last_band", "rising")
_MATCHES = ("redshift", "match_name", "match_type", "match_arcsec")

log = logging.getLogger("oddlight")


def target_list(rows: pl.DataFrame, explanations: pl.DataFrame) -> pl.DataFrame:
    """Rows of scores in the columns of `tom_targets.utils.import_targets`.

    Objects without a position are left out, and counted in a warning.
    """
    placed = rows.drop_nulls(["ra", "dec"]) if {"ra", "dec"} <= set(rows.columns) else rows.clear()
    if placed.is_empty():
        raise OddlightError(
            "a target needs a position, and these objects have none: "
            "run `find` with ra and dec in the light curves or in --catalog"
        )
    if placed.height < rows.height:
        log.warning(f"Left out {rows.height - placed.height:,} object(s) without a position.")
    said = pl.coalesce(name for name in ("headline", "sentence") if name in explanations.columns)
    reasons = explanations.group_by("object_id").agg(oddlight_reason=said.first())
    return (
        placed.join(reasons, "object_id", "left", maintain_order="left")
        .select(
            pl.col("object_id").alias("name"),
            pl.lit("SIDEREAL").alias("type"),
            pl.col("ra") % 360,
            "dec",
            pl.lit(2000.0).alias("epoch"),
            *(pl.col(name).alias(f"oddlight_{name}") for name in _EXTRAS if name in rows.columns),
            "oddlight_reason",
            *(name for name in _MATCHES if name in rows.columns),
        )
        .with_columns(pl.col("^(oddlight_(score|last_mag)|match_arcsec)$").round(3))
    )
