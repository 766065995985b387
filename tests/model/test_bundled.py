from collections import Counter

import polars as pl
import pytest

import oddlight
from oddlight.model.model import BUNDLED
from oddlight.simulate import simulate


def test_it_is_small_and_knows_the_supernova_classes():
    assert (BUNDLED / "ztf-transients.model").stat().st_size < 10e6
    assert oddlight.load_model("ztf-transients").classes == ["SLSN", "SNII", "SNIa", "SNIbc"]


def test_it_scores_supernovae_and_declines_variable_stars():
    survey = simulate(60, mix={"SNIa": 0.5, "RRL": 0.25, "QSO": 0.25})
    scores = oddlight.find(survey.detections, model="ztf-transients", report=False).scores
    scores = scores.join(survey.labels, "object_id")
    assert scores.filter(label="SNIa")["out_of_scope"].mean() < 0.2
    variables = scores.filter(pl.col("label") != "SNIa")
    assert variables["out_of_scope"].all() and not variables["flagged"].any()


def test_it_refuses_other_bands_and_apparent_magnitudes():
    model = oddlight.load_model("ztf-transients")
    with pytest.raises(oddlight.OddlightError, match="knows the bands g, r"):
        model.check_census(Counter({"objects": 1, "unstated": 1, "band:V": 9}))
    with pytest.raises(oddlight.OddlightError, match="difference photometry"):
        model.check_census(Counter({"objects": 1, "apparent": 1, "band:g": 9}))


def test_it_was_built_from_the_features_as_they_are_now(real_data):
    """Fails when a feature's definition changes and the model is not rebuilt."""
    folder = real_data / "ztf-transients"
    curves = oddlight.read(folder / "detections.parquet")
    model = oddlight.load_model("ztf-transients")
    table = model.recipe.extract(curves.select(model.training_ids[:200])).table
    stored = model.branches[0].scorer.evidence.reference[:200]
    used = stored.any(axis=0)
    unchanged = (abs(model.embed(table) - stored)[:, used] < 0.01).all(axis=1)
    assert unchanged.mean() > 0.8  # the others were learned as young curves
