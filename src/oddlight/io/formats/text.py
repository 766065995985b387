"""Delimited text: finding the header and the separator, then parsing with Polars in blocks."""

import csv
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

import polars as pl

from oddlight.curves import is_band
from oddlight.errors import OddlightError
from oddlight.io.limits import MAX_LINE_BYTES, MIB
from oddlight.io.surveys.dialects import LABEL_NAMES, VOCABULARY, canonical

_SEPARATORS = ("\t", ";", ",", "|", " ")
_FIRST_READ = 1 << 16
_HEADER_WITHIN = 30  # lines that are not comments
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|nan", re.IGNORECASE)
_KNOWN = VOCABULARY.union(LABEL_NAMES, ["branch"])
_REQUESTED = re.compile(rb"^# Requested input (R\.A\.|Dec\.) = (\S+)", re.MULTILINE)


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    separator: str
    header: bytes | None  # the line as written, which concatenated files repeat
    start: int  # where the data begins


def read_text(
    stream: IO[bytes], name: str, chosen: Set[str], block_bytes: int
) -> Iterator[pl.DataFrame]:
    """The table in blocks, every column as text. `chosen` are column names given by the user."""
    layout, constants = None, {}
    for block in _blocks(stream, block_bytes):
        if layout is None:
            block = block.removeprefix(b"\xef\xbb\xbf")
            layout = _find_layout(block, name, frozenset(map(canonical, chosen)))
            # ZTF's forced-photometry service gives the position in its comments alone.
            for axis, value in _REQUESTED.findall(block, 0, layout.start):
                constants["ra" if axis == b"R.A." else "dec"] = pl.lit(value.decode())
            block = block[layout.start :]
        frame = _parse(block, layout)
        yield frame.with_columns(**constants) if constants else frame
    if layout is None:
        raise OddlightError("the file is empty")


def _blocks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Runs of whole lines that end in a line feed, but for the file's last."""
    block = stream.read(_FIRST_READ)
    if b"\0" in block[:4096]:
        raise OddlightError(
            "it holds zero bytes, so is not UTF-8 text or a format that oddlight reads"
        )
    ended = len(block) < _FIRST_READ
    while block or not ended:
        if not ended:
            more = stream.read(size)
            block, ended = block + more, len(more) < size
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
def _as_header(line: str, chosen: frozenset[str]) -> tuple[int, str, tuple[str, ...]]:
    """How many known names a line holds under its best separator; that separator; the names."""
    readings = []
    for separator in (s for s in _SEPARATORS if s in line or s == " "):
        names = _split(line, separator)
        known = len(set(map(canonical, names)) & (_KNOWN | chosen))
        # Splitting at spaces finds known words in any sentence, so it comes last.
        readings.append(
            ((known > 0 and separator != " ", known, separator != " "), separator, names)
        )
    (_, known, _), separator, names = max(readings, key=lambda reading: reading[0])
    return known, separator, tuple(names)


def _lines(block: bytes) -> Iterator[tuple[str, int, int]]:
    """Each line with anything on it, and where it starts and ends."""
    for line in re.finditer(rb"[^\n]+", block):
        if line[0].strip(b' \t,;"') and not line[0].startswith(b"```"):
            yield line[0].decode(), line.start(), line.end()


def _numeric_fields(line: str) -> tuple[str, list[str]] | None:
    """The separator and fields of a line that begins with numbers, as no header does."""
    for separator in _SEPARATORS:
        if separator in line:
            fields = _split(line, separator)
            if len(fields) > 1 and all(map(_NUMBER.fullmatch, fields[:3])):
                return separator, fields
    return None


def _find_layout(block: bytes, name: str, chosen: frozenset[str]) -> Layout:
    comments: list[str] = []
    lines: list[tuple[str, int, int]] = []
    best: tuple[tuple[bool, int], Layout] | None = None
    for entry in _lines(block):
        if entry[0].lstrip().startswith("#") and (lines or not _is_numbered_header(entry[0])):
            if not lines:
                comments.append(entry[0].lstrip("# \t"))
            continue
        if lines:
            candidate = _layout_under(lines[-1], entry[0], chosen)
            best = candidate if best is None or candidate[0] > best[0] else best
        lines.append(entry)
        if len(lines) > _HEADER_WITHIN or (best and best[0] >= (True, 3)):
            break
        if _numeric_fields(entry[0]):
            break
    else:
        if lines and best is None:
            best = _layout_under(lines[-1], None, chosen)
    if not lines:
        if not comments:
            raise OddlightError("the file is empty")
        return Layout(_distinct(_as_header(comments[-1], chosen)[2]), " ", None, len(block))
    first, start, _ = lines[0]
    for comment in reversed(comments):
        (fits, known), layout = _layout_under((comment, start, start), first, chosen)
        if fits and (best is None or (fits, known) > best[0]):
            return layout
    if best and (best[0][1] or not (len(lines) > 1 and _numeric_fields(lines[-1][0]))):
        return best[1]
    if best and _fits(best[1], lines[-1][0]):
        return best[1]
    return _without_header(*lines[-1][:2], name)


def _is_numbered_header(line: str) -> bool:
    """A header whose first column is called `#`."""
    return line[:2] in ("#,", "#;")


def _fits(layout: Layout, row: str) -> bool:
    return len(_split(row, layout.separator)) == len(layout.names) > 1


def _layout_under(
    header: tuple[str, int, int], row: str | None, chosen: frozenset[str]
) -> tuple[tuple[bool, int], Layout]:
    """The layout if `header` is the header and `row` follows it, and how likely that is."""
    line, _, end = header
    known, separator, names = _as_header(line, chosen)
    fields = _split(row, separator) if row else names
    if row and len(fields) != len(names) and len(_split(row, " ")) == len(names) > 3:
        separator, fields = " ", names  # ZTF's forced photometry has commas in its header alone
    if not any(fields[len(names) :]):  # rows that end in a separator
        names += ("",) * (len(fields) - len(names))
    fits = known > 0 and len(fields) == len(names) > 1
    return (fits, known), Layout(_distinct(names), separator, line.encode(), end)


@lru_cache(maxsize=256)
def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    """Names made distinct by trailing spaces, so that they still look alike to the reader."""
    return tuple(name + " " * names[:index].count(name) for index, name in enumerate(names))


def _without_header(row: str, start: int, name: str) -> Layout:
    """OGLE's layout: time, magnitude and error, then columns that are of no use here."""
    separator, fields = _numeric_fields(row) or (" ", [])
    if len(fields) < 3:
        raise OddlightError(
            "it has no header, and not the three columns (time, mag, mag_err) that need none"
        )
    names = ["hjd" if "OGLE" in name or float(fields[0]) < 20_000 else "time", "mag", "mag_err"]
    for index, field in enumerate(fields[3:], start=4):
        names.append("band" if is_band(field) and "band" not in names else f"column {index}")
    return Layout(tuple(names), separator, None, start)


def _parse(block: bytes, layout: Layout) -> pl.DataFrame:
    separator = layout.separator.encode()
    last = block[block.rfind(b"\n") + 1 :]
    block = _without_clutter(b"\n" + block, layout)
    if last.strip() and not block.endswith(b"\n"):
        fields = _split(last.decode(errors="replace"), layout.separator)
        if len(fields) < len([name for name in layout.names if name.strip()]):
            raise OddlightError("the file is truncated: its last line stops short")
    if separator == b" ":
        block = block.replace(b"\t", b" ")
        while b"  " in block:
            block = block.replace(b"  ", b" ")
        block = block.replace(b"\n ", b"\n").replace(b" \n", b"\n").rstrip(b" ")
    elif separator + b' "' in block:  # Polars sees a quote only right after the separator
        pieces = block.split(b'"')
        pieces[:-1:2] = [outside.rstrip(b" ") for outside in pieces[:-1:2]]
        block = b'"'.join(pieces)
    schema = dict.fromkeys(layout.names, pl.String)
    block = block.strip(b"\n")
    if not block:
        return pl.DataFrame(schema=schema)
    # A header of our own, as Polars takes the number of columns from the first line.
    header = separator.join(b"c%d" % index for index in range(len(schema))) + b"\n"
    try:
        frame = pl.read_csv(header + block, separator=layout.separator, infer_schema=False)
    except pl.exceptions.ComputeError as error:
        raise _explain(block, layout) or error from None
    frame.columns = list(layout.names)
    if frame.to_series(frame.width - 1).has_nulls():  # blank lines, and rows of bare separators
        frame = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    return frame


def _without_clutter(block: bytes, layout: Layout) -> bytes:
    """Take out comments, code fences and repeats of the header."""
    if b"#" in block:
        # In a delimited file, "#12,..." may be a row whose id starts with that sign.
        rest = rb"[^\n]*" if layout.separator == " " else rb"(?:[ #][^\n]*|[^\n,;\t|]*)"
        block = re.sub(rb"\n *#" + rest + rb"(?=\n|\Z)", b"\n", block)
    if b"`" in block:
        block = re.sub(rb"\n```[^\n]*", b"\n", block)
    if layout.header:
        block = block.replace(b"\n" + layout.header + b"\n", b"\n")
    return block


def _explain(block: bytes, layout: Layout) -> OddlightError | None:
    """Say which row Polars could not parse, since it does not."""
    for row, line in enumerate(block.decode().split("\n"), start=1):
        count = len(_split(line, layout.separator))
        if line.count('"') % 2:
            return OddlightError(f"data row {row} has an unclosed quote: {line[:60]!r}")
        if count > len(layout.names):
            return OddlightError(
                f"data row {row} has {count} fields for {len(layout.names)} columns: {line[:60]!r}"
            )
    return None
