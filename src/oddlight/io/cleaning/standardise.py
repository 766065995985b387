"""The one general reader: any flat table, in any dialect, to raw rows."""

import re

import polars as pl

from oddlight.errors import OddlightError
from oddlight.fields import FIELDS
from oddlight.io.cleaning import cells, times
from oddlight.io.cleaning.brightness import measurements
from oddlight.io.cleaning.columns import BRIGHTNESS, FILE, FILE_BAND, FILE_NAME, Table, object_ids
from oddlight.io.cleaning.raw import PHOTOMETRY, RAW_SCHEMA, concat
from oddlight.io.surveys.dialects import SNANA_SEPARATOR, ZTF_BANDS, canonical

UNKNOWN_BAND = "unknown"
_HARMLESS_STATUS = {"0", "57"}  # 57 only says that no reference source is near
_FEW_ROWS = 6
_MEASURED = {"mag", "mag_err", "flux", "flux_err", "zero_point"}


def standardise(table: Table, *, kind: str | None = None, need_errors: bool = True) -> pl.DataFrame:
    """Raw rows for a table of points. `kind` is what its place in a larger record says they are."""
    _check_columns(table)
    time = table.get("mjd")
    assert time is not None
    if "mjd" not in table.chosen and times.may_be_spreadsheet_days(time):
        raise OddlightError(
            f"column {time.name!r} may hold a spreadsheet's day counts; save it as ISO dates, or "
            f"say that it holds MJD with --column mjd={time.name}"
        )
    mjd = times.to_mjd(time, table.frame[FILE])
    cells.check_readable(time, mjd, expected="an MJD, a JD or an ISO date", where=table.where)
    if table.dialect.name == "SNANA" and table.id_column is None and (mjd == SNANA_SEPARATOR).any():
        raise OddlightError("it is an SNANA PHOT file, and needs its HEAD file beside it")
    rows = pl.DataFrame(
        {**_identity(table), "mjd": mjd, "band": _bands(table), **_metadata(table)}
    ).with_columns(**measurements(table, kind))
    if "time_system" not in rows.columns:
        system = times.system_of(time.name) or table.dialect.time_system or "observer"
        rows = rows.with_columns(time_system=pl.lit(system, times.TIME_SYSTEM))
    rows = _add_photometry_kind(_add_quality(rows, table), table)
    return concat([_check_errors(rows, table, need_errors)])


def _check_columns(table: Table) -> None:
    limits_only = table.has("limit") and not table.has("mag", "flux", "mag_err", "flux_err")
    for role, name in table.chosen.items():
        if (role, name) == ("object_id", FILE_NAME):
            continue
        if table.get(role) is None and not (limits_only and role in _MEASURED):
            raise table.lacks(role, role)
    if not table.has("mjd", "object_id", *BRIGHTNESS):
        raise OddlightError(f"{table.lacks('mjd', 'time')}. A table of features needs an id column")
    if not table.has("mjd"):
        raise table.lacks("mjd", "time")
    if not table.is_light_curves or (table.has("mag_err") and not table.has(*BRIGHTNESS)):
        raise table.lacks("mag", "magnitude or flux")


def _identity(table: Table) -> dict[str, pl.Series]:
    ids = object_ids(table)
    found = {"object_id": ids}
    for role in ("source_id", "reference_id", "original_id", "cutout_source"):
        column = table.get(role)
        if column is not None and column.name != table.id_column:
            found[role] = _exact_text(column)
    if table.dialect.ids_by_field:
        own = table.spellings.get("oid")
        release = _exact_text(table.frame[own[0]]) if own and own[0] != table.id_column else ids
        # An id is the field, one digit for the filter, and eleven for the chip and the source.
        is_release_id = release.str.contains(r"^\d{15,16}$")
        if is_release_id.any():
            found["original_id"] = release.zip_with(is_release_id, ids.clear(1))
            found["reference_id"] = found["original_id"].str.head(-11)
    if table.dialect.no_object and "source_id" in found:
        lost = ids.is_null() | (ids == "0")
        if lost.any():
            found["object_id"] = found["source_id"].zip_with(lost, ids)
            found["problem"] = pl.Series([table.dialect.no_object]).zip_with(lost, ids.clear(1))
    return found


def _exact_text(column: pl.Series) -> pl.Series:
    """An id that the work can do without: left out, not refused, if a float has rounded it."""
    try:
        return cells.identifiers(column).replace(["null", "nan", "None"], None)
    except OddlightError:
        return pl.Series(dtype=pl.String).clear(len(column))


def _bands(table: Table) -> pl.Series:
    column = table.get("band")
    if column is None:
        return table.frame[FILE_BAND].fill_null(UNKNOWN_BAND)
    numbered = ZTF_BANDS if canonical(column.name) in ("fid", "filterid") else table.dialect.bands

    def name(text: str) -> str | None:
        text = numbered.get(text.removesuffix(".0"), text.removesuffix(".0"))
        text = re.sub(r"^(?i:ztf|lsst)[-_:. ]*(?=[a-zY]$)|^z(?=[gri]$)|^'(?=[=+@-])", "", text)
        return table.dialect.bands.get(text, text) if text.lower() not in ("", "nan") else None

    return cells.translate(column, name, pl.String)


def _metadata(table: Table) -> dict[str, pl.Series]:
    found = {}
    for name, field in FIELDS.items():
        if (column := table.get(name)) is not None:
            values = column.cast(pl.String) if field.dtype == pl.String else cells.numbers(column)
            found[name] = values.to_frame(name).select(field.tidy(pl.col(name))).to_series()
    if (offsets := table.numbers("field_offset")) is not None:
        found["field_offset"] = offsets
    if (withdrawn := table.numbers("retracted")) is not None:
        found["retracted"] = withdrawn > 0
    for role, known in (("time_system", times.TIME_SYSTEM), ("photometry", PHOTOMETRY)):
        if (column := table.get(role)) is not None:
            found[role] = column.cast(pl.String).cast(known, strict=False)
    if "time_system" in found and found["time_system"].is_null().all():
        del found["time_system"]
    return found


def _add_quality(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """The survey's own cuts. A value that is missing fails none."""
    passes = []
    for name, (low, high) in table.dialect.cuts.items():
        if name in table.spellings:
            passes.append(
                cells.numbers_or_flags(table.frame[table.spellings[name][0]]).is_between(low, high)
            )
    if (column := table.get("status")) is not None:
        passes.append(cells.translate(column, _is_harmless, pl.Boolean))
    for words, wanted in ((table.dialect.bad_words, False), (table.dialect.good_words, True)):
        for name, word in words.items():
            columns = (table.frame[each].cast(pl.String) for each in table.spellings.get(name, []))
            passes += [(text == word) == wanted for text in columns]
    if (column := table.get("good")) is not None:
        passes.append(cells.flags(column))
    if not passes:
        return rows
    return rows.with_columns(good=pl.all_horizontal(pl.lit(p.fill_null(True)) for p in passes))


def _is_harmless(status: str) -> bool:
    return _HARMLESS_STATUS.issuperset(re.findall(r"\d+", status.removesuffix(".0")))


def _add_photometry_kind(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    if "photometry" in rows.columns:
        return rows
    stated = table.dialect.photometry
    if "apparent_mag" in rows.columns:
        stated = "both"
    elif table.has("apparent_mag") and not table.has("mag", "flux"):
        stated = "apparent"
    return rows.with_columns(photometry=pl.lit(stated, PHOTOMETRY)) if stated else rows


def _check_errors(rows: pl.DataFrame, table: Table, need_errors: bool) -> pl.DataFrame:
    """Refuse points that come without errors, or keep them as points that cannot be used."""
    role = "flux_err" if "flux" in rows.columns and not table.has("mag") else "mag_err"
    measured = pl.col("mag").is_not_null()
    if "kind" in rows.columns:
        measured &= pl.col("kind").ne_missing("limit")
    rows = rows.select(name for name in RAW_SCHEMA if name in rows.columns)
    if rows["mag_err"].count():
        return rows
    # A column that is there but empty counts as missing, unless a few bad rows are all there is.
    if rows.filter(measured).height < (1 if table.get(role) is None else _FEW_ROWS):
        return rows
    if need_errors:
        raise table.lacks(role, "error")
    return rows.with_columns(good=~measured)
