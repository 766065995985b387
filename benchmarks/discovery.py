"""The default against the ALeRCE paper's method, on real data.

python -m benchmarks.discovery [classes] [search] [field] [redshift]
"""

import sys
from collections import Counter

import numpy as np
import polars as pl
from scipy.stats import spearmanr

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
from oddlight.explain import assess, ranked
from oddlight.extraction import Recipe, standardise_table
from oddlight.io import read_labels
from oddlight.model import fit_model, training_sample
from oddlight.model.views import MAX_VIEWED_OBJECTS, earlier_views
from oddlight.papers.evaluation.measures import auroc
from oddlight.simulate import simulate

CURVES = ("ztf-transients", "catalina-periodic", "catalina-stochastic")
TABLE = "alerce-features/periodic"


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


def classes(methods=("default", "alerce")):
    rows = []
    for name in (*CURVES, TABLE):
        for method in methods:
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


def searched(table, curves, ids, *, catalog=None, labels=None, **fitting):
    """Train and rank as `oddlight.find` does, on features that are measured already."""
    chosen, views = rows_of(table, ids), None
    if fitting.get("detector", "default") == "default":
        pool = chosen if labels is None else labels
        classes = pool.get_column("label", default=None)
        viewed = training_sample(pool["object_id"], labels=classes, size=MAX_VIEWED_OBJECTS)
        views = earlier_views(curves.select(viewed), fitting["recipe"], catalog=catalog)
    model = fit_model(chosen if labels is None else table, labels=labels, views=views, **fitting)
    assessment = assess(model, chosen, curves, catalog=catalog, explain_top=0, threshold=0)
    return ranked(assessment.scores)


def search(feature_sets=("default", "alerce")):
    curves, labels = load("ztf-transients")
    rare, rows, normal = rare_transients()["object_id"], [], []
    for feature_set in feature_sets:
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


def redshift():
    """The same objects without and with their redshift and E(B-V)."""
    curves, labels = load("ztf-transients")
    context = pl.read_csv(data_folder() / "ztf-transients" / "context.csv")
    curves, labels = curves.select(context["object_id"]), rows_of(labels, context["object_id"])
    recipe, rare, rows = Recipe.for_curves(curves), rare_transients()["object_id"], []
    for catalog in (None, context):
        table = recipe.extract(curves, catalog=catalog).table
        unseen = oddlight.evaluate(table, labels=labels, detectors=["default"], report=False).scores
        counts = []
        for known, others in thirds(labels):
            options = {"labels": known, "recipe": recipe, "catalog": catalog}
            scores = searched(table, curves, [*others, *rare], **options)
            counts.append(rare_in_first_50(scores, rare, kept_aside)[0])
        row = {"redshift": catalog is not None, "unseen class": mean_auroc(unseen)}
        rows.append(row | {"rare in first 50": np.mean(counts)})
    print_table(rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (classes, search, field, redshift)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
