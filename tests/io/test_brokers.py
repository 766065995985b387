"""Each broker's message gives the points of the survey's alert that it was made from."""

import io
import json

import fastavro
import pytest
from polars.testing import assert_frame_equal

from oddlight import read
from oddlight.io import AlertDecoder, clean
from oddlight.io.surveys.alerts import self_contained
from tests.io import brokers, packets
from tests.io.checks import kinds, written
from tests.io.packets import JD, container, rubin_source, ztf_limit, ztf_point

BIG_ID = 169813006680588319
FORCED = {"jd": 58999 + JD, "fid": 1, "magzpsci": 26.4, "forcediffimflux": -1000.0}
ZTF = packets.ztf_alert(
    "ZTF20aaaaaaa",
    ztf_point(59002.0, 17.0, isdiffpos="f"),
    [ztf_limit(58998.0, fid=3), ztf_point(59000.0, 18.5, fid=2)],
    fp_hists=[FORCED | {"forcediffimfluxunc": 50.0}],
)
RUBIN = packets.rubin_alert(
    rubin_source(BIG_ID, 61003.1),
    [rubin_source(BIG_ID, 61000.1, -7000.0, band="y")],
    prvDiaForcedSources=[rubin_source(BIG_ID, 61002.1, 50.0, diaForcedSourceId=2)],
)


def decoded(value, key=None):
    rows, failures, _ = AlertDecoder().decode([self_contained(value, key)])
    assert not failures
    return clean(rows)


def assert_like(curves, alert):
    original = decoded(container([alert], packets.rubin_schema() if alert is RUBIN else None))
    assert original.points.height > 2
    names = ("object_id", "mjd", "band", "kind", "mag", "mag_err", "sign", "good")
    assert_frame_equal(curves.points[names], original.points[names], rel_tol=0, abs_tol=1e-6)
    names = ("ra", "dec", "time_system")
    assert_frame_equal(curves.objects[names], original.objects[names])


def test_fink_starts_with_a_zero_and_is_no_wire_message():
    for alert, schema, added in (
        (ZTF, None, {"cdsxmatch": "RRLyr"}),
        (RUBIN, packets.rubin_schema(), {"xm": {"simbad_otype": "RRLyr"}}),
    ):
        key, value = brokers.fink_message(alert, schema, **added)
        assert value[0] == 0
        assert "keys hold the schema" in AlertDecoder().decode([value]).failures[0]
        assert_like(curves := decoded(value, key), alert)
        assert curves.objects["broker_type"].item() == "RRLyr"


@pytest.mark.parametrize("output", ["lite", "full"])
def test_lasair(output):
    curves = decoded(brokers.lasair_message(RUBIN, output, classification="SN"))
    assert_like(curves, RUBIN)
    assert curves.objects["broker_type"].item() == "SN"


@pytest.mark.parametrize("zero_point", [brokers.BOOM_ZERO_POINT, 31.4])
def test_babamul_ztf_in_either_unit(zero_point):
    curves = decoded(brokers.babamul_ztf_message(ZTF, zero_point, star=True))
    assert_like(curves, ZTF)
    assert curves.objects["broker_type"].item() == "star"


@pytest.mark.parametrize("tai_ahead", [0, 37])
def test_babamul_rubin_in_either_time_scale(tai_ahead):
    assert_like(decoded(brokers.babamul_rubin_message(RUBIN, tai_ahead)), RUBIN)


def test_elasticc_has_older_names():
    text = json.dumps([RUBIN, packets.rubin_schema()]).replace('"y"', '"Y"')
    for new, old in (("psfF", "psF"), ("midpointMjd", "midPoint"), ("band", "filterName")):
        text = text.replace(new, old)
    alert, schema = json.loads(text)
    assert_like(decoded(container([alert], schema)), RUBIN)


def test_a_message_without_a_light_curve_says_what_to_ask_for():
    counter = {"fields": [{"name": "objectId", "type": "string"}]}
    key, value = brokers.fink_message({"objectId": "ZTF20aaaaaaa"}, counter)
    quota = json.dumps({"lasair_error": "your quota is exceeded"}).encode()
    plain, sound = (brokers.lasair_message(RUBIN, output) for output in ("plain", "lite"))
    garbled = sound.replace(b"61000.1", b"null")
    messages = [self_contained(value, key), plain, quota, sound[:-5], garbled, sound]
    rows, failures, _ = AlertDecoder().decode(messages)
    assert "Ask the broker for a topic of full alerts" in failures[0]
    assert "lite lightcurve" in failures[1]
    assert "quota is exceeded" in failures[2]
    assert sorted(failures) == [0, 1, 2, 3, 4]
    assert_like(clean(rows), RUBIN)


def test_a_message_that_was_saved_reads_as_a_file(tmp_path):
    key, value = brokers.fink_message(ZTF)
    assert_like(read(written(tmp_path / "a.avro", self_contained(value, key))), ZTF)
    assert_like(read(written(tmp_path / "b.avro", brokers.lasair_message(RUBIN))), RUBIN)


def test_real_messages(real_data):
    folder = real_data / "user-files"
    babamul = read(folder / "babamul_alert.avro")
    assert kinds(babamul) == {"detection": 65, "limit": 52, "forced": 114}
    assert babamul.points.filter(kind="detection")["mag"].min() == pytest.approx(18.656, abs=1e-3)
    assert kinds(read(folder / "elasticc_alert.avro.gz")) == {"detection": 19}

    with (folder / "fink_livestream_alert.avro").open("rb") as file:
        [block] = reader = fastavro.block_reader(io.BytesIO(file.read()))
    fink = decoded(block.bytes_.getvalue(), reader.metadata["avro.schema"].encode())
    assert kinds(fink) == {"detection": 33, "limit": 2}

    alert = json.loads((folder / "lasair_rubin_object.json").read_text())
    message = {"diaObjectId": alert["diaObject"]["diaObjectId"], "alert": alert}
    lasair = decoded(json.dumps(message).encode())
    assert lasair.points["mag"].equals(read(folder / "lasair_rubin_object.json").points["mag"])
    assert lasair.objects.select("broker_type", "ndethist").row(0) == ("ORPHAN", 8)
