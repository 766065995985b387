"""Writing a run folder: parts first, then the files that people read."""

import json
import shutil
import uuid
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from oddlight import __version__
from oddlight.curves import LightCurves, among
from oddlight.errors import OddlightError
from oddlight.files import replacing, write_spreadsheet
from oddlight.runs.candidates import candidate_sheet, choose_candidates
from oddlight.runs.cuts import Cuts
from oddlight.runs.reader import Run, open_run
from oddlight.runs.store import FORMAT_VERSION, STORES, TABLES, Store

if TYPE_CHECKING:
    from oddlight.explain import Assessment
    from oddlight.model import Model

_SKIPPED = pl.Schema({"object_id": pl.String, "reason": pl.String})
_SCORES = pl.Schema(
    {"object_id": pl.String, "score": pl.Float64, "p_value": pl.Float64, "flagged": pl.Boolean}
    | {"branch": pl.String, "class": pl.String, "class_probability": pl.Float64}
    | {"concerns": pl.List(pl.String)}
    | dict.fromkeys(("set_apart", "out_of_scope", "branch_agrees"), pl.Boolean)
)
_EXPLANATIONS = pl.Schema(
    {"object_id": pl.String, "feature": pl.String}
    | dict.fromkeys(("value", "typical", "contribution"), pl.Float64)
    | {"sentence": pl.String}
)


class RunWriter:
    """Builds a run beside any earlier one, which stays whole until the first `publish`.

    Writers with the same `key` share their parts: that is how a job resumes. A writer can be
    sent to another process.
    """

    def __init__(self, folder: str | Path, *, key: str | None = None) -> None:
        self.folder = Path(folder).absolute()
        if self.folder.exists() and not self.folder.is_dir():
            raise OddlightError(f"{folder}: is a file, and a run needs a folder")
        self.store = Store(self.folder / STORES / (key or uuid.uuid4().hex[:12]))

    def save_model(self, model: "Model") -> None:
        self.store.root.mkdir(parents=True, exist_ok=True)
        model.save(self.store.model_path)

    def write_part(
        self,
        name: str,
        *,
        assessment: "Assessment | None",
        features: pl.DataFrame | None,
        curves: LightCurves | None = None,
        skipped: pl.DataFrame | None = None,
    ) -> None:
        """Store some objects' results. `assessment` is None when all of them were skipped."""
        tables = {
            "points": None if curves is None else curves.points,
            "objects": None if curves is None else curves.objects,
            "features": _SKIPPED.to_frame().drop("reason") if features is None else features,
            "explanations": None if assessment is None else assessment.explanations,
            "skipped": _SKIPPED.to_frame() if skipped is None else skipped,
            "scores": _SCORES.to_frame() if assessment is None else assessment.scores,
        }
        for table in TABLES:  # scores go last: they mark the part as finished
            if (rows := tables[table]) is not None:
                self.store.write(table, name, rows)
            else:
                self.store.path(table, name).unlink(missing_ok=True)

    def has_part(self, name: str) -> bool:
        return self.store.path("scores", name).exists()

    def remove_parts(self, names: Iterable[str]) -> None:
        for name in names:
            for table in reversed(TABLES):
                self.store.path(table, name).unlink(missing_ok=True)

    def discard(self) -> None:
        """Remove what this writer stored, unless it is the folder's published run."""
        if not self._is_published():
            shutil.rmtree(self.store.root, ignore_errors=True)
            with suppress(OSError):
                self.store.root.parent.rmdir()
                self.folder.rmdir()

    def publish(
        self, info: Mapping[str, Any], *, cuts: Cuts | None = None, explained: pl.Expr | None = None
    ) -> Run:
        """Merge the parts into the run's public files. May be called again as the run grows.

        `explained` picks, from the ranked scores, the objects whose explanations are kept.
        Memory holds the scores and explanations, never all the features or curves.
        """
        from oddlight.explain import ranked

        store, owners = self.store, self.store.owners()
        scores = ranked(self._merged("scores", _SCORES, owners).collect())
        skipped = (
            self._merged("skipped", _SKIPPED, owners)
            .join(scores.lazy(), on="object_id", how="anti")
            .unique("object_id", keep="first")
            .sort("object_id")
            .collect()
        )
        eligible = scores
        if cuts and scores.height:
            condition = cuts.condition(store.feature_columns())
            scored = owners.filter(among(scores["object_id"]))
            eligible = scores.filter(among(store.passing(condition, scored)))
        candidates = choose_candidates(eligible)
        features = store.gather("features", owners.filter(among(candidates["object_id"])))
        if explained is not None:
            owners = owners.filter(among(scores.filter(explained)["object_id"]))
        explanations = (
            self._merged("explanations", _EXPLANATIONS, owners)
            .join(scores.lazy().select("object_id", "rank"), on="object_id", maintain_order="left")
            .sort("rank", maintain_order=True)
            .drop("rank")
            .collect()
        )
        counts = {"scored": scores.height, "skipped": skipped.height}
        counts |= {
            name: int(scores[name].sum()) for name in ("flagged", "set_apart", "out_of_scope")
        }
        description = {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            "written": datetime.now(UTC).isoformat(timespec="milliseconds"),
            **info,
            "counts": {**info.get("counts", {}), **counts},
            "skipped_by_reason": dict(skipped["reason"].value_counts(sort=True).head(50).rows()),
            "cuts": cuts.texts() if cuts else [],
            "store": store.root.name,
        }
        replaces_another = not self._is_published()
        with ExitStack() as files:  # nothing is renamed until all is written, and run.json last

            def scratch(name: str) -> Path:
                return files.enter_context(replacing(self.folder / name))

            scratch("run.json").write_text(json.dumps(description, indent=2, default=str) + "\n")
            scores.write_parquet(scratch("scores.parquet"))
            explanations.write_parquet(scratch("explanations.parquet"))
            write_spreadsheet(skipped, scratch("skipped.csv"))
            sheet = candidate_sheet(candidates, explanations, features)
            write_spreadsheet(sheet, scratch("candidates.csv"))
        if replaces_another:
            (self.folder / "report.html").unlink(missing_ok=True)
        for other in store.root.parent.glob("*/"):
            if other != store.root:
                shutil.rmtree(other, ignore_errors=True)
        return open_run(self.folder)

    def _merged(self, table: str, schema: pl.Schema, owners: pl.DataFrame) -> pl.LazyFrame:
        pieces = [schema.to_frame(eager=False), *self.store.pieces(table, owners)]
        return pl.concat(pieces, how="diagonal_relaxed")

    def _is_published(self) -> bool:
        try:
            return open_run(self.folder).store.root == self.store.root
        except OddlightError:
            return False
