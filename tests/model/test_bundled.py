from collections import Counter

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddlight
from oddlight.model.model import BUNDLED
from oddlight.simulate import simulate


@pytest.fixture(scope="module")
def ztf():
    return oddlight.load_model("ztf")


@pytest.fixture(scope="module")
def transients():
    return oddlight.load_model("ztf-transients")


def test_they_are_small_and_know_their_classes(ztf, transients):
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 15e6
    assert transients.classes == ["SLSN", "SNII", "SNIa", "SNIbc"]
    assert len(ztf.classes) == 15
    assert ztf.router.branches == ["Periodic", "Stochastic", "Transient"]


def test_the_transient_model_scores_supernovae_and_declines_variable_stars(ztf, transients):
    survey = simulate(60, mix={"SNIa": 0.5, "RRL": 0.25, "QSO": 0.25})
    table = ztf.recipe.extract(oddlight.read(survey.detections)).table
    outside = pl.Series(transients.scope.objections(table), dtype=pl.String).is_not_null()
    supernova = table.join(survey.labels, "object_id", maintain_order="left")["label"] == "SNIa"
    assert not outside.filter(supernova).any() and outside.filter(~supernova).mean() > 0.9
    both = (model.score(table.filter(supernova))["score"] for model in (ztf, transients))
    assert next(both).equals(next(both))


def test_the_transient_model_is_itself_after_saving(transients, tmp_path):
    curves = simulate(10, mix={"SNIa": 0.5, "RRL": 0.5}).curves
    transients.save(tmp_path / "copy")
    assert_frame_equal(
        oddlight.load_model(tmp_path / "copy").score(curves), transients.score(curves)
    )


def test_other_bands_are_refused(ztf):
    with pytest.raises(oddlight.OddlightError, match="knows the bands g, r"):
        ztf.check_census(Counter({"objects": 1, "unstated": 1, "band:V": 9}))
    ztf.check_census(Counter({"objects": 1, "unstated": 1, "band:sdssr": 9}))


def test_the_templates_move_a_score_but_no_route_and_their_absence_hides_nothing(ztf):
    table = ztf.recipe.extract(simulate(40, mix={"SNIa": 0.5, "SNII": 0.5}).curves).table
    fitting, missing, misfitting = (
        ztf.score(table.with_columns(supernova_misfit=pl.lit(value, pl.Float64)))
        for value in (-6, None, 20)
    )
    assert fitting["branch"].equals(misfitting["branch"])
    assert fitting["score"].mean() < missing["score"].mean() < misfitting["score"].mean() - 1
