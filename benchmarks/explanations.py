"""Are the reasons faithful to the score, and what do they cost?"""

import re
import time

import numpy as np
import polars as pl

import oddlight
from benchmarks.common import best_time, data_folder, print_table
from benchmarks.concerns import ALERT_SETS
from benchmarks.search import PHOTOMETRY, chosen_half, load, measured, rows_of, thirds
from oddlight.explain import assess, reasons, support
from oddlight.extraction import describe
from oddlight.model import feature_matrix, fit_model, load_model
from oddlight.model.model import PROFILE_QUANTILES
from oddlight.papers.study.surrogate import fit_surrogate, shap_values

OBJECTS = 100
RUNS = (
    ("ztf-transients", "default", "default"),
    ("catalina-periodic", "default", "default"),
    ("catalina-stochastic", "default", "default"),
    *(("catalina-stochastic", "agn", name) for name in ("iforest", "ocsvm", "mcdsvdd", "agn-ae")),
)


def with_values(table, columns, X):
    return table.with_columns(pl.DataFrame(X, columns, orient="row", nan_to_null=True))


def pushed_is_first(model, table, normal):
    """Move one feature three times its whole range beyond its largest or smallest value."""
    rng = np.random.default_rng(0)
    everyone, X = (feature_matrix(rows, model.columns) for rows in (table, normal))
    low, high = np.nanmin(everyone, axis=0), np.nanmax(everyone, axis=0)
    features = [describe(name) for name in model.columns]
    quotable = support.measured(normal, model.columns, features, [None] * len(X))
    quotable &= np.isfinite(model.profiles(normal)[:, :, 0]) & (high > low)
    column = np.array([rng.choice(np.flatnonzero(row)) for row in quotable])
    far = np.where(
        rng.random(len(X)) < 0.5, (4 * high - 3 * low)[column], (4 * low - 3 * high)[column]
    )
    X[np.arange(len(X)), column] = far
    explained = reasons(model, with_values(normal, model.columns, X))
    first = explained.unique("object_id", keep="first", maintain_order=True)["feature"]
    return np.mean(first.to_numpy() == np.array(model.columns)[column])


def fall_after_reset(model, candidates, chosen):
    """The mean fall in score when each candidate's chosen columns take its class's medians."""
    X, training_row = model.inputs(candidates)
    route = model.route(candidates)
    typical = model.profiles(candidates)[:, :, list(PROFILE_QUANTILES).index("typical")]
    reset = np.where(chosen & np.isfinite(X + typical), typical, X)
    before, after = (model.score_matrix(x, training_row, route.branch) for x in (X, reset))
    return float(np.mean(before - after))


def surrogate_order(model, table, candidates):
    """The AGN paper's method: SHAP values of a LightGBM fit to the scores; columns, best first."""
    trees = fit_surrogate(
        feature_matrix(table, model.columns), model.score(table)["score"].to_numpy()
    )
    return np.argsort(-shap_values(trees, feature_matrix(candidates, model.columns)), axis=1)


def falls(model, table, candidates):
    """Both methods reset three features, and then the three groups that hold their reasons."""
    columns = np.array(model.columns)
    groups = np.array([describe(name).group for name in model.columns])
    top = reasons(model, candidates).group_by("object_id", maintain_order=True).head(3)
    ours = [part["feature"].to_list() for part in top.partition_by("object_id")]
    order = surrogate_order(model, table, candidates)
    their_groups = [list(dict.fromkeys(groups[row]))[:3] for row in order]
    choices = {
        "3 features": [np.isin(columns, names) for names in ours],
        "surrogate's 3 features": [np.isin(columns, columns[row[:3]]) for row in order],
        "3 groups": [np.isin(groups, groups[np.isin(columns, names)]) for names in ours],
        "surrogate's 3 groups": [np.isin(groups, names) for names in their_groups],
    }
    return {name: fall_after_reset(model, candidates, np.array(c)) for name, c in choices.items()}


def faithfulness(name, feature_set, detector, reported):
    curves, labels = load(name)
    start = time.process_time()
    table, recipe = measured(curves, feature_set)
    feature_time = time.process_time() - start
    known, unseen = thirds(labels)[0]
    model = fit_model(table, labels=known, detector=detector, recipe=recipe)
    flagged = rows_of(table, model.score(table).filter(pl.col("p_value") < 0.01)["object_id"])
    scores = model.score(rows_of(table, unseen.filter(reported(unseen))))
    normal = rows_of(table, scores.filter(pl.col("p_value") > 0.2)["object_id"].head(OBJECTS))
    candidates = rows_of(table, scores.top_k(30, by="score")["object_id"])

    def cost(work):
        return best_time(work, 1, time.process_time) / feature_time

    return {
        "data": name,
        "detector": detector,
        "pushed is first": pushed_is_first(model, table, normal),
        **falls(model, table, candidates),
        "explaining / features": cost(lambda: reasons(model, flagged)),
        "scoring / features": cost(lambda: model.score(table)),
    }


def unsupported(explanations, table, curves):
    """The reasons whose value is missing, or that name a phase with no detection near it."""
    values = {row["object_id"]: row for row in table.iter_rows(named=True)}
    for name, feature, words in explanations.select("object_id", "feature", "sentence").rows():
        if feature != "none" and values[name][feature] is None:
            yield name, words
        for minus, day in re.findall(r"(minus|rise_)?(\d+)d(?=_|$)", feature):
            when = values[name]["outburst_mjd"] + (-1 if minus else 1) * int(day)
            seen = curves.select([name]).points.filter(pl.col("kind") != "limit")["mjd"]
            if (seen - when).abs().min() > max(3, int(day) / 4) + 0.5:
                yield name, words


def flagged_reasons(name):
    model = load_model("ztf")
    curves = oddlight.read(data_folder() / name / PHOTOMETRY.get(name, "photometry.parquet"))
    table = model.recipe.extract(curves).table
    found = assess(model, table, curves, explain_top=0).explanations
    return {
        "data": name,
        "objects": found["object_id"].n_unique(),
        "with nothing to quote": (found["feature"] == "none").sum(),
        "reasons": found.height,
        "unsupported": len(list(unsupported(found, table, curves))),
    }


def main():
    reported = chosen_half(__doc__)
    print_table([faithfulness(*run, reported) for run in RUNS], 2)
    print_table([flagged_reasons(name) for name in ("ztf-transients", *ALERT_SETS)])


if __name__ == "__main__":
    main()
