from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddlight
from benchmarks import concerns as faults
from oddlight.explain import assess, ranked
from oddlight.extraction import Recipe
from oddlight.model import fit_model
from oddlight.simulate import simulate
from oddlight.vetting.features import doubtful_features
from oddlight.vetting.photometry import photometry_concerns

SUPERNOVAE = {"SNIa": 0.6, "SNII": 0.4}


@pytest.fixture(scope="module")
def model():
    survey = simulate(800, mix=SUPERNOVAE)
    return faults.trained(survey.curves, survey.labels)


@pytest.fixture(scope="module")
def ordinary():
    return simulate(80, seed=1, mix=SUPERNOVAE, first=1000).detections


def judged(model, points):
    curves = oddlight.read(points)
    return ranked(assess(model, model.recipe.extract(curves).table, curves).scores)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (faults.bad_night, "one night|One point"),
        (faults.blended, "neighbour"),
    ],
)
def test_a_fault_that_reaches_the_top_is_named_and_set_apart(model, ordinary, fault, words):
    rng = np.random.default_rng(0)
    spoiled = pl.concat([fault(curve, rng) for curve in ordinary.partition_by("object_id")])
    top = judged(model, spoiled).filter(pl.col("p_value") < 0.05)
    caught = top.filter("set_apart")
    assert caught.height > 0.6 * top.height > 0
    assert caught["concerns"].list.join(" ").str.contains(words).mean() > 0.6
    assert not caught["flagged"].any()


def test_a_new_reference_in_one_band_is_undone_where_the_cadence_shows_it(model, ordinary):
    rng = np.random.default_rng(0)
    each = ordinary.partition_by("object_id")
    stepped = judged(model, pl.concat([faults.changed_reference_in_r(c, rng) for c in each]))
    is_step = pl.col("concern_codes").list.contains("step")
    assert stepped.filter(is_step, "set_apart").height >= 10
    assert judged(model, ordinary).filter(is_step).is_empty()


def test_a_transient_in_its_template_is_named(model, ordinary):
    rng = np.random.default_rng(0)
    spoiled = pl.concat([faults.in_template(c, rng) for c in ordinary.partition_by("object_id")])
    top = judged(model, spoiled).filter(pl.col("p_value") < 0.05)
    assert top["concern_codes"].list.contains("in_template").mean() > 0.7


def test_a_concern_changes_rank_but_never_the_score(model, ordinary):
    rng = np.random.default_rng(0)
    each = ordinary.partition_by("object_id")
    points = pl.concat([*(faults.blended(curve, rng) for curve in each[:10]), *each[10:]])
    scores = judged(model, points)
    assert scores["set_apart"].sum() >= 5 and scores["set_apart"].is_sorted()
    plain = model.score(model.recipe.extract(oddlight.read(points)).table)
    assert scores.sort("object_id")["score"].equals(plain["score"])


@pytest.mark.parametrize("kind", ["kilonova", "TDE"])
def test_real_oddities_are_flagged_not_demoted(model, kind):
    scores = judged(model, simulate(20, planted={kind: 20}, first=2000).detections)
    assert scores["flagged"].mean() > 0.7


def test_a_history_that_has_just_begun_is_not_ranked_apart(model):
    nights = np.linspace(60000, 60002, 8)
    young = pl.DataFrame(
        {"object_id": "a", "mjd": nights, "band": "g", "mag": 19.0, "mag_err": 0.1}
    )
    row = judged(model, young).row(0, named=True)
    assert not row["set_apart"] and not row["concerns"]


@pytest.mark.parametrize(
    ("days", "fields", "code", "apart"),
    [
        ([0, 0.02], {"ssdistnr": 1.0}, "asteroid", True),
        ([0, 0.02], {"drb": 0.02}, "bogus", True),
        ([0, 2, 4], {"drb": 0.02}, "bogus", False),
        ([0, 0.02], {"reliability": 0.3}, "bogus", False),
        ([0, 0.002], {"ssdistnr": 25.0}, "maybe_moving", False),
    ],
)
def test_the_alerts_own_fields_raise_concerns(model, days, fields, code, apart):
    points = {
        "object_id": "a",
        "mjd": np.add(days, 60000),
        "band": "g",
        "mag": 16.0,
        "mag_err": 0.05,
    }
    curves = oddlight.read(pl.DataFrame(points | fields))
    table = model.recipe.extract(curves).table
    found = photometry_concerns(model, table, model.score(table), curves, None)
    assert [(concern.code, concern.set_apart) for concern in found] == [(code, apart)]


def test_concerns_do_not_depend_on_the_batch_and_come_with_points_and_reasons(model, ordinary):
    rng = np.random.default_rng(0)
    each = [faults.bad_night(curve, rng) for curve in ordinary.partition_by("object_id")[:12]]
    curves = oddlight.read(pl.concat(each))
    together = assess(model, model.recipe.extract(curves).table, curves)
    alone = pl.concat(judged(model, curve).drop("rank") for curve in each)
    assert_frame_equal(together.scores, alone)
    apart = together.scores.filter("set_apart")
    assert apart.height and set(apart["object_id"]) <= set(together.explanations["object_id"])
    assert set(apart["concern_mjds"].explode().explode()) <= set(curves.points["mjd"])


def test_aliases_loose_time_scales_and_diverged_fits_are_doubted():
    curves = simulate(40, mix={"RRL": 1}).curves
    table = Recipe.for_curves(curves, feature_set="alerce").extract(curves).table
    model = fit_model(table, feature_set="alerce", detector="iforest")
    spoiled = table.head(1).with_columns(
        Multiband_period=0.99727, GP_DRW_tau_g=1e5, Harmonics_mag_1_r=1e6, Gskew_r=80.0
    )
    said = " ".join(d.sentence(0) for d in doubtful_features(model, spoiled) if d.cells.any())
    assert all(words in said for words in ("alias", "time scale", "diverged", "impossible"))


def test_apparent_magnitudes_among_difference_ones_are_outside_the_scope(model, ordinary):
    curves = oddlight.read(ordinary)
    kinds = pl.Series(["apparent"] + ["difference"] * (len(curves) - 1))
    curves = replace(curves, objects=curves.objects.with_columns(photometry=kinds))
    model = replace(
        model, recipe=replace(model.recipe, photometry="difference", accepts=("difference",))
    )
    scores = assess(model, model.recipe.extract(curves).table, curves, explain_top=0).scores
    assert scores["concern_codes"].list.contains("wrong_photometry").arg_true().to_list() == [0]


def test_negative_subtractions_are_not_offered_as_transients(model, ordinary):
    scores = judged(model, ordinary.with_columns(isdiffpos=pl.lit("f")))
    assert scores["out_of_scope"].all()
    assert scores["concern_codes"][0][0] == "out_of_scope"
