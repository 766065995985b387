"""`oddlight find`, the main job: `train`, unless a model is given, and then score everything."""

import atexit
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl

from oddlight import io, progress
from oddlight.curves import PhotometryKind
from oddlight.errors import OddlightError
from oddlight.execution.measuring import (
    Measuring,
    SideTable,
    check_recipe_options,
    choose_recipe,
    refuse_curve_options,
)
from oddlight.execution.partitions import Partitions
from oddlight.execution.scoring import EXPLAIN_TOP, PartScorer
from oddlight.execution.session import is_refusal, partitioned, refuse_overwriting
from oddlight.execution.tables import require_measured
from oddlight.execution.training import Training
from oddlight.execution.workspace import MemoryWorkspace, digest, stamp
from oddlight.model import Model, load_model
from oddlight.papers.results import refuse_other_results
from oddlight.runs import Cuts, Run, RunWriter

_INPUTS_LISTED = 100


def find(
    inputs: Any,
    output: str | Path | None = None,
    *,
    labels: Any = None,
    model: Model | str | Path | None = None,
    feature_set: str | None = None,
    detector: str | None = None,
    catalog: Any = None,
    probabilities: Any = None,
    threshold: float = 0.01,
    where: str | Iterable[str] | None = None,
    columns: Mapping[str, str] | None = None,
    photometry: PhotometryKind | None = None,
    period_range: tuple[float, float] | None = None,
    report: bool = True,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    notes: Mapping[str, Any] | None = None,
) -> Run:
    """Rank light curves, or the rows of a feature table, from the strangest down.

    With neither `labels` nor `model`, what is normal is learned from the input itself.

    Parameters
    ----------
    output
        The run folder. The default is a temporary one, which lasts as long as Python runs.
    model
        A `Model`, a model file, or the name of a bundled model. It brings its own features and
        detector; options that contradict it are refused.
    probabilities
        A path or table with a column for each of the model's classes, such as ALeRCE's, to use
        in place of the model's own classifier.
    threshold
        The p-value below which an object is flagged.
    where
        Cuts on the candidate list, such as "n_points >= 20" or "0.2 < period < 1".
    report
        Whether to write `report.html`.
    notes
        Further entries for `run.json`.
    labels, detector, seed
        As in `oddlight.train`.
    inputs, feature_set, catalog, columns, photometry, period_range, threads, scheduler
        As in `oddlight.features`.

    Returns
    -------
    Run
        With `scores` in order of rank, `explanations`, `skipped`, `info` and `report_path`.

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
    check_recipe_options(feature_set or "default", photometry, period_range)
    cuts = Cuts.parse(where)
    source: Training | Model
    if model is None:
        source = Training.checked(
            labels, feature_set or "default", detector or "default", seed, photometry
        )
        if probabilities is not None and labels is None:
            raise OddlightError("--probabilities needs classes: give --labels or a --model")
    else:
        source = model if isinstance(model, Model) else load_model(model)
        _refuse_contradictions(source, labels, feature_set, detector, photometry, period_range)
    extra = None if catalog is None else io.read_catalog(catalog)
    supplied = None if probabilities is None else io.read_catalog(probabilities)
    folder = _run_folder(output, scheduler)
    for name in ("scores.parquet", "candidates.csv"):
        refuse_overwriting(folder / name, labels, catalog, probabilities)
    options = {
        "labels": _name(labels),
        "model": _name(model),
        "feature_set": source.feature_set,
        "detector": source.detector,
        "catalog": _name(catalog),
        "probabilities": _name(probabilities),
        "threshold": threshold,
        "columns": dict(columns or {}),
        "seed": source.seed,
    }

    with partitioned(
        inputs, folder, is_run=True, columns=columns, threads=threads, scheduler=scheduler
    ) as parts:
        if isinstance(source, Training):
            recipe = choose_recipe(parts, source.feature_set, photometry, period_range)
            measuring = Measuring.of(parts, recipe, extra)
            origin = digest(source.sample_stage(measuring), options, photometry)
        else:
            if parts.of_features:
                refuse_curve_options(parts, photometry, period_range)
            measuring = Measuring.of(parts, source.recipe, extra)
            _check_input(source, parts, measuring)
            origin = digest(uuid4() if isinstance(model, Model) else _model_stamp(model))
        if cuts:
            cuts.condition(measuring.column_names(parts.parts[0]))
        routes = None if supplied is None else SideTable.share(supplied, parts, "probabilities")
        writer = _writer(folder, parts, digest(origin, measuring.key, routes, threshold))
        try:
            used = _score(parts, writer, source, measuring, routes, threshold)
            info = _describe(inputs, options, parts, used) | dict(notes or {})
            explained = pl.col("flagged") | (pl.col("rank") <= EXPLAIN_TOP)
            with progress.task("Ranking"):
                run = writer.publish(info, cuts=cuts, explained=explained)
        except BaseException as error:
            if is_refusal(error) or isinstance(parts.workspace, MemoryWorkspace):
                writer.discard()
            raise
        if report:
            from oddlight.report import write_report

            with progress.task("Writing the report"):
                write_report(run)
    return run


def _refuse_contradictions(
    model: Model,
    labels: Any,
    feature_set: str | None,
    detector: str | None,
    photometry: str | None,
    period_range: tuple[float, float] | None,
) -> None:
    if labels is not None:
        raise OddlightError("--labels trains a new model, so it cannot go with --model")
    choices: list[tuple[str, object, object]] = [
        ("--set", feature_set, model.feature_set),
        ("--detector", detector, model.detector),
    ]
    if model.recipe is not None:
        choices += [
            ("--photometry", photometry, model.recipe.photometry),
            ("--period-range", period_range and tuple(period_range), model.recipe.period_range),
        ]
    for option, asked, fixed in choices:
        if asked is not None and asked != fixed:
            raise OddlightError(
                f"{option} {asked} contradicts --model, which was trained with {fixed or 'none'}"
            )


def _check_input(model: Model, parts: Partitions, measuring: Measuring) -> None:
    """Refuse what the model cannot score, before anything is measured."""
    if parts.of_features:
        return  # the model names the columns that it misses
    try:
        model.check_census(parts.census)
    except OddlightError as error:
        raise OddlightError(f"{parts.name}: {error}") from error
    assert model.recipe is not None
    if set(model.columns) <= set(model.recipe.columns):
        return
    if absent := sorted(set(model.columns).difference(measuring.column_names(parts.parts[0]))):
        raise OddlightError(f"the model needs a --catalog with {', '.join(absent)}")


def _model_stamp(model: Any) -> object:
    return stamp(Path(model)) or str(model)


def _run_folder(output: str | Path | None, scheduler: str | None) -> Path:
    if output is None:
        if scheduler not in (None, "local"):
            raise OddlightError("work on a cluster needs an output that every worker can reach")
        output = tempfile.mkdtemp(prefix="oddlight-run-")
        atexit.register(shutil.rmtree, output, ignore_errors=True)
    refuse_other_results(Path(output), "run.json")
    return RunWriter(output).folder


def _writer(folder: Path, parts: Partitions, settings: str) -> RunWriter:
    """The writer of an interrupted job with these settings, or else a new one."""
    step = f"run-{settings}"
    if not parts.workspace.is_finished(step):
        parts.workspace.finish(step, {"key": uuid4().hex[:12]})
    return RunWriter(folder, key=parts.workspace.facts(step)["key"])


def _score(
    parts: Partitions,
    writer: RunWriter,
    source: Training | Model,
    measuring: Measuring,
    probabilities: SideTable | None,
    threshold: float,
) -> Model:
    path = writer.store.model_path
    if path.exists():
        model = load_model(path)
    else:
        model = source.fit(parts, measuring) if isinstance(source, Training) else source
        writer.save_model(model)
    scorer = PartScorer(
        writer,
        model if parts.workers.client is None else path,
        measuring,
        source.sample_stage(measuring) if isinstance(source, Training) else None,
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
        "partitions": len(parts.parts),
        "dropped": parts.dropped,
        "unread": parts.unread,
    }
