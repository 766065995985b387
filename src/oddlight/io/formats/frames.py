"""pandas, Arrow, Astropy and lightkurve tables as Polars frames."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.formats.header import Header, TablePart
from oddlight.io.names import canonical, names_role

_SCALES = {"tai": "TAI", "tt": "TT", "tdb": "TDB", "tcb": "TCB"}
_MISSIONS = {"btjd": "TESS", "bkjd": "Kepler"}
_SERIES_NAMES = ("object", "label", "name", "objectid", "targetid")


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def to_frame(table: Any) -> pl.DataFrame:
    """The columns of any table in memory."""
    return from_memory(table).frame


def from_memory(table: Any, name: str = "series") -> TablePart:
    """Any table in memory. `name` is the id of a time series that names no object.

    Raises
    ------
    OddlightError
        If it is not a table.
    """
    if is_instance(table, "astropy.timeseries.core", "BaseTimeSeries"):
        return _from_time_series(table, name)
    if is_instance(table, "astropy.table", "Table"):
        return from_astropy(table)
    if is_instance(table, "pandas", "DataFrame"):
        return TablePart(_from_pandas(table))
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return TablePart(table.collect() if isinstance(table, pl.LazyFrame) else table)
    if isinstance(table, Mapping) or hasattr(table, "__arrow_c_stream__"):
        return TablePart(pl.DataFrame(table))
    if isinstance(table, np.ndarray) and table.dtype.names:
        return TablePart(
            pl.DataFrame([from_array(each, table[each]) for each in table.dtype.names])
        )
    raise OddlightError(
        f"cannot read a {type(table).__name__}: give a path, or a pandas, Polars, Arrow or "
        "Astropy table"
    )


def _from_pandas(table: Any) -> pl.DataFrame:
    import pandas
    import pyarrow

    table = pandas.DataFrame(table)  # nested-pandas gives its nested columns as frames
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
    if any(column.dtype.is_nested() for column in columns) and table.index.is_unique:
        # With a light curve in each row, the index tells the objects apart.
        index = table["index"] if "index" in table.columns else table.index
        columns.append(pl.Series("__index_level_0__", list(map(str, index)), pl.String))
    return pl.DataFrame(columns)


def _from_time_series(series: Any, name: str) -> TablePart:
    """A `TimeSeries` or a lightkurve `LightCurve` is one object's, which its metadata may name."""
    frame, header = from_astropy(series)
    if "time" not in series.colnames:  # a BinnedTimeSeries
        frame = frame.with_columns(from_array("time", series.time_bin_center.mjd))
        units = {**header.units, "time": header.units["time_bin_start"]}
        header = Header(header.keywords, units)
    if not names_role(frame.columns, "object_id"):
        meta = {canonical(str(key)): value for key, value in series.meta.items()}
        names = (str(meta[key]).strip() for key in _SERIES_NAMES if meta.get(key))
        frame = frame.with_columns(object_id=pl.lit(next(names, name)))
    # lightkurve's formats of time tell the mission, where the metadata is lost.
    mission = _MISSIONS.get(getattr(series.columns.get("time"), "format", ""))
    stated = {key: value for key, value in header.keywords.items() if value is not None}
    return TablePart(
        frame, Header({"mission": mission, **stated, "timeseries": "yes"}, header.units)
    )


def from_astropy(table: Any) -> TablePart:
    """An Astropy table's columns, and its metadata, units and descriptions."""
    columns, units, descriptions = {}, {}, {}
    for name, column in table.columns.items():
        for series, unit in _from_column(name, column):
            columns[series.name] = series
            if unit:
                units[series.name] = unit
        if description := column.info.description:
            descriptions[name] = description
    return TablePart(
        pl.DataFrame(list(columns.values())), Header(dict(table.meta), units, descriptions)
    )


def _from_column(name: str, column: Any) -> Iterator[tuple[pl.Series, str]]:
    if is_instance(column, "astropy.time", "TimeDelta"):
        yield from_array(name, column.jd), "MJD"
    elif is_instance(column, "astropy.time", "Time"):
        # lightkurve takes bare numbers for Julian dates, however small.
        is_count = column.format == "jd" and (column.jd < 1e6).all()
        days = column.jd if is_count else column.mjd
        yield from_array(name, days), f"MJD {_SCALES.get(column.scale, '')}".strip()
    elif is_instance(column, "astropy.coordinates", "SkyCoord"):
        yield pl.Series("ra", column.icrs.ra.deg), ""
        yield pl.Series("dec", column.icrs.dec.deg), ""
    else:
        unit = getattr(column, "unit", None)
        yield from_array(name, getattr(column, "value", column)), "" if unit is None else str(unit)


def _listed(cell: np.ndarray) -> list[Any] | None:
    return cell.tolist() if cell.ndim else None  # ECSV gives a bare NaN for a missing array


def from_array(name: str, column: Any) -> pl.Series:
    """A NumPy column of any byte order, masked or not. Further dimensions become a list."""
    missing = np.asarray(getattr(column, "mask", False))
    values = np.asarray(getattr(column, "unmasked", column))
    if values.dtype.kind == "O":
        cells = [_listed(cell) if isinstance(cell, np.ndarray) else cell for cell in values]
        series = pl.Series(name, cells, strict=False)
    elif values.ndim > 1:
        if missing.any() and values.dtype.kind == "f":
            values = np.where(missing, np.nan, values)
        rows = values.reshape(len(values), np.prod(values.shape[1:]))
        return pl.Series(name, rows.astype(rows.dtype.newbyteorder("="))).arr.to_list()
    else:
        series = pl.Series(name, values.astype(values.dtype.newbyteorder("=")))
    if series.dtype == pl.Binary:
        series = series.cast(pl.String)
    if missing.any():
        return pl.select(pl.when(pl.Series(~missing)).then(series).alias(name)).to_series()
    return series
