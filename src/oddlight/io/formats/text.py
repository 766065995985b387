"""Delimited text: reading it in blocks, and parsing them into cells."""

import csv
import io
import re
from collections.abc import Iterator, Set
from dataclasses import replace
from typing import IO

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.formats.header import Header, TablePart
from oddlight.io.formats.layout import BAND_LINE, Layout, find_layout, read_header, split_cells
from oddlight.io.limits import MAX_LINE_BYTES, MIB
from oddlight.io.names import canonical
from oddlight.io.surveys.dialects import vocabulary

_FIRST_READ = 1 << 16
_SMALL_BLOCK = 1 << 13  # bytes, below which starting Polars takes longer than the parsing
_INNER_QUOTE = re.compile(rb'[^"\n,;\t|]"[^"\n,;\t|]')


def read_text(
    stream: IO[bytes], name: str, chosen: Set[str], block_bytes: int
) -> Iterator[TablePart]:
    """The table in blocks, every column as text. `chosen` are column names given by the user."""
    layout, header = None, Header()
    for block in _blocks(stream, block_bytes):
        if layout is None:
            block = block.removeprefix(b"\xef\xbb\xbf")
            layout = find_layout(block, name, frozenset(map(canonical, chosen)))
            header, block = read_header(block[: layout.start], layout), block[layout.start :]
        # A comment such as "# FILTER g" gives the band of the rows below it.
        first, *rest = BAND_LINE.split(block) if b"#" in block else [block]
        if not rest or first.strip():
            yield TablePart(_parse(first, layout, chosen), header)
        for band, section in zip(rest[::2], rest[1::2], strict=True):
            header = replace(header, keywords={**header.keywords, "filter": band.decode()})
            yield TablePart(_parse(section, layout, chosen), header)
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


def _parse(block: bytes, layout: Layout, chosen: Set[str]) -> pl.DataFrame:
    last = block[block.rfind(b"\n") + 1 :]
    block = _without_clutter(b"\n" + block, layout)
    if last.strip() and not block.endswith(b"\n"):
        fields = split_cells(last.decode(errors="replace"), layout.separator)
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
