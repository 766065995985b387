"""Alerts from files and Kafka messages, in each survey's and each broker's encoding."""

import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.faults import READ_ERRORS, cause_of
from oddlight.io.formats.registry import RegistryError, SchemaSource
from oddlight.io.limits import BATCH_BYTES, MAX_ALERT_BYTES
from oddlight.io.sources import Document, absolute
from oddlight.io.surveys import lasair
from oddlight.io.surveys.packets import Alert, Record, alert_rows, to_alert

BATCH_POINTS = 200_000  # a point takes about 700 bytes until it is in a table
_WIRE_HEADER = 5  # bytes: a zero, then the schema's id, which is far below 2**24
_UNKNOWN_ENCODING = (
    "it is neither an Avro container, a Kafka wire message nor JSON. Bare Avro, as from Fink, is "
    "read only from a topic whose keys hold the schema"
)


class DecodedMessages(NamedTuple):
    """What a batch of messages holds.

    Attributes
    ----------
    rows : polars.DataFrame
        Raw rows, for `clean`.
    failures : dict of int to str
        By position, why a message could not be decoded.
    pictured : dict of str to int
        For each object, the position of its latest message with images.
    """

    rows: pl.DataFrame
    failures: dict[int, str]
    pictured: dict[str, int]


def self_contained(value: bytes, key: bytes | None) -> bytes:
    """A Kafka message as bytes that decode without its key.

    Fink sends bare Avro, with the schema as the key. Its first byte may be zero, as that of a
    wire message is, so the key decides.
    """
    if not (key and key.lstrip().startswith(b"{") and b'"fields"' in key):
        return value
    from oddlight.io.formats import avro

    return value if value.startswith(avro.MAGIC) else avro.container_of(key, value)


class AlertDecoder:
    """Decodes Avro containers (ZTF, Babamul), wire messages (Rubin) and JSON (Lasair).

    Parameters
    ----------
    schemas : str or Path, optional
        Where the schemas of wire messages are: a folder, or the address of a schema registry. The
        default is the environment variable `ODDLIGHT_SCHEMAS`.
    """

    def __init__(self, *, schemas: str | Path | None = None):
        self.schemas = SchemaSource(schemas)

    def alerts(self, stream: IO[bytes]) -> Iterator[tuple[list[Alert], int]]:
        """The alerts of a file or a message, a block at a time, with the block's size in bytes.

        Raises
        ------
        RegistryError
            If a schema registry fails or refuses.
        OddlightError
            If the bytes are not alerts.
        """
        from oddlight.io.formats import avro

        start = stream.peek(_WIRE_HEADER)  # type: ignore[attr-defined]
        if start.startswith(avro.MAGIC):
            is_empty = True
            for block in avro.container_blocks(stream):
                is_empty &= not block.records
                yield list(map(to_alert, block.decode())), len(block.content)
            if is_empty:
                raise OddlightError("the container holds no alerts; it may be truncated")
        elif start.startswith(b"\0\0") and len(start) >= _WIRE_HEADER:
            text = self.schemas.text(int.from_bytes(stream.read(_WIRE_HEADER), "big"))
            block = avro.Block(avro.parse_schema(text), 1, stream.read(MAX_ALERT_BYTES + 1))
            yield list(map(to_alert, block.decode())), len(block.content)
        elif start.lstrip().startswith(b"{"):
            content = stream.read(MAX_ALERT_BYTES)
            yield [to_alert(lasair.to_survey_alert(_json(content)))], len(content)
        else:
            raise OddlightError(_UNKNOWN_ENCODING if start else "it is empty")

    def message_alerts(self, message: bytes) -> list[Alert]:
        """The alerts of one message, with their images. It raises as `alerts` does."""
        blocks = self.alerts(io.BufferedReader(io.BytesIO(message), _WIRE_HEADER))
        return [alert for block, _ in blocks for alert in block]

    def decode(self, messages: Sequence[bytes], *, source: str | None = None) -> DecodedMessages:
        """Decode Kafka messages. One that is damaged does not harm the others.

        Parameters
        ----------
        messages : sequence of bytes
            As `self_contained` gives them.
        source : str, optional
            The rows' `cutout_source`.

        Raises
        ------
        RegistryError
            If a schema registry fails or refuses.
        """
        records, owners, pictured, failures = [], [], [], {}
        for index, message in enumerate(messages):
            try:
                found = self.message_alerts(message)
            except RegistryError:
                raise
            except READ_ERRORS as error:
                failures[index] = cause_of(error)
                continue
            records += [alert.record for alert in found]
            pictured += [(alert.time, alert.object_id, index) for alert in found if alert.cutouts]
            owners += [index] * len(found)
        rows, faults = alert_rows(records, [source] * len(records))
        return DecodedMessages(
            rows,
            failures | {owners[index]: cause for index, cause in faults.items()},
            {object_id: index for _, object_id, index in sorted(pictured)},
        )


def _json(content: bytes) -> Record:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise OddlightError("it starts as JSON, but is truncated, damaged or too large") from None


class AlertBuffer:
    """Gathers the alerts of many files, so that they become rows together.

    Parameters
    ----------
    decoder : AlertDecoder
    unread : dict of str to str
        Where to enter a file whose alerts give no rows, with the cause.
    """

    def __init__(self, decoder: AlertDecoder, unread: dict[str, str]):
        self.decoder, self.unread = decoder, unread
        self._records: list[Record] = []
        self._names: list[str] = []
        self._bytes = self._points = 0

    def add(self, document: Document) -> Iterator[pl.DataFrame]:
        """Take in a file's alerts, and yield raw rows whenever enough have gathered."""
        with document.open() as stream:
            for alerts, size in self.decoder.alerts(stream):
                self._records += [alert.record for alert in alerts]
                self._names += [document.name] * len(alerts)
                self._bytes += size
                self._points += sum(alert.points for alert in alerts)
                if self._bytes > BATCH_BYTES or self._points > BATCH_POINTS:
                    yield from self.flush()

    def flush(self) -> Iterator[pl.DataFrame]:
        """Yield the raw rows of the alerts that have gathered."""
        records, names = self._records, self._names
        self._records, self._names, self._bytes, self._points = [], [], 0, 0
        if records:
            rows, failures = alert_rows(records, list(map(absolute, names)))
            self.unread.update({names[index]: cause for index, cause in failures.items()})
            yield rows
