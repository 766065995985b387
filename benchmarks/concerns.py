"""Are faults in real normal curves caught, and are real rare objects spared?"""

import numpy as np
import polars as pl

import oddlight
from benchmarks.common import data_folder, print_table
from benchmarks.search import chosen_half, load, measured, rare_transients, thirds
from oddlight.explain import assess, ranked
from oddlight.model import fit_model, load_model
from oddlight.runs.candidates import choose_candidates

TOP = 0.02  # the p-value of about the fiftieth candidate in the rare-transient search
PER_FAULT = 200
RARE = ["TDE", "rare-SN", "nova", "gap-transient", "afterglow"]
BUNDLED = ("ztf", "ztf-transients")
ALERT_SETS = ("ztf-night", "ztf-fast", "ztf-bts", "ztf-tde-forced")
mag, mjd = pl.col("mag"), pl.col("mjd")


def offset(rng):
    return rng.choice([-1, 1]) * rng.uniform(1, 3)


def bad_point(curve, rng):
    hit = pl.int_range(pl.len()) == rng.integers(len(curve))
    return curve.with_columns(mag + hit * offset(rng))


def bad_night(curve, rng):
    return curve.with_columns(mag + ((mjd - rng.choice(curve["mjd"])).abs() < 0.5) * offset(rng))


def stray_detections(curve, rng):
    count = rng.integers(1, 5)
    when = rng.choice([-1, 1], count) * rng.uniform(300, 1500, count) + curve["mjd"].mean()
    extra = curve[rng.integers(len(curve), size=count)]
    return pl.concat([curve, extra.with_columns(mjd=when, mag=rng.uniform(18.5, 20.5, count))])


def in_template(curve, rng):
    """The template holds some of the transient's light, so it lingers as a negative source."""
    held = 10 ** (-0.4 * (curve["mag"].min() + rng.uniform(0.5, 1.5)))
    own = curve.with_columns(mag=-2.5 * (10 ** (-0.4 * mag) - held).abs().log10())
    count = rng.integers(20, 100)
    later = curve[rng.integers(len(curve), size=count)].with_columns(
        mjd=curve["mjd"].max() + rng.uniform(120, 900, count),
        mag=-2.5 * np.log10(held) + pl.col("mag_err") * pl.Series(rng.normal(size=count)),
    )
    return pl.concat([own.filter(mag < 20.7), later])


def changed_reference(curve, rng):
    return curve.with_columns(mag + (mjd > mjd.quantile(rng.uniform(0.3, 0.7))) * offset(rng) / 2)


def changed_reference_in_r(curve, rng):
    later = (mjd > mjd.quantile(rng.uniform(0.3, 0.7)) + 0.5) & (pl.col("band") == "r")
    return curve.with_columns(mag + later * offset(rng) / 2)


def blended(curve, rng):
    neighbour = curve["mag"].min() - rng.uniform(0.5, 1.5)
    taken = pl.Series(rng.random(len(curve)) < rng.uniform(0.2, 0.5))
    noisy = neighbour + pl.col("mag_err") * pl.Series(rng.normal(size=len(curve)))
    return curve.with_columns(mag=pl.when(taken).then(noisy).otherwise(mag))


ANY_SOURCE = (bad_point, bad_night, changed_reference, blended)
FAULTS = {
    "ztf-transients": (*ANY_SOURCE, changed_reference_in_r, stray_detections, in_template),
    "catalina-periodic": ANY_SOURCE,
    "catalina-stochastic": ANY_SOURCE,
}


def judged(model, curves):
    return assess(
        model, model.recipe.extract(curves).table, curves, explain_top=0, threshold=0
    ).scores


def trained(curves, labels):
    table, recipe = measured(curves.select(labels["object_id"]))
    return fit_model(table, labels=labels, recipe=recipe)


def injections(name, model, curves, ids):
    """Objects that were ordinary, and that a fault brings to the top."""
    clean = judged(model, curves.select(ids)).filter(pl.col("p_value") > 0.1, ~pl.col("set_apart"))
    points = curves.select(clean["object_id"].head(PER_FAULT)).points
    each = points.select("object_id", "mjd", "band", "mag", "mag_err").partition_by("object_id")
    for fault in FAULTS[name]:
        rng = np.random.default_rng(0)
        spoiled = oddlight.read(pl.concat([fault(curve, rng) for curve in each]))
        top = judged(model, spoiled).filter(pl.col("p_value") < TOP)
        noted = ~top["set_apart"] & (top["concerns"].list.len() > 0)
        counts = {
            "reach the top": top.height,
            "caught": top["set_apart"].sum(),
            "noted": noted.sum(),
        }
        yield {"data": name, "fault": fault.__name__.replace("_", " "), **counts}


def spared(name, model, scores, rare):
    scores = scores.filter(pl.col("object_id").is_in(list(rare)))
    return {
        "data": name,
        "model": model,
        "rare": scores.height,
        "apart for a fault": (scores["set_apart"] & ~scores["out_of_scope"]).sum(),
        "outside the scope": scores["out_of_scope"].sum(),
        "with a note": (~scores["set_apart"] & (scores["concerns"].list.len() > 0)).sum(),
    }


def residues(curves):
    """Supernovae of 2018, when ZTF built its references, with 30 detections over 500 days later."""
    late = (mjd > mjd.min() + 500).sum() >= 30
    found = curves.points.group_by("object_id").agg(residue=late & (mjd.min() < 58484))
    return found.filter("residue")["object_id"].to_list()


def searches():
    """The name, model, ranked scores and rare ids of each search of a real set."""
    curves, labels = load("ztf-transients")
    table, recipe = measured(curves)
    for name, given in (("labels", labels), ("no labels", None)):
        scores = judged(fit_model(table, labels=given, recipe=recipe), curves)
        listed = set(choose_candidates(ranked(scores))["object_id"])
        held = residues(curves)
        print(f"{name}: {len(listed.intersection(held))} of {len(held)} residues are candidates")
        yield "ztf-transients", name, scores, rare_transients()["object_id"]
    rare = rare_transients()["object_id"]
    for name in BUNDLED:
        yield "ztf-transients", name, judged(load_model(name), curves.select(rare)), rare
    for data in ALERT_SETS:
        curves = oddlight.read(data_folder() / data / "photometry.parquet")
        rare = pl.read_csv(data_folder() / data / "labels.csv").filter(pl.col("label").is_in(RARE))
        for name in BUNDLED:
            scores = judged(load_model(name), curves.select(rare["object_id"]))
            yield data, name, scores, rare["object_id"]


def main():
    reported = chosen_half(__doc__)
    caught = []
    for name in FAULTS:
        curves, labels = load(name)
        known, unseen = thirds(labels)[0]
        caught += injections(name, trained(curves, known), curves, unseen.filter(reported(unseen)))
    total = pl.DataFrame(caught).sum().with_columns(data=pl.lit("all"), fault=pl.lit("all"))
    share = pl.col("caught") / pl.col("reach the top")
    print_table(pl.concat([pl.DataFrame(caught), total]).with_columns(share=share), 2)
    print_table([spared(*search) for search in searches()])


if __name__ == "__main__":
    main()
