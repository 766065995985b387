import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddlight
from oddlight.explain import reasons
from oddlight.explain.sentences import Peers, sentence
from oddlight.explain.support import measured
from oddlight.extraction import Feature, Recipe, describe
from oddlight.model import fit_model
from oddlight.simulate import simulate
from tests.vetting.made import curve_of, supernova


@pytest.fixture(scope="module")
def fitted():
    survey = simulate(400, mix={"SNIa": 0.6, "SNII": 0.4})
    recipe = Recipe.for_curves(survey.curves)
    table = recipe.extract(survey.curves).table
    return fit_model(table, labels=survey.labels, recipe=recipe), table


@pytest.mark.parametrize("feature", ["colour_0d", "fade_15d", "night_step", "Skew_r"])
def test_a_feature_pushed_far_out_is_the_first_reason(fitted, feature):
    model, table = fitted
    counts = np.isfinite(model.profiles(table)[:, model.columns.index(feature), 0])
    pushed = table.filter(counts).head(10).with_columns(pl.lit(40.0).alias(feature))
    first = reasons(model, pushed).unique("object_id", keep="first")
    assert (first["feature"] == feature).sum() >= 8
    assert (first["contribution"] > 0).all()


def test_contributions_come_from_the_actual_score(fitted):
    model, table = fitted
    strangest = table[model.score(table)["score"].arg_max()]
    explained = reasons(model, strangest)
    assert explained["group"].is_unique().all() and (explained["contribution"] > 0).all()
    pushed = table.head(1).with_columns(night_step=40.0)
    first = reasons(model, pushed).row(0, named=True)
    fall = model.score(pushed)["score"][0] - model.score(table.head(1))["score"][0]
    assert first["contribution"] == pytest.approx(fall, abs=0.5)


def test_a_luminosity_is_said_against_the_whole_class():
    feature = Feature("absolute_mag", "mag", "absolute magnitude", "luminosity")
    spread = {"p05": -19, "typical": -18, "p95": -17.5}
    assert sentence(feature, -14.2, spread | {"highest": -17.2}, Peers.of("SNIbc")) == (
        "At M = −14.2 it is 3.0 mag fainter than any SN Ibc."
    )
    assert sentence(feature, -20, spread, Peers.of("SNIbc")).endswith(
        "1.0 mag brighter than 95% of SNe Ibc."
    )


def test_no_reason_reads_a_day_that_was_not_observed(fitted):
    model, _ = fitted
    days = np.r_[0:26:2, 80:100:4]
    points = {
        "object_id": "a",
        "mjd": 60000 + days,
        "band": "g",
        "mag": supernova(days),
        "mag_err": 0.03,
    }
    curves = oddlight.read(pl.DataFrame(points))
    table = model.recipe.extract(curves).table
    for name, quoted in {"fade_10d": True, "fade_30d": False, "colour_0d": False}.items():
        explained = reasons(model, table.with_columns(pl.lit(-3.0).alias(name)), curves)
        assert (name in explained["feature"]) == quoted
        if quoted:
            reason = explained.filter(feature=name).row(0, named=True)
            assert (reason["mjd_start"], reason["mjd_end"]) == pytest.approx((60015, 60025), abs=2)


def test_every_feature_of_the_bundled_model_has_its_own_wording():
    model = oddlight.load_model("ztf")
    inputs = np.array(model.columns)[model.feature_weights > 0]
    spread, peers = {"p05": 0.5, "typical": 1, "p95": 1.5}, Peers.of("SNIa")
    for feature in map(describe, inputs.tolist()):
        words = sentence(feature, 2, spread, peers)
        assert not words.lower().startswith(f"{feature.description.lower()} is"), feature.name
        assert not set("[]{}|") & set(words)


def test_reasons_do_not_depend_on_the_batch(fitted):
    model, table = fitted
    alone = pl.concat([reasons(model, row) for row in table.head(3).iter_slices(1)])
    assert_frame_equal(alone, reasons(model, table.head(3)), check_exact=True)


@pytest.mark.parametrize(
    ("name", "value", "typical", "expected"),
    [
        (
            "fade_30d",
            0.3141,
            1.9,
            "It faded 0.31 mag in the 30 days after peak; typical of SNe Ia is 1.9 mag.",
        ),
        (
            "fade_30d",
            -0.4,
            1.9,
            "It brightened 0.4 mag in the 30 days after peak; typical SNe Ia faded 1.9 mag.",
        ),
        (
            "colour_0d",
            -0.4,
            0.1,
            "At peak it is bluer than 95% of SNe Ia (colour −0.4 mag, against a typical 0.1 mag).",
        ),
        (
            "extreme_lopsidedness",
            -0.845,
            0.1,
            "Its extremes lean more to flares than those of 95% of SNe Ia.",
        ),
        ("z[a|b]", 1.0001, 1, "z[a¦b] is 1.0001; typical of SNe Ia is 1."),
    ],
)
def test_a_sentence_gives_the_value_and_what_is_typical(name, value, typical, expected):
    spread = {"p05": typical - 0.2, "typical": typical, "p95": typical + 0.2}
    assert sentence(describe(name), value, spread, Peers.of("SNIa")) == expected


def explained_by_ztf(mjd, band, mag):
    table = pl.DataFrame({"object_id": "a", "mjd": 59000 + np.array(mjd), "band": band, "mag": mag})
    table = table.with_columns(mag_err=0.03)
    return oddlight.find(table, model="ztf", report=False).explanations


def test_a_change_within_one_night_is_said_at_the_rate_that_was_seen():
    found = explained_by_ztf([0, 0.125, 0.25], "r", [17.0, 17.9, 18.8])
    hourly = found["sentence"].str.extract(r"faded (\S+) mag/hour").cast(float)[0]
    assert hourly == pytest.approx(0.3, abs=0.02)


def test_bands_seen_weeks_apart_show_no_colour():
    def quoted(day):
        curve = curve_of((np.array([day]), np.array([16.0])), (np.arange(4.0), np.full(4, 17.4)))
        table = pl.DataFrame({"object_id": ["a"], "median_g-r": -1.4})
        return measured(table, ["median_g-r"], [describe("median_g-r")], [curve]).item()

    assert quoted(3.1) and not quoted(20.0)
