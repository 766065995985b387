"""The bundled models on real objects that they have not learned.

python -m benchmarks.night [blind] [night] [p_values] [ages] [replay] [others] [rubin]
"""

import sys

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import oddlight
from benchmarks import bundled_data as data
from benchmarks.bundled_views import ALERT_DAYS, Views
from benchmarks.common import data_folder, print_table
from benchmarks.search import first_days, kept_aside, rows_of
from oddlight.model import Scaler, feature_matrix

SUPERNOVAE = ["SNIa", "SNII", "SNIbc", "SLSN"]
RARE = ["rare-SN", "TDE", "nova", "gap-transient", "afterglow"]
IS_RARE, IS_FLAGGED = pl.col("label").is_in(RARE), pl.col("p_value") < 0.01
IS_TRANSIENT = IS_RARE | pl.col("label").is_in(SUPERNOVAE)


def found(name, model, **options):
    """Every object of a set with its label, and its scores if it was ranked; the best first."""
    path, labels = data_folder() / name / "photometry.parquet", data.read_set(name)[1]
    scores = oddlight.find(path, model=model, report=False, **options).scores
    scores = scores.select("object_id", "rank", "p_value", "branch", "flagged", "set_apart")
    return labels.join(scores, "object_id", "left").sort("rank", nulls_last=True)


def unseen_transients():
    """Supernovae and rare transients that the bundled model has not learned, without limits."""
    folder = data_folder() / "ztf-transients"
    labels = pl.concat([pl.read_csv(folder / name) for name in ("labels.csv", "rare.csv")])
    labels = rows_of(labels, data.tested_ids() | set(labels.filter(IS_RARE)["object_id"]))
    curves = data.curves_of(pl.read_parquet(folder / "detections.parquet"), labels)
    both = [*curves, *data.curves_of(*data.read_set("ztf-bts"))]
    return list({curve.name: curve for curve in both}.values())


def as_alerts(curves, rng, repeats, youngest=3):
    """Each curve as an alert shows it, at random ages up to 45 days."""
    views = Views()
    for curve in curves * repeats:
        past = curve[curve.mjd <= curve.mjd[0] + rng.uniform(youngest, 45)]
        views.add(past[past.mjd >= past.mjd[-1] - ALERT_DAYS])
    return views


def whole(curves):
    views = Views()
    for curve in curves:
        views.add(curve)
    return views


def quality(table, score):
    """AUROC and the share of rare objects above 98% of ordinary ones, with bootstrap errors."""
    rare, rng = table.select(IS_RARE).to_series().to_numpy(), np.random.default_rng(0)
    objects = np.unique(table["object_id"].to_numpy(), return_inverse=True)[1]

    def measure(weight):
        cut = np.quantile(np.repeat(score[~rare], weight[~rare]), 0.98)
        area = roc_auc_score(rare, score, sample_weight=weight)
        return area, np.average(score[rare] > cut, weights=weight[rare])

    draws = (rng.poisson(1, objects.max() + 1)[objects] for _ in range(200))
    errors = np.std([measure(weight) for weight in draws], axis=0)
    pairs = zip(measure(np.ones(len(rare), int)), errors, strict=True)
    return dict(
        zip(("AUROC", "rare found at 2%"), (f"{v:.2f} ± {e:.2f}" for v, e in pairs), strict=True)
    )


def blind():
    """`ztf-bts` chose no setting. The peers get the same features and the same supernovae."""
    model, rng = oddlight.load_model("ztf-transients"), np.random.default_rng(0)
    used = [
        name for name, weight in zip(model.columns, model.feature_weights, strict=True) if weight
    ]
    training = [curve[np.isfinite(curve.err)] for curve in data.supernovae()]
    tested, rows = list(data.curves_of(*data.read_set("ztf-bts"))), []
    for name, view in (
        ("alerts", lambda c, n: as_alerts(c, rng, n)),
        ("whole", lambda c, _: whole(c)),
    ):
        known, table = (view(c, n).measured(model.recipe) for c, n in ((training, 1), (tested, 5)))
        columns = [column for column in used if known[column].count() >= 5]
        scaler = Scaler.fit(feature_matrix(known, columns), "normal")
        X, Y = (scaler.transform(feature_matrix(each, columns)) for each in (known, table))
        scores = {
            "oddlight": model.score(table)["score"].to_numpy(),
            "ten nearest neighbours": NearestNeighbors().fit(X).kneighbors(Y, 10)[0].mean(axis=1),
            "isolation forest": -IsolationForest(random_state=0).fit(X).score_samples(Y),
        }
        rows += [{"curves": name, "method": m} | quality(table, s) for m, s in scores.items()]
    print_table(rows)


def night_figures(model="ztf"):
    scores = found("ztf-night", model)
    points = oddlight.read(data_folder() / "ztf-night" / "photometry.parquet").points
    counts = points.filter("good", kind="detection")["object_id"].value_counts()
    real = rows_of(
        scores.filter(~pl.col("planted")), counts.filter(pl.col("count") >= 3)["object_id"]
    )
    labelled = scores.filter(~pl.col("label").is_in(["unlabelled", "asteroid"]))
    planted = scores.filter("planted").with_columns(pl.col("rank").fill_null(10**9))
    aside = planted.filter(kept_aside(planted["object_id"]))
    routed = labelled.filter(~pl.col("planted"), pl.col("rank").is_not_null())
    return {
        "ranked": real["rank"].is_not_null().mean(),
        "rare in 50": labelled.head(50)["rare"].sum(),
        "variables in 50": labelled.head(50).filter(~IS_TRANSIENT).height,
        "AUROC": roc_auc_score(planted["rare"], -planted["rank"]),
        "AUROC, kept aside": roc_auc_score(aside["rare"], -aside["rank"]),
        "right branch": routed.select(
            ((pl.col("branch") == "Transient") == IS_TRANSIENT).mean()
        ).item(),
    }


def night():
    print_table([{"model": str(m)} | night_figures(m) for m in ("ztf", "ztf-transients", None)])


def p_values():
    """How often ordinary objects fall below p = 0.01."""
    model, rng = oddlight.load_model("ztf"), np.random.default_rng(0)
    ordinary = [curve for curve in unseen_transients() if curve.label in SUPERNOVAE]
    views = (as_alerts(ordinary, rng, 4, youngest=0), whole(ordinary))
    table = pl.concat([each.measured(model.recipe) for each in views])
    scores = table.hstack(model.score(table).select("p_value"))
    real = found("ztf-alerts", "ztf").drop_nulls("rank")
    real = real.filter(~IS_RARE, ~pl.col("label").is_in(["unlabelled", "asteroid"]))

    def bins(column, edges):
        return pl.lit(pl.Series(edges)).gather(
            pl.lit(pl.Series(edges)).search_sorted(pl.col(column), "right") - 1
        )

    for title, rows, key in (
        ("points, from", scores, bins("n_points", [2, 3, 5, 10, 20, 50])),
        ("days, from", scores, bins("time_span", [0, 3, 10, 20, 32, 100])),
        ("class", scores, pl.col("label")),
        ("class, real alerts", real, pl.col("label")),
    ):
        print_table(rows.group_by(key.alias(title)).agg(pl.len(), IS_FLAGGED.mean()).sort(title))


def ages():
    """The same transients, cut to the days after their first detection."""
    model, curves, rows = oddlight.load_model("ztf-transients"), unseen_transients(), []
    for days in (3, 10, 30, 60, np.inf):
        table = whole([c[c.mjd <= c.mjd[0] + days] for c in curves]).measured(model.recipe)
        outside = pl.Series([bool(line) for line in model.scope.objections(table)])
        table = table.with_columns(score=model.score(table)["score"], outside=outside)
        rare, first = table.filter(IS_RARE), table.sort("outside", -pl.col("score")).head(50)
        rows.append(
            {"days": days, "scored": table.height, "rare": rare.height}
            | {"rare in first 50": first.filter(IS_RARE).height}
            | quality(table, table["score"].to_numpy())
            | {"ordinary outside": table.filter(~IS_RARE)["outside"].mean()}
            | {"rare outside": rare["outside"].mean()}
        )
    print_table(rows)


def replay():
    """The day on which each transient is first flagged, counted from its brightest point."""
    model, views, rise = oddlight.load_model("ztf-transients"), Views(), {}
    for curve in unseen_transients():
        peak = curve.mjd[curve.mag.argmin()]
        rise[curve.name] = peak - curve.mjd[0]
        for count in range(2, np.searchsorted(curve.mjd, peak + 100) + 1):
            views.add(curve[:count])
    table = views.measured(model.recipe)
    day = pl.col("time_span") - pl.col("object_id").replace_strict(rise)
    scores = model.score(table).hstack(table.select("label", day=day))
    kind = pl.when(IS_RARE).then("label").otherwise(pl.lit("ordinary"))
    first = scores.group_by("object_id", kind).agg(pl.col("day").filter(IS_FLAGGED).min())
    day = pl.col("day")
    summary = first.group_by("label").agg(
        objects=pl.len(),
        flagged=day.count(),
        before_peak=(day < 0).sum(),
        **{f"day, {q:.0%}": day.quantile(q) for q in (0.25, 0.5, 0.75)},
    )
    print_table(summary.sort("label"), 0)


def others():
    """Fast transients, forced photometry, second outbursts, redshifts, and the scope."""
    fast = found("ztf-fast", "ztf-transients").filter(pl.col("label").is_in(["nova", "afterglow"]))
    rows = {"afterglows and novae": fast, "forced TDEs": found("ztf-tde-forced", "ztf-transients")}
    bts = oddlight.read(data_folder() / "ztf-bts" / "photometry.parquet")
    ordinary = data.read_set("ztf-bts")[1].filter(~IS_RARE)
    points = bts.select(ordinary["object_id"][::4]).points
    twice = pl.concat([points, points.with_columns(pl.col("mjd") + 400)])
    rows["supernovae, repeated"] = oddlight.find(twice, model="ztf", report=False).scores
    print_table(
        [{"data": k, "objects": len(v), "flagged": v["flagged"].sum()} for k, v in rows.items()]
    )

    model, labels = oddlight.load_model("ztf-transients"), data.read_set("ztf-bts")[1]
    given = labels.select("object_id", "redshift", "ebv")
    half = given.with_columns(pl.when(pl.Series(kept_aside(given["object_id"]))).then("redshift"))
    figures = []
    for name, catalog in (("none", None), ("half", half), ("all", given)):
        table = model.recipe.extract(bts, catalog=catalog).table.join(
            labels["object_id", "label"], "object_id"
        )
        scores = table.hstack(model.score(table).drop("object_id"))
        false = scores.filter(~IS_RARE).select(IS_FLAGGED.mean()).item()
        figures.append(
            {"redshifts": name, "ordinary below 0.01": false}
            | quality(table, scores["score"].to_numpy())
        )
    print_table(figures)

    alerts = model.recipe.extract(
        oddlight.read(data_folder() / "ztf-alerts" / "photometry.parquet")
    )
    known = data.read_set("ztf-alerts")[1].filter(~IS_TRANSIENT, pl.col("label") != "unlabelled")
    variables = oddlight.read(data_folder() / "ztf-variables" / "photometry.parquet")
    variables = variables.select(
        sorted(set(variables.ids) - set(oddlight.load_model("ztf").training_ids))[::3]
    )
    kinds = {
        "variables and AGN, real alerts": rows_of(alerts.table, known["object_id"]),
        "ztf-variables, not learned": model.recipe.extract(variables).table,
        "the same, first 30 days": model.recipe.extract(first_days(variables, 30)).table,
    }
    outside = {name: sum(map(bool, model.scope.objections(t))) for name, t in kinds.items()}
    print_table([{"data": k, "objects": len(t), "outside": outside[k]} for k, t in kinds.items()])


def rubin():
    """Without labels, in six bands with forced fluxes."""
    points, scores = data.read_set("rubin-alerts")[0], found("rubin-alerts", None)
    nights = pl.col("midpointMjdTai").floor().n_unique()
    seen = points.filter("detected").group_by("object_id").agg(pl.len(), nights=nights)
    enough = rows_of(scores, seen.filter(pl.col("len") >= 3, pl.col("nights") >= 2)["object_id"])
    print(f"ranked: {enough['rank'].count()} of {enough.height}")
    transient = (pl.col("branch") == "Transient").sum().alias("as transients")
    print_table(enough.group_by("label").agg(pl.len(), transient).sort("len", descending=True))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (blind, night, p_values, ages, replay, others, rubin)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
