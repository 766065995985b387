"""One batch of alerts, from raw rows to stored state and queued messages."""

import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from threading import Lock
from typing import Any

import polars as pl

from oddlight import io
from oddlight.curves import LightCurves, among
from oddlight.errors import OddlightError
from oddlight.execution.scoring import EXPLAIN_TOP, score_curves
from oddlight.explain import Assessment
from oddlight.files import replacing
from oddlight.io.cleaning.points import NO_ID, distinct_rows
from oddlight.io.cleaning.raw import concat
from oddlight.model import Model
from oddlight.parallel import map_slices
from oddlight.runs import Run
from oddlight.streaming.announcing import announce
from oddlight.streaming.feeds import Batch, Rejected, append_lines
from oddlight.streaming.growing import GrowingRun
from oddlight.streaming.state import State

REJECTED_FOLDER = "rejected"
_CATCH_UP_OBJECTS = 1000
_SLICE_OBJECTS = 240

log = logging.getLogger("oddlight")


class Scorer:
    """Keeps the state and the run in step.

    The state is the truth. Each changed object is marked with its batch's number, and the note
    `saved` is the last batch that the run's files hold, so a restart rescores just the rest.
    """

    def __init__(
        self,
        state: State,
        run: GrowingRun,
        model: Model,
        *,
        catalog: pl.DataFrame | None,
        threshold: float,
        budget: int | None,
        info: Mapping[str, Any],
    ):
        self.state, self.run, self.model = state, run, model
        self.catalog, self.threshold, self.budget, self.info = catalog, threshold, budget, info
        self.batch: int = state.note("batch", 0)
        self.caught_up = False
        if state.note("store") != run.store.root.name or not run.store.parts():
            with state.transaction():  # another model or other options, or the parts are gone
                state.set_note("store", run.store.root.name)
                state.set_note("saved", 0)

    def prime(self, rows: pl.DataFrame) -> None:
        """Add past light curves. An object enters the run only once it has had an alert."""
        with self.state.transaction():
            histories, changed, _ = self._merge(rows)
            self.state.store({object_id: histories[object_id] for object_id in changed})
            if in_run := self.state.alerted(changed):
                self._mark(in_run)

    def catch_up(self) -> Iterable[Counter[str]]:
        """Score what the run's files lack, a batch at a time."""
        for ids in self.state.changed_since(self.state.note("saved", 0), _CATCH_UP_OBJECTS):
            with self.state.transaction():
                counts = self._score(ids, self._stored)
                self._count("totals", counts)
            self.save()
            yield counts
        self.caught_up = True

    def take(self, batch: Batch) -> Counter[str]:
        """Merge, rescore and store a batch in one transaction."""
        counts = Counter(alerts=batch.alerts, rejected=len(batch.rejected))
        if batch.rows is None and not batch.rejected:
            return counts
        self._set_aside(batch.rejected)
        with self.state.transaction():
            if batch.rows is not None and batch.rows.height:
                counts += self._take_rows(batch.rows)
            self.state.advance(batch.offsets)
            self._count("totals", counts)
        return counts

    def _take_rows(self, new: pl.DataFrame) -> Counter[str]:
        new, nameless = new.drop_nulls("object_id"), new["object_id"].null_count()
        self._count("dropped", Counter({NO_ID: nameless}))
        ids = new["object_id"].unique(maintain_order=True).to_list()
        return self._score(ids, lambda some: self._absorb(new.filter(among(some))))

    def _absorb(self, new: pl.DataFrame) -> pl.DataFrame:
        """Store new rows, and give the whole histories of the objects that are due a score."""
        histories, changed, rows = self._merge(new)
        self.state.store({object_id: histories[object_id] for object_id in changed})
        due = changed | (histories.keys() - self.state.alerted(histories))
        if due:
            self._mark(due)
        return rows if len(due) == len(histories) else rows.filter(among(due))

    def _merge(self, new: pl.DataFrame) -> tuple[dict[str, bytes], set[str], pl.DataFrame]:
        """The objects' merged histories: packed, the ids of those that changed, and as rows."""
        before = self.state.histories(new["object_id"].unique().drop_nulls())
        old = self.state.unpack(before)
        if "problem" in old.columns:  # an object's excuse for having no points is made anew
            old = old.filter(pl.col("problem").is_null())
        rows, dropped = distinct_rows(concat([old, new]))
        if "cutout_source" in rows.columns:  # only the latest alert's images are ever shown
            stamped = pl.col("mjd").filter(pl.col("cutout_source").is_not_null())
            is_latest = pl.col("mjd") == stamped.max().over("object_id")
            rows = rows.with_columns(pl.when(is_latest).then("cutout_source"))
        self._count("dropped", dropped)
        after = self.state.pack(rows)
        return after, {each for each in after if after[each] != before.get(each)}, rows

    def _mark(self, ids: Iterable[str]) -> None:
        self.batch += 1
        self.state.mark_alerted(ids, self.batch)
        self.state.set_note("batch", self.batch)

    def _count(self, note: str, counts: Counter[str]) -> None:
        self.state.set_note(note, Counter(self.state.note(note, {})) + counts)

    def _stored(self, ids: Iterable[str]) -> pl.DataFrame:
        return self.state.unpack(self.state.histories(ids))

    def _score(self, ids: list[str], rows_of: Callable[[list[str]], pl.DataFrame]) -> Counter[str]:
        """Score and announce objects, whose raw rows `rows_of` takes from the state.

        Whole slices go to the threads, so that one's Python runs beside another's kernels.
        """
        turn = Lock()
        latest: dict[str, float] = {}

        def work(start: int, stop: int) -> list[Assessment]:
            with turn:
                rows = rows_of(ids[start:stop])
            if rows.is_empty():
                return []
            curves = io.clean(rows)
            latest.update(curves.points.group_by("object_id").agg(pl.col("mjd").max()).iter_rows())
            return self._assess(curves)

        slices = max(len(ids) // _SLICE_OBJECTS, 1)
        size = max(-(-len(ids) // slices), 1)
        found = [each for some in map_slices(work, len(ids), size) for each in some]
        if not found:
            return Counter()
        scores = pl.concat((each.scores for each in found), how="diagonal_relaxed")
        reasons = pl.concat((each.explanations for each in found), how="diagonal_relaxed")
        counts = Counter(scorings=scores.height, flagged=int(scores["flagged"].sum()))
        whole = Assessment(scores, reasons)
        return counts + announce(
            self.state, whole, latest, threshold=self.threshold, budget=self.budget
        )

    def _assess(self, curves: LightCurves) -> list[Assessment]:
        """Score, and single out any object that fails, as it would fail at every restart."""
        try:
            assessment = score_curves(
                self.run, "", self.model, curves,
                catalog=self.catalog, threshold=self.threshold, explain_top=0,
            )  # fmt: skip
            return [] if assessment is None else [assessment]
        except (OddlightError, OSError, MemoryError):
            raise
        except Exception as error:
            detail = str(error).partition("\n")[0]
            reason = f"could not be scored ({type(error).__name__}: {detail})"
        if len(curves) > 1:
            halves = curves.ids[: len(curves) // 2], curves.ids[len(curves) // 2 :]
            return [each for ids in halves for each in self._assess(curves.select(ids))]
        log.warning("%s: %s", ", ".join(curves.ids), reason)
        failed = curves.ids.to_frame().with_columns(reason=pl.lit(reason))
        skipped = pl.concat([curves.skipped, failed])
        self.run.write_part(
            "", assessment=None, features=curves.ids.clear().to_frame(), skipped=skipped
        )
        return []

    def _set_aside(self, rejected: Sequence[Rejected]) -> None:
        if not rejected:
            return
        folder = self.run.folder / REJECTED_FOLDER
        folder.mkdir(exist_ok=True)
        for origin, _, content in rejected:
            if content is not None:
                with replacing(folder / f"{origin}.avro") as scratch, scratch.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
        lines = [json.dumps({"origin": each.origin, "reason": each.reason}) for each in rejected]
        append_lines(folder.with_suffix(".jsonl"), lines)
        log.warning("Set aside %d, such as %s: %s", len(rejected), *rejected[0][:2])

    def save(self) -> None:
        """Let the run save what it holds, if that is due."""
        self._note_saved(self.run.saved(wait=self.run.is_full))
        if self.run.is_full or self.run.is_due:
            # Half a run must not replace a whole one.
            self.run.save(*((self.batch, self._describe()) if self.caught_up else (None, None)))

    def _note_saved(self, batch: int | None) -> None:
        if batch is not None:
            self.state.set_note("saved", batch)

    def finish(self, unread: Mapping[str, str]) -> Run | None:
        """Publish the run as it stands, with reasons for the top of its list."""
        self._note_saved(self.run.saved(wait=True))
        if not (self.batch and self.caught_up):
            return None
        run = self.run.finish(self._describe() | {"unread": unread})
        self._note_saved(self.batch)
        top = run.scores.head(EXPLAIN_TOP).join(run.explanations, "object_id", "anti")
        if top.height:
            score_curves(
                self.run, "", self.model, io.clean(self._stored(top["object_id"])),
                catalog=self.catalog, threshold=self.threshold,
            )  # fmt: skip
            run = self.run.finish(self._describe() | {"unread": unread})
        return run

    def _describe(self) -> dict[str, Any]:
        notes = {"dropped": self.state.note("dropped", {}), "stream": self.state.note("totals", {})}
        return {**self.info, **notes, "unread": {}}
