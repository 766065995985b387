"""`oddlight features`: the feature table alone."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from oddlight import io
from oddlight.errors import OddlightError
from oddlight.execution.loading import load
from oddlight.execution.options import OptionKeywords, Options, takes_options
from oddlight.execution.workspace import MemoryWorkspace
from oddlight.extraction import ColumnSchema, Recipe, table_schema
from oddlight.outputs import paths_among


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

    @property
    def schema(self) -> dict[str, ColumnSchema]:
        """Each column's role (measurement or bookkeeping), unit and description."""
        return table_schema(self.table.columns, self.recipe.feature_set)


@takes_options
def features(
    inputs: Any, output: str | Path | None = None, **options: Unpack[OptionKeywords]
) -> Features:
    """Measure the features of light curves.

    Parameters
    ----------
    inputs : path, table, LightCurves or list of these
        Files, folders or globs, or pandas, Polars, Arrow or Astropy tables.
    output : path, optional
        A file to write: Parquet, CSV, FITS or ECSV, by its suffix.
    **options
        The fields of `oddlight.Options`.

    Returns
    -------
    Features
        With the `table`, and the objects `skipped`. A table in memory with no measurable object
        gives no rows and every column, as `map_partitions` needs. If it is empty, the bands are
        those in `bands`, or else g and r.

    Raises
    ------
    OddlightError
        If a file has no object that can be measured, or `output` is an input.

    Examples
    --------
    >>> from oddlight.simulate import simulate
    >>> survey = simulate(3, mix={"RRL": 1})
    >>> table = features(survey.detections).table
    >>> ((table["period"] / survey.truth["period"] - 1).abs() < 0.001).to_list()
    [True, True, True]
    """
    path = None if output is None else io.check_output(output)
    with load(inputs, Options(**options), path, may_be_empty=True) as loaded:
        parts = loaded.parts
        if loaded.recipe is None:
            raise OddlightError(f"{parts.name}: is a feature table already, not light curves")
        table, skipped = loaded.measure(may_be_empty=not paths_among(inputs))
        shape = table.select(pl.len()).collect().item(), len(table.collect_schema()) - 1
        keep = path is None or isinstance(parts.workspace, MemoryWorkspace)
        in_memory = table.collect() if keep else None
        if path is not None:
            schema = table_schema(table.collect_schema(), loaded.recipe.feature_set)
            described = {name: column._asdict() for name, column in schema.items()}
            io.write_table(table if in_memory is None else in_memory, path, described=described)
        return Features(
            loaded.recipe, shape, path, skipped.collect(), parts.dropped, parts.unread, in_memory
        )
