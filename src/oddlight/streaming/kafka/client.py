"""A librdkafka client that outlives outages, and stops at a refusal."""

import logging
import time
from threading import Event
from typing import Any

from confluent_kafka import (
    KafkaError,
    KafkaException,
)

from oddlight.errors import OddlightError
from oddlight.streaming.kafka.settings import KafkaSettings

CONNECT_TIMEOUT = 20.0  # seconds
QUERY_TIMEOUT = 3.0  # seconds for a list of topics, or the ends of a partition
_REPEAT_WARNING_AFTER = 60.0  # seconds
_REFUSALS = {
    KafkaError._AUTHENTICATION,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
}

log = logging.getLogger("oddlight")


class KafkaClient:
    """What consuming and producing share: errors are logged and outlived, unless they are final."""

    def __init__(self, kind: Any, properties: dict[str, Any], settings: KafkaSettings):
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

    def _connect(self, stop: Event) -> dict[str, Any]:
        """Wait for a server, and give its topics."""
        deadline = time.monotonic() + CONNECT_TIMEOUT
        while not stop.is_set():
            try:
                return self.client.list_topics(timeout=min(QUERY_TIMEOUT, CONNECT_TIMEOUT)).topics
            except KafkaException:
                self.client.poll(0)
            self._check()
            if time.monotonic() > deadline:
                cause = f" ({self._last_error})" if self._last_error else ""
                raise OddlightError(f"{self.servers}: no Kafka broker answered{cause}")
        return {}

    def _on_error(self, error: KafkaError) -> None:
        text = self.settings.scrub(error.str())
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = text
        if error.fatal() or error.code() in _REFUSALS:
            is_group = error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED
            self._refusal = text + "; give the --group that your credentials allow" * is_group
        elif time.monotonic() >= self._warned.get(error.code(), 0):
            self._warned[error.code()] = time.monotonic() + _REPEAT_WARNING_AFTER
            log.warning("Kafka: %s; still trying", text)

    def _check(self) -> None:
        if self._refusal is not None:
            raise OddlightError(f"{self.servers}: {self._refusal}")
