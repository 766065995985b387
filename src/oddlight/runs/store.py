"""The parts of a run on disk: one Parquet file per table and part, each sorted by object."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import polars as pl

from oddlight.curves import among
from oddlight.errors import OddlightError
from oddlight.files import replacing
from oddlight.outputs import STORE_MARK
from oddlight.runs.cuts import Cuts

FORMAT_VERSION = 1
TABLES = ("points", "objects", "features", "explanations", "skipped", "scores")
_ROW_GROUP = 16_384  # small, so that fetching one object reads little else
_REREADS = 2

Result = TypeVar("Result")


def collect(query: pl.LazyFrame, place: Path) -> pl.DataFrame:
    """Run a query on the files at `place`."""
    try:
        return query.collect()
    except (OSError, pl.exceptions.ComputeError) as error:
        cause = str(error).splitlines()[0]
        raise OddlightError(f"{place}: is missing or damaged ({cause})") from error


@dataclass(frozen=True)
class Store:
    """One job's parts. An object that is in several belongs to the part whose name sorts last."""

    root: Path

    @property
    def model_path(self) -> Path:
        return self.root / "model.oddlight"

    def create(self) -> None:
        """Make the folder, with the mark that lets a later run delete it."""
        self.root.mkdir(parents=True, exist_ok=True)
        (self.root / STORE_MARK).touch()

    def delete(self) -> None:
        """Remove the store's own files, and its folders if nothing else is in them."""
        for pattern in (*(f"{table}/*.parquet" for table in TABLES), "*model.oddlight", STORE_MARK):
            for path in self.root.glob(pattern):
                path.unlink(missing_ok=True)
        for folder in (*(self.root / table for table in TABLES), self.root):
            with suppress(OSError):
                folder.rmdir()

    def path(self, table: str, part: str) -> Path:
        return self.root / table / f"{part}.parquet"

    def parts(self) -> list[str]:
        """The finished parts, in order."""
        return sorted(path.stem for path in (self.root / "scores").glob("[!.]*.parquet"))

    def steadily(self, read: Callable[[], Result]) -> Result:
        """Call `read`, and again if a stream merged some parts away in the meantime."""
        for _ in range(_REREADS):
            before = set(self.parts())
            with suppress(OddlightError):  # the last try, below, reports it
                result = read()
                if before.issubset(self.parts()):
                    return result
        return read()

    def write(self, table: str, part: str, rows: pl.DataFrame) -> None:
        if not rows["object_id"].is_sorted():
            rows = rows.sort("object_id", maintain_order=True)
        with replacing(self.path(table, part)) as scratch:
            rows.write_parquet(scratch, row_group_size=_ROW_GROUP, compression_level=1)

    def scan(self, table: str, part: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.path(table, part), glob=False)

    def owners(self) -> pl.DataFrame:
        """The `part` that holds the latest state of each object."""
        parts = self.parts()
        listings = [
            self.scan(table, part).select("object_id", part=pl.lit(part, pl.Enum(parts)))
            for part in parts
            for table in ("scores", "skipped")
        ]
        if not listings:
            return pl.DataFrame(schema={"object_id": pl.String, "part": pl.String})
        return collect(pl.concat(listings).unique("object_id", keep="last"), self.root)

    def pieces(self, table: str, owners: pl.DataFrame) -> Iterator[pl.LazyFrame]:
        """The rows of the objects in `owners`, one part at a time."""
        for (part,), owned in sorted(owners.partition_by("part", as_dict=True).items()):
            if self.path(table, part).exists():
                yield self.scan(table, part).filter(among(owned["object_id"]))

    def gather(self, table: str, owners: pl.DataFrame) -> pl.DataFrame:
        """The rows of the objects in `owners`, sorted by object."""
        pieces = [collect(piece, self.root) for piece in self.pieces(table, owners)]
        if not pieces:
            return pl.DataFrame(schema={"object_id": pl.String})
        return pl.concat(pieces, how="diagonal_relaxed").sort("object_id", maintain_order=True)

    def feature_columns(self) -> list[str]:
        """The names of the stored features."""
        for part in self.parts():
            if len(names := collect(self.scan("features", part).head(0), self.root).columns) > 1:
                return [name for name in names if name != "object_id"]
        return []

    def passing(self, scores: pl.DataFrame, cuts: Cuts, owners: pl.DataFrame) -> pl.DataFrame:
        """The rows of `scores` that meet the cuts, on their own columns and on the features."""
        if not cuts or scores.is_empty():
            return scores
        on_scores, on_features = cuts.conditions(scores.schema, self.feature_columns())
        scores = scores.filter(on_scores or True)
        if not on_features:
            return scores
        pieces = self.pieces("features", owners.filter(among(scores["object_id"])))
        found = [collect(p.filter(on_features).select("object_id"), self.root) for p in pieces]
        return scores.filter(
            among(pl.concat([scores.select("object_id").clear(), *found])["object_id"])
        )
