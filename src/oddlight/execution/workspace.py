"""The results of a job's finished steps: in memory for one partition, in a folder for many."""

import json
import logging
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Any, Protocol, Self

import polars as pl

from oddlight import __version__
from oddlight.errors import OddlightError
from oddlight.files import replacing

FORMAT_VERSION = 1
_ROW_GROUP = 8_192  # small, so that a range of objects is read without the rest

Facts = dict[str, Any]

log = logging.getLogger("oddlight")


class Workspace(Protocol):
    """A finished step has a name, a few facts that JSON can hold, and any number of tables."""

    def finish(self, step: str, facts: Facts, **tables: pl.DataFrame) -> None: ...

    def is_finished(self, step: str) -> bool: ...

    def facts(self, step: str) -> Facts: ...

    def scan(self, step: str, table: str) -> pl.LazyFrame: ...


@dataclass(frozen=True)
class MemoryWorkspace:
    steps: dict[str, tuple[Facts, Mapping[str, pl.DataFrame]]] = field(default_factory=dict)

    def finish(self, step: str, facts: Facts, **tables: pl.DataFrame) -> None:
        self.steps[step] = facts, tables

    def is_finished(self, step: str) -> bool:
        return step in self.steps

    def facts(self, step: str) -> Facts:
        return self.steps[step][0]

    def scan(self, step: str, table: str) -> pl.LazyFrame:
        return self.steps[step][1][table].lazy()


@dataclass(frozen=True)
class FolderWorkspace:
    """Outlives an interruption, and is shared with workers through the file system."""

    root: Path

    @classmethod
    def resume(cls, root: Path, inputs: str) -> Self:
        """Open `root`, keeping its steps only if they came from the input with this digest."""
        workspace = cls(root)
        identity = {"format_version": FORMAT_VERSION, "oddlight": __version__, "inputs": inputs}
        if workspace.is_finished("identity"):
            if not workspace._is_intact():
                log.info("The interrupted job's files are damaged; starting afresh.")
            elif workspace.facts("identity") != identity:
                log.info("The input has changed since the interrupted job; starting afresh.")
            else:
                log.info("Resuming an interrupted job.")
                return workspace
        workspace.remove()
        workspace.finish("identity", identity)
        return workspace

    def finish(self, step: str, facts: Facts, **tables: pl.DataFrame) -> None:
        if step != "identity" and not self.root.is_dir():
            raise OddlightError(f"{self.root}: is missing; every worker must see this folder")
        sizes = {}
        for table, rows in tables.items():
            name = f"{step}/{table}.parquet"
            with replacing(self.root / name) as scratch:
                rows.write_parquet(scratch, row_group_size=_ROW_GROUP, compression="lz4")
                sizes[name] = scratch.stat().st_size
        with replacing(self.root / f"{step}.json") as scratch:  # last: it marks the step finished
            scratch.write_text(json.dumps({"facts": facts, "sizes": sizes}))

    def is_finished(self, step: str) -> bool:
        return (self.root / f"{step}.json").exists()

    def facts(self, step: str) -> Facts:
        return json.loads((self.root / f"{step}.json").read_bytes())["facts"]

    def scan(self, step: str, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.root / step / f"{table}.parquet", glob=False)

    def _is_intact(self) -> bool:
        """A machine that loses power can leave files short or empty."""
        try:
            return all(
                (self.root / name).stat().st_size == size
                for marker in self.root.rglob("[!.]*.json")
                for name, size in json.loads(marker.read_bytes())["sizes"].items()
            )
        except (OSError, ValueError, KeyError):
            return False

    def remove(self, stage: str = "") -> None:
        """Delete the steps of a stage that nothing will read again, or else everything."""
        # Out of sight first: an interrupted deletion must not leave steps that look finished.
        doomed = self.root.with_name("deleted")
        shutil.rmtree(doomed, ignore_errors=True)
        with suppress(FileNotFoundError):
            (self.root / stage).rename(doomed)
        shutil.rmtree(doomed, ignore_errors=True)


def digest(*settings: object) -> str:
    """A short name that changes when any of the settings does. Tables count by their contents."""
    hasher = blake2b(digest_size=6)
    for setting in settings:
        if isinstance(setting, pl.DataFrame):
            setting = setting.schema, setting.height, setting.hash_rows().sum()
        hasher.update(setting if isinstance(setting, bytes) else repr(setting).encode())
    return hasher.hexdigest()


def stamp(path: Path) -> tuple[str, int, int] | None:
    """What tells that a file has changed, without reading it."""
    try:
        status = path.stat()
    except OSError:
        return None
    return str(path.absolute()), status.st_size, status.st_mtime_ns
