"""Which families exist, and which of their features each set holds."""

from oddlight.errors import OddlightError
from oddlight.extraction import default, periods
from oddlight.extraction.alerce import (
    colours,
    context,
    detections,
    folded,
    mexican_hat,
    multiband,
    random_walk,
    single_band,
    statistics,
    structure,
    summary,
    supernova,
)
from oddlight.extraction.family import Family

_SHARED = (statistics.FAMILY, structure.FAMILY, random_walk.IAR, random_walk.DRW)
_ALERCE_FAMILIES = (
    *_SHARED,
    mexican_hat.FAMILY,
    supernova.FAMILY,
    detections.FAMILY,
    multiband.FAMILY,
    folded.PSI,
    folded.HARMONICS,
    colours.FAMILY,
    context.FAMILY,
)
FAMILIES: tuple[Family, ...] = (
    periods.FAMILY,
    summary.FAMILY,
    *_ALERCE_FAMILIES,
    single_band.FAMILY,
    *default.FAMILIES,
)

# In every table, but detector inputs only where the set lists them.
BOOKKEEPING = (*periods.FAMILY.names, *summary.FAMILY.names)


def _names(*families: Family, without: str = "") -> tuple[str, ...]:
    return tuple(name for family in families for name in family.names if name != without)


_ALERCE = _names(*_ALERCE_FAMILIES, without="Mean")
SETS = {
    "default": (*_names(*default.FAMILIES), *default.BORROWED),
    "alerce": _ALERCE,
    "agn": _names(*_SHARED, single_band.FAMILY, without="SmallKurtosis"),
}


def members(feature_set: str) -> tuple[str, ...]:
    """The names, without bands, of a set's features."""
    if feature_set not in SETS:
        raise OddlightError(f"unknown feature set {feature_set!r}: choose from {', '.join(SETS)}")
    return SETS[feature_set]
