"""From held-out scores to AUROCs, their spread over folds, and the significance of a lead."""

import numpy as np
import polars as pl
from scipy import stats

EVERY_BRANCH = "all"


def auroc(score: pl.Expr, is_outlier: pl.Expr) -> pl.Expr:
    """The chance that an outlier outscores a normal object, with ties counting half.

    >>> rows = pl.DataFrame({"score": [1, 2, 3, 4], "odd": [False, True, False, True]})
    >>> rows.select(auroc(pl.col("score"), pl.col("odd"))).item()
    0.75
    """
    n_outliers, n_normal = is_outlier.sum().cast(pl.Float64), (~is_outlier).sum()
    return (score.rank().filter(is_outlier).mean() - (n_outliers + 1) / 2) / n_normal


def by_fold(scores: pl.DataFrame) -> pl.DataFrame:
    """One AUROC for each detector, held-out class and fold."""
    removed = pl.col("label") == pl.col("held_out")
    return scores.group_by("detector", "held_out", "branch", "fold", maintain_order=True).agg(
        auroc=auroc(pl.col("score"), removed), n_held_out=removed.sum(), n_normal=(~removed).sum()
    )


def by_class(folds: pl.DataFrame) -> pl.DataFrame:
    """The mean and the standard deviation over folds."""
    return folds.group_by("detector", "held_out", maintain_order=True).agg(
        pl.col("auroc").mean(),
        pl.col("auroc").std().alias("auroc_std"),
        pl.col("branch", "n_held_out", "n_normal").first(),
    )


def _mean_over_classes(folds: pl.DataFrame) -> pl.DataFrame:
    """Each fold's mean over the classes of each branch, and of all branches together."""
    if folds["branch"].n_unique() > 1:
        folds = pl.concat([folds, folds.with_columns(branch=pl.lit(EVERY_BRANCH))])
    return folds.group_by("detector", "branch", "fold", maintain_order=True).agg(
        pl.col("auroc").mean()
    )


def by_branch(folds: pl.DataFrame) -> pl.DataFrame:
    """The mean over held-out classes, and that mean's standard deviation over folds."""
    return (
        _mean_over_classes(folds)
        .group_by("detector", "branch", maintain_order=True)
        .agg(pl.col("auroc").mean(), auroc_std=pl.col("auroc").std())
    )


def significance(folds: pl.DataFrame) -> pl.DataFrame:
    """The best detector against the next, for each class and (`held_out` null) each branch.

    The test is Student's, two-sided, on the folds' AUROCs.
    """
    means = _mean_over_classes(folds).with_columns(held_out=pl.lit(None, pl.String))
    contests = pl.concat([folds.select(means.columns), means])
    rows = []
    for contest, results in contests.group_by("branch", "held_out", maintain_order=True):
        ranked = results.group_by("detector", maintain_order=True).agg("auroc")
        ranked = ranked.sort(pl.col("auroc").list.mean(), descending=True, maintain_order=True)
        if ranked.height > 1:
            (best, first), (runner_up, second) = ranked.head(2).rows()
            lead = np.mean(first) - np.mean(second)
            rows.append((*contest, best, runner_up, lead, _p_value(first, second)))
    names = dict.fromkeys(("branch", "held_out", "best", "next"), pl.String)
    return pl.DataFrame(rows, {**names, "lead": pl.Float64, "p_value": pl.Float64}, orient="row")


def _p_value(first: list[float], second: list[float]) -> float:
    summaries = [(np.mean(side), np.std(side, ddof=1), len(side)) for side in (first, second)]
    p_value = stats.ttest_ind_from_stats(*summaries[0], *summaries[1]).pvalue
    return 1.0 if np.isnan(p_value) else float(p_value)  # the same AUROC in every fold
