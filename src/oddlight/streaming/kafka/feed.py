"""Alerts from Kafka topics."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaException,
    TopicPartition,
)

from oddlight.errors import OddlightError
from oddlight.io.formats.registry import RegistryUnavailable
from oddlight.io.surveys.alerts import AlertDecoder, DecodedMessages, self_contained
from oddlight.io.surveys.packets import Alert
from oddlight.parallel import thread_count
from oddlight.streaming.feeds import CUTOUTS_FOLDER, AlertBatch, Rejected
from oddlight.streaming.kafka.client import CONNECT_TIMEOUT, QUERY_TIMEOUT, KafkaClient
from oddlight.streaming.kafka.settings import KafkaSettings
from oddlight.streaming.kafka.topics import TopicChooser
from oddlight.streaming.state import State
from oddlight.streaming.worker import WorkerProcess

BATCH_MESSAGES = 1000
BATCH_WAIT = 0.25  # seconds
WORKER_MESSAGES = 200  # a batch this large is a backlog, and worth a second process
MAX_REJECTED_IN_A_ROW = 1000


_CONSUMER_DEFAULTS = {
    "topic.metadata.refresh.interval.ms": "30000",  # ZTF starts a new topic every night
    "fetch.wait.max.ms": "100",
    "fetch.queue.backoff.ms": "50",
}
# How long a killed stream holds its partitions. Under the new protocol, the server sets that.
_CLASSIC_DEFAULTS = {"session.timeout.ms": "10000"}
_CONSUMER_FIXED = {
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "auto.offset.reset": "earliest",  # the user's choice is for a new state alone
}
_FROM_END = ("latest", "largest", "end")


log = logging.getLogger("oddlight")


def _contents(messages: list[Any]) -> list[bytes]:
    return [self_contained(message.value() or b"", message.key()) for message in messages]


class KafkaFeed(KafkaClient):
    """Alerts from topics, from where a stream's state left off.

    Parameters
    ----------
    servers : str
        As "host:port".
    topics : sequence of str
        Names, globs, or regular expressions that start with ``^``.
    group : str or None
        The consumer group; by default the state's own.
    settings : KafkaSettings
    decoder : AlertDecoder
    state : State
    stop : threading.Event
    idle_exit : float or None
        Seconds without a message after which the feed ends.

    Raises
    ------
    OddlightError
        If a setting or a pattern is not valid.
    """

    def __init__(
        self,
        servers: str,
        topics: Sequence[str],
        *,
        group: str | None,
        settings: KafkaSettings,
        decoder: AlertDecoder,
        state: State,
        stop: Event,
        idle_exit: float | None,
    ):
        given = settings.for_input
        self._chooser = TopicChooser(topics)
        is_classic = given.get("group.protocol", "classic").lower() != "consumer"
        properties = {"group.id": f"oddlight-{state.identity}", **_CONSUMER_DEFAULTS}
        properties |= _CLASSIC_DEFAULTS if is_classic else {}
        properties |= given | _CONSUMER_FIXED | {"bootstrap.servers": servers}
        properties |= {"group.id": group} if group else {}
        reset = given.get("auto.offset.reset", "earliest").lower()
        if reset not in (*_FROM_END, "earliest", "smallest", "beginning"):
            raise OddlightError("Kafka settings: auto.offset.reset must be earliest or latest")
        super().__init__(Consumer, properties, settings)
        self.topics, self.decoder, self.state, self.stop = topics, decoder, state, stop
        self.idle_exit = idle_exit
        self._from_end = reset in _FROM_END
        strategy = given.get("partition.assignment.strategy", "")
        self._is_incremental = "cooperative" in strategy or not is_classic
        refresh = int(properties["topic.metadata.refresh.interval.ms"]) / 1000
        self._refresh_every = refresh if refresh > 0 and self._chooser.patterns else math.inf
        folder = str(state.path.absolute().with_name(CUTOUTS_FOLDER))
        self._decode = partial(decoder.decode, source=folder)
        self._worker: WorkerProcess[DecodedMessages] | None = None
        self._subscribed: set[str] = set()
        self._last_news = self._refreshed = time.monotonic()
        self._decoded = self._rejected_in_a_row = 0
        self._last_rejected: Rejected | None = None

    def batches(self) -> Iterator[AlertBatch]:
        """The messages, decoded. An empty batch comes whenever there are none for a moment.

        Raises
        ------
        OddlightError
            If a server or the schema registry refuses, or too many messages in a row are rejected.
        """
        listed = self._connect(self.stop)
        if self.stop.is_set():
            return
        self._subscribe(listed, is_first=True)
        ahead: list[Any] = []  # the messages that the worker is decoding
        while not self.stop.is_set():
            if time.monotonic() - self._refreshed > self._refresh_every:
                self._refreshed = time.monotonic()
                with suppress(KafkaException):  # an outage is reported by the error callback
                    self._subscribe(self.client.list_topics(timeout=QUERY_TIMEOUT).topics)
            decoded = self._from_worker() if ahead else None
            earlier, ahead = ahead, []
            messages = self._consume(0 if earlier else BATCH_WAIT)
            if len(messages) >= WORKER_MESSAGES and thread_count() > 1:
                self._worker = self._worker or WorkerProcess(self._decode)
                self._worker.submit(_contents(messages))
                ahead, messages = messages, []
            yield from self._batch(earlier, decoded, waiting=len(ahead) + len(messages))
            yield from self._batch(messages, None, waiting=0)
            if earlier or ahead or messages:
                self._last_news = time.monotonic()
                continue
            lag = self._lag()
            yield AlertBatch(lag=lag)
            # Joining a group is not idleness, but a topic that never appears is.
            idle = time.monotonic() - self._last_news
            idle -= 0 if self.client.assignment() else CONNECT_TIMEOUT
            if self.idle_exit is not None and idle > self.idle_exit:
                return

    def _consume(self, wait: float) -> list[Any]:
        messages = []
        for message in self.client.consume(BATCH_MESSAGES, wait):
            if message.error() is None:
                messages.append(message)
            else:
                self._on_error(message.error())
        self._check()
        return messages

    def _from_worker(self) -> DecodedMessages | None:
        assert self._worker is not None
        with suppress(RegistryUnavailable):  # this process then waits for it
            return self._worker.result()
        return None

    def _subscribe(self, listed: dict[str, Any], *, is_first: bool = False) -> None:
        chosen = self._chooser.choose(listed, lambda topic: self._unread(listed[topic]))
        if is_first and not self.state.note("subscribed"):
            self._start([listed[topic] for topic in chosen if topic in listed])
        if is_first and not chosen:
            log.warning("No topic matches %s yet; waiting for one.", " or ".join(self.topics))
        if chosen and chosen != self._subscribed:
            try:
                self.client.subscribe(sorted(chosen), on_assign=self._on_assign)
            except KafkaException as error:
                cause = error.args[0].str()
                raise OddlightError(f"--topic {' '.join(self.topics)}: {cause}") from None
            self._subscribed, self._last_news = chosen, time.monotonic()

    def _start(self, topics: list[Any]) -> None:
        """Place a new state. Later topics are read from their start, or a night would be lost."""
        ends = {}
        if self._from_end and not self.state.offsets():
            ends = {place: end for topic in topics for place, _, end in self._ranges(topic)}
        with self.state.transaction():
            self.state.advance(ends)
            self.state.set_note("subscribed", True)

    def _ranges(self, topic: Any) -> Iterator[tuple[tuple[str, int], int, int]]:
        """Each partition with its first offset and its end, until one does not answer."""
        with suppress(KafkaException):
            for partition in topic.partitions.values():
                if partition.leader >= 0 and not self.stop.is_set():
                    place = (topic.topic, partition.id)
                    if ends := self.client.get_watermark_offsets(
                        TopicPartition(*place), QUERY_TIMEOUT
                    ):
                        yield place, ends[0], ends[1]

    def _unread(self, topic: Any) -> int | None:
        stored = self.state.offsets()
        waiting = [
            max(end - max(first, stored.get(place, 0)), 0)
            for place, first, end in self._ranges(topic)
            if end > first
        ]
        return sum(waiting) if waiting else None

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Resume where this state left off, even if another member of the group has gone further.

        If the group is behind the state, its offset is used: repeats do no harm, and a topic that
        was made anew is not skipped.
        """
        stored = self.state.offsets()
        try:
            committed = consumer.committed(partitions, timeout=5) if partitions else []
        except KafkaException:
            committed = []
        group = {(each.topic, each.partition): each.offset for each in committed}
        for each in partitions:
            place = (each.topic, each.partition)
            if place in stored and group.get(place, 0) >= 0:
                each.offset = min(stored[place], group.get(place, stored[place]))
            elif place in stored and self._from_end:
                each.offset = stored[place]
            else:
                each.offset = OFFSET_BEGINNING
        (consumer.incremental_assign if self._is_incremental else consumer.assign)(partitions)
        self._last_news = time.monotonic()

    def _batch(
        self, messages: list[Any], decoded: DecodedMessages | None, *, waiting: int
    ) -> Iterator[AlertBatch]:
        """The messages' batch, unless there are none or the stream is stopped meanwhile."""
        if not messages or (decoded := decoded or self._decode_patiently(messages)) is None:
            return

        def pictured(ids: set[str]) -> Iterator[Alert]:
            for index in {decoded.pictured[each] for each in ids & decoded.pictured.keys()}:
                alerts = self.decoder.message_alerts(*_contents([messages[index]]))
                yield from (alert for alert in alerts if alert.object_id in ids and alert.cutouts)

        places = [(message.topic(), message.partition(), message.offset()) for message in messages]
        rejected = [
            Rejected("-".join(map(str, places[index])), reason, *_contents([messages[index]]))
            for index, reason in sorted(decoded.failures.items())
        ]
        alerts = len(messages) - len(rejected)
        self._decoded += alerts
        self._rejected_in_a_row = 0 if alerts else self._rejected_in_a_row + len(rejected)
        self._last_rejected = rejected[-1] if rejected else self._last_rejected
        if self._rejected_in_a_row >= MAX_REJECTED_IN_A_ROW:
            raise self._undecodable()
        yield AlertBatch(
            decoded.rows,
            alerts=alerts,
            rejected=rejected,
            pictured=pictured,
            offsets={(topic, partition): offset + 1 for topic, partition, offset in places},
            sent=[stamp / 1000 for kind, stamp in (m.timestamp() for m in messages) if kind],
            lag=self._lag() + waiting,
        )

    def require_alerts(self) -> None:
        """Raise `OddlightError` if there were messages, and every one was rejected."""
        if self._last_rejected and not self._decoded:
            raise self._undecodable()

    def _undecodable(self) -> OddlightError:
        assert self._last_rejected is not None
        origin, reason, _ = self._last_rejected
        return OddlightError(
            f"{self._rejected_in_a_row:,} message(s) in a row were not alerts that can be read. "
            f"The last, {origin}: {reason}"
        )

    def _decode_patiently(self, messages: list[Any]) -> DecodedMessages | None:
        """Decode, waiting out a schema registry that is down. None if stopped meanwhile."""
        pause = 1.0
        while True:
            try:
                return self._decode(_contents(messages))
            except RegistryUnavailable as error:
                log.warning("%s; trying again in %g s", error, pause)
            if self.stop.wait(pause):
                return None
            pause = min(2 * pause, 30)

    def _lag(self) -> int:
        """From the offsets that the last fetches reported, so that no broker is asked."""
        lag = 0
        for each in self.client.position(self.client.assignment()):
            _, end = self.client.get_watermark_offsets(each, cached=True)
            lag += max(end - each.offset, 0) if each.offset >= 0 else 0
        return lag

    def acknowledge(self, batch: AlertBatch) -> None:
        """Commit the batch's offsets to the group."""
        offsets = [TopicPartition(*place, offset) for place, offset in batch.offsets.items()]
        if offsets:
            try:
                self.client.commit(offsets=offsets, asynchronous=True)
            except KafkaException as error:
                self._on_error(error.args[0])

    def close(self) -> None:
        """Leave the group."""
        if self._worker is not None:
            self._worker.close()
        self.client.close()
