"""From what the user names to open files: folders, globs, archives and compression."""

import bz2
import glob
import gzip
import io
import logging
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

from oddlight.curves import LightCurves, is_band
from oddlight.errors import OddlightError
from oddlight.io.formats.frames import to_frame
from oddlight.io.limits import EXPANSION_ALLOWANCE, MAX_EXPANSION, MAX_WHOLE_BYTES, MIB

FORMATS = {
    **dict.fromkeys(("csv", "tsv", "txt", "dat", "lc", "phot", "tab", "ascii", "psv"), "text"),
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("fits", "fit", "fts"), "fits"),
    **dict.fromkeys(("vot", "votable", "xml"), "votable"),
    **dict.fromkeys(("tbl", "ipac"), "text"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("feather", "arrow"), "arrow"),
    **dict.fromkeys(("tar", "tgz"), "tar"),
    "ecsv": "text",
    "avro": "avro",
    "zip": "zip",
}
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)
_NOT_DATA = re.compile(r"^[._~]|^(readme|licen[cs]e|manifest|checksums?|md5sums?)\b", re.IGNORECASE)
_PART = r"(?:v\d_)?(?:non_?detections|detections|forced_?photometry|light_?curve|limits)"
_PART_SUFFIX = re.compile(rf"[_.-]{_PART}$", re.IGNORECASE)
_GENERIC_NAME = re.compile(rf"{_PART}|lc|phot|photometry|data", re.IGNORECASE)
_FORCED_REQUEST = re.compile(r"forcedphotometry.*(ZTF\d\d[a-z]{7})")


@dataclass(frozen=True)
class Source:
    """A file or a table in memory. `named` is false for a file that was found in a folder."""

    path: Path | None = None
    table: pl.DataFrame | LightCurves | None = None
    named: bool = True

    @property
    def name(self) -> str:
        return "the table" if self.path is None else str(self.path)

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
        return re.split(r"::|[/\\]", self.name)

    @property
    def format(self) -> str | None:
        return format_of(self.name)

    @property
    def object_id(self) -> str:
        """The id of the object that the file holds, if its rows name none."""
        *folders, name = self.parts
        stem = _COMPRESSED.sub("", name)
        stem = stem.rpartition(".")[0] if format_of(stem) else stem
        if request := _FORCED_REQUEST.match(stem):
            return request[1]
        if _GENERIC_NAME.fullmatch(stem) and folders and not self.named:
            return folders[-1]
        return _PART_SUFFIX.sub("", stem) or stem

    @property
    def band(self) -> str | None:
        """The band that the file's folder is named after, as in OGLE's `phot/I/`."""
        folders = self.parts[:-1]
        return folders[-1] if folders and is_band(folders[-1]) else None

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
        with self.open() as stream:
            return read_whole(stream)

    def seekable(self) -> str | io.BytesIO:
        """The path if a library can read the file in place, and otherwise its bytes."""
        with self.open() as stream:
            if self.content is None and stream.seekable():
                return self.name
            return io.BytesIO(read_whole(stream))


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
    if unpacked > EXPANSION_ALLOWANCE + MAX_EXPANSION * packed:
        raise OddlightError(
            f"it decompresses to more than {MAX_EXPANSION} times its size, which is the limit"
        )


def read_whole(stream: IO[bytes]) -> bytes:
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


def _is_data(name: str) -> bool:
    return format_of(name) is not None and not _NOT_DATA.match(name)


def members(archive: Document) -> Iterator[Document | tuple[str, Exception]]:
    """The data files in a tar or zip archive, or for one that cannot be had, its name and why."""

    def wanted(name: str) -> bool:
        return _is_data(name.rpartition("/")[2]) and "__MACOSX" not in name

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


def expand(inputs: Any) -> list[Source]:
    """The files and tables that paths, folders, globs and tables stand for, each once."""
    sources: dict[object, Source] = {}
    for item in inputs if isinstance(inputs, list | tuple | set | Iterator) else [inputs]:
        if isinstance(item, str | os.PathLike):
            found = _find_files(os.fspath(item))
        elif isinstance(item, Source):
            found = [item]
        else:
            found = [Source(table=item if isinstance(item, LightCurves) else to_frame(item))]
        for source in found:
            key = os.path.abspath(source.path) if source.path else len(sources)  # noqa: PTH100
            if key not in sources or source.named:
                sources[key] = source
    if not sources:
        raise OddlightError("no input was given")
    return list(sources.values())


def _find_files(pattern: str) -> list[Source]:
    path = Path(pattern).expanduser()
    if pattern and path.exists():
        if not (path.is_dir() or path.is_file()):
            raise OddlightError(f"{pattern}: it is a pipe or a device; save it as a file first")
        found = _walk(path) if path.is_dir() else [Source(path)]
    else:
        matches = sorted(map(Path, glob.glob(str(path), recursive=True))) if pattern else []  # noqa: PTH207
        if not matches:
            raise OddlightError(f"{pattern}: no such file or folder")
        found = []
        for match in matches:
            if match.is_dir():
                found += _walk(match)
            elif _is_data(match.name) or not pattern.endswith("*"):
                found.append(Source(match, named=len(matches) == 1))
    if not found:
        raise OddlightError(f"{pattern}: it holds no file of a format that oddlight reads")
    return found


def _walk(top: Path) -> list[Source]:
    found, passed_over, visited = [], [], set()

    def refuse(error: OSError) -> None:
        raise OddlightError(f"{error.filename}: {error.strerror}")

    for folder, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__")))
        here = Path(folder)
        is_earlier_run = here != top and "run.json" in files
        if here.resolve() in visited or is_earlier_run:
            folders.clear()
            continue
        visited.add(here.resolve())
        if "collection.properties" in files:  # margin caches and indexes repeat a HATS catalogue
            folders[:] = [name for name in folders if not _is_hats_companion(here / name)]
        if "dataset" in folders and {"hats.properties", "properties"}.intersection(files):
            folders[:], files = ["dataset"], []
        for name in sorted(files):
            if _is_data(name) and name != "data_thumbnail.parquet":
                found.append(Source(here / name, named=False))
            elif not _NOT_DATA.match(name):
                passed_over.append(name)
    if passed_over:
        logging.getLogger("oddlight").info(
            "%s: passed over %d file(s) of other formats, such as %s",
            *(top, len(passed_over), passed_over[0]),
        )
    return found


def _is_hats_companion(folder: Path) -> bool:
    kinds = (
        re.search(r"dataproduct_type=(\w+)", p.read_text()) for p in folder.glob("*properties")
    )
    return any(kind and kind[1] in ("margin", "index", "association") for kind in kinds)


def absolute(name: str) -> str:
    """A document's name in a form that holds from any working folder."""
    path, mark, member = name.partition("::")
    return os.path.abspath(path) + mark + member  # noqa: PTH100
