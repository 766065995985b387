"""Streams on a test's own Kafka topics."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.stream.night import THRESHOLD, wait_until

SECRET = "hunter2-s3cr3t"


class Rig:
    """One test's topics and run folder, and streams on them in a thread or a process."""

    def __init__(self, night, cluster, folder):
        self.night, self.cluster, self.run = night, cluster, folder / "run"
        self.topic, self.output = cluster.topic(), cluster.topic("candidates")
        self.sent = 0
        self.settings = folder / "kafka.properties"
        # The mock waits out a session on every rebalance. A real broker wants six seconds or more.
        session = 1500 if cluster.can_fail else 6000
        self.settings.write_text(
            f"session.timeout.ms={session}\nheartbeat.interval.ms=200\n"
            f"reconnect.backoff.max.ms=200\nsasl.password = {SECRET}\n"
        )

    def send(self, messages):
        self.cluster.send(self.topic, messages)
        self.sent += len(messages)

    def committed(self):
        return self.cluster.committed(self.topic, self.topic)

    def wait_until_done(self):
        wait_until(lambda: self.committed() == self.sent)

    @contextmanager
    def thread(self, **options):
        stop = threading.Event()
        options = {
            "kafka": self.cluster.servers, "topics": self.topic, "group": self.topic,
            "settings": self.settings, "output_topic": self.output, **options,
        }  # fmt: skip
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self.night.stream, self.run, stop=stop, **options)
            try:
                yield running
            finally:
                stop.set()
                running.result()

    @contextmanager
    def process(self, **options):
        arguments = {
            "--model": self.night.model, "--kafka": self.cluster.servers, "--topic": self.topic,
            "--group": self.topic, "--settings": self.settings, "--output-topic": self.output,
            "--threshold": THRESHOLD, "-o": self.run,
        }  # fmt: skip
        command = [sys.executable, "-m", "oddlight", "stream", "--no-report"]
        command += [str(word) for pair in arguments.items() for word in pair]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def assert_complete(self):
        self.night.assert_same_as_find(self.run)
        messages = self.cluster.read(self.output)
        assert all(json.loads(m.value())["object_id"] == m.key().decode() for m in messages)
        assert self.night.flagged() <= {message.key().decode() for message in messages}
