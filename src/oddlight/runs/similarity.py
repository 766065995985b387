"""Searching a run for the objects most like a given one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from oddlight.model.similarity import FeatureSpace, directions
from oddlight.runs.reader import Run

_ROWS_AT_ONCE = 20_000


class SimilarityIndex:
    """A run's scored objects, held in memory for searches.

    Parameters
    ----------
    run : Run
    scores : polars.DataFrame, optional
        The rows of `run.scores` to hold. All by default.

    Attributes
    ----------
    scores : polars.DataFrame
    space : FeatureSpace
        Its row `i` is row `i` of `scores`.
    """

    def __init__(self, run: Run, scores: pl.DataFrame | None = None) -> None:
        self.scores = run.scores if scores is None else scores
        self._model = run.model
        self._by_id = self.scores.select("object_id").with_row_index("row").sort("object_id")
        self.space = FeatureSpace(run.store.steadily(lambda: self._embed(run)))

    def _embed(self, run: Run) -> np.ndarray:
        matrix = np.zeros((self.scores.height, len(self._model.columns) + 1), np.float32)
        for batch in run.feature_batches(self.scores["object_id"]):
            for piece in batch.iter_slices(_ROWS_AT_ONCE):
                matrix[self.rows_of(piece["object_id"])] = directions(self._model, piece)
        return matrix

    def rows_of(self, ids: Sequence[str] | pl.Series) -> np.ndarray:
        """Each object's row, or -1 if it is not here."""
        wanted = pl.Series(values=ids, dtype=pl.String)
        if self._by_id.is_empty():
            return np.full(len(wanted), -1)
        places = self._by_id["object_id"].search_sorted(wanted, "left")
        found = self._by_id[places.clip(upper_bound=self._by_id.height - 1)]
        return np.where(found["object_id"] == wanted, found["row"].cast(pl.Int64), -1)

    def nearest(
        self, ids: Sequence[str] | pl.Series, count: int, *, allowed: np.ndarray | None = None
    ) -> pl.DataFrame:
        """For objects that are here, the rows of `scores` most like each, the nearest first.

        They get `distance`, and the id that they are `near`. `allowed` masks the rows to offer.
        """
        return self._listed(ids, *self.space.nearest(self.rows_of(ids), count, allowed=allowed))

    def nearest_to(self, features: pl.DataFrame, count: int) -> pl.DataFrame:
        """As `nearest`, for the rows of a feature table. None is matched with its own id."""
        ids, points = features["object_id"], directions(self._model, features)
        return self._listed(ids, *self.space.nearest_to(points, count, own_rows=self.rows_of(ids)))

    def _listed(
        self, ids: Sequence[str] | pl.Series, rows: np.ndarray, distances: np.ndarray
    ) -> pl.DataFrame:
        near = pl.Series(values=ids, dtype=pl.String).gather(np.indices(rows.shape)[0].ravel())
        found = self.scores[rows.ravel()].with_columns(near=near, distance=distances.ravel())
        return found.filter(pl.col("distance").is_finite())
