"""What a file says outside its cells: keywords, and the units and time origins of columns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from oddlight.fields import MJD_ZERO
from oddlight.io.names import canonical, split_unit
from oddlight.io.surveys.dialects import vocabulary

_DESCRIBED_OFFSET = re.compile(r"(?:-|minus)\s*(24\d{5}(?:\.\d+)?)|MJD\s*-\s*(\d{5}(?:\.\d+)?)")
_FRAMES = {"BARY": "BJD", "SOLAR": "BJD", "HELIO": "HJD"}


@dataclass(frozen=True)
class Header:
    """Keywords by their names, and units and descriptions by their columns."""

    keywords: Mapping[str, Any] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)


class TablePart(NamedTuple):
    """A table, or some of its rows, with the header that applies to it."""

    frame: pl.DataFrame
    header: Header = Header()

    def labelled(self) -> pl.DataFrame:
        """The frame alone, with units in its names (`flux [mJy]`) and keywords as columns.

        Files of one layout can then be joined and read together.
        """
        frame, header = self
        if not (header.keywords or header.units or header.descriptions):
            return frame
        keywords = {canonical(str(key)): value for key, value in header.keywords.items()}
        names = {name: _label(name, header, keywords) for name in frame.columns}
        if changed := {name: label for name, label in names.items() if label != name}:
            frame = frame.rename(changed)
        known = {}
        for key, value in keywords.items():
            if isinstance(value, str | int | float) and (text := str(value).strip()):
                for name in vocabulary().intersection((f"<{key}>", f"<{key}={text.lower()}>")):
                    known[name] = pl.lit(re.sub(r"\s+deg(rees)?$", "", text))
        return frame.with_columns(**dict(sorted(known.items()))) if known else frame


def _label(name: str, header: Header, keywords: Mapping[str, Any]) -> str:
    unit = header.units.get(name, "")
    stem, own = split_unit(name)
    if canonical(name) in vocabulary("mjd") and not re.search(r"\d|JD", f"{own} {unit}"):
        origin = _stated_origin(keywords) if canonical(name) in ("time", "t") else ""
        unit = unit or (keywords.get("timeunit", "") if origin else "")
        unit = f"{origin or _described_origin(header.descriptions.get(name, ''))} {unit}".strip()
    if not unit or unit == own:
        return name
    padding = name[len(name.rstrip()) :]  # which keeps two columns of one name distinct
    return f"{stem} [{f'{own} {unit}'.strip()}]{padding}"


def _stated_origin(keywords: Mapping[str, Any]) -> str:
    """The FITS time keywords, in the words of a column's name: `BJD MJD-56999.5 TDB`."""
    for key, shift in (("mjdref", 0), ("bjdref", MJD_ZERO), ("jdref", MJD_ZERO)):
        if f"{key}i" in keywords or key in keywords:
            whole = float(keywords.get(f"{key}i", keywords.get(key)))
            fraction = float(keywords.get(f"{key}f", 0)) if f"{key}i" in keywords else 0
            per_day = 86_400 if keywords.get("timeunit", "s") == "s" else 1
            origin = whole - shift + fraction + float(keywords.get("timezero", 0)) / per_day
            place = str(keywords.get("trefpos", keywords.get("timeref", ""))).upper()
            frame = next((word for start, word in _FRAMES.items() if place.startswith(start)), "")
            frame = "BJD" if key == "bjdref" else frame
            return f"{frame} MJD-{origin:.10f} {keywords.get('timesys', '')}"
    return ""


def _described_origin(description: str) -> str:
    """What a journal's table says in words, as in "Heliocentric Julian date (HJD-2450000)"."""
    frame = re.search(r"(?i)\b(?:(h)(?:eliocentric|jd)|(b)(?:arycentric|jd))\b", description)
    words = [f"{frame[1] or frame[2]}JD".upper()] if frame else []
    if offset := _DESCRIBED_OFFSET.search(description):
        words.append(f"JD-{offset[1]}" if offset[1] else f"MJD-{offset[2]}")
    elif re.search(r"(?i)modified|\bMJD\b", description):
        words.append("MJD")
    return " ".join(words)
