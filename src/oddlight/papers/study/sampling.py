"""Whether an object's sampling alone would get it flagged.

Ordinary light curves are moved onto its epochs, then measured and scored like any other. If they
are flagged too, the flag says more about when the object was observed than about the object.
The move itself can make a curve strange, as it does a periodic one, so a stand-in counts only if
it is not flagged on ordinary objects' epochs.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.extraction import Recipe, standardise_table
from oddlight.model import feature_matrix
from oddlight.papers.study.findings import CATEGORIES, Flags, StudySample

FIRST_STAND_INS = 5  # if none counts the test ends; at a flag rate of 50% that is 3% likely
STAND_INS = 10  # for each object; at a flag rate of 5%, half are flagged once in 16,000 times
ORDINARY_TRIES = 3  # a periodic stand-in passes one such check by chance, but seldom three
MOST_TESTED = 2000  # objects, the labelled first: each costs as much as measuring six
MOST_OFFERED = 5000  # training objects to choose the stand-ins from
WELL_SAMPLED = 0.8  # the quantile of points that suffices, when an object has more than that
EXPLAINS, CONTRIBUTES = "explains", "contributes"
INCONCLUSIVE, DOES_NOT_EXPLAIN = "inconclusive", "does not explain"


@dataclass(frozen=True)
class CurveSource:
    """The input's light curves, by id, and how they were measured."""

    select: Callable[[Iterable[str]], LightCurves | None]
    recipe: Recipe


def sampling_test(
    sample: StudySample, flags: Flags, source: CurveSource, rows: np.ndarray, seed: int
) -> pl.DataFrame:
    """For each of the sample's `rows`, how its stand-ins score, and the verdict on its sampling."""
    random = np.random.default_rng(seed)
    offered = np.sort(random.permutation(np.flatnonzero(sample.training))[:MOST_OFFERED])
    needed = np.union1d(rows, offered)
    curves = source.select(sample.ids[needed])
    assert curves is not None
    epochs, donors = _Epochs.of(curves), _nearest_in_magnitude(sample, rows, offered)

    def scores_of(targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
        if not len(targets):
            return np.empty(0)
        pairs = np.column_stack([targets, sources])
        moved = epochs.transplant(np.searchsorted(needed, pairs))
        return _score_stand_ins(sample, flags, source.recipe, moved, pairs)

    # A row for each object and a column for each stand-in; NaN where there is no score.
    targets, score = np.broadcast_to(rows[:, None], donors.shape), np.full(donors.shape, np.nan)
    first = np.broadcast_to(np.arange(donors.shape[1]) < FIRST_STAND_INS, donors.shape)
    ordinary = offered[~flags.flagged[offered]]
    checked, strange_anywhere = np.zeros((2, len(sample.ids)), bool)  # by donor

    def try_stand_ins(chosen: np.ndarray) -> None:
        score[chosen] = scores_of(targets[chosen], donors[chosen])
        doubted = np.unique(donors[(score > flags.cutoff) & ~checked[donors]])
        checked[doubted] = True
        for _ in range(ORDINARY_TRIES):
            elsewhere = scores_of(random.choice(ordinary, len(doubted)), doubted)
            strange_anywhere[doubted] = elsewhere > flags.cutoff
            doubted = doubted[~strange_anywhere[doubted]]

    try_stand_ins(first)
    telling = (score > flags.cutoff) & ~strange_anywhere[donors]
    try_stand_ins(~first & telling.any(axis=1, keepdims=True))
    flagged, tried = score > flags.cutoff, np.isfinite(score).sum(axis=1)
    suspect, anywhere = 2 * flagged.sum(axis=1) >= tried, flagged & strange_anywhere[donors]

    verdict = np.select(
        [
            ~suspect,
            2 * (flagged & ~anywhere).sum(axis=1) < np.maximum(tried, 1),
            (score >= flags.score[targets]).any(axis=1),
        ],
        [DOES_NOT_EXPLAIN, INCONCLUSIVE, EXPLAINS],
        CONTRIBUTES,
    )
    return pl.DataFrame(
        {
            "object_id": sample.ids[rows],
            "sampling": verdict,
            "stand_ins": tried,
            "stand_ins_flagged": flagged.sum(axis=1),
            "flagged_on_ordinary_epochs": pl.Series(anywhere.sum(axis=1)).set(
                pl.Series(~suspect), None
            ),
            "stand_in_score": np.ma.median(np.ma.masked_invalid(score), axis=1).filled(np.nan),
        }
    ).fill_nan(None)


def _score_stand_ins(
    sample: StudySample, flags: Flags, recipe: Recipe, moved: LightCurves, pairs: np.ndarray
) -> np.ndarray:
    """The score of each (object, donor) pair's curve; NaN if it cannot be measured."""
    score = np.full(len(pairs), np.nan)
    measured = standardise_table(recipe.extract(moved, only=sample.names).table)
    if measured.is_empty():
        return score
    numbers = measured["object_id"].cast(pl.Int64).to_numpy()
    pairs = pairs[numbers]
    X = sample.X[pairs[:, 1]]  # whatever is not measured, such as a catalogue's colour, is kept
    for index, feature in enumerate(sample.features):
        if feature.name in measured.columns:
            values = feature_matrix(measured, [feature.name])[:, 0]
            X[:, index] = np.where(np.isnan(values), X[:, index], values)
        elif feature.category == "sampling":
            X[:, index] = sample.X[pairs[:, 0], index]
    # Under a training object's id, a model would give that object's out-of-fold score.
    ids = ("\0stand-in " + measured["object_id"]).alias("object_id")
    table = pl.DataFrame(X, sample.names, orient="row").insert_column(0, ids)
    score[numbers] = flags.score_of(table)
    return score


def tested_rows(sample: StudySample, flags: Flags) -> np.ndarray:
    """The flagged objects, up to `MOST_TESTED`: the labelled first, then the strangest."""
    order = np.lexsort((-flags.score, ~sample.labelled))
    return np.sort(order[flags.flagged[order]][:MOST_TESTED])


def _nearest_in_magnitude(sample: StudySample, rows: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """For each row, the `offered` rows nearest in magnitude among those with enough points."""
    mag, count = sample.magnitude, sample.n_points
    plenty = np.quantile(count[offered], WELL_SAMPLED)
    chosen = []
    for row in rows:
        too_few = count[offered] < min(count[row], plenty)
        order = np.lexsort((abs(mag[offered] - mag[row]), too_few, offered == row))
        chosen.append(offered[order[: min(STAND_INS, len(offered) - 1)]])
    return np.array(chosen)


@dataclass(frozen=True)
class _Epochs:
    """The good measurements of some curves; `bands[i]` has object `i`'s rows in each band."""

    points: pl.DataFrame
    objects: pl.DataFrame
    bands: list[dict[str, np.ndarray]]

    @classmethod
    def of(cls, curves: LightCurves) -> Self:
        points = curves.points.with_columns(owner=curves.owners)
        points = points.filter("good", pl.col("kind") != "limit")
        bands: list[dict[str, np.ndarray]] = [{} for _ in range(len(curves))]
        row = pl.col("row")
        runs = points.with_row_index("row").group_by("owner", "band", maintain_order=True)
        for owner, band, first, last in runs.agg(first=row.first(), last=row.last()).iter_rows():
            bands[owner][band] = np.arange(first, last + 1)
        return cls(points.drop("owner"), curves.objects, bands)

    @cached_property
    def starts(self) -> list[float]:
        time = self.points["mjd"].to_numpy()
        return [min((time[rows[0]] for rows in own.values()), default=0) for own in self.bands]

    def transplant(self, pairs: np.ndarray) -> LightCurves:
        """For each (object, donor), the donor's measurements at the object's epochs.

        The new curves are numbered as the pairs are, and start when their donors do.
        """
        time, starts = self.points["mjd"].to_numpy(), self.starts
        taken, epochs, owners = [np.empty(0, int)], [np.empty(0)], [np.empty(0, int)]
        for number, (target, donor) in enumerate(pairs):
            for band, rows in self.bands[target].items():
                if len(given := self.bands[donor].get(band, rows[:0])) > 1:
                    epochs.append(time[rows] - starts[target] + starts[donor])
                    taken.append(given[nearest_distinct(time[given], epochs[-1])])
                    owners.append(np.full(len(rows), number))
        ids = pl.Series("object_id", np.arange(len(pairs))).cast(pl.String).str.zfill(9)
        points = self.points[np.concatenate(taken)].with_columns(
            ids[np.concatenate(owners)], mjd=np.concatenate(epochs)
        )
        return LightCurves(points, self.objects[pairs[:, 1]].with_columns(ids))


def nearest_distinct(times: np.ndarray, epochs: np.ndarray) -> np.ndarray:
    """For each of the sorted `epochs`, the index of one of the sorted `times` near it.

    No index comes twice in a row, which would pass for correlation. If the times run out, they
    are taken again backwards.

    >>> nearest_distinct(np.array([0.0, 1, 2, 50, 51]), np.array([0.0, 0.1, 52]))
    array([0, 1, 4])
    >>> nearest_distinct(np.array([0.0, 1, 2]), np.arange(5.0))
    array([0, 1, 2, 1, 0])
    """
    steps, last = np.arange(len(epochs)), len(times) - 1
    nearest = np.rint(np.interp(epochs, times, np.arange(len(times)))).astype(int)
    skipped = np.maximum.accumulate(nearest - steps).clip(0, max(len(times) - len(epochs), 0))
    return last - abs((steps + skipped) % (2 * last) - last)


def verdict_counts(sample: StudySample, flags: Flags, tested: pl.DataFrame) -> pl.DataFrame:
    """For each label, its flagged objects by the verdict on their sampling."""
    verdict = pl.col("sampling")
    return pl.concat(
        sample.among(tested, member).select(
            label=pl.lit(label),
            flagged=pl.lit(int(flags.flagged[member].sum()), pl.Int64),
            explains=(verdict == EXPLAINS).sum(),
            contributes=(verdict == CONTRIBUTES).sum(),
            inconclusive=(verdict == INCONCLUSIVE).sum(),
            does_not_explain=(verdict == DOES_NOT_EXPLAIN).sum(),
            stand_in_rate=(pl.col("stand_ins_flagged").sum() / pl.col("stand_ins").sum()).fill_nan(
                None
            ),
        )
        for label, member in sample.populations.items()
    )


def categorised(drivers: pl.DataFrame, tested: pl.DataFrame | None) -> pl.DataFrame:
    """The drivers, with the test and not the feature deciding what is a sampling systematic.

    The feature's own category, which is how the paper files a flag, becomes `feature_category`.
    """
    if tested is None:
        tested = pl.DataFrame(schema={"object_id": pl.String, "sampling": pl.String})
    verdict, filed = pl.col("sampling"), pl.col("category")
    category = (
        pl.when(verdict == EXPLAINS)
        .then(pl.lit(CATEGORIES["sampling"]))
        .when(filed != CATEGORIES["sampling"])
        .then(filed)
        .when(verdict == DOES_NOT_EXPLAIN)
        .then(pl.lit(CATEGORIES["variability"]))
        .otherwise(pl.lit(f"possible {CATEGORIES['sampling']}"))
    )
    joined = drivers.join(
        tested.select("object_id", "sampling"), "object_id", "left", maintain_order="left"
    )
    return joined.with_columns(category=category, feature_category=filed)
