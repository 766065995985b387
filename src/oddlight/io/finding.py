"""From what the user names to the files and tables that are read: folders, globs and lists."""

import glob
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.io.formats.frames import from_memory, is_instance
from oddlight.io.naming import origins
from oddlight.io.sources import Source, format_of, is_data, stem_of
from oddlight.outputs import MANIFESTS, STORES, STREAM_FILES, written_files

_COLLECTION = ("lightkurve", "LightCurveCollection")
_RESULTS = {*MANIFESTS.values(), STORES, *STREAM_FILES}
_SHOWN = 20  # names, in a message about files that were passed over
_LITTER = re.compile(r"\._|~\$|\.DS_Store$|\.git\w*$|_SUCCESS$|_(common_)?metadata$|\..*\.crc$")
_NOTES = re.compile(
    r"(?i)\W*(readme|licen[cs]e|checksums?|md5sums?)\b"
    r"|.*\.(md|rst|html?|pdf|png|jpe?g|svg|py|pyc|ipynb|sh|log|toml|ya?ml|list|readme|properties)$"
)


def expand(inputs: Any) -> list[Source]:
    """The files and tables that paths, folders, globs and tables stand for, each once.

    Files that are passed over are named in the log, unless oddlight wrote them.

    Raises
    ------
    OddlightError
        If there is no input, or one that does not exist or holds nothing to read.
    """
    is_many = isinstance(inputs, list | tuple | set | Iterator)
    items = list(inputs) if is_many or is_instance(inputs, *_COLLECTION) else [inputs]
    sources: dict[object, Source] = {}
    for number, item in enumerate(items, start=1):
        if isinstance(item, str | os.PathLike):
            found = _find_files(os.fspath(item))
        elif isinstance(item, Source | LightCurves):
            found = [item if isinstance(item, Source) else Source(table=item)]
        else:
            frame, header = from_memory(item, f"series-{number}")
            found = [Source(table=frame, header=header)]
        for source in found:
            key = os.path.abspath(source.path) if source.path else len(sources)  # noqa: PTH100
            if key not in sources or source.named:
                sources[key] = source
    if not sources:
        raise OddlightError("no input was given")
    new = [key for key, each in sources.items() if isinstance(key, str) and not each.origin]
    stems = [stem_of(key.rpartition(os.sep)[2]) for key in new]
    alone = len(new) == 1 and sources[new[0]].named
    for key, origin in zip(new, origins(new, stems, alone=alone), strict=True):
        sources[key] = replace(sources[key], origin=origin)
    return list(sources.values())


def report_passed_over(names: Sequence[str], why: str, level: int = logging.WARNING) -> None:
    """Name the files that were not read."""
    if names:
        more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
        logging.getLogger("oddlight").log(
            level, "Passed over %s%s: %s", ", ".join(names[:_SHOWN]), more, why
        )


def report_other_files(paths: Sequence[str]) -> None:
    """Name the files that were not read on account of their names. Those that may be data warn."""
    names = {path: re.split(r"::|[/\\]", path.rstrip("/"))[-1] for path in paths}
    names = {path: name for path, name in names.items() if not _LITTER.match(name)}
    notes = [path for path, name in names.items() if _NOTES.match(name)]
    report_passed_over(notes, "not tables", logging.INFO)
    others = [path for path, name in names.items() if not _NOTES.match(name)]
    report_passed_over(others, "hidden, or not named as light curves are. To read one, name it")


def _find_files(pattern: str) -> list[Source]:
    path = Path(pattern).expanduser()
    others: list[str] = []
    if pattern and path.exists():
        if not (path.is_dir() or path.is_file()):
            raise OddlightError(f"{pattern}: it is a pipe or a device; save it as a file first")
        found = _walk(path, others) if path.is_dir() else [Source(path)]
    else:
        matches = sorted(map(Path, glob.glob(str(path), recursive=True))) if pattern else []  # noqa: PTH207
        if not matches:
            raise OddlightError(f"{pattern}: no such file or folder")
        found = []
        for match in matches:
            if match.is_dir():
                found += _walk(match, others)
            elif is_data(match.name) or not pattern.endswith("*"):
                found.append(Source(match, named=len(matches) == 1))
            else:
                others.append(str(match))
    report_other_files(others)
    if not found:
        raise OddlightError(
            f"{pattern}: it holds no file of a format that oddlight reads, besides its own results"
            if path.is_dir() and written_files(path)
            else f"{pattern}: it holds no file of a format that oddlight reads"
        )
    return found


def _walk(top: Path, others: list[str]) -> list[Source]:
    found, visited, ours = [], set(), set[Path]()

    def refuse(error: OSError) -> None:
        raise OddlightError(f"{error.filename}: {error.strerror}")

    for folder, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        here = Path(folder)
        if (real := here.resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        if not _RESULTS.isdisjoint((*files, *folders)):
            ours |= written_files(here)
        if "collection.properties" in files:  # margin caches and indexes repeat a HATS catalogue
            folders[:] = [name for name in folders if not _is_hats_companion(here / name)]
        if "dataset" in folders and {"hats.properties", "properties"}.intersection(files):
            folders[:], files = ["dataset"], []
        hidden = [name for name in folders if name.startswith(".") or name == "__MACOSX"]
        others += [f"{here / name}/" for name in hidden if _hides_data(here / name)]
        folders[:] = sorted(n for n in folders if n not in hidden and here / n not in ours)
        for name in sorted(files):
            if name == "data_thumbnail.parquet" or (path := here / name) in ours:
                continue
            if is_data(name):
                found.append(Source(path, named=False))
            else:
                others.append(str(path))
    return found


def _hides_data(folder: Path) -> bool:
    if folder.name.startswith((".git", ".oddlight", ".venv", "__")):
        return False
    return any(format_of(name) for _, _, names in os.walk(folder) for name in names)


def _is_hats_companion(folder: Path) -> bool:
    kinds = (
        re.search(r"dataproduct_type=(\w+)", p.read_text()) for p in folder.glob("*properties")
    )
    return any(kind and kind[1] in ("margin", "index", "association") for kind in kinds)
