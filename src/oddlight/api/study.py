"""`study`: from inputs and labels to a folder of tables, figures and a report."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

from oddlight import io
from oddlight.detectors.registry import detector_kind
from oddlight.errors import OddlightError
from oddlight.execution.loading import load
from oddlight.execution.options import OptionKeywords, Options, takes_options
from oddlight.outputs import REPORT, ResultFolder
from oddlight.papers.provenance import manifest
from oddlight.papers.study.analysis import analysing
from oddlight.papers.study.flags import PAPER_DETECTOR, flag
from oddlight.papers.study.result import FIGURE_FORMATS, Study, study_files, write_study
from oddlight.papers.study.sample import (
    FeatureChoices,
    build_sample,
    check_groups,
    read_feature_info,
)
from oddlight.papers.study.sampling import CurveSource

MAX_SEEDS = 100

log = logging.getLogger("oddlight")


@takes_options
def study(
    inputs: Any,
    output: str | Path | None = None,
    *,
    labels: Any,
    groups: str | Sequence[str] = (),
    detector: Any = PAPER_DETECTOR,
    features: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    match: str | Sequence[str] = (),
    feature_info: Any = None,
    curves: Any = None,
    min_points: int = 27,
    threshold: float = 0.05,
    seeds: int = 5,
    published: bool = False,
    figure_format: str = "png",
    report: bool = True,
    seed: int = 0,
    **options: Unpack[OptionKeywords],
) -> Study:
    """Learn from the unlabelled objects, then see which labels are flagged, and why.

    This is the method of De Bonis et al., with intervals, a matched control, stability over
    seeds and a test of each flag's sampling.

    Parameters
    ----------
    inputs : path, table, LightCurves or list of these
        A feature table, or light curves: here `feature_set` is "agn" by default.
    output : path, optional
        A folder for the tables, the figures and the report.
    labels : path or table
        An id column and `label`. They serve only to interpret. An object may have several.
    groups : str or list of str, optional
        The labels to examine closely.
    detector : str or estimator, default "agn-ae"
        A name, or a scikit-learn or PyOD outlier detector.
    features, exclude : str or list of str, optional
        The only features to use, or those to leave out.
    match : str or list of str, optional
        The columns that controls are matched in. By default, magnitude and number of points.
    feature_info : path or table, optional
        `feature`, and any of `unit`, `category` and `description`.
    curves : path, table or LightCurves, optional
        Light curves to plot, when `inputs` is a feature table.
    min_points : int, default 27
        Light curves with fewer detections are left out.
    threshold : float, default 0.05
        The share of the training objects to flag.
    seeds : int, default 5
        How many times the detector is trained, to find each flag's stability. The first fit
        gives the scores.
    published : bool, default False
        Train the autoencoder with the paper's batch size and constant rate, which is far slower.
    figure_format : {"png", "pdf", "svg"}, default "png"
        Of the files in `figures/`.
    report : bool, default True
        Whether to write `report.html` and the figures.
    seed : int, default 0
        The first seed.
    **options
        The fields of `oddlight.Options`.

    Returns
    -------
    Study
        With the `flag_rates`, each object's `scores`, and all the other `tables`.

    Raises
    ------
    OddlightError
        If under ten objects are usable, a named group or feature does not exist, or writing to
        `output` would destroy a file.
    """
    kind, shared, groups = detector_kind(detector), Options(**options), _listed(groups)
    if not 0 < threshold < 1:
        raise OddlightError(f"the threshold must lie between 0 and 1, not {threshold}")
    if not 1 <= seeds <= MAX_SEEDS:
        raise OddlightError(f"a study takes 1 to {MAX_SEEDS} seeds, not {seeds}")
    if figure_format not in FIGURE_FORMATS:
        raise OddlightError(f"figures are saved as png, pdf or svg, not {figure_format!r}")
    if published and kind.name != PAPER_DETECTOR:
        raise OddlightError(f"--published trains {PAPER_DETECTOR}, not {kind.name}")
    known = io.read_labels(labels, overlapping=True)
    check_groups(groups, known["label"])
    described = {} if feature_info is None else read_feature_info(feature_info)
    folder = None if output is None else ResultFolder(Path(output), "study")
    writes = study_files(figure_format if report else None)
    reads = [labels, feature_info, *(s.path for s in ([] if curves is None else io.expand(curves)))]

    measuring = replace(shared, feature_set=shared.feature_set or "agn")
    with load(inputs, measuring, folder, writes=writes, reads=reads) as loaded:
        recipe, notes = loaded.recipe, list[str]()
        plotted = None if curves is None else io.read(curves, columns=shared.columns)
        named = _listed(features), _listed(exclude), described, _listed(match)
        feature_set = recipe.feature_set if recipe else shared.feature_set
        choices = FeatureChoices(feature_set, *named, min_points)
        sample, skipped = build_sample(loaded, known, choices, plotted, notes)
        check_groups(groups, sample.members)
        for line in (*notes, f"Features ({len(sample.names)}): {', '.join(sample.names)}"):
            log.info(line)

        kind.estimator(None, seed)  # imports its library before a second thread starts
        with analysing(
            sample,
            partial(flag, sample, kind, threshold, published=published),
            CurveSource(loaded.curves, recipe) if recipe else None,
            groups,
            [(seed + index) % 2**31 for index in range(seeds)],
            overlap=kind.name == PAPER_DETECTOR,
        ) as findings:
            for note in chain(*findings.notes.values()):
                log.info(note)
            findings.notes = {"sample": notes} | findings.notes
            findings.tables["skipped"] = skipped
            findings.curves = plotted or loaded.curves(sample.ids.filter(findings.flags.flagged))
            findings.photometry = recipe.photometry if recipe else "apparent"

            unread = loaded.parts.unread | (plotted.unread if plotted else {})
            result = Study.from_findings(
                findings, unread, folder.path / REPORT if folder and report else None
            )
            if folder:
                settings = {"detector": kind.name, "threshold": threshold, "groups": groups}
                settings |= {"min_points": min_points, "published": published}
                settings |= {"seed": seed, "seeds": seeds}
                info = manifest(loaded, shared, settings, labels=labels, curves=curves)
                write_study(result, folder, info, figure_format)
    return result


def _listed(names: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names))
