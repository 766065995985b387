"""Looking features up by column name, in our tables and in other people's."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

import polars as pl
import polars.selectors as cs

from oddlight.extraction.family import Feature
from oddlight.extraction.sets import BOOKKEEPING, FAMILIES, members

_ALERCE_BANDS = {"1": "g", "2": "r"}
_ALERCE_MISSING = -999.0
_ALERCE_NO_STRUCTURE = -0.5
# What ALeRCE's tables hold beside the 152 features that its papers use.
_ALERCE_EXTRAS = re.compile(
    r"(Mean|mean_mag|min_mag|first_mag|n_det|n_pos|n_neg|iqr|delta_mjd_fid|last_mjd_before_fid"
    r"|MHPS_non_zero|MHPS_PN_flag|Period_band|MHAOV_Period)_[12gr]|W[1-4]|g-r_ml"
)
_FILTER = r"([uUBgVGrRiIzyYJHK]|Ks|[Ww][1-4]|[FN]UV|[BR]P|[br]p|ch[1-4])"
_COLOUR = re.compile(f"{_FILTER}[-_]{_FILTER}")
_POSITIONS = {"ra", "dec", "meanra", "meandec", "raj2000", "dej2000", "decj2000"}

_CATALOGUE = (
    Feature("class_star", "", "stellarity", "stellarity", "other", min_points=0),
    Feature("ch21", "mag", "4.5 − 3.6 µm colour", "infrared colour", "colour", min_points=0),
    Feature("redshift", "", "redshift", "redshift", "other", min_points=0),
)
_PER_OBJECT = {
    spelling: feature
    for feature in (*_CATALOGUE, *(f for family in FAMILIES for f in family.per_object))
    for spelling in (feature.name, *feature.spellings)
}


def _pattern(name: str) -> re.Pattern[str]:
    if "{" not in name:
        return re.compile(re.escape(name) + "(?:_(.+))?")
    band = "([^_]+-.+?)" if "{colour}" in name else "(.+)"
    return re.compile(band.join(map(re.escape, re.split(r"\{\w+\}", name))))


# The longest name first, so that no feature is mistaken for a shorter one in an odd band.
_PER_BAND = [
    (_pattern(feature.name), feature)
    for feature in sorted(
        (f for family in FAMILIES for f in (*family.per_band, *family.per_colour)),
        key=lambda feature: -len(re.sub(r"\{\w+\}", "", feature.name)),
    )
]


@lru_cache(maxsize=4096)
def _look_up(column: str) -> tuple[Feature, str | None] | None:
    """The registered feature behind a column, and the band that the column names."""
    if column in _PER_OBJECT:
        return _PER_OBJECT[column], None
    for pattern, feature in _PER_BAND:
        if match := pattern.fullmatch(column):
            return feature, match[1]
    return None


def describe(column: str) -> Feature:
    """What a column means. An unknown column is described by its own name.

    >>> feature = describe("Std_g")
    >>> feature.description, feature.unit, feature.group
    ('standard deviation in g', 'mag', 'amplitude')
    >>> describe("u-B").category, describe("my_index").category
    ('colour', 'other')
    """
    if found := _look_up(column):
        feature, band = found
        return replace(feature.in_band(band) if band else feature, name=column)
    if _COLOUR.fullmatch(column):
        return Feature(column, "mag", f"{column} colour", column, "colour", min_points=0)
    return Feature(column, "", column, column, "other", min_points=0)


def model_columns(columns: Iterable[str], feature_set: str = "default") -> list[str]:
    """The detector inputs among a table's columns.

    Columns that the registry does not know, such as a catalogue's, are inputs; ids and positions
    are not. A paper's set leaves out every known feature that the paper did not use.

    >>> model_columns(["object_id", "ra", "Mean_g", "Std_g", "redshift"], "alerce")
    ['Std_g', 'redshift']
    """
    columns = list(columns)
    listed = {*members(feature_set), *(feature.name for feature in _CATALOGUE)}
    # In a table that we did not write, a column called `period` is the user's own feature.
    ours = "period_confidence" in columns or {"n_points", "time_span"} <= set(columns)
    alerces = not ours and (feature_set == "alerce" or "Multiband_period" in columns)

    bands = {found[1] for found in map(_look_up, columns) if found and found[0].name in listed}

    def is_input(column: str) -> bool:
        found = _look_up(column)
        if found and found[1] and found[1] not in bands and "{" not in found[0].name:
            found = None  # only named like one of ours, as `Mean_flux` is
        if found and found[0].name in listed:
            return True
        if column == "object_id" or column.lower() in _POSITIONS:
            return False
        if column in BOOKKEEPING:
            return not ours
        if alerces and _ALERCE_EXTRAS.fullmatch(column):
            return False
        return not found or feature_set == "default"

    return [column for column in columns if is_input(column)]


def _our_spelling(column: str) -> str:
    found = _look_up(column)
    if found is None:
        return column
    feature, band = found
    if band is None:
        return feature.name
    return feature.in_band(_ALERCE_BANDS[band]).name if band in _ALERCE_BANDS else column


def standardise_table(table: pl.DataFrame) -> pl.DataFrame:
    """Give a feature table our spellings, and make its infinities and sentinels missing.

    >>> standardise_table(pl.DataFrame({"Std_1": [0.2, -999.0]})).to_dict(as_series=False)
    {'Std_g': [0.2, None]}
    """
    ours = "period_confidence" in table.columns  # where a band may really be called "1"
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
