"""The AAVSO International Database: its downloads, and the tables of VSX's service."""

import logging
from dataclasses import replace

import polars as pl

from oddlight.io.names import by_role
from oddlight.io.surveys.dialect import Dialect, column_named

_DISCREPANT = ("T", "D", "Y")  # discrepant, in two spellings, and deleted


def _one_spelling(frame: pl.DataFrame) -> pl.DataFrame:
    """Observers type the star's name, so `SS_Cyg` and `SS  CYG` are both SS CYG."""
    if (typed := column_named(frame, "starname")) is None:
        return frame
    names = typed.cast(pl.String).str.to_uppercase().str.replace_all(r"[\s_]+", " ")
    names = names.str.strip_chars()
    files = frame["<file>"] if "<file>" in frame.columns else names.clear(len(names))
    several = pl.DataFrame({"file": files, "name": names}).drop_nulls().unique().sort("name")
    for (file,), group in several.filter(pl.col("file").is_duplicated()).group_by("file"):
        logging.getLogger("oddlight").warning(
            "%s: read as %d stars, such as %s and %s. If those are names of one star, give "
            "--column object_id=filename",
            *(file, group.height, *group["name"][:2]),
        )
    return frame.with_columns(names)


_OBSERVATIONS = Dialect(
    "AAVSO",
    columns=by_role(object_id="starname", mag_err="uncertainty uncert"),
    bands={"Vis.": "Vis", "N/A": "unknown"},
    photometry="apparent",
    bad_words={"validationflag": _DISCREPANT, "val": _DISCREPANT},
    without_error="kept",  # visual estimates have none
    prepare=_one_spelling,
)

DIALECTS = tuple(
    replace(_OBSERVATIONS, marks=("jd", "band", *marks))
    for marks in (("observercode",), ("validationflag",), ("uncert", "by"))
)
