"""Completing candidates' histories, from a stand-in for ALeRCE on loopback."""

import json
import threading

import pytest

from tests.io import packets
from tests.io.service import serving
from tests.stream.night import lines, saved, wait_until

OLD = {"mjd": 58500.25, "fid": 1, "magpsf": 18.0, "sigmapsf": 0.1, "isdiffpos": 1}
CURVE = json.dumps({"detections": [OLD], "non_detections": []})


@pytest.fixture
def alerts(night, monkeypatch):
    """With names that ALeRCE would know."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("oddlight.io.fetch.FIRST_WAIT", 0.01)
    letters = "abcdefghijklmnopqrstuvwxyz"
    return [
        a | {"objectId": f"ZTF20aaaaaa{c}"} for a, c in zip(night.latest, letters, strict=False)
    ]


def test_candidates_alone_are_completed_once_even_after_an_outage(night, alerts, tmp_path, caplog):
    folder, path, statuses = tmp_path / "run", saved(tmp_path, alerts), [503]
    with serving(lambda _: (statuses[0], CURVE)) as alerce:
        options = {"replay": path, "ztf_api": alerce.address}
        night.stream(tmp_path / "unasked", **options)
        assert not alerce.requests
        first = night.stream(folder, complete_history=True, **options).scores
        assert "will be asked for again" in caplog.text
        statuses[0] = 200
        alerce.requests.clear()
        for _ in range(2):
            run = night.stream(folder, complete_history=True, **options)
    candidates = sorted(first.filter("flagged")["object_id"])
    assert sorted(alerce.requests) == [f"/objects/{name}/lightcurve" for name in candidates] != []
    assert run.curves().points.filter(mjd=OLD["mjd"])["object_id"].to_list() == candidates
    for name in candidates:
        (tmp_path / f"{name}.json").write_text(CURVE)
    found = night.find([path, *tmp_path.glob("*.json")])
    assert run.scores["object_id", "score"].equals(found.scores["object_id", "score"])


def test_a_silent_service_holds_up_neither_the_stream_nor_its_end(rig, alerts):
    release = threading.Event()
    with serving(lambda _: (release.wait(120), (200, CURVE))[1]) as alerce:
        options = {"complete_history": True, "ztf_api": alerce.address, "output_topic": None}
        with rig.thread(**options) as running:
            rig.send([packets.container([alert]) for alert in alerts])
            wait_until(lambda: alerce.requests)
            assert lines(rig.run / "published.jsonl")
            rig.send([packets.container([alert]) for alert in alerts])
            rig.wait_until_done()
        assert len(set(alerce.requests)) == len(alerce.requests)  # none lasted until its time-out
        release.set()
    assert "completed" not in running.result().info["stream"]
