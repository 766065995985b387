"""Reviewing a run: verdicts, the order that they teach, and the search for similar objects."""

import threading
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import polars as pl

from oddlight.curves import among
from oddlight.errors import OddlightError
from oddlight.report.neighbours import nearest
from oddlight.reviewing.learner import LearnedOrder, Learner
from oddlight.runs import Run, open_run
from oddlight.runs.candidates import CLEAN
from oddlight.runs.similarity import SimilarityIndex
from oddlight.runs.verdicts import (
    EXPORT_HEADER,
    Entry,
    Verdicts,
    default_reviewer,
    without_apostrophes,
)

# A misclassified object is not what is sought, but its like are less surely dull.
_INTEREST = {"outlier": 1.0, "wrong class": 0.25, "nothing special": 0.0, "bogus": 0.0}


class Review:
    """A review of one run. It shares its verdicts with the browser and with other reviewers.

    Parameters
    ----------
    run : Run
    who : str, optional
        The name saved with each verdict; the login name by default.
    where : str or list of str, optional
        Cuts on the candidates; the run's own by default.
    """

    def __init__(
        self, run: Run, *, who: str | None = None, where: str | Iterable[str] | None = None
    ) -> None:
        self.run = run
        self.who = who or default_reviewer()
        self._where = run.info["cuts"] if where is None else where
        self._pool: pl.DataFrame | None = None
        self._prepared: tuple[SimilarityIndex, Learner] | None = None
        self._last_order: tuple[dict[str, str], LearnedOrder] | None = None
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
        """Give a verdict. It is on disk when this returns.

        Parameters
        ----------
        object_id : str
        verdict : {"outlier", "wrong class", "nothing special", "bogus"}
        note : str, optional
            By default your earlier note on this object is kept.
        who : str, optional
            The reviewer; by default the review's own.

        Raises
        ------
        OddlightError
            If the run did not score the object, or the verdict is none of the four.
        """
        self.run.verdicts.add(self.known(object_id), verdict, note=note, who=who or self.who)

    def undo(self, object_id: str | None = None, *, who: str | None = None) -> Entry | None:
        """Take back your last verdict or change of note.

        Parameters
        ----------
        object_id : str, optional
            Take back your last on this object, instead of your last of all.
        who : str, optional
            The reviewer; by default the review's own.

        Returns
        -------
        dict or None
            What was taken back, with the keys of `verdicts`; None if there was nothing.
        """
        return self.run.verdicts.undo(object_id, who=who or self.who)

    def loop(self, decide: Callable[[str], str | None], *, limit: int = 100) -> pl.DataFrame:
        """Ask a function about one object after another, learning from each answer.

        Parameters
        ----------
        decide : callable
            Takes an object's id, and returns a verdict, or None to end the loop.
        limit : int, default 100
            The most objects to ask about.

        Returns
        -------
        polars.DataFrame
            `verdicts`, as they stand at the end.
        """
        for _ in range(limit):
            if (object_id := self.next()) is None or (verdict := decide(object_id)) is None:
                break
            self.judge(object_id, verdict)
        return self.verdicts

    def similar(self, object_id: str, count: int = 10, *, normal: bool = False) -> pl.DataFrame:
        """Find the objects most like one, as `oddlight.similar` does.

        Parameters
        ----------
        object_id : str
        count : int, default 10
        normal : bool, default False
            Take only objects of its branch that have a p-value above 0.1 and are not set apart.

        Returns
        -------
        polars.DataFrame
            Their rows of the scores, with `distance`; nearest first.

        Raises
        ------
        OddlightError
            If the run did not score the object.
        """
        if count < 0:
            raise OddlightError(f"cannot list {count} similar objects")
        return nearest(self.index, [self.known(object_id)], count, normal=normal).drop("near")

    def export(self, path: str | Path) -> None:
        """Write the standing verdicts as CSV.

        Parameters
        ----------
        path : path
            A `.csv` file.

        Raises
        ------
        OddlightError
            If `path` exists and is anything but an export of this run's verdicts.
        """
        self.run.verdicts.export(path)

    def carry_over(self, source: str | Path | Run) -> int:
        """Add verdicts that were given elsewhere. Only a later one replaces a verdict here.

        Parameters
        ----------
        source : Run or path
            An earlier run, its `verdicts.jsonl`, or a table with `object_id` and `verdict`, and
            optionally `note`, `who` and `when`. Rows that name no reviewer become this review's.

        Returns
        -------
        int
            How many verdicts were new.

        Raises
        ------
        OddlightError
            If the source cannot be read. Nothing is added then.
        """
        table = _read_verdicts(source)
        try:
            return self.run.verdicts.merge(table, who=self.who)
        except OddlightError as error:
            raise OddlightError(f"{source}: {error}") from None

    def known(self, object_id: str) -> str:
        """The id as text. Refuses an object that the run did not score."""
        if not (self.run.scores["object_id"] == str(object_id)).any():
            raise OddlightError(f"{self.run.folder}: no scored object is called {object_id!r}")
        return str(object_id)

    @property
    def index(self) -> SimilarityIndex:
        """The search for similar objects, which loads the features on first use."""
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
        index, learner = self._prepare()
        with self._learning:
            if self._last_order is None or self._last_order[0] != verdicts:
                interest = np.array([_INTEREST[verdict] for verdict in verdicts.values()])
                rows = index.rows_of(list(verdicts))
                self._last_order = verdicts, learner.learn(rows, interest)
            return self._last_order[1].order(ranks.to_numpy().astype(np.int64) - 1)

    def _prepare(self) -> tuple[SimilarityIndex, Learner]:
        with self._preparing:
            if self._prepared is None:
                index = SimilarityIndex(self.run)
                # By rank, so that objects set apart as bad data do not pass for strange neighbours
                learner = Learner(index.space, -np.arange(len(index.space)))
                self._prepared = index, learner
            return self._prepared


def _read_verdicts(source: str | Path | Run) -> pl.DataFrame:
    if isinstance(source, Run) or Path(source).is_dir():
        return open_run(source).verdicts.table()
    if Path(source).is_file():
        with Path(source).open("rb") as file:
            start = file.read(100)
        if start.startswith(b'{"format_version"') or start.strip() in (b"", EXPORT_HEADER):
            return Verdicts(Path(source)).table()  # a log, with its undos; or an empty export
    from oddlight.io import read_table

    return without_apostrophes(read_table(source, numbers=False))
