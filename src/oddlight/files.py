"""Writing files so that they appear whole, and text so that it stays text."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import polars.selectors as cs

_FORMULA = r"^([=+\-@\t\r])"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_spreadsheet(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Write a CSV for people. Text that a spreadsheet would run gets a leading apostrophe."""
    flat = table.lazy().with_columns(cs.list(cs.string()).list.join(" | "))
    inert = flat.with_columns(cs.string().str.replace(_FORMULA, "'$1"))
    inert = inert.rename(lambda name: re.sub(_FORMULA, r"'\1", name))
    with replacing(path) as scratch:
        is_packed = path.suffix.lower() == ".gz"
        inert.sink_csv(
            scratch, compression="gzip" if is_packed else "uncompressed", check_extension=False
        )
