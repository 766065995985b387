"""How a text table is written: its header, separator, units and keywords."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from oddlight.errors import OddlightError
from oddlight.io.formats.header import Header
from oddlight.io.names import LABEL_NAMES, canonical
from oddlight.io.surveys import ogle
from oddlight.io.surveys.dialects import vocabulary

_SEPARATORS = ("\t", ";", ",", "|", " ")
_HEADER_WITHIN = 30  # lines that are not comments
_SURE = 3  # known names, in a header that needs no search for a better one
_VALUE = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|\d{4}-\d\d-\d\d\S*|nan", re.IGNORECASE)
_RULE = re.compile(r"[\s,;|:+]*[-=]{2}[-=\s,;|:+]*|-\t[-\t]*")
_UNIT = re.compile(r"(?i)[(\[]?(-*|d|days?|hr?|min|s|yr|[hbm]*jd|m?mag|[munµ]?jy|deg|arcsec)[)\]]?")
_KEYWORD = re.compile(r"#+\s*([^=:]+?)\s*[=:]\s*(.+)")
_DESCRIPTION = re.compile(r"#Column\t(\S+)\t\S+\t(.*)")  # VizieR's
_DATE_OFFSET = re.compile(rb"[HB]?JD\s*-\s*24\d{5}(?:\.\d+)?")
BAND_LINE = re.compile(rb"(?m)^#+ *(?:(?:FILTER|BAND)[ \t]|(?i:filter|band) *[:=])[ \t]*(\S+) *$")


@dataclass(frozen=True)
class Layout:
    """How a table is written."""

    names: tuple[str, ...]
    separator: str
    start: int  # where the data begins
    line: bytes | None = None  # the header as written, which concatenated files repeat
    units: Mapping[str, str] = field(default_factory=dict)


class _Line(NamedTuple):
    text: str
    start: int
    end: int

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip().startswith("#")


def split_cells(line: str, separator: str) -> list[str]:
    """The stripped cells of one line."""
    line = " ".join(line.split()) if separator == " " else line
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return [c.strip() for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


@lru_cache(maxsize=256)
def _as_header(line: str, known: frozenset[str]) -> tuple[int, str, tuple[str, ...]]:
    """How many known names a line holds under its best separator; that separator; the names."""
    readings = []
    for separator in (s for s in _SEPARATORS if s in line or s == " "):
        names = split_cells(line, separator)
        count = len(known.intersection(map(canonical, names)))
        # Splitting at spaces finds known words in any sentence, so it comes last.
        readings.append(((count and separator != " ", count, separator != " "), separator, names))
    (_, count, _), separator, names = max(readings, key=lambda reading: reading[0])
    return count, separator, tuple(names)


@lru_cache(maxsize=16)
def _known_names(usual: frozenset[str], chosen: frozenset[str]) -> frozenset[str]:
    return usual.union(LABEL_NAMES, ["branch"], chosen)


def _lines(block: bytes, start: int = 0) -> Iterator[_Line]:
    """The lines that have anything on them."""
    for line in re.compile(rb"[^\n]+").finditer(block, start):
        if line[0].strip(b' \t,;"') and not line[0].startswith(b"```"):
            yield _Line(line[0].decode(), line.start(), line.end())


def _values(line: str) -> tuple[str, list[str]] | None:
    """The separator and fields of a line that begins with a time and has numbers, as no header."""
    for separator in _SEPARATORS:
        if separator in line:
            fields = split_cells(line, separator)
            numeric = [bool(_VALUE.fullmatch(each)) for each in fields[:4]]
            if len(fields) > 1 and numeric[0] and sum(numeric) >= min(len(fields), 3):
                return separator, fields
    return None


def find_layout(block: bytes, name: str, chosen: frozenset[str]) -> Layout:
    """The header is the line, a comment or not, with most known names that fits the next row."""
    known = _known_names(vocabulary(), chosen)
    best, values = None, None
    for header, row in _possible_headers(block, known):
        if header is not None:
            reading = _Reading.of(header, row, known)
            if best is None or (reading.rank > best.rank and (row or reading.known >= _SURE)):
                best = reading
        elif row and (values := _values(row.text)):
            start = row.start
            break
        elif best and best.fits and best.known >= _SURE:
            break
    if values and not (best and best.is_header):
        return Layout(tuple(ogle.column_names(values[1], name)), values[0], start)
    if best is None:
        raise OddlightError("the file is empty")
    return _past_units(block, best.layout) if best.known else best.layout


def _possible_headers(
    block: bytes, known: frozenset[str]
) -> Iterator[tuple[_Line | None, _Line | None]]:
    """For each of the first rows, the lines that could be its header, and then None."""
    above: list[_Line] = []
    rows = 0
    for line in _lines(block):
        if line.is_comment:
            above.append(line)
        elif not _RULE.fullmatch(line.text):
            for header in reversed(above):
                # A comment above the real header may list the columns too.
                if not header.is_comment or _as_header(line.text, known)[0] < 2:
                    yield header, line
            yield None, line
            above, rows = [line], rows + 1
            if rows > _HEADER_WITHIN:
                return
    yield from ((header, None) for header in reversed(above))


class _Reading(NamedTuple):
    """A line taken as the header of a row."""

    fits: bool  # it has as many fields as the row
    known: int  # names
    is_comment: bool
    layout: Layout

    @classmethod
    def of(cls, header: _Line, row: _Line | None, known: frozenset[str]) -> "_Reading":
        readings = []
        # The sign of a comment may also be the name of the first column.
        bare = header.text.lstrip("# \t") if header.is_comment else header.text
        for text in dict.fromkeys((bare, header.text)):
            count, own, names = _as_header(text, known)
            for separator in (own, " "):  # ZTF's forced photometry has commas in its header alone
                fields = split_cells(row.text, separator) if row else list(names)
                blanks = () if any(fields[len(names) :]) else ("",) * (len(fields) - len(names))
                padded = _distinct(names + blanks)  # for rows that end in a separator
                layout = Layout(padded, separator, header.end, header.text.encode())
                readings.append(
                    cls(len(fields) == len(padded) > 1, count, header.is_comment, layout)
                )
                if readings[-1].fits:
                    return readings[-1]
        return readings[0]

    @property
    def rank(self) -> tuple[bool, int, bool, bool]:
        # One known word may be chance, as in a row that begins with "SN".
        return self.fits and self.known > 1, self.known, self.fits, not self.is_comment

    @property
    def is_header(self) -> bool:
        """Whether it is more than a title or a remark."""
        if self.is_comment:
            return self.fits and self.known > 0
        return self.fits or self.known >= _SURE


def _past_units(block: bytes, layout: Layout) -> Layout:
    """A row of units and a rule of dashes may follow the header."""
    first, second = (*islice(_lines(block, layout.start), 2), None, None)[:2]
    if first is None:
        return layout
    if _RULE.fullmatch(first.text):
        return replace(layout, start=first.end)
    units = split_cells(first.text, layout.separator)
    if second and _RULE.fullmatch(second.text) and not any(map(_VALUE.fullmatch, units)):
        end = second.end
    elif len(units) > 2 and all(map(_UNIT.fullmatch, units)):
        end = first.end
    else:
        return layout
    fitting = zip(layout.names, units, strict=True) if len(units) == len(layout.names) else ()
    return replace(layout, start=end, units={name: unit.strip("[]()-") for name, unit in fitting})


@lru_cache(maxsize=256)
def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    """Names made distinct by trailing spaces, so that they still look alike to the reader."""
    return tuple(name + " " * names[:index].count(name) for index, name in enumerate(names))


def read_header(above: bytes, layout: Layout) -> Header:
    """The keywords, descriptions and origin of dates in the comments, and a one-word title."""
    keywords, descriptions = {}, {}
    for line in _lines(above) if above != layout.line else ():
        if found := _DESCRIPTION.match(line.text):
            descriptions[found[1]] = found[2]
        elif band := BAND_LINE.match(above, line.start):
            keywords["filter"] = band[1].decode()
        elif found := _KEYWORD.match(line.text.strip()):
            keywords[found[1]] = found[2]
        elif line.start == 0 and line.text.strip(",; \t").isalnum():
            keywords["title"] = line.text.strip(",; \t")
    if len(offsets := set(_DATE_OFFSET.findall(above.removesuffix(layout.line or b"")))) == 1:
        dates = (name for name in layout.names if "mjd" not in name.lower())
        descriptions = dict.fromkeys(dates, offsets.pop().decode()) | descriptions
    return Header(keywords, layout.units, descriptions)
