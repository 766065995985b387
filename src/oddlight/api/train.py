"""`oddlight train`: fit a model and save it as one file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from oddlight.errors import OddlightError
from oddlight.execution.loading import load
from oddlight.execution.options import OptionKeywords, Options, takes_options
from oddlight.execution.scoring import check_catalog
from oddlight.execution.training import Training
from oddlight.model import Model

_ZIP_NAME_AT = 30  # bytes into a zip archive, where the name of its first member starts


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


@takes_options
def train(
    inputs: Any,
    output: str | Path | None = None,
    *,
    labels: Any = None,
    detector: Any = "default",
    seed: int = 0,
    **options: Unpack[OptionKeywords],
) -> TrainedModel:
    """Learn what is normal, from light curves or a feature table.

    Large input is sampled, and only the sample is measured.

    Parameters
    ----------
    inputs : path, table, LightCurves or list of these
        Files, folders or globs, or pandas, Polars, Arrow or Astropy tables.
    output : path, optional
        Where to save the model. Only an earlier model is replaced.
    labels : path or table, optional
        An id column and `label`. Only labelled objects are learned from.
    detector : str or estimator, default "default"
        One of `oddlight.detectors.DETECTOR_NAMES`, or a scikit-learn or PyOD estimator. A model
        with another library's estimator cannot be saved.
    seed : int, default 0
        The seed of every random draw.
    **options
        The fields of `oddlight.Options`.

    Returns
    -------
    TrainedModel

    Raises
    ------
    OddlightError
        If there are too few usable objects, or `output` is an input or some other file.

    Examples
    --------
    >>> from oddlight.simulate import simulate
    >>> survey = simulate(40, mix={"SNIa": 1, "SNII": 1})
    >>> train(survey.detections, labels=survey.labels).classes
    ['SNII', 'SNIa']
    """
    training = Training.checked(labels, detector, seed, Options(**options))
    path = None if output is None else Path(output)
    if path is not None and path.is_dir():
        raise OddlightError(f"{path}: it is a folder; name a file")
    if path is not None and not training.kind.storable:
        raise OddlightError(f"{path}: {training.detector} cannot be saved without a pickle")
    with load(inputs, training.options, path, reads=[labels], replaces=_is_model) as loaded:
        parts = loaded.parts
        model = training.fit(parts, loaded.measurer)
        check_catalog(loaded.catalog, model)
        if path is not None:
            model.save(path)
        unusable = parts.scan("skipped")
        unmeasured = parts.scan("skipped", training.sample_stage(loaded.measurer))
        return TrainedModel(
            **{name: getattr(model, name) for name in Model.__dataclass_fields__},
            objects=parts.census["objects"] + unusable.select(pl.len()).collect().item(),
            skipped=pl.concat([unusable, unmeasured]).sort("object_id").collect(),
            dropped=parts.dropped,
            unread=parts.unread,
        )


def _is_model(path: Path) -> bool:
    """A model cut short by a full disk counts, so that it can be trained again."""
    with path.open("rb") as file:
        return file.read(64)[_ZIP_NAME_AT:].startswith((b"arrays/", b"manifest.json"))
