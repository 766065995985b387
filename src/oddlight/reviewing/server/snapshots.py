"""Following a run folder, which a stream may add to and a new search may replace."""

import hashlib
import logging
import os
import threading
import time
from functools import cached_property
from typing import Any

from oddlight.errors import OddlightError
from oddlight.report.neighbours import map_columns, mapped
from oddlight.report.overview import overview
from oddlight.report.rows import RowMaker
from oddlight.reviewing.server.listing import Listing
from oddlight.reviewing.session import Review
from oddlight.runs import Run, open_run

# A snapshot loads every object's features, so a large stream is taken up less often.
_LEAST_SECONDS = 4.0
_OBJECTS_PER_SECOND = 4_000


class Snapshot:
    """One published state of the run, and what the server derives from it."""

    def __init__(self, run: Run, who: str | None) -> None:
        self.run = run
        self.review = Review(run, who=who)
        self.make_rows = RowMaker(run)
        self.listing = Listing(self.review, self.make_rows)
        self.overview = overview(run, self.make_rows, self.listing.passing(run.info["cuts"])) | {
            "reviewer": who,
            "folder": hashlib.sha256(os.fsencode(run.folder.resolve())).hexdigest()[:16],
            "store": run.store.root.name,
        }
        self.taken = time.monotonic()
        threading.Thread(target=self._warm_up, daemon=True).start()

    @cached_property
    def map(self) -> dict[str, list[Any]]:
        """The map's columns."""
        return map_columns(self.review.index, mapped(self.run.scores))

    def _warm_up(self) -> None:
        """Load the features while the reviewer looks at the first object."""
        try:
            _ = self.review.index
        except (OddlightError, OSError) as error:
            logging.getLogger("oddlight").warning("%s", error)


class RunFollower:
    """Gives the snapshot in use: of a new run at once, and of a growing one every so often."""

    def __init__(self, run: Run, who: str | None) -> None:
        self._snapshot, self._who, self._lock = Snapshot(run, who), who, threading.Lock()

    def __call__(self, *, refresh: bool = False) -> Snapshot:
        """The snapshot; with `refresh`, of the run as it is now."""
        run = self._snapshot.run
        urgent = refresh or not run.store.root.exists()
        pause = max(_LEAST_SECONDS, run.info["counts"]["scored"] / _OBJECTS_PER_SECOND)
        due = time.monotonic() > self._snapshot.taken + pause
        if (urgent or due) and self._lock.acquire(blocking=urgent):
            try:
                if (now := open_run(run.folder)).info != self._snapshot.run.info:
                    self._snapshot = Snapshot(now, self._who)
            finally:
                self._lock.release()
        return self._snapshot
