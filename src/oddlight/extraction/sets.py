"""Which families exist, and which of their features each set holds."""

from oddlight.errors import OddlightError
from oddlight.extraction import default
from oddlight.extraction.families import statistics, summary
from oddlight.extraction.family import Family

_ALERCE_FAMILIES = (statistics.FAMILY,)
FAMILIES: tuple[Family, ...] = (summary.FAMILY, *_ALERCE_FAMILIES, *default.FAMILIES)

# In every table, but detector inputs only where the set lists them.
BOOKKEEPING = ("period", "period_confidence", *summary.FAMILY.names)


def _names(*families: Family, without: str = "") -> tuple[str, ...]:
    return tuple(name for family in families for name in family.names if name != without)


_ALERCE = _names(*_ALERCE_FAMILIES, without="Mean")
SETS = {
    "default": (*_names(*default.FAMILIES), *default.BORROWED) or _ALERCE,
    "alerce": _ALERCE,
    "agn": _names(statistics.FAMILY, without="SmallKurtosis"),
}


def members(feature_set: str) -> tuple[str, ...]:
    """The names, without bands, of a set's features."""
    if feature_set not in SETS:
        raise OddlightError(f"unknown feature set {feature_set!r}: choose from {', '.join(SETS)}")
    return SETS[feature_set]
