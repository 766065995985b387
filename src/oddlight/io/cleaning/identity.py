"""Which object each row belongs to: by an id column, or else by its file."""

import re

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.cleaning import cells
from oddlight.io.cleaning.columns import FILE, FILE_ID, RECORD, Table
from oddlight.io.names import USUAL_NAMES, canonical
from oddlight.io.naming import SURVEY_NAME
from oddlight.io.surveys.dialects import PLAIN

_OF_OBSERVATIONS = re.compile(
    "night|date|time|epoch|year|season|sector|quarter|field|ref|templ|run|visit|exp|image|frame"
    "|file|ccd|cam|chip|tel|inst|obs|site|survey|prog|flag|qual|bit|mask"
)
_DESIGNATION = r"\d{3}"  # as 757450 or SN2020oi, and unlike a flag or a count
_YEAR = r"(19|20)\d\d"
_PROVENANCE = (
    rf"(?i)et\.? ?al|&|this (work|paper)|^(atel|gcn|cbet|iauc|arxiv|doi)|^({SURVEY_NAME})$"
    rf"|^{_YEAR}[a-z]+\.+|^[a-z][a-z' -]{{2,}}[ ,_+(]*{_YEAR}[a-c]?\)?$|^[a-z]+\+\d\d$|^\d+(,\d+)+$"
)
_DISCORD_MAG, _DISCORD_RATIO = 0.3, 3
_APART = 2 / 3600  # degrees, between two sources of one exposure
_SHARED_EPOCHS = 0.2  # the share of exposures with two sources that no faulty deblending reaches


class MissingId(OddlightError):
    """The rows name no object, and their file cannot stand for one."""


def id_column(table: Table) -> str | None:
    """The column of object ids. A blank name, a row counter or a list of references is none.

    Raises
    ------
    OddlightError
        If a column may or may not hold ids, or the table's files differ in this.
    """
    names = table.candidates("object_id")
    if "object_id" in table.chosen or table.frame.is_empty():
        return next(iter(names), None)
    for name in names:
        verdicts = _holds_ids(table, name)
        if verdicts.all():
            return name
        if verdicts.any():
            raise OddlightError(f"column {name!r} holds ids in only some of the files")
    return None


def _holds_ids(table: Table, name: str) -> pl.Series:
    """The verdict on a column, for each file."""
    column, usual = table.frame[name], canonical(name)
    rows = pl.DataFrame({"file": table.frame[FILE], "value": column})
    if usual in ("sn", "source"):
        return _holds_designations(rows, name)
    if usual in ("id", "sourceid") and table.has("mjd") and 6 <= len(column) <= 10**6:
        row = pl.col("value").cast(pl.Int64, strict=False)
        consecutive = (row.max() - row.min() + 1 == pl.len()) & (row.n_unique() == pl.len())
        counter = consecutive.fill_null(False) & (pl.col("time").n_unique() > pl.len() / 2)
        timed = rows.with_columns(time=table.frame[table.candidates("mjd")[0]])
        if (counters := timed.group_by("file").agg(counter=counter)["counter"]).any():
            return ~counters
    if usual.endswith("id") and usual not in ("id", "sourceid"):
        return pl.Series([True])  # even if blank: its rows are then counted as having no id
    lengths = rows["file"].rle().struct.field("len")
    first_rows = column.gather(lengths.cum_sum() - lengths)
    if not cells.is_blank(first_rows).any():
        return pl.Series([True])
    filled = rows.with_columns(filled=~cells.is_blank(column))
    return filled.group_by("file").agg(pl.any("filled"))["filled"]


def _holds_designations(rows: pl.DataFrame, name: str) -> pl.Series:
    """`Source` may tell where a point came from, and `SN` may be its signal-to-noise ratio."""
    rows = rows.unique().with_columns(pl.col("value").cast(pl.String).str.strip_chars())
    rows = rows.with_columns(blank=cells.is_blank(rows["value"]))
    value = pl.col("value").filter(~pl.col("blank"))
    if canonical(name) == "sn":
        named = value.str.contains(rf"{_YEAR}[A-Za-z]|[A-Za-z]{{2}}.*\d").all()
        return rows.group_by("file").agg(ids=named & (value.len() > 0))["ids"]
    cites = value.str.contains(_PROVENANCE) & ~value.str.contains(rf"^(SN|AT)\W?{_YEAR}")
    files = rows.group_by("file").agg(
        cited=(cites.mean() > 0.5) | (value.len() == 0),
        named=value.str.contains(_DESIGNATION).all(),
        several=value.len() > 1,
    )
    if (~files["cited"] & ~files["named"] & files["several"]).any():
        raise _seems_ids(name, "may name objects, or where the points came from")
    return ~files["cited"] & files["named"]


def object_ids(table: Table, column: str | None) -> pl.Series:
    """Each row's object: from the `id_column`, or else from the name of its file."""
    if column is not None:
        return cells.identifiers(table.frame[column])
    if table.frame[FILE_ID].has_nulls():
        raise MissingId(str(table.lacks("object_id", "id")))
    return table.frame[FILE_ID]


def _seems_ids(name: str, cause: str = "seems to name several objects") -> OddlightError:
    return OddlightError(
        f"column {name!r} {cause}; give --column object_id={name}, "
        "or --column object_id=filename if the file is one object"
    )


def check_single_objects(rows: pl.DataFrame, table: Table) -> None:
    """Refuse files without ids that hold several objects. `rows` are `table`'s, in order."""
    points = rows.select("mjd", "band", "mag", file=table.frame[FILE])
    if RECORD in table.frame.columns:
        records = points.with_columns(table.frame[RECORD]).group_by("file", "band")
        if (records.agg(pl.col(RECORD).n_unique())[RECORD] > 1).any():
            raise table.lacks("object_id", "id")
    if table.dialect.name == PLAIN.name:  # a survey's own columns are known not to be ids
        known = (USUAL_NAMES - {"sn"}) | table.dialect.names()
        for name in table.names:
            is_unknown = canonical(name) not in known and name not in table.chosen.values()
            if is_unknown and _tells_objects_apart(table.frame[name], points):
                raise _seems_ids(name)
    if "single_precision" not in rows.columns and _is_crowded(rows, points):
        raise OddlightError(
            f"it seems to hold several objects, and has {table.lacks('object_id', 'id')}, "
            "or give --column object_id=filename if the file is one object"
        )


def _is_crowded(rows: pl.DataFrame, points: pl.DataFrame) -> bool:
    """Whether exposures hold many points each, or often two at different places."""
    apart = pl.lit(False)
    if {"ra", "dec"} <= set(rows.columns):
        points = points.hstack(rows.select("ra", "dec"))
        east = (pl.col("ra") - pl.col("ra").first() + 180) % 360 - 180
        north = pl.col("dec") - pl.col("dec").first()
        apart = ((east * pl.col("dec").radians().cos()).pow(2) + north.pow(2) > _APART**2).any()
    points = points.drop_nulls("mjd")
    if not points.select(pl.struct("file", "band", "mjd").is_duplicated().any()).item():
        return False
    epochs = points.group_by("file", "band", "mjd").agg(mags=pl.col("mag").n_unique(), apart=apart)
    crowded = (pl.col("mags").mean() > 2) | (pl.col("apart").mean() > _SHARED_EPOCHS)
    return epochs.group_by("file").agg(crowded=crowded)["crowded"].any()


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
