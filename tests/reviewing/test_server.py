import base64
import csv
import io
import os
import shutil
import socket

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from PIL import Image

import oddlight
from oddlight.errors import OddlightError
from oddlight.reviewing.server import create_app, serve, serving
from oddlight.reviewing.server.cutouts import cutout_images
from oddlight.runs import RunWriter, open_run
from tests.sample_run import CLASS, FORMULA, GAIA_ID, MARKUP, OUT_OF_SCOPE, SET_APART, write_parts

pytest_plugins = ["tests.sample_run"]
VERDICT = {"object_id": FORMULA, "verdict": "outlier", "note": "@SUM(A1)", "who": "ana"}


@pytest.fixture
def client(run):
    return TestClient(create_app(run), base_url="http://127.0.0.1:8765")


def listed(client, **query):
    answer = client.get("/api/list", params={"limit": 1000} | query).json()
    assert answer["total"] >= len(answer["rows"])
    return [row["object_id"] for row in answer["rows"]]


def test_the_list_is_ranked_searched_and_filtered(client, run):
    ids = run.scores["object_id"].to_list()
    assert listed(client) == ids[:-2]
    assert listed(client, offset=5, limit=3) == ids[5:8]
    assert listed(client, list="set_apart") == [SET_APART]
    assert listed(client, list="out_of_scope") == [OUT_OF_SCOPE]
    assert listed(client, search=" ONE?") == [SET_APART]
    (concern,) = client.get("/api/overview").json()["concerns"]
    assert concern["objects"] == 2
    assert listed(client, list="set_apart", concern=concern["kind"]) == [SET_APART]
    assert listed(client, concern="any") == listed(client, list="set_apart", concern="none") == []
    members = run.scores.filter(pl.col("class") == CLASS, ~pl.col("set_apart"))["object_id"]
    assert listed(client, **{"class": CLASS}) == members.to_list() != []
    assert listed(client, branch="no such") == []
    short = set(run.features().filter(pl.col("time_span") < 200)["object_id"])
    assert listed(client, where="time_span < 200") == [i for i in ids[:-2] if i in short] != []
    assert "cannot cut on 'x'" in client.get("/api/list?where=x<1").json()["detail"]


def test_an_object_has_its_curve_reasons_and_neighbours(client, run):
    page = client.get("/api/object", params={"id": GAIA_ID}).json()
    assert page["row"]["object_id"] == GAIA_ID
    detections = run.curves([GAIA_ID]).points.filter(kind="detection", band="g", good=True)
    assert page["curve"]["bands"][0]["mag"] == pytest.approx(detections["mag"].to_list(), abs=1e-4)
    assert page["reasons"][0]["contribution"] > 0
    assert sum(share for _, share in page["probabilities"]) == pytest.approx(1, abs=0.01)
    near = client.get("/api/neighbours", params={"id": GAIA_ID}).json()
    assert [row["p_value"] > 0.1 for row in near["normal"]] == [True] * 4
    assert not near["similar"][0]["object_id"].startswith("SIM")  # another of the planted lenses
    assert client.get("/api/object", params={"id": "nobody"}).json() == {"skipped": None}


def test_a_verdict_is_on_disk_when_confirmed_and_exports_as_text(client, run):
    answer = client.post("/api/verdicts", json=VERDICT).json()
    assert open_run(run.folder).verdicts.latest() == {FORMULA: "outlier"}
    assert answer["bins"][0]["counts"] == [1, 0, 0, 0]
    assert listed(client, verdict="outlier") == listed(client, verdict="any") == [FORMULA]
    assert FORMULA not in listed(client, verdict="none")
    (row,) = csv.DictReader(io.StringIO(client.get("/api/verdicts.csv").text))
    assert (row["object_id"], row["note"], row["who"]) == ("'=1+1", "'@SUM(A1)", "ana")
    undo = {"undoes": answer["entries"][0]["id"]}
    assert [client.post("/api/undo", json=undo).json()["entries"] for _ in "12"] == [[], []]


def test_a_verdict_that_is_sent_twice_is_recorded_once(client, run):
    for verdict in (VERDICT | {"id": "1"}, VERDICT | {"id": "2", "verdict": "bogus"}) * 2:
        client.post("/api/verdicts", json=verdict)
    assert [entry["verdict"] for entry in run.verdicts.history()] == ["outlier", "bogus"]


def test_an_object_is_held_for_one_browser_until_it_goes_quiet(client, monkeypatch):
    def claim(browser):
        wanted = {"browser": browser, "moved_at": 5, "ids": [FORMULA, GAIA_ID, MARKUP]}
        return client.post("/api/claim", json=wanted).json()["object_id"]

    client.post("/api/verdicts", json=VERDICT)
    assert claim("a") == GAIA_ID
    client.post("/api/presence", json={"browser": "a", "moved_at": 5, "object_id": FORMULA})
    assert (claim("b"), claim("c")) == (MARKUP, None)
    monkeypatch.setattr("oddlight.reviewing.server.presence.LAPSE_SECONDS", 0)
    assert claim("c") == GAIA_ID


@pytest.mark.parametrize("change", [{"object_id": "nobody"}, {"verdict": "fine"}, {"object_id": 7}])
def test_a_bad_verdict_is_not_recorded(client, run, change):
    assert client.post("/api/verdicts", json=VERDICT | change).status_code in (400, 422)
    assert len(run.verdicts) == 0


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example:8765", "Origin": "http://other.example:8765"},
        {"Host": "127.0.0.1.other.example"},
    ],
)
def test_another_site_can_neither_read_nor_post(client, run, headers):
    assert client.get("/api/list", headers=headers).status_code == 403
    assert client.post("/api/verdicts", json=VERDICT, headers=headers).status_code == 403
    assert len(run.verdicts) == 0


def test_forms_and_huge_bodies_are_refused(client):
    assert client.post("/api/verdicts", data=VERDICT).status_code == 415
    assert client.post("/api/verdicts", json=VERDICT | {"note": "x" * 2_000_000}).status_code == 413


def test_a_token_is_needed_everywhere_once_set(run):
    client = TestClient(create_app(run, token="sesame"), base_url="http://observatory.example")
    for path in ("/", "/api/list", "/api/list?token=wrong", "/api/verdicts.csv?token=é"):
        assert client.get(path).status_code == 401
    assert client.post("/api/verdicts", json=VERDICT).status_code == 401
    assert client.get("/?token=sesame").status_code == 200
    assert client.get("/api/list", headers={"Authorization": "Bearer sesame"}).status_code == 200


def test_another_user_of_the_machine_needs_the_token(run, tmp_path, monkeypatch):
    me = os.geteuid()
    rows = [
        f"{n}: 0100007F:{port:04X} 0100007F:0050 01 0:0 0:0 0 {owner} 0 1"
        for n, (port, owner) in enumerate([(50001, me), (50002, me + 1)])
    ]
    (tmp_path / "tcp").write_text("\n".join(["sl local_address rem_address", *rows]))
    monkeypatch.setattr("oddlight.reviewing.server.guard._SOCKET_TABLES", [tmp_path / "tcp"])

    def status(port, token=None):
        app = create_app(run, token=token)
        client = TestClient(app, "http://localhost", client=("127.0.0.1", port))
        return client.get("/api/list", params={"token": token}).status_code

    assert (status(50001), status(50002), status(50002, "sesame")) == (200, 403, 200)


@pytest.mark.parametrize(("host", "has_token"), [("127.0.0.1", False), ("0.0.0.0", True)])
def test_leaving_loopback_makes_a_token(run, monkeypatch, host, has_token):
    addresses, answers = [], []

    def ask_without_token(server, _sockets):
        answers.append(TestClient(server.config.app, "http://localhost").get("/api/list"))

    monkeypatch.setattr(serving, "_listen", lambda *_: socket.create_server(("127.0.0.1", 0)))
    monkeypatch.setattr(serving.uvicorn.Server, "run", ask_without_token)
    serve(run, host=host, on_ready=addresses.append)
    assert ("?token=" in addresses[0]) == has_token
    assert answers[0].status_code == (401 if has_token else 200)


def test_a_port_in_use_is_named(run):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(OddlightError, match="in use"),
    ):
        serve(run, port=taken.getsockname()[1])


def test_the_server_follows_a_run_that_replaces_its_own(client, run):
    client.post("/api/verdicts", json=VERDICT)
    write_parts(RunWriter(run.folder), parts=3).publish({"simulated": True})
    assert client.get("/api/object", params={"id": MARKUP}).status_code == 200
    assert client.get("/api/overview").json()["simulated"]
    assert listed(client, verdict="any") == [FORMULA]


def test_cutouts_of_real_alerts(real_data, tmp_path):
    alerts = shutil.copytree(real_data / "formats/ztf_avro/v3.3_ZTF20aaelulu", tmp_path / "alerts")
    curves = oddlight.read(alerts)
    images = dict(cutout_images(curves, tmp_path))
    assert len(images) == 3
    for png in images.values():
        assert np.asarray(Image.open(io.BytesIO(base64.b64decode(png)))).std() > 5
    alerts.rename(tmp_path / "moved")
    assert cutout_images(curves, tmp_path) == []
