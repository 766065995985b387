"""Alerts from Kafka topics, and candidates to one."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from threading import Event
from typing import Any

import polars as pl
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)

from oddlight.errors import OddlightError
from oddlight.io.formats.registry import RegistryUnavailable
from oddlight.io.surveys.alerts import AlertDecoder, self_contained
from oddlight.streaming.feeds import Batch, Rejected
from oddlight.streaming.settings import Settings
from oddlight.streaming.state import State

BATCH_MESSAGES = 1000
BATCH_WAIT = 0.25  # seconds
CONNECT_TIMEOUT = 20.0
DELIVERY_GRACE = 5.0  # seconds that a stopping stream still waits for its output
MAX_REJECTED_IN_A_ROW = 1000
_REPEAT_WARNING_AFTER = 60.0

_CONSUMER_DEFAULTS = {
    "auto.offset.reset": "earliest",
    "session.timeout.ms": "10000",  # how long a killed stream holds its partitions
    "topic.metadata.refresh.interval.ms": "30000",  # ZTF starts a new topic every night
    "fetch.wait.max.ms": "100",
    "fetch.queue.backoff.ms": "50",
}
_CONSUMER_FIXED = {"enable.auto.commit": "false", "enable.auto.offset.store": "false"}
_PRODUCER_FIXED = {"enable.idempotence": "true", "message.timeout.ms": "0"}
_REFUSALS = {
    KafkaError._AUTHENTICATION,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
}

log = logging.getLogger("oddlight")


def subscription(topic: str) -> str:
    """A topic as librdkafka takes it: a name, or a regular expression that starts with `^`.

    >>> subscription("ztf_*_programid1")
    '^ztf_.*_programid1$'
    """
    if topic.startswith("^") or "*" not in topic:
        return topic
    return "^" + topic.replace(".", r"\.").replace("*", ".*") + "$"


class _Client:
    """What consuming and producing share: errors are logged and outlived, unless they are final."""

    def __init__(self, kind: Any, properties: dict[str, Any], settings: Settings):
        self.settings, self.servers = settings, properties["bootstrap.servers"]
        self._warned: dict[int, float] = {}
        self._last_error = ""
        self._refusal: str | None = None
        unheard = logging.Logger("librdkafka")  # its log can echo settings; its errors come below
        unheard.addHandler(logging.NullHandler())
        try:
            self.client = kind({**properties, "error_cb": self._on_error, "logger": unheard})
        except KafkaException as error:
            raise OddlightError(f"Kafka settings: {settings.scrub(error.args[0].str())}") from None

    def _connect(self, stop: Event) -> None:
        deadline = time.monotonic() + CONNECT_TIMEOUT
        while not stop.is_set():
            try:
                self.client.list_topics(timeout=min(3, CONNECT_TIMEOUT))
                return
            except KafkaException:
                self.client.poll(0)
            self._check()
            if time.monotonic() > deadline:
                cause = f" ({self._last_error})" if self._last_error else ""
                raise OddlightError(f"{self.servers}: no Kafka broker answered{cause}")

    def _on_error(self, error: KafkaError) -> None:
        text = self.settings.scrub(error.str())
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = text
        if error.fatal() or error.code() in _REFUSALS:
            self._refusal = text
        elif time.monotonic() >= self._warned.get(error.code(), 0):
            self._warned[error.code()] = time.monotonic() + _REPEAT_WARNING_AFTER
            log.warning("Kafka: %s; still trying", text)

    def _check(self) -> None:
        if self._refusal is not None:
            raise OddlightError(f"{self.servers}: {self._refusal}")


class KafkaFeed(_Client):
    def __init__(
        self,
        servers: str,
        topics: Sequence[str],
        *,
        group: str | None,
        settings: Settings,
        decoder: AlertDecoder,
        state: State,
        stop: Event,
        idle_exit: float | None,
    ):
        properties = {"group.id": f"oddlight-{state.identity}", **_CONSUMER_DEFAULTS}
        properties |= settings.for_input | _CONSUMER_FIXED | {"bootstrap.servers": servers}
        properties |= {"group.id": group} if group else {}
        super().__init__(Consumer, properties, settings)
        self.topics, self.decoder, self.state, self.stop = topics, decoder, state, stop
        self.idle_exit = idle_exit
        self.from_start = properties["auto.offset.reset"] in ("earliest", "smallest", "beginning")
        self._last_news = time.monotonic()
        self._rejected_in_a_row = 0

    def batches(self) -> Iterator[Batch]:
        self._connect(self.stop)
        try:
            self.client.subscribe(list(map(subscription, self.topics)), on_assign=self._on_assign)
        except KafkaException as error:
            raise OddlightError(f"--topic {' '.join(self.topics)}: {error.args[0].str()}") from None
        while not self.stop.is_set():
            messages = []
            for message in self.client.consume(BATCH_MESSAGES, BATCH_WAIT):
                if message.error() is None:
                    messages.append(message)
                else:
                    self._on_error(message.error())
            self._check()
            if messages:
                yield from self._decode(messages)
                self._last_news = time.monotonic()
                continue
            lag = self._lag()
            yield Batch(lag=lag)
            # Joining a group is not idleness, but a topic that never appears is.
            idle = time.monotonic() - self._last_news
            idle -= 0 if self.client.assignment() else CONNECT_TIMEOUT
            if self.idle_exit is not None and idle > self.idle_exit:
                return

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
            elif self.from_start:
                each.offset = OFFSET_BEGINNING
            elif place in stored:
                each.offset = stored[place]
        (consumer.incremental_assign if self._is_cooperative else consumer.assign)(partitions)
        self._last_news = time.monotonic()

    @property
    def _is_cooperative(self) -> bool:
        given = self.settings.for_input
        strategy = given.get("partition.assignment.strategy", "")
        return "cooperative" in strategy or given.get("group.protocol") == "consumer"

    def _decode(self, messages: list[Any]) -> Iterator[Batch]:
        contents = [self_contained(message.value() or b"", message.key()) for message in messages]
        decoded = self._rows(contents)
        if decoded is None:
            return
        rows, failures = decoded
        places = [(message.topic(), message.partition(), message.offset()) for message in messages]
        all_failed = len(failures) == len(messages)
        self._rejected_in_a_row = self._rejected_in_a_row + len(messages) if all_failed else 0
        if self._rejected_in_a_row >= MAX_REJECTED_IN_A_ROW:
            raise OddlightError(
                f"{places[-1][0]}: {self._rejected_in_a_row:,} messages in a row could not be "
                f"decoded; the last: {failures[len(messages) - 1]}"
            )
        yield Batch(
            rows,
            alerts=len(messages) - len(failures),
            rejected=[
                Rejected("-".join(map(str, places[index])), reason, contents[index])
                for index, reason in sorted(failures.items())
            ],
            offsets={(topic, partition): offset + 1 for topic, partition, offset in places},
            sent=[stamp / 1000 for kind, stamp in (m.timestamp() for m in messages) if kind],
            lag=self._lag(),
        )

    def _rows(self, contents: list[bytes]) -> tuple[pl.DataFrame, dict[int, str]] | None:
        """Decode, waiting out a schema registry that is down. None if stopped meanwhile."""
        pause = 1.0
        while True:
            try:
                return self.decoder.decode(contents)[:2]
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

    def acknowledge(self, batch: Batch) -> None:
        offsets = [TopicPartition(*place, offset) for place, offset in batch.offsets.items()]
        if offsets:
            try:
                self.client.commit(offsets=offsets, asynchronous=True)
            except KafkaException as error:
                self._on_error(error.args[0])

    def close(self) -> None:
        self.client.close()


class KafkaOutlet(_Client):
    def __init__(self, servers: str | None, topic: str, *, settings: Settings, stop: Event):
        properties = {"bootstrap.servers": servers, **settings.for_output, **_PRODUCER_FIXED}
        if not properties["bootstrap.servers"]:
            raise OddlightError("--output-topic needs --kafka, or output.bootstrap.servers")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
            raise OddlightError(f"--output-topic {topic}: not a valid name for a Kafka topic")
        super().__init__(Producer, properties, settings)
        self.topic, self.stop = topic, stop
        self._connect(stop)

    def deliver(self, messages: Sequence[tuple[str, str]]) -> bool:
        failures: list[KafkaError] = []

        def report(error: KafkaError | None, _message: object) -> None:
            failures.extend([error] if error else [])

        try:
            for key, text in messages:
                self.client.produce(self.topic, text.encode(), key.encode(), on_delivery=report)
        except KafkaException as error:
            failures.append(error.args[0])
        while self.client.flush(0.5):
            self._check()
            if self.stop.is_set() and self.client.flush(DELIVERY_GRACE):
                self.client.purge()
                return False
        if failures:
            cause = self.settings.scrub(failures[0].str())
            raise OddlightError(f"{self.topic}: a candidate could not be delivered ({cause})")
        return True
