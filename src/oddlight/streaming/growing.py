"""A run folder that grows: many small batches become few parts, off the scoring thread."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from oddlight.curves import LightCurves, among
from oddlight.explain import Assessment, explained, reasons
from oddlight.outputs import REPORT, is_our_page
from oddlight.runs import Run, RunWriter
from oddlight.runs.store import TABLES
from oddlight.runs.writer import SCORES
from oddlight.streaming.scoring import ScoringPlan

SAVE_EVERY = 5.0  # seconds, or longer if saving would take more than its share of the time
SAVING_SHARE = 0.1
MAX_HELD_POINTS = 500_000
MERGE_AT = 6  # parts of like size
MAX_MERGED_BYTES = 24 << 20
_LISTINGS = ("scores", "skipped")  # every object of a part is in one of these tables

Tables = dict[str, pl.DataFrame]


class GrowingRun(RunWriter):
    """Holds the parts that it is given, and saves them together now and then.

    Parameters
    ----------
    folder : Path
    plan : ScoringPlan
        Parts that were stored under an equal plan are carried on with.
    """

    def __init__(self, folder: Path, plan: ScoringPlan):
        super().__init__(folder, key=plan.key(), kind="stream")
        self.scores_schema = pl.Schema({**SCORES, **plan.cut_columns})
        self._plan = plan
        self._held: list[Tables] = []
        self._due = 0.0
        self._pool = ThreadPoolExecutor(1)
        self._saving: Future[int | None] | None = None

    def write_part(
        self,
        name: str,
        *,
        assessment: Assessment | None,
        features: pl.DataFrame | None,
        curves: LightCurves | None = None,
        skipped: pl.DataFrame | None = None,
    ) -> None:
        """Hold some objects' results until the next `save`. `name` is not used."""
        tables = {"features": features, "skipped": skipped}
        if curves is not None:
            tables |= {"points": curves.points, "objects": curves.objects}
        if assessment is not None:
            tables |= {"scores": assessment.scores, "explanations": assessment.explanations}
        self._held.append({table: rows for table, rows in tables.items() if rows is not None})

    @contextmanager
    def recording(self) -> Iterator[Callable[..., pl.DataFrame]]:
        """Yield `rows(table, ids=None)`, which gives what the block wrote, sorted by object."""
        start, parts = len(self._held), list[Tables]()

        def rows(table: str, ids: pl.Series | None = None) -> pl.DataFrame:
            pieces = [pl.DataFrame(schema={"object_id": pl.String})]
            pieces += [tables[table] for tables in parts if table in tables]
            whole = pl.concat(pieces, how="diagonal_relaxed")
            chosen = whole if ids is None else whole.filter(among(ids))
            return chosen.sort("object_id", maintain_order=True)

        yield rows
        parts += self._held[start:]

    def saved(self, *, wait: bool = False) -> int | None:
        """The last batch that a finished save holds, once. Raises if that save failed."""
        if self._saving is None or not (wait or self._saving.done()):
            return None
        saving, self._saving = self._saving, None
        return saving.result()

    @property
    def is_full(self) -> bool:
        """Whether it holds so much that the stream should wait for a save."""
        return sum(len(tables.get("points", ())) for tables in self._held) > MAX_HELD_POINTS

    @property
    def is_due(self) -> bool:
        """Whether a save should start now."""
        return bool(self._held) and self._saving is None and time.monotonic() >= self._due

    def save(self, batch: int | None, info: Mapping[str, Any] | None) -> None:
        """Start storing what is held, up to `batch`; with `info`, rank and publish the run too."""
        held, self._held = self._held, []
        if time.monotonic() < self._due:
            info = None

        def work() -> int | None:
            start = time.monotonic()
            self._write(_latest(held))
            if info is not None:
                self._compact()
                self._publish(info)
                pause = max(SAVE_EVERY, (time.monotonic() - start) / SAVING_SHARE)
                self._due = time.monotonic() + pause
            return batch

        self._saving = self._pool.submit(work)

    def flush(self) -> None:
        """Store what is held, on this thread. No save may be under way."""
        held, self._held = self._held, []
        self._write(_latest(held))

    def finish(self, info: Mapping[str, Any], *, with_reasons: bool = False) -> Run:
        """Store what is held and publish, on this thread; `with_reasons` for every candidate."""
        self.flush()
        return self._publish(info, with_reasons=with_reasons)

    def remove_objects(self, ids: Collection[str]) -> None:
        """Rewrite the stored parts without these objects. No save may be under way."""
        store, gone = self.store, among(ids)
        staying = store.owners().filter(~gone).with_columns(pl.col("part").cast(pl.String))
        for part in store.parts():  # the oldest first, so that no superseded row comes back
            listed = (store.scan(table, part).select("object_id") for table in _LISTINGS)
            if pl.concat(listed).filter(gone).head(1).collect().height:
                if (moving := staying.filter(part=part)).height:
                    self._write({table: store.gather(table, moving) for table in TABLES})
                self.remove_parts([part])

    def close(self) -> None:
        """Wait for any save to end."""
        self._pool.shutdown()

    def _publish(self, info: Mapping[str, Any], *, with_reasons: bool = False) -> Run:
        if is_our_page(self.folder / REPORT):
            (self.folder / REPORT).unlink()  # it would be out of date
        plan = self._plan
        return self.publish(
            info,
            cuts=plan.cuts,
            explained=explained(plan.threshold),
            model=plan.model,
            known=plan.known,
            explain=partial(reasons, plan.model) if with_reasons else None,
        )

    def _write(self, tables: Tables) -> None:
        if not tables:
            return
        parts = self.store.parts()
        name = f"{int(parts[-1]) + 1 if parts else 0:012d}"
        present = {table: rows for table, rows in tables.items() if rows.width > 1}
        assessment = curves = None
        if "scores" in present:
            explanations = tables.get("explanations", present["scores"].select("object_id").clear())
            assessment = Assessment(present["scores"], explanations)
        if "points" in present:
            curves = LightCurves(present["points"], tables["objects"])
        super().write_part(
            name,
            assessment=assessment,
            features=present.get("features"),
            curves=curves,
            skipped=present.get("skipped"),
        )
        # The state is about to record that these objects need no rescoring after a crash.
        for path in filter(Path.exists, (self.store.path(table, name) for table in TABLES)):
            with path.open("r+b") as file:
                os.fsync(file.fileno())

    def _compact(self) -> None:
        """Remove parts that are wholly superseded, and merge some of the others into a new one.

        A merged part is removed only on the next round, so a reader that has it open can finish.
        """
        store, owners = self.store, self.store.owners()
        live = dict(owners["part"].cast(pl.String).value_counts().iter_rows())
        self.remove_parts([part for part in store.parts()[:-1] if part not in live])
        tiers: dict[int, list[str]] = defaultdict(list)
        sizes, stale = {}, []
        for part in sorted(live):
            total = sum(
                store.scan(table, part).select(pl.len()).collect().item() for table in _LISTINGS
            )
            paths = filter(Path.exists, (store.path(table, part) for table in TABLES))
            sizes[part] = sum(path.stat().st_size for path in paths) * live[part] / total
            if live[part] < total / 3:
                stale.append(part)
            elif sizes[part] < MAX_MERGED_BYTES / 2:
                tiers[int(math.log(sizes[part] + 1, MERGE_AT))].append(part)
        chosen, size = [], 0.0
        for part in (
            *stale,
            *(p for tier in tiers.values() if len(tier) >= MERGE_AT for p in tier),
        ):
            if size < MAX_MERGED_BYTES:
                chosen.append(part)
                size += sizes[part]
        if chosen:
            moving = owners.filter(pl.col("part").cast(pl.String).is_in(chosen))
            self._write({table: store.gather(table, moving) for table in TABLES})


def _latest(batches: list[Tables]) -> Tables:
    """The batches' tables as one, each object's rows taken from the last batch that has it."""
    pieces: dict[str, list[pl.DataFrame]] = defaultdict(list)
    newer: set[str] = set()
    for tables in reversed(batches):
        ids = {each for name in ("features", "skipped") for each in tables[name]["object_id"]}
        superseded = among(ids & newer)
        for name, rows in tables.items():
            pieces[name].append(rows if ids.isdisjoint(newer) else rows.filter(~superseded))
        newer |= ids
    return {name: pl.concat(rows, how="diagonal_relaxed") for name, rows in pieces.items()}
