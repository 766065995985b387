"""From a model and some objects to a written part of a run: a partition's, or a stream's batch."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from oddlight.context.catalog import carry_columns, unused_columns
from oddlight.context.coordinates import positions
from oddlight.context.known import MATCH_SCHEMA
from oddlight.context.known_types import unlike_type
from oddlight.context.latest import LATEST, latest_state
from oddlight.curves import LightCurves
from oddlight.execution.measuring import Measurer, SideTable
from oddlight.execution.partitions import Part
from oddlight.explain import Assessment, assess
from oddlight.extraction import Extraction
from oddlight.fields import FIELDS
from oddlight.model import Model, load_model
from oddlight.runs import RunWriter
from oddlight.runs.writer import SCORES
from oddlight.vetting import believable_periods

_ADDED_LATER = ("rank", "label", "class_rank", "like", "n_like", *MATCH_SCHEMA, "unlike_type")

log = logging.getLogger("oddlight")


def check_catalog(catalog: pl.DataFrame | None, model: Model) -> None:
    """Name the catalogue's numeric columns that have no part in the model's scores."""
    rest_frame = model.recipe is not None and bool(model.recipe.rest_frame)
    if catalog is not None and (
        unused := unused_columns(catalog, model.columns, rest_frame=rest_frame)
    ):
        log.warning(
            "The model does not use these columns of the catalogue, which are only carried into "
            f"the scores: {', '.join(unused)}."
        )


def scores_schema(
    objects: pl.LazyFrame,
    catalog: pl.DataFrame | None,
    labels: pl.DataFrame | None = None,
    *,
    matched: bool = False,
) -> pl.Schema:
    """The columns that the scores of these objects will have, so that cuts are checked early."""
    fields = {name: kind for name, kind in objects.collect_schema().items() if name in FIELDS}
    label = {} if labels is None else {"label": pl.String}
    empty = pl.DataFrame(schema={**SCORES, **LATEST, **fields, **label, "rank": pl.Int64})
    if matched:
        empty = empty.hstack(MATCH_SCHEMA.to_frame())
    if matched or "broker_type" in fields:
        empty = empty.with_columns(unlike_type=pl.Series(dtype=pl.String))
    return carry_columns(empty, catalog, reserved=_ADDED_LATER).schema


def _with_context(
    scores: pl.DataFrame, model: Model, curves: LightCurves | None, catalog: pl.DataFrame | None
) -> pl.DataFrame:
    """Add each object's latest state, the input's own fields, and the catalogue's columns."""
    if curves is not None and model.recipe is not None:
        fields = [name for name in FIELDS if name in curves.objects.columns]
        scores = scores.drop(fields, strict=False)
        latest = latest_state(curves, model.recipe.photometry)
        for columns in (curves.objects.select("object_id", *fields), latest):
            scores = scores.join(columns, "object_id", "left", maintain_order="left")
    return carry_columns(scores, catalog, reserved=_ADDED_LATER)


def score_curves(
    writer: RunWriter,
    name: str,
    model: Model,
    curves: LightCurves,
    *,
    catalog: pl.DataFrame | None = None,
    threshold: float = 0.01,
) -> Assessment | None:
    """Measure, assess and store `curves` as the part `name`. None if all were skipped."""
    assert model.recipe is not None
    measured = model.recipe.extract(curves, catalog=catalog)
    measured = Extraction(measured.table, pl.concat([curves.skipped, measured.skipped]))
    return score_features(
        writer, name, model, measured, curves, catalog=catalog, threshold=threshold
    )


def score_features(
    writer: RunWriter,
    name: str,
    model: Model,
    measured: Extraction,
    curves: LightCurves | None,
    *,
    catalog: pl.DataFrame | None = None,
    threshold: float = 0.01,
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
            explain_top=0,  # the top of the whole run is explained when it is published
            probabilities=probabilities,
        )
        scores = assessment.scores
        if curves is None and (placed := positions(measured.table)) is not None:
            scores = scores.with_columns(placed)
        scores = _with_context(scores, model, curves, catalog)
        if "broker_type" in scores.columns:
            scores = scores.with_columns(
                unlike_type(scores, curves, believable_periods(measured.table))
            )
        assessment = replace(assessment, scores=scores)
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
    measurer: Measurer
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
            self.measurer.extract(part, content, known),
            content if isinstance(content, LightCurves) else None,
            catalog=self.measurer.catalog_for(part),
            threshold=self.threshold,
            probabilities=self.probabilities.rows_for(part) if self.probabilities else None,
        )
