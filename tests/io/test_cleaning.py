import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from oddlight import read
from oddlight.io import clean
from oddlight.io.cleaning.points import distinct_rows
from oddlight.io.cleaning.raw import RAW_SCHEMA, concat
from tests.io.checks import assert_reads_as, assert_refused, assert_same_curves

ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "object_id": st.sampled_from(["a", "b", "é", None]),
            "mjd": st.sampled_from([58000.0, 58000.000001, 58001.0, 0.0, -2409999.0, None]),
            "band": st.sampled_from("gr"),
            "mag": st.sampled_from([17.0, 18.0, 99.99, float("nan"), None]),
            "mag_err": st.sampled_from([0.1, 0.2, 1.5, 0.0]),
            "kind": st.sampled_from(["detection", "limit", "forced", None]),
            "good": st.sampled_from([True, False, None]),
            "rb": st.sampled_from([0.3, 0.9, None]),
            "ra": st.sampled_from([359.9999, 0.0001, None]),
            "dec": st.just(10.0),
            "alert_mjd": st.sampled_from([58000.0, 58009.0, None]),
        }
    ),
    min_size=10,
    max_size=60,
).map(lambda rows: pl.DataFrame(rows, {name: RAW_SCHEMA[name] for name in rows[0]}))


@given(ROWS, st.integers(0, 99))
def test_order_repeats_and_batching_change_nothing(raw, seed):
    curves = clean(raw)
    muddled = pl.concat([raw, raw[::2]]).sample(fraction=1, shuffle=True, seed=seed)
    assert_same_curves(clean(muddled), curves)
    assert_same_curves(clean(concat([distinct_rows(muddled[:9])[0], muddled[9:]])), curves)
    assert curves.points.equals(
        curves.points.sort("object_id", "band", pl.col("mjd").round(5), maintain_order=True)
    )


@given(ROWS)
def test_every_row_and_object_is_accounted_for(raw):
    curves = clean(raw)
    assert curves.points.height + sum(curves.dropped.values()) == raw.height
    assert sorted([*curves.ids, *curves.skipped["object_id"]]) == sorted(
        set(raw["object_id"]) - {None}
    )


def test_at_a_repeated_time_the_good_then_the_most_real_row_wins():
    rows = {"object_id": "a", "mjd": 58000.0, "band": list("gggr"), "mag": [17.0, 18, 19, 20]}
    curves = read(rows | {"mag_err": [1.2, 0.1, 0.2, 0.1], "rb": [1.0, 0.6, 0.8, 0.5]})
    assert curves.points.select("band", "mag", "good").rows() == [("g", 19, True), ("r", 20, False)]
    assert curves.dropped == {"duplicate": 2}


def test_one_epoch_as_jd_and_as_mjd_is_one_point():
    mjd = 58000 + (np.arange(2000) * 1000 + 50) / 1e7  # halfway between two fifth decimals
    point = {"object_id": "a", "mag": 18.0, "mag_err": 0.1}
    curves = read([point | {"mjd": mjd}, point | {"jd": mjd + 2400000.5}])
    assert curves.points.height == 2000


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("mjd", -2409999.0, "impossible time"),
        ("mjd", 0.0, "impossible time"),
        ("mjd", float("inf"), "impossible time"),
        ("mjd", float("nan"), "missing time"),
        ("mag", float("nan"), "missing or impossible brightness"),
        ("mag", -99.0, "missing or impossible brightness"),
        ("mag_err", 0.0, "missing, zero or negative error"),
        ("mag_err", -0.1, "missing, zero or negative error"),
        ("band", None, "missing band"),
        ("object_id", " ", "no object id"),
    ],
)
def test_a_bad_value_costs_its_row_alone(table, column, value, reason):
    spoiled = table.clone()
    spoiled[0, column] = value
    assert assert_reads_as(spoiled, table[1:]).dropped == {reason: 1}


def test_nan_flux_is_dropped_and_an_object_of_nothing_else_is_listed():
    rows = {"diaObjectId": [1, 1, 2], "midpointMjdTai": [61000.0, 61001, 61000], "band": "r"}
    curves = read(rows | {"psfFlux": [3631.0, np.nan, np.nan], "psfFluxErr": 100.0})
    assert curves.points["mag"].to_list() == approx([22.5], abs=1e-3)
    assert curves.skipped.rows() == [("2", "missing or impossible brightness")]


def test_ids_never_pass_through_a_float(table, tmp_path):
    ids = table.slice(8).cast({"object_id": pl.Int64})
    nullable = pl.concat([ids, ids[:1].with_columns(object_id=None)], how="vertical_relaxed")
    assert_reads_as(nullable.to_pandas(use_pyarrow_extension_array=True), table.slice(8))
    assert_refused(nullable.to_pandas(), "floating-point")
    nullable.to_pandas().to_csv(tmp_path / "a.csv")
    assert_refused(tmp_path / "a.csv", "floating-point")
    assert read(table.with_columns(object_id=615.0)).ids.to_list() == ["615"]


@pytest.mark.parametrize("negative", ["f", "0", 0, -1, -1.0, False])
def test_negative_subtractions_keep_their_sign_and_dim_the_star(negative):
    rows = {"oid": "a", "mjd": [58000.0, 58001], "fid": 1, "magpsf": 17.0, "sigmapsf": 0.1}
    curves = read(rows | {"isdiffpos": negative, "magnr": 16.0, "distnr": 0.3})
    reference, difference = 10 ** (-0.4 * 16), 10 ** (-0.4 * 17)
    apparent = curves.photometry("apparent")
    assert apparent.sign.tolist() == [-1, -1]
    assert apparent.mag == approx(-2.5 * np.log10(reference - difference))
    assert apparent.err == approx(0.1 * difference / (reference - difference))
    assert curves.photometry("difference").mag.tolist() == [17, 17]
    assert curves.objects["photometry"].to_list() == ["both"]


def test_a_distant_reference_source_is_not_added():
    rows = {"oid": "a", "mjd": [58000.0], "fid": 1, "magpsf": 17.0, "sigmapsf": 0.1, "magnr": 16.0}
    assert read(rows | {"isdiffpos": "t", "distnr": 1.4}).photometry("apparent").mag == [17]


def test_an_empty_band_leaves_the_others_whole(table):
    curves = read(table.filter((pl.col("object_id") != "007") | (pl.col("band") == "r")))
    assert np.diff(curves.photometry().offsets).tolist() == [0, 4, 4, 4, 4, 4]


def test_positions_are_averaged_on_the_sphere(table):
    around_zero = table[:4].with_columns(ra=pl.Series([359.999, 0.003, 359.999, 0.003]), dec=0.0)
    assert read(around_zero).objects.select("ra", "dec").row(0) == approx((0.001, 0))
    around_pole = table[:4].with_columns(ra=pl.Series([0.0, 90, 180, 270]), dec=89.999)
    assert read(around_pole).objects["dec"].item() == approx(90, abs=1e-6)


def test_an_object_over_the_limit_is_skipped_by_name(table, monkeypatch):
    monkeypatch.setattr("oddlight.io.cleaning.points.MAX_POINTS", 7)
    curves = read(table[:-1])
    assert len(curves) == 1
    assert curves.skipped["reason"].to_list() == ["more than 7 points in one object"] * 2


@pytest.mark.parametrize("decimals", [2, 3, 4, 5, 6])
def test_a_rounded_table_and_its_alerts_are_the_same_points(decimals):
    chance = np.random.default_rng(0)
    mjd, mag = 59000 + np.arange(54) + chance.random(54), chance.uniform(17, 19, 54)
    point = {"object_id": "a", "band": "g", "mag_err": 0.1}
    exact = point | {"jd": mjd[:40] + 2400000.5, "mag": mag[:40]}
    rounded = point | {"mjd": mjd[10:].round(decimals), "mag": mag[10:].round(2)}
    curves = read([rounded, exact])
    assert curves.dropped == {"duplicate": 30}
    assert curves.points["mag"][:40].to_list() == mag[:40].tolist()
    assert_same_curves(read([exact, rounded, rounded]), curves)


@pytest.mark.parametrize("seconds", [0.1, 0.001])
def test_fast_photometry_keeps_every_row(seconds):
    rows = {"object_id": "a", "mjd": 59000 + np.arange(3000) * seconds / 86400}
    rows |= {"mag": 15.0, "mag_err": 0.01}
    assert read([rows, rows]).points.height == 3000


def test_single_precision_keeps_exposures_that_share_a_time():
    rows = {"object_id": "a", "mjd": (59000 + np.arange(50) * 40 / 86400).astype("f4")}
    rows |= {"mag": 15 + np.arange(50) / 100, "mag_err": 0.01}
    curves = read([rows, rows])
    assert (curves.points.height, curves.points["mjd"].n_unique()) == (50, 7)
    assert_same_curves(read(curves.to_table()), curves)


def test_an_empty_table_gives_the_columns_that_rows_would(table):
    alerts = table.rename({"mag": "magpsf"}).with_columns(
        isdiffpos=pl.lit("t"), magnr=15.0, distnr=0.1, ra=1.0, dec=2.0, rb=0.9, ndethist=3
    )
    nested = table.group_by("object_id").agg(lc=pl.struct(pl.exclude("object_id")))
    for rows in (table, alerts, nested):
        full, empty = read(rows), read(rows.clear())
        assert (len(empty), empty.to_table().schema) == (0, full.to_table().schema)
    assert len(read(table.to_pandas()[:0])) == len(read(pl.DataFrame())) == 0


def test_fields_are_the_same_from_a_table_and_from_alerts_in_any_order():
    points = [
        {"jd": 2459000.5 + n, "fid": 1, "magpsf": 18.0, "sigmapsf": 0.1, "isdiffpos": "t"}
        | {"ssdistnr": [3.0, 2.0, -999.0][n], "magnr": 20.0 + n, "distnr": 0.25 * n}
        for n in range(3)
    ]
    context = [{"ndethist": 1 + n, "jdstarthist": 2459000.5, "sgscore1": -999.0} for n in range(3)]
    alerts = [
        {"objectId": "a", "cdsxmatch": ["RRLyr", "QSO", "Unknown"][n]}
        | {"candidate": points[n] | context[n], "prv_candidates": points[:n]}
        for n in range(3)
    ]
    flat = [
        {**alert, **alert["candidate"], "candidate": 0, "prv_candidates": 0} for alert in alerts
    ]
    expected = {"ndethist": 3, "jdstarthist": 2459000.5, "sgscore1": None, "ssdistnr": None}
    expected |= {"magnr": 22, "distnr": 0.25, "broker_type": "QSO"}
    for records in (flat, alerts, alerts[::-1]):
        curves = read(pl.DataFrame(records))
        assert curves.objects.select(*expected).row(0, named=True) == expected
        assert_same_curves(read(curves.to_table()), curves)
