"""Adding the matches with known objects to a run's ranked scores."""

from collections.abc import Callable

import polars as pl

from oddlight.context.known import KnownObjects
from oddlight.context.known_types import known_type, unlike_type
from oddlight.curves import LightCurves, among
from oddlight.runs.store import Store

# A cut on the matches brings up new candidates, which have to be looked up in their turn.
_MAX_LOOK_UPS = 10


def with_matches(
    scores: pl.DataFrame,
    known: KnownObjects,
    store: Store,
    owners: pl.DataFrame,
    choose: Callable[[pl.DataFrame], pl.DataFrame],
) -> pl.DataFrame:
    """Match all of `scores` with the files, and the candidates that `choose` picks online.

    `unlike_type` is brought up to date where a match has brought a new type.
    """
    absent = pl.Series(dtype=pl.String).clear(scores.height)
    before, unlike = (scores.get_column(n, default=absent) for n in ("match_type", "unlike_type"))
    scores = known.match(scores)
    for _ in range(_MAX_LOOK_UPS):
        if not known.look_up(choose(scores)):
            break
        scores = known.match(scores)
    typed = [name for name in scores["match_type"].unique() if known_type(name)]
    may_differ = pl.col("match_type").is_in(typed) | unlike.is_not_null()
    rows = scores.with_row_index("row").filter(may_differ, pl.col("match_type").ne_missing(before))
    for owned in owners.filter(among(rows["object_id"])).partition_by("part"):
        here = rows.filter(among(owned["object_id"])).sort("object_id")
        unlike = unlike.clone().scatter(here["row"], _unlike(here, store, owned))
    return scores.with_columns(unlike_type=unlike)


def _unlike(rows: pl.DataFrame, store: Store, owners: pl.DataFrame) -> pl.Series:
    from oddlight.vetting import believable_periods

    points, objects, features = (store.gather(t, owners) for t in ("points", "objects", "features"))
    curves = None if objects.is_empty() else LightCurves(points, objects)
    return unlike_type(rows, curves, believable_periods(features))
