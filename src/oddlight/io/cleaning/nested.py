"""Records that hold their points in lists and structs, flattened to one row per point.

Alerts, ALeRCE's JSON, list columns and HATS catalogues are all of this shape.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import polars as pl

from oddlight.fields import FIELDS
from oddlight.io.cleaning import times
from oddlight.io.cleaning.columns import FILE, FILE_BAND, FILE_ID, Table, object_ids
from oddlight.io.cleaning.raw import concat, problem_rows
from oddlight.io.cleaning.standardise import standardise
from oddlight.io.surveys.dialects import ROLES, VOCABULARY, canonical

RECORD = "<record>"
TRIGGERS = ("candidate", "diaSource")  # the point that an alert announces

_FIELD_SPELLINGS = {spelling for field in FIELDS.values() for spelling in field.spellings}


class Records(NamedTuple):
    """Each record's own fields, and its groups of points, which refer to it by `RECORD`."""

    outer: pl.DataFrame
    groups: dict[str, pl.DataFrame]


def _fields(dtype: pl.DataType) -> dict[str, pl.DataType]:
    inner = dtype.inner if isinstance(dtype, pl.List) else dtype
    return dict(inner.to_schema()) if isinstance(inner, pl.Struct) else {}  # type: ignore[arg-type]


def split_records(frame: pl.DataFrame, chosen: Mapping[str, str]) -> Records | None:
    """Take a nested frame apart. None if its points are not nested."""
    nested = {name: dtype for name, dtype in frame.schema.items() if dtype.is_nested()}
    if not nested:
        return None
    known = VOCABULARY.union(map(canonical, chosen.values()), ["extrafields"])
    time_names = {canonical(chosen["mjd"])} if "mjd" in chosen else set(ROLES["mjd"])
    numbered = frame.with_row_index(RECORD)
    groups = {}
    for name, dtype in nested.items():
        fields = _fields(dtype)
        if time_names.intersection(map(canonical, fields)):
            group = numbered.select(RECORD, name).filter(pl.col(name).is_not_null())
            group = _explode(group, [name]) if isinstance(dtype, pl.List) else group
            wanted = [field for field in fields if canonical(field) in known]
            groups[name] = _spread(group.select(RECORD, pl.col(name).struct.field(*wanted)))
    lists = [name for name in nested if canonical(name) in known and not _fields(nested[name])]
    if time_names.intersection(map(canonical, lists)):
        groups[""] = _spread(numbered.select(RECORD, *lists))
    if not groups:
        return None
    described = (name for name in nested if name not in groups)
    lifted = [found for name in described for found in _inner_fields(frame[name])]
    outer = frame.drop(nested)
    new = {found.name: found for found in reversed(lifted) if found.name not in outer.columns}
    return Records(outer.with_columns(*new.values()), groups)


def _inner_fields(column: pl.Series) -> Iterator[pl.Series]:
    """The per-object fields in a struct that holds no points, such as Rubin's `diaObject`."""
    if not _fields(column.dtype):
        return
    for inner in (column.list.first() if column.dtype == pl.List else column).struct.unnest():
        if inner.dtype.is_nested():
            yield from _inner_fields(inner)
        elif canonical(inner.name) in _FIELD_SPELLINGS:
            yield inner
        elif canonical(qualified := f"{column.name}_{inner.name}") in _FIELD_SPELLINGS:
            yield inner.alias(qualified)


def _explode(group: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return group.filter(pl.col(names[0]).list.len() > 0).explode(names)


def _spread(group: pl.DataFrame) -> pl.DataFrame:
    """Explode parallel lists, and bring up the fields of ALeRCE's `extra_fields`."""
    group = group.with_columns(pl.selectors.array().arr.to_list())
    lists = [name for name, dtype in group.schema.items() if dtype == pl.List]
    group = _explode(group, lists) if lists else group
    for name, dtype in group.schema.items():
        if new := [field for field in _fields(dtype) if field not in group.columns]:
            group = group.with_columns(pl.col(name).struct.field(*new))
    return group.select(~pl.selectors.nested())


def standardise_records(
    records: Records, chosen: Mapping[str, str], *, where: str | None, need_errors: bool
) -> pl.DataFrame:
    """Raw rows for every point of every record."""
    trigger = next((name for name in TRIGGERS if name in records.groups), None)
    if trigger is not None:
        return _alert_rows(records, trigger, where)
    outer = Table(records.outer, chosen, where)
    tables = {
        name: table
        for name, group in records.groups.items()
        if (table := Table(_with_outer(group, outer), chosen, where)).frame.height
    }
    readable = {name: table for name, table in tables.items() if table.is_light_curves}
    rows = [
        standardise(table, kind=_kind_of(name), need_errors=need_errors)
        for name, table in (readable or tables).items()
    ]
    seen = pl.concat([records.groups[name][RECORD] for name in records.groups])
    bare = records.outer.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(seen.implode()))
    if bare.height:
        rows.append(problem_rows(object_ids(Table(bare, chosen)), "no points"))
    return concat(rows)


def _kind_of(group: str) -> str | None:
    name = canonical(group)
    return "forced" if "forced" in name or name == "fphists" else None


def _with_outer(group: pl.DataFrame, outer: Table) -> pl.DataFrame:
    """A group with its records' fields. Its own win, but the record names the object."""
    inner = Table(group, outer.chosen)
    if outer.has("object_id"):
        group = group.drop(inner.candidates("object_id"))
    own = set(map(canonical, group.columns))
    # A record's summary magnitude or first date must not pass for a point's.
    roles = ("object_id", "band", "zero_point", *FIELDS)
    roles = tuple(role for role in roles if role not in FIELDS or not inner.has(role))
    inherited = dict.fromkeys(name for role in roles for name in outer.candidates(role)[:1])
    names = [n for n in inherited if canonical(n) not in own]
    return group.hstack(outer.frame.select(*names, FILE, FILE_ID, FILE_BAND)[group[RECORD]])


def _alert_rows(records: Records, trigger: str, where: str | None) -> pl.DataFrame:
    """Each row also tells when its alert was issued, and the trigger where its images are."""
    outer, announced = records.outer, records.groups[trigger]
    announced = pl.DataFrame(
        {RECORD: pl.int_range(outer.height, dtype=pl.UInt32, eager=True)}
    ).join(announced, RECORD, "left", maintain_order="left")
    if "diaObjectId" in announced.columns:
        outer = outer.with_columns(announced["diaObjectId"])
    time = Table(announced, {}).get("mjd")
    assert time is not None
    issued = times.to_mjd(time, outer[FILE])
    return concat(_alert_groups(records, Table(outer, {}), trigger, issued, where))


def _alert_groups(
    records: Records, outer: Table, trigger: str, issued: pl.Series, where: str | None
) -> Iterator[pl.DataFrame]:
    for name, group in records.groups.items():
        table = Table(_with_outer(group, outer), {}, where)
        if group.height and table.is_light_curves:
            rows = standardise(table, kind=_kind_of(name), need_errors=False)
            rows = rows.with_columns(alert_mjd=issued.gather(group[RECORD]))
            if name == trigger:
                rows = rows.with_columns(cutout_source=table.frame[FILE])
            yield rows
