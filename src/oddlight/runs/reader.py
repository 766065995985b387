"""Reading a run folder."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from oddlight.curves import LightCurves, among
from oddlight.errors import OddlightError
from oddlight.outputs import REPORT, STORES, VERDICTS
from oddlight.runs.candidates import choose_candidates, group_look_alikes
from oddlight.runs.cuts import Cuts
from oddlight.runs.store import FORMAT_VERSION, Store, collect
from oddlight.runs.verdicts import Verdicts, read_spreadsheet

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from oddlight.model import Model


class Run:
    """The results in a run folder. Tables are read when first used.

    Attributes
    ----------
    folder : Path
    info : dict
        The contents of `run.json`.
    verdicts : Verdicts
    """

    def __init__(self, folder: Path, info: dict[str, Any]) -> None:
        self.folder = folder
        self.info = info
        self.store = Store(folder / STORES / info["store"])
        self.verdicts = Verdicts(folder / VERDICTS)
        self._owners: pl.DataFrame | None = None
        self._parts: list[str] = []

    def __repr__(self) -> str:
        counts = self.info["counts"]
        return f"Run({str(self.folder)!r}, {counts['scored']} scored, {counts['flagged']} flagged)"

    def _repr_html_(self) -> str:
        from oddlight.runs.notebook import run_html

        return run_html(self)

    @property
    def report_path(self) -> Path:
        return self.folder / REPORT

    @cached_property
    def scores(self) -> pl.DataFrame:
        """One row per scored object, in order of rank."""
        return self._read("scores.parquet")

    @cached_property
    def explanations(self) -> pl.DataFrame:
        """The reasons for the high scores, each object's strongest first."""
        return self._read("explanations.parquet")

    @cached_property
    def skipped(self) -> pl.DataFrame:
        """The objects that could not be scored, and why."""
        return read_spreadsheet(self.folder / "skipped.csv")

    @cached_property
    def candidates(self) -> pl.DataFrame:
        """The rows of `scores` that are in `candidates.csv`, with `class_rank` and `like`."""
        chosen = choose_candidates(self.where(self.info["cuts"]))
        if not self.store.model_path.exists():  # the folder was copied without its data
            return group_look_alikes(chosen, chosen, None)
        return group_look_alikes(chosen, self.features(chosen["object_id"]), self.model)

    @cached_property
    def model(self) -> "Model":
        from oddlight.model import load_model

        return load_model(self.store.model_path)

    def where(self, cuts: str | Iterable[str]) -> pl.DataFrame:
        """The rows of `scores` that pass cuts on any feature or any column of the scores.

        Parameters
        ----------
        cuts : str or list of str
            Such as "0.2 < period < 1" or "branch = Transient".

        Raises
        ------
        OddlightError
            If a cut cannot be read, or names no column.
        """
        if not (parsed := Cuts.parse(cuts)):
            return self.scores
        return self.store.steadily(
            lambda: self.store.passing(self.scores, parsed, self._owners_of(None))
        )

    def features(self, ids: Iterable[str] | None = None) -> pl.DataFrame:
        """The features of the given objects, or of all, sorted by `object_id`."""
        return self._gather(["features"], ids)[0]

    def feature_batches(self, ids: Iterable[str] | None = None) -> Iterator[pl.DataFrame]:
        """The same features one part at a time, for runs that are larger than memory."""
        for piece in self.store.pieces("features", self._owners_of(ids)):
            yield collect(piece, self.store.root)

    def curves(self, ids: Iterable[str] | None = None) -> LightCurves | None:
        """The curves of the given objects, or of all. None when the input was a feature table."""
        points, objects = self._gather(["points", "objects"], ids)
        return None if objects.is_empty() else LightCurves(points, objects)

    def plot(
        self,
        ids: str | int | Iterable[str | int] | None = None,
        *,
        top: int | None = None,
        fold: bool | float | None = None,
        flux: bool | None = None,
        fit: bool = True,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw one object for a paper, or several as a sheet with their reasons.

        Parameters
        ----------
        ids : str or list of str, optional
            The objects to draw.
        top : int, optional
            Draw this many of the candidates, after any `ids`. With neither, it is 8.
        fold : bool or float, optional
            True folds at the measured period, and a number at that many days. By default only a
            sheet is folded, where the period is believable.
        flux : bool, optional
            Whether to draw fluxes, not magnitudes. By default, only for forced photometry and
            for negative differences.
        fit : bool, default True
            Whether to draw the fitted outburst or Fourier series.
        ax : matplotlib.axes.Axes, optional
            Axes of your own on which to draw one object.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        OddlightError
            If an id is not in the run, or the run has no light curves.
        """
        from oddlight.runs.figures.content import View
        from oddlight.runs.figures.objects import run_figures

        return next(run_figures(self, ids, top, View(fold, flux, fit), axes=ax))

    def _gather(self, tables: list[str], ids: Iterable[str] | None) -> list[pl.DataFrame]:
        wanted = list(ids) if isinstance(ids, Iterator) else ids  # it may be needed twice
        return self.store.steadily(
            lambda: [self.store.gather(table, self._owners_of(wanted)) for table in tables]
        )

    def _owners_of(self, ids: Iterable[str] | None) -> pl.DataFrame:
        if not self.store.root.exists():
            raise OddlightError(
                f"{self.store.root}: the run's features and curves are gone; "
                "a later run replaced them, or they were not copied with it"
            )
        parts = self.store.parts()
        if self._owners is None or parts != self._parts:  # a stream adds and merges parts
            self._owners, self._parts = self.store.owners(), parts
        if ids is None:
            return self._owners
        return self._owners.filter(among([ids] if isinstance(ids, str) else ids))

    def _read(self, name: str) -> pl.DataFrame:
        return collect(pl.scan_parquet(self.folder / name, glob=False), self.folder / name)


def open_run(folder: str | Path | Run) -> Run:
    """Open the folder that `find`, `demo` or `stream` wrote, even while it grows."""
    if isinstance(folder, Run):
        return folder
    path = Path(folder) / "run.json"
    try:
        info = json.loads(path.read_bytes())
        version = info["format_version"]
        if version > FORMAT_VERSION:
            raise OddlightError(f"{path}: format {version} needs a newer oddlight")
        return Run(path.parent, info)
    except (FileNotFoundError, NotADirectoryError):
        raise OddlightError(f"{folder}: not a run folder (it has no run.json)") from None
    except (ValueError, KeyError, TypeError) as error:
        raise OddlightError(f"{path}: is damaged, or was not written by oddlight") from error
