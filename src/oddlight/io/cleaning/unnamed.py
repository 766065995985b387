"""A file without ids is one object, unless it holds several under a column that is not known."""

import re

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.cleaning.columns import FILE, Table
from oddlight.io.surveys.dialects import DIALECTS, VOCABULARY, canonical

_OF_OBSERVATIONS = re.compile(
    "night|date|time|epoch|year|season|sector|quarter|field|ref|templ|run|visit|exp|image|frame"
    "|file|ccd|cam|chip|tel|inst|obs|site|survey|prog|flag|qual|bit|mask"
)
_DESIGNATION = r"\d{3}"  # as 757450 or SN2020oi, and unlike a flag or a count
_DISCORD_MAG, _DISCORD_RATIO = 0.3, 3


def check_single_objects(rows: pl.DataFrame, table: Table) -> None:
    """Refuse files that would merge several objects. `rows` are those of `table`, in order."""
    points = rows.select("mjd", "band", "mag", file=table.frame[FILE])
    epoch = pl.struct("mjd", "band")
    crowded = pl.struct(epoch, "mag").n_unique() > 2 * epoch.n_unique()
    if points.drop_nulls("mjd").group_by("file").agg(crowded=crowded)["crowded"].any():
        raise table.lacks("object_id", "id")
    if table.dialect is not DIALECTS[-1]:  # a survey's own columns are known not to be ids
        return
    for name in table.names:
        unknown = canonical(name) not in VOCABULARY and name not in table.chosen.values()
        if unknown and _tells_objects_apart(table.frame[name], points):
            raise OddlightError(
                f"column {name!r} seems to name several objects; give --column object_id={name}, "
                "or --column object_id=filename if the file is one object"
            )


def _tells_objects_apart(column: pl.Series, points: pl.DataFrame) -> bool:
    """Whether its values repeat, and look like names, start time anew, or have unlike curves."""
    is_opaque = column.dtype.is_nested() or column.dtype == pl.Binary
    if is_opaque or _OF_OBSERVATIONS.search(canonical(column.name)):
        return False
    value = pl.col("value")
    points = points.with_columns(value=column.cast(pl.String)).drop_nulls()
    beyond_band = pl.struct("band", "value").n_unique() > pl.col("band").n_unique()
    repeats = beyond_band & (value.n_unique() <= pl.len() / 3)
    is_measurement = value.str.contains(r"^[-+]?\d*\.\d*[1-9]").any()
    points = points.filter((repeats & ~is_measurement).over("file"))
    switched = (value != value.shift()).over("file", "band")
    restarts = switched & (pl.col("mjd").diff() < 0).over("file", "band")
    in_blocks = value.rle_id().max() + 1 == value.n_unique()
    listed = points.with_columns(restarts=restarts).group_by("file")
    named = value.str.contains(_DESIGNATION).all() | (in_blocks & pl.col("restarts").any())
    if listed.agg(ids=named)["ids"].any():
        return True
    step = pl.col("mag").diff().abs()
    steps = points.sort("mjd").with_columns(
        across=pl.when(switched).then(step.over("file", "band")),
        within=step.over("file", "band", "value"),
    )
    across, within = pl.col("across").median(), pl.col("within").median()
    discordant = (across > _DISCORD_MAG) & (across > _DISCORD_RATIO * within)
    return steps.group_by("file").agg(ids=discordant)["ids"].any()
