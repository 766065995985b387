"""SNANA's FITS pairs: a HEAD file of objects that points into a PHOT file of points."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.formats.frames import from_astropy
from oddlight.io.formats.tabular import astropy_tables
from oddlight.io.limits import BATCH_ROWS
from oddlight.io.sources import Document
from oddlight.io.surveys.dialects import SNANA_SEPARATOR, VOCABULARY, canonical

_HALF = re.compile(r"(.*)_(HEAD|PHOT)(\.FITS)(\.gz)?", re.IGNORECASE)
_OTHER_HALF = {"HEAD": "PHOT", "PHOT": "HEAD", "head": "phot", "phot": "head"}


class Pairs:
    """Matches the halves of pairs as they come, from folders or out of archives."""

    def __init__(self) -> None:
        self._waiting: dict[str, Document] = {}
        self._done: set[str] = set()
        self._closed = False

    def wants(self, document: Document) -> bool:
        return not self._closed and bool(_HALF.fullmatch(document.name))

    def frames(self, document: Document) -> Iterator[pl.DataFrame]:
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
    breaks = np.flatnonzero(np.asarray(points["MJD"]) == SNANA_SEPARATOR)
    first = np.append(0, breaks + 1)[: len(counts)]
    if not np.array_equal(np.append(breaks, len(points))[: len(counts)] - first, counts):
        raise OddlightError("the HEAD file points at rows that the PHOT file does not have")
    return first, counts


def _load(head: Document, phot: Document) -> Iterator[pl.DataFrame]:
    objects, points = astropy_tables(head, "fits")[0], astropy_tables(phot, "fits")[0]
    if not {"SNID", "PTROBS_MIN", "PTROBS_MAX"}.issubset(objects.colnames):
        raise OddlightError("the HEAD file lacks SNID, PTROBS_MIN or PTROBS_MAX")
    first, counts = _locate(objects, points)
    shared = [name for name in objects.colnames if name in ("SNID", "RA", "DEC", "DECL")]
    described = from_astropy(objects[shared])
    used = [n for n in points.colnames if canonical(n) in VOCABULARY and n not in shared]
    step = max(1, BATCH_ROWS * len(counts) // max(int(counts.sum()), 1))
    for start in range(0, len(objects), step):
        part = slice(start, start + step)
        owner = np.repeat(np.arange(len(objects))[part], counts[part])
        within = np.arange(len(owner)) - np.searchsorted(owner, owner)
        rows = from_astropy(type(points)([points[name][first[owner] + within] for name in used]))
        empty = described[part].filter(counts[part] == 0)
        yield pl.concat([described[owner].hstack(rows), empty], how="diagonal")
