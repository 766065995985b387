"""Recipes, catalogues, and tables that others made."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from astropy.table import Table
from astropy.units import Unit

import oddlight
from oddlight import io
from oddlight.extraction import (
    Recipe,
    census,
    describe,
    model_columns,
    standardise_table,
    table_schema,
)
from tests.extraction.helpers import measure, points, wandering


@pytest.fixture(scope="module")
def curves():
    few = [points(*wandering(2, 5), object_id="few", band=band) for band in "gr"]
    return oddlight.read(pl.concat([points(*wandering(1)), *few]))


def test_the_sets_have_the_papers_sizes():
    assert len(model_columns(Recipe("alerce", ("g", "r")).columns, "alerce")) == 152
    assert len(model_columns(Recipe("agn", ("r",)).columns, "agn")) == 31


def test_a_recipe_survives_json():
    recipe = Recipe("agn", ("g", "r"), "difference", (0.1, 30))
    assert Recipe.from_dict(json.loads(json.dumps(recipe.to_dict()))) == recipe


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"feature_set": "all"}, "unknown feature set 'all'"),
        ({"photometry": "flux"}, "unknown photometry"),
        ({"period_range": (5, 1)}, "the shorter first"),
        ({"period_range": (0, 1)}, "positive"),
        ({"period_range": (1, np.nan)}, "positive"),
        ({"bands": tuple(map(str, range(65)))}, "at most 64"),
    ],
)
def test_bad_recipes_are_refused(change, cause):
    with pytest.raises(oddlight.OddlightError, match=cause):
        replace(Recipe("agn", ("r",)), **change)


def test_six_points_are_needed_in_one_band(curves):
    recipe = Recipe.for_curves(curves, feature_set="agn")
    result = recipe.extract(curves)
    assert result.table["object_id"].to_list() == ["a"]
    assert result.skipped.rows() == [("few", "fewer than 6 good detections in every band (g, r)")]
    assert recipe.measurable(curves).tolist() == [True, False]
    for ids in (["few"], []):
        assert recipe.extract(curves.select(ids)).table.schema == result.table.schema


def test_the_photometry_follows_from_the_input(curves):
    def chosen(kinds, feature_set="default"):
        objects = curves.objects.with_columns(photometry=pl.Series(kinds, dtype=pl.String))
        return Recipe.for_curves(
            replace(curves, objects=objects), feature_set=feature_set
        ).photometry

    assert chosen(["difference", "difference"]) == "difference"
    assert chosen(["both", None]) == "both"
    assert chosen(["difference", "difference"], "alerce") == "apparent"


def test_two_detections_in_any_bands_are_enough_for_the_default_set():
    def rows(name, bands, **columns):
        return [points([59_000 + i], 18, 0.1, band=b, object_id=name, **columns) for i, b in bands]

    two = list(enumerate("gr"))
    tables = [*rows("two", two), *rows("one", two[:1]), *rows("red", enumerate("gK"))]
    curves = oddlight.read(pl.concat([*tables, *rows("bad", two, rb=0.1)], how="diagonal"))
    result = Recipe("default", ("g", "r")).extract(curves)
    assert result.table.select("object_id", "n_points", "time_span").rows() == [("two", 2, 1)]
    assert dict(result.skipped.rows()) == {
        "bad": "fewer than 2 good detections: the others fail the quality cuts",
        "one": "fewer than 2 good detections",
        "red": "fewer than 2 good detections: the others are in bands that the model does not use",
    }
    format_1 = {"feature_set": "default", "bands": ["g", "r"], "photometry": "difference"}
    assert not Recipe.from_dict(format_1).measurable(curves).any()


@pytest.mark.parametrize("feature_set", ["default", "alerce", "agn"])
def test_no_objects_give_no_rows(curves, feature_set):
    recipe = Recipe.for_curves(curves.select([]), feature_set=feature_set)
    assert recipe.extract(curves.select([])).table.shape == (0, len(recipe.columns) + 1)
    named = Recipe.for_curves(
        curves.select([]), feature_set=feature_set, bands={"g": "g", "r": "r"}
    )
    assert named.columns == Recipe.for_curves(curves, feature_set=feature_set).columns


@pytest.mark.parametrize(
    ("name", "choice"), [("sdssr", None), ("R", "r"), ("Rc", "r"), ("X", 6200)]
)
def test_a_model_takes_a_band_under_another_name(curves, name, choice):
    recipe, renamed = Recipe("agn", ("g", "r")), curves.rename_bands({"r": name})
    if choice:
        assert recipe.unused_bands(census(renamed)) == {name: 85}
        assert f"85 in {name}. To take" in recipe.band_notes(census(renamed))[0]
        recipe = recipe.with_bands({name.rstrip("c"): choice})
    assert recipe.band_notes(census(renamed)) == []
    assert recipe.extract(renamed).table.equals(recipe.extract(curves).table)


@pytest.mark.parametrize("choice", ["i", 9000])
def test_a_band_that_the_model_lacks_is_refused(choice):
    with pytest.raises(oddlight.OddlightError, match="band X: the model has no band"):
        Recipe("agn", ("g", "r")).with_bands({"X": choice})


def test_a_stated_wavelength_places_a_band(curves):
    renamed = curves.rename_bands({"g": "X"})
    assert (
        "No wavelength is known for X" in Recipe.for_curves(renamed).band_notes(census(renamed))[0]
    )
    recipe = Recipe.for_curves(renamed, bands={"X": 4000})
    assert (recipe.bands, recipe.wavelengths) == (("X", "r"), (4000, 6300))


@pytest.mark.parametrize(
    ("learned", "unfit"),
    [
        ({"apparent": 99, "difference": 1}, "difference"),
        ({"difference": 99, "both": 1}, "apparent"),
        ({"difference": 50, "apparent": 50}, None),
        ({"both": 100}, None),
    ],
)
def test_each_object_must_have_photometry_that_the_model_learned(curves, learned, unfit):
    recipe = Recipe.from_census(Counter(objects=100, **learned))
    for kind in ("difference", "apparent", "both", None):
        objects = curves.objects.with_columns(photometry=pl.Series([kind, None], dtype=pl.String))
        first, second = recipe.photometry_objections(replace(curves, objects=objects))
        assert (first is not None) == (kind is not None and kind == unfit) and second is None


def test_a_census_adds_up_over_parts(curves):
    assert census(curves.select(["a"])) + census(curves.select(["few"])) == census(curves)


def test_the_recipe_picks_the_magnitudes():
    time, mag, err = wandering(1)
    both = points(time, mag, err, magpsf_corr=mag - 2, sigmapsf_corr_ext=err)
    assert measure(both, photometry="difference")["mean_mag"] == pytest.approx(mag.mean())
    assert measure(both, photometry="apparent")["mean_mag"] == pytest.approx(mag.mean() - 2)


def test_repeated_and_invalid_rows_change_nothing():
    clean = points(*wandering(1))
    invalid = points(
        [58_100.1, 58_100.2, -2_409_999], np.array([np.nan, 18, 18]), np.array([0.1, 0, 0.1])
    )
    assert measure(clean, clean.head(9), invalid) == measure(clean)


def test_catalogue_columns_become_features():
    given = {
        "u-B": 0.3,
        "period": 7.0,
        "z": np.inf,
        "sgscore1": 0.25,
        "W1-W2": 0.5,
        "RA": 10,
        "DEC": 20,
    }
    catalog = pl.DataFrame({"object_id": ["other", "a"], "note": "text", **given})
    plain, row = measure(points(*wandering(1))), measure(points(*wandering(1)), catalog=catalog)
    assert [name for name in row if name not in plain] == ["u-B", "catalog_period", "z"]
    assert (row["u-B"], row["catalog_period"], row["z"]) == (0.3, 7, None)
    assert (row["sgscore1"], row["W1-W2"], row["period"]) == (0.25, 0.5, plain["period"])
    assert plain["gal_b"] is None and row["gal_b"] == pytest.approx(-42.8, abs=0.1)
    assert measure(points(*wandering(1)), catalog=catalog.head(1))["u-B"] is None


def test_a_catalogue_that_repeats_an_object_is_refused():
    with pytest.raises(oddlight.OddlightError, match="more than one row for a"):
        measure(points(*wandering(1)), catalog=pl.DataFrame({"object_id": ["a", "a"], "z": [1, 2]}))


def test_alerces_spellings_and_sentinels():
    table = pl.DataFrame(
        {
            "object_id": [1, 2],
            "Harmonics_mag_1_2": [np.inf, 0.5],
            "Power_rate_2": [-999, 1],
            "Period_fit": [np.nan, 0.5],
            "SF_ML_amplitude_1": [-0.5, 0.25],
            "SF_ML_gamma_1": [-0.5, -0.5],
            "mine_1": [1, 2],
        }
    )
    standard = standardise_table(table)
    assert standard.to_dict(as_series=False) == {
        "object_id": [1, 2],
        "Harmonics_mag_1_r": [None, 0.5],
        "Power_rate_2": [None, 1],
        "PPE": [None, 0.5],
        "SF_ML_amplitude_g": [None, 0.25],
        "SF_ML_gamma_g": [None, -0.5],
        "mine_1": [1, 2],
    }
    assert standardise_table(standard).equals(standard)


def test_two_spellings_of_one_feature_both_survive():
    table = pl.DataFrame({"Std_1": [1.0], "Std_g": [2.0]})
    assert standardise_table(table).equals(table)


def test_a_users_own_columns_are_inputs():
    columns = ["object_id", "RA", "period", "Std_dev", "Mean_flux", "W1", "class_star"]
    assert model_columns(columns) == columns[2:]
    assert model_columns(["Std", "SmallKurtosis", "ch21", "u-B"], "agn") == ["Std", "ch21", "u-B"]


def test_a_users_period_is_an_input_whatever_stands_beside_it():
    columns = ["period", "period_confidence", "n_points", "time_span"]
    assert model_columns(["object_id", *columns]) == columns
    assert not {"period", "n_points"} & set(model_columns(Recipe("default", ("r",)).columns))


@pytest.mark.parametrize("feature_set", ["default", "alerce", "agn"])
def test_astropy_understands_every_unit(feature_set):
    for column in table_schema(Recipe(feature_set, ("g", "r")).columns, feature_set).values():
        assert Unit(column.unit).to_string("fits") or not column.unit


def test_catalogue_columns_that_resemble_features_are_inputs():
    columns = [*Recipe("alerce", ("r",)).columns, "Mean_flux", "mean_mag_wise"]
    assert model_columns(columns, "alerce")[-2:] == columns[-2:]


def test_the_agn_papers_categories():
    names = ["StetsonK_r", "GP_DRW_tau", "Autocor_length_r", "PeriodLS_v2", "B-r", "ch21"]
    expected = ["variability", "modelling", "sampling", "sampling", "colour", "colour"]
    assert [describe(name).category for name in names] == expected
    assert describe("odd {name}").description == "odd {name}"
    assert describe("Std_{x}").description == "standard deviation in the {x} band"


@pytest.mark.parametrize("suffix", ["parquet", "ecsv", "fits", "csv"])
def test_the_schema_survives_every_format(curves, tmp_path, suffix):
    path = tmp_path / f"features.{suffix}"
    written = oddlight.features(curves, path)
    assert table_schema(io.read_input(path).table.columns) == written.schema
    if suffix in ("ecsv", "fits"):
        assert Table.read(path)["fade_rate"].unit == Unit("mag/day")
