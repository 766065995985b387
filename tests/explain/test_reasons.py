import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlight.explain import reasons
from oddlight.explain.sentences import sentence
from oddlight.extraction import Recipe, describe
from oddlight.model import fit_model
from oddlight.simulate import simulate


@pytest.fixture(scope="module")
def fitted():
    survey = simulate(400, mix={"SNIa": 0.6, "SNII": 0.4})
    table = Recipe.for_curves(survey.curves).extract(survey.curves).table
    return fit_model(table, labels=survey.labels), table


@pytest.mark.parametrize("feature", ["colour_0d", "fade_15d", "night_step", "Skew_r"])
def test_a_feature_pushed_far_out_is_the_first_reason(fitted, feature):
    model, table = fitted
    pushed = table.head(10).with_columns(pl.lit(40.0).alias(feature))
    first = reasons(model, pushed).unique("object_id", keep="first")
    assert (first["feature"] == feature).sum() >= 9
    assert (first["contribution"] > 0).all()


def test_contributions_add_up_to_the_fall_in_the_actual_score(fitted):
    model, table = fitted
    strangest = table[model.score(table)["score"].arg_max()]
    explained = reasons(model, strangest)
    assert explained["group"].is_unique().all()
    X, row = model.inputs(strangest)
    route = model.route(strangest)
    before = model.score_matrix(X, row, route.branch)[0]
    for index, name in enumerate(model.columns):
        if describe(name).group in explained["group"] and strangest[name].count():
            X[0, index] = model.profile[route.label[0], index, 2]
    fall = before - model.score_matrix(X, row, route.branch)[0]
    assert fall > 1 and explained["contribution"].sum() == pytest.approx(fall)


def test_reasons_do_not_depend_on_the_batch(fitted):
    model, table = fitted
    alone = pl.concat([reasons(model, row) for row in table.head(3).iter_slices(1)])
    assert_frame_equal(alone, reasons(model, table.head(3)), check_exact=True)


def test_a_sentence_gives_value_unit_and_what_is_typical():
    words = sentence(describe("fade_30d"), 0.3141, 1.9, "SNIa")
    assert words == "Fading in 30 days from peak is 0.314 mag; typical of SNIa is 1.9 mag."
    assert sentence(describe("zphot"), 1.0001, 1, "AGN").startswith("zphot is 1.0001;")
