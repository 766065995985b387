"""The reader's front door."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.io.batches import raw_batches
from oddlight.io.cleaning.columns import check_roles
from oddlight.io.cleaning.points import clean
from oddlight.io.cleaning.raw import concat
from oddlight.io.finding import expand
from oddlight.io.sources import Source
from oddlight.io.tables import FeatureTable, feature_batches, holds_features, merge_features
from oddlight.progress import task


def read(
    inputs: Any, *, columns: Mapping[str, str] | None = None, schemas: str | Path | None = None
) -> LightCurves:
    """Read, merge and clean light curves.

    Parameters
    ----------
    inputs
        A path, folder or glob; a pandas, nested-pandas, Polars, Arrow or Astropy table; a
        `TimeSeries` or a lightkurve `LightCurve`; `LightCurves`; or a list of these.
    columns : mapping of str to str, optional
        Column names by role, as in ``{"mjd": "epoch"}``, where they are not among the usual ones.
    schemas : str or Path, optional
        A folder or registry address with the schemas of Kafka wire messages.

    Returns
    -------
    LightCurves
        With counts of the rows `dropped`, the objects `skipped` and the files left `unread`.
        A table in memory that has no rows gives no objects, and the columns that rows would give.

    Raises
    ------
    OddlightError
        If an input does not exist, or no object can be read.

    Examples
    --------
    >>> rows = {"oid": ["007"] * 3, "jd": [2459001.5, 2459000.5, 2459000.5], "fid": [1, 1, 1]}
    >>> curves = read({**rows, "mag": [18.2, 18.1, 18.1], "magerr": [0.1, 0.1, 0.1]})
    >>> curves.points.select("object_id", "mjd", "band").rows()
    [('007', 59000.0, 'g'), ('007', 59001.0, 'g')]
    >>> curves.dropped
    {'duplicate': 1}
    """
    curves = _read_curves(expand(inputs), columns, schemas, need_errors=False)
    measured = curves.points.filter(curves.points["kind"] != "limit")["mag_err"]
    if len(measured) and not measured.count():
        logging.getLogger("oddlight").warning(
            "The input has no error column (mag_err), so none of its points can be scored."
        )
    return curves


def read_input(
    inputs: Any, *, columns: Mapping[str, str] | None = None
) -> LightCurves | FeatureTable:
    """Read what a job is to work on: light curves with errors, or a table of features."""
    sources, chosen = expand(inputs), check_roles(columns)
    if not holds_features(sources, columns=chosen):
        return _read_curves(sources, chosen, None, need_errors=True)
    unread: dict[str, str] = {}
    batches = list(feature_batches(sources, columns=chosen, unread=unread))
    require_objects(len(batches), unread=unread, dropped={}, name=sources[0].name)
    return replace(merge_features(pl.concat(batches, how="diagonal_relaxed")), unread=unread)


def _read_curves(
    sources: list[Source],
    columns: Mapping[str, str] | None,
    schemas: str | Path | None,
    *,
    need_errors: bool,
) -> LightCurves:
    given = sources[0].table if len(sources) == 1 else None
    if isinstance(given, LightCurves) and (given.points["mag_err"].count() or not need_errors):
        return given
    unread: dict[str, str] = {}
    with task("Reading", len(sources)) as advance:
        counted = (advance(1) or source for source in sources)
        batches = raw_batches(
            counted, columns=columns, unread=unread, schemas=schemas, need_errors=need_errors
        )
        curves = replace(clean(concat(batches)), unread=unread)
    if unread or not all(source.is_empty_table for source in sources):
        require_objects(len(curves), unread=unread, dropped=curves.dropped, name=sources[0].name)
    return curves


def require_objects(
    count: int, *, unread: Mapping[str, str], dropped: Mapping[str, int], name: str = "the input"
) -> None:
    """Refuse input from which no object could be read, with the likeliest cause."""
    if count:
        return
    if unread:
        first, cause = next(iter(unread.items()))
        others = f" ({len(unread) - 1} more file(s) could not be read)" if len(unread) > 1 else ""
        raise OddlightError(f"{first}: {cause}{others}")
    reasons = "; ".join(f"{reason}: {rows:,} row(s)" for reason, rows in dropped.items())
    raise OddlightError(f"{name}: no usable light curve ({reasons or 'it has no rows of points'})")
