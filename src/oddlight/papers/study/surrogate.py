"""The LightGBM surrogate of a detector, its SHAP values, and what they say of each label."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import polars as pl
from scipy import stats

from oddlight.papers.study.findings import CATEGORIES, TAIL_PERCENTILES, TOP, Flags, StudySample

FEWEST_OBJECTS = 50
HELD_OUT_SHARE = 0.2
POOR_FIDELITY = 0.5  # of the variance or of the flags: below it, the report warns
NORMAL_EXPLAINED = 300  # in each label; a mean absolute SHAP value needs no more


def fit_surrogate(X: np.ndarray, target: np.ndarray, *, seed: int = 0) -> Any:
    """A LightGBM booster that imitates `target`, with the library's default trees."""
    settings = {
        "objective": "regression",
        "min_data_in_leaf": int(np.clip(len(X) // 100, 3, 20)),
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,  # its threads spin, and on a busy machine two are far slower than one
        "verbosity": -1,
    }
    return lightgbm.train(settings, lightgbm.Dataset(X, target), num_boost_round=100)


def shap_values(surrogate: Any, X: np.ndarray) -> np.ndarray:
    """Exact TreeSHAP: what each feature adds to each row's prediction."""
    return surrogate.predict(X, pred_contrib=True, num_threads=1)[:, :-1]


def target_of(score: np.ndarray, flags: Flags) -> np.ndarray:
    """What the surrogate learns. Errors span decades, and the few largest would take every tree."""
    return np.log10(np.maximum(score, 1e-12)) if flags.is_error else score


def fidelity(sample: StudySample, flags: Flags, seed: int) -> tuple[pl.DataFrame, np.ndarray]:
    """How well a surrogate follows the detector on objects that it did not see.

    Also gives those objects' targets and predictions, as two rows.
    """
    order = np.random.default_rng(seed).permutation(len(sample.X))
    held, seen = np.split(order, [round(HELD_OUT_SHARE * len(order))])
    target = target_of(flags.score, flags)
    surrogate = fit_surrogate(sample.X[seen], target[seen], seed=seed)
    actual, predicted = target[held], surrogate.predict(sample.X[held], num_threads=1)
    flagged, echoed = flags.flagged[held], predicted > target_of(np.array(flags.cutoff), flags)
    varies = np.ptp(actual) > 0 and np.ptp(predicted) > 0
    measures = {
        "held_out": len(held),
        "r2": 1 - np.mean((actual - predicted) ** 2) / actual.var() if varies else None,
        "spearman": stats.spearmanr(actual, predicted).statistic if varies else None,
        "same_flag": np.mean(flagged == echoed),
        "flagged_recovered": echoed[flagged].mean() if flagged.any() else None,
    }
    return pl.DataFrame([measures]), np.array([actual, predicted])


@dataclass(frozen=True)
class Attributions:
    """SHAP values of the sample's `rows`: every flagged object, and `normal` ones of each label."""

    rows: np.ndarray
    values: np.ndarray
    normal: dict[str, np.ndarray]

    def of(self, rows: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(self.rows, rows)]


def attribute(sample: StudySample, flags: Flags, seed: int) -> Attributions:
    surrogate = fit_surrogate(sample.X, target_of(flags.score, flags), seed=seed)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(~flags.flagged))
    populations = sample.populations.items()
    normal = {label: order[member[order]][:NORMAL_EXPLAINED] for label, member in populations}
    rows = np.unique(np.concatenate([np.flatnonzero(flags.flagged), *normal.values()]))
    return Attributions(rows, shap_values(surrogate, sample.X[rows]), normal)


def shap_table(sample: StudySample, shap: Attributions) -> pl.DataFrame:
    """A row for each explained object and feature."""
    row, column = np.indices(shap.values.shape).reshape(2, -1)
    return pl.DataFrame(
        {
            "object_id": sample.ids[shap.rows[row]],
            "feature": pl.Series(sample.names)[column],
            "value": pl.Series(sample.X[shap.rows].ravel(), nan_to_null=True),
            "shap": shap.values.ravel(),
        }
    )


def importance(sample: StudySample, flags: Flags, shap: Attributions) -> pl.DataFrame:
    """Mean absolute SHAP values among each label's flagged objects, its normal ones, and all."""
    tables = []
    for label, member in sample.populations.items():
        rows = {"flagged": np.flatnonzero(member & flags.flagged), "normal": shap.normal[label]}
        means = {kind: abs(shap.of(own)).mean(axis=0) for kind, own in rows.items() if len(own)}
        if means:
            share = flags.flagged[member].mean()
            means["all"] = share * means.get("flagged", 0) + (1 - share) * means.get("normal", 0)
        for kind, values in means.items():
            table = {"label": label, "objects": kind, "feature": sample.names}
            ranked = pl.DataFrame({**table, "mean_abs_shap": values})
            ranked = ranked.sort("mean_abs_shap", descending=True, maintain_order=True)
            tables.append(ranked.with_columns(rank=pl.int_range(1, pl.len() + 1)))
    return pl.concat(tables)


def overlap(importances: pl.DataFrame) -> pl.DataFrame:
    """The features in the top fifteen of both the flagged and the normal objects of a label."""
    top = importances.filter(pl.col("rank") <= TOP, pl.col("objects") != "all")
    flagged = pl.col("feature").filter(pl.col("objects") == "flagged")
    shared = flagged.is_in(pl.col("feature").filter(pl.col("objects") == "normal").implode())
    return (
        top.filter(pl.col("objects").n_unique().over("label") == 2)
        .group_by("label", maintain_order=True)
        .agg(top=flagged.len(), shared=shared.sum(), flagged_only=flagged.filter(~shared))
    )


def drivers(sample: StudySample, flags: Flags, shap: Attributions) -> pl.DataFrame:
    """Each flagged object's driver, the feature that raises its score most; strangest first.

    It is a `tail` object if that feature lies outside the whole sample's central 90%. Its
    `leading_tail_feature` is the one that raises the score most among those that do. A feature
    that lowers the score is neither, so both can be null.
    """
    rows = np.flatnonzero(flags.flagged)
    values, own = sample.X[rows], shap.of(rows)
    low, high = np.nanpercentile(sample.X, TAIL_PERCENTILES, axis=0)
    in_tail = ((values < low) | (values > high)) & (own > 0)
    driver, leading = own.argmax(axis=1), np.where(in_tail, own, 0).argmax(axis=1)
    each, names = np.arange(len(rows)), pl.Series(sample.names)
    table = {
        "object_id": sample.ids[rows],
        "score": flags.score[rows],
        "driver": names[driver],
        "value": pl.Series(values[each, driver], nan_to_null=True),
        "unit": pl.Series([feature.unit for feature in sample.features])[driver],
        "shap": own[each, driver],
        "category": pl.Series([CATEGORIES[f.category] for f in sample.features])[driver],
        "tail": in_tail[each, driver],
        "leading_tail_feature": names[leading].set(pl.Series(~in_tail.any(axis=1)), None),
        "description": names[driver].replace(sample.readable),
    }
    has_driver = pl.when(pl.col("shap") > 0)
    return (
        pl.DataFrame(table)
        .with_columns(
            has_driver.then(pl.col("driver", "value", "unit", "shap", "description")),
            has_driver.then("category").otherwise(pl.lit(CATEGORIES["other"])),
        )
        .sort("score", descending=True, maintain_order=True)
    )


def driver_counts(sample: StudySample, found: pl.DataFrame) -> pl.DataFrame:
    """For each label, its flagged objects by their driver's category, tail against non-tail."""
    tail = pl.col("tail")
    return pl.concat(
        sample.among(found, member)
        .group_by("category")
        .agg(tail=tail.sum(), non_tail=(~tail).sum(), total=pl.len())
        .sort("total", "category", descending=[True, False])
        .select(pl.lit(label).alias("label"), pl.all())
        for label, member in sample.populations.items()
    )
