import gzip
import io
import json

import fastavro
import numpy as np
import polars as pl
import pyarrow
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from oddlight import read
from oddlight.io import AlertDecoder, clean, cutouts
from oddlight.io.formats.registry import RegistryError, RegistryUnavailable
from tests.io.checks import assert_refused, assert_same_curves, kinds, written
from tests.io.packets import (
    JD,
    container,
    rubin_alert,
    rubin_schema,
    rubin_source,
    wire_message,
    ztf_alert,
    ztf_limit,
    ztf_point,
    ztf_schema,
)
from tests.io.service import serving
from tests.io.test_formats import tar_of

BIG_ID = 169813006680588319


def ztf_alerts():
    forced = {"fid": 1, "magzpsci": 26.4, "forcediffimfluxunc": 50.0, "procstatus": "0"}
    failed = {"forcediffimflux": -99999.0, "forcediffimfluxunc": -99999.0, "procstatus": "61"}
    history = [
        forced | {"jd": 58999 + JD, "forcediffimflux": -1000.0},
        forced | failed | {"jd": 58997 + JD},
    ]
    first = ztf_point(59000.0, 18.0, sgscore1=0.25)
    echo = ztf_point(59000.0, 18.125, rb=0.95)
    return [
        ztf_alert("ZTF1", first, [ztf_limit(58998.0)], fp_hists=history),
        ztf_alert(
            "ZTF1", ztf_point(59002.0, 17.0), [ztf_limit(58998.0, 20.75), ztf_limit(59000.0), echo]
        ),
        ztf_alert("ZTF2", ztf_point(59002.0, 19.0, isdiffpos="0", fid=2, rb=0.25)),
    ]


def test_overlapping_histories_merge_the_same_in_any_order(tmp_path):
    curves = read(written(tmp_path / "a.avro", container(ztf_alerts())))
    assert curves.points.select("mjd", "kind", pl.col("mag").round(3), "sign", "good").rows() == [
        (58997, "forced", None, None, False),
        (58998, "limit", 20.75, None, True),  # as last measured
        (58999, "forced", 18.9, -1, True),
        (59000, "detection", 18, 1, True),  # as in its own alert
        (59002, "detection", 17, 1, True),
        (59002, "detection", 19, -1, False),
    ]
    assert curves.objects["sgscore1"].to_list() == [0.25, None]
    assert_same_curves(
        read(written(tmp_path / "a.avro", container(ztf_alerts()[::-1] * 2))), curves
    )


@pytest.mark.parametrize("codec", ["deflate", "bzip2", "xz", "snappy", "zstandard"])
def test_codecs(tmp_path, monkeypatch, codec):
    def write_block(file, plain, _level):
        packed = pyarrow.compress(plain, {"zstandard": "zstd"}.get(codec, codec), asbytes=True)
        checksum = gzip.zlib.crc32(plain).to_bytes(4, "big") if codec == "snappy" else b""
        fastavro.schemaless_writer(file, "bytes", packed + checksum)

    if codec in ("snappy", "zstandard"):  # fastavro needs further packages to write these
        monkeypatch.setitem(fastavro._write.BLOCK_WRITERS, codec, write_block)
    plain = read(written(tmp_path / "a.avro", container(ztf_alerts())))
    packed = container(ztf_alerts(), codec=codec, sync_interval=1)
    assert_same_curves(read(written(tmp_path / "a.avro", packed)), plain)


def test_an_archive_of_two_schemas_and_alert_parquet_agree(tmp_path):
    alerts = ztf_alerts()
    schemas = [ztf_schema(), ztf_schema(forced=False, spare=3), ztf_schema(forced=False)]
    files = {
        f"{i}.avro": container([a], s) for i, (a, s) in enumerate(zip(alerts, schemas, strict=True))
    }
    from_archive = read(written(tmp_path / "night.tar.gz", gzip.compress(tar_of(files))))
    decoded = list(fastavro.reader(io.BytesIO(container(alerts))))
    pl.from_arrow(pyarrow.Table.from_pylist(decoded)).write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").points.equals(from_archive.points)


def test_rubin_fluxes_visits_retractions_and_asteroids(tmp_path):
    first = rubin_source(BIG_ID, 61000.1, -3631.0, scienceFlux=36310.0, scienceFluxErr=100.0)
    doubtful = rubin_source(BIG_ID, 61001.1)
    forced = [first | {"diaForcedSourceId": 1}, rubin_source(BIG_ID, 61002.1, diaForcedSourceId=2)]
    retracted = doubtful | {"timeWithdrawnMjdTai": 61002.0}
    alerts = [
        rubin_alert(doubtful, [first]),
        rubin_alert(rubin_source(BIG_ID, 61003.1), [first, retracted], prvDiaForcedSources=forced),
        rubin_alert(rubin_source(None, 61004.1)),
    ]
    curves = read(written(tmp_path / "a.avro", container(alerts, rubin_schema())))
    assert curves.objects.select("object_id", "time_system").rows() == [
        (str(BIG_ID), "observer-tai")
    ]
    assert kinds(curves) == {"detection": 3, "forced": 2}
    assert curves.points["apparent_mag"][0] == approx(20, abs=1e-3)
    points = curves.photometry("difference")
    assert points.time.tolist() == [61000.1, 61002.1, 61003.1]
    assert points.mag == approx(22.5, abs=1e-3)
    assert points.sign.tolist() == [-1, 1, 1]
    [(name, reason)] = curves.skipped.rows()
    assert name == str(alerts[2]["diaSourceId"])
    assert curves.dropped[reason] == 1


def test_wire_messages_take_their_own_schema_from_a_folder_or_a_registry(tmp_path):
    schemas = {900: rubin_schema(), 1000: rubin_schema(name="renamed", inserted=2)}
    messages = [
        wire_message(
            rubin_alert(rubin_source(BIG_ID, 60000.0 + key)), schemas.get(key, schemas[900]), key
        )
        for key in (900, 1000, 1102)
    ]
    written(tmp_path / "900.avsc", json.dumps(schemas[900]))
    written(tmp_path / "10/0/lsst.v10_0.alert.avsc", json.dumps(schemas[1000]))
    replies = {
        f"/schemas/ids/{k}": json.dumps({"schema": json.dumps(s)}) for k, s in schemas.items()
    }
    with serving(lambda path: (200, replies[path]) if path in replies else (404, "")) as registry:
        for place in (tmp_path, registry.address):
            rows, failures, _ = AlertDecoder(schemas=place).decode(messages * 2)
            assert clean(rows).points["mjd"].to_list() == [60900, 61000]
            assert sorted(failures) == [2, 5]
            assert "schema id 1102" in failures[2]
        assert registry.requests.count("/schemas/ids/900") == 1
    assert_refused(written(tmp_path / "a.avro", messages[0]), "schema id 900.*--schemas")


@pytest.mark.parametrize(
    ("status", "may_pass"), [(503, True), (429, True), (401, False), (403, False), (200, False)]
)
def test_a_failing_registry_is_not_blamed_on_the_message(status, may_pass):
    with serving(lambda _: (status, "<html>")) as registry, pytest.raises(RegistryError) as raised:
        AlertDecoder(schemas=registry.address.replace("//", "//me:secret@")).decode(
            [b"\0\0\0\0\1."]
        )
    assert isinstance(raised.value, RegistryUnavailable) == may_pass
    assert "secret" not in str(raised.value)


def test_fields_of_every_avro_type_are_stepped_over(tmp_path):
    schema = ztf_schema()
    nested = {"type": "record", "name": "inner", "fields": [{"name": "x", "type": "double"}]}
    extras = {
        "map": ({"type": "map", "values": {"type": "array", "items": nested}}, {"k": [{"x": 1.0}]}),
        "enum": ({"type": "enum", "name": "colour", "symbols": ["A", "B"]}, "B"),
        "fixed": ({"type": "fixed", "name": "five", "size": 5}, b"12345"),
        "union": (["string", "null", "long", "inner"], {"x": 2.0}),
        "logical": ({"type": "long", "logicalType": "timestamp-micros"}, -(2**40)),
        "nothing": ("null", None),
    }
    schema["fields"][:0] = [{"name": name, "type": kind} for name, (kind, _) in extras.items()]
    alerts = [
        alert | {name: value for name, (_, value) in extras.items()} for alert in ztf_alerts()
    ]
    plain = read(written(tmp_path / "a.avro", container(ztf_alerts())))
    assert_same_curves(read(written(tmp_path / "a.avro", container(alerts, schema))), plain)


@given(st.data())
def test_a_damaged_message_never_harms_its_neighbours(data):
    first, second, third = (container([alert]) for alert in ztf_alerts())
    damaged = bytearray(first)
    for _ in range(data.draw(st.integers(1, 6))):
        damaged[-data.draw(st.integers(17, 200))] = data.draw(st.integers(0, 255))
    cut = second[: data.draw(st.integers(0, len(second) - 1))]
    rows, failures, _ = AlertDecoder().decode([bytes(damaged), cut, third])
    assert 1 in failures
    assert 2 not in failures
    assert clean(rows).select(["ZTF2"]).points["mag"].to_list() == [19]


def test_oversized_records_and_other_avro_are_refused(tmp_path, monkeypatch):
    other = {"type": "record", "name": "row", "fields": [{"name": "x", "type": "long"}]}
    assert_refused(written(tmp_path / "a.avro", container([{"x": 1}], other)), "no ZTF or Rubin")
    monkeypatch.setattr("oddlight.io.formats.avro.MAX_ALERT_BYTES", 10_000)
    heavy = ztf_alerts()[0] | {"cutoutScience": {"fileName": "", "stampData": bytes(20_000)}}
    for codec in ("null", "deflate"):
        assert_refused(written(tmp_path / "a.avro", container([heavy], codec=codec)), "the limit")


@pytest.mark.parametrize(
    ("kind", "cause"),
    [({"type": "array", "items": "null"}, "list items"), (["null", "alert"], "nested too deeply")],
)
def test_a_schema_that_allows_endless_work_is_refused(kind, cause):
    schema = ztf_schema()
    schema["fields"].append({"name": "extra", "type": kind})
    message = container([ztf_alerts()[0] | {"extra": [] if "items" in kind else None}], schema)
    assert cause in AlertDecoder().decode([message]).failures[0]


def test_cutouts_come_from_the_latest_alert(tmp_path):
    files = {}
    for index, alert in enumerate(ztf_alerts()):
        image = io.BytesIO()
        fits.writeto(image, np.full((3, 3), index, np.float32))
        stamp = {"fileName": "a.fits.gz", "stampData": gzip.compress(image.getvalue())}
        files[f"{9 - index}.avro"] = container([alert | {"cutoutScience": stamp}])
    path = written(tmp_path / "night.tar", tar_of(files))
    source = read(path).objects["cutout_source"][0]
    assert {name: image.mean() for name, image in cutouts(source, "ZTF1").items()} == {"science": 1}
    path.unlink()
    assert cutouts(source, "ZTF1") == {}
