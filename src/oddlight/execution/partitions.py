"""The input as cleaned partitions. Small input is one partition, and never leaves memory."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import uuid4

import polars as pl

from oddlight import io
from oddlight.curves import LightCurves
from oddlight.execution.splitting import IdRange, split
from oddlight.execution.workers import Workers
from oddlight.execution.workspace import FolderWorkspace, MemoryWorkspace, Workspace, digest, stamp
from oddlight.extraction import census, standardise_table
from oddlight.io.surveys.dialects import added_dialects

IN_MEMORY_BYTES = 16 << 20  # of files: about two million points of Parquet
_UNPACKED = 8  # how much larger a table is in memory than in such a file
_ALIASES = pl.Schema({"original_id": pl.String, "object_id": pl.String})


@dataclass(frozen=True)
class Part:
    """Some objects' cleaned curves, or their rows of a feature table. Cheap to send to a worker."""

    workspace: Workspace
    name: str

    def step(self, stage: str) -> str:
        return f"{stage}/{self.name}"

    def scan(self, table: str, stage: str = "cleaned") -> pl.LazyFrame:
        return self.workspace.scan(self.step(stage), table)

    def ids(self) -> pl.DataFrame:
        return self.scan("objects").select("object_id").collect()

    def load(self) -> LightCurves | io.FeatureTable:
        objects, skipped = self.scan("objects").collect(), self.scan("skipped").collect()
        if self.workspace.facts(self.step("cleaned"))["of_features"]:
            return io.FeatureTable(objects, skipped)
        return LightCurves(self.scan("points").collect(), objects, skipped=skipped)

    def store(self, content: LightCurves | io.FeatureTable) -> None:
        aliases = _ALIASES.to_frame()
        if isinstance(content, LightCurves):
            facts = {"of_features": False, "census": census(content), "dropped": content.dropped}
            tables = {"objects": content.objects, "points": content.points}
            if "original_id" in content.points.columns:
                aliases = content.points.select(*_ALIASES).drop_nulls().unique()
        else:
            facts = {
                "of_features": True,
                "census": {"objects": content.table.height},
                "dropped": {},
            }
            tables = {"objects": standardise_table(content.table)}
        step = self.step("cleaned")
        self.workspace.finish(step, facts, **tables, skipped=content.skipped, aliases=aliases)


@dataclass(frozen=True)
class Partitions:
    """All the parts, and what is true of the input as a whole."""

    workspace: Workspace
    workers: Workers
    parts: list[Part]
    name: str
    of_features: bool
    census: Counter[str]
    dropped: dict[str, int]
    unread: dict[str, str]

    def each(
        self,
        description: str,
        work: Callable[[Part], None],
        is_finished: Callable[[Part], bool],
    ) -> None:
        """Do `work` on every part for which it is not finished."""
        parts = {part.name: part for part in self.parts}
        tasks = {name: partial(work, part) for name, part in parts.items()}
        self.workers.complete(
            description, tasks, lambda name: is_finished(parts[name]), overlap=True
        )

    def run_stage(self, description: str, stage: str, work: Callable[[str, Part], None]) -> None:
        """As `each`, for work that ends by finishing the part's step of `stage`."""
        self.each(
            description,
            partial(work, stage),
            lambda part: self.workspace.is_finished(part.step(stage)),
        )

    def scan(self, table: str, stage: str = "cleaned") -> pl.LazyFrame:
        """One table of every part, joined end to end."""
        return pl.concat([part.scan(table, stage) for part in self.parts], how="diagonal_relaxed")


def open_partitions(
    sources: list[io.Source], work: Path, workers: Workers, *, columns: Mapping[str, str] | None
) -> Partitions:
    """Read and clean the sources; in the folder `work` if they are large or there are workers."""
    size = sum(s.size if s.path else s.size // _UNPACKED for s in sources)
    workspace: Workspace
    if workers.client is None and size <= IN_MEMORY_BYTES:
        workspace = MemoryWorkspace()
        content = io.read_input(sources, columns=columns)
        parts, unread = [Part(workspace, "000000")], content.unread
        parts[0].store(content)
    else:
        identity = [stamp(source.path) if source.path else uuid4() for source in sources]
        reading = sorted((columns or {}).items()), added_dialects()
        workspace = FolderWorkspace.resume(work, digest(identity, reading))
        parts, unread = _split_and_clean(sources, workspace, workers, columns)

    facts = [workspace.facts(part.step("cleaned")) for part in parts]
    counts, dropped = (_total([each[key] for each in facts]) for key in ("census", "dropped"))
    name = sources[0].name + (f" and {len(sources) - 1} more" if len(sources) > 1 else "")
    of_features = any(each["of_features"] for each in facts)
    return Partitions(workspace, workers, parts, name, of_features, counts, dict(dropped), unread)


def _total(counts: list[dict[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return Counter(dict(sorted(total.items())))


def _split_and_clean(
    sources: list[io.Source],
    workspace: FolderWorkspace,
    workers: Workers,
    columns: Mapping[str, str] | None,
) -> tuple[list[Part], dict[str, str]]:
    of_features = io.holds_features(sources, columns=columns)
    plan = split(sources, workspace, workers, columns=columns, of_features=of_features)
    parts = [Part(workspace, f"{number:06d}") for number in range(len(plan.ranges))]
    features = plan.columns if of_features else None
    tasks = {
        part.step("cleaned"): partial(_clean, part, ids, features)
        for part, ids in zip(parts, plan.ranges, strict=True)
    }
    workers.complete("Cleaning", tasks, workspace.is_finished, overlap=True)
    workspace.remove("spill")
    return parts, plan.unread


def _clean(part: Part, ids: IdRange, features: list[str] | None) -> None:
    rows = ids.read(part.workspace)
    if features is None:
        part.store(io.clean(rows))
    else:  # a column that only other parts' files have is missing here, not absent
        absent = {name: pl.lit(None, pl.Float64) for name in features if name not in rows.columns}
        part.store(io.merge_features(rows.with_columns(**absent).select(features)))
