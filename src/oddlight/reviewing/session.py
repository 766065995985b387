"""Reviewing a run: verdicts, the order that they teach, and the search for similar objects."""

import threading
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import polars as pl

from oddlight.curves import among
from oddlight.errors import OddlightError
from oddlight.report.population import Population
from oddlight.reviewing.learner import Learner, Lesson
from oddlight.runs import Run, open_run
from oddlight.runs.candidates import CLEAN
from oddlight.runs.verdicts import Entry, default_reviewer, without_apostrophes

# A misclassified object is not what is sought, but its like are less surely dull.
_INTEREST = {"outlier": 1.0, "wrong class": 0.25, "nothing special": 0.0, "bogus": 0.0}


class Review:
    """A review of one run. It shares its verdicts with the browser and with other reviewers."""

    def __init__(
        self, run: Run, *, who: str | None = None, where: str | Iterable[str] | None = None
    ) -> None:
        self.run = run
        self.who = who or default_reviewer()
        self._where = run.info["cuts"] if where is None else where
        self._pool: pl.DataFrame | None = None
        self._prepared: tuple[Population, Learner] | None = None
        self._last_lesson: tuple[dict[str, str], Lesson] | None = None
        self._preparing, self._learning = threading.Lock(), threading.Lock()

    def __repr__(self) -> str:
        return f"Review({str(self.run.folder)!r}, {len(self.run.verdicts)} verdicts)"

    @property
    def verdicts(self) -> pl.DataFrame:
        """Everyone's standing verdicts: `object_id`, `verdict`, `note`, `who`, `when`."""
        return self.run.verdicts.table()

    def ranking(self) -> pl.DataFrame:
        """The candidates that nobody has judged yet, in the order learned from the verdicts."""
        if self._pool is None:
            self._pool = self.run.where(self._where).filter(CLEAN)
        waiting = self._pool.filter(~among(self.run.verdicts.latest()))
        return waiting[self.learned_order(waiting["rank"])]

    def next(self) -> str | None:
        """The id of the object to look at next, or None when all are judged."""
        ids = self.ranking()["object_id"]
        return ids[0] if len(ids) else None

    def judge(
        self, object_id: str, verdict: str, *, note: str | None = None, who: str | None = None
    ) -> None:
        """Give a verdict: "outlier", "wrong class", "nothing special" or "bogus"."""
        self.run.verdicts.add(self.known(object_id), verdict, note=note, who=who or self.who)

    def undo(self, object_id: str | None = None, *, who: str | None = None) -> Entry | None:
        """Take back your last verdict, or your last on `object_id`, and return it."""
        return self.run.verdicts.undo(object_id, who=who or self.who)

    def loop(self, decide: Callable[[str], str | None], *, limit: int = 100) -> pl.DataFrame:
        """Ask `decide(object_id)` about up to `limit` objects, learning from each answer.

        An answer of None ends the loop. Returns `verdicts`.
        """
        for _ in range(limit):
            if (object_id := self.next()) is None or (verdict := decide(object_id)) is None:
                break
            self.judge(object_id, verdict)
        return self.verdicts

    def similar(self, object_id: str, count: int = 10, *, normal: bool = False) -> pl.DataFrame:
        """The scores and `distance` of the most similar objects, or of the nearest normal ones."""
        if count < 0:
            raise OddlightError(f"cannot list {count} similar objects")
        return self.population.nearest([self.known(object_id)], count, normal=normal).drop("near")

    def export(self, path: str | Path) -> None:
        """Write the verdicts as CSV."""
        self.run.verdicts.export(path)

    def carry_over(self, source: str | Path | Run) -> int:
        """Add the verdicts of an earlier run's folder or exported CSV; returns how many are new."""
        if isinstance(source, Run) or Path(source).is_dir():
            return self.run.verdicts.merge(open_run(source).verdicts.table())
        from oddlight.io import read_table

        table = without_apostrophes(read_table(source, numbers=False))
        try:
            return self.run.verdicts.merge(table)
        except OddlightError as error:
            raise OddlightError(f"{source}: {error}") from None

    def known(self, object_id: str) -> str:
        """The id as text. Refuses an object that the run did not score."""
        if not (self.run.scores["object_id"] == str(object_id)).any():
            raise OddlightError(f"{self.run.folder}: no scored object is called {object_id!r}")
        return str(object_id)

    @property
    def population(self) -> Population:
        return self._prepare()[0]

    def teaching_verdicts(self) -> dict[str, str]:
        """The latest verdict on each object that is in this run."""
        latest = self.run.verdicts.latest()
        here = set(self.run.scores.filter(among(latest))["object_id"])
        return {object_id: verdict for object_id, verdict in latest.items() if object_id in here}

    def learned_order(self, ranks: pl.Series) -> np.ndarray:
        """The positions in `ranks`, which are fixed ranks, from most to least promising."""
        if not (verdicts := self.teaching_verdicts()):
            return np.arange(len(ranks))
        population, learner = self._prepare()
        with self._learning:
            if self._last_lesson is None or self._last_lesson[0] != verdicts:
                interest = np.array([_INTEREST[verdict] for verdict in verdicts.values()])
                rows = population.rows_of(list(verdicts))
                self._last_lesson = verdicts, learner.learn(rows, interest)
            return self._last_lesson[1].order(ranks.to_numpy().astype(np.int64) - 1)

    def _prepare(self) -> tuple[Population, Learner]:
        with self._preparing:
            if self._prepared is None:
                population = Population(self.run)
                # By rank, so that objects set apart as bad data do not pass for strange company
                learner = Learner(population.space, -np.arange(len(population.space)))
                self._prepared = population, learner
            return self._prepared


def review(
    run: Run | str | Path, *, who: str | None = None, where: str | Iterable[str] | None = None
) -> Review:
    """Review a run from Python, as `oddlight review` does in the browser.

    Parameters
    ----------
    run : Run or path
        What `find` returned, or its folder.
    who : str, optional
        The name saved with each verdict; your login name by default.
    where : str or list of str, optional
        Cuts on the candidates, such as "0.2 < period < 1"; the run's own by default.

    Examples
    --------
    >>> import oddlight
    >>> from oddlight.simulate import simulate
    >>> session = review(oddlight.find(simulate(60).curves, report=False), who="ana")
    >>> session.judge(session.next(), "outlier", note="double peak")
    >>> session.verdicts["verdict", "note", "who"].rows()
    [('outlier', 'double peak', 'ana')]
    """
    return Review(open_run(run), who=who, where=where)
