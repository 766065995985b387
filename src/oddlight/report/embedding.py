"""A run's objects as points in the model's feature space."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from oddlight.curves import among
from oddlight.model.similarity import FeatureSpace
from oddlight.report.layout import layout
from oddlight.runs import Run
from oddlight.runs.candidates import CLEAN

NEIGHBOURS = 4
_ROWS_AT_ONCE = 20_000
_LEAST_WEIGHT = 0.3
_ORDINARY_P = 0.1
_MAP_LEADERS = 300
_MAP_OTHERS = 2_200


def sample_of(scores: pl.DataFrame, size: int) -> pl.DataFrame:
    """At most `size` rows. They are evenly spaced in rank, so every part of it has its share."""
    return scores.gather_every(max(1, -(-scores.height // size)))


def mapped(scores: pl.DataFrame, share: float = 1) -> pl.Series:
    """The objects that the map shows: the top of the list, and a sample of the rest."""
    leaders = int(_MAP_LEADERS * share)
    rest = sample_of(scores.slice(leaders), int(_MAP_OTHERS * share))
    return pl.concat([scores.head(leaders), rest])["object_id"]


class RunEmbedding:
    """Row `i` of `space` is row `i` of `scores`: all of a run's, or those given."""

    def __init__(self, run: Run, scores: pl.DataFrame | None = None) -> None:
        self.scores = run.scores if scores is None else scores
        self._index = self.scores.select("object_id").with_row_index("row").sort("object_id")
        matrix = run.store.steadily(lambda: self._embed(run))
        # A feature that tells no known classes apart still counts a little: it may mark a new one.
        matrix *= np.sqrt(run.model.feature_weights + _LEAST_WEIGHT).astype(np.float32)
        self.space = FeatureSpace(matrix)
        ordinary = self.scores.select(CLEAN & (pl.col("p_value") > _ORDINARY_P)).to_series()
        self._ordinary = ordinary.to_numpy()

    def _embed(self, run: Run) -> np.ndarray:
        matrix = np.zeros((self.scores.height, len(run.model.columns)), np.float32)
        for batch in run.feature_batches(self.scores["object_id"]):
            for piece in batch.iter_slices(_ROWS_AT_ONCE):
                matrix[self.rows_of(piece["object_id"])] = run.model.embed(piece)
        return matrix

    def rows_of(self, ids: Sequence[str] | pl.Series) -> np.ndarray:
        """The rows of objects that are known to be here."""
        places = self._index["object_id"].search_sorted(pl.Series(values=ids, dtype=pl.String))
        return self._index["row"].gather(places).to_numpy().astype(np.int64)

    def nearest(
        self, ids: Sequence[str] | pl.Series, count: int, *, normal: bool = False
    ) -> pl.DataFrame:
        """Rows of `scores` with `distance`, and the id that they are `near`; nearest first."""
        allowed = self._ordinary if normal else None
        rows, distances = self.space.nearest(self.rows_of(ids), count, allowed=allowed)
        near = pl.Series(values=ids, dtype=pl.String).gather(np.indices(rows.shape)[0].ravel())
        found = self.scores[rows.ravel()].with_columns(near=near, distance=distances.ravel())
        return found.filter(pl.col("distance").is_finite())

    def map(self, shown: pl.Series) -> dict[str, list[Any]]:
        """The map of the objects in `shown`, as columns for the page."""
        here = self.scores.filter(among(shown))
        places = layout(self.space.points[self.rows_of(here["object_id"])]).round(2)
        wanted = pl.col("^(object_id|rank|class|set_apart)$"), pl.col("^(score|ra|dec)$").round(3)
        columns = here.select(*wanted, x=places[:, 0], y=places[:, 1])
        return columns.fill_nan(None).to_dict(as_series=False)
