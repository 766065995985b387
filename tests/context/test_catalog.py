import numpy as np
import polars as pl
import pytest

from oddlight.context.catalog import (
    aligned,
    carry_columns,
    ingredients,
    load_catalog,
    never_learned,
    unused_columns,
)

OBJECTS = pl.DataFrame({"object_id": ["a", "b", "c"]})
GAIA = [4295806720038848129, 4295806720038848131, None]


def known(objects=OBJECTS, **columns):
    return ingredients(aligned(OBJECTS.with_columns(pl.DataFrame(columns)), objects), objects)


@pytest.mark.parametrize("name", ["redshift", "Redshift", "z", "Z", "z_spec", "host_redshift"])
@pytest.mark.parametrize("placeholder", [0, -99, -999, -1, 99, 9.99, np.inf, np.nan])
def test_a_placeholder_redshift_is_missing(name, placeholder):
    found = known(**{name: [0.05, placeholder, None]})["redshift"]
    np.testing.assert_array_equal(found, [0.05, np.nan, np.nan])


@pytest.mark.parametrize("name", ["ebv", "E(B-V)", "MWEBV", "ebv_sfd", "E_B-V_"])
def test_no_dust_is_a_value_and_negative_dust_is_not(name):
    np.testing.assert_array_equal(known(**{name: [0.5, 0, -99]})["ebv"], [0.5, 0, np.nan])


def test_columns_that_only_resemble_redshift_and_dust():
    found = known(**{name: [5.0, 6, 7] for name in ("i", "z", "e_B-V")})
    assert np.isnan([found["redshift"], found["ebv"]]).all()
    assert not never_learned(["i", "z", "e_B-V"], rest_frame=True)


def test_a_lone_z_of_magnitudes_is_no_redshift():
    catalog = load_catalog(OBJECTS.with_columns(z=pl.Series([8.5, 17.2, 19.0])))
    assert catalog.columns == ["object_id", "z_mag"]


def test_the_best_redshift_is_taken_for_each_object():
    objects = OBJECTS.with_columns(redshift=0.9)
    found = known(objects, photoz=[0.3, 0.4, -99], z_spec=[0.1, 0, None])
    assert found["redshift"].tolist() == [0.1, 0.4, 0.9]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_text_and_ids_are_carried_whole_and_never_measured(tmp_path, suffix):
    table = OBJECTS.with_columns(
        gaia_source_id=pl.Series(GAIA),
        counterpart=pl.Series(GAIA),
        objID=pl.Series(["007", "8", "9"]),
        simbad_type=pl.Series(["QSO", None, "RRLyr"]),
        score=pl.Series([1.5, 2, 3]),
        rank=pl.Series([3, 2, 1]),
        z=pl.Series([0.1, -99, 0]),
        RAJ2000=pl.Series([1.0, 2, 3]),
    )
    getattr(table, f"write_{suffix}")(path := tmp_path / f"catalog.{suffix}")
    catalog = load_catalog(path)
    assert aligned(catalog, OBJECTS).columns == ["score", "rank", "z", "RAJ2000"]
    scores = pl.DataFrame({"object_id": ["b", "a", "d"], "score": 0.0, "ra": [None, 7.0, None]})
    assert carry_columns(scores, catalog, reserved=["rank"]).to_dict(as_series=False) == {
        "object_id": ["b", "a", "d"],
        "score": [0, 0, 0],
        "ra": [2, 7, None],
        "redshift": [None, 0.1, None],
        "gaia_source_id": [str(GAIA[1]), str(GAIA[0]), None],
        "counterpart": [str(GAIA[1]), str(GAIA[0]), None],
        "objID": ["8", "007", None],
        "simbad_type": [None, "QSO", None],
        "catalog_score": [2, 1.5, None],
        "catalog_rank": [2, 3, None],
    }
    # A released model may have learned from an id.
    older = load_catalog(path, learned=["gaia_source_id"])
    assert aligned(older, OBJECTS)["gaia_source_id"][0] == float(GAIA[0])


def test_a_catalogue_of_text_alone_with_an_object_twice():
    catalog = load_catalog({"object_id": ["a", "a", "b"], "type": ["QSO", "AGN", ""]})
    assert catalog.rows() == [("a", "AGN; QSO"), ("b", None)]


def test_measurements_are_not_taken_for_ids():
    names = ["centroid", "valid", "t_mid", "Amplitude_i", "fid", "hybrid", "width"]
    assert not never_learned(names, rest_frame=True)
    ids = ["source_id", "diaObjectId", "specobjid", "ID_gaia", "TIC", "candid"]
    assert never_learned([*ids, "redshift"], rest_frame=False) == set(ids)


def test_unused_columns_are_named():
    numbers = dict.fromkeys(["ra", "dec", "z", "ebv", "w1mpro", "period", "u-g"], 1.0)
    catalog = OBJECTS.with_columns(**numbers, type=pl.lit("QSO"))
    assert unused_columns(catalog, ["period_2", "catalog_period"], rest_frame=True) == [
        "w1mpro",
        "u-g",
    ]
    assert unused_columns(catalog, ["W1-W2", "u-g"], rest_frame=False) == ["z", "ebv", "period"]
