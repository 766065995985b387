"""Which topics a stream subscribes to, and where in them it starts."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest

from oddlight import OddlightError
from oddlight.streaming.kafka import topics
from oddlight.streaming.kafka.topics import TopicChooser


def nightly(days_ago, prefix="ztf"):
    return f"{prefix}_{datetime.now(UTC) - timedelta(days_ago):%Y%m%d}_programid1"


def test_past_nights_are_left_out_once_they_are_read_or_expired():
    listed = [*map(nightly, range(400)), "ztf_undated_programid1", "other"]
    unread, asked = {nightly(5): 0, nightly(6): 10, nightly(12): 1}, []
    chooser = TopicChooser(["ztf_*_programid1", nightly(300)])
    for _ in range(2):
        chosen = chooser.choose(listed, lambda topic: asked.append(topic) or unread.get(topic))
        assert chosen == {*map(nightly, (0, 1, 2, 3, 6, 12, 300)), "ztf_undated_programid1"}
    assert len(asked) < 2 * topics.EXPIRED_NIGHTS


def test_an_archive_of_old_nights_is_read_whole():
    listed = set(map(nightly, range(500, 600)))
    assert TopicChooser(["^ztf_[0-9]+"]).choose(listed, lambda _: 1) == listed
    with pytest.raises(OddlightError, match="not a regular expression"):
        TopicChooser(["^ztf_("])


def test_latest_applies_to_a_new_state_only_and_dead_topics_are_left_out(rig, night, caplog):
    caplog.set_level("INFO", "oddlight")
    prefix, cluster = uuid.uuid4().hex[:6], rig.cluster
    dead, *_, first = (cluster.topic(name=nightly(ago, prefix)) for ago in (90, 3, 2, 1))
    with rig.settings.open("a") as file:
        file.write("auto.offset.reset=latest\n")

    def run():
        with rig.thread(topics=f"{prefix}_*_programid1", idle_exit=1) as running:
            return running.result(90)

    cluster.send(first, night.messages[:7])
    assert run() is None
    assert f"expired, up to {dead}" in caplog.text
    cluster.send(first, night.messages[7:12])
    cluster.send(cluster.topic(name=nightly(0, prefix)), night.messages[12:30])
    assert run().info["stream"]["alerts"] == 5 + 18


def test_the_new_consumer_protocol(rig, night):
    rig.settings.write_text("group.protocol=consumer\n")
    rig.send(night.messages)
    with rig.thread():
        rig.wait_until_done()
    rig.assert_complete()
