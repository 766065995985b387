"""From each broker's topic to candidates, with no options."""

import gzip
import io
import json

import numpy as np
import polars as pl
import pytest
from astropy.io import fits
from polars.testing import assert_frame_equal

import oddlight
from oddlight import OddlightError
from tests.io import brokers, packets
from tests.io.service import serving
from tests.stream.night import as_rubin, lines, saved


def consume(rig, messages, **options):
    rig.send(messages)
    with rig.thread(output_topic=None, **options) as running:
        rig.wait_until_done()
    return running.result()


def with_image(alert, value):
    image = io.BytesIO()
    fits.writeto(image, np.full((3, 3), value, np.float32))
    return alert | {"cutoutScience": {"fileName": "", "stampData": gzip.compress(image.getvalue())}}


def test_fink_with_its_types_and_cutouts(rig, night, tmp_path):
    earlier = [with_image(alert, 1) for alert in night.alerts[::40]]
    alerts = [*(with_image(alert, 2) for alert in night.latest), *earlier]
    run = consume(rig, [brokers.fink_message(alert, cdsxmatch="Galaxy") for alert in alerts])
    found = night.find(saved(tmp_path, alerts)).scores
    assert_frame_equal(run.scores.select(found.columns), found, check_exact=True)
    published = lines(rig.run / "published.jsonl")
    assert {message["broker_type"] for message in published} == {"Galaxy"}
    for name, source in run.curves().objects["object_id", "cutout_source"].rows():
        images = {kind: image.mean() for kind, image in oddlight.io.cutouts(source, name).items()}
        is_published = any(message["object_id"] == name for message in published)
        assert images == ({"science": 2} if is_published else {})


def test_lasair_after_training_on_rubin_alerts_without_labels(rig, night, tmp_path):
    schema, alerts = packets.rubin_schema(), list(map(as_rubin, night.latest))
    model = oddlight.train(saved(tmp_path, list(map(as_rubin, night.alerts)), "past.avro", schema))
    assert len(model.recipe.bands) == 6
    messages = [brokers.lasair_message(alert, classification="SN") for alert in alerts]
    run = consume(rig, messages, model=model)
    path = saved(tmp_path, alerts, schema=schema)
    found = night.find(path, model=model)
    night.assert_same_as_find(night.stream(tmp_path / "replayed", replay=path, model=model), found)
    assert_frame_equal(run.scores.select(found.scores.columns), found.scores, check_exact=True)
    assert set(run.scores["broker_type"]) == {"SN"}


def test_the_bundled_model_gives_one_score_by_every_route(rig, night, tmp_path):
    second = [
        alert for alert in night.alerts if sum("magpsf" in p for p in alert["prv_candidates"]) == 1
    ]
    young = second[0] | {"objectId": "young"}
    alerts = [
        alert | {"candidate": alert["candidate"] | {"sgscore1": index / 20}}
        for index, alert in enumerate([*night.latest, young])
    ]
    path = saved(tmp_path, alerts)
    found = night.find(path, model="ztf")
    assert "young" in found.scores["object_id"]
    night.assert_same_as_find(night.stream(tmp_path / "replayed", replay=path, model="ztf"), found)
    messages = [packets.container([alert]) for alert in alerts]
    night.assert_same_as_find(consume(rig, messages, model="ztf"), found)


def test_babamul(rig, night, tmp_path):
    run = consume(rig, list(map(brokers.babamul_ztf_message, night.latest)))
    found = night.find(saved(tmp_path, night.latest))
    both = run.scores.join(found.scores, "object_id")
    assert both.height == found.scores.height
    # Its magnitudes come back from fluxes with other last bits, which can tip a tree.
    assert both.select((pl.col("score") - pl.col("score_right")).abs().median()).item() < 0.01


def test_a_topic_without_light_curves_is_an_error_at_the_idle_exit(rig, night, cli):
    rig.send([brokers.lasair_message(as_rubin(alert), "plain") for alert in night.latest[:3]])
    result = cli(
        "stream", "--model", night.model, "--kafka", rig.cluster.servers, "--topic", rig.topic,
        "--idle-exit", 1, "-o", rig.run,
    )  # fmt: skip
    assert result.code == 1
    assert "lite lightcurve" in result.err.splitlines()[-1]
    assert len(lines(rig.run / "rejected.jsonl")) == 3
    night.stream(rig.run, replay=night.path)  # the folder is still a stream's


def test_a_registry_that_refuses_stops_the_stream_and_loses_nothing(rig, night):
    schema = packets.rubin_schema()
    rig.send([packets.wire_message(as_rubin(alert), schema, 1102) for alert in night.latest])
    replies = [(401, ""), (200, json.dumps({"schema": json.dumps(schema)}))]
    with serving(lambda _: replies.pop(0)) as registry:
        refused = pytest.raises(OddlightError, match="refused the credentials")
        with refused, rig.thread(schemas=registry.address) as running:
            running.result(60)
        run = consume(rig, [], schemas=registry.address)
    assert run.scores.height + run.skipped.height == len(night.latest)
    assert not (rig.run / "rejected").exists()
