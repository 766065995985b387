"""ZTF and Rubin alerts: Avro containers and Kafka wire messages, each read by its own schema."""

import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import polars as pl

from oddlight.errors import OddlightError
from oddlight.io.cleaning.columns import FILE, FILE_BAND, FILE_ID
from oddlight.io.cleaning.nested import Records, standardise_records
from oddlight.io.cleaning.raw import concat
from oddlight.io.faults import READ_ERRORS, cause_of
from oddlight.io.formats import containers
from oddlight.io.limits import BATCH_BYTES, MAX_ALERT_BYTES
from oddlight.io.sources import Document, absolute

if TYPE_CHECKING:
    from oddlight.io.formats.avro import Program

REGISTRY_TIMEOUT = 10.0


class RegistryUnavailable(OddlightError):
    """The schema registry did not answer. The message may be sound, and can be tried again."""


class Block(NamedTuple):
    """Encoded records that share a schema."""

    program: "Program"
    records: int
    content: bytes


@lru_cache(maxsize=64)
def _compile(schema_text: bytes) -> "Program":
    return _compile_parsed(json.loads(schema_text))


def _compile_parsed(schema: Any) -> "Program":
    from fastavro import parse_schema

    from oddlight.io.formats.avro import Program

    named: dict[str, Any] = {}
    # Alerts in the archive have defaults that the standard forbids; a reader never needs them.
    parsed = parse_schema(schema, named, _force=True, _ignore_default_error=True)
    return Program(parsed, named)  # type: ignore[arg-type]


class AlertDecoder:
    """Turns alert packets into raw rows.

    Parameters
    ----------
    schemas
        Where the schemas of Kafka wire messages are: a folder, or the address of a schema
        registry. The default is the environment variable `ODDLIGHT_SCHEMAS`. Containers carry
        their own.
    """

    def __init__(self, *, schemas: str | Path | None = None):
        self.schemas = str(schemas or os.environ.get("ODDLIGHT_SCHEMAS", ""))
        self._is_registry = bool(re.match(r"https?://", self.schemas))
        if self.schemas and not self._is_registry and not Path(self.schemas).is_dir():
            raise OddlightError(f"{self.schemas}: no such folder of schemas")
        self._by_id: dict[int, Program] = {}

    def blocks(self, stream: IO[bytes]) -> Iterator[Block]:
        """The blocks of a container, or the one record of a wire message."""
        start = stream.read(4)
        if start == containers.MAGIC:
            for schema_text, count, content in containers.read_blocks(stream):
                yield Block(_compile(schema_text), count, content)
        elif start[:1] == b"\0" and len(start := start + stream.read(1)) == 5:
            program = self._program(int.from_bytes(start[1:], "big"))
            content = stream.read(MAX_ALERT_BYTES + 1)
            if len(content) > MAX_ALERT_BYTES:
                raise OddlightError(containers.TOO_LARGE)
            yield Block(program, 1, content)
        else:
            cause = "it is neither an Avro container nor a Kafka wire message"
            raise OddlightError(cause if start else "it is empty")

    def rows(self, messages: Sequence[bytes]) -> tuple[pl.DataFrame, dict[int, str]]:
        """The raw rows of the messages, and by position why any could not be decoded."""
        blocks, owners, failures = [], [], {}
        for index, message in enumerate(messages):
            try:
                found = list(self.blocks(io.BytesIO(message)))
            except RegistryUnavailable:
                raise
            except READ_ERRORS as error:
                failures[index] = cause_of(error)
                continue
            blocks += found
            owners += [index] * len(found)
        raw, damaged = decode_blocks(blocks, [None] * len(blocks))
        return raw, failures | {owners[index]: cause for index, cause in damaged.items()}

    def _program(self, schema_id: int) -> "Program":
        if schema_id not in self._by_id:
            if not self.schemas:
                raise OddlightError(
                    f"the message needs schema id {schema_id}; give a folder of schemas or a "
                    "registry with --schemas or ODDLIGHT_SCHEMAS"
                )
            find = _from_registry if self._is_registry else _from_folder
            self._by_id[schema_id] = _compile_parsed(find(self.schemas, schema_id))
        return self._by_id[schema_id]


def _from_folder(folder: str, schema_id: int) -> Any:
    """`ID.avsc`, or the layout of Rubin's alert packet, where id 1102 is version 11.2."""
    from fastavro.schema import load_schema

    major, minor = divmod(schema_id, 100)
    for pattern in (f"{schema_id}.avsc", f"{schema_id}.json", f"*v{major}_{minor}.alert.avsc"):
        for path in sorted(Path(folder).rglob(pattern)):
            return (
                load_schema(str(path)) if path.suffix == ".avsc" else json.loads(path.read_text())
            )
    raise OddlightError(f"schema id {schema_id} is not in {folder}")


def _from_registry(address: str, schema_id: int) -> Any:
    import httpx

    shown = re.sub(r"//[^/]*@", "//", address)  # without the password
    try:
        reply = httpx.get(
            f"{address.rstrip('/')}/schemas/ids/{schema_id}", timeout=REGISTRY_TIMEOUT
        )
        if reply.status_code != httpx.codes.NOT_FOUND:
            return json.loads(reply.raise_for_status().json()["schema"])
    except (httpx.HTTPError, ValueError, KeyError) as error:
        status = getattr(getattr(error, "response", None), "status_code", type(error).__name__)
        raise RegistryUnavailable(f"the registry {shown} gave no schema ({status})") from None
    raise OddlightError(f"schema id {schema_id} is not in the registry {shown}")


def decode_blocks(
    blocks: Sequence[Block], files: Sequence[str | None]
) -> tuple[pl.DataFrame, dict[int, str]]:
    """Raw rows for blocks from the given files, and by position why any block gave none."""
    by_program: dict[Program, list[int]] = {}
    for index, block in enumerate(blocks):
        by_program.setdefault(block.program, []).append(index)
    frames, failures = [], {}
    groups = list(by_program.values())
    while groups:
        chosen = groups.pop()
        try:
            rows, damaged = _decode_alike([blocks[i] for i in chosen], [files[i] for i in chosen])
        except READ_ERRORS as error:
            if len(chosen) == 1:
                failures[chosen[0]] = cause_of(error)
            else:
                groups += [chosen[::2], chosen[1::2]]
            continue
        frames.append(rows)
        for index in damaged:
            failures[chosen[index]] = "the alert is truncated, or does not follow its schema"
    return concat(frames), failures


def _decode_alike(blocks: list[Block], files: list[str | None]) -> tuple[pl.DataFrame, list[int]]:
    records, origin, damaged = blocks[0].program.decode([block[1:] for block in blocks])
    outer = records.outer.with_columns(
        pl.Series(FILE, files, pl.String).gather(origin),
        *(pl.lit(None, pl.String).alias(name) for name in (FILE_ID, FILE_BAND)),
    )
    rows = standardise_records(Records(outer, records.groups), {}, where=None, need_errors=False)
    return rows, damaged


class AlertBuffer:
    """Gathers the alerts of many files, so that they are decoded together."""

    def __init__(self, decoder: AlertDecoder, unread: dict[str, str]):
        self.decoder, self.unread = decoder, unread
        self.blocks: list[Block] = []
        self.names: list[str] = []
        self.size = 0

    def add(self, document: Document) -> Iterator[pl.DataFrame]:
        with document.open() as stream:
            is_empty = True
            for block in self.decoder.blocks(stream):
                is_empty = False
                self.blocks.append(block)
                self.names.append(document.name)
                self.size += len(block.content)
                if self.size > BATCH_BYTES:
                    yield from self.flush()
        if is_empty:
            raise OddlightError("the container holds no alerts; it may be truncated")

    def flush(self) -> Iterator[pl.DataFrame]:
        blocks, names = self.blocks, self.names
        self.blocks, self.names, self.size = [], [], 0
        if blocks:
            rows, failures = decode_blocks(blocks, list(map(absolute, names)))
            self.unread.update({names[index]: cause for index, cause in failures.items()})
            yield rows
