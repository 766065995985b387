"""`oddlight targets`: candidates as a list for follow-up."""

from pathlib import Path

import polars as pl

from oddlight import io
from oddlight.runs import Run, open_run
from oddlight.runs.exports import Ids, checked_output, chosen_rows
from oddlight.runs.targets import target_list


def targets(
    run: Run | str | Path,
    ids: Ids | None = None,
    output: str | Path | None = None,
    *,
    top: int | None = None,
) -> pl.DataFrame:
    """List candidates as the TOM Toolkit's "Import Targets" page takes them.

    Parameters
    ----------
    run : Run or path
        A run whose objects have positions.
    ids : str or list of str, optional
        The objects to list. With neither `ids` nor `top`, all the candidates.
    output : path, optional
        A CSV file to write.
    top : int, optional
        List this many of the candidates, after any `ids`.

    Returns
    -------
    polars.DataFrame
        `name`, `type`, `ra` and `dec` in degrees, `epoch`, and columns that the TOM keeps as
        extras: the rank, score, class, last detection, first reason, redshift and match.

    Raises
    ------
    OddlightError
        If an id is not in the run, no object has a position, or `output` cannot be written.
    """
    run = open_run(run)
    path = None if output is None else checked_output(run, output, [".csv"])
    table = target_list(chosen_rows(run, ids, top), run.explanations)
    if path is not None:
        io.write_table(table, path)
    return table
