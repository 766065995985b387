"""The framing of Avro container files: a header with the schema, then compressed blocks."""

import bz2
import lzma
import zlib
from collections.abc import Iterator
from typing import IO, Any

from oddlight.errors import OddlightError
from oddlight.io.limits import MAX_ALERT_BYTES, MIB

MAGIC = b"Obj\x01"
_SYNC_BYTES = 16
_TRUNCATED = "the Avro container is truncated or damaged"
TOO_LARGE = f"a record is over the limit of {MAX_ALERT_BYTES // MIB} MiB"


def _unsigned(stream: IO[bytes], first: bytes | None = None) -> int:
    value = 0
    for shift in range(0, 64, 7):
        byte = first if first and not shift else stream.read(1)
        if not byte:
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise OddlightError(_TRUNCATED)


def _long(stream: IO[bytes], first: bytes | None = None) -> int:
    value = _unsigned(stream, first)
    return (value >> 1) ^ -(value & 1)


def _bytes(stream: IO[bytes]) -> bytes:
    size = _long(stream)
    if size > MAX_ALERT_BYTES:
        raise OddlightError(TOO_LARGE)
    if size < 0 or len(content := stream.read(size)) < size:
        raise OddlightError(_TRUNCATED)
    return content


def read_blocks(stream: IO[bytes]) -> Iterator[tuple[bytes, int, bytes]]:
    """The schema's text, the count of records and their bytes, for each block after `MAGIC`."""
    metadata = {}
    while count := _long(stream):
        if count < 0:
            _long(stream)
        for _ in range(min(abs(count), 1000)):
            key = _bytes(stream)
            metadata[key] = _bytes(stream)
    sync = stream.read(_SYNC_BYTES)
    if len(sync) < _SYNC_BYTES or b"avro.schema" not in metadata:
        raise OddlightError(_TRUNCATED)
    while first := stream.read(1):
        count, content = _long(stream, first), _bytes(stream)
        if stream.read(_SYNC_BYTES) != sync or not 0 <= count <= MAX_ALERT_BYTES:
            raise OddlightError(_TRUNCATED)
        codec = metadata.get(b"avro.codec", b"null").decode()
        yield metadata[b"avro.schema"], count, _decompress(content, codec)


def _decompress(content: bytes, codec: str) -> bytes:
    if codec == "null":
        return content
    if codec in ("snappy", "zstandard"):
        content = _decompress_with_arrow(content, codec)
    elif codec in ("deflate", "bzip2", "xz"):
        unpacker: Any = {
            "deflate": lambda: zlib.decompressobj(-zlib.MAX_WBITS),
            "bzip2": bz2.BZ2Decompressor,
            "xz": lzma.LZMADecompressor,
        }[codec]
        content = unpacker().decompress(content, MAX_ALERT_BYTES + 1)
    else:
        raise OddlightError(f"its Avro codec {codec[:20]!r} is not one of the standard's")
    if len(content) > MAX_ALERT_BYTES:
        raise OddlightError(TOO_LARGE)
    return content


def _decompress_with_arrow(content: bytes, codec: str) -> bytes:
    import io

    import pyarrow

    if codec == "zstandard":
        return pyarrow.input_stream(io.BytesIO(content), "zstd").read(MAX_ALERT_BYTES + 1)
    size = _unsigned(io.BytesIO(content[:10]))
    if size > MAX_ALERT_BYTES:
        raise OddlightError(TOO_LARGE)
    plain = pyarrow.decompress(content[:-4], size, "snappy", asbytes=True)
    if zlib.crc32(plain).to_bytes(4, "big") != content[-4:]:
        raise OddlightError(_TRUNCATED)
    return plain
