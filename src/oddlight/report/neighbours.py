"""Objects among their neighbours: the nearest to each, and the map."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from oddlight.curves import among
from oddlight.report.layout import layout
from oddlight.runs.candidates import CLEAN
from oddlight.runs.similarity import SimilarityIndex

NEIGHBOURS = 4
_NORMAL = CLEAN & (pl.col("p_value") > 0.1)
_MAP_LEADERS = 300
_MAP_OTHERS = 1_700


def nearest(
    index: SimilarityIndex, ids: Sequence[str] | pl.Series, count: int, *, normal: bool
) -> pl.DataFrame:
    """`SimilarityIndex.nearest`, among all objects or the `normal` ones of each one's branch."""
    if not normal or not len(ids):
        return index.nearest(ids, count)
    found, asked = [], index.scores.filter(among(ids))
    for branch, members in asked.group_by("branch").agg("object_id").rows():
        allowed = index.scores.select(_NORMAL & pl.col("branch").eq_missing(pl.lit(branch)))
        found.append(index.nearest(members, count, allowed=allowed.to_series().to_numpy()))
    return pl.concat(found)


def sample_of(scores: pl.DataFrame, size: int) -> pl.DataFrame:
    """At most `size` rows. They are evenly spaced in rank, so every part of it has its share."""
    return scores.gather_every(max(1, -(-scores.height // size)))


def mapped(scores: pl.DataFrame, share: float = 1) -> pl.Series:
    """The objects that the map shows: the top of the list, and a sample of the rest."""
    leaders = int(_MAP_LEADERS * share)
    rest = sample_of(scores.slice(leaders), int(_MAP_OTHERS * share))
    return pl.concat([scores.head(leaders), rest])["object_id"]


def map_columns(index: SimilarityIndex, shown: pl.Series) -> dict[str, list[Any]]:
    """The map of the objects in `shown`, as columns for the page."""
    here = index.scores.filter(among(shown))
    places = layout(index.space.points[index.rows_of(here["object_id"])]).round(2)
    wanted = pl.col("^(object_id|rank|class|set_apart)$"), pl.col("^(score|ra|dec)$").round(3)
    columns = here.select(*wanted, x=places[:, 0], y=places[:, 1])
    return columns.fill_nan(None).to_dict(as_series=False)
