"""Files of each table format, as frames of bounded size."""

import io
import re
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.formats import astronomy, snana
from oddlight.io.formats.frames import from_astropy
from oddlight.io.formats.header import TablePart
from oddlight.io.formats.records import read_json
from oddlight.io.formats.text import read_text
from oddlight.io.limits import BATCH_BYTES, BATCH_ROWS, MIB
from oddlight.io.names import ROLES, canonical, names_role
from oddlight.io.sources import Document, check_expansion
from oddlight.io.surveys.dialects import vocabulary

Needed = Literal["all", "points", "chosen"]

_SMALL_BYTES = 100_000  # not worth a query for the number of rows
_ASTROPY_FORMATS = ("fits", "votable", "ascii.ecsv", "ascii.ipac", "ascii.mrt", "readme")

# A file's first bytes outrank its name.
_SIGNATURES = {
    b"PAR1": "parquet",
    b"Obj\x01": "avro",
    b"SIMPLE  =": "fits",
    b"ARROW1": "arrow",
    b"# %ECSV": "ascii.ecsv",
    b"<?xml": "votable",
    b"<VOTABLE": "votable",
    b"\\": "ascii.ipac",
    b"PK\x03\x04": "workbook",
    b"\x89HDF": "HDF5",
}
_TEXT_MARKS = {
    astronomy.BYTE_BY_BYTE: "ascii.mrt",
    b"VizieR Astronomical Server": "vizier",
    b"\nVARLIST:": "snana",
    b"\nSNID:": "snana",
}


def _detect_format(document: Document, start: bytes) -> str:
    if not start:
        raise OddlightError("the file is empty")
    for signature, name in _SIGNATURES.items():
        if start.startswith(signature):
            return name
    if document.format not in ("text", None):
        return document.format or ""
    if start.startswith(b"|") and document.name.lower().endswith((".tbl", ".ipac")):
        return "ascii.ipac"
    marked = (name for mark, name in _TEXT_MARKS.items() if mark in start)
    return next(marked, "readme" if astronomy.is_described_in_readme(document) else "text")


def load(
    document: Document, chosen: Set[str], *, needed: Needed, peek: bool = False
) -> Iterator[TablePart]:
    """A file's table, in parts of bounded size.

    Parameters
    ----------
    chosen
        Column names that the user gave.
    needed : {"all", "points", "chosen"}
        The columns that are needed. Others may be left out.
    peek
        Make the parts small, for a caller that wants only the first.
    """
    batch_bytes = MIB if peek else BATCH_BYTES
    with document.open() as stream:
        form = _detect_format(document, stream.peek(1))
        if form == "text":
            yield from read_text(stream, document.parts[-1], chosen, batch_bytes)
            return
    if form == "parquet":
        yield from map(TablePart, _parquet(document, chosen, needed, batch_bytes))
    elif form == "arrow":
        yield from map(TablePart, slices(pl.read_ipc(document.read())))
    elif form == "json":
        yield TablePart(read_json(document.read(), document.stem))
    elif form == "snana":
        yield snana.read_text(document.read())
    elif form == "vizier":
        yield from _vizier(document, chosen)
    elif form in _ASTROPY_FORMATS:
        for table in astronomy.astropy_tables(document, form):
            step = max(1, min(BATCH_ROWS, batch_bytes // max(table.dtype.itemsize, 1)))
            for start in range(0, max(len(table), 1), step):
                yield from_astropy(table[start : start + step] if len(table) > step else table)
    elif form in ("workbook", "HDF5"):
        what = "a workbook or an archive" if form == "workbook" else form
        raise OddlightError(f"it is {what}; save the table as CSV or Parquet")
    else:
        raise OddlightError(f"it is {'Avro' if form == 'avro' else 'an archive'}, not a table")


def _vizier(document: Document, chosen: Set[str]) -> list[TablePart]:
    """Of a download's several tables, those that have times, or else the first."""
    first, *others = re.split(rb"(?m)^#Table\s.*$", document.read())
    parts = [
        part
        for table in others or [first]
        if re.search(rb"(?m)^[^#\s]", table)
        for part in read_text(io.BytesIO(table), document.parts[-1], chosen, BATCH_BYTES)
    ]
    if not parts:
        raise OddlightError("VizieR found no rows")
    return [part for part in parts if astronomy.has_times(part.frame.columns)] or parts[:1]


def slices(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """A frame in parts of bounded size."""
    step = _rows_per_batch(frame.height, int(frame.estimated_size()) // 4)
    for start in range(0, max(frame.height, 1), step):
        yield frame.slice(start, step)


def _rows_per_batch(rows: int, size: int) -> int:
    return max(1, min(BATCH_ROWS, rows * BATCH_BYTES // max(size, 1)))


def _parquet(
    document: Document, chosen: Set[str], needed: Needed, batch_bytes: int
) -> Iterator[pl.DataFrame]:
    source = document.seekable()
    size = Path(source).stat().st_size if isinstance(source, str) else len(source.getvalue())
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    schema = scan.collect_schema()
    folders = (part.split("=", 1) for part in document.parts[:-1] if "=" in part)
    for key, value in dict(folders).items():  # a Hive partition, such as band=g/
        if key not in schema and canonical(key) in (*ROLES["object_id"], *ROLES["band"]):
            scan, schema[key] = scan.with_columns(pl.lit(unquote(value)).alias(key)), pl.String
    if needed == "points":
        scan = scan.select(_point_columns(schema, chosen))
    elif needed == "chosen":
        # CDS splits a declination into DE-, DEd, DEm and DEs.
        wanted = [name for name in schema if canonical(name) in chosen or name[:2] == "DE"]
        scan = scan.select(wanted) if len(wanted) > 2 else scan  # or an error will list them all
    if size < _SMALL_BYTES and (whole := scan.head(BATCH_ROWS).collect()).height < BATCH_ROWS:
        yield whole
        return
    rows = scan.select(pl.len()).collect().item()
    check_expansion(8 * rows, size)
    step = _rows_per_batch(rows, size * BATCH_BYTES // batch_bytes)
    for start in range(0, max(rows, 1), step):
        yield scan.slice(start, step).collect()


def _point_columns(schema: pl.Schema, chosen: Set[str]) -> list[str]:
    """Leave out images, and the unknown columns of a table whose points are recognised."""
    known = vocabulary().union(map(canonical, chosen))
    known |= {f"{name}{end}" for name in map(canonical, chosen) for end in ("err", "error")}
    is_clear = all(names_role(schema, role) for role in ("object_id", "mjd", "mag", "mag_err"))
    return [
        name
        for name, dtype in schema.items()
        if not (name.startswith("cutout") and dtype != pl.String)
        and (not is_clear or dtype.is_nested() or canonical(name) in known)
    ]
