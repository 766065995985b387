"""Writing a run folder: parts first, then the files that people read."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from oddlight import __version__
from oddlight.context.known import KnownObjects
from oddlight.curves import LightCurves, among
from oddlight.errors import OddlightError
from oddlight.files import write_spreadsheet
from oddlight.outputs import REPORT, STORES, Kind, ResultFolder, is_our_page, written_files
from oddlight.runs.candidates import candidate_sheet, choose_candidates, group_look_alikes
from oddlight.runs.cuts import Cuts
from oddlight.runs.matches import with_matches
from oddlight.runs.reader import Run, open_run
from oddlight.runs.store import FORMAT_VERSION, TABLES, Store

if TYPE_CHECKING:
    from oddlight.explain import Assessment
    from oddlight.model import Model

_SKIPPED = pl.Schema({"object_id": pl.String, "reason": pl.String})
SCORES = pl.Schema(
    {"object_id": pl.String, "score": pl.Float64, "p_value": pl.Float64, "flagged": pl.Boolean}
    | {"branch": pl.String, "class": pl.String, "class_probability": pl.Float64}
    | dict.fromkeys(("concerns", "concern_codes"), pl.List(pl.String))
    | {"concern_mjds": pl.List(pl.List(pl.Float64))}
    | dict.fromkeys(("set_apart", "out_of_scope", "branch_agrees"), pl.Boolean)
)
_EXPLANATIONS = pl.Schema(
    {"object_id": pl.String, "feature": pl.String}
    | dict.fromkeys(("value", "typical", "contribution"), pl.Float64)
    | dict.fromkeys(("sentence", "headline"), pl.String)
    | dict.fromkeys(("mjd_start", "mjd_end"), pl.Float64)
)


class RunWriter:
    """Builds a run beside any earlier one, which stays whole until the first `publish`.

    Writers with the same `key` share their parts: that is how a job resumes. A writer can be
    sent to another process.
    """

    def __init__(self, folder: str | Path, *, key: str | None = None, kind: Kind = "run") -> None:
        self.folder = Path(folder).absolute()
        self.results = ResultFolder(Path(folder), kind)
        self.store = Store(self.folder / STORES / (key or uuid.uuid4().hex[:12]))
        self.scores_schema = SCORES  # the columns that the scores have even if no part does

    def save_model(self, model: "Model") -> None:
        self.store.create()
        model.save_for_review(self.store.model_path)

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
            "scores": SCORES.to_frame() if assessment is None else assessment.scores,
        }
        self.store.create()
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
            self.store.delete()
            with suppress(OSError):
                self.store.root.parent.rmdir()
                self.folder.rmdir()

    def publish(
        self,
        info: Mapping[str, Any],
        *,
        cuts: Cuts | None = None,
        explained: pl.Expr | None = None,
        labels: pl.DataFrame | None = None,
        model: "Model | None" = None,
        known: KnownObjects | None = None,
        explain: Callable[[pl.DataFrame, LightCurves | None], pl.DataFrame] | None = None,
    ) -> Run:
        """Merge the parts into the run's public files. May be called again as the run grows.

        `explained` picks, from the ranked scores, the objects whose explanations are kept.
        `labels` are the user's own, and `model` spares the run reading it back.
        `known` objects are matched here, so that only the candidates are looked up online.
        `explain(features, curves)` gives any reasons that those or the candidates lack.
        Memory holds the scores and explanations, never all the features or curves.
        """
        from oddlight.explain import ranked

        store, owners = self.store, self.store.owners()
        scores = ranked(self._merged("scores", self.scores_schema, owners).collect())
        if labels is not None:
            own = labels.select("object_id", "label")
            scores = scores.join(own, "object_id", "left", maintain_order="left")
        skipped = (
            self._merged("skipped", _SKIPPED, owners)
            .join(scores.lazy(), on="object_id", how="anti")
            .unique("object_id", keep="first")
            .sort("object_id")
            .collect()
        )

        def choose(rows: pl.DataFrame) -> pl.DataFrame:
            return choose_candidates(store.passing(rows, cuts or Cuts(), owners))

        if known is not None:
            scores = with_matches(scores, known, store, owners, choose)
            info = {**info, "known_failures": known.failures}
        candidates = choose(scores)
        features = store.gather("features", owners.filter(among(candidates["object_id"])))
        if model is None and store.model_path.exists():
            from oddlight.model import load_model

            model = load_model(store.model_path)
        candidates = group_look_alikes(candidates, features, model)
        kept = owners
        if explained is not None:
            kept = owners.filter(among(scores.filter(explained)["object_id"]))
        reasons = self._merged("explanations", _EXPLANATIONS, kept).collect()
        wanted = owners.filter(among(candidates["object_id"]))
        if explained is not None:
            wanted = pl.concat([wanted, kept]).unique("object_id", maintain_order=True)
        theirs = wanted.join(reasons, "object_id", "anti", maintain_order="left")
        if explain is not None and theirs.height:
            lacking = store.gather("features", theirs)
            points, objects = (store.gather(table, theirs) for table in ("points", "objects"))
            added = explain(lacking, LightCurves(points, objects) if objects.height else None)
            reasons = pl.concat([reasons, added], how="diagonal_relaxed")
        explanations = (
            reasons.lazy()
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
        replaces_another, earlier = not self._is_published(), written_files(self.folder)
        with replace(self.results, path=self.folder).publishing(description) as scratch:
            scores.write_parquet(scratch / "scores.parquet")
            explanations.write_parquet(scratch / "explanations.parquet")
            write_spreadsheet(skipped, scratch / "skipped.csv")
            sheet = candidate_sheet(candidates, explanations, features)
            write_spreadsheet(sheet, scratch / "candidates.csv")
        if replaces_another and is_our_page(self.folder / REPORT):
            (self.folder / REPORT).unlink()
        for other in earlier.intersection(store.root.parent.glob("*/")) - {store.root}:
            Store(other).delete()
        run = open_run(self.folder)
        if model is not None:
            run.model = model
        return run

    def _merged(self, table: str, schema: pl.Schema, owners: pl.DataFrame) -> pl.LazyFrame:
        pieces = [schema.to_frame(eager=False), *self.store.pieces(table, owners)]
        return pl.concat(pieces, how="diagonal_relaxed")

    def _is_published(self) -> bool:
        try:
            return open_run(self.folder).store.root == self.store.root
        except OddlightError:
            return False
