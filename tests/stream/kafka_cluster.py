"""Kafka for the tests: librdkafka's own cluster on loopback, or the one in ODDLIGHT_TEST_KAFKA."""

import ctypes
import os
import time
import uuid
from pathlib import Path

import confluent_kafka as kafka


class Cluster:
    def __init__(self):
        self.servers = os.environ.get("ODDLIGHT_TEST_KAFKA")
        self._mock = None
        if not self.servers:
            self._mock = _MockCluster()
            self.servers = self._mock.servers
        self.producer = kafka.Producer({"bootstrap.servers": self.servers, "log_level": 0})

    def topic(self, prefix="alerts", partitions=4, *, name=None):
        """A new topic of its own for each test."""
        name = name or f"{prefix}_{uuid.uuid4().hex[:8]}"
        if self._mock:
            self._mock.create(name, partitions)
        while not self.producer.list_topics(name, timeout=10).topics[name].partitions:
            time.sleep(0.1)
        return name

    def send(self, topic, messages):
        """Each message is a value, or a key and a value."""
        for index, message in enumerate(messages):
            key, value = message if isinstance(message, tuple) else (str(index), message)
            self.producer.produce(topic, value, key=key)
        assert self.producer.flush(30) == 0

    def consumer(self, group, **settings):
        shared = {
            "bootstrap.servers": self.servers,
            "auto.offset.reset": "earliest",
            "log_level": 0,
        }
        return kafka.Consumer({**shared, "group.id": group, **settings})

    def partitions(self, topic):
        found = self.producer.list_topics(topic, timeout=10).topics[topic].partitions
        return [kafka.TopicPartition(topic, index, kafka.OFFSET_BEGINNING) for index in found]

    def committed(self, group, topic):
        """How many of the topic's messages the group has acknowledged."""
        consumer = self.consumer(group)
        try:
            return sum(max(p.offset, 0) for p in consumer.committed(self.partitions(topic), 10))
        finally:
            consumer.close()

    def read(self, topic):
        consumer, partitions = self.consumer(uuid.uuid4().hex), self.partitions(topic)
        try:
            total = sum(consumer.get_watermark_offsets(each, 10)[1] for each in partitions)
            consumer.assign(partitions)
            return consumer.consume(total, 20) if total else []
        finally:
            consumer.close()

    @property
    def can_fail(self):
        return self._mock is not None

    def set_up(self, is_up):
        """Take the broker down or bring it back, with its data."""
        self._mock.set_up(is_up)

    def close(self):
        del self.producer
        if self._mock:
            self._mock.close()


class _MockCluster:
    """The Python binding does not wrap the mock's controls, so they are called in the library."""

    def __init__(self):
        site = Path(kafka.__file__).parents[1]
        path = next(p for p in site.glob("confluent_kafka*/**/librdkafka*") if p.is_file())
        self.library = ctypes.CDLL(str(path))
        pointer, error = ctypes.c_void_p, ctypes.create_string_buffer(512)
        settings = pointer(self._call("conf_new", pointer))
        size = ctypes.c_size_t(512)
        self._call("conf_set", ctypes.c_int, settings, b"log_level", b"0", error, size)
        self.handle = pointer(self._call("new", pointer, 0, settings, error, size))
        self.cluster = pointer(self._call("mock_cluster_new", pointer, self.handle, 1))
        self._call("mock_group_initial_rebalance_delay_ms", None, self.cluster, 100)
        self.servers = self._call("mock_cluster_bootstraps", ctypes.c_char_p, self.cluster).decode()

    def _call(self, name, result, *arguments):
        function = getattr(self.library, f"rd_kafka_{name}")
        function.restype = result
        return function(*arguments)

    def create(self, topic, partitions):
        self._call("mock_topic_create", ctypes.c_int, self.cluster, topic.encode(), partitions, 1)

    def set_up(self, is_up):
        self._call(f"mock_broker_set_{'up' if is_up else 'down'}", ctypes.c_int, self.cluster, 1)

    def close(self):
        self._call("mock_cluster_destroy", None, self.cluster)
        self._call("destroy", None, self.handle)
