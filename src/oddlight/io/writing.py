"""Writing a table to the file that the user named."""

import os
from pathlib import Path

import polars as pl

from oddlight.errors import OddlightError
from oddlight.files import replacing, write_spreadsheet

_SUFFIXES = (".parquet", ".csv", ".csv.gz", ".fits", ".ecsv")


def check_output(path: str | os.PathLike[str]) -> Path:
    """Refuse, before any work is done, a path that `write_table` could not write."""
    path = Path(path)
    if path.is_dir():
        raise OddlightError(f"{path}: it is a folder; name a file")
    if not path.name.lower().endswith(_SUFFIXES):
        raise OddlightError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}")
    return path


def write_table(table: pl.DataFrame | pl.LazyFrame, path: str | os.PathLike[str]) -> None:
    """Write Parquet, CSV, FITS or ECSV by the suffix. The file appears whole or not at all."""
    path = check_output(path)
    suffix = path.suffix.lower()
    rows = table.lazy().with_columns(pl.selectors.enum().cast(pl.String))
    try:
        with replacing(path) as scratch:
            if suffix == ".parquet":
                rows.sink_parquet(scratch, metadata={"oddlight_format_version": "1"})
            elif suffix in (".fits", ".ecsv"):
                _write_with_astropy(
                    rows.collect(), scratch, "fits" if suffix == ".fits" else "ascii.ecsv"
                )
            else:
                write_spreadsheet(rows, scratch)
    except UnicodeEncodeError as error:
        raise OddlightError(f"{path}: FITS holds only ASCII text; write Parquet or CSV") from error
    except (OSError, pl.exceptions.ComputeError) as error:
        raise OddlightError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _write_with_astropy(table: pl.DataFrame, path: Path, form: str) -> None:
    from astropy.table import MaskedColumn, Table

    columns = []
    for column in table.cast({pl.Int8: pl.Int16}):  # FITS has no signed byte
        is_text = column.dtype == pl.String
        values = (column.fill_null("") if is_text else column.fill_null(strategy="zero")).to_numpy()
        mask = column.is_null().to_numpy()
        columns.append(MaskedColumn(values.astype(str) if is_text else values, column.name, mask))
    Table(columns).write(path, format=form)
