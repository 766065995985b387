"""Dates in their many forms, and the time systems that they are kept in."""

import numpy as np
import polars as pl

from oddlight.io.cleaning import cells
from oddlight.io.surveys.dialects import split_name

TIME_SYSTEM = pl.Enum(["observer", "observer-tai", "heliocentric", "barycentric"])
MJD_ZERO = 2_400_000.5

_SYSTEMS = {
    **dict.fromkeys(("midpointmjdtai", "midpointtai"), "observer-tai"),
    **dict.fromkeys(("hmjd", "mhjd", "hjd", "hjdutc"), "heliocentric"),
    **dict.fromkeys(("bmjd", "bjd", "bjdtdb", "btjd", "bkjd"), "barycentric"),
}
_JULIAN = ("jd", "jdutc", "juliandate", "hjd", "hjdutc", "bjd", "bjdtdb")
_DATES = ("date", "datetime", "timestamp", "dateobs", "obsdate", "utc")
_SPREADSHEET_DAYS = (29_221, 49_310)  # 1980 to 2035 there; as MJD, 1938 to 1993
_MISSION_ZERO = {"btjd": 2_457_000.0, "bkjd": 2_454_833.0}
_PER_DAY = {"s": 86_400, "sec": 86_400, "seconds": 86_400, "min": 1440, "h": 24, "hours": 24}
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d")
_LIGHT_DAYS_PER_AU = 499.004784 / 86_400


def system_of(column: str) -> str | None:
    """The time system that a column's name states."""
    name, unit = split_name(column)
    return _SYSTEMS.get(name) or _SYSTEMS.get(unit)


def to_mjd(column: pl.Series, files: pl.Series) -> pl.Series:
    """Modified Julian dates from MJD, JD, shortened JD, timestamps or ISO text.

    `files` tells each row's file: whether Julian dates are shortened is decided file by file.
    """
    if column.dtype.is_temporal():
        return _from_timestamps(column)
    name, unit = split_name(column.name)
    values = cells.numbers(column)
    zero = float(unit) if unit[:7].isdigit() and name in _JULIAN else _MISSION_ZERO.get(name)
    value = pl.col("value")
    if zero is not None:
        short = value + (zero - MJD_ZERO)
    elif name in _JULIAN:
        typical = value.median().over("file")
        short = (
            pl.when(typical < 20_000)  # OGLE's HJD - 2450000
            .then(value + (2_450_000 - MJD_ZERO))
            .when(typical < 100_000)
            .then(value + (2_400_000 - MJD_ZERO))
            .otherwise(value - MJD_ZERO)
        )
    else:
        short = value
    mjd = pl.when(value > 2e6).then(value - MJD_ZERO).otherwise(short)
    mjd = value / _PER_DAY[unit] if unit in _PER_DAY else mjd
    days = pl.DataFrame({"value": values, "file": files}).select(mjd).to_series()
    if cells.unreadable(column, values) is not None:
        days = days.fill_null(_from_iso(column))
    return days


def may_be_spreadsheet_days(column: pl.Series) -> bool:
    """Whether a column of dates holds numbers that could be MJD or a spreadsheet's day counts."""
    if split_name(column.name) not in ((name, "") for name in _DATES) or column.dtype.is_temporal():
        return False
    return bool(cells.numbers(column).is_between(*_SPREADSHEET_DAYS).any())


def _from_timestamps(column: pl.Series) -> pl.Series:
    return column.dt.epoch("us") / 86_400e6 + 40_587


def _from_iso(column: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars().str.replace(r" ?UTC$", "").str.replace(" ", "T")
    text = text.str.replace(r"^(\d{4})/(\d\d)/", "${1}-${2}-")
    iso = pl.when(text.str.contains(r"^\d{4}-")).then(text)
    parsed = (iso.str.to_datetime(form, strict=False, time_zone="UTC") for form in _ISO_FORMATS)
    return _from_timestamps(column.to_frame().select(pl.coalesce(parsed)).to_series())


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
    mjd = mjd - np.where(barycentric, 32.184 / 86_400, 0)  # TDB to TAI, within 2 ms
    whole, part, _ = erfa.taiutc(MJD_ZERO, mjd)
    return np.where(barycentric | (system == "observer-tai"), whole - MJD_ZERO + part, mjd)
