"""Inputs and how they are opened: tables in memory, files, archives and compression."""

import bz2
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.io.formats.header import Header
from oddlight.io.limits import EXPANSION_ALLOWANCE, MAX_EXPANSION, MAX_WHOLE_BYTES, MIB
from oddlight.io.naming import Origin

FORMATS = {
    **dict.fromkeys(("csv", "tsv", "txt", "dat", "lc", "phot", "tab", "ascii", "psv"), "text"),
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("fits", "fit", "fts"), "fits"),
    **dict.fromkeys(("vot", "votable", "xml"), "votable"),
    **dict.fromkeys(("tbl", "ipac", "mrt"), "text"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("feather", "arrow"), "arrow"),
    **dict.fromkeys(("tar", "tgz"), "tar"),
    "ecsv": "text",
    "avro": "avro",
    "zip": "zip",
}
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)
# Notes on the data, and what systems and editors leave beside it.
_NOT_DATA = re.compile(r"(?i)^(\.|~\$|(readme|licen[cs]e|manifest|_?checksums?|_?md5sums?)\b)")


@dataclass(frozen=True)
class Source:
    """A file or a table in memory.

    Attributes
    ----------
    path : Path, optional
    table : polars.DataFrame or LightCurves, optional
    named : bool
        False for a file that was found in a folder.
    header : Header
        The keywords and units of a table in memory.
    origin : Origin, optional
        What the path says of the file, among the others of the input.
    """

    path: Path | None = None
    table: pl.DataFrame | LightCurves | None = None
    named: bool = True
    header: Header = Header()  # noqa: RUF009
    origin: Origin | None = None

    @property
    def name(self) -> str:
        """What messages call it."""
        return "the table" if self.path is None else str(self.path)

    @property
    def is_empty_table(self) -> bool:
        """Whether it is a table in memory that has no rows."""
        return self.table is not None and len(self.table) == 0

    @property
    def size(self) -> int:
        """Bytes on disk or in memory."""
        if self.path is not None:
            return self.path.stat().st_size if self.path.exists() else 0
        frame = self.table.points if isinstance(self.table, LightCurves) else self.table
        return 0 if frame is None else int(frame.estimated_size())


@dataclass(frozen=True)
class Document:
    """One file, on disk or out of an archive."""

    name: str  # the path, or "archive::member"
    named: bool = True
    content: bytes | None = None

    @property
    def parts(self) -> list[str]:
        """The folders, archives and file in its name."""
        return re.split(r"::|[/\\]", self.name)

    @property
    def format(self) -> str | None:
        """The format that its name promises."""
        return format_of(self.name)

    @property
    def stem(self) -> str:
        """Its name without folders or suffixes."""
        return stem_of(self.parts[-1])

    def open(self) -> io.BufferedReader:
        """The file's bytes, decompressed if they are compressed."""
        raw = io.FileIO(self.name) if self.content is None else io.BytesIO(self.content)
        stream: io.BufferedReader = io.BufferedReader(raw)
        start = stream.peek(6)
        for magic, opener in _DECOMPRESSORS.items():
            if start.startswith(magic):
                return io.BufferedReader(_Decompressed(stream, opener), MIB // 16)
        return stream

    def read(self) -> bytes:
        """All its bytes, decompressed."""
        with self.open() as stream:
            return _read_whole(stream)

    def seekable(self) -> str | io.BytesIO:
        """The path if a library can read the file in place, and otherwise its bytes."""
        with self.open() as stream:
            if self.content is None and stream.seekable():
                return self.name
            return io.BytesIO(_read_whole(stream))


def _open_zstd(stream: IO[bytes]) -> IO[bytes]:
    import pyarrow

    return pyarrow.input_stream(stream, compression="zstd")


_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1A" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
}


class _Decompressed(io.RawIOBase):
    """A decompressing stream that stops as soon as it grows out of all proportion."""

    def __init__(self, packed: IO[bytes], opener: Callable[[IO[bytes]], Any]):
        self.packed, self.unpacked, self.produced = packed, opener(packed), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.unpacked.read(min(len(buffer), 4 * MIB))
        self.produced += len(data)
        check_expansion(self.produced, self.packed.tell())
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self.packed.close()
        super().close()


def check_expansion(unpacked: int, packed: int) -> None:
    """Refuse data that decompresses out of all proportion; sizes are in bytes."""
    if unpacked > EXPANSION_ALLOWANCE + MAX_EXPANSION * packed:
        raise OddlightError(
            f"it decompresses to more than {MAX_EXPANSION} times its size, which is the limit"
        )


def _read_whole(stream: IO[bytes]) -> bytes:
    chunks: list[bytes] = []
    for chunk in iter(partial(stream.read, MIB), b""):
        chunks.append(chunk)
        _check_whole(len(chunks) * MIB)
    return b"".join(chunks)


def _check_whole(size: int) -> None:
    if size > MAX_WHOLE_BYTES:
        raise OddlightError(
            f"it must be read whole and is over the limit of {MAX_WHOLE_BYTES // MIB} MiB; "
            "unpack or split it, or save it as Parquet"
        )


def format_of(name: str) -> str | None:
    """The format that a file's name promises."""
    return FORMATS.get(_COMPRESSED.sub("", name).rpartition(".")[2].lower())


def stem_of(name: str) -> str:
    """A file's name without the suffixes of its format and compression."""
    stem = _COMPRESSED.sub("", name)
    return stem.rpartition(".")[0] if format_of(stem) else stem


def is_data(name: str) -> bool:
    """Whether a file that was found in a folder or an archive is to be read."""
    return format_of(name) is not None and not _NOT_DATA.match(name)


def members(
    archive: Document, others: list[str] | None = None
) -> Iterator[Document | tuple[str, Exception]]:
    """The data files in a tar or zip archive, or for one that cannot be had, its name and why.

    The names of its other files are added to `others`.
    """

    def wanted(name: str) -> bool:
        found = is_data(name.rpartition("/")[2])
        if not found and others is not None:
            others.append(f"{archive.name}::{name}")
        return found

    if archive.format == "zip":
        with zipfile.ZipFile(archive.seekable()) as packed:
            for entry in packed.infolist():
                name = f"{archive.name}::{entry.filename}"
                if not entry.is_dir() and wanted(entry.filename):
                    try:
                        check_expansion(entry.file_size, entry.compress_size)
                        _check_whole(entry.file_size)
                        yield Document(name, False, packed.read(entry))
                    except Exception as error:
                        yield name, error
        return
    with (
        archive.open() as stream,
        tarfile.open(fileobj=stream, mode="r|", bufsize=MIB // 16) as tar,
    ):
        while (member := tar.next()) is not None:
            tar.members.clear()  # type: ignore[attr-defined]  # a night has a million
            if member.isfile() and wanted(member.name):
                _check_whole(member.size)
                content = tar.extractfile(member).read()  # type: ignore[union-attr]
                yield Document(f"{archive.name}::{member.name}", False, content)
        # tarfile takes a cut or garbled header for the end. A whole archive ends in zero blocks.
        rest = tar.fileobj.read(tarfile.BLOCKSIZE)
        if len(rest) < tarfile.BLOCKSIZE or any(rest):
            raise OddlightError("the archive is truncated or damaged")
        while stream.read(MIB):  # the checksum of a compressed archive is at its very end
            pass


def absolute(name: str) -> str:
    """A document's name in a form that holds from any working folder."""
    path, mark, member = name.partition("::")
    return os.path.abspath(path) + mark + member  # noqa: PTH100
