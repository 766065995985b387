"""`oddlight features`: the feature table alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from oddlight import io
from oddlight.curves import PhotometryKind
from oddlight.errors import OddlightError
from oddlight.execution.measuring import Measuring, check_recipe_options, choose_recipe
from oddlight.execution.partitions import Part
from oddlight.execution.session import partitioned, refuse_overwriting
from oddlight.execution.tables import require_measured
from oddlight.execution.workspace import MemoryWorkspace
from oddlight.extraction import Recipe


@dataclass(frozen=True)
class Features:
    """What `features` measured. Every object that was read is in `table` or in `skipped`.

    Attributes
    ----------
    shape
        The number of objects measured, and of features.
    skipped
        `object_id` and `reason`.
    dropped
        The number of rows left out, by reason.
    unread
        The cause for each file that could not be read.
    """

    recipe: Recipe
    shape: tuple[int, int]
    path: Path | None
    skipped: pl.DataFrame = field(repr=False)
    dropped: dict[str, int]
    unread: dict[str, str]
    _in_memory: pl.DataFrame | None = field(repr=False)

    @cached_property
    def table(self) -> pl.DataFrame:
        """`object_id`, then a column per feature. A large table is read back from `path`."""
        return io.read_table(self.path) if self._in_memory is None else self._in_memory


def features(
    inputs: Any,
    output: str | Path | None = None,
    *,
    feature_set: str = "default",
    catalog: Any = None,
    columns: Mapping[str, str] | None = None,
    photometry: PhotometryKind | None = None,
    period_range: tuple[float, float] | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
) -> Features:
    """Measure the features of light curves.

    Parameters
    ----------
    inputs
        Paths, folders or globs; pandas, Polars, Arrow or Astropy tables; or `LightCurves`.
    output
        A file to write: Parquet, CSV, FITS or ECSV, by its suffix.
    feature_set
        "default", or a paper's set: "alerce" or "agn".
    catalog
        A path or table of per-object values to add as features.
    columns
        Column names by role, as in ``{"mjd": "epoch"}``, where they are not among the usual ones.
    photometry
        "difference" or "apparent", for input that has both. The default is what most objects have.
    period_range
        The shortest and longest period to search, in days. The default adapts to each curve.
    threads
        Threads to use; all cores by default.
    scheduler
        "local" or the address of a Dask scheduler.

    Examples
    --------
    >>> from oddlight.simulate import simulate
    >>> survey = simulate(3, mix={"RRL": 1})
    >>> table = features(survey.detections).table
    >>> ((table["period"] / survey.truth["period"] - 1).abs() < 0.001).to_list()
    [True, True, True]
    """
    check_recipe_options(feature_set, photometry, period_range)
    path = None if output is None else io.check_output(output)
    refuse_overwriting(path, catalog)
    extra = None if catalog is None else io.read_catalog(catalog)
    with partitioned(inputs, path, columns=columns, threads=threads, scheduler=scheduler) as parts:
        recipe = choose_recipe(parts, feature_set, photometry, period_range)
        if recipe is None:
            raise OddlightError(f"{parts.name}: is a feature table already, not light curves")
        measuring = Measuring.of(parts, recipe, extra)
        stage = f"features-{measuring.key}"
        parts.run_stage("Measuring", stage, partial(_measure, measuring))
        table, skipped = parts.scan("features", stage), parts.scan("skipped", stage)
        shape = table.select(pl.len()).collect().item(), len(table.collect_schema()) - 1
        require_measured(shape[0], skipped, parts.name)
        keep = path is None or isinstance(parts.workspace, MemoryWorkspace)
        in_memory = table.collect() if keep else None
        if path is not None:
            io.write_table(table if in_memory is None else in_memory, path)
        return Features(
            recipe,
            shape,
            path,
            skipped.sort("object_id").collect(),
            parts.dropped,
            parts.unread,
            in_memory,
        )


def _measure(measuring: Measuring, stage: str, part: Part) -> None:
    measured = measuring.extract(part, part.load())
    part.workspace.finish(part.step(stage), {}, features=measured.table, skipped=measured.skipped)
