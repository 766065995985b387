"""Features that users write."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

import oddlight
from oddlight.extraction import Recipe, custom, describe, feature, model_columns, registry
from oddlight.simulate import simulate
from tests.extraction.helpers import points, wandering


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_CUSTOM", {})
    monkeypatch.setattr(custom, "_DEFINED", {})


@pytest.fixture(scope="module")
def curves():
    second = points(*wandering(2, 9), object_id="b", band="g")
    return oddlight.read(pl.concat([points(*wandering(1)), second]))


def faintest_r(curve):
    return curve.mag[curve.band == "r"].max()


def recipe_with(function):
    own = feature("faintest magnitude in r", unit="mag", name="faintest_r")(function)
    return Recipe("agn", ("g", "r"), extra_features=[own])


def test_it_is_measured_described_and_learned_from(curves, caplog):
    table = recipe_with(faintest_r).extract(curves).table
    assert "is missing for 1 object(s), such as b: ValueError" in caplog.text
    assert table["faintest_r"].to_list() == [wandering(1)[1].max(), None]
    assert describe("faintest_r").description == "faintest magnitude in r"
    assert "faintest_r" in model_columns(table.columns, "agn")


def test_a_saved_recipe_holds_its_description_and_needs_its_code(curves):
    recipe = recipe_with(faintest_r)
    saved = json.loads(json.dumps(recipe.to_dict()))
    assert Recipe.from_dict(saved).extract(curves).table.equals(recipe.extract(curves).table)
    custom._DEFINED.clear()
    registry._CUSTOM.clear()
    loaded = Recipe.from_dict(saved)
    assert describe("faintest_r").unit == "mag"
    with pytest.raises(
        oddlight.OddlightError, match="'faintest_r', and a model file holds no code"
    ):
        loaded.extract(curves)
    assert loaded.with_features(recipe.extra_features) == recipe


def test_a_worker_learns_of_it_from_the_recipe_and_can_use_a_saved_model(curves):
    recipe = recipe_with(faintest_r)
    sent = pickle.dumps(recipe)
    registry._CUSTOM.clear()
    custom._DEFINED.clear()
    pickle.loads(sent)
    assert Recipe.from_dict(recipe.to_dict()).extract(curves).table["faintest_r"].count() == 1
    assert describe("faintest_r").unit == "mag"


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda curve: curve.magnitude, "failed on a: AttributeError"),
        (lambda curve: curve.mag, "one number"),
        (lambda curve: "faint", "one number"),
    ],
)
def test_a_faulty_function_is_named(curves, function, cause):
    with pytest.raises(oddlight.OddlightError, match=cause):
        recipe_with(function).extract(curves)


@pytest.mark.parametrize("name", ["period", "Std_g", "object_id"])
def test_a_built_in_name_is_refused(name):
    with pytest.raises(oddlight.OddlightError, match="built-in"):
        feature("anything", name=name)(faintest_r)


def test_it_shows_up_in_reasons_and_travels_with_a_saved_model(tmp_path):
    survey = simulate(150, mix={"RRL": 1.0}, nights=20).curves
    odd = survey[survey.ids[3]].photometry().time.sum()

    @feature("my own index", unit="mag")
    def my_index(curve):
        return 1e6 if np.isclose(curve.mjd.sum(), odd, rtol=1e-12) else curve.mag_err.mean()

    run = oddlight.find(survey, extra_features=[my_index], report=False)
    said = run.explanations.filter(object_id=survey.ids[3], feature="my_index")["sentence"]
    assert "my own index" in said[0].lower()
    run.model.save(tmp_path / "own.model")
    custom._DEFINED.clear()
    with pytest.raises(oddlight.OddlightError, match="holds no code"):
        oddlight.find(survey, model=tmp_path / "own.model", report=False)
    again = oddlight.find(
        survey, model=tmp_path / "own.model", extra_features=[my_index], report=False
    )
    assert again.scores["score"].to_list() == pytest.approx(run.scores["score"].to_list())
