import json
import threading
import time

import pytest

from oddlight import OddlightError, fetch, read
from tests.io.checks import kinds, written
from tests.io.service import serving

A, B, RUBIN = "ZTF20aaaaaaa", "ZTF20aaaaaab", "169813006680588319"
POINT = {"mjd": 59000.5, "fid": 1, "magpsf": 18.0, "sigmapsf": 0.1, "isdiffpos": 1}
CURVE = json.dumps({"detections": [POINT], "non_detections": []})


@pytest.fixture(autouse=True)
def quick_and_direct(monkeypatch):
    monkeypatch.setattr("oddlight.io.fetch.FIRST_WAIT", 0.01)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def at(service):
    return {"ztf_api": service.address, "rubin_api": service.address}


def options(service):
    return "--ztf-api", service.address, "--rubin-api", service.address


def test_both_surveys_and_an_unknown_id(cli, tmp_path):
    source = {"mjd": 61000.1, "band": 6, "psfFlux": 3631.0, "psfFluxErr": 50, "oid": int(RUBIN)}
    source["measurement_id"] = int(RUBIN)
    replies = {
        f"/objects/{A}/lightcurve": CURVE,
        f"/lightcurve_api/lightcurve?survey_id=lsst&oid={RUBIN}": json.dumps(
            {"detections": [source], "forced_photometry": [source | {"mjd": 61001.1}]}
        ),
    }
    listed = written(tmp_path / "ids.txt", f"{B}\n{RUBIN}\n")
    with serving(lambda path: (200, replies[path]) if path in replies else (404, "{}")) as service:
        result = cli("fetch", A, listed, "../x?y", *options(service), "-o", tmp_path / "a.csv")
    assert len(service.requests) == 3
    assert result.code == 3
    assert f"{B}: unknown to ALeRCE" in result.out
    assert "../x?y: not a ZTF name" in result.out
    assert read(tmp_path / "a.csv").points.select("object_id", "band", "kind").rows() == [
        (RUBIN, "u", "detection"),
        (RUBIN, "u", "forced"),
        (A, "g", "detection"),
    ]


def test_ztf_forced_photometry_comes_from_the_service_beside_it(caplog):
    forced = {"mjd": 58999.5, "fid": 1, "mag": 20.5, "e_mag": 0.4, "isdiffpos": 1}
    replies = {f"/ztf/v1/objects/{name}/lightcurve": CURVE for name in (A, B)}
    replies[f"/v2/lightcurve/forced-photometry/{A}"] = json.dumps([forced])
    with serving(lambda path: (200, replies[path]) if path in replies else (404, "{}")) as service:
        curves = fetch([A, B], ztf_api=f"{service.address}/ztf/v1")
    assert curves.points.select("object_id", "kind", "mag").rows() == [
        (A, "forced", 20.5),
        (A, "detection", 18),
        (B, "detection", 18),
    ]
    assert f"no forced photometry (404) for 1 object(s), such as {B}" in caplog.text


@pytest.mark.parametrize("status", [500, 403])
def test_detections_are_kept_when_only_the_forced_photometry_fails(cli, tmp_path, status):
    forced = [{"mjd": 58999.5, "fid": 1, "mag": 20.5, "e_mag": 0.4, "isdiffpos": 1}]
    replies = [(status, ""), (200, json.dumps(forced))]
    with serving(lambda path: replies.pop(0) if "forced" in path else (200, CURVE)) as service:
        api, output = f"{service.address}/ztf/v1", tmp_path / "a.csv"
        first = cli("fetch", A, "--ztf-api", api, "--retries", 0, "-o", output)
        assert (first.code, kinds(read(output))) == (3, {"detection": 1})
        assert "forced photometry is missing" in first.err
        assert cli("fetch", A, "--ztf-api", api, "-o", output).code == 0
    assert kinds(read(output)) == {"detection": 1, "forced": 1}


def test_the_list_of_ids_is_not_overwritten(cli, tmp_path):
    listed = written(tmp_path / "ids.csv", f"oid\n{A}\n")
    with serving(lambda _: (200, CURVE)) as service:
        assert "would be overwritten" in cli("fetch", listed, *options(service), "-o", listed).err
    assert not service.requests


def test_passing_failures_are_tried_again():
    replies = [
        (429, "", {"Retry-After": "1"}),
        (503, ""),
        (200, "<html>busy</html>"),
        (200, CURVE[:20], {"Content-Length": 999}),
        (200, CURVE),
    ]
    start = time.monotonic()
    with serving(lambda _: replies.pop(0)) as service:
        assert len(fetch(A, **at(service))) == 1
    assert time.monotonic() - start >= 1


def test_a_silent_service_times_out_and_a_refusal_is_not_repeated():
    release = threading.Event()
    with serving(lambda _: (release.wait(5), (200, CURVE))[1]) as service:
        with pytest.raises(OddlightError, match=f"{A}: no whole reply within 0.2 s .2 tries"):
            fetch(A, timeout=0.2, retries=1, **at(service))
        release.set()
    with serving(lambda _: (403, "")) as service, pytest.raises(OddlightError, match="403"):
        fetch(A, **at(service))
    assert len(service.requests) == 1


def test_a_second_run_asks_only_for_what_is_missing(cli, tmp_path):
    output = tmp_path / "a.parquet"
    with serving(lambda path: (500, "") if B in path else (200, CURVE)) as service:
        result = cli("fetch", A, B, *options(service), "--retries", 0, "-o", output)
    assert (result.code, len(read(output))) == (3, 1)
    with serving(lambda _: (200, CURVE)) as service:
        result = cli("fetch", A, B, *options(service), "-o", output)
    assert (result.code, len(read(output))) == (0, 2)
    assert service.requests == [f"/objects/{B}/lightcurve"]
    assert list(tmp_path.iterdir()) == [output]


def test_concurrency_is_capped_and_a_dead_service_is_left_alone():
    names = [f"ZTF20aaaaa{a}{b}" for a in "abcd" for b in "abcdefghij"]
    active, counts = [], []

    def slow(path):
        active.append(path)
        counts.append(len(active))
        time.sleep(0.03)
        active.remove(path)
        return 200, CURVE

    with serving(slow) as service:
        assert len(fetch(names, concurrency=3, **at(service))) == 40
    assert 1 < max(counts) <= 3
    with serving(lambda _: (502, "")) as service, pytest.raises(OddlightError, match="502"):
        fetch(names, retries=0, **at(service))
    assert len(service.requests) < 20


def test_a_recorded_reply(real_data):
    older, newer = (
        (real_data / f"formats/alerce_api/ZTF17aabopdz_{version}_lightcurve.json").read_text()
        for version in ("v1", "v2")
    )
    forced = json.dumps(json.loads(newer)["forced_photometry"])
    with serving(lambda path: (200, forced if "forced" in path else older)) as service:
        curves = fetch("ZTF17aabopdz", ztf_api=f"{service.address}/ztf/v1")
    assert curves.ids.to_list() == ["ZTF17aabopdz"]
    assert kinds(curves)["detection"] == 1934
    assert kinds(curves) == kinds(read(real_data / "formats/alerce_api/*v2_lightcurve.json"))
