"""Dates in their many forms, and the time systems that they are kept in."""

import re

import numpy as np
import polars as pl

from oddlight.errors import OddlightError
from oddlight.fields import MJD_ZERO
from oddlight.io.cleaning import cells
from oddlight.io.cleaning.units import days_per_unit
from oddlight.io.names import canonical, split_unit
from oddlight.io.surveys.dialect import TIME_SYSTEMS

TIME_SYSTEM = pl.Enum(TIME_SYSTEMS)
SECOND = 1 / 86_400

_SYSTEMS = {
    "heliocentric": r"hm?jd|mhjd",
    "barycentric": r"b[mtk]?jd|mbjd|tdb|tcb",
    "observer-tai": r"tai\b",
    "observer-tt": r"\btt\b",
}
_MISSION_ORIGINS = {"btjd": 2_457_000.0, "bkjd": 2_454_833.0}
_DATES = ("date", "datetime", "timestamp", "dateobs", "obsdate", "utc")
_FULL_JD = 2e6  # a number above this is a whole Julian date
_SHORT_JD = 20_000  # and one below this counts from a recent date, as OGLE's does from 2450000
_SPREADSHEET_DAYS = (29_221, 49_310)  # 1980 to 2035 there; as MJD, 1938 to 1993
_CALENDAR_YEARS = (1700, 2200)
_COARSEST_STEP = 0.01  # days; an MJD in single precision steps by 0.004, and a JD by 0.25
_ROUNDINGS = (1e-2, 1e-3, 1e-4, SECOND, 1e-5, 1e-6, 1e-7)  # days
_FLOAT_NOISE = 1e-9  # days; a JD in double precision is good to a quarter of this
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LIGHT_DAYS_PER_AU = 499.004784 * SECOND


def _statement(name: str) -> str:
    return f"{canonical(name)} {split_unit(name)[1].lower()}"


def system_of(name: str) -> str | None:
    """The time system that a column's name or unit states."""
    text = _statement(name)
    return next((system for system, words in _SYSTEMS.items() if re.search(words, text)), None)


def _origin_of(name: str) -> float | None:
    """The MJD of a column's zero, if its name or unit states one."""
    text = _statement(name)
    if offset := re.search(r"(mjd)-(-?\d[\d.]*)|(?<![\d.])(\d{4,7}(?:\.\d+)?)(?!\d)", text):
        days = float(offset[2] or offset[3])
        if offset[1] or days > _FULL_JD or re.search("mjd|mhjd", text):
            return days - MJD_ZERO if days > _FULL_JD else days
        if "jd" in text and days > _SHORT_JD:  # as in HJD-50000
            return days - 0.5
    if mission := re.search("btjd|bkjd", text):
        return _MISSION_ORIGINS[mission[0]] - MJD_ZERO
    return 0 if re.search("mjd|mhjd|mbjd", text) else None


def to_mjd(column: pl.Series, files: pl.Series, origin: float | None = None) -> pl.Series:
    """Modified Julian dates from days, other units of time, timestamps or ISO text.

    Parameters
    ----------
    column
        Its name may state a unit and an origin, as in `time [BJD - 2457000, days]`.
    files
        Each row's file. Whether Julian dates are shortened is decided file by file.
    origin
        The Julian date from which small numbers count, if the name states none.

    Raises
    ------
    OddlightError
        If single precision has left the times too coarse to use.
    """
    if column.dtype.is_temporal():
        return _from_timestamps(column)
    values, scale = cells.numbers(column), days_per_unit(column.name) or 1
    _check_precision(column, values, scale)
    value, stated = pl.col("value"), _origin_of(column.name)
    if stated is not None:
        mjd = value * scale + stated
    elif scale > 365 and values.is_between(*_CALENDAR_YEARS).all():
        mjd = (value - 2000) * scale + 51_544.5  # Julian epochs
    elif origin is not None:
        counts = (value < _SHORT_JD) | (scale != 1)
        mjd = pl.when(counts).then(value * scale + (origin - MJD_ZERO)).otherwise(value)
    elif re.search("jd|julian", _statement(column.name)):
        typical = value.median().over("file")
        mjd = value + pl.when(typical < _SHORT_JD).then(2_450_000 - MJD_ZERO).otherwise(-0.5)
    else:
        mjd = value * scale
    if scale == 1:
        mjd = pl.when(value > _FULL_JD).then(value - MJD_ZERO).otherwise(mjd)
    days = pl.DataFrame({"value": values, "file": files}).select(mjd).to_series()
    if cells.unreadable(column, values) is not None:
        days = days.fill_null(_from_iso(column))
    return days


def _check_precision(column: pl.Series, values: pl.Series, scale: float) -> None:
    if column.dtype == pl.Float32 and values.count():
        step = abs(float(np.spacing(np.float32(values.median())))) * scale  # type: ignore[arg-type]
        if step > _COARSEST_STEP:
            raise OddlightError(
                f"column {column.name!r} holds times in single precision, which step by "
                f"{step:.2g} day; export them again in double precision"
            )


def rounding_steps(column: pl.Series, mjd: pl.Series, files: pl.Series) -> pl.Series | None:
    """The step in days to which each row's file has rounded its times. None if no file has."""
    days = np.nan_to_num(mjd.to_numpy(), nan=0, posinf=0, neginf=0)
    if column.dtype == pl.Float32:
        values = np.nan_to_num(column.to_numpy(), nan=0, posinf=0, neginf=0)
        scale = days_per_unit(column.name) or 1
        return pl.Series(np.abs(np.spacing(values)) * scale, dtype=pl.Float64)
    runs = files.rle().struct.field("len").to_numpy().astype(np.int64)
    starts, steps = np.cumsum(runs) - runs, np.full(len(runs), np.nan)
    for step in _ROUNDINGS if len(days) else ():
        # The first rows settle most cases, which spares a pass over the rest.
        if len(runs) > 1 or _are_multiples(days[:32], step).all():
            fits = np.logical_and.reduceat(_are_multiples(days, step), starts)
            steps[fits & np.isnan(steps)] = step
        if not np.isnan(steps).any():
            break
    if column.dtype.is_temporal():  # a timestamp may have lost what is below a millisecond
        steps = np.fmax(steps, _ROUNDINGS[-1])
    return None if np.isnan(steps).all() else pl.Series(np.repeat(steps, runs), nan_to_null=True)


def _are_multiples(days: np.ndarray, step: float) -> np.ndarray:
    return np.abs(days - np.rint(days / step) * step) < _FLOAT_NOISE


def check_meaning(column: pl.Series) -> None:
    """Refuse numbers that may not be days, or may count from a spreadsheet's origin."""
    name, advice = column.name, f'--column "mjd={column.name}"'
    if column.dtype.is_temporal():
        return
    if (
        _statement(name).strip() in _DATES
        and cells.numbers(column).is_between(*_SPREADSHEET_DAYS).any()
    ):
        raise OddlightError(
            f"column {name!r} may hold a spreadsheet's day counts; save it as ISO dates, or "
            f"say that it holds MJD with {advice}"
        )
    is_open = canonical(name) in ("time", "t") and "jd" not in _statement(name)
    if is_open and days_per_unit(name) is None and cells.numbers(column).count():
        raise OddlightError(
            f"the unit of column {name!r} is not one of time; say that it holds days with {advice}"
        )


def _from_timestamps(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 86_400e6
    return column.dt.epoch("us") / 86_400e6 + 40_587


def _from_iso(column: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars().str.replace(r" ?UTC?$", "")
    text = text.str.replace(r"^(\d\d?)[ -]([A-Za-z]{3})[a-z]*\.?[ -](\d{4})", "$3 $2 $1")
    for number, month in enumerate(_MONTHS, start=1):  # as in 2020 Feb 3.67
        text = text.str.replace(rf"(?i)^(\d{{4}})[ -]{month}[a-z]*\.?[ -]", f"${{1}}-{number:02}-")
    text = text.str.replace(r"^(\d{4})/(\d\d)/", "${1}-${2}-").str.replace(" ", "T")
    text = text.str.replace(r"^(\d{4}-\d\d-)(\d([.T]|$))", "${1}0${2}")
    iso = pl.when(text.str.contains(r"^\d{4}-")).then(text)
    fraction = iso.str.extract(r"^\d{4}-\d\d-\d\d(\.\d+)$").cast(pl.Float64)  # of the day
    day = pl.when(fraction.is_null()).then(iso).otherwise(iso.str.head(10))
    parsed = (day.str.to_datetime(form, strict=False, time_zone="UTC") for form in _ISO_FORMATS)
    moment, part = column.to_frame().select(moment=pl.coalesce(parsed), part=fraction.fill_null(0))
    return _from_timestamps(moment) + part


def direction(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    """Unit vectors, one a row, for positions in degrees."""
    ra, dec = np.radians(ra), np.radians(dec)
    return np.column_stack((np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)))


def to_observer(mjd: np.ndarray, system: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """UTC at the Earth, for times in any system and sources in the directions `towards`."""
    from erfa import ufunc as erfa  # the plain functions warn of years past the leap-second table

    from_sun, from_barycentre, _ = erfa.epv00(MJD_ZERO, mjd)
    barycentric = system == "barycentric"
    earth = np.where(barycentric[:, None], from_barycentre["p"], from_sun["p"])
    delay = np.einsum("ij,ij->i", earth, towards) * _LIGHT_DAYS_PER_AU
    mjd = mjd - np.where(barycentric | (system == "heliocentric"), delay, 0)
    dynamical = barycentric | (system == "observer-tt")
    mjd = mjd - np.where(dynamical, 32.184 * SECOND, 0)  # TT to TAI, and TDB within 2 ms
    whole, part, _ = erfa.taiutc(MJD_ZERO, mjd)
    return np.where(dynamical | (system == "observer-tai"), whole - MJD_ZERO + part, mjd)
