"""What a job may replace or delete: only what oddlight can show that it wrote, and no input.

A result folder's manifest holds a digest of each file written with it. Pages and stores, which are
written at other times, carry a mark of their own.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from oddlight.errors import OddlightError

Kind = Literal["run", "stream", "evaluation", "study"]

MANIFESTS = {
    "run": "run.json",
    "stream": "run.json",
    "evaluation": "evaluation.json",
    "study": "study.json",
}
REPORT = "report.html"
VERDICTS = "verdicts.jsonl"
STORES = "oddlight-data"
STORE_MARK = ".oddlight-store"
RUN_FILES = ("scores.parquet", "explanations.parquet", "skipped.csv", "candidates.csv")
# They grow, so have no digest.
STREAM_FILES = ("stream.sqlite", "published.jsonl", "rejected", "rejected.jsonl", "cutouts")

_PENDING = ".oddlight-new-"
_PAGE_MARKS = (b'name="generator" content="oddlight', b"M8 0l2 6 6 2-6 2-2 6-2-6-6-2 6-2z")
_MAX_MANIFEST_BYTES = 256 << 20
_RESULTS = {
    "run": "a search's",
    "stream": "a stream's",
    "evaluation": "an evaluation's",
    "study": "a study's",
}


@dataclass(frozen=True)
class ResultFolder:
    """The folder of one job's results. The jobs' files share names, so it holds one kind."""

    path: Path
    kind: Kind

    @property
    def manifest(self) -> str:
        return MANIFESTS[self.kind]

    def check(self, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        """Refuse, before any work, a folder where writing would destroy something.

        Parameters
        ----------
        names
            The files that the job will write besides its manifest and report, as globs.
        inputs
            The files that it will read.

        Raises
        ------
        OddlightError
            If the folder holds another kind of result, a file of one of these names that is not
            oddlight's, or an input that the job would replace.
        """
        if self.path.exists() and not self.path.is_dir():
            raise OddlightError(f"{self.path}: is a file, and the results need a folder")
        if not self.path.exists():
            return
        if others := _kinds(self.path) - {self.kind}:
            raise OddlightError(
                f"{self.path}: holds another job's results ({_RESULTS[min(others)]}); "
                "choose another folder"
            )
        ours = written_files(self.path)
        targets = [p for name in (*names, REPORT, self.manifest) for p in self.path.glob(name)]
        stores = [path for path in ours if path.parent == self.path / STORES]
        replaced = [path for path in ours if path.is_file() and path.name != VERDICTS]
        refuse_inputs([*targets, *stores, *replaced], inputs)
        for target in sorted(set(targets) - ours):
            raise OddlightError(
                f"{target}: would be overwritten, and is not as oddlight wrote it; "
                "move it or choose another folder"
            )

    @contextmanager
    def publishing(self, info: Mapping[str, Any]) -> Iterator[Path]:
        """Yield a scratch folder, whose files replace the earlier results if the block succeeds.

        The manifest holds `info`, and moves into place last.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=_PENDING, dir=self.path))
        try:
            yield scratch
            files = sorted(path for path in scratch.rglob("*") if path.is_file())
            digests = {path.relative_to(scratch).as_posix(): _digest(path) for path in files}
            earlier = _listed_files(self.path)
            self._keep_aside({self.path / name for name in digests} - earlier)
            facts = {**info, "job": self.kind, "files": list(digests), "sha256": digests}
            text = json.dumps(facts, indent=2, default=str) + "\n"
            (scratch / self.manifest).write_text(text, encoding="utf-8")
        except BaseException:
            shutil.rmtree(scratch, ignore_errors=True)
            raise
        # If this is cut short, the manifest left in the scratch folder vouches for what has moved.
        for name in digests:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(self.path / name)
        for stale in earlier.difference(self.path / name for name in digests):
            stale.unlink(missing_ok=True)
        (scratch / self.manifest).replace(self.path / self.manifest)
        for pending in self.path.glob(f"{_PENDING}*"):
            shutil.rmtree(pending, ignore_errors=True)

    def _keep_aside(self, targets: Iterable[Path]) -> None:
        """Rename files that were made or edited while the job ran, so that neither is lost."""
        for path in targets:
            if path.exists() and not is_our_page(path):
                path.rename(path.with_stem(f"{path.stem}-edited-{_digest(path)[:8]}"))


def written_files(folder: Path) -> set[Path]:
    """The files and folders in a result folder that oddlight can show that it wrote."""
    ours = _listed_files(folder)
    for path, facts in _manifests(folder):
        ours.add(path)
        if "store" in facts:
            ours |= {folder / STORES / str(facts["store"]), folder / VERDICTS}
    if "stream" in _kinds(folder):
        ours |= {folder / name for name in STREAM_FILES}
    if is_our_page(folder / REPORT):
        ours.add(folder / REPORT)
    return ours | {mark.parent for mark in folder.glob(f"{STORES}/*/{STORE_MARK}")}


def is_our_page(path: Path) -> bool:
    """Whether `path` is a report that oddlight wrote."""
    if path.suffix != ".html" or not path.is_file():
        return False
    with path.open("rb") as page:
        head = page.read(2048)
    return any(mark in head for mark in _PAGE_MARKS)


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the input files, by any name, or a folder that holds one."""
    existing = [path for path in outputs if path.exists()]
    files = {_identity(path) for path in existing}
    folders = [path.resolve() for path in existing if path.is_dir()]
    for path in inputs if existing else ():
        if path.exists() and (
            _identity(path) in files or any(map(path.resolve().is_relative_to, folders))
        ):
            raise OddlightError(f"{path}: is an input too, and would be overwritten")


def paths_among(*given: Any) -> list[Path]:
    """The arguments that are paths, or lists of them; tables in memory and None are left out."""
    items = (i for each in given for i in (each if isinstance(each, list | tuple) else [each]))
    return [Path(item).expanduser() for item in items if isinstance(item, str | os.PathLike)]


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifests(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The manifests that are oddlight's, those of interrupted jobs included."""
    for name in set(MANIFESTS.values()):
        for path in (folder / name, *folder.glob(f"{_PENDING}*/{name}")):
            if not path.is_file() or path.stat().st_size > _MAX_MANIFEST_BYTES:
                continue
            try:
                facts = json.loads(path.read_bytes())
            except (OSError, ValueError):
                continue
            signature = {"package_version", "store"} if name == "run.json" else {"oddlight"}
            if isinstance(facts, dict) and {"format_version", *signature} <= facts.keys():
                yield path, facts


def _kinds(folder: Path) -> set[str]:
    if (folder / STREAM_FILES[0]).is_file():
        return {"stream"}
    return {facts.get("job", path.stem) for path, facts in _manifests(folder)}


def _listed_files(folder: Path) -> set[Path]:
    """The files that a manifest lists, and that have not changed since."""
    listed = set()
    for _, facts in _manifests(folder):
        digests = facts.get("sha256")
        for name in facts.get("files", RUN_FILES):
            path = folder / name
            if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
                continue
            if digests is None or digests.get(name) == _digest(path):  # 0.1 kept no digests
                listed.add(path)
    return listed
