"""The folder that `evaluate` or `study` writes: tables, figures, a report and a manifest."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oddlight import __version__
from oddlight.errors import OddlightError

FORMAT_VERSION = 1
_MANIFESTS = ("run.json", "evaluation.json", "study.json")


def refuse_other_results(folder: Path, manifest: str) -> None:
    """The jobs' files share names, so a folder holds one kind of result."""
    for other in _MANIFESTS:
        if other != manifest and (folder / other).exists():
            raise OddlightError(f"{folder}: holds another job's results ({other}); choose another")


def check_folder(
    folder: Path | None, manifest: str, tables: Iterable[str], inputs: list[Any]
) -> None:
    """Refuse, before any work, a folder where writing would destroy something else."""
    if folder is None:
        return
    if folder.exists() and not folder.is_dir():
        raise OddlightError(f"{folder}: is a file, and the results need a folder")
    refuse_other_results(folder, manifest)
    written = {folder.resolve() / f"{table}.csv" for table in tables}
    for given in inputs:
        for path in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(path, str | Path):
                continue
            if Path(path).resolve() in written:
                raise OddlightError(f"{path}: is an input too, and would be overwritten")
            if folder.resolve().is_relative_to(Path(path).resolve()):
                raise OddlightError(f"{folder}: lies in the input folder {path}; choose another")


@contextmanager
def publishing(folder: Path, manifest: str, info: Mapping[str, Any]) -> Iterator[Path]:
    """Yield a scratch folder, whose files replace the earlier results if the block succeeds."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=folder) as temporary:
        scratch = Path(temporary)
        yield scratch
        names = sorted(path.relative_to(scratch).as_posix() for path in _files(scratch))
        facts = {"format_version": FORMAT_VERSION, "oddlight": __version__, **info, "files": names}
        (scratch / manifest).write_text(json.dumps(facts, indent=2), encoding="utf-8")
        stale = _listed(folder / manifest).difference(names)
        for name in [*names, manifest]:
            (folder / name).parent.mkdir(exist_ok=True)
            (scratch / name).replace(folder / name)
    for path in _files(folder) if stale else ():
        if path.relative_to(folder).as_posix() in stale:
            path.unlink()


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _listed(manifest: Path) -> set[str]:
    try:
        return set(json.loads(manifest.read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return set()
