"""A feature table's schema: which columns are measurements, which bookkeeping, and their units."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import polars as pl
import polars.selectors as cs

from oddlight.context.catalog import never_learned
from oddlight.extraction.registry import CATALOGUE, describe, is_custom, look_up
from oddlight.extraction.sets import BOOKKEEPING, members

_ALERCE_BANDS = {"1": "g", "2": "r"}
_ALERCE_MISSING = -999.0
_ALERCE_NO_STRUCTURE = -0.5
# What ALeRCE's tables hold beside the 152 features that its papers use.
_ALERCE_EXTRAS = re.compile(
    r"(Mean|mean_mag|min_mag|first_mag|n_det|n_pos|n_neg|iqr|delta_mjd_fid|last_mjd_before_fid"
    r"|MHPS_non_zero|MHPS_PN_flag|Period_band|MHAOV_Period)_[12gr]|W[1-4]|g-r_ml"
)
_POSITIONS = {"ra", "dec", "meanra", "meandec", "raj2000", "dej2000", "decj2000"}
# What a table must hold, all of it, to have the layout that `Recipe.extract` gives.
_LAYOUT = frozenset(
    "period period_confidence n_points time_span mean_mag peak_mag negative_share".split()  # noqa: SIM905
)
# Units as sentences print them, in the spelling of the FITS standard.
_FITS_UNITS = {"days": "d", "mag²": "mag2", "pixels": "pixel", "σ": "", "points": ""}

Role = Literal["id", "measurement", "bookkeeping"]


class ColumnSchema(NamedTuple):
    """What one column of a feature table is.

    Attributes
    ----------
    role : {"id", "measurement", "bookkeeping"}
        Detectors learn from the measurements alone.
    unit : str
        As Astropy and FITS spell it; empty for a pure number or an unknown unit.
    description : str
    """

    role: Role
    unit: str
    description: str


def table_schema(columns: Iterable[str], feature_set: str = "default") -> dict[str, ColumnSchema]:
    """The schema of a feature table.

    It follows from the table's whole layout, so it is the same after a trip through any file
    format or DataFrame library. In a table that oddlight measured, each column has its registered
    role. In any other, every column is a measurement, whatever its name, except ids, positions and
    what ALeRCE's tables hold beside their features.

    Parameters
    ----------
    columns : iterable of str
        All the table's columns.
    feature_set : {"default", "alerce", "agn"}, default "default"
        A paper's set counts every known feature that the paper did not use as bookkeeping.

    Returns
    -------
    dict of str to ColumnSchema
        In the order of `columns`.

    Examples
    --------
    >>> table_schema(["object_id", "period", "n_points", "time_span"])["period"]
    ColumnSchema(role='measurement', unit='d', description='period')
    """
    columns = list(columns)
    listed = {*members(feature_set), *(feature.name for feature in CATALOGUE)}
    ours = _LAYOUT.issubset(columns)
    alerces = not ours and (feature_set == "alerce" or "Multiband_period" in columns)
    set_aside = {*never_learned(columns, rest_frame=ours and feature_set == "default")}
    bands = {found[1] for found in map(look_up, columns) if found and found[0].name in listed}

    def is_measurement(column: str) -> bool:
        if is_custom(column):
            return True
        if column in set_aside or column.lower() in _POSITIONS:
            return False
        found = look_up(column)
        if found and found[1] and found[1] not in bands and "{" not in found[0].name:
            found = None  # only named like one of ours, as `Mean_flux` is
        if found and (found[0].bookkeeping or (column in BOOKKEEPING and column not in listed)):
            return not ours
        if found and found[0].name in listed:
            return True
        if alerces and _ALERCE_EXTRAS.fullmatch(column):
            return False
        return not found or feature_set == "default"

    def schema(column: str) -> ColumnSchema:
        if column == "object_id":
            return ColumnSchema("id", "", "the object's id")
        feature = describe(column)
        role: Role = "measurement" if is_measurement(column) else "bookkeeping"
        unit = _FITS_UNITS.get(feature.unit, feature.unit).replace("/day", "/d")
        return ColumnSchema(role, unit, feature.description)

    return {column: schema(column) for column in columns}


def model_columns(columns: Iterable[str], feature_set: str = "default") -> list[str]:
    """The measurements of `table_schema`, which takes the same arguments: a detector's inputs.

    >>> model_columns(["object_id", "ra", "Mean_g", "Std_g", "redshift"], "alerce")
    ['Std_g', 'redshift']
    """
    schema = table_schema(columns, feature_set)
    return [name for name, column in schema.items() if column.role == "measurement"]


def _our_spelling(column: str) -> str:
    found = look_up(column)
    if found is None:
        return column
    feature, band = found
    if band is None:
        return feature.name
    return feature.in_band(_ALERCE_BANDS[band]).name if band in _ALERCE_BANDS else column


def standardise_table(table: pl.DataFrame) -> pl.DataFrame:
    """Give a feature table our spellings, and make its infinities and sentinels missing.

    Parameters
    ----------
    table : polars.DataFrame
        One row per object, from oddlight, ALeRCE or anywhere else.

    Returns
    -------
    polars.DataFrame
        With its numbers as Float64.

    Examples
    --------
    >>> standardise_table(pl.DataFrame({"Std_1": [0.2, -999.0]})).to_dict(as_series=False)
    {'Std_g': [0.2, None]}
    """
    ours = _LAYOUT.issubset(table.columns)  # where a band may really be called "1"
    names: dict[str, str] = {}
    for column in () if ours else table.columns:
        spelling = _our_spelling(column)
        if spelling not in table.columns and spelling not in names.values():
            names[column] = spelling
    values = cs.numeric() - cs.by_name("object_id", require_all=False)
    table = table.rename(names).with_columns(values.cast(pl.Float64))
    table = table.with_columns(
        pl.when(values.is_finite() & (values != _ALERCE_MISSING)).then(values)
    )
    # -0.5 is also the lowest real slope, so only the amplitude tells a sentinel.
    for amplitude in table.select(cs.numeric() & cs.starts_with("SF_ML_amplitude")).columns:
        pair = cs.by_name(amplitude, amplitude.replace("amplitude", "gamma"), require_all=False)
        defined = pl.col(amplitude).ne_missing(_ALERCE_NO_STRUCTURE)
        table = table.with_columns(pl.when(defined).then(pair))
    return table
