"""Fitting a model on partitions: choose the bounded sample first, and measure only that."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import polars as pl

from oddlight import io
from oddlight.curves import LightCurves
from oddlight.detectors.registry import DetectorKind, detector_kind
from oddlight.errors import OddlightError
from oddlight.execution.measuring import (
    Measurer,
    measure,
    require_measured,
    select,
    with_merged_ids,
)
from oddlight.execution.options import Options
from oddlight.execution.partitions import Part, Partitions
from oddlight.execution.workspace import digest
from oddlight.model import (
    MAX_TRAINING_OBJECTS,
    MIN_TRAINING_OBJECTS,
    Model,
    fit_model,
    training_sample,
)
from oddlight.model.views import MAX_VIEWED_OBJECTS, earlier_views


@dataclass(frozen=True)
class Training:
    """What a model is to learn from, and how."""

    labels: pl.DataFrame | None
    kind: DetectorKind
    seed: int
    options: Options
    _matched: list[pl.DataFrame] = field(default_factory=list)  # once, as matching warns

    @classmethod
    def checked(cls, labels: Any, detector: Any, seed: int, options: Options) -> Self:
        """Read the labels and refuse bad options, before the input is read."""
        kind = detector_kind(detector)
        if not 0 <= seed < 2**31:
            raise OddlightError(f"the seed must be from 0 to {2**31 - 1}, not {seed}")
        return cls(None if labels is None else io.read_labels(labels), kind, seed, options)

    @property
    def detector(self) -> str:
        return self.kind.name

    @property
    def feature_set(self) -> str:
        return self.options.feature_set or "default"

    def labels_of(self, partitions: Partitions) -> pl.DataFrame | None:
        """The labels of the input's objects, under the ids that the input gives them."""
        if self.labels is not None and not self._matched:
            self._matched.append(match_labels(self.labels, partitions))
        return self._matched[0] if self._matched else None

    def sample_stage(self, measurer: Measurer) -> str:
        """The stage under which `fit` leaves each part's share of the sample's features."""
        return f"sample-{digest(measurer.key, self.labels, self.seed, self.kind.classifies)}"

    def fit(self, partitions: Partitions, measurer: Measurer) -> Model:
        labels = self.labels_of(partitions)
        stage = self.sample_stage(measurer)
        chosen = self._choose(partitions, measurer, labels)
        viewed = self._viewed(chosen, measurer, labels)
        partitions.workspace.finish(f"{stage}-ids", {}, ids=chosen, viewed=viewed)
        partitions.run_stage("Measuring what to learn from", stage, partial(_sample, measurer))
        table = partitions.scan("features", stage).collect()
        if labels is None and not chosen.is_empty():
            require_measured(table.height, partitions.scan("skipped", stage), partitions.name)
        try:
            model = fit_model(
                table,
                labels=labels,
                detector=self.kind,
                feature_set=self.feature_set,
                recipe=measurer.recipe,
                seed=self.seed,
                views=partitions.scan("views", stage).collect() if viewed.height else None,
            )
        except OddlightError as error:
            why = ""
            skipped = partitions.scan("skipped", stage).collect()["reason"]
            if table.height < MIN_TRAINING_OBJECTS and len(skipped):
                reason, count = skipped.sort().value_counts(sort=True).row(0)
                why = f" ({count:,} skipped: {reason})"
            raise OddlightError(f"{partitions.name}: {error}{why}") from error
        return self._with_likely_photometry(model, partitions)

    def _viewed(
        self, chosen: pl.DataFrame, measurer: Measurer, labels: pl.DataFrame | None
    ) -> pl.DataFrame:
        """The ids that are also learned as they were when younger."""
        if measurer.recipe is None or not measurer.recipe.sparse or not self.kind.classifies:
            return chosen.clear()
        pool = chosen if labels is None else chosen.join(labels, "object_id")
        classes = pool.get_column("label", default=None)
        ids = training_sample(pool["object_id"], self.seed, labels=classes, size=MAX_VIEWED_OBJECTS)
        return ids.to_frame()

    def _with_likely_photometry(self, model: Model, partitions: Partitions) -> Model:
        """A plain table of transients holds difference magnitudes, though it does not say so.

        Its features are the same either way. The kind decides what the model takes from alerts.
        """
        unstated = partitions.census["unstated"] == partitions.census["objects"]
        open_choice = unstated and self.options.photometry is None and self.feature_set != "alerce"
        if model.recipe is None or not open_choice or not all(model.scope.short_lived):
            return model
        return replace(model, recipe=replace(model.recipe, photometry="difference"))

    def _choose(
        self, partitions: Partitions, measurer: Measurer, labels: pl.DataFrame | None
    ) -> pl.DataFrame:
        """The sample's ids: the same however the input is partitioned."""
        offered = partitions.census["objects"] if labels is None else labels.height
        if offered > MAX_TRAINING_OBJECTS and measurer.recipe is not None:
            # Most objects of an alert archive are too sparse; they must not take the places.
            stage = f"measurable-{measurer.key}"
            partitions.run_stage("Choosing a sample", stage, partial(_measurable, measurer))
            batches = (part.scan("ids", stage).collect() for part in partitions.parts)
        else:
            batches = (part.ids() for part in partitions.parts)
        sample = pl.DataFrame(schema={"object_id": pl.String})
        for ids in batches:
            pool = pl.concat([sample, ids])
            if labels is not None:
                pool = pool.join(labels, "object_id")
            classes = pool.get_column("label", default=None)
            sample = training_sample(pool["object_id"], self.seed, labels=classes).to_frame()
        return sample


def match_labels(labels: pl.DataFrame, partitions: Partitions) -> pl.DataFrame:
    """The labels that name an object of the input. Refused if none does."""
    labels = io.read_labels(with_merged_ids(labels, partitions))
    ids = pl.concat(partitions.scan(table).select("object_id") for table in ("objects", "skipped"))
    labelled = ids.join(labels.lazy(), "object_id", "semi")
    # One id of any kind, to show in the message if no label matches.
    return io.match_labels(labels, pl.concat([ids.head(1), labelled]).collect()["object_id"])


def _measurable(measurer: Measurer, stage: str, part: Part) -> None:
    curves = part.load()
    assert isinstance(curves, LightCurves)
    assert measurer.recipe is not None
    ids = curves.ids.filter(measurer.recipe.measurable(curves))
    part.workspace.finish(part.step(stage), {}, ids=ids.to_frame())


def _sample(measurer: Measurer, stage: str, part: Part) -> None:
    chosen = part.workspace.scan(f"{stage}-ids", "ids").collect()["object_id"]
    viewed = part.workspace.scan(f"{stage}-ids", "viewed").collect()["object_id"]
    content, catalog = select(part.load(), chosen), measurer.catalog_for(part)
    measured = measure(content, measurer.recipe, catalog)
    views = measured.table.clear()
    if isinstance(content, LightCurves) and measurer.recipe is not None and len(viewed):
        views = earlier_views(content.select(viewed), measurer.recipe, catalog=catalog)
    tables = {"features": measured.table, "skipped": measured.skipped, "views": views}
    part.workspace.finish(part.step(stage), {}, **tables)
