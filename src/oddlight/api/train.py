"""`oddlight train`: fit a model and save it as one file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from oddlight import io
from oddlight.curves import PhotometryKind
from oddlight.errors import OddlightError
from oddlight.execution.measuring import Measuring, check_recipe_options, choose_recipe
from oddlight.execution.session import partitioned, refuse_overwriting
from oddlight.execution.training import Training
from oddlight.model import Model


@dataclass(frozen=True, repr=False)
class TrainedModel(Model):
    """A `Model`, with an account of the input that it came from. The file holds the model alone.

    Attributes
    ----------
    objects
        How many objects were read.
    skipped
        `object_id` and `reason` of the objects that had no usable point, or were chosen for
        training and could not be measured.
    dropped
        The number of rows left out, by reason.
    unread
        The cause for each file that could not be read.
    """

    objects: int = field(kw_only=True)
    skipped: pl.DataFrame = field(kw_only=True)
    dropped: dict[str, int] = field(kw_only=True)
    unread: dict[str, str] = field(kw_only=True)


def _model_fields(model: Model) -> dict[str, Any]:
    return {name: getattr(model, name) for name in Model.__dataclass_fields__}


def train(
    inputs: Any,
    output: str | Path | None = None,
    *,
    labels: Any = None,
    feature_set: str = "default",
    detector: str = "default",
    catalog: Any = None,
    columns: Mapping[str, str] | None = None,
    photometry: PhotometryKind | None = None,
    period_range: tuple[float, float] | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
) -> TrainedModel:
    """Learn what is normal, from light curves or a feature table.

    Large input is sampled, and only the sample is measured.

    Parameters
    ----------
    output
        Where to save the model.
    labels
        A path or table with an id column and `label`. Only labelled objects are learned from.
    detector
        "default", "alerce", "iforest", "ocsvm", "ae", "vae", "deep-svdd", "mcdsvdd" or "agn-ae".
    seed
        The seed of every random draw.
    inputs, feature_set, catalog, columns, photometry, period_range, threads, scheduler
        As in `oddlight.features`.

    Examples
    --------
    >>> from oddlight.simulate import simulate
    >>> survey = simulate(40, mix={"SNIa": 1, "SNII": 1})
    >>> train(survey.detections, labels=survey.labels).classes
    ['SNII', 'SNIa']
    """
    check_recipe_options(feature_set, photometry, period_range)
    path = None if output is None else Path(output)
    if path is not None and path.is_dir():
        raise OddlightError(f"{path}: it is a folder; name a file")
    refuse_overwriting(path, labels, catalog)
    training = Training.checked(labels, feature_set, detector, seed, photometry)
    extra = None if catalog is None else io.read_catalog(catalog)
    with partitioned(inputs, path, columns=columns, threads=threads, scheduler=scheduler) as parts:
        recipe = choose_recipe(parts, feature_set, photometry, period_range)
        measuring = Measuring.of(parts, recipe, extra)
        model = training.fit(parts, measuring)
        if path is not None:
            model.save(path)
        unusable = parts.scan("skipped")
        unmeasured = parts.scan("skipped", training.sample_stage(measuring))
        return TrainedModel(
            **_model_fields(model),
            objects=parts.census["objects"] + unusable.select(pl.len()).collect().item(),
            skipped=pl.concat([unusable, unmeasured]).sort("object_id").collect(),
            dropped=parts.dropped,
            unread=parts.unread,
        )
