"""Measure the bundled `ztf-transients` model on objects it has not seen, or rebuild it.

python -m benchmarks.bundled            measure
python -m benchmarks.bundled --rebuild  write the model into the package
"""

import sys
from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import oddlight
from benchmarks.common import data_folder, print_table
from benchmarks.search import (
    first_days,
    kept_aside,
    load,
    rare_in_first_50,
    rare_transients,
    rows_of,
    thirds,
)
from oddlight.explain import assess, ranked
from oddlight.extraction import Recipe, model_columns
from oddlight.model import fit_model
from oddlight.model.model import BUNDLED

RECIPE = Recipe("default", ("g", "r"), "difference")
YOUNG_SHARE = 0.25
# Error bars and visits per night tell the two sources of data apart, not the two kinds of object.
SURVEY_SIGNATURES = ("significance", "fold_excess", "within_night", "peak_night", "Autocor_length")


def per_point(curves, per_object):
    return np.repeat(per_object, np.diff(curves.offsets))


def cut_between(curves, shortest, longest, rng):
    days = per_point(curves, rng.uniform(shortest, longest, len(curves)))
    return RECIPE.extract(first_days(curves, pl.Series(days))).table


def thinned(curves, rng):
    share = per_point(curves, rng.uniform(0.1, 1, len(curves)))
    return replace(curves, points=curves.points.filter(rng.random(len(share)) < share))


def counterexamples(variables):
    """Variable stars and AGN of the tuning half: whole, thinned and cut short."""
    rng = np.random.default_rng(0)
    curves = variables.select(variables.ids.filter(~kept_aside(variables.ids)))
    return pl.concat(
        [
            RECIPE.extract(thinned(curves, rng)).table,
            cut_between(thinned(curves, rng), 15, 200, rng),
            cut_between(curves, 6, 40, rng),
            cut_between(curves, 20, 40, rng),
        ]
    )


def build(curves, labels, outside):
    """Each supernova is learned once: most whole, some as they were when young."""
    rng = np.random.default_rng(0)
    curves = curves.select(labels["object_id"])
    whole, young = RECIPE.extract(curves).table, cut_between(curves, 6, 20, rng)
    chosen = young.sample(fraction=YOUNG_SHARE, seed=0)
    table = pl.concat([whole.join(chosen, "object_id", "anti"), chosen])
    model = fit_model(table, labels=labels, recipe=RECIPE)
    scope = model.scope.with_gate(
        pl.concat([whole, young, cut_between(curves, 20, 60, rng)]),
        outside,
        columns=[c for c in model_columns(whole.columns) if not c.startswith(SURVEY_SIGNATURES)],
        sentence="it looks more like a variable star or an AGN than like a transient.",
    )
    return replace(model, scope=scope)


def judged(model, curves):
    table = RECIPE.extract(curves).table
    return ranked(assess(model, table, curves, explain_top=0, threshold=0).scores)


def measure(curves, labels, variables, outside):
    rare, rows = rare_transients()["object_id"], []
    for known, unseen in thirds(labels):
        model = build(curves, known, outside)
        for days in (10, 30, 60, np.inf):
            scores = judged(model, first_days(curves.select([*unseen, *rare]), days))
            half = scores.filter(kept_aside(scores["object_id"]))
            is_rare = half["object_id"].is_in(list(rare))
            found, found_in_half = rare_in_first_50(scores, rare, kept_aside)
            rows.append(
                {
                    "days": days,
                    "scored": scores.height,
                    "rare scored": rows_of(scores, rare).height,
                    "rare in first 50": found,
                    "kept aside": found_in_half,
                    "AUROC": roc_auc_score(is_rare, half["score"]),
                    "normal p<0.05": (half.filter(~is_rare)["p_value"] < 0.05).mean(),
                    "normal outside": half.filter(~is_rare)["out_of_scope"].mean(),
                    "rare outside": half.filter(is_rare)["out_of_scope"].mean(),
                }
            )
    print_table(pl.DataFrame(rows).group_by("days", maintain_order=True).mean(), 2)

    shipped = oddlight.load_model("ztf-transients")
    unseen = variables.select(variables.ids.filter(kept_aside(variables.ids)))
    others = {
        "ztf-variables": unseen,
        "ztf-variables, 30 days": first_days(unseen, 30),
        "Fink alerts": oddlight.read(data_folder() / "formats" / "fink_api" / "light_curves.csv"),
        "rare transients": curves.select(rare),
    }
    outcomes = {name: judged(shipped, each)["out_of_scope"] for name, each in others.items()}
    print_table([{"data": k, "scored": len(v), "outside": v.mean()} for k, v in outcomes.items()])


def main():
    curves, labels = load("ztf-transients")
    variables, _ = load("ztf-variables")
    outside = counterexamples(variables)
    if "--rebuild" in sys.argv:
        build(curves, labels, outside).save(BUNDLED / "ztf-transients.model")
    else:
        measure(curves, labels, variables, outside)


if __name__ == "__main__":
    main()
