"""The default against the ALeRCE paper's method, on real data.

python -m benchmarks.discovery [classes] [search] [field] [ingredients]
"""

import sys
from collections import Counter
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import oddlight
from benchmarks.common import data_folder, print_table
from benchmarks.search import (
    kept_aside,
    load,
    measured,
    rare_in_first_50,
    rare_transients,
    rows_of,
    thirds,
)
from oddlight.detectors.default import DefaultScorer
from oddlight.detectors.default.scorer import WEIGHTS
from oddlight.explain import assess, ranked
from oddlight.extraction import default, model_columns, standardise_table
from oddlight.io import read_labels
from oddlight.model import Scaler, feature_matrix, fit_model
from oddlight.papers.evaluation.measures import auroc
from oddlight.simulate import simulate

CURVES = ("ztf-transients", "catalina-periodic", "catalina-stochastic")
TABLE = "alerce-features/periodic"
EVIDENCE = (
    "doubt",
    "disagreement",
    "rival halves",
    "main axes",
    "discriminant",
    "leading features",
    "within class",
)


def features_of(name, feature_set):
    if name == TABLE:
        table = standardise_table(pl.read_parquet(data_folder() / f"{name}.parquet"))
        return table, read_labels(data_folder() / f"{name}-labels.csv")
    curves, labels = load(name)
    return measured(curves, feature_set)[0], labels


def mean_auroc(scores, *within):
    """Over removed classes, of the mean over folds; groups of under five of a kind are left out."""
    removed = pl.col("label") == pl.col("held_out")
    groups = scores.group_by("held_out", "fold", *within).agg(
        auroc=auroc(pl.col("score"), removed),
        fewest=pl.min_horizontal(removed.sum(), (~removed).sum()),
    )
    by_class = groups.filter(pl.col("fewest") >= 5).group_by("held_out").agg(pl.col("auroc").mean())
    return by_class["auroc"].mean()


def classes():
    rows = []
    for name in (*CURVES, TABLE):
        for method in ("default", "alerce"):
            table, labels = features_of(name, method)
            options = {"detectors": [method], "feature_set": method, "report": False}
            scores = oddlight.evaluate(table, labels=labels, **options).scores
            aside = scores.filter(kept_aside(scores["object_id"]))
            row = {"data": name, "method": method}
            row |= {"all": mean_auroc(scores), "kept aside": mean_auroc(aside)}
            if name != TABLE:
                third = (pl.col("mean_mag").rank() - 1) * 3 // pl.len()
                binned = aside.join(table.select("object_id", third=third), "object_id")
                for index, words in enumerate(("bright", "middle", "faint")):
                    row[words] = mean_auroc(binned.filter(third=index))
            rows.append(row)
    print_table(rows)


def searched(table, curves, ids, **fitting):
    chosen = rows_of(table, ids)
    model = fit_model(table if "labels" in fitting else chosen, **fitting)
    return ranked(assess(model, chosen, curves, explain_top=0, threshold=0).scores)


def search():
    curves, labels = load("ztf-transients")
    rare, rows, normal = rare_transients()["object_id"], [], []
    for feature_set in ("default", "alerce"):
        table, recipe = measured(curves, feature_set)
        unsupervised = "default" if feature_set == "default" else "iforest"
        for known, unseen in thirds(labels):
            for detector, given in ((feature_set, {"labels": known}), (unsupervised, {})):
                ids = [*unseen, *rare]
                scores = searched(table, curves, ids, detector=detector, recipe=recipe, **given)
                found, in_half = rare_in_first_50(scores, rare, kept_aside)
                by_score = rare_in_first_50(scores.sort("score", descending=True), rare, kept_aside)
                row = {"labels": bool(given), "set": feature_set, "detector": detector}
                rows.append(row | {"all": found, "kept aside": in_half, "by score": by_score[0]})
                if given and detector == "default":
                    normal.append(rows_of(scores, unseen).join(table, "object_id"))
    summary = pl.DataFrame(rows).group_by("labels", "set", "detector", maintain_order=True)
    print_table(summary.agg(pl.all().mean(), thirds=pl.col("all")), 1)
    p_values("ztf-transients", pl.concat(normal))
    for name in CURVES[1:]:
        table, labels = features_of(name, "default")
        scores = [fit_model(table, labels=k).score(rows_of(table, u)) for k, u in thirds(labels)]
        p_values(name, pl.concat(scores).join(table, "object_id"))


def p_values(name, normal):
    """How often unseen normal objects fall below a p-value, by predicted class."""
    normal = normal.filter(kept_aside(normal["object_id"]))
    rates = [(pl.col("p_value") < p).mean().alias(f"p<{p}") for p in (0.05, 0.01)]
    by_class = normal.group_by("class").agg(pl.len(), *rates).sort("class")
    print(name)
    print_table(
        pl.concat([normal.select(pl.lit("all").alias("class"), pl.len(), *rates), by_class])
    )
    top = normal.filter(pl.col("p_value") < 0.05)
    for column, sign, words in (("mean_mag", 1, "faintest"), ("n_points", -1, "sparsest")):
        share = (sign * top[column] >= (sign * normal[column]).quantile(0.8)).mean()
        trend = spearmanr(sign * normal[column], normal["score"])[0]
        print(f"the {words} fifth: {share:.0%} of those below 0.05; rank correlation {trend:.2f}")


def field():
    """Simulated: 95% constant stars, 5% common variables, and ten planted rarities."""
    common = ("RRL", "E", "LPV", "DSCT", "CEP", "QSO", "AGN", "YSO", "CV/Nova", "Periodic-Other")
    rows = []
    for seed in (11, 12, 13):
        mix = {"star": 0.95} | dict.fromkeys(common, 0.005)
        survey = simulate(5000, seed=seed, planted=10, mix=mix)
        table, recipe = measured(survey.curves)
        first = searched(table, survey.curves, table["object_id"], recipe=recipe).head(50)
        truth = rows_of(survey.truth, first["object_id"])
        label, count = Counter(truth.filter(~pl.col("planted"))["label"]).most_common(1)[0]
        rows.append(
            {"seed": seed, "planted": truth["planted"].sum(), "commonest": label, "count": count}
        )
    print_table(rows)


def fitted_without(ingredient, X, y):
    if ingredient == "asinh scaling":
        with patch.object(Scaler, "fit", lambda X, _, fit=Scaler.fit: fit(X, "quantile")):
            return DefaultScorer.fit(X, y, 0)
    with patch.dict(WEIGHTS, {ingredient: 0}):
        scorer = DefaultScorer.fit(X, y, 0)
    return replace(scorer, class_limits=()) if ingredient == "class limits" else scorer


def ingredients():
    """The default with one ingredient removed. Trained on two thirds, tested on the kept-aside
    objects of the rest and of the removed class."""
    families = {family.title: family.names for family in default.FAMILIES}
    rows = {
        name: {"without": name}
        for name in ("nothing", *EVIDENCE, "asinh scaling", "class limits", *families)
    }
    rare = rare_transients()
    for name in (*CURVES, TABLE):
        table, labels = features_of(name, "default")
        for ingredient, row in rows.items():
            dropped = families.get(ingredient, ())
            columns = [c for c in model_columns(table.columns) if c not in dropped]
            columns = [c for c in columns if table[c].count() >= 5]
            known, unseen = thirds(labels)[0]

            def scored(known, tested, columns=columns, table=table, ingredient=ingredient):
                training = table.join(known, "object_id").sort("object_id")
                X, y = feature_matrix(training, columns), training["label"].to_numpy()
                scorer, test = fitted_without(ingredient, X, y), rows_of(table, tested)
                score = scorer.score_matrix(feature_matrix(test, columns), np.full(len(test), -1))
                return test.select("object_id", score=score).sort("score", descending=True)

            areas = []
            for removed in sorted(set(labels["label"]) - {"Periodic-Other"}):
                novel = labels.filter(label=removed)["object_id"]
                tested = pl.concat([unseen, novel])
                rest = known.filter(pl.col("label") != removed)
                scores = scored(rest, tested.filter(kept_aside(tested)))
                areas.append(roc_auc_score(scores["object_id"].is_in(list(novel)), scores["score"]))
            row[name] = np.mean(areas)
            if name == "ztf-transients":
                searches = (scored(k, [*u, *rare["object_id"]]) for k, u in thirds(labels))
                found = [rare_in_first_50(s, rare["object_id"], kept_aside)[0] for s in searches]
                row["rare in first 50"] = np.mean(found)
    print_table(list(rows.values()))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (classes, search, field, ingredients)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
