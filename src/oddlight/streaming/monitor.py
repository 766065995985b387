"""Rate, lag and the flagged share: in the log, and as Prometheus metrics."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Mapping

import prometheus_client as prometheus

from oddlight.errors import OddlightError

LOG_EVERY = 30.0
_COUNTERS = {
    "alerts": "Alerts taken in.",
    "rejected": "Messages or files set aside as undecodable.",
    "scorings": "Times an object was scored.",
    "flagged": "Scorings that flagged the object.",
    "published": "Messages queued for the output.",
    "withheld": "Messages held back by the nightly budget.",
    "completed": "Candidates whose history was asked for from ALeRCE, and answered.",
}
_DELAYS = (0.25, 0.5, 0.75, 1, 1.5, 2, 5, 15, 60, 600)


class Monitor:
    """A stream's counts.

    Parameters
    ----------
    address : (str, int) or None
        The host and port at which to offer them to Prometheus.

    Raises
    ------
    OddlightError
        If the port cannot be had.
    """

    def __init__(self, address: tuple[str, int] | None):
        registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self._counters = {
            name: prometheus.Counter(name, about, namespace="oddlight", registry=registry)
            for name, about in _COUNTERS.items()
        }
        self._gauges = {
            name: prometheus.Gauge(name, about, namespace="oddlight", registry=registry)
            for name, about in (
                ("lag_messages", "Messages waiting in the assigned partitions."),
                ("alerts_per_second", "Alerts a second over the last logging interval."),
                ("flagged_share", "Share of scorings that flagged, over the last interval."),
            )
        }
        self._delay = prometheus.Histogram(
            "oddlight_delay_seconds",
            "From a message's Kafka timestamp until its result is stored and delivered.",
            buckets=_DELAYS,
            registry=registry,
        )
        self._recent: Counter[str] = Counter()
        self._since, self._lag = time.monotonic(), 0
        self._server = None
        if address is not None:
            try:
                self._server, _ = prometheus.start_http_server(address[1], address[0], registry)
            except OSError as error:
                place = f"{address[0]}:{address[1]}"
                raise OddlightError(f"cannot offer metrics at {place}: {error.strerror}") from error

    def record(
        self, counts: Mapping[str, int], sent: Iterable[float] = (), lag: int | None = None
    ) -> None:
        """Count a batch. `sent` are its messages' timestamps, and `lag` the messages waiting."""
        self._recent.update(counts)
        for name, count in counts.items():
            self._counters[name].inc(count)
        now = time.time()
        for moment in sent:
            self._delay.observe(max(now - moment, 0))
        self._lag = self._lag if lag is None else lag
        self._gauges["lag_messages"].set(self._lag)
        if time.monotonic() - self._since >= LOG_EVERY:
            self._log()

    def _log(self) -> None:
        recent, now = self._recent, time.monotonic()
        rate = recent["alerts"] / max(now - self._since, 1e-9)
        share = recent["flagged"] / max(recent["scorings"], 1)
        self._gauges["alerts_per_second"].set(rate)
        self._gauges["flagged_share"].set(share)
        if recent.total() or self._lag:
            logging.getLogger("oddlight").info(
                "%s  %.1f alerts/s, lag %d, flagged %.2f%%, published %d, withheld %d, rejected %d",
                *(time.strftime("%Y-%m-%d %H:%M:%SZ", time.gmtime()), rate, self._lag, 100 * share),
                *(recent["published"], recent["withheld"], recent["rejected"]),
            )
        self._recent, self._since = Counter(), now

    def close(self) -> None:
        """Log the last counts, and stop serving."""
        self._log()
        if self._server is not None:
            self._server.shutdown()
            self._server.server_close()
