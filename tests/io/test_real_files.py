"""Files as the surveys deliver them, against counts that were taken from them independently."""

from importlib.resources import files

import fastavro
import polars as pl
import pytest
from pytest import approx

from oddlight import read
from oddlight.io import cutouts, read_input, write_table
from tests.io.checks import assert_same_curves, kinds

COUNTS = {  # objects, detections, limits, forced points
    "ztf_avro/v3.3_ZTF20aaelulu": (1, 56, 17, 0),
    "ztf_avro/v3.3_2020-02-02": (10, 267, 168, 0),
    "ztf_avro/v3.2": (15, 103, 157, 0),
    "ztf_avro/v4.02": (12, 111, 83, 213),
    "ztf_avro/pittgoogle_3.3_and_4.02": (2, 15, 12, 14),
    "lsst_avro/v9.0_fink": (10, 33, 0, 24),
    "lsst_avro/kafka_wire": (1, 1, 0, 0),
    "fink_alert_parquet/ztf_v3.3_part3.parquet": (52, 508, 420, 0),
    "fink_alert_parquet/rubin_sample_data_10_0.parquet": (22, 65 - 3, 0, 0),  # less 3 asteroids
    "alerce_csv/ZTF24aaecooj_detections.csv": (1, 28, 0, 0),
    "fink_api": (256, 22468, 0, 0),
    "ztf_forced_photometry": (2, 0, 0, 92 + 455),
    "alerce_api/ZTF17aabopdz_ztf_dr_light_curve.json": (1, 5245, 0, 0),
    "irsa_ztf_dr/ZTF.csv": (1, 710, 0, 0),
    "irsa_ztf_dr/lc_203230.44+435741.9_g.tbl": (1, 333, 0, 0),
    "irsa_ztf_dr/DR5_field_example.parquet": (3003, 30766, 0, 0),
    "asassn/u170-asas.csv": (1, 217, 0, 0),
    "ogle": (1, 2627, 0, 0),
    "plasticc": (2, 58, 0, 386 - 58),
    "hats/small_sky_nested": (131, 17161, 0, 0),
}
ROWS = {  # objects, and rows before repeated epochs and empty rows are dropped
    "alerce_api/ZTF17aabopdz_v1_lightcurve.json": (1, 1999 + 2917),
    "alerce_api/ZTF17aabopdz_v2_lightcurve.json": (1, 1999 + 2917 + 510),
    "alerce_csv": (2, 568 + 469 + 28 + 39 + 8),
    "atlas_forced": (1, 3123),
    "asassn/rybka2-asassn.csv": (1, 4656),
    "snana_fits": (200, 12518),
}


@pytest.mark.parametrize("name", COUNTS | ROWS)
def test_counts_and_the_way_back(real_data, tmp_path, name):
    curves = read(real_data / "formats" / name, schemas=files("lsst.alert.packet") / "schema")
    assert not curves.unread
    if name in COUNTS:
        found = (kinds(curves).get(kind, 0) for kind in ("detection", "limit", "forced"))
        assert (len(curves), *found) == COUNTS[name]
    else:
        assert (len(curves), curves.points.height + sum(curves.dropped.values())) == ROWS[name]
        assert curves.points.height > 0.9 * ROWS[name][1]
    for suffix in ("csv", "parquet"):
        write_table(curves.to_table(), tmp_path / f"out.{suffix}")
        assert_same_curves(read(tmp_path / f"out.{suffix}"), curves)


def test_decoded_values_equal_fastavros(real_data):
    for path in (real_data / "formats/ztf_avro/v4.02").iterdir():
        with path.open("rb") as stream:
            point = next(fastavro.reader(stream))["candidate"]
        row = read(path).points.filter(source_id=str(point["candid"])).row(0, named=True)
        assert (row["mjd"], row["mag"], row["mag_err"], row["rb"]) == (
            point["jd"] - 2400000.5, point["magpsf"], point["sigmapsf"], point["rb"]
        )  # fmt: skip


def test_the_correction_to_apparent_magnitudes_equals_alerces(real_data):
    given = pl.read_parquet(real_data / "reference/detections.parquet").drop_nulls("magnr")
    theirs, ours = read(given).points, read(given.drop("^.*_corr.*$")).points
    both = ours["apparent_mag"].is_not_null() & theirs["apparent_mag"].is_not_null()
    assert both.sum() > 0.99 * theirs["apparent_mag"].count() > 1000
    for name in ("apparent_mag", "apparent_mag_err"):
        assert ours.filter(both)[name].to_numpy() == approx(theirs.filter(both)[name], rel=1e-4)


@pytest.mark.parametrize(
    "name",
    ["ztf_avro/v3.2", "lsst_avro/v9.0_fink", "fink_alert_parquet/ztf*", "fink_alert_parquet/ru*"],
)
def test_cutouts(real_data, name):
    first = read(real_data / "formats" / name).objects.row(0, named=True)
    images = cutouts(first["cutout_source"], first["object_id"])
    assert [image.ndim for image in images.values()] == [2, 2, 2]


def test_a_folder_of_detections_limits_labels_and_features(real_data):
    curves = read_input(real_data / "ztf-transients")
    assert (len(curves), curves.unread) == (4230, {})
    assert set(kinds(curves)) == {"detection", "limit"}
    assert read_input(real_data / "alerce-features/paper-layout.parquet").table.shape == (100, 184)
