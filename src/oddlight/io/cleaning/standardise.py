"""The one general reader: any flat table, in any dialect, to raw rows."""

import re
from collections.abc import Iterator

import polars as pl

from oddlight.errors import OddlightError
from oddlight.fields import FIELDS
from oddlight.io.cleaning import cells, identity, times, units
from oddlight.io.cleaning.brightness import measurements
from oddlight.io.cleaning.columns import BRIGHTNESS, FILE, FILE_BAND, OWN_ID, PATH_IDS, Table
from oddlight.io.cleaning.raw import PHOTOMETRY, RAW_SCHEMA, concat
from oddlight.io.names import USUAL_NAMES, canonical, names_role
from oddlight.io.surveys import snana, ztf
from oddlight.io.surveys.dialect import as_tuple

UNKNOWN_BAND = "unknown"
_FEW_ROWS = 6  # without errors, which may be bad rows and need not be an empty column
_MEASURED = {"mag", "mag_err", "flux", "flux_err", "zero_point"}


def standardise(
    table: Table, *, kind: str | None = None, need_errors: bool = True, exact_times: bool = False
) -> pl.DataFrame:
    """Raw rows for a table of points.

    Parameters
    ----------
    kind
        What its place in a larger record says the points are.
    need_errors
        Refuse a table without errors. Otherwise its points are kept, but are not `good`.
    exact_times
        The times are as the survey issued them, so it need not be asked how they were rounded.

    Raises
    ------
    OddlightError
        If a column is missing, ambiguous or unreadable.
    """
    if table.dialect.prepare:
        unused = Table(table.frame, {}).candidates("object_id") if _is_named_by_path(table) else []
        frame = table.dialect.prepare(table.frame.drop(unused))
        table = Table(frame, table.chosen, table.where, table.dialect)
    _check_columns((table.by_band or [table])[0])
    id_column = identity.id_column(table)
    parts, unscorable = [], []
    for part in _with_points(table):
        rows = _rows(part, id_column, kind, exact_times)
        if id_column is None and "object_id" not in table.chosen:
            identity.check_single_objects(rows, part)
        if (lacking := _lacks_errors(rows, part)) is not None:
            unscorable.append(lacking)
        if lacking is not None or part.dialect.without_error == "kept":
            rows = _keep_without_errors(rows)
        parts.append(rows.select(name for name in RAW_SCHEMA if name in rows.columns))
    if need_errors and unscorable and not any(rows["mag_err"].count() for rows in parts):
        raise unscorable[0]
    return concat(parts)


def _is_named_by_path(table: Table) -> bool:
    return table.chosen.get("object_id") in PATH_IDS and not table.has("object_id")


def _with_points(table: Table) -> Iterator[Table]:
    """The table, or the rows of each of its bands. A row without any stays, to be counted."""
    filled = [
        ~cells.is_blank(view.frame[view.candidates("mag" if view.has("mag") else "flux")[0]])
        for view in table.by_band
    ]
    if not filled:
        yield table
        return
    filled[0] |= ~pl.select(pl.any_horizontal(map(pl.lit, filled))).to_series()
    for view, rows in zip(table.by_band, filled, strict=True):
        yield Table(view.frame.filter(rows), view.chosen, view.where, view.dialect)


def _check_columns(table: Table) -> None:
    limits_only = table.has("limit") and not table.has("mag", "flux", "mag_err", "flux_err")
    for role in table.chosen:
        if role == "object_id" and _is_named_by_path(table):
            continue
        if table.get(role) is None and not (limits_only and role in _MEASURED):
            raise table.lacks(role, role)
    if not table.has("mjd", "object_id", *BRIGHTNESS):
        raise OddlightError(f"{table.lacks('mjd', 'time')}. A table of features needs an id column")
    if not table.has("mjd"):
        raise table.lacks("mjd", "time")
    if not table.has(*BRIGHTNESS) and (table.has("mag_err") or not table.has("limit")):
        raise table.lacks("mag", "magnitude or flux")


def _rows(table: Table, id_column: str | None, kind: str | None, exact: bool) -> pl.DataFrame:
    columns = _times(table, exact) | _identity(table, id_column) | _metadata(table)
    is_phot_file = table.dialect.name == "SNANA" and id_column is None
    if is_phot_file and (columns["mjd"] == snana.SEPARATOR).any():
        raise OddlightError("it is an SNANA PHOT file, and needs its HEAD file beside it")
    rows = pl.DataFrame({**columns, "band": _bands(table)}).with_columns(
        **measurements(table, kind)
    )
    if "time_system" not in rows.columns:
        system = times.system_of(table.candidates("mjd")[0]) or table.dialect.time_system
        rows = rows.with_columns(time_system=pl.lit(system or "observer", times.TIME_SYSTEM))
    if passes := list(_quality_tests(table)):
        rows = rows.with_columns(good=pl.all_horizontal(pl.lit(p.fill_null(True)) for p in passes))
    return _add_photometry_kind(rows, table)


def _times(table: Table, exact: bool) -> dict[str, pl.Series]:
    time, files = table.get("mjd"), table.frame[FILE]
    if time is None:
        raise table.lacks("mjd", "time")
    if "mjd" not in table.chosen:
        times.check_meaning(time)
    mjd = times.to_mjd(time, files, table.dialect.time_origin)
    if (failed := cells.unreadable(time, mjd)) is not None:
        _refuse_second_header(table.frame.filter(failed).head(_FEW_ROWS))
    cells.check_readable(time, mjd, expected="an MJD, a JD or an ISO date", where=table.where)
    found = {"mjd": mjd}
    if not exact and (steps := times.rounding_steps(time, mjd, files)) is not None:
        found["mjd_step"] = steps
    if time.dtype == pl.Float32:
        found["single_precision"] = pl.repeat(True, len(time), eager=True)
    elif (stated := table.get("single_precision")) is not None:
        found["single_precision"] = cells.flags(stated)
    return found


def _refuse_second_header(rows: pl.DataFrame) -> None:
    """Joined files may have their columns in different orders."""
    for row in rows.select(pl.selectors.string()).iter_rows():
        names = [cell for cell in row if cell]
        if names_role(names, "mjd") and len(USUAL_NAMES.intersection(map(canonical, names))) > 2:
            raise OddlightError(
                f"it has a second, different header ({', '.join(names[:3])}, ...); "
                "keep each table in a file of its own"
            )


def _identity(table: Table, id_column: str | None) -> dict[str, pl.Series]:
    ids = identity.object_ids(table, id_column)
    found = {"object_id": ids}
    for role in ("source_id", "reference_id", "original_id", "cutout_source"):
        column = table.get(role)
        if column is not None and column.name != id_column:
            found[role] = _exact_text(column)
    if table.dialect.ids_by_field:
        own = [c for c in (*table.named(OWN_ID), *table.named("oid")) if c.name != id_column]
        release = _exact_text(own[0]) if own else ids
        # An id is the field, one digit for the filter, and eleven for the chip and the source.
        is_release_id = release.str.contains(r"^\d{15,16}$")
        if is_release_id.any() or release.is_empty():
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
        return cells.identifiers(column)
    except OddlightError:
        return pl.Series(dtype=pl.String).clear(len(column))


def _bands(table: Table) -> pl.Series:
    column, dialect = table.get("band"), table.dialect
    if dialect.band and (column is None or column.name.startswith("<")):
        return pl.repeat(dialect.band, table.frame.height, eager=True)
    if column is None:
        return table.frame[FILE_BAND].fill_null(UNKNOWN_BAND)
    codes = dict(ztf.BANDS if canonical(column.name) in ("fid", "filterid") else {})
    codes |= {str(code): band for code, band in dialect.bands.items()}

    def name(text: str) -> str | None:
        text = text.removesuffix(".0")
        text = re.sub(r"^(?i:ztf|lsst)[-_:. ]*(?=[a-zY]$)|^z(?=[gri]$)|^'(?=[=+@-])", "", text)
        return codes.get(text, None if text.lower() in ("", "nan") else text)

    bands = cells.translate(column, name, pl.String)
    return bands.fill_null(codes[""]) if "" in codes else bands


def _metadata(table: Table) -> dict[str, pl.Series]:
    found = {}
    for name, field in FIELDS.items():
        if (column := table.get(name)) is None:
            continue
        if field.unit == "deg":
            values = units.degrees(column, in_hours=name == "ra")
        else:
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


def _quality_tests(table: Table) -> Iterator[pl.Series]:
    """Which points pass each of the survey's cuts and the table's flags. Null fails none."""
    dialect = table.dialect
    for name, (low, high) in dialect.cuts.items():
        yield from (cells.numbers_or_flags(c).is_between(low, high) for c in table.named(name))
    for name, bits in dialect.bad_bits.items():
        for column in table.named(name):
            yield (cells.numbers(column).cast(pl.Int64, strict=False) & bits) == 0
    for words, wanted in ((dialect.bad_words, False), (dialect.good_words, True)):
        for name, listed in words.items():
            texts = (column.cast(pl.String).str.strip_chars() for column in table.named(name))
            yield from (text.is_in(as_tuple(listed)) == wanted for text in texts)
    if (status := table.get("status")) is not None:
        yield cells.translate(status, ztf.is_harmless, pl.Boolean)
    if (good := table.get("good")) is not None:
        yield cells.flags(good)
    yield from (~cells.flags(table.frame[name]) for name in table.candidates("rejected"))


def _add_photometry_kind(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    if "photometry" in rows.columns:
        return rows
    stated = table.dialect.photometry
    if "apparent_mag" in rows.columns:
        stated = "both"
    elif table.has("apparent_mag") and not table.has("mag", "flux"):
        stated = "apparent"
    return rows.with_columns(photometry=pl.lit(stated, PHOTOMETRY)) if stated else rows


def _is_measured(rows: pl.DataFrame) -> pl.Expr:
    measured = pl.col("mag").is_not_null()
    return measured & pl.col("kind").ne_missing("limit") if "kind" in rows.columns else measured


def _lacks_errors(rows: pl.DataFrame, table: Table) -> OddlightError | None:
    """The refusal of points whose error column is missing or empty."""
    role = "flux_err" if "flux" in rows.columns and not table.has("mag") else "mag_err"
    if rows["mag_err"].count():
        return None
    least = 1 if table.get(role) is None else _FEW_ROWS
    return table.lacks(role, "error") if rows.filter(_is_measured(rows)).height >= least else None


def _keep_without_errors(rows: pl.DataFrame) -> pl.DataFrame:
    """Points without an error can be shown, but not measured."""
    good = pl.col("good") if "good" in rows.columns else pl.lit(True)
    return rows.with_columns(good=good & ~(_is_measured(rows) & pl.col("mag_err").is_null()))
