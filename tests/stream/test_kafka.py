import json
import logging
import random
import resource
import signal
import socket
import time

import httpx
import pytest

import oddlight
from oddlight import OddlightError
from oddlight.streaming.kafka import client, feed, outlet
from oddlight.streaming.kafka.settings import KafkaSettings
from tests.io import packets
from tests.stream.night import lines, wait_until
from tests.stream.rig import SECRET


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_shuffled_repeated_and_broken_messages_on_a_topic_pattern(rig, night, caplog, monkeypatch):
    monkeypatch.setattr(feed, "BATCH_MESSAGES", 90)  # several, decoded by the second process
    monkeypatch.setattr(feed, "WORKER_MESSAGES", 80)
    caplog.set_level(logging.INFO, "oddlight")
    messages = night.messages + night.messages[::5]
    random.Random(1).shuffle(messages)
    broken = [b"not avro", night.messages[0][:-20], b"\0\0\0\x04\x4e...", None]
    rig.send(messages[:100] + broken + messages[100:])
    port = free_port()
    with rig.thread(topics=rig.topic[:-2] + "*", metrics=("127.0.0.1", port), threads=2):
        rig.wait_until_done()
        wait_until((rig.run / "run.json").exists)
        assert oddlight.open_run(rig.run).curves() is not None  # as `review` would, meanwhile
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
    rig.assert_complete()
    assert f"oddlight_alerts_total {len(messages)}.0" in metrics
    assert "oddlight_rejected_total 4.0" in metrics
    assert "oddlight_lag_messages 0.0" in metrics
    rejected = lines(rig.run / "rejected.jsonl")
    kept = {(rig.run / f"rejected/{each['origin']}.avro").read_bytes() for each in rejected}
    assert kept == {message or b"" for message in broken}
    assert any("schema id 1102" in each["reason"] for each in rejected)
    files = (path for path in rig.run.rglob("*") if path.is_file())
    assert not any(SECRET.encode() in path.read_bytes() for path in files)
    assert SECRET not in caplog.text


def test_kill_9_then_a_second_writer_then_sigterm(rig, night):
    chance, waiting = random.Random(2), list(night.messages)

    def send(count):
        rig.send(waiting[:count])
        del waiting[:count]

    for _ in range(2):
        with rig.process() as process:
            before = rig.committed()
            send(len(night.messages) // 6)
            wait_until(lambda before=before: rig.committed() > before)
            send(len(night.messages) // 6)
            time.sleep(chance.uniform(0, 0.5))
            assert process.poll() is None
    with rig.process() as process:
        send(len(waiting))
        rig.wait_until_done()
        with pytest.raises(OddlightError, match="another job"):
            night.stream(rig.run, replay=night.path)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    rig.assert_complete()


def test_a_rebalance_in_which_another_member_takes_alerts(rig, night):
    third = len(night.messages) // 3
    rig.send(night.messages[:third])
    port = free_port()

    def taken_in():
        text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        return float(text.split("\noddlight_alerts_total ")[1].split()[0])

    with rig.thread(metrics=("127.0.0.1", port)):
        rig.wait_until_done()
        session = KafkaSettings.load(rig.settings).values["session.timeout.ms"]
        visitor = rig.cluster.consumer(
            rig.topic, **{"session.timeout.ms": session, "heartbeat.interval.ms": 200}
        )
        visitor.subscribe([rig.topic])
        wait_until(lambda: visitor.poll(0.1) or visitor.assignment())
        rig.send(night.messages[third:])
        assert visitor.consume(20, 20)
        visitor.close()  # and so commits alerts that the stream never saw
        wait_until(lambda: taken_in() >= len(night.messages) and rig.committed() == rig.sent)
    rig.assert_complete()


def test_a_lost_broker_is_waited_for(rig, night, caplog):
    if not rig.cluster.can_fail:
        pytest.skip("only the mock broker can be taken down")
    half = len(night.messages) // 2
    with rig.thread() as running:
        rig.send(night.messages[:50])
        rig.wait_until_done()
        rig.send(night.messages[50:half])
        rig.cluster.set_up(False)
        try:
            time.sleep(3)  # longer than the session, so the stream has to rejoin
            assert not running.done()
        finally:
            rig.cluster.set_up(True)
        rig.send(night.messages[half:])
        rig.wait_until_done()
    rig.assert_complete()
    assert "still trying" in caplog.text


def test_the_stream_can_be_stopped_while_the_broker_is_down(rig, night):
    if not rig.cluster.can_fail:
        pytest.skip("only the mock broker can be taken down")
    try:
        with rig.thread():
            rig.send(night.messages[:200])
            rig.wait_until_done()
            rig.send(night.messages[200:])
            time.sleep(0.3)
            rig.cluster.set_up(False)
    finally:
        rig.cluster.set_up(True)
    assert oddlight.open_run(rig.run).info["stream"]["alerts"] >= 200
    with rig.thread():
        rig.wait_until_done()
    rig.assert_complete()


def test_offsets_wait_for_the_output(rig, night, monkeypatch):
    rig.send(night.messages)
    with monkeypatch.context() as patch:
        patch.setattr(outlet.KafkaOutlet, "deliver", lambda *_: False)
        with rig.thread() as running:
            running.result(90)
    assert rig.committed() < rig.sent
    assert not rig.cluster.read(rig.output)
    with rig.thread(idle_exit=1) as running:
        running.result(90)
    assert rig.committed() == rig.sent
    rig.assert_complete()


def test_a_disk_that_refuses_writes_ends_the_process_in_one_line(rig, night):
    rig.send(night.messages[:30])
    with rig.process() as process:
        rig.wait_until_done()
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
        rig.send(night.messages[30:])
        assert process.wait(60) == 1
        complaint = process.stderr.read()
    assert "cannot be written" in complaint.splitlines()[-1]
    assert "Traceback" not in complaint
    assert rig.committed() == 30
    with rig.thread():
        rig.wait_until_done()
    rig.assert_complete()


def test_rubin_wire_messages_of_two_schemas(rig, night, tmp_path):
    schemas = {1000: packets.rubin_schema(), 1102: packets.rubin_schema(name="v11", inserted=2)}
    chance, alerts = random.Random(3), []
    for index in range(150):
        flux = chance.uniform(2e4, 9e4)
        alerts.append(
            packets.rubin_alert(packets.rubin_source(2**60 + index % 6, 61000.1 + index, flux))
        )
    for schema_id, schema in schemas.items():
        (tmp_path / f"{schema_id}.avsc").write_text(json.dumps(schema))
    ids = [chance.choice(list(schemas)) for _ in alerts]
    rig.send([packets.wire_message(a, schemas[i], i) for a, i in zip(alerts, ids, strict=True)])
    with rig.thread(schemas=tmp_path):
        rig.wait_until_done()
    (tmp_path / "all.avro").write_bytes(packets.container(alerts, schemas[1000]))
    night.assert_same_as_find(rig.run, night.find(tmp_path / "all.avro"))


def test_a_topic_of_nothing_decodable_stops_the_stream(rig, monkeypatch):
    monkeypatch.setattr(feed, "MAX_REJECTED_IN_A_ROW", 5)
    rig.send([b"\0\0\0\x04\x4e..."] * 8)
    with pytest.raises(OddlightError, match=r"in a row.*--schemas"), rig.thread() as running:
        running.result(90)
    assert rig.committed() < 5


def test_no_broker_is_named_as_the_cause(night, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "CONNECT_TIMEOUT", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        servers = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(OddlightError, match=f"{servers}: no Kafka broker answered"):
            night.stream(tmp_path / "run", kafka=servers, topics="alerts")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"sasl.password {SECRET}", "line 1 is not of the form"),
        (f"sasl.pasword={SECRET}", "No such configuration property"),
        (f"sasl.password={SECRET}\nsecurity.protocol={SECRET}", "security.protocol"),
    ],
)
def test_faults_in_the_settings_are_named_without_secrets(rig, night, capfd, text, cause):
    rig.settings.write_text(text)
    with pytest.raises(OddlightError, match=cause) as raised:
        night.stream(rig.run, kafka=rig.cluster.servers, topics=rig.topic, settings=rig.settings)
    assert SECRET not in str(raised.value) + "".join(capfd.readouterr())


def test_credentials_do_not_follow_the_output_to_another_cluster():
    given = {"sasl.password": SECRET, "group.id": "mine", "output.linger.ms": "5"}
    assert KafkaSettings(given).for_output == {"sasl.password": SECRET, "linger.ms": "5"}
    elsewhere = KafkaSettings(given | {"output.bootstrap.servers": "other"})
    assert elsewhere.for_output == {"linger.ms": "5", "bootstrap.servers": "other"}
    assert SECRET not in repr(elsewhere)
