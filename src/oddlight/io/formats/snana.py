"""SNANA's files: text for one object, or a FITS HEAD file that points into a PHOT file."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.formats.astronomy import astropy_tables
from oddlight.io.formats.frames import from_astropy
from oddlight.io.formats.header import Header, TablePart
from oddlight.io.formats.text import check_text
from oddlight.io.limits import BATCH_ROWS
from oddlight.io.names import canonical
from oddlight.io.sources import Document
from oddlight.io.surveys.dialects import vocabulary
from oddlight.io.surveys.snana import SEPARATOR

_HALF = re.compile(r"(.*)_(HEAD|PHOT)(\.FITS)(\.gz)?", re.IGNORECASE)
_OTHER_HALF = {"HEAD": "PHOT", "PHOT": "HEAD", "head": "phot", "phot": "head"}


def read_text(content: bytes) -> TablePart:
    """One object's text file: `KEY: value` lines, then `VARLIST:` and an `OBS:` for each point."""
    check_text(content)
    keywords: dict[str, str] = {}
    names, rows = [], []
    for line in content.decode().splitlines():
        key, _, rest = line.partition("#")[0].strip().partition(":")
        if key == "VARLIST":
            names = rest.split()
        elif key == "OBS":
            rows.append(rest.split())
        elif rest.split():
            keywords[key] = rest.split()[0]
    if not names or len({len(row) for row in rows}) > 1 or any(len(r) > len(names) for r in rows):
        raise OddlightError("its OBS lines do not have the columns of a VARLIST line")
    if (stated := keywords.get("NOBS", "")).isdigit() and int(stated) > len(rows):
        logging.getLogger("oddlight").warning(
            "SNANA object %s has %d of its %s points", keywords.get("SNID"), len(rows), stated
        )
    names = names[: len(rows[0])] if rows else names
    frame = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    return TablePart(frame, Header(keywords))


class Pairs:
    """Matches the halves of pairs as they come, from folders or out of archives."""

    def __init__(self) -> None:
        self._waiting: dict[str, Document] = {}
        self._done: set[str] = set()
        self._closed = False

    def wants(self, document: Document) -> bool:
        """Whether a file is named like one half of a pair."""
        return not self._closed and bool(_HALF.fullmatch(document.name))

    def frames(self, document: Document) -> Iterator[TablePart]:
        """The pair's points, the first time that both halves are at hand."""
        stem, half, suffix, _ = _HALF.findall(document.name)[0]
        if stem in self._done:
            return iter(())
        other = self._waiting.pop(stem, None)
        for name in (f"{stem}_{_OTHER_HALF.get(half)}{suffix}{packed}" for packed in ("", ".gz")):
            if other is None and document.content is None and Path(name).exists():
                other = Document(name)
        if other is None:
            self._waiting[stem] = document
            return iter(())
        self._done.add(stem)
        return _load(document, other) if half.upper() == "HEAD" else _load(other, document)

    def unmatched(self) -> list[Document]:
        """The files that found no partner. They may be ordinary tables of a similar name."""
        self._closed = True
        return list(self._waiting.values())


def _locate(objects: Any, points: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each object's first row and number of rows."""
    first = np.asarray(objects["PTROBS_MIN"], np.int64) - 1  # 1-based and inclusive
    counts = np.maximum(np.asarray(objects["PTROBS_MAX"], np.int64) - first, 0)
    if not ((counts > 0) & ((first < 0) | (first + counts > len(points)))).any():
        return first, counts
    # A subset of a release can keep the pointers of the whole. Its separators still hold.
    breaks = np.flatnonzero(np.asarray(points["MJD"]) == SEPARATOR)
    first = np.append(0, breaks + 1)[: len(counts)]
    if not np.array_equal(np.append(breaks, len(points))[: len(counts)] - first, counts):
        raise OddlightError("the HEAD file points at rows that the PHOT file does not have")
    return first, counts


def _load(head: Document, phot: Document) -> Iterator[TablePart]:
    objects, points = astropy_tables(head, "fits")[0], astropy_tables(phot, "fits")[0]
    if not {"SNID", "PTROBS_MIN", "PTROBS_MAX"}.issubset(objects.colnames):
        raise OddlightError("the HEAD file lacks SNID, PTROBS_MIN or PTROBS_MAX")
    first, counts = _locate(objects, points)
    shared = [n for n in objects.colnames if n in ("SNID", "RA", "DEC", "DECL", "ZP_FLUXCAL")]
    described, header = from_astropy(objects[shared]).frame, Header({**points.meta, **objects.meta})
    used = [n for n in points.colnames if canonical(n) in vocabulary() and n not in shared]
    step = max(1, BATCH_ROWS * len(counts) // max(int(counts.sum()), 1))
    for start in range(0, len(objects), step):
        part = slice(start, start + step)
        owner = np.repeat(np.arange(len(objects))[part], counts[part])
        within = np.arange(len(owner)) - np.searchsorted(owner, owner)
        taken = type(points)([points[name][first[owner] + within] for name in used])
        rows = described[owner].hstack(from_astropy(taken).frame)
        empty = described[part].filter(counts[part] == 0)
        yield TablePart(pl.concat([rows, empty], how="diagonal"), header)
