"""Writes the tables of the feature reference from the registry.

python -m oddlight.extraction.reference docs/features.md
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from oddlight.extraction.family import Family
from oddlight.extraction.sets import FAMILIES, SETS

MARKER = "<!-- Everything below is generated from the registry. -->"


def _section(family: Family) -> Iterator[str]:
    notes = list(dict.fromkeys(f.difference for f in family.features if f.difference))
    yield f"\n### {family.title}\n"
    yield "| column | meaning | unit | sets | category | points | source |"
    yield "|---|---|---|---|---|---|---|"
    for name, feature in family.columns(("g", "r")):
        if feature.band == "r":
            continue
        sets = [title for title, members in SETS.items() if name in members]
        cells = (
            f"`{feature.name}`"
            + "".join(f" or `{spelling}`" for spelling in feature.spellings)
            + (" " + "†" * (notes.index(feature.difference) + 1) if feature.difference else ""),
            feature.description,
            feature.unit,
            "bookkeeping" if feature.bookkeeping or not sets else ", ".join(sets),
            feature.category,
            str(feature.min_points),
            feature.citation,
        )
        yield f"| {' | '.join(cells)} |"
    for number, note in enumerate(notes, 1):
        yield f"\n{'†' * number} {note}"


def regenerated(page: str) -> str:
    """The page with its tables brought up to date."""
    lines = (line for family in FAMILIES for line in _section(family))
    return "\n".join([page[: page.index(MARKER)] + MARKER, *lines, ""])


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(regenerated(path.read_text(encoding="utf-8")), encoding="utf-8")
