"""Delimited text: finding the header and the separator, then parsing with Polars in blocks."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import IO, NamedTuple

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.formats.header import Header, Part
from oddlight.io.limits import MAX_LINE_BYTES, MIB
from oddlight.io.names import LABEL_NAMES, canonical
from oddlight.io.surveys import ogle
from oddlight.io.surveys.dialects import vocabulary

_SEPARATORS = ("\t", ";", ",", "|", " ")
_FIRST_READ = 1 << 16
_SMALL_BLOCK = 1 << 13  # bytes, below which starting Polars takes longer than the parsing
_HEADER_WITHIN = 30  # lines that are not comments
_SURE = 3  # known names, in a header that needs no search for a better one
_VALUE = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|\d{4}-\d\d-\d\d\S*|nan", re.IGNORECASE)
_RULE = re.compile(r"[\s,;|:+]*[-=]{2}[-=\s,;|:+]*|-\t[-\t]*")
_UNIT = re.compile(r"(?i)[(\[]?(-*|d|days?|hr?|min|s|yr|[hbm]*jd|m?mag|[munµ]?jy|deg|arcsec)[)\]]?")
_KEYWORD = re.compile(r"#+\s*([^=:]+?)\s*[=:]\s*(.+)")
_DESCRIPTION = re.compile(r"#Column\t(\S+)\t\S+\t(.*)")  # VizieR's
_DATE_OFFSET = re.compile(rb"[HB]?JD\s*-\s*24\d{5}(?:\.\d+)?")
_BAND_LINE = re.compile(rb"(?m)^#+ *(?:(?:FILTER|BAND)[ \t]|(?i:filter|band) *[:=])[ \t]*(\S+) *$")
_INNER_QUOTE = re.compile(rb'[^"\n,;\t|]"[^"\n,;\t|]')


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


def read_text(stream: IO[bytes], name: str, chosen: Set[str], block_bytes: int) -> Iterator[Part]:
    """The table in blocks, every column as text. `chosen` are column names given by the user."""
    layout, header = None, Header()
    for block in _blocks(stream, block_bytes):
        if layout is None:
            block = block.removeprefix(b"\xef\xbb\xbf")
            layout = _find_layout(block, name, frozenset(map(canonical, chosen)))
            header, block = _header(block[: layout.start], layout), block[layout.start :]
        # A comment such as "# FILTER g" gives the band of the rows below it.
        first, *rest = _BAND_LINE.split(block) if b"#" in block else [block]
        if not rest or first.strip():
            yield Part(_parse(first, layout, chosen), header)
        for band, section in zip(rest[::2], rest[1::2], strict=True):
            header = replace(header, keywords={**header.keywords, "filter": band.decode()})
            yield Part(_parse(section, layout, chosen), header)
    if layout is None:
        raise OddlightError("the file is empty")


def check_text(content: bytes) -> None:
    """Refuse zero bytes, which no text holds."""
    if b"\0" in content:
        raise OddlightError(
            "it is filled up with zero bytes, as a broken download is; fetch it again"
            if content.index(b"\0") > 3 and b"\0" * 8 in content[-4096:]
            else "it holds zero bytes, so is damaged, not UTF-8 text, or of an unknown format"
        )


def _blocks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Runs of whole lines that end in a line feed, but for the file's last."""
    block = stream.read(_FIRST_READ)
    ended = len(block) < _FIRST_READ
    while block or not ended:
        if not ended:
            more = stream.read(size)
            block, ended = block + more, len(more) < size
        check_text(block)
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        _check_line_lengths(block)
        end = len(block) if ended else block.rfind(b"\n") + 1
        if not ended and block.count(b'"', 0, end) % 2:  # a quoted cell runs over the line's end
            end = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1 or end
        block, rest = block[:end], block[end:]
        yield block
        block = rest


def _check_line_lengths(block: bytes) -> None:
    position = 0
    while len(block) - position > MAX_LINE_BYTES:
        position = block.rfind(b"\n", position, position + MAX_LINE_BYTES + 1) + 1
        if position == 0:
            raise OddlightError(f"a line is longer than the limit of {MAX_LINE_BYTES // MIB} MiB")


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return [c.strip() for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


@lru_cache(maxsize=256)
def _as_header(line: str, known: frozenset[str]) -> tuple[int, str, tuple[str, ...]]:
    """How many known names a line holds under its best separator; that separator; the names."""
    readings = []
    for separator in (s for s in _SEPARATORS if s in line or s == " "):
        names = _split(line, separator)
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
            fields = _split(line, separator)
            numeric = [bool(_VALUE.fullmatch(each)) for each in fields[:4]]
            if len(fields) > 1 and numeric[0] and sum(numeric) >= min(len(fields), 3):
                return separator, fields
    return None


def _find_layout(block: bytes, name: str, chosen: frozenset[str]) -> Layout:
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
                fields = _split(row.text, separator) if row else list(names)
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
    units = _split(first.text, layout.separator)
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


def _header(above: bytes, layout: Layout) -> Header:
    """The keywords, descriptions and origin of dates in the comments, and a one-word title."""
    keywords, descriptions = {}, {}
    for line in _lines(above) if above != layout.line else ():
        if found := _DESCRIPTION.match(line.text):
            descriptions[found[1]] = found[2]
        elif band := _BAND_LINE.match(above, line.start):
            keywords["filter"] = band[1].decode()
        elif found := _KEYWORD.match(line.text.strip()):
            keywords[found[1]] = found[2]
        elif line.start == 0 and line.text.strip(",; \t").isalnum():
            keywords["title"] = line.text.strip(",; \t")
    if len(offsets := set(_DATE_OFFSET.findall(above.removesuffix(layout.line or b"")))) == 1:
        dates = (name for name in layout.names if "mjd" not in name.lower())
        descriptions = dict.fromkeys(dates, offsets.pop().decode()) | descriptions
    return Header(keywords, layout.units, descriptions)


def _parse(block: bytes, layout: Layout, chosen: Set[str]) -> pl.DataFrame:
    last = block[block.rfind(b"\n") + 1 :]
    block = _without_clutter(b"\n" + block, layout)
    if last.strip() and not block.endswith(b"\n"):
        fields = _split(last.decode(errors="replace"), layout.separator)
        if len(fields) < len([name for name in layout.names if name.strip()]):
            raise OddlightError("the file is truncated: its last line stops short")
    if layout.separator == " ":
        block = block.replace(b"\t", b" ")
        while b"  " in block:
            block = block.replace(b"  ", b" ")
        block = block.replace(b"\n ", b"\n").replace(b" \n", b"\n").rstrip(b" ")
    if not (block := block.strip(b"\n")):
        return pl.DataFrame(schema=dict.fromkeys(layout.names, pl.String))
    frame = _cells(block, layout)
    if frame.to_series(frame.width - 1).has_nulls():  # blank lines, and rows of bare separators
        frame = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    return _whole_ids(frame, chosen) if b".0" in block[:4096] and frame.height else frame


def _cells(block: bytes, layout: Layout) -> pl.DataFrame:
    """Polars parses a large block that follows the CSV standard, and Python's parser any other."""
    separator = layout.separator
    is_standard = b'"' not in block or separator == " " or not _INNER_QUOTE.search(block)
    if len(block) > _SMALL_BLOCK and is_standard:
        # A header of our own, as Polars takes the number of columns from the first line.
        header = separator.join(f"c{index}" for index in range(len(layout.names))).encode()
        try:
            frame = pl.read_csv(header + b"\n" + block, separator=separator, infer_schema=False)
            frame.columns = list(layout.names)
            return frame
        except pl.exceptions.ComputeError:
            pass
    return _parse_in_python(block.decode(), layout)


def _parse_in_python(text: str, layout: Layout) -> pl.DataFrame:
    separator = layout.separator
    text = re.sub(r'\\"(?![,;\t\n]|$)', '""', text)  # AAVSO's way to escape a quote
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    width, begun = len(layout.names), 0
    try:
        for row in reader:
            if any(row[width:]):
                raise OddlightError(
                    f"data row {len(rows) + 1} has {len(row)} fields for {width} columns: "
                    f"{separator.join(row)[:60]!r}"
                )
            rows.append(row if len(row) == width else (row + [""] * width)[:width])
            begun = lines.tell()
    except csv.Error:
        line = text[begun : begun + 60].partition("\n")[0]
        raise OddlightError(f"data row {len(rows) + 1} has an unclosed quote: {line!r}") from None
    columns = zip(layout.names, zip(*rows, strict=True), strict=True)
    return pl.DataFrame(
        {name: pl.Series([c or None for c in cells], dtype=pl.String) for name, cells in columns}
    )


def _without_clutter(block: bytes, layout: Layout) -> bytes:
    """Take out comments, code fences and repeats of the header."""
    if b"#" in block:
        # In a delimited file, "#12,..." may be a row whose id starts with that sign.
        rest = rb"[^\n]*" if layout.separator == " " else rb"(?:[ #][^\n]*|[^\n,;\t|]*)"
        block = re.sub(rb"\n *#" + rest + rb"(?=\n|\Z)", b"\n", block)
    if b"`" in block:
        block = re.sub(rb"\n```[^\n]*", b"\n", block)
    if layout.line:
        block = block.replace(b"\n" + layout.line + b"\n", b"\n")
    return block


def _whole_ids(frame: pl.DataFrame, chosen: Set[str]) -> pl.DataFrame:
    """pandas writes a column of whole numbers with gaps as `12.0`. Beside `12`, that is an id."""
    ids = vocabulary("object_id").union(map(canonical, chosen))
    for name, first in zip(frame.columns, frame.row(0), strict=True):
        is_suspect = canonical(name) in ids and (first or ".0").rstrip().endswith(".0")
        if is_suspect and frame[name].str.contains(r"^\s*([1-9]\d{0,15}|0)\.0\s*$").all():
            frame = frame.with_columns(pl.col(name).str.strip_chars().str.strip_suffix(".0"))
    return frame
