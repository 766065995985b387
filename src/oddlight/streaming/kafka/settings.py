"""Kafka client settings from a file, and keeping their secrets out of messages."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from oddlight.errors import OddlightError
from oddlight.io.faults import errors_naming

OUTPUT_PREFIX = "output."
_SECRET_KEY = re.compile(r"password|secret|token|username|key|jaas|oauthbearer|\.pem$|client\.id")
_CONSUMER_ONLY = re.compile(
    r"(group|session|heartbeat|fetch|queued|max\.poll|max\.partition|auto\.offset|auto\.commit"
    r"|enable\.auto|partition\.assignment|isolation)\."
)


@dataclass(frozen=True)
class KafkaSettings:
    """librdkafka properties. Those that start with `output.` are for the output topic alone."""

    values: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def load(cls, path: str | Path | None) -> Self:
        """Read a file of `name=value` lines. Raises `OddlightError` for any other line."""
        if path is None:
            return cls()
        with errors_naming(str(path)):
            lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
        values = {}
        for number, line in enumerate(lines, start=1):
            if line.strip() and not line.lstrip().startswith(("#", "!")):
                setting = re.fullmatch(r"\s*([a-z_]+(?:\.[a-z0-9_]+)*)\s*=\s*(.*?)\s*", line)
                if setting is None:  # not quoted, as it may hold a password
                    raise OddlightError(f"{path}: line {number} is not of the form name=value")
                values[setting[1]] = setting[2]
        return cls(values)

    @property
    def for_input(self) -> dict[str, str]:
        """The consumer's properties."""
        return {k: v for k, v in self.values.items() if not k.startswith(OUTPUT_PREFIX)}

    @property
    def for_output(self) -> dict[str, str]:
        """The input's credentials serve the output too, unless that goes to another cluster."""
        own = {
            key.removeprefix(OUTPUT_PREFIX): value
            for key, value in self.values.items()
            if key.startswith(OUTPUT_PREFIX)
        }
        if "bootstrap.servers" in own:
            return own
        return {k: v for k, v in self.for_input.items() if not _CONSUMER_ONLY.match(k)} | own

    def scrub(self, text: str) -> str:
        """`text` without any secret that a library may have echoed."""
        secrets = (value for key, value in self.values.items() if value and _SECRET_KEY.search(key))
        for secret in sorted(secrets, key=len, reverse=True):
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "[hidden]", text)
        return " ".join(text.split())
