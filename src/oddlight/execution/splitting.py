"""Cutting input of any size into partitions, each holding all the rows of its objects.

The input is read once and spilled in pieces sorted by object id. A partition is a range of ids,
so it reads only the pieces and row groups that overlap it, and the partitions follow one another
in id order. The pieces' quantiles make the ranges equally heavy.
"""

import logging
import math
import os
import platform
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlight import io
from oddlight.execution.workers import Workers
from oddlight.execution.workspace import Facts, FolderWorkspace, Workspace
from oddlight.io.surveys.dialects import added_dialects, use_dialects

Message = tuple[int, str]  # of the log, with its level

PARTITION_ROWS = 2_000_000
OBJECT_ROWS = 60  # an object's features and scores take about the memory of this many points
READ_BYTES = 64 << 20  # of input files, for one task
_FILES_PER_TASK = 4096
_PARTITIONS_PER_WORKER = 4
_SMALLEST_SHARE = 100  # no partition is cut below this fraction of the full size, for balance
_QUANTILES = 256


class IdRange(NamedTuple):
    """The rows in `pieces` with ids from `start` up to `stop`; None leaves that end open."""

    pieces: list[str]
    start: str | None
    stop: str | None

    def read(self, workspace: Workspace) -> pl.DataFrame:
        """The raw rows of the range."""
        object_id = pl.col("object_id")
        inside = pl.lit(True) if self.stop is None else object_id < self.stop
        # Rows without an id go to the first range, where they are counted.
        inside = (
            inside | object_id.is_null()
            if self.start is None
            else inside & (object_id >= self.start)
        )
        scans = [workspace.scan(piece, "rows").filter(inside) for piece in self.pieces]
        return pl.concat(scans, how="diagonal_relaxed").collect()


@dataclass(frozen=True)
class Split:
    """The partitions, the causes of unread files, and the columns that the rows have."""

    ranges: list[IdRange]
    unread: dict[str, str]
    columns: list[str]


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


@contextmanager
def _kept_log(wanted: bool) -> Iterator[list[Message]]:
    """What this thread logs, such as the files passed over, for a worker to send to its client."""
    messages: list[Message] = []
    logger, thread = logging.getLogger("oddlight"), threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            messages.append((record.levelno, record.getMessage()))
        return record.thread != thread

    if wanted:
        logger.setLevel(logging.INFO)
        logger.addFilter(keep)
    try:
        yield messages
    finally:
        logger.removeFilter(keep)


@dataclass(frozen=True)
class _Spiller:
    workspace: FolderWorkspace
    columns: Mapping[str, str] | None
    of_features: bool
    piece_rows: int
    dialects: tuple[io.Dialect, ...] = field(default_factory=added_dialects)
    client: tuple[str, int] = field(default_factory=_this_process)

    def read(self, step: str, sources: list[io.Source]) -> None:
        use_dialects(self.dialects)  # a worker knows only the built-in ones
        unread: dict[str, str] = {}
        if self.of_features:
            batches = io.feature_batches(sources, columns=self.columns, unread=unread)
        else:
            batches = io.raw_batches(sources, columns=self.columns, unread=unread, merge_ids=False)
        with _kept_log(self.client != _this_process()) as messages:
            self._spill(step, batches, unread, messages)

    def rename(self, step: str, earlier: Facts) -> None:
        """Spill again, under the ids that data-release stars take once all positions are known."""
        ids = self.workspace.scan("merged-ids", "ids").collect()
        pieces = (self.workspace.scan(p["name"], "rows").collect() for p in earlier["pieces"])
        self._spill(step, (io.apply_ids(rows, ids) for rows in pieces), earlier["unread"], [])

    def _spill(
        self, step: str, batches: Iterable[pl.DataFrame], unread: dict[str, str], log: list[Message]
    ) -> None:
        pieces, positions = [], [io.release_positions(pl.DataFrame())]
        for number, rows in enumerate(self._gathered(batches)):
            if not rows["object_id"].is_sorted():
                rows = rows.sort("object_id")
            name = f"{step}-{number}"
            self.workspace.finish(name, {}, rows=rows)
            pieces.append({"name": name, "columns": rows.columns, **_summarise(rows["object_id"])})
            positions.append(io.release_positions(rows))
        placed = pl.concat(positions)
        facts = {"pieces": pieces, "unread": unread, "placed": placed.height, "log": log}
        self.workspace.finish(step, facts, positions=placed)

    def _gathered(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Join small batches, so that many small files do not become as many pieces."""
        waiting: list[pl.DataFrame] = []
        rows = 0
        for batch in batches:
            waiting.append(batch)
            rows += batch.height * (OBJECT_ROWS if self.of_features else 1)
            if 2 * rows >= self.piece_rows:
                yield pl.concat(waiting, how="diagonal_relaxed")
                waiting, rows = [], 0
        if rows:
            yield pl.concat(waiting, how="diagonal_relaxed")


def _summarise(ids: pl.Series) -> Facts:
    """How a piece's rows and its objects are spread over its sorted ids."""
    ids = ids.fill_null("")
    objects = ids.unique(maintain_order=True)
    steps = np.linspace(0, 1, _QUANTILES)
    return {
        "rows": len(ids),
        "objects": len(objects),
        "rows_at": ids.gather((steps * (len(ids) - 1)).astype(int)).to_list(),
        "objects_at": objects.gather((steps * (len(objects) - 1)).astype(int)).to_list(),
        "least_hashes": (objects.hash().bottom_k(_QUANTILES) / 2.0**64).to_list(),
    }


def _weighted_ids(pieces: Sequence[Facts]) -> tuple[pl.Series, np.ndarray]:
    """Sorted ids, and about how much of the input's weight lies up to each."""
    # With a file for each night, every piece has every object. The least hashes of them all
    # tell how many objects there really are.
    least = np.unique(np.concatenate([piece["least_hashes"] for piece in pieces]))[:_QUANTILES]
    distinct = len(least) if len(least) < _QUANTILES else (_QUANTILES - 1) / least[-1]
    object_weight = OBJECT_ROWS * min(1, distinct / sum(piece["objects"] for piece in pieces))
    marks = [
        {"id": piece[f"{unit}_at"], "weight": float(piece[unit] * weight)}
        for piece in pieces
        for unit, weight in (("rows", 1), ("objects", object_weight))
    ]
    ids, weights = pl.DataFrame(marks).explode("id").sort("id")
    return ids, np.cumsum(weights.to_numpy()) / _QUANTILES


def split(
    sources: list[io.Source],
    workspace: FolderWorkspace,
    workers: Workers,
    *,
    columns: Mapping[str, str] | None,
    of_features: bool,
) -> Split:
    """Spill the sources and choose the ranges, or take up the split of an interrupted job."""
    if not workspace.is_finished("split"):
        if not workspace.is_finished("readers"):  # a resumed job must group the files as before
            workspace.finish("readers", {"count": workers.slots})
        readers = workspace.facts("readers")["count"]
        by_pixel = is_object_catalogue(sources)
        groups = [[source] for source in sources] if by_pixel else _grouped(sources, readers)
        spiller = _Spiller(workspace, columns, of_features, PARTITION_ROWS)
        spills = _spill_all(spiller, groups, workers)
        pieces = [piece for spill in spills for piece in spill["pieces"]]
        if by_pixel and not any(spill["placed"] for spill in spills):
            ranges = list(chain.from_iterable(_ranges(spill["pieces"], 1) for spill in spills))
        else:
            ranges = _ranges(pieces, workers.slots)
        unread = {name: cause for spill in spills for name, cause in spill["unread"].items()}
        names = dict.fromkeys(name for piece in pieces for name in piece["columns"])
        workspace.finish("split", {"ranges": ranges, "unread": unread, "columns": list(names)})
    facts = workspace.facts("split")
    return Split([IdRange(*each) for each in facts["ranges"]], facts["unread"], facts["columns"])


def _spill_all(spiller: _Spiller, groups: list[list[io.Source]], workers: Workers) -> list[Facts]:
    workspace = spiller.workspace
    steps = [f"spill/read-{number}" for number in range(len(groups))]
    reads = {step: partial(spiller.read, step, g) for step, g in zip(steps, groups, strict=True)}
    in_files = all(source.path for group in groups for source in group)
    readers = workers if in_files else Workers()  # a table in memory is not sent over the network
    readers.complete("Reading", reads, workspace.is_finished)
    spills = [workspace.facts(step) for step in steps]
    for level, message in chain.from_iterable(spill.get("log", ()) for spill in spills):
        logging.getLogger("oddlight").log(level, "%s", message)
    if not any(spill["placed"] for spill in spills):
        return spills
    positions = pl.concat(workspace.scan(step, "positions") for step in steps).collect()
    workspace.finish("merged-ids", {}, ids=io.merged_ids(positions))
    renames = {
        f"{step}-merged": partial(spiller.rename, f"{step}-merged", spill)
        for step, spill in zip(steps, spills, strict=True)
    }
    workers.complete("Merging ids by position", renames, workspace.is_finished)
    return [workspace.facts(step) for step in renames]


def _grouped(sources: list[io.Source], readers: int) -> list[list[io.Source]]:
    """Neighbouring sources in tasks of like size, some for every reader.

    SNANA's PHOT file stays with its HEAD.
    """
    sources = sorted(sources, key=lambda source: source.name)
    sizes = np.array([max(source.size, READ_BYTES // _FILES_PER_TASK) for source in sources])
    tasks = math.ceil(sizes.sum() / READ_BYTES)
    tasks += -tasks % readers
    shares = ((sizes.cumsum() - sizes / 2) * tasks / sizes.sum()).astype(int)
    groups: list[list[io.Source]] = []
    current = -1
    for source, share in zip(sources, shares, strict=True):
        if not groups or (share > current and "_PHOT.FITS" not in source.name.upper()):
            groups.append([])
            current = share
        groups[-1].append(source)
    return groups


def _ranges(pieces: Sequence[Facts], workers: int) -> list[IdRange]:
    if not pieces:
        return []
    ids, below = _weighted_ids(pieces)
    count = math.ceil(below[-1] / PARTITION_ROWS)
    if workers > 1:
        worthwhile = math.ceil(below[-1] * _SMALLEST_SHARE / PARTITION_ROWS)
        count = max(count, min(_PARTITIONS_PER_WORKER * workers, worthwhile))
        count += -count % workers if count > workers else 0  # or some would idle in the last round
    cuts = ids.gather(np.searchsorted(below, np.arange(1, count) * below[-1] / count))
    edges = [None, *cuts.filter(cuts > ids[0]).unique(maintain_order=True), None]
    names = pl.Series([piece["name"] for piece in pieces])
    first, last = (pl.Series([piece["rows_at"][end] for piece in pieces]) for end in (0, -1))

    def overlapping(start: str | None, stop: str | None) -> list[str]:
        reaching = last >= (start or "")
        return names.filter(reaching if stop is None else reaching & (first < stop)).to_list()

    return [IdRange(overlapping(start, stop), start, stop) for start, stop in pairwise(edges)]


def is_object_catalogue(sources: list[io.Source]) -> bool:
    """Whether the sources are the pixels of one HATS catalogue that has a row for each object.

    No object is then in two pixels. In a catalogue of single detections, one on an edge is.
    """
    roots = {_hats_root(source.path) for source in sources}
    if len(roots) > 1 or None in roots:
        return False
    try:
        schema = pl.scan_parquet(sources[0].name, glob=False).collect_schema()
    except (OSError, pl.exceptions.PolarsError):
        return False
    return any(dtype.is_nested() for dtype in schema.values())


def _hats_root(path: Path | None) -> tuple[str, ...] | None:
    """The folder above `Norder=N/Dir=D/Npix=P.parquet`."""
    if path is None or not path.match("Norder=*/Dir=*/Npix=*"):
        return None
    return path.parts[:-3]
