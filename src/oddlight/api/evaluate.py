"""`evaluate`: from inputs and labels to a folder of AUROCs."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from oddlight import io
from oddlight.detectors.registry import PAPER_DETECTORS, detector_kind
from oddlight.errors import OddlightError
from oddlight.execution.loading import load
from oddlight.execution.options import OptionKeywords, Options, takes_options
from oddlight.execution.workspace import FolderWorkspace, digest
from oddlight.outputs import REPORT, ResultFolder
from oddlight.papers.evaluation.protocol import TrialRunner, plan_trials
from oddlight.papers.evaluation.result import FILES, Evaluation, write_evaluation
from oddlight.papers.evaluation.sample import labelled_sample
from oddlight.papers.provenance import manifest

log = logging.getLogger("oddlight")


@takes_options
def evaluate(
    inputs: Any,
    output: str | Path | None = None,
    *,
    labels: Any,
    detectors: Any = None,
    folds: int = 5,
    published: bool = False,
    patience: int | None = None,
    report: bool = True,
    seed: int = 0,
    **options: Unpack[OptionKeywords],
) -> Evaluation:
    """Remove each class in turn, train on the rest of its branch, and see whether it stands out.

    This is the test of Pérez-Carrasco et al. (2023).

    Parameters
    ----------
    inputs : path, table, LightCurves or list of these
        Light curves or a feature table.
    output : path, optional
        A folder for the tables and the report. An interrupted call resumes from it.
    labels : path or table
        An id column, `label`, and optionally `branch`. Objects without a label take no part.
    detectors : str, estimator or list of these, optional
        Names, or scikit-learn or PyOD outlier detectors. By default, ours and the paper's six.
    folds : int, default 5
        The training part is cut into this many folds. Each fit leaves out one, on which the
        networks stop early.
    published : bool, default False
        Follow the authors' code for the paper's Table 1: its classes, cuts, 152 features and six
        detectors, scoring only the test fifth of the removed class.
    patience : int, optional
        Train the paper's networks in batches of 1,024 until this many epochs pass without a gain.
        The authors use 100. By default training is far shorter.
    report : bool, default True
        Whether to write `report.html`.
    seed : int, default 0
        The seed of the split and of the detectors.
    **options
        The fields of `oddlight.Options`.

    Returns
    -------
    Evaluation
        With the `auroc` of each detector for each class, and their `summary`.

    Raises
    ------
    OddlightError
        If no class can be held out, or writing to `output` would destroy a file.
    """
    if detectors is None:
        detectors = PAPER_DETECTORS if published else ("default", *PAPER_DETECTORS)
    given = detectors if isinstance(detectors, list | tuple) else [detectors]
    kinds = {kind.name: kind for kind in map(detector_kind, given)}
    if not kinds or folds < 2:
        raise OddlightError("an evaluation takes at least one detector and two folds")
    if patience is not None and patience < 1:
        raise OddlightError(f"the patience must be at least one epoch, not {patience}")
    shared = Options(**options)
    if published:
        if shared.feature_set not in (None, "alerce"):
            raise OddlightError(f"--published uses the alerce set, not --set {shared.feature_set}")
        shared = replace(shared, feature_set="alerce")
    known = io.read_labels(labels)
    folder = None if output is None else ResultFolder(Path(output), "evaluation")

    with load(inputs, shared, folder, writes=FILES, reads=[labels]) as loaded:
        feature_set = shared.feature_set or "default"
        sample = labelled_sample(loaded, known, feature_set, published=published)
        trials, notes = plan_trials(sample.labels, folds, seed, whole_class=not published)
        for note in (*sample.notes, *notes):
            log.info(note)
        identity = digest(sample.table, sample.labels, folds, published, seed)
        workspace = FolderWorkspace.resume(loaded.work, identity)
        runner = TrialRunner(list(kinds.values()), seed, workspace, patience)
        result = Evaluation.from_scores(
            runner.run(sample.table, trials, loaded.parts.workers),
            features=sample.table.columns[1:],
            notes=[*sample.notes, *notes],
            skipped=sample.skipped,
            unread=dict(loaded.parts.unread),
            report_path=folder.path / REPORT if folder and report else None,
        )
        if folder:
            settings = {"detectors": list(kinds), "folds": folds, "published": published}
            settings |= {"patience": patience, "seed": seed}
            info = manifest(loaded, shared, settings, labels=labels)
            write_evaluation(result, folder, info | {"objects": sample.labels.height})
    return result
