"""`oddlight similar`: a run's objects that are most like a given one."""

import glob
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from oddlight import io
from oddlight.context.catalog import load_catalog
from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.execution.measuring import measure
from oddlight.execution.options import Options
from oddlight.extraction import census, standardise_table
from oddlight.model import Model
from oddlight.runs import Run, open_run
from oddlight.runs.exports import checked_output, id_list, skip_reason
from oddlight.runs.similarity import SimilarityIndex

if TYPE_CHECKING:
    from oddlight.runs.figures.pages import Cell

_REPORTED = 5  # queries that could not be measured, named one by one
_INDEXES: WeakKeyDictionary[Run, SimilarityIndex] = WeakKeyDictionary()

log = logging.getLogger("oddlight")


@dataclass(frozen=True)
class _Outside:
    """Queries that are not in the run, measured as its own objects were."""

    model: Model
    features: pl.DataFrame
    curves: LightCurves | None


def similar(
    run: Run | str | Path,
    queries: Any,
    output: str | Path | None = None,
    *,
    count: int = 10,
    plot: str | Path | None = None,
    catalog: Any = None,
    columns: Mapping[str, str] | None = None,
    bands: Mapping[str, str | float] | None = None,
) -> pl.DataFrame:
    """Find the objects of a run that are most like each query.

    The first call reads the run's features. Later calls with the same `Run` only search.

    Parameters
    ----------
    run : Run or path
    queries : str, path, table, LightCurves or list of these
        Ids of the run's objects, or light curves in any form that `find` takes. Text is an id if
        the run has it, and otherwise a file, folder or glob.
    output : path, optional
        A table file to write: CSV, Parquet, FITS or ECSV.
    count : int, default 10
        The number of matches for each query.
    plot : path, optional
        A PNG, PDF or SVG file in which to draw each query beside its matches.
    catalog, columns, bands : optional
        For queries that are light curves, as in `oddlight.Options`.

    Returns
    -------
    polars.DataFrame
        `query_id`, `rank` (from 1), `object_id` and `distance` (from 0 to 2). An object is never
        a match of the query that has its id.

    Raises
    ------
    OddlightError
        If a query is neither an id nor readable, none can be measured, or an output cannot be
        written.

    Examples
    --------
    >>> import oddlight
    >>> from oddlight.simulate import simulate
    >>> run = oddlight.find(simulate(60, mix={"SNIa": 1}).detections, report=False)
    >>> similar(run, run.scores["object_id"][0], count=3)["rank"].to_list()
    [1, 2, 3]
    """
    run, items = open_run(run), _listed(queries)
    if count < 1:
        raise OddlightError(f"--count must be at least 1, not {count}")
    if not items:
        raise OddlightError("give at least one query: an id, or a light curve")
    if output is not None:
        output = io.check_output(checked_output(run, output, (), items, catalog))
    if plot is not None:
        from oddlight.runs.figures.pages import SUFFIXES

        plot = checked_output(run, plot, SUFFIXES, items, catalog)
    if run not in _INDEXES:
        _INDEXES[run] = SimilarityIndex(run)
    index = _INDEXES[run]

    ids = id_list(item for item in items if isinstance(item, str))
    ids = [name for name, row in zip(ids, index.rows_of(ids), strict=True) if row >= 0]
    inside = set(ids)
    inputs = [item for item in items if not (isinstance(item, str) and item in inside)]
    found, outside = [index.nearest(ids, count)], None
    if inputs:
        outside = _measured(run, inputs, Options(catalog=catalog, columns=columns, bands=bands))
        if twice := inside.intersection(outside.features["object_id"]):
            raise OddlightError(f"{min(twice)}: is given both as an id and as a light curve")
        found.append(index.nearest_to(outside.features, count))
    matches = pl.concat(found)
    if plot is not None:
        _draw(run, matches, outside, plot)
    table = matches.select(
        query_id="near",
        rank=pl.int_range(1, pl.len() + 1).over("near"),
        object_id="object_id",
        distance=pl.col("distance").cast(pl.Float64),
    )
    if output is not None:
        io.write_table(table, output)
    return table


def _listed(queries: Any) -> list[Any]:
    is_column = getattr(queries, "ndim", None) == 1 and not getattr(queries.dtype, "names", None)
    several = is_column or isinstance(queries, list | tuple | set | pl.Series | Iterator)
    items = list(queries) if several else [queries]
    return [str(item) if isinstance(item, Integral | np.str_) else item for item in items]


def _measured(run: Run, inputs: list[Any], options: Options) -> _Outside:
    for name in (item for item in inputs if isinstance(item, str)):
        if not Path(name).expanduser().exists() and not glob.has_magic(name):
            if reason := skip_reason(run, name):
                raise OddlightError(f"{name}: the run skipped it ({reason})")
            raise OddlightError(f"{name}: is neither an object of the run nor a file")
    model = options.applied_to(run.model)
    content = io.read_input(inputs, columns=options.columns)
    curves = content if isinstance(content, LightCurves) else None
    if isinstance(content, LightCurves):
        counts = census(content)
        model.check_census(counts)
        assert model.recipe is not None
        for note in model.recipe.band_notes(counts):
            log.warning(note)
    else:
        content = replace(content, table=standardise_table(content.table))
    given = (
        None if options.catalog is None else load_catalog(options.catalog, learned=model.columns)
    )
    measured = measure(content, model.recipe, given)
    for name, cause in content.unread.items():
        raise OddlightError(f"{name}: {cause}")
    skipped = pl.concat([content.skipped, measured.skipped])
    if measured.table.is_empty():
        name, reason = skipped.row(0) if skipped.height else ("the query", "it has no points")
        raise OddlightError(f"{name}: cannot be measured ({reason})")
    for name, reason in skipped.head(_REPORTED).rows():
        log.warning(f"Left out the query {name!r}: {reason}")
    if skipped.height > _REPORTED:
        log.warning(f"Left out {skipped.height - _REPORTED:,} more that cannot be measured.")
    table = measured.table
    if curves is not None and (absent := [c for c in model.columns if c not in table.columns]):
        log.warning(f"Without a --catalog, the queries lack {', '.join(absent)}.")
        table = table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
    return _Outside(model, table, curves)


def _draw(run: Run, matches: pl.DataFrame, outside: _Outside | None, path: Path) -> None:
    from oddlight.runs.figures import pages
    from oddlight.runs.figures.content import View, curve_panels
    from oddlight.runs.figures.objects import run_panels

    queries = id_list(matches["near"])
    if not queries:
        raise OddlightError(f"{run.folder}: has no other object to draw")
    pages.check_size(matches.height + len(queries), paged=pages.is_paged(path))
    own = run_panels(run, matches["object_id"], View())
    view = View(flux=None if any(panel.in_flux for panel in own.values()) else False)
    asked = {}
    if outside is not None:
        if outside.curves is None:
            raise OddlightError("a query from a feature table has no light curve to draw")
        scores = outside.model.score(outside.features) if outside.model.is_storable else run.scores
        asked = curve_panels(outside.curves, outside.features, scores, outside.model, view)
    asked |= run_panels(run, set(queries).difference(asked), view)
    cells: list[Cell] = []
    for query, rows in groupby(matches.iter_rows(named=True), lambda row: row["near"]):
        cells.append(pages.Cell(asked[query], query, "query", is_query=True))
        for rank, row in enumerate(rows, 1):
            note = [f"distance {row['distance']:.2f}", row.get("label") or row["class"]]
            title = f"{rank}. {row['object_id']}"
            cells.append(pages.Cell(own[row["object_id"]], title, ", ".join(filter(None, note))))
    pages.save_pages(pages.sheet_pages(cells, "Most similar", paged=pages.is_paged(path)), path)
