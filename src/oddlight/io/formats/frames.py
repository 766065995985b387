"""pandas, Arrow and Astropy tables as Polars frames."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from oddlight.errors import OddlightError


def to_frame(table: Any) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame):
        return table
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if _is_instance(table, "pandas", "DataFrame"):
        return _from_pandas(table)
    if _is_instance(table, "astropy.table", "Table"):
        return from_astropy(table)
    if isinstance(table, Mapping) or hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        return pl.DataFrame([_from_array(name, table[name]) for name in table.dtype.names])
    raise OddlightError(
        f"cannot read a {type(table).__name__}: give a path, or a pandas, Polars, Arrow or "
        "Astropy table"
    )


def _is_instance(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _from_pandas(table: Any) -> pl.DataFrame:
    import pyarrow

    names = [name for name in table.index.names if name is not None and name not in table.columns]
    if names:
        table = table.reset_index(names)
    elif table.index.inferred_type == "string" and "index" not in table.columns:
        table = table.rename_axis("index").reset_index()
    columns = []
    for name, column in table.items():
        try:
            values = pyarrow.array(column, from_pandas=True)
        except (pyarrow.ArrowException, OverflowError):  # Python objects of several types
            values = pyarrow.array(column.astype("string"), from_pandas=True)
        columns.append(pl.Series(str(name), values))
    if len({column.name for column in columns}) < len(columns):
        raise OddlightError("the table has two columns of the same name")
    return pl.DataFrame(columns)


def from_astropy(table: Any) -> pl.DataFrame:
    """Units that matter to the reader move into the column's name, as in `flux [uJy]`."""
    from astropy import units
    from astropy.coordinates import SkyCoord
    from astropy.time import Time

    columns = []
    for name in table.colnames:
        column = table[name]
        unit = getattr(column, "unit", None)
        if isinstance(column, Time):
            columns.append(_from_array(name, column.mjd))
            system = {"tai": "observer-tai", "tdb": "barycentric"}.get(column.scale)
            if system and "time_system" not in table.colnames:
                columns.append(pl.Series("time_system", [system] * len(table)))
        elif isinstance(column, SkyCoord):
            columns += [pl.Series("ra", column.icrs.ra.deg), pl.Series("dec", column.icrs.dec.deg)]
        else:
            series = _from_array(name, getattr(column, "value", column))
            for standard, label in ((units.uJy, " [uJy]"), (units.day, ""), (units.deg, "")):
                if _is_convertible(unit, standard, name) and series.dtype != pl.String:
                    series = (series * unit.to(standard)).alias(name + label)  # type: ignore[union-attr]
            columns.append(series)
    return pl.DataFrame(list({column.name: column for column in columns}.values()))


def _is_convertible(unit: Any, standard: Any, name: str) -> bool:
    # Only generic columns: a survey's own have fixed units, and a feature keeps its values.
    roles = {
        "uJy": ("flux", "fluxerr", "fluxerror", "eflux"),
        "d": ("time", "t"),
        "deg": ("ra", "dec"),
    }
    generic = name.lower().replace("_", "") in roles[str(standard)]
    return generic and unit is not None and unit.is_equivalent(standard)


def _from_array(name: str, column: Any) -> pl.Series:
    missing = np.asarray(getattr(column, "mask", False))
    values = np.asarray(getattr(column, "unmasked", column))
    if values.dtype.kind == "O":
        cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in values]
        series = pl.Series(name, cells, strict=False)
    else:
        series = pl.Series(name, values.astype(values.dtype.newbyteorder("=")))
    if series.dtype == pl.Binary:
        series = series.cast(pl.String)
    if values.ndim > 1:
        if missing.any() and values.dtype.kind == "f":
            series = pl.Series(name, np.where(missing, np.nan, values))
        return series.arr.to_list()
    return series.scatter(np.flatnonzero(missing), None) if missing.any() else series
