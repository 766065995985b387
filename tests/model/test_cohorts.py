"""Like with like: ages, redshifts, branches without labels, and the scope."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import oddlight
from oddlight.detectors.calibration import Calibration
from oddlight.extraction import Recipe
from oddlight.model import fit_model
from oddlight.model.cohorts import NamedColumns
from oddlight.model.sampling import SamplingCorrection
from oddlight.model.views import earlier_views
from oddlight.simulate import simulate

RECIPE = Recipe("default", ("g", "r"), "difference")
SUPERNOVAE = {"SNIa": 0.6, "SNII": 0.4}


@pytest.fixture(scope="module")
def known():
    return simulate(500, seed=1, mix=SUPERNOVAE)


@pytest.fixture(scope="module")
def new():
    return simulate(400, seed=2, first=1000, mix=SUPERNOVAE)


@pytest.fixture(scope="module")
def model(known):
    table, views = RECIPE.extract(known.curves).table, earlier_views(known.curves, RECIPE)
    return fit_model(table, labels=known.labels, recipe=RECIPE, views=views)


def test_p_values_hold_at_every_age(model, new):
    table = pl.concat([earlier_views(new.curves, RECIPE), RECIPE.extract(new.curves).table])
    age = np.searchsorted([2.5, 8, 18, 32], table["time_span"].to_numpy())
    p_value = model.score(table)["p_value"].to_numpy()
    for stage in range(5):
        assert 0.03 < (p_value[age == stage] < 0.1).mean() < 0.2, stage


def test_typical_values_are_those_at_the_same_age(model, new):
    table = earlier_views(new.curves, RECIPE).sort("time_span")
    table = table.filter(pl.col("overall_rate").is_not_null())
    young, old = model.profiles(table[[0, -1]])[:, :, 2]
    rate, fade = (model.columns.index(name) for name in ("overall_rate", "fade_30d"))
    assert young[rate] < old[rate] - 0.03
    assert np.isnan(young[fade]) and old[fade] > 0
    assert np.isnan(old[model.columns.index("n_points")])


def test_views_depend_on_their_object_alone(new):
    name = new.curves.ids[7]
    together = earlier_views(new.curves, RECIPE).filter(object_id=name)
    assert together.height > 1 and together.equals(earlier_views(new.curves.select([name]), RECIPE))


def test_a_redshift_shows_a_faint_object_and_is_not_itself_strange(known, new):
    def catalog(survey):
        table = RECIPE.extract(survey.curves).table
        modulus = table["peak_so_far"] + np.random.default_rng(0).normal(19, 0.2, table.height)
        redshift = (10 ** (modulus / 5 - 5) / 4400).to_numpy()
        return table.select("object_id", redshift=redshift)

    table = RECIPE.extract(known.curves, catalog=catalog(known)[::2]).table
    model = fit_model(table, labels=known.labels, recipe=RECIPE)

    def low(given):
        return (
            model.score(RECIPE.extract(new.curves, catalog=given).table)["p_value"] < 0.1
        ).mean()

    assert 0.04 < low(None) < 0.18 and 0.04 < low(catalog(new)) < 0.18
    assert low(catalog(new).with_columns(pl.col("redshift") / 8)) > 0.9


def test_the_sampling_correction_evens_out_the_tails():
    rng = np.random.default_rng(0)
    count = rng.choice([3.0, 24.0], 20_000)
    raw = rng.exponential(np.where(count > 10, 1.3, 1))
    values, surprise = NamedColumns(count[:, None], ["n_points"]), Calibration.fit(raw)(raw)
    corrected = SamplingCorrection.fit(surprise, values)(surprise, values)
    assert (surprise[count > 10] > 1).mean() > 0.12
    assert (corrected[count > 10] > 1).mean() == pytest.approx(0.1, abs=0.01)


def test_without_labels_transients_and_lasting_sources_are_judged_apart():
    survey = simulate(150, survey="rubin", mix={"SNIa": 0.4, "LPV": 0.3, "QSO": 0.3}, nights=40)
    table = Recipe.for_curves(survey.curves).extract(survey.curves).table
    scores = fit_model(table).score(table).join(survey.labels, "object_id")
    assert ((scores["branch"] == "Transient") == (scores["label"] == "SNIa")).mean() > 0.93
    assert scores.filter(branch="Transient")["class"].str.contains("transients").all()
    assert scores.filter(branch="Lasting")["class"].str.contains("sources").all()


def test_only_a_lasting_source_is_outside_and_never_a_training_object(model, known, new):
    for change in (pl.col("mag") - 8, pl.col("mag") + 4):
        moved = replace(new.curves, points=new.curves.points.with_columns(change))
        assert not any(model.scope.objections(RECIPE.extract(moved).table))
    for survey, outside in ((new, True), (known, False)):
        table = RECIPE.extract(survey.curves).table.head(5)
        table = table.with_columns(fainter_share=0.5)
        assert [bool(line) for line in model.scope.objections(table)] == [outside] * 5


def test_the_context_of_an_alert_routes_it():
    alert = pl.DataFrame(
        {"objectId": "a", "jd": 2459000.5 + np.arange(0, 12, 2), "fid": [1, 2] * 3}
    ).with_columns(magpsf=19 - pl.int_range(6) / 10, sigmapsf=0.08, isdiffpos=pl.lit("t"))
    star = {"sgscore1": 0.99, "distpsnr1": 0.2, "jdstarthist": 2458300.5, "ndethist": 400}
    ztf = oddlight.load_model("ztf")
    plain, placed = (ztf.score(oddlight.read(a)) for a in (alert, alert.with_columns(**star)))
    assert plain["branch"].item() == "Transient" != placed["branch"].item()


@pytest.mark.parametrize("damage", ["columns", "training_ids", "classes", "array"])
def test_a_file_that_has_lost_a_part_is_refused_on_loading(blobs, tmp_path, damage):
    table, labels = blobs(60)
    fit_model(table, labels=labels).save(tmp_path / "whole")
    with (
        zipfile.ZipFile(tmp_path / "whole") as whole,
        zipfile.ZipFile(tmp_path / "cut", "w") as cut,
    ):
        manifest = json.loads(whole.read("manifest.json"))
        if damage == "array":
            manifest["scaler"]["knots"] = manifest["scaler"]["precision"] | {"shape": [64, 1]}
        else:
            (manifest["router"] if damage == "classes" else manifest)[damage].pop()
        for name in set(whole.namelist()) - {"manifest.json"}:
            cut.writestr(name, whole.read(name))
        cut.writestr("manifest.json", json.dumps(manifest))
    with pytest.raises(oddlight.OddlightError, match=r"cut: .*damaged.*sizes disagree"):
        oddlight.load_model(tmp_path / "cut")


def test_the_brightest_supernova_by_far_leads_a_search_of_its_own_input(new):
    name = new.curves.ids[3]
    moved = pl.col("mag") - 8 * (pl.col("object_id") == name)
    table = RECIPE.extract(replace(new.curves, points=new.curves.points.with_columns(moved))).table
    assert name in fit_model(table).score(table).top_k(4, by="score")["object_id"]
