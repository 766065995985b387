"""Looking features up by column name, for their descriptions and units."""

import re
from dataclasses import replace
from functools import lru_cache

from oddlight.bands import is_band
from oddlight.errors import OddlightError
from oddlight.extraction.family import Feature
from oddlight.extraction.sets import FAMILIES

_FILTER = r"([uUBgVGrRiIzyYJHK]|Ks|[Ww][1-4]|[FN]UV|[BR]P|[br]p|ch[1-4])"
_COLOUR = re.compile(f"{_FILTER}[-_]{_FILTER}")

CATALOGUE = (
    Feature("class_star", "", "stellarity", "stellarity", "other", min_points=0),
    Feature("ch21", "mag", "4.5 − 3.6 µm colour", "infrared colour", "colour", min_points=0),
    Feature("redshift", "", "redshift", "redshift", "other", min_points=0),
)
_PER_OBJECT = {
    spelling: feature
    for feature in (*CATALOGUE, *(f for family in FAMILIES for f in family.per_object))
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
def look_up(column: str) -> tuple[Feature, str | None] | None:
    """The registered feature behind a column, and the band that the column names."""
    if column in _PER_OBJECT:
        return _PER_OBJECT[column], None
    for pattern, feature in _PER_BAND:
        if match := pattern.fullmatch(column):
            return feature, match[1]
    return None


_CUSTOM: dict[str, Feature] = {}


def register(feature: Feature) -> None:
    """Make a user's own feature known to `describe`.

    Raises
    ------
    OddlightError
        If a built-in feature or the id has its name.
    """
    found = look_up(feature.name)
    if feature.name == "object_id" or (found and (found[1] is None or is_band(found[1]))):
        raise OddlightError(f"{feature.name!r} is a built-in column: choose another name")
    _CUSTOM[feature.name] = feature


def is_custom(column: str) -> bool:
    """Whether a column is a user's own registered feature."""
    return column in _CUSTOM


def describe(column: str) -> Feature:
    """What a column means. An unknown column is described by its own name.

    Parameters
    ----------
    column : str
        A column of a feature table, such as "Amplitude_g".

    Returns
    -------
    Feature
        With the column's name, unit, description, group and category.

    Examples
    --------
    >>> feature = describe("Std_g")
    >>> feature.description, feature.unit, feature.group
    ('standard deviation in g', 'mag', 'amplitude')
    >>> describe("u-B").category, describe("my_index").category
    ('colour', 'other')
    """
    if column in _CUSTOM:
        return _CUSTOM[column]
    if found := look_up(column):
        feature, band = found
        return replace(feature.in_band(band) if band else feature, name=column)
    if _COLOUR.fullmatch(column):
        return Feature(column, "mag", f"{column} colour", column, "colour", min_points=0)
    return Feature(column, "", column, column, "other", min_points=0)
