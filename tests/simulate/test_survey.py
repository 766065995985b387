import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddlight.errors import OddlightError
from oddlight.simulate import ALERCE_MIX, ANOMALIES, FAULTS, POPULATIONS, simulate


def per_object(survey, *expressions):
    summary = survey.detections.filter(band="r").group_by("object_id").agg(*expressions)
    return summary.join(survey.truth, on="object_id")


@given(
    n_objects=st.integers(6, 60),
    seed=st.integers(0, 1000),
    name=st.sampled_from(["ztf", "rubin", "vst"]),
    nights=st.sampled_from([None, 5, 200]),
)
def test_any_survey_is_a_clean_set_of_curves(n_objects, seed, name, nights):
    survey = simulate(n_objects, seed=seed, survey=name, planted=5, faults=1, nights=nights)
    points = survey.curves.points
    assert points.equals(points.sort("object_id", "band", "mjd"))
    assert not points.select("object_id", "band", "mjd").is_duplicated().any()
    assert survey.detections["object_id"].n_unique() == n_objects
    assert survey.curves.ids.equals(survey.truth["object_id"])
    assert points["mag"].is_finite().all()
    assert (survey.detections["mag_err"] > 0).all()


def test_the_seed_decides_everything():
    first, again, other = (simulate(50, seed=seed).detections for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_pieces_have_their_own_ids_and_curves():
    one, two = simulate(40), simulate(40, first=40)
    assert not set(one.curves.ids) & set(two.curves.ids)
    assert not set(one.detections["mjd"]) & set(two.detections["mjd"])


def test_the_truth_counts_what_was_asked_for():
    survey = simulate(400, planted=10, faults=40)
    assert sorted(survey.truth.filter("planted")["label"]) == sorted(ANOMALIES * 2)
    assert set(survey.truth["fault"].drop_nulls()) == set(FAULTS)
    assert survey.labels.height == 350
    assert set(survey.labels["label"]) == set(ALERCE_MIX)


def test_vst_has_54_epochs_in_three_seasons():
    times = simulate(1, survey="vst", mix={"star": 1}).curves.points["mjd"]
    assert len(times) == 54
    assert (times.diff() > 150).sum() == 2


def test_the_errors_describe_the_scatter_of_constant_stars():
    pull = (pl.col("mag") - pl.col("mag").mean()) / pl.col("mag_err")
    stars = per_object(simulate(300, mix={"star": 1}), pull.std().alias("scatter"))
    assert stars["scatter"].median() == pytest.approx(1, abs=0.05)


def test_curves_fold_on_their_true_period():
    survey = simulate(40, mix={"RRL": 1, "E": 1, "BLAP": 1})
    folded = survey.detections.filter(band="r").join(survey.truth, on="object_id")
    for _, curve in folded.group_by("object_id"):
        mag = curve.sort(pl.col("mjd") % pl.col("period"))["mag"].to_numpy()
        assert np.var(np.diff(mag)) < np.var(mag)  # unfolded, it is twice the variance


def test_classes_differ_as_they_do_in_the_sky():
    survey = simulate(1300, mix=dict.fromkeys(POPULATIONS, 1))
    span = (pl.col("mjd").max() - pl.col("mjd").min()).alias("span")
    classes = per_object(survey, span, pl.col("mag").std())
    classes = classes.group_by("label").agg(pl.median("span", "mag"))
    span, scatter = (dict(classes.select("label", name).rows()) for name in ("span", "mag"))
    assert span["kilonova"] < 15 < span["SNIa"] < span["SLSN"] < span["QSO"]
    assert scatter["obscured AGN"] < scatter["unobscured AGN"] < scatter["changing-state AGN"]


@pytest.mark.parametrize("options", [{"survey": "tess"}, {"mix": {"comet": 1}}, {"planted": 11}])
def test_impossible_requests_are_refused(options):
    with pytest.raises(OddlightError):
        simulate(10, **options)
