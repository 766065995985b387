"""What holds for every registered family, present and future."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oddlight
from oddlight.extraction import Recipe, describe
from oddlight.extraction.sets import FAMILIES, SETS
from oddlight.parallel import use_threads
from oddlight.simulate import simulate
from tests.extraction.helpers import measure, points, run_family, wandering

every_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.title)
every_set = pytest.mark.parametrize("feature_set", SETS)
MIX = dict.fromkeys(["SNIa", "SNII", "RRL", "E", "QSO", "CV/Nova"], 1 / 6)


@pytest.fixture(scope="module")
def survey():
    """Simulated curves, given what only alerts and catalogues supply."""
    curves = simulate(36, seed=3, mix=MIX).curves
    # One curve is stretched over decades, for the features that need so long.
    stretch = pl.when(pl.col("object_id") == curves.ids[-1]).then(8).otherwise(1)
    apparent = {"mjd": 58_000 + (pl.col("mjd") - 58_000) * stretch}
    apparent |= {"apparent_mag": pl.col("mag") * 0.9, "apparent_mag_err": pl.col("mag_err")}
    known = {"rb": 0.9, "sgscore1": 0.2, "W1": 14.0, "W2": 13.5, "W3": 11.0}
    known |= {"redshift": 0.05, "ebv": 0.03, "jdstarthist": 2_457_000.0, "ndethist": 900}
    known |= {"distpsnr1": 2.0, "distnr": 2.0, "magnr": 20.0}
    # And one is watched without a break, as from space.
    steady = 58_000 + pl.int_range(pl.len()) / 100
    watched = curves[curves.ids[-2]].points.filter(kind="detection", band="r")
    watched = watched.sample(600, with_replacement=True, seed=0).with_columns(mjd=steady)
    rows = pl.concat([curves.points.filter(pl.col("object_id") != curves.ids[-2]), watched])
    rows = rows.sort("object_id", maintain_order=True).with_columns(**apparent)
    return oddlight.LightCurves(rows, curves.objects.with_columns(**known))


@every_family
def test_alone_equals_in_a_batch(family, survey):
    together = run_family(family, survey)
    for index in range(0, len(survey), 4):
        alone = run_family(family, survey.select([survey.ids[index]]), survey.bands)
        np.testing.assert_array_equal(alone.row(0), together.row(index))


@every_family
def test_thread_count_changes_nothing(family, survey):
    with use_threads(1):
        one = run_family(family, survey)
    with use_threads(3):
        np.testing.assert_array_equal(run_family(family, survey), one)


@every_family
def test_every_feature_is_measured_for_some_object(family, survey):
    table = run_family(family, survey)
    assert table.columns == [feature.name for _, feature in family.columns(survey.bands)]
    assert [name for name in table.columns if table[name].is_nan().all()] == []


@every_family
def test_row_order_changes_nothing(family, survey):
    rows = survey.points.filter(kind="detection").select("object_id", "mjd", "band", "^mag.*$")
    shuffled = oddlight.read(rows.sample(fraction=1, shuffle=True, seed=1))
    np.testing.assert_array_equal(
        run_family(family, shuffled), run_family(family, oddlight.read(rows))
    )


@every_family
@pytest.mark.parametrize("count", [0, 1, 2, 3, 5])
def test_a_short_or_empty_band_loses_only_its_own_features(family, count):
    time, mag, err = wandering(1)
    full = points(time, mag, err)
    short = points(time + 0.01, mag, err, band="g").head(count)
    row = run_family(family, oddlight.read(pl.concat([full, short])), ("g", "r")).row(0, named=True)
    alone = run_family(family, oddlight.read(full)).row(0, named=True)
    for _, feature in family.columns(("g", "r")):
        if feature.band == "g" and count < feature.min_points:
            assert np.isnan(row[feature.name]), feature.name
        elif feature.band == "r" or (count == 0 and feature.band is None):
            assert np.isnan(row[feature.name]) == np.isnan(alone[feature.name]), feature.name


@every_family
def test_rounding_in_a_constant_curve_makes_no_features(family):
    time, _, err = wandering(2)
    flicker = np.random.default_rng(0).integers(-1, 2, len(time)) * 1e-13
    exact = run_family(family, oddlight.read(points(time, 17.3, err)))
    rounded = run_family(family, oddlight.read(points(time, 17.3 + flicker, err)))
    np.testing.assert_allclose(rounded, exact, rtol=1e-4, atol=1e-6)


@every_family
def test_features_describe_themselves(family):
    for _, feature in family.columns(("g", "r", "my_band")):
        assert describe(feature.name) == feature
        assert feature.description and feature.group and "{" not in feature.description
        assert feature.category in ("colour", "variability", "modelling", "sampling", "other")


def test_no_two_features_share_a_name():
    names = [name for family in FAMILIES for name in family.names]
    assert len(names) == len(set(names))
    assert {name for members in SETS.values() for name in members} <= set(names)


@every_set
@pytest.mark.parametrize(("name", "count"), [("vst", 1), ("ztf", 2), ("rubin", 6)])
def test_any_number_of_bands(feature_set, name, count):
    curves = simulate(6, survey=name, mix={"RRL": 1.0}).curves
    recipe = Recipe.for_curves(curves, feature_set=feature_set)
    table = recipe.extract(curves).table
    assert len(recipe.bands) == count
    assert table.columns == ["object_id", *recipe.columns]
    assert table["period"].null_count() == 0


@every_set
def test_a_constant_curve_has_no_period(feature_set):
    row = measure(points(wandering(3)[0], 17.3, 0.05), feature_set=feature_set)
    periodic = [name for name in row if describe(name).group in ("period", "periodicity")]
    assert periodic and [name for name in periodic if row[name] is not None] == []
    assert row["mean_mag"] == pytest.approx(17.3)


@every_set
@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from([1e-6, 1e-4, 0.01, 1.0, 1.37, 400.0]),
            st.sampled_from([-1.0, 12.0, 18.0, 18.5, 31.0]),
            st.sampled_from([1e-6, 0.05, 0.99]),
            st.sampled_from("gr"),
            st.sampled_from("tf"),
        ),
        min_size=2,
        max_size=30,
    )
)
def test_wild_curves_give_finite_values_or_none(feature_set, rows):
    table = pl.DataFrame(rows, ["mjd", "mag", "mag_err", "band", "isdiffpos"], orient="row")
    table = table.with_columns(58_000 + pl.col("mjd").cum_sum(), object_id=pl.lit("a"))
    curves = oddlight.read(table)
    result = Recipe(feature_set, ("g", "r"), sparse=True).extract(curves)
    assert result.table.height + result.skipped.height == 1
    assert all(
        value is None or np.isfinite(value) for row in result.table.rows() for value in row[1:]
    )


@every_set
def test_a_long_dense_curve_with_a_thirty_year_baseline(feature_set):
    random = np.random.default_rng(0)
    time = np.sort(50_000 + random.uniform(0, 11_000, 20_000))
    mag = 15 + 0.3 * np.sin(2 * np.pi * time / 0.6123) + random.normal(0, 0.05, len(time))
    row = measure(points(time, mag, 0.05), feature_set=feature_set)
    assert row["period"] == pytest.approx(0.6123, rel=1e-6)
