"""Which topics a pattern stands for, without the dead topics of past nights.

ZTF's servers keep listing the topics of nights whose messages have expired. A consumer that is
subscribed to them all spends its time on their errors.
"""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta

from oddlight.errors import OddlightError

RECENT_NIGHTS = 3  # may still get messages, so are subscribed to even when they have none
EXPIRED_NIGHTS = 14  # in a row with no message; Kafka deletes the oldest first

_DATE = re.compile(r"(?<!\d)20\d\d[01]\d[0-3]\d(?!\d)")

log = logging.getLogger("oddlight")


def _pattern(topic: str) -> re.Pattern[str] | None:
    """A regular expression that starts with `^`, or a glob. None for a plain name.

    >>> _pattern("ztf_*_programid1").pattern
    '^ztf_.*_programid1$'
    """
    if not topic.startswith("^"):
        glob = ".*".join(map(re.escape, topic.split("*")))
        return re.compile(f"^{glob}$") if "*" in topic else None
    try:
        return re.compile(topic)
    except re.error as error:
        raise OddlightError(f"--topic {topic}: not a regular expression ({error})") from None


class TopicChooser:
    """Resolves names and patterns against the topics that a server lists.

    Parameters
    ----------
    topics : sequence of str
        Names, globs, or regular expressions that start with ``^``.

    Raises
    ------
    OddlightError
        If a regular expression is not valid.
    """

    def __init__(self, topics: Sequence[str]):
        patterns = {topic: _pattern(topic) for topic in topics}
        self.names = {topic for topic, pattern in patterns.items() if pattern is None}
        self.patterns = [pattern for pattern in patterns.values() if pattern]
        self._finished: dict[str, bool] = {}  # topics of past nights, and whether they expired
        self._checked_on = ""

    def choose(self, listed: Iterable[str], unread: Callable[[str], int | None]) -> set[str]:
        """The topics to subscribe to.

        Parameters
        ----------
        listed : iterable of str
            The server's topics.
        unread : callable
            For a topic, how many of its messages the stream has yet to take in; None if it has no
            messages at all. It is asked only about the topics of past nights.
        """
        own = (topic for topic in listed if not topic.startswith("__"))  # Kafka's internal ones
        matched = {topic for topic in own if any(p.search(topic) for p in self.patterns)}
        dates = {topic: found[0] for topic in matched if (found := _DATE.search(topic))}
        recently = f"{datetime.now(UTC) - timedelta(RECENT_NIGHTS):%Y%m%d}"
        if recently != self._checked_on:  # a topic may have seemed empty because of an outage
            self._finished, self._checked_on = {}, recently
        nights = sorted(set(dates.values()), reverse=True)
        past = [night for night in nights[RECENT_NIGHTS:] if night < recently]
        known, expired = len(self._finished), 0
        for night in past:
            topics = [topic for topic in dates if dates[topic] == night]
            for topic in set(topics).difference(self._finished):
                if not (count := None if expired >= EXPIRED_NIGHTS else unread(topic)):
                    self._finished[topic] = count is None
            expired = expired + 1 if all(map(self._finished.get, topics)) else 0
        if len(self._finished) > known:
            log.info(
                f"Left out {len(self._finished):,} topic(s) of past nights that are read or "
                f"expired, up to {max(self._finished, key=lambda topic: dates.get(topic, ''))}."
            )
        return self.names | (matched - self._finished.keys())
