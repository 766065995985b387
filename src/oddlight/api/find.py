"""`oddlight find`, the main job: `train`, unless a model is given, and then score everything."""

import atexit
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Unpack
from uuid import uuid4

import polars as pl

from oddlight import io, progress
from oddlight.context.known import KnownObjects
from oddlight.detectors.registry import detector_kind
from oddlight.errors import OddlightError
from oddlight.execution.claims import is_refusal
from oddlight.execution.loading import LoadedInput, load
from oddlight.execution.measuring import SideTable, require_measured
from oddlight.execution.options import OptionKeywords, Options, refuse_contradiction, takes_options
from oddlight.execution.partitions import Partitions
from oddlight.execution.scoring import PartScorer, check_catalog, scores_schema
from oddlight.execution.training import Training
from oddlight.execution.workspace import MemoryWorkspace, digest, stamp
from oddlight.explain import explained, reasons
from oddlight.model import Model, load_model
from oddlight.outputs import RUN_FILES
from oddlight.runs import Cuts, Run, RunWriter

_INPUTS_LISTED = 100


@takes_options
def find(
    inputs: Any,
    output: str | Path | None = None,
    *,
    labels: Any = None,
    model: Model | str | Path | None = None,
    detector: Any = None,
    probabilities: Any = None,
    known: Any = None,
    radius: float | None = None,
    threshold: float = 0.01,
    where: str | Iterable[str] | None = None,
    report: bool = True,
    seed: int = 0,
    notes: Mapping[str, Any] | None = None,
    **options: Unpack[OptionKeywords],
) -> Run:
    """Rank light curves, or the rows of a feature table, from the strangest down.

    With neither `labels` nor `model`, what is normal is learned from the input itself.

    Parameters
    ----------
    inputs : path, table, LightCurves or list of these
        Files, folders or globs, or pandas, Polars, Arrow or Astropy tables.
    output : path, optional
        The run folder. The default is a temporary one, which lasts as long as Python runs.
    labels : path or table, optional
        An id column and `label`. Only labelled objects are learned from.
    model : Model, path or str, optional
        A model, its file, or the name of a bundled one: "ztf" or "ztf-transients". It brings its
        own features and detector; options that contradict it are refused.
    detector : str or estimator, optional
        One of `oddlight.detectors.DETECTOR_NAMES`, or a scikit-learn or PyOD estimator.
    probabilities : path or table, optional
        A column for each of the model's classes, such as ALeRCE's, to use in place of the model's
        own classifier.
    known : path, table, str or list of these, optional
        Tables of known objects with coordinates, to match by position. "simbad" and
        "vizier:TABLE" send the candidates' positions to the CDS XMatch service.
    radius : float, optional
        The largest separation of a match, in arcseconds. The default is 2.
    threshold : float, default 0.01
        The p-value below which an object is flagged.
    where : str or list of str, optional
        Cuts on the candidate list, such as "0.2 < period < 1" or "branch = Transient".
    report : bool, default True
        Whether to write `report.html`.
    seed : int, default 0
        The seed of every random draw.
    notes : mapping, optional
        Further entries for `run.json`.
    **options
        The fields of `oddlight.Options`.

    Returns
    -------
    Run
        With `scores` in order of rank, `explanations`, `skipped`, `info` and `report_path`.

    Raises
    ------
    OddlightError
        If no object can be scored, an option cannot be used, or writing to `output` would destroy
        an input or a file that oddlight did not write.

    Examples
    --------
    >>> from oddlight.simulate import simulate
    >>> survey = simulate(60, mix={"SNIa": 1}, planted={"TDE": 1})
    >>> run = find(survey.detections, report=False)
    >>> run.scores.join(survey.truth, "object_id").filter(rank=1)["label"].item()
    'TDE'
    """
    if not 0 <= threshold <= 1:
        raise OddlightError(f"the threshold is a p-value from 0 to 1, not {threshold}")
    shared, cuts = Options(**options), Cuts.parse(where)
    source = _model_source(model, labels, detector, seed, shared)
    if probabilities is not None and labels is None and model is None:
        raise OddlightError("--probabilities needs classes: give --labels or a --model")
    supplied = None if probabilities is None else io.read_catalog(probabilities)
    tables = KnownObjects.given(known, radius)
    folder = RunWriter(_run_folder(output, shared.scheduler)).results
    described = {
        "labels": _name(labels),
        "model": _name(model),
        "feature_set": source.feature_set,
        "detector": source.detector,
        "catalog": _name(shared.catalog),
        "probabilities": _name(probabilities),
        "known": tables and tables.names,
        "radius": tables and tables.radius,
        "threshold": threshold,
        "columns": dict(shared.columns or {}),
        "seed": source.seed,
    }
    trained = source if isinstance(source, Model) else None
    reads = (labels, probabilities, model, known)

    with load(inputs, shared, folder, writes=RUN_FILES, reads=reads, model=trained) as loaded:
        parts, measurer = loaded.parts, loaded.measurer
        if tables is not None:
            tables.require_positions(parts.scan("objects"), loaded.catalog)
        labelled = None
        if isinstance(source, Training):
            labelled = source.labels_of(parts)
            origin = digest(source.sample_stage(measurer), described, shared.photometry)
        else:
            _check_columns(source, loaded)
            origin = digest(isinstance(model, Model) or stamp(Path(str(model))) or model)
        if isinstance(model, Model) or not isinstance(detector, str | None):
            origin = uuid4().hex  # nothing tells whether an object in memory is the same as before
        if cuts:
            schema = scores_schema(
                parts.scan("objects"), loaded.catalog, labelled, matched=bool(tables)
            )
            cuts.conditions(schema, measurer.column_names(parts.parts[0]))
        routes = None if supplied is None else SideTable.share(supplied, parts, "probabilities")
        writer = _writer(folder.path, parts, digest(origin, measurer.key, routes, threshold))
        try:
            used = _score(loaded, writer, source, routes, threshold)
            info = _describe(inputs, described, parts, used) | dict(notes or {})
            with progress.task("Ranking"):
                run = writer.publish(
                    info,
                    cuts=cuts,
                    explained=explained(threshold),
                    labels=labelled,
                    model=used,
                    known=tables,
                    explain=partial(reasons, used, probabilities=supplied),
                )
        except BaseException as error:
            if is_refusal(error) or isinstance(parts.workspace, MemoryWorkspace):
                writer.discard()
            raise
        if report:
            from oddlight.report import write_report

            with progress.task("Writing the report"):
                write_report(run)
    return run


def _model_source(
    model: Model | str | Path | None, labels: Any, detector: Any, seed: int, options: Options
) -> Training | Model:
    if model is None:
        return Training.checked(labels, "default" if detector is None else detector, seed, options)
    trained = model if isinstance(model, Model) else load_model(model)
    if labels is not None:
        raise OddlightError("--labels trains a new model, so it cannot go with --model")
    asked = None if detector is None else detector_kind(detector).name
    refuse_contradiction("detector", asked, trained.detector)
    return options.applied_to(trained)


def _check_columns(model: Model, loaded: LoadedInput) -> None:
    """Refuse light curves without the catalogue that the model needs, before any is measured."""
    if loaded.recipe is None or set(model.columns) <= set(loaded.recipe.columns):
        return
    given = loaded.measurer.column_names(loaded.parts.parts[0])
    if absent := sorted(set(model.columns).difference(given)):
        raise OddlightError(f"the model needs a --catalog with {', '.join(absent)}")


def _run_folder(output: str | Path | None, scheduler: str | None) -> str | Path:
    if output is not None:
        return output
    if scheduler not in (None, "local"):
        raise OddlightError("work on a cluster needs an output that every worker can reach")
    temporary = tempfile.mkdtemp(prefix="oddlight-run-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return temporary


def _writer(folder: Path, parts: Partitions, settings: str) -> RunWriter:
    """The writer of an interrupted job with these settings, or else a new one."""
    step = f"run-{settings}"
    if not parts.workspace.is_finished(step):
        parts.workspace.finish(step, {"key": uuid4().hex[:12]})
    return RunWriter(folder, key=parts.workspace.facts(step)["key"])


def _score(
    loaded: LoadedInput,
    writer: RunWriter,
    source: Training | Model,
    probabilities: SideTable | None,
    threshold: float,
) -> Model:
    parts, measurer, path = loaded.parts, loaded.measurer, writer.store.model_path
    if path.exists() and isinstance(source, Training):
        model = load_model(path)
    else:
        model = source.fit(parts, measurer) if isinstance(source, Training) else source
        writer.save_model(model)
    check_catalog(loaded.catalog, model)
    scorer = PartScorer(
        writer,
        path if parts.workers.client is not None and model.is_storable else model,
        measurer,
        source.sample_stage(measurer) if isinstance(source, Training) else None,
        probabilities,
        threshold,
    )
    parts.each("Scoring", scorer, lambda part: writer.has_part(part.name))
    scores, skipped = (
        pl.concat([writer.store.scan(table, part.name).select(column) for part in parts.parts])
        for table, column in (("scores", "object_id"), ("skipped", "reason"))
    )
    require_measured(scores.head(1).collect().height, skipped, parts.name)
    return model


def _name(given: Any) -> str | None:
    if given is None or isinstance(given, str | Path):
        return None if given is None else str(given)
    return f"a {type(given).__name__} in memory"


def _describe(
    inputs: Any, options: dict[str, Any], parts: Partitions, model: Model
) -> dict[str, Any]:
    names = [_name(each) for each in (inputs if isinstance(inputs, list | tuple) else [inputs])]
    if len(names) > _INPUTS_LISTED:
        names[_INPUTS_LISTED:] = [f"and {len(names) - _INPUTS_LISTED:,} more"]
    recipe = None if parts.of_features else model.recipe
    if recipe is not None:
        options = options | {"photometry": recipe.photometry, "period_range": recipe.period_range}
    return {
        "inputs": names,
        "options": options,
        "bands": recipe and recipe.bands,
        "unused_bands": recipe.unused_bands(parts.census) if recipe else {},
        "partitions": len(parts.parts),
        "dropped": parts.dropped,
        "unread": parts.unread,
    }
