"""Avro through fastavro, with each schema parsed once and with limits on what is decoded.

A ZTF alert is a container of its own, and its schema takes longer to parse than the alert does.
So containers are not given to `fastavro.reader`, which also decompresses without a limit.
"""

import bz2
import io
import json
import lzma
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import IO, Any, NamedTuple

import fastavro
from fastavro.read import HEADER_SCHEMA

from oddlight.errors import OddlightError
from oddlight.io.limits import MAX_ALERT_BYTES, MIB

MAGIC = b"Obj\x01"
MAX_DEPTH = 16  # levels of a schema; alerts have 7, and fastavro recurses on the C stack
MAX_SCHEMA_VALUES = 100_000  # with named types written out; Rubin's alert has about 1,300
MAX_LIST_ITEMS = 8 * MIB  # that one block could hold; each becomes a Python object

_HEADER = fastavro.parse_schema(HEADER_SCHEMA)
_FIXED_BYTES = {"null": 0, "float": 4, "double": 8}
_TRUNCATED = "the Avro container is truncated or damaged"
_MISFIT = "the alert is truncated, or does not follow its schema"


class WriterSchema(NamedTuple):
    """A parsed schema, and the fewest bytes that an item of any of its lists can take."""

    parsed: Any
    smallest_item: int


class Block(NamedTuple):
    """Encoded records that share a schema."""

    schema: WriterSchema
    records: int
    content: bytes

    def decode(self) -> list[Any]:
        """The records as Python objects.

        Raises
        ------
        OddlightError
            If the bytes are not exactly that many records of the schema, or are too many.
        """
        size = len(self.content)
        _check_size(size)
        if size > MAX_LIST_ITEMS * self.schema.smallest_item:
            raise OddlightError("its schema allows more list items than the limit")
        if not 0 <= self.records <= min(size, MAX_LIST_ITEMS):
            raise OddlightError(_MISFIT)
        stream, schema = io.BytesIO(self.content), self.schema.parsed
        try:
            records = [
                fastavro.schemaless_reader(stream, schema, None, handle_unicode_errors="replace")
                for _ in range(self.records)
            ]
        except Exception:
            raise OddlightError(_MISFIT) from None
        if stream.tell() != size:
            raise OddlightError(_MISFIT)
        return records


@lru_cache(maxsize=64)
def parse_schema(text: bytes) -> WriterSchema:
    """Parse a writer's schema from its JSON.

    Raises
    ------
    OddlightError
        If it is recursive, or over `MAX_DEPTH` or `MAX_SCHEMA_VALUES`.
    """

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        # ZTF's archive has defaults that the standard forbids. Reading needs none, nor dates.
        return {key: node[key] for key in node if key not in ("default", "logicalType")}

    named: dict[str, Any] = {}
    parsed = fastavro.parse_schema(json.loads(text, object_hook=plain), named)
    items, visits = [MAX_ALERT_BYTES], iter(range(MAX_SCHEMA_VALUES))

    def fewest_bytes(schema: Any, depth: int) -> int:
        if depth >= MAX_DEPTH or next(visits, None) is None:
            raise OddlightError("its schema is too large, or nested too deeply")
        if isinstance(schema, list):
            return 1 + min(fewest_bytes(option, depth + 1) for option in schema)
        if isinstance(schema, str):
            schema = named.get(schema) or {"type": schema}
        if "fields" in schema:
            return sum(fewest_bytes(field["type"], depth + 1) for field in schema["fields"])
        if schema["type"] == "array":
            items.append(fewest_bytes(schema["items"], depth + 1))
        elif schema["type"] == "map":
            items.append(1 + fewest_bytes(schema["values"], depth + 1))
        return schema["size"] if schema["type"] == "fixed" else _FIXED_BYTES.get(schema["type"], 1)

    fewest_bytes(parsed, 0)
    return WriterSchema(parsed, min(items))


def container_blocks(stream: IO[bytes]) -> Iterator[Block]:
    """The blocks of a container in any standard codec, from a stream that can `peek`."""
    header = _read(stream, _HEADER)
    if "avro.schema" not in header["meta"]:
        raise OddlightError(_TRUNCATED)
    schema = parse_schema(header["meta"]["avro.schema"])
    codec = header["meta"].get("avro.codec", b"null").decode()
    while stream.peek(1):  # type: ignore[attr-defined]
        count, size = _read(stream, "long"), _read(stream, "long")
        _check_size(size)
        content = stream.read(max(size, 0))
        if stream.read(len(header["sync"])) != header["sync"]:
            raise OddlightError(_TRUNCATED)
        yield Block(schema, count, _decompress(content, codec))


def container_of(schema_text: bytes, record: bytes) -> bytes:
    """A container that holds one record, which is encoded already."""
    packed, sync = io.BytesIO(), bytes(16)
    header = {"magic": MAGIC, "meta": {"avro.schema": schema_text}, "sync": sync}
    for schema, value in ((_HEADER, header), ("long", 1), ("bytes", record)):
        fastavro.schemaless_writer(packed, schema, value)
    return packed.getvalue() + sync


def _read(stream: IO[bytes], schema: Any) -> Any:
    try:
        return fastavro.schemaless_reader(stream, schema, None)
    except (EOFError, IndexError, ValueError, OverflowError, MemoryError):
        raise OddlightError(_TRUNCATED) from None


def _check_size(size: int) -> None:
    if size > MAX_ALERT_BYTES:
        raise OddlightError(f"a record is over the limit of {MAX_ALERT_BYTES // MIB} MiB")


def _decompress(content: bytes, codec: str) -> bytes:
    """At most one byte more than the limit."""
    if codec == "null":
        return content
    if codec == "deflate":
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, MAX_ALERT_BYTES + 1)
    if codec in ("bzip2", "xz"):
        unpacker = bz2.BZ2Decompressor() if codec == "bzip2" else lzma.LZMADecompressor()
        return unpacker.decompress(content, MAX_ALERT_BYTES + 1)
    import pyarrow

    if codec == "zstandard":
        return pyarrow.input_stream(io.BytesIO(content), "zstd").read(MAX_ALERT_BYTES + 1)
    if codec != "snappy":
        raise OddlightError(f"its Avro codec {codec[:20]!r} is not one of the standard's")
    signed = _read(io.BytesIO(content[:10]), "long")  # Snappy's length is not zigzag-coded
    size = signed * 2 if signed >= 0 else -signed * 2 - 1
    _check_size(size)
    plain = pyarrow.decompress(content[:-4], size, "snappy", asbytes=True)
    if zlib.crc32(plain).to_bytes(4, "big") != content[-4:]:
        raise OddlightError(_TRUNCATED)
    return plain
