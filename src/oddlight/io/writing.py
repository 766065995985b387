"""Writing a table to the file that the user named."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from oddlight.errors import OddlightError
from oddlight.fields import FIELDS
from oddlight.files import replacing, write_spreadsheet

_SUFFIXES = (".parquet", ".csv", ".csv.gz", ".fits", ".ecsv")
_POINT_COLUMNS = {
    "mjd": ("d", "date, in the object's time_system"),
    "mag": ("mag", "magnitude as delivered; for a limit, the limiting magnitude"),
    "mag_err": ("mag", "error of mag"),
    "flux": ("uJy", "signed flux"),
    "flux_err": ("uJy", "error of flux"),
    "apparent_mag": ("mag", "magnitude with the reference source's light added"),
    "apparent_mag_err": ("mag", "error of apparent_mag"),
    "field_offset": ("mag", "offset between data-release fields, taken off mag"),
}


def check_output(path: str | os.PathLike[str]) -> Path:
    """Refuse, before any work is done, a path that `write_table` could not write."""
    path = Path(path)
    if path.is_dir():
        raise OddlightError(f"{path}: it is a folder; name a file")
    if not path.name.lower().endswith(_SUFFIXES):
        raise OddlightError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}")
    return path


def write_table(
    table: pl.DataFrame | pl.LazyFrame,
    path: str | os.PathLike[str],
    *,
    described: Mapping[str, Mapping[str, str]] | None = None,
) -> None:
    """Write Parquet, CSV, FITS or ECSV by the suffix. The file appears whole or not at all.

    Parameters
    ----------
    table : polars.DataFrame or polars.LazyFrame
    path : path
    described : mapping, optional
        For a column, its `unit`, `description` and `role`. ECSV and Parquet keep them all, and
        FITS the units. By default, the columns of `LightCurves.to_table` are described.

    Raises
    ------
    OddlightError
        If the suffix is unknown, or the file cannot be written.
    """
    described = _of_points(table.collect_schema().names()) if described is None else described
    path = check_output(path)
    suffix = path.suffix.lower()
    rows = table.lazy().with_columns(pl.selectors.enum().cast(pl.String))
    try:
        with replacing(path) as scratch:
            if suffix == ".parquet":
                metadata = {"oddlight_format_version": "1"}
                metadata |= {"oddlight_schema": json.dumps(described)} if described else {}
                rows.sink_parquet(scratch, metadata=metadata)
            elif suffix in (".fits", ".ecsv"):
                _write_with_astropy(
                    rows.collect(),
                    scratch,
                    "fits" if suffix == ".fits" else "ascii.ecsv",
                    described,
                )
            else:
                write_spreadsheet(rows, scratch)
    except UnicodeEncodeError as error:
        raise OddlightError(f"{path}: FITS holds only ASCII text; write Parquet or CSV") from error
    except (OSError, pl.exceptions.ComputeError) as error:
        raise OddlightError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _of_points(names: list[str]) -> dict[str, dict[str, str]]:
    if not {"mjd", "band", "kind"}.issubset(names):
        return {}
    known = {
        name: (each.unit.replace("JD", "d"), each.description) for name, each in FIELDS.items()
    }
    return {
        name: {"unit": unit, "description": description}
        for name, (unit, description) in (known | _POINT_COLUMNS).items()
        if name in names
    }


def _write_with_astropy(
    table: pl.DataFrame, path: Path, form: str, described: Mapping[str, Mapping[str, str]]
) -> None:
    from astropy.table import MaskedColumn, Table
    from astropy.units import Unit

    columns = []
    for column in table.cast({pl.Int8: pl.Int16}):  # FITS has no signed byte
        is_text = column.dtype == pl.String
        values = (column.fill_null("") if is_text else column.fill_null(strategy="zero")).to_numpy()
        mask = column.is_null().to_numpy()
        columns.append(MaskedColumn(values.astype(str) if is_text else values, column.name, mask))
        if facts := described.get(column.name):
            columns[-1].unit = Unit(facts["unit"], parse_strict="silent") if facts["unit"] else None
            if form != "fits":  # whose headers hold only ASCII
                columns[-1].description = facts["description"]
                columns[-1].meta = {"role": facts["role"]} if "role" in facts else {}
    Table(columns).write(path, format=form)
