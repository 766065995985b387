"""The one general reader: any flat table, in any dialect, to raw rows."""

import re
from collections.abc import Mapping
from functools import cached_property

import polars as pl

from oddlight.curves import FLUX_ZERO_POINT, POINT_KIND
from oddlight.errors import OddlightError
from oddlight.io import cells, times
from oddlight.io.dialects import (
    JANSKY_ZERO_POINTS,
    ROLES,
    ZTF_BANDS,
    canonical,
    dialect_of,
    split_name,
)
from oddlight.io.raw import PHOTOMETRY, RAW_SCHEMA, concat

# Columns that the loaders add: the file a row came from, and what its path says of the row.
FILE, FILE_ID, FILE_BAND = "<file>", "<file id>", "<file band>"

UNKNOWN_BAND = "unknown"
MAG_PER_LOG_FLUX = 1.0857362047581294  # 2.5 / ln 10
MAX_REFERENCE_DISTANCE = 1.4  # ALeRCE's, for adding the reference source's light
DETECTION_SIGMA = 3  # for a table of fluxes that does not say which are detections
_PLACEHOLDER_FLUX = -99_999
_HARMLESS_STATUS = {"0", "57"}  # 57 only says that no reference source is near
_KINDS = {
    **dict.fromkeys(("limit", "upperlim", "upperlimit", "nondetection"), "limit"),
    **{kind: kind for kind in ("detection", "forced")},
}
_CONSTANT_ROLES = ("zero_point", "mag_err", "flux_err")
_BRIGHTNESS = ("mag", "flux", "apparent_mag")
_DERIVED_FROM = {"mag", "mag_err", "flux", "flux_err", "zero_point"}


def check_roles(columns: Mapping[str, str] | None) -> dict[str, str]:
    """The user's choice of columns, once its roles are known to exist."""
    for role, name in (columns or {}).items():
        if role not in ROLES or not str(name):
            raise OddlightError(
                f"--column {role}={name}: expected ROLE=NAME, with a role such as object_id, mjd, "
                "band, mag, mag_err, flux, flux_err, zero_point, limit, ra or dec"
            )
    return {role: str(name) for role, name in (columns or {}).items()}


class Table:
    """A flat table whose columns are looked up by role."""

    def __init__(self, frame: pl.DataFrame, chosen: Mapping[str, str], where: str | None = None):
        self.frame, self.chosen, self.where = frame, chosen, where
        self.names = [name for name in frame.columns if not name.startswith("<")]
        self.dialect = dialect_of(self.names)
        self.spellings: dict[str, list[str]] = {}
        for name in self.names:
            self.spellings.setdefault(canonical(name), []).append(name)

    def candidates(self, role: str) -> list[str]:
        """The columns that could fill a role, best first."""
        if role in self.chosen:
            name = self.chosen[role]
            return [name] if name in self.names else self.spellings.get(canonical(name), [])[:1]
        found = []
        for usual in self.dialect.roles.get(role, ROLES[role]):
            found += [n for n in self.spellings.get(usual, []) if n not in self.chosen.values()]
        return found

    def get(self, role: str) -> pl.Series | None:
        found = self.candidates(role)
        if len(found) > 1 and split_name(found[0]) == split_name(found[1]):
            raise OddlightError(
                f"columns {found[0]!r} and {found[1]!r} could both be {role}; "
                f"choose one with --column {role}=NAME"
            )
        if found:
            return self.frame[found[0]]
        constant = self.chosen.get(role, "")
        is_number = role in _CONSTANT_ROLES and re.fullmatch(r"-?\d*\.?\d+", constant)
        if is_number or (role == "band" and 0 < len(constant) <= 2):
            return pl.repeat(constant, self.frame.height, eager=True).alias(role)
        return None

    def numbers(self, role: str, *, strict: bool = False) -> pl.Series | None:
        column = self.get(role)
        if column is None:
            return None
        values = cells.numbers(column)
        if strict:
            cells.check_readable(column, values, expected="a plain number", where=self.where)
        return values

    def has(self, *roles: str) -> bool:
        return any(self.candidates(role) for role in roles)

    def lacks(self, role: str, what: str) -> OddlightError:
        shown = ", ".join(repr(name[:30]) for name in self.names[:12])
        more = ", ..." if len(self.names) > 12 else ""
        if role in self.chosen:
            return OddlightError(f"no column {self.chosen[role]!r} among {shown}{more}")
        return OddlightError(
            f"no {what} column ({role}) among {shown}{more}; name it with --column {role}=NAME"
        )

    @property
    def is_light_curves(self) -> bool:
        return self.has("mjd") and self.has("mag", "flux", "limit", "apparent_mag")

    @cached_property
    def id_column(self) -> str | None:
        """The column of object ids. A row counter that happens to be called `id` is not one."""
        for name in self.candidates("object_id"):
            if "object_id" in self.chosen or not self._counts_rows(name):
                return name
        return None

    def _counts_rows(self, name: str) -> bool:
        if canonical(name) not in ("id", "sourceid") or not 6 <= self.frame.height <= 10**6:
            return False
        if FILE not in self.frame.columns or not self.is_light_curves:
            return False
        row, time = pl.col(name).cast(pl.Int64, strict=False), pl.col(self.candidates("mjd")[0])
        consecutive = (row.max() - row.min() + 1 == pl.len()) & (row.n_unique() == pl.len())
        counter = consecutive.fill_null(False) & (time.n_unique() > pl.len() / 2)
        return bool(self.frame.group_by(FILE).agg(counter=counter)["counter"].all())


def standardise(table: Table, *, kind: str | None = None, need_errors: bool = True) -> pl.DataFrame:
    """Raw rows for a table of points. `kind` is what its place in a larger record says they are."""
    _check_columns(table)
    time = table.get("mjd")
    assert time is not None
    mjd = times.to_mjd(time, table.frame[FILE])
    cells.check_readable(time, mjd, expected="an MJD, a JD or an ISO date", where=table.where)
    rows = pl.DataFrame(
        {**_identity(table), "mjd": mjd, "band": _bands(table), **_metadata(table)}
    ).with_columns(**_measurements(table, kind))
    if "time_system" not in rows.columns:
        system = times.system_of(time.name) or table.dialect.time_system or "observer"
        rows = rows.with_columns(time_system=pl.lit(system, times.TIME_SYSTEM))
    rows = _add_photometry_kind(_add_quality(rows, table), table)
    return concat([_check_errors(rows, table, need_errors)])


def _check_columns(table: Table) -> None:
    limits_only = table.has("limit") and not table.has("mag", "flux", "mag_err", "flux_err")
    for role in table.chosen:
        if table.get(role) is None and not (limits_only and role in _DERIVED_FROM):
            raise table.lacks(role, role)
    if not table.has("mjd"):
        raise table.lacks("mjd", "time")
    if not table.is_light_curves or (table.has("mag_err") and not table.has(*_BRIGHTNESS)):
        raise table.lacks("mag", "magnitude or flux")


def object_ids(table: Table) -> pl.Series:
    """Each row's object: from the id column, or else from the name of its file."""
    if table.id_column is not None:
        return cells.identifiers(table.frame[table.id_column])
    if table.frame[FILE_ID].has_nulls():
        raise table.lacks("object_id", "id")
    return table.frame[FILE_ID]


def _identity(table: Table) -> dict[str, pl.Series]:
    ids = object_ids(table)
    found = {"object_id": ids}
    for role in ("source_id", "reference_id", "original_id", "cutout_source"):
        column = table.get(role)
        if column is not None and column.name != table.id_column:
            found[role] = _exact_text(column)
    if table.dialect.ids_by_field and table.has("ra") and table.has("dec"):
        # An id is the field, one digit for the filter, and eleven for the chip and the source.
        is_release_id = ids.str.contains(r"^\d{15,16}$")
        if is_release_id.any():
            found["original_id"] = ids.zip_with(is_release_id, ids.clear(1))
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
    for role in ("ra", "dec", "rb", "sgscore1", "field_offset"):
        if (values := table.numbers(role)) is not None:
            found[role] = values
    if (withdrawn := table.numbers("retracted")) is not None:
        found["retracted"] = withdrawn > 0
    for role, known in (("time_system", times.TIME_SYSTEM), ("photometry", PHOTOMETRY)):
        if (column := table.get(role)) is not None:
            found[role] = column.cast(pl.String).cast(known, strict=False)
    if "time_system" in found and found["time_system"].is_null().all():
        del found["time_system"]
    return found


def _measurements(table: Table, kind: str | None) -> dict[str, pl.Expr]:
    """Expressions for the kind of each point and its brightness."""
    nothing = pl.lit(None, pl.Float64)
    mag, mag_err = nothing, nothing
    found: dict[str, pl.Expr] = {}
    kinds = _stated_kinds(table)
    role = "mag" if table.has("mag") or table.has("flux") else "apparent_mag"
    if (column := table.get(role)) is not None:
        values, beyond = _magnitudes(column, table.where)
        mag, mag_err = pl.lit(values), _lit(table.numbers(f"{role}_err", strict=True))
        if beyond is not None:
            kinds.append(pl.when(pl.lit(beyond)).then(pl.lit("limit")))
    if (sign := table.get("sign")) is not None:
        found["sign"] = pl.lit(cells.flags(sign)).cast(pl.Int8) * 2 - 1
    limit = table.numbers("limit", strict=not table.has(*_BRIGHTNESS))
    scale = _flux_scale(table)
    if scale is not None:
        flux = _lit(table.numbers("flux", strict=True))
        flux = pl.when(flux != _PLACEHOLDER_FLUX).then(flux * scale)
        flux_err = _lit(table.numbers("flux_err", strict=True))
        flux_err = pl.when(flux_err != _PLACEHOLDER_FLUX).then(flux_err * scale)
        from_flux, from_flux_err = _magnitude_of(flux.abs(), flux_err)
        weak = mag.is_null() & (flux.abs() < DETECTION_SIGMA * flux_err)
        mag_err = pl.when(mag.is_null()).then(from_flux_err).otherwise(mag_err)
        mag = pl.coalesce(mag, from_flux)
        negative = pl.when(flux < 0).then(-1).when(flux >= 0).then(1).cast(pl.Int8)
        found.update(flux=flux, flux_err=flux_err, sign=found.get("sign", negative))
    if (detected := table.get("detected")) is not None:
        missed = "limit" if scale is None else "forced"
        is_detected = pl.lit(cells.flags(detected))
        kinds.append(pl.when(is_detected).then(pl.lit("detection")))
        kinds.append(pl.when(~is_detected).then(pl.lit(missed)))
    default = kind or table.dialect.kind
    if limit is not None and default != "forced":
        bare = mag.is_null() & pl.lit(limit).is_not_null() & found.get("flux", nothing).is_null()
        kinds.append(pl.when(bare).then(pl.lit("limit")))
        mag = pl.when(bare).then(pl.lit(limit)).otherwise(mag)
    if "diaforcedsourceid" in table.spellings:
        is_forced = pl.lit(table.frame[table.spellings["diaforcedsourceid"][0]].is_not_null())
        kinds.append(pl.when(is_forced).then(pl.lit("forced")))
    if default is not None:
        kinds.append(pl.lit(default))
    elif scale is not None:
        kinds.append(pl.when(weak).then(pl.lit("forced")))
    if kinds:
        found["kind"] = pl.coalesce(each.cast(POINT_KIND) for each in kinds)
    found.update(mag=mag, mag_err=mag_err)
    return {**found, **(_apparent(table, found, scale) if role == "mag" else {})}


def _lit(values: pl.Series | None) -> pl.Expr:
    return pl.lit(None, pl.Float64) if values is None else pl.lit(values)


def _stated_kinds(table: Table) -> list[pl.Expr]:
    kinds = []
    if (column := table.get("kind")) is not None:
        named = cells.translate(column, lambda text: _KINDS.get(canonical(text)), pl.String)
        kinds.append(pl.lit(named))
    if (column := table.get("is_limit")) is not None:
        kinds.append(pl.when(pl.lit(cells.flags(column))).then(pl.lit("limit")))
    return kinds


def _magnitudes(column: pl.Series, where: str | None) -> tuple[pl.Series, pl.Series | None]:
    """The values of a column of magnitudes, and which are limits written like `>19.2`."""
    values, beyond = cells.numbers(column), None
    if cells.unreadable(column, values) is not None:
        beyond = column.str.contains(r"^\s*[<>]")
        values = cells.numbers(column.str.strip_chars_start("<> "))
    cells.check_readable(column, values, expected="a plain number", where=where)
    return values, beyond


def _flux_scale(table: Table) -> pl.Expr | None:
    """Microjansky per unit of the table's flux, or None if its magnitudes are to be used alone."""
    flux = table.get("flux")
    if flux is None:
        return None
    by_unit = JANSKY_ZERO_POINTS.get(split_name(flux.name)[1])
    stated = table.numbers("zero_point", strict=True)
    if stated is not None and (by_unit is None or "zero_point" in table.chosen):
        zero_point = pl.when(pl.lit(stated).abs() < 99).then(pl.lit(stated))
    elif by_unit or table.dialect.zero_point:
        zero_point = pl.lit(by_unit or table.dialect.zero_point)
    elif table.has("mag") and "flux" not in table.chosen:
        return None
    else:
        raise OddlightError(
            f"the zero point of column {flux.name!r} is unknown; add a zero_point column, put a "
            "unit in the name (flux_uJy), or give it as in --column zero_point=25"
        )
    return 10 ** (0.4 * (FLUX_ZERO_POINT - zero_point))


def _magnitude_of(flux: pl.Expr, flux_err: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    positive = pl.when(flux > 0).then(flux)
    return FLUX_ZERO_POINT - 2.5 * positive.log10(), MAG_PER_LOG_FLUX * flux_err / positive


def _apparent(table: Table, found: Mapping[str, pl.Expr], scale: pl.Expr | None) -> dict:
    """Apparent magnitudes: as published, from the total flux, or by adding the reference source."""
    if table.has("apparent_mag"):
        mag, err = _lit(table.numbers("apparent_mag")), _lit(table.numbers("apparent_mag_err"))
    elif table.has("total_flux") and scale is not None:
        total, total_err = _lit(table.numbers("total_flux")), _lit(table.numbers("total_flux_err"))
        mag, err = _magnitude_of(total * scale, total_err * scale)
    elif _can_add_reference(table):
        reference = _lit(table.numbers("reference_mag"))
        distance = _lit(table.numbers("reference_distance"))
        near = distance.is_between(0, MAX_REFERENCE_DISTANCE, closed="left") & (reference > 0)
        size = 10 ** (0.4 * (FLUX_ZERO_POINT - found["mag"]))
        flux = found.get("flux", size * found["sign"])
        flux_err = found.get("flux_err", size * found["mag_err"] / MAG_PER_LOG_FLUX)
        total = pl.when(near).then(10 ** (0.4 * (FLUX_ZERO_POINT - reference)) + flux)
        mag, err = _magnitude_of(total, flux_err)
    else:
        return {}
    usable = (mag.abs() < 50) & (err > 0) & (err < 99)  # ALeRCE writes 100 for undefined
    return {
        "apparent_mag": pl.when(usable).then(mag),
        "apparent_mag_err": pl.when(usable).then(err),
    }


def _can_add_reference(table: Table) -> bool:
    signed = table.has("sign") or not table.has("mag")
    return signed and table.has("reference_mag") and table.has("reference_distance")


def _add_quality(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """The survey's own cuts. A value that is missing fails none."""
    passes = []
    for name, (low, high) in table.dialect.cuts.items():
        if name in table.spellings:
            column = table.frame[table.spellings[name][0]]
            values = cells.numbers(column)
            if cells.unreadable(column, values) is not None:
                values = cells.flags(column).cast(pl.Float64)
            passes.append(values.is_between(low, high))
    if (column := table.get("status")) is not None:
        passes.append(cells.translate(column, _is_harmless, pl.Boolean))
    if (column := table.get("kind")) is not None:
        passes.append(column.cast(pl.String) != "badquality")  # Fink's tag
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
    if table.get(role) is not None or rows["mag_err"].count() or rows.filter(measured).is_empty():
        return rows
    if need_errors:
        raise table.lacks(role, "error")
    return rows.with_columns(good=~measured)
