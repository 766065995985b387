"""From a model and some objects to a written part of a run: a partition's, or a stream's batch."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from oddlight.curves import LightCurves
from oddlight.execution.measuring import Measuring, SideTable
from oddlight.execution.partitions import Part
from oddlight.explain import Assessment, assess
from oddlight.extraction import Extraction
from oddlight.model import Model, load_model
from oddlight.runs import RunWriter

EXPLAIN_TOP = 50


def score_curves(
    writer: RunWriter,
    name: str,
    model: Model,
    curves: LightCurves,
    *,
    catalog: pl.DataFrame | None = None,
    threshold: float = 0.01,
    explain_top: int = EXPLAIN_TOP,
) -> Assessment | None:
    """Measure, assess and store `curves` as the part `name`. None if all were skipped."""
    assert model.recipe is not None
    measured = model.recipe.extract(curves, catalog=catalog)
    measured = Extraction(measured.table, pl.concat([curves.skipped, measured.skipped]))
    return score_features(
        writer, name, model, measured, curves,
        catalog=catalog, threshold=threshold, explain_top=explain_top,
    )  # fmt: skip


def score_features(
    writer: RunWriter,
    name: str,
    model: Model,
    measured: Extraction,
    curves: LightCurves | None,
    *,
    catalog: pl.DataFrame | None = None,
    threshold: float = 0.01,
    explain_top: int = EXPLAIN_TOP,
    probabilities: pl.DataFrame | None = None,
) -> Assessment | None:
    """As `score_curves`, for objects that are measured already."""
    assessment = None
    if measured.table.height:
        assessment = assess(
            model,
            measured.table,
            curves,
            catalog=catalog,
            threshold=threshold,
            explain_top=explain_top,
            probabilities=probabilities,
        )
    writer.write_part(
        name,
        assessment=assessment,
        features=measured.table,
        curves=curves,
        skipped=measured.skipped,
    )
    return assessment


@dataclass(frozen=True)
class PartScorer:
    """Scores any partition of a job. Workers get the model's path, and load it themselves."""

    writer: RunWriter
    model: Model | Path
    measuring: Measuring
    sample_stage: str | None  # where training left the features that it measured
    probabilities: SideTable | None
    threshold: float

    def __call__(self, part: Part) -> None:
        content = part.load()
        known = part.scan("features", self.sample_stage).collect() if self.sample_stage else None
        score_features(
            self.writer,
            part.name,
            load_model(self.model) if isinstance(self.model, Path) else self.model,
            self.measuring.extract(part, content, known),
            content if isinstance(content, LightCurves) else None,
            catalog=self.measuring.catalog_for(part),
            threshold=self.threshold,
            probabilities=self.probabilities.rows_for(part) if self.probabilities else None,
        )
