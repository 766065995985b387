"""The one loader: from a verb's inputs and options to partitions that are ready to measure."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from oddlight import io
from oddlight.context.catalog import load_catalog
from oddlight.curves import LightCurves, among
from oddlight.errors import OddlightError
from oddlight.execution.claims import work_folder
from oddlight.execution.measuring import Measurer, SideTable, require_measured
from oddlight.execution.options import Options
from oddlight.execution.partitions import Part, Partitions, open_partitions
from oddlight.execution.workers import open_workers
from oddlight.execution.workspace import digest
from oddlight.extraction import Recipe
from oddlight.model import Model
from oddlight.outputs import ResultFolder, paths_among, refuse_inputs

log = logging.getLogger("oddlight")


@dataclass(frozen=True)
class LoadedInput:
    """Cleaned input, and how it is to be measured.

    Attributes
    ----------
    parts
        The partitions, with the input's `name`, `census`, `dropped` rows and `unread` files.
    catalog
        The user's catalogue, whole.
    work
        A folder for the job's own resumable steps.
    """

    parts: Partitions
    measurer: Measurer
    catalog: pl.DataFrame | None
    work: Path

    @property
    def recipe(self) -> Recipe | None:
        """None if the input is a feature table."""
        return self.measurer.recipe

    def measure(
        self, only: Iterable[str] | None = None, *, may_be_empty: bool = False
    ) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        """The features of all objects or `only` some, and the objects skipped, with reasons."""
        ids = None if only is None else pl.DataFrame(pl.Series("object_id", only, pl.String))
        stage = f"features-{digest(self.measurer.key, ids)}"
        chosen = None if ids is None else SideTable.store(ids, self.parts)
        self.parts.run_stage("Measuring", stage, partial(_measure, self.measurer, chosen))
        table, skipped = self.parts.scan("features", stage), self.parts.scan("skipped", stage)
        if ids is None and not may_be_empty:
            require_measured(table.head(1).collect().height, skipped, self.parts.name)
        return table, skipped.sort("object_id")

    def curves(self, ids: Iterable[str]) -> LightCurves | None:
        """Some objects' light curves. None if the input is a feature table."""
        if self.parts.of_features:
            return None
        wanted = among(ids)
        points, objects = (self.parts.scan(name).filter(wanted) for name in ("points", "objects"))
        return LightCurves(points.collect(), objects.collect())


@contextmanager
def load(
    inputs: Any,
    options: Options,
    output: ResultFolder | Path | None = None,
    *,
    writes: Iterable[str] = (),
    reads: Iterable[Any] = (),
    replaces: Callable[[Path], bool] | None = None,
    model: Model | None = None,
    may_be_empty: bool = False,
) -> Iterator[LoadedInput]:
    """Claim the output, start the workers, and read and clean the input.

    If the block fails, its finished steps stay for the next try.

    Parameters
    ----------
    output
        The job's folder or file. It is refused, before any work, if writing there would destroy
        an input or something that oddlight did not write.
    writes
        The files that the job writes in its folder, as globs.
    reads
        Its other arguments that may be paths, such as labels.
    replaces
        Whether an existing output file is of the kind that the job may replace.
    model
        A trained model, whose recipe is used in place of one chosen for the input.
    """
    sources = io.expand(inputs)
    read = [source.path for source in sources if source.path] + paths_among(options.catalog, *reads)
    if isinstance(output, ResultFolder):
        output.check(writes, read)
    elif output is not None:
        refuse_inputs([output], read)
        if replaces and output.is_file() and output.stat().st_size and not replaces(output):
            raise OddlightError(f"{output}: exists, and oddlight did not write it; choose another")
    elif options.scheduler not in (None, "local"):
        raise OddlightError("work on a cluster needs an output path that every worker can reach")
    if options.scheduler is not None:  # workers have working folders of their own
        sources = [replace(s, path=s.path and s.path.absolute()) for s in sources]
    catalog = None
    if options.catalog is not None:
        catalog = load_catalog(options.catalog, learned=model.columns if model else ())

    with (
        work_folder(output) as work,
        open_workers(
            options.scheduler, options.threads, own_code=bool(options.extra_features)
        ) as workers,
    ):
        parts = open_partitions(sources, work / "steps", workers, columns=options.columns)
        if not (may_be_empty and all(source.is_empty_table for source in sources)):
            io.require_objects(
                parts.census["objects"],
                unread=parts.unread,
                dropped=parts.dropped,
                name=sources[0].name,
            )
        shared = None if catalog is None else SideTable.share(catalog, parts, "catalogue")
        measurer = Measurer(_recipe(parts, options, model), shared)
        for note in measurer.recipe.band_notes(parts.census) if measurer.recipe else ():
            log.warning(note)
        yield LoadedInput(parts, measurer, catalog, work / "job")


def _recipe(parts: Partitions, options: Options, model: Model | None) -> Recipe | None:
    """One recipe for the whole input, so that no partition decides for itself."""
    if parts.of_features:
        options.refuse_for_features(parts.name)
        return None
    if model is not None:
        try:
            model.check_census(parts.census)
        except OddlightError as error:
            raise OddlightError(f"{parts.name}: {error}") from error
        return model.recipe
    if not parts.census["objects"]:  # an empty table names no bands
        return options.recipe({} if options.bands else {"band:g": 0, "band:r": 0})
    if not any(key.startswith("band:") for key in parts.census):
        raise OddlightError(f"{parts.name}: no usable object (none has a good detection)")
    return options.recipe(parts.census)


def _measure(measurer: Measurer, chosen: SideTable | None, stage: str, part: Part) -> None:
    only = None if chosen is None else chosen.rows_for(part)["object_id"]
    measured = measurer.extract(part, part.load(), only=only)
    part.workspace.finish(part.step(stage), {}, features=measured.table, skipped=measured.skipped)
