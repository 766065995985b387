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
_NUMBER = r"(\d+(?:\.\d*)?)"
_SEXAGESIMAL = (
    rf"^([-+]?\d+)\s*[\s:hd°]\s*{_NUMBER}\s*[m'′]?(?:[\s:m'′]\s*{_NUMBER}\s*(?:[s\"″]|'')?)?$"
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
    """Decimal degrees or sexagesimal angles as degrees, null where neither.

    Numbers are in the unit that the column's name states, if any. With `in_hours`, a sexagesimal
    angle is in hours unless it has a sign for degrees.
    """
    unit = split_unit(column.name)[1]
    per_unit = (
        15.0 if unit in ("h", "hr", "hours") else unit not in ("", "deg") and _factor(unit, "deg")
    )
    if per_unit and per_unit != 1 and (numbers := cells.numbers(column)).count():
        return numbers * per_unit
    if column.dtype != pl.String:
        return cells.numbers(column)
    values = column.cast(pl.Float64, strict=False)
    # Splitting is several times faster than the pattern, which gets only what is left.
    for separator in (":", " ", None):
        rows = (values.is_null() & column.is_not_null()).arg_true()
        if rows.is_empty():
            return values
        text = column.gather(rows).str.strip_chars()
        if separator is None:
            text = text.str.replace("−", "-", literal=True)
            values.scatter(rows, _from_parts(text.str.extract_groups(_SEXAGESIMAL), text, in_hours))
            rows = (values.is_null() & column.is_not_null()).arg_true()
            values.scatter(rows, cells.numbers(column.gather(rows).str.strip_chars_end("d° ")))
        elif text.str.contains(separator, literal=True).any():
            values.scatter(rows, _from_parts(text.str.splitn(separator, 3), text, in_hours))
    return values


def _from_parts(parts: pl.Series, text: pl.Series, hours: bool) -> pl.Series:
    first, second, third = parts.struct.unnest()
    whole = first.cast(pl.Int32, strict=False).abs()
    minutes = second.cast(pl.Float64, strict=False)
    seconds = third.fill_null("0").cast(pl.Float64, strict=False)
    size = pl.lit(whole + minutes / 60 + seconds / 3600)
    if hours:
        size = pl.when(text.str.contains_any(["d", "°"])).then(size).otherwise(15 * size)
    signed = pl.when(text.str.starts_with("-")).then(-size).otherwise(size)
    readable = minutes.is_between(0, 60) & seconds.is_between(0, 60)
    return pl.select(pl.when(readable).then(signed)).to_series()
