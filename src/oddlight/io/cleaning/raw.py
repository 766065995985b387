"""Raw rows: the flat, standardised and still uncleaned form that every input is given."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from oddlight.curves import POINT_KIND
from oddlight.fields import FIELDS
from oddlight.io.cleaning.times import TIME_SYSTEM

PHOTOMETRY = pl.Enum(["difference", "apparent", "both"])

# Only the first five are always there. An absent column means the same as a column of nulls.
_TYPES: dict[str, Any] = {
    "object_id": pl.String,
    "mjd": pl.Float64,
    "band": pl.String,
    "mag": pl.Float64,
    "mag_err": pl.Float64,
    "kind": POINT_KIND,  # null is a detection
    "good": pl.Boolean,  # null passes
    "sign": pl.Int8,
    "flux": pl.Float64,
    "flux_err": pl.Float64,
    "apparent_mag": pl.Float64,
    "apparent_mag_err": pl.Float64,
    "source_id": pl.String,
    "reference_id": pl.String,
    "original_id": pl.String,  # a data release's id for this field and filter
    "field_offset": pl.Float64,
    **{name: each.dtype for name, each in FIELDS.items()},
    "time_system": TIME_SYSTEM,
    "photometry": PHOTOMETRY,
    "retracted": pl.Boolean,
    "alert_mjd": pl.Float64,  # the time of the alert that brought the row
    "cutout_source": pl.String,
    "mjd_step": pl.Float64,  # days, to which the row's file has rounded its times
    "single_precision": pl.Boolean,  # so that distinct exposures may share a time
    "problem": pl.String,  # why the row holds no point; it keeps its object accounted for
}
RAW_SCHEMA = pl.Schema(_TYPES)
REQUIRED = RAW_SCHEMA.names()[:5]


def concat(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Raw rows of any origin as one table."""
    return pl.concat([RAW_SCHEMA.to_frame().select(REQUIRED), *batches], how="diagonal_relaxed")


def problem_rows(ids: pl.Series, reason: str | pl.Series) -> pl.DataFrame:
    """Rows that stand for objects without points."""
    rows = ids.to_frame("object_id").with_columns(problem=pl.lit(reason, pl.String))
    return concat([rows])
