"""Records that hold their points in lists and structs, flattened to one row per point.

Alerts, ALeRCE's JSON, list columns and HATS catalogues are all of this shape.
"""

from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

import polars as pl

from oddlight.fields import FIELDS
from oddlight.io.cleaning import identity, times
from oddlight.io.cleaning.columns import FILE, OWN_ID, RECORD, Table
from oddlight.io.cleaning.raw import concat, problem_rows
from oddlight.io.cleaning.standardise import standardise
from oddlight.io.cleaning.wide import band_columns
from oddlight.io.names import canonical
from oddlight.io.surveys.dialects import vocabulary

TRIGGERS = ("candidate", "diaSource")  # the point that an alert announces
PANDAS_INDEX = "__index_level_0__"
_EXTRAS = "extrafields"  # ALeRCE's struct of a point's further fields
_FIELD_SPELLINGS = {spelling for field in FIELDS.values() for spelling in field.spellings}


class Records(NamedTuple):
    """Each record's own fields, and its groups of points, which refer to it by `RECORD`.

    If the records are alerts, `trigger` is the group with the one point that each announces.
    """

    outer: pl.DataFrame
    groups: dict[str, pl.DataFrame]
    trigger: str | None = None


def split_records(frame: pl.DataFrame, chosen: Mapping[str, str]) -> Records | None:
    """Take a nested frame apart. None if its points are not nested."""
    nested = {name: dtype for name, dtype in frame.schema.items() if dtype.is_nested()}
    if not nested:
        return None
    known = vocabulary().union(map(canonical, chosen.values()), [_EXTRAS])
    time_names = {canonical(chosen["mjd"])} if "mjd" in chosen else vocabulary("mjd")
    numbered = frame.with_row_index(RECORD)
    timed = [name for name, dtype in nested.items() if _holds_times(dtype, time_names)]
    groups: dict[str, pl.DataFrame] = {}
    for name in timed:
        groups |= dict(_groups(numbered.select(RECORD, name), name, known, time_names))
    lists = _wanted([name for name in nested if not _fields(nested[name])], known)
    if not time_names.isdisjoint(map(canonical, lists)):
        groups[""] = _spread(numbered.select(RECORD, *lists))
    if not groups:
        return None
    others = (frame[name] for name in nested if name not in groups)
    lifted = [found for column in others for found in _object_fields(column)]
    outer = frame.drop(nested)
    new = {found.name: found for found in reversed(lifted) if found.name not in outer.columns}
    triggers = (name for name in TRIGGERS if name in groups and _is_one_point(nested.get(name)))
    return Records(outer.with_columns(*new.values()), groups, next(triggers, None))


def _fields(dtype: pl.DataType) -> dict[str, pl.DataType]:
    while isinstance(dtype, pl.List):
        dtype = dtype.inner  # type: ignore[assignment]
    return dict(dtype.to_schema()) if isinstance(dtype, pl.Struct) else {}  # type: ignore[arg-type]


def _holds_times(dtype: pl.DataType, time_names: Set[str]) -> bool:
    return any(
        canonical(name) in time_names or _holds_times(inner, time_names)
        for name, inner in _fields(dtype).items()
    )


def _is_one_point(dtype: pl.DataType | None) -> bool:
    """In Rubin's catalogues, `diaSource` holds all of an object's sources."""
    return isinstance(dtype, pl.Struct) and not all(
        isinstance(inner, pl.List) for inner in _fields(dtype).values()
    )


def _wanted(names: list[str], known: Set[str]) -> list[str]:
    wanted = [name for name in names if canonical(name) in known]
    if vocabulary("band").isdisjoint(map(canonical, wanted)):
        by_band = band_columns(tuple(names)).values()
        wanted += [name for roles in by_band for (name,) in roles.values() if name not in wanted]
    return wanted


def _groups(
    level: pl.DataFrame, name: str, known: Set[str], time_names: Set[str]
) -> Iterator[tuple[str, pl.DataFrame]]:
    """The groups of points in a column, at any depth, each with the fields of the levels above."""
    while isinstance(level.schema[name], pl.List):
        level = _explode(level, [name])
    fields = _fields(level.schema[name])
    deeper = [f for f in fields if canonical(f) != _EXTRAS and _holds_times(fields[f], time_names)]
    own = [field for field in _wanted(list(fields), known) if field not in deeper]
    above = [column for column in level.columns if column not in (name, *own, *deeper)]
    level = level.filter(pl.col(name).is_not_null())
    level = level.select(*above, pl.col(name).struct.field(*own, *deeper))
    if not time_names.isdisjoint(map(canonical, own)):
        yield name, _spread(level.drop(deeper))
        above, own = [RECORD], []  # a point's values are not those of points below it
    for field in deeper:
        # A struct of parallel lists, such as a cross-match with a light curve for each match.
        flat = [each for each in own if not _fields(fields[each])]
        lists = [each for each in flat if isinstance(fields[each], pl.List)]
        inner = level.select(*above, *flat, field)
        inner = _explode(inner, [*lists, field]) if lists else inner
        for path, group in _groups(inner, field, known, time_names):
            yield f"{name}.{path}", group


def _explode(group: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return group.filter(pl.col(names[0]).list.len() > 0).explode(names)


def _spread(group: pl.DataFrame) -> pl.DataFrame:
    """Explode parallel lists, and bring up the fields of ALeRCE's `extra_fields`."""
    group = group.with_columns(pl.selectors.array().arr.to_list())
    if lists := [name for name, dtype in group.schema.items() if dtype == pl.List]:
        # A column that a record lacks is as long as the others.
        length = pl.max_horizontal(pl.col(lists).list.len())
        group = group.filter(length > 0)
        lacking = [name for name in lists if group[name].has_nulls()]
        blank = pl.lit(None, pl.Boolean).repeat_by(length)
        group = group.with_columns(
            pl.col(n).fill_null(blank.cast(group.schema[n])) for n in lacking
        )
        group = group.explode(lists)
    for name, dtype in group.schema.items():
        if isinstance(dtype, pl.Struct):
            new = [field for field in _fields(dtype) if field not in group.columns]
            group = group.with_columns(pl.col(name).struct.field(*new)) if new else group
    return group.select(~pl.selectors.nested())


def _object_fields(column: pl.Series) -> Iterator[pl.Series]:
    """The per-object fields in a struct that holds no points, such as Rubin's `diaObject`."""
    if not _fields(column.dtype):
        return
    while column.dtype == pl.List:
        column = column.list.first()
    for inner in column.struct.unnest():
        if inner.dtype.is_nested():
            yield from _object_fields(inner)
        elif canonical(inner.name) in _FIELD_SPELLINGS:
            yield inner
        elif canonical(qualified := f"{column.name}_{inner.name}") in _FIELD_SPELLINGS:
            yield inner.alias(qualified)


def standardise_records(
    records: Records, chosen: Mapping[str, str], *, where: str | None, need_errors: bool
) -> pl.DataFrame:
    """Raw rows for every point of every record."""
    if records.trigger is not None:
        return concat(_alert_rows(records, records.trigger, where))
    outer = Table(records.outer, chosen, where)
    named = [outer, *(Table(group, chosen) for group in records.groups.values())]
    if PANDAS_INDEX in outer.names and not any(table.has("object_id") for table in named):
        outer = Table(records.outer.rename({PANDAS_INDEX: "object_id"}), chosen, where)
    tables = {
        name: Table(_with_outer(name, group, outer), chosen, where)
        for name, group in records.groups.items()
        if group.height or outer.frame.is_empty()
    }
    readable = {name: table for name, table in tables.items() if table.is_light_curves}
    rows = [
        standardise(table, kind=_kind_of(name), need_errors=need_errors)
        for name, table in (readable or tables).items()
    ]
    seen = pl.concat([group[RECORD] for group in records.groups.values()])
    bare = outer.frame.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(seen.implode()))
    if bare.height:
        ids = identity.object_ids(Table(bare, chosen), identity.id_column(outer))
        rows.append(problem_rows(ids, "no points"))
    return concat(rows)


def _kind_of(group: str) -> str | None:
    name = canonical(group)
    return "forced" if "forced" in name or name.endswith("fphists") else None


def _with_outer(name: str, group: pl.DataFrame, outer: Table) -> pl.DataFrame:
    """A group with its records' fields. Its own win, but the record names the object."""
    inner = Table(group, outer.chosen)
    if outer.has("object_id") and (own := inner.candidates("object_id")):
        group = group.drop(own[1:]).rename({own[0]: OWN_ID})
    # A record's summary magnitude or first date must not pass for a point's.
    roles = ("object_id", *(r for r in ("band", "zero_point", *FIELDS) if not inner.has(r)))
    inherited = [each for role in roles for each in outer.candidates(role)[:1]]
    inherited += [each for each in outer.frame.columns if each.startswith("<")]
    group = group.hstack(outer.frame.select(*dict.fromkeys(inherited))[group[RECORD]])
    mark = f"<table={canonical(name)}>"
    return group.with_columns(pl.lit(True).alias(mark)) if mark in vocabulary() else group


def _alert_rows(records: Records, trigger: str, where: str | None) -> Iterator[pl.DataFrame]:
    """Each row also tells when its alert was issued, and the trigger where its images are."""
    outer = records.outer
    numbers = pl.DataFrame({RECORD: pl.int_range(outer.height, dtype=pl.UInt32, eager=True)})
    announced = numbers.join(records.groups[trigger], RECORD, "left", maintain_order="left")
    if "diaObjectId" in announced.columns:
        outer = outer.with_columns(announced["diaObjectId"])
    issued = times.to_mjd(announced[Table(announced, {}).candidates("mjd")[0]], outer[FILE])
    described = Table(outer, {})
    ids = described.candidates("object_id")
    chosen = {"object_id": ids[0]} if ids else {}
    for name, group in records.groups.items():
        table = Table(_with_outer(name, group, described), chosen, where)
        if (group.height or outer.is_empty()) and table.is_light_curves:
            rows = standardise(table, kind=_kind_of(name), need_errors=False, exact_times=True)
            rows = rows.with_columns(alert_mjd=issued.gather(group[RECORD]))
            yield rows.with_columns(cutout_source=table.frame[FILE]) if name == trigger else rows
