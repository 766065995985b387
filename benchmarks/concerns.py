"""Are faults in real normal curves caught, and are real and simulated rarities spared?"""

import numpy as np
import polars as pl

import oddlight
from benchmarks.common import print_table
from benchmarks.search import chosen_half, load, measured, rare_transients, thirds
from oddlight.explain import assess
from oddlight.model import fit_model
from oddlight.simulate import simulate

TOP = 0.02  # the p-value of about the fiftieth candidate in the rare-transient search
PER_FAULT = 200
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


def blended(curve, rng):
    neighbour = curve["mag"].min() - rng.uniform(0.5, 1.5)
    taken = pl.Series(rng.random(len(curve)) < rng.uniform(0.2, 0.5))
    noisy = neighbour + pl.col("mag_err") * pl.Series(rng.normal(size=len(curve)))
    return curve.with_columns(mag=pl.when(taken).then(noisy).otherwise(mag))


def sparse(curve, rng):
    band = curve["band"].mode().min()
    return curve.filter(band=band).sample(6, seed=int(rng.integers(1 << 30)))


ANY_SOURCE = (bad_point, bad_night, changed_reference, blended, sparse)
FAULTS = {
    "ztf-transients": (*ANY_SOURCE, stray_detections, in_template),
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
        counts = {"reach the top": top.height, "caught": top["set_apart"].sum()}
        yield {"data": name, "fault": fault.__name__.replace("_", " "), **counts}


def spared(kind, scores):
    demoted = scores["set_apart"]
    return {"rarities": kind, "objects": len(demoted), "set apart": demoted.mean()}


def main():
    reported = chosen_half(__doc__)
    caught, rarities = [], []
    for name in FAULTS:
        curves, labels = load(name)
        known, unseen = thirds(labels)[0]
        model = trained(curves, known)
        caught += injections(name, model, curves, unseen.filter(reported(unseen)))
        if name == "ztf-transients":
            rare = rare_transients()["object_id"]
            scores = judged(model, curves.select(rare.filter(reported(rare))))
            rarities.append(spared("real rare transients", scores))
    total = pl.DataFrame(caught).sum().with_columns(data=pl.lit("all"), fault=pl.lit("all"))
    share = pl.col("caught") / pl.col("reach the top")
    print_table(pl.concat([pl.DataFrame(caught), total]).with_columns(share=share), 2)

    seed = int(reported(["seed"])[0])
    normal = simulate(3000, seed=seed)
    model = trained(normal.curves, normal.labels)
    for kind in ("kilonova", "flare", "changing-state AGN", "BLAP"):
        curves = simulate(100, seed=seed, planted={kind: 100}, first=3000).curves
        rarities.append(spared(f"simulated {kind}", judged(model, curves)))
    print_table(rarities, 2)


if __name__ == "__main__":
    main()
