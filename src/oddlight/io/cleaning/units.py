"""Units as people write them in the names of columns."""

import re
import warnings
from functools import lru_cache

import polars as pl

from oddlight.io.cleaning import cells
from oddlight.io.names import split_unit

# Spellings that Astropy does not take, and the commonest that it does, to spare its import.
_DAYS = {
    **dict.fromkeys(("d", "day", "days"), 1.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 1 / 24),
    **dict.fromkeys(("min", "mins", "minutes"), 1 / 1440),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1 / 86_400),
    **dict.fromkeys(("week", "weeks"), 7.0),
    **dict.fromkeys(("yr", "yrs", "year", "years"), 365.25),
}
_MICROJANSKY = {"jy": 1e6, "mjy": 1e3, "ujy": 1.0, "microjy": 1.0, "njy": 1e-3, "nanojy": 1e-3}
_MICROJANSKY |= dict.fromkeys(("nanomaggy", "nanomaggies", "nmgy"), 10 ** (0.4 * 1.4))
_NOT_UNITS = re.compile(
    r"(?i)\w*jd\w*|\b(tdb|tcb|utc?|tai|tt|julian|dates?)\b|[-−+]*\s*\d[\d.]*|[,;]"
)


@lru_cache(maxsize=256)
def _factor(unit: str, to: str) -> float | None:
    from astropy import units

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", units.UnitsWarning)  # of style, such as two slashes
        try:
            return float(units.Unit(unit, parse_strict="silent").to(to))
        except (ValueError, TypeError):
            return None


def days_per_unit(name: str) -> float | None:
    """The length in days of a time column's unit: 1 if it states none, None for an unknown one."""
    unit = _NOT_UNITS.sub("", split_unit(name)[1]).strip()
    named = (_DAYS[word] for word in unit.lower().split() or ["d"] if word in _DAYS)
    return next(named, None) or _factor(unit, "d")


def microjansky_per_unit(name: str) -> float | None:
    """The size of a flux column's unit, if it states one of flux density."""
    unit = split_unit(name)[1]
    return (_MICROJANSKY.get(unit.lower()) or _factor(unit, "uJy")) if unit else None


def magnitudes_per_unit(name: str) -> float:
    """The size of the unit of a column of magnitudes."""
    return 1e-3 if split_unit(name)[1].lower() in ("mmag", "millimag") else 1.0


def degrees(column: pl.Series, *, in_hours: bool) -> pl.Series:
    """Angles from numbers in any unit, or from text such as `12:30:00`, which may be `in_hours`."""
    values, unit = cells.numbers(column), split_unit(column.name)[1]
    if cells.unreadable(column, values) is None:
        return values if unit in ("", "deg") else values * (_factor(unit, "deg") or 1.0)
    text = column.str.strip_chars().str.replace("−", "-")
    parts = text.str.extract_groups(r"^[-+]?(\d+)[:hd ]\s*(\d+)[:m ]\s*(\d+\.?\d*)s?$")
    whole, minutes, seconds = parts.struct.unnest().cast(pl.Float64)
    size = (whole + minutes / 60 + seconds / 3600) * (15 if in_hours else 1)
    return values.fill_null(size.zip_with(~text.str.starts_with("-"), -size))
