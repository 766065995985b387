"""Batches of alerts, from raw rows to stored state, scores and queued messages."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from threading import Lock
from typing import Any

import polars as pl

from oddlight import io
from oddlight.curves import LightCurves, among
from oddlight.extraction import census
from oddlight.io.cleaning.points import NO_ID, distinct_rows
from oddlight.io.cleaning.raw import concat
from oddlight.io.surveys.stamps import keep_cutouts
from oddlight.parallel import map_slices
from oddlight.runs import Run
from oddlight.streaming.announcing import announce
from oddlight.streaming.feeds import CUTOUTS_FOLDER, AlertBatch, set_aside
from oddlight.streaming.growing import GrowingRun
from oddlight.streaming.scoring import ScoringPlan
from oddlight.streaming.state import History, State

_CATCH_UP_OBJECTS = 1000
_SLICE_OBJECTS = 240  # fewer do not pay for a thread's fixed costs
_CLOCK_QUANTILE = 0.9  # of a batch's dates, so that one wrong date does not move the stream's
_MJD_OF_UNIX_ZERO = 40_587

log = logging.getLogger("oddlight")


class AlertProcessor:
    """Keeps a stream's state and its run in step.

    The state is the truth. Each changed object is marked with its batch's number, and the note
    `saved` is the last batch that the run's files hold, so a restart rescores just the rest.

    Parameters
    ----------
    state : State
    run : GrowingRun
    plan : ScoringPlan
    budget : int or None
        The most candidate messages in a night.
    retain : float or None
        Days after its latest point at which an ordinary object is forgotten.
    completes : bool
        Whether to queue candidates for their histories to be completed.
    info : mapping
        Entries for `run.json`.
    """

    def __init__(
        self,
        state: State,
        run: GrowingRun,
        plan: ScoringPlan,
        *,
        budget: int | None,
        retain: float | None,
        completes: bool,
        info: Mapping[str, Any],
    ):
        self.state, self.run, self.plan = state, run, plan
        self._budget, self._retain, self._completes, self._info = budget, retain, completes, info
        self._batch: int = state.note("batch", 0)
        self._caught_up = False
        self._pruned_on: float | None = None
        self._bands_named: set[str] = set()
        if state.note("store") != run.store.root.name or not run.store.parts():
            with state.transaction():  # another model or other options, or the parts are gone
                state.set_note("store", run.store.root.name)
                state.set_note("saved", 0)

    def prime(self, rows: pl.DataFrame) -> None:
        """Add past light curves. An object enters the run only once it has had an alert."""
        with self.state.transaction():
            _, changed, merged = self._merge(rows)
            if in_run := self.state.alerted(changed):
                self._mark(merged.filter(among(in_run)))

    def catch_up(self) -> Iterator[Counter[str]]:
        """Score what the run's files lack, and yield the counts of each batch."""
        for ids in self.state.changed_since(self.state.note("saved", 0), _CATCH_UP_OBJECTS):
            with self.state.transaction():
                counts = self._score(ids, self._stored, AlertBatch())
                self.state.count("totals", counts)
            self.save()
            yield counts
        self._caught_up = True

    def take(self, batch: AlertBatch) -> Counter[str]:
        """Merge, rescore and store a batch in one transaction, and count what was done."""
        counts = Counter(
            alerts=batch.alerts, rejected=len(batch.rejected), completed=len(batch.completed)
        )
        if batch.rows is None and not counts.total():
            return counts
        set_aside(self.run.folder, batch.rejected)
        with self.state.transaction():
            if batch.rows is not None and batch.rows.height:
                new = batch.rows.drop_nulls("object_id")
                self.state.count("dropped", {NO_ID: batch.rows.height - new.height})
                ids = new["object_id"].unique(maintain_order=True).to_list()
                counts += self._score(ids, lambda few: self._absorb(new.filter(among(few))), batch)
            self.state.advance(batch.offsets)
            self.state.mark_completed(batch.completed)
            self.state.count("totals", counts)
        return counts

    def _absorb(self, new: pl.DataFrame) -> pl.DataFrame:
        """Store new rows, and give the whole histories of the objects that are due a score."""
        histories, changed, rows = self._merge(new)
        due = changed | (histories.keys() - self.state.alerted(histories))
        if len(due) < len(histories):
            rows = rows.filter(among(due))
        if due:
            self._mark(rows)
        return rows

    def _merge(self, new: pl.DataFrame) -> tuple[dict[str, History], set[str], pl.DataFrame]:
        """Store the merged histories. Gives them packed, the ids that changed, and their rows."""
        before = self.state.histories(new["object_id"].unique().drop_nulls())
        old = self.state.unpack(before)
        if "problem" in old.columns:  # why an object has no points is worked out anew
            old = old.filter(pl.col("problem").is_null())
        rows, dropped = distinct_rows(concat([old, new]))
        if "cutout_source" in rows.columns:  # only the latest alert's images are ever shown
            stamped = pl.when(pl.col("cutout_source").is_not_null()).then("mjd")
            is_latest = pl.col("mjd") == stamped.max().over("object_id")
            rows = rows.with_columns(pl.when(is_latest).then("cutout_source"))
        self.state.count("dropped", dropped)
        after = self.state.pack(rows)
        changed = {each for each in after if after[each] != before.get(each)}
        self.state.store({object_id: after[object_id] for object_id in changed})
        return after, changed, rows

    def _mark(self, rows: pl.DataFrame) -> None:
        latest = rows.group_by("object_id").agg(pl.col("mjd").max())
        self._batch += 1
        self.state.mark_alerted(dict(latest.iter_rows()), self._batch)
        self.state.set_note("batch", self._batch)
        if (date := latest["mjd"].quantile(_CLOCK_QUANTILE, "higher")) is not None:
            date = min(date, _MJD_OF_UNIX_ZERO + time.time() / 86_400)
            self.state.set_note("date", max(date, self.state.note("date", date)))

    def _stored(self, ids: Iterable[str]) -> pl.DataFrame:
        return self.state.unpack(self.state.histories(ids))

    def _score(
        self, ids: list[str], rows_of: Callable[[list[str]], pl.DataFrame], batch: AlertBatch
    ) -> Counter[str]:
        """Score and announce objects, whose raw rows `rows_of` takes from the state.

        Whole slices go to the threads, so that one's Python runs beside another's kernels.
        """
        turn = Lock()

        def work(start: int, stop: int) -> Counter[str]:
            with turn:
                rows = rows_of(ids[start:stop])
            if rows.is_empty():
                return Counter()
            curves = io.clean(rows)
            self.plan.score(self.run, curves)
            return census(curves)

        size = max(-(-len(ids) // max(len(ids) // _SLICE_OBJECTS, 1)), 1)
        with self.run.recording() as written:
            self._name_unused_bands(sum(map_slices(work, len(ids), size), Counter()))
        scores = written("scores")
        if scores.is_empty():
            return Counter()
        counts = Counter(scorings=scores.height, flagged=int(scores["flagged"].sum()))
        before = self.state.announced(scores["object_id"])
        notable = scores.filter(pl.col("flagged") | among(before)).sort("object_id")
        if notable.is_empty():
            return counts
        features, points, objects, reasons = (
            written(table, notable["object_id"])
            for table in ("features", "points", "objects", "explanations")
        )
        notable = self.plan.matched(notable, features, LightCurves(points, objects))
        candidates = self.plan.passing(notable, features)
        for alert in batch.pictured(candidates | before.keys()):
            keep_cutouts(self.run.folder / CUTOUTS_FOLDER, alert)
        if self._completes:
            self.state.want_completion(candidates)
        latest = dict(points.group_by("object_id").agg(pl.col("mjd").max()).iter_rows())
        return counts + announce(
            self.state, notable, reasons, latest,
            candidates=candidates, threshold=self.plan.threshold, budget=self._budget,
        )  # fmt: skip

    def _name_unused_bands(self, counts: Counter[str]) -> None:
        """Warn of a band when it first comes. `finish` counts its points over the whole run."""
        recipe = self.plan.model.recipe
        assert recipe is not None
        if new := recipe.unused_bands(counts).keys() - self._bands_named:
            self._bands_named |= new
            self.state.set_note("has_unused_bands", True)
            log.warning(
                "The model does not use points in band %s; --band takes one band as another.",
                ", ".join(sorted(new)),
            )

    def save(self) -> None:
        """Let the run save what it holds, if that is due."""
        self._note_saved(self.run.saved(wait=self.run.is_full))
        if self.run.is_full or self.run.is_due:
            # Half a run must not replace a whole one.
            self.run.save(*((self._batch, self._describe()) if self._caught_up else (None, None)))

    def _note_saved(self, batch: int | None) -> None:
        if batch is not None:
            self.state.set_note("saved", batch)

    def _publish(self, *, with_reasons: bool = False, **info: Any) -> Run:
        self._note_saved(self.run.saved(wait=True))
        run = self.run.finish(self._describe() | info, with_reasons=with_reasons)
        self._note_saved(self._batch)
        return run

    def prune(self, *, now: bool = False) -> None:
        """Apply the retention rule, if a day of alerts has passed since it was, or `now`."""
        if self._retain is None or (today := self.state.note("date")) is None:
            return
        if self._pruned_on is not None and today < self._pruned_on + (0 if now else 1):
            return
        self._pruned_on = today
        run = self._publish()
        keep = {*run.scores.filter("flagged")["object_id"], *run.verdicts.latest()}
        with self.state.transaction():
            count = self.state.forget(before=today - self._retain, today=today, keep=keep)
            self.state.count("totals", {"forgotten": count})
        # Whatever the state lacks, so that a crash before this line is made good the next time.
        listed = {*run.scores["object_id"], *run.skipped["object_id"]}
        if gone := listed - self.state.alerted(listed):
            self.run.remove_objects(gone)
            self._publish()
            log.info(f"Forgot {len(gone):,} object(s) with no point in {self._retain:g} days.")

    def finish(self, unread: Mapping[str, str]) -> Run | None:
        """Publish the run as it stands, with reasons for the top of its list.

        Returns None if there is nothing in it, or if it was stopped while catching up.
        """
        self._note_saved(self.run.saved(wait=True))
        if not (self._batch and self._caught_up):
            return None
        self.prune(now=True)
        self.run.flush()  # the bands are counted in what is stored
        return self._publish(with_reasons=True, unread=unread, unused_bands=self._unused_bands())

    def _unused_bands(self) -> dict[str, int]:
        recipe, store = self.plan.model.recipe, self.run.store
        assert recipe is not None
        if not self.state.note("has_unused_bands"):
            return {}
        counts: Counter[str] = Counter()
        for owners in store.owners().partition_by("part"):
            if (objects := store.gather("objects", owners)).height:
                counts += census(LightCurves(store.gather("points", owners), objects))
        for note in recipe.band_notes(counts):
            log.warning(note)
        return recipe.unused_bands(counts)

    def _describe(self) -> dict[str, Any]:
        notes = {"dropped": self.state.note("dropped", {}), "stream": self.state.note("totals", {})}
        return {**self._info, **notes, "unread": {}}
