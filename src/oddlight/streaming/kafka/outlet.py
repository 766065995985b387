"""Candidates to a Kafka topic."""

import re
from collections.abc import Sequence
from threading import Event

from confluent_kafka import (
    KafkaError,
    KafkaException,
    Producer,
)

from oddlight.errors import OddlightError
from oddlight.streaming.kafka.client import KafkaClient
from oddlight.streaming.kafka.settings import KafkaSettings

DELIVERY_GRACE = 5.0  # seconds that a stopping stream still waits for its output
_PRODUCER_FIXED = {"enable.idempotence": "true", "message.timeout.ms": "0"}


class KafkaOutlet(KafkaClient):
    """Messages to a topic, keyed by object.

    Parameters
    ----------
    servers : str or None
        As "host:port". The setting `output.bootstrap.servers` takes their place.
    topic : str
    settings : KafkaSettings
    stop : threading.Event

    Raises
    ------
    OddlightError
        If the topic's name is not valid, or no server answers.
    """

    def __init__(self, servers: str | None, topic: str, *, settings: KafkaSettings, stop: Event):
        properties = {"bootstrap.servers": servers, **settings.for_output, **_PRODUCER_FIXED}
        if not properties["bootstrap.servers"]:
            raise OddlightError("--output-topic needs --kafka, or output.bootstrap.servers")
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
            raise OddlightError(f"--output-topic {topic}: not a valid name for a Kafka topic")
        super().__init__(Producer, properties, settings)
        self.topic, self.stop = topic, stop
        self._connect(stop)

    def deliver(self, messages: Sequence[tuple[str, str]]) -> bool:
        """Wait until the server has each key and text. False if stopped before it has."""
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
