"""The labelled objects that an evaluation uses, and why it leaves out the others."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.execution.loading import LoadedInput
from oddlight.execution.measuring import require_measured
from oddlight.execution.training import match_labels
from oddlight.extraction import model_columns
from oddlight.extraction.registry import look_up
from oddlight.model import branches_of
from oddlight.model.fitting import MAX_CLASSES, MIN_CLASS_SIZE
from oddlight.papers.evaluation import published as authors

_NAMED = 20  # classes in a note


@dataclass(frozen=True)
class LabelledSample:
    """Objects in id order.

    Attributes
    ----------
    table
        `object_id` and the detectors' inputs.
    labels
        `object_id`, `label`, and `branch` if the user gave one.
    skipped
        `object_id` and `reason`, for every other object of the input.
    """

    table: pl.DataFrame
    labels: pl.DataFrame
    skipped: pl.DataFrame
    notes: list[str]


def labelled_sample(
    loaded: LoadedInput, labels: pl.DataFrame, feature_set: str, *, published: bool
) -> LabelledSample:
    """Measure the labelled objects. With `published`, make the paper's merges and cuts."""
    labels = match_labels(labels, loaded.parts)
    table, unmeasured = (part.collect() for part in loaded.measure(only=labels["object_id"]))
    require_measured(table.height, unmeasured.lazy(), "the labelled objects")
    everyone = loaded.parts.scan("objects").select("object_id").collect()
    unlabelled = everyone.join(labels, "object_id", how="anti")
    skipped = [unmeasured, unlabelled.with_columns(reason=pl.lit("has no label"))]
    labels = labels.join(table, "object_id", how="semi").sort("object_id")
    columns, notes = model_columns(table.columns, feature_set), list[str]()

    def leave_out(reasons: pl.Series) -> None:
        nonlocal labels
        skipped.append(labels.select("object_id", reason=reasons).drop_nulls())
        labels = labels.filter(reasons.is_null())

    if published:
        labels = authors.merge_classes(labels)
        curves = loaded.curves(labels["object_id"])
        facts = table if curves is None else _detection_counts(curves)
        joined = labels.join(facts, "object_id", maintain_order="left")
        reasons, notes = authors.failed_cuts(joined)
        leave_out(reasons)
        columns = [name for name in columns if look_up(name)]

    size = pl.len().over("label")
    if tiny := labels.filter(size < MIN_CLASS_SIZE)["label"].unique().sort().to_list():
        more = f" and {len(tiny) - _NAMED:,} more" * (len(tiny) > _NAMED)
        listed = ", ".join(tiny[:_NAMED]) + more
        notes.append(f"Left out, with under {MIN_CLASS_SIZE} usable objects: {listed}.")
        reason = pl.format("its class, {}, has only {} usable object(s)", "label", size)
        leave_out(labels.select(pl.when(size < MIN_CLASS_SIZE).then(reason)).to_series())
    require_measured(
        labels.height, pl.concat(skipped[2:] or skipped).lazy(), "the labelled objects"
    )
    if (n_classes := labels["label"].n_unique()) > MAX_CLASSES:
        raise OddlightError(
            f"the labels have {n_classes:,} classes, and at most {MAX_CLASSES} can be evaluated"
        )
    if "branch" not in labels.columns and set(labels["label"]) & set(authors.MERGED_CLASSES):
        branches = ", ".join(sorted(set(branches_of(labels).values())))
        notes.append(
            f"ALeRCE's subclasses count as classes here (branches: {branches}); "
            "--published merges them as the paper does."
        )

    table = table.join(labels, "object_id", how="semi").sort("object_id")
    used = [name for name in columns if table[name].count()]
    return LabelledSample(
        table.select("object_id", *used), labels, pl.concat(skipped).sort("object_id"), notes
    )


def _detection_counts(curves: LightCurves) -> pl.DataFrame:
    """Each object's detections in g and r, under ALeRCE's names."""
    counts = np.diff(curves.photometry(bands=("g", "r")).offsets).reshape(-1, 2)
    return pl.DataFrame(counts, authors.COUNTS, orient="row").insert_column(0, curves.ids)
