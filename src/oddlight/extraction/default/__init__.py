"""The default feature set: its own families, and what it takes from the papers' sets."""

from oddlight.extraction.family import Family

FAMILIES: tuple[Family, ...] = ()
BORROWED: tuple[str, ...] = ()
