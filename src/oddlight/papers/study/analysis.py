"""The study's steps in order. One that lacks the objects for it says so, and the rest go on."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context

import numpy as np
import polars as pl

from oddlight import progress
from oddlight.model import Scaler
from oddlight.papers.study import control, maps, sampling, surrogate
from oddlight.papers.study import flags as flagging
from oddlight.papers.study import groups as grouping
from oddlight.papers.study.findings import (
    CATEGORIES,
    EVERYONE,
    Embedding,
    Findings,
    Flags,
    StudySample,
)
from oddlight.parallel import thread_count


@contextmanager
def analysing(
    sample: StudySample,
    flag: Callable[[int], Flags],
    source: sampling.CurveSource | None,
    groups: Sequence[str],
    seeds: Sequence[int],
    *,
    overlap: bool,
) -> Iterator[Findings]:
    """Run every step. `flag(seed)` trains the detector; the first seed's flags are interpreted.

    With `overlap`, which suits a detector that uses one thread, the sampling test and the other
    seeds run on others. The findings lack stability until `finish` or the block's end.
    """
    overlap = overlap and thread_count() > 1
    seed, worker = seeds[0], ThreadPoolExecutor(2 if overlap else 1)

    def test_sampling() -> pl.DataFrame | None:
        if source is None or not len(rows := sampling.tested_rows(sample, first.result())):
            return None
        return sampling.sampling_test(sample, first.result(), source, rows, seed)

    try:
        with progress.task("Training, and interpreting the flags", 4 + len(groups)) as advance:
            first = worker.submit(copy_context().run, flag, seed)
            tested = worker.submit(copy_context().run, test_sampling)
            fits = [first, *(worker.submit(copy_context().run, flag, s) for s in seeds[1:])]
            if not overlap:
                wait([tested])
                wait(fits)
            scaled = Scaler.fit(sample.X[sample.training], "standard").transform(sample.X)
            everyone = maps.mapped_rows(list(sample.populations.values()), seed)
            places = maps.tsne(scaled[everyone], seed)
            findings = Findings(sample, first.result())
            findings.add_map(Embedding(EVERYONE, "all", everyone, places))
            advance(1)
            for step in (_describe, _match, _explain):
                step(findings, seed)
                advance(1)
            for group in groups:
                _separate(findings, group, scaled, seed)
                advance(1)
            _add_sampling(findings, tested.result(), has_curves=source is not None)
        _focus(findings, groups)
        findings.pending.append(lambda: _add_stability(findings, [fit.result() for fit in fits]))
        yield findings
        findings.finish()
    finally:
        worker.shutdown(cancel_futures=True)


def _focus(findings: Findings, groups: Sequence[str]) -> None:
    sample = findings.sample
    if not groups:
        findings.note("groups", "No group was named (--group), so none is examined closely.")
    findings.focus = {group: sample.members[group] for group in groups} or {
        EVERYONE: np.ones(len(sample.ids), bool)
    }
    for name, member in findings.focus.items():
        _colours(findings, name, member)


def _describe(findings: Findings, seed: int) -> None:
    sample, flags = findings.sample, findings.flags
    listed = [(f.name, f.unit, CATEGORIES[f.category], f.description) for f in sample.features]
    findings.tables |= {
        "flag_rates": flagging.flag_rates(sample, flags),
        "scores": flagging.score_table(sample, [flags]),
        "score_distributions": flagging.score_distributions(sample, flags),
        "features": pl.DataFrame(
            listed, ["feature", "unit", "category", "description"], orient="row"
        ),
        "feature_distributions": flagging.feature_distributions(sample),
    }
    if sample.labelled.all() or not sample.labelled.any():
        missing = "unlabelled" if sample.labelled.all() else "labelled"
        findings.note("features", f"There are no {missing} objects to compare the features with.")


def _match(findings: Findings, seed: int) -> None:
    if not findings.sample.matching:
        findings.note(
            "control",
            "There is no matched control: no column is known to hold the magnitude or the number "
            "of points. Name the columns with --match.",
        )
        return
    rates, pairs = control.matched_controls(findings.sample, findings.flags.flagged, seed)
    findings.tables |= {"matched_control": rates, "matched_pairs": pairs}
    if poor := rates.filter(2 * pl.col("pairs") < pl.col("total"))["label"].to_list():
        findings.note("control", f"Most objects found no control in: {', '.join(poor)}.")


def _explain(findings: Findings, seed: int) -> None:
    sample, flags, tables = findings.sample, findings.flags, findings.tables
    if len(sample.ids) < surrogate.FEWEST_OBJECTS:
        findings.note(
            "surrogate",
            f"The surrogate takes {surrogate.FEWEST_OBJECTS} objects and there are "
            f"{len(sample.ids)}, so there are no SHAP values, drivers or selected features.",
        )
        return
    tables["fidelity"], findings.predictions = surrogate.fidelity(sample, flags, seed)
    r2, recovered = tables["fidelity"].select("r2", "flagged_recovered").row(0)
    if r2 is None or r2 < surrogate.POOR_FIDELITY:
        findings.note(
            "surrogate", "The surrogate fits the detector poorly: drivers are unreliable."
        )
    elif recovered is not None and recovered < surrogate.POOR_FIDELITY:
        findings.note("surrogate", "The surrogate misses most held-out flags: drivers are rough.")
    shap = surrogate.attribute(sample, flags, seed)
    tables["shap_values"] = surrogate.shap_table(sample, shap)
    tables["shap_importance"] = surrogate.importance(sample, flags, shap)
    tables["shap_overlap"] = surrogate.overlap(tables["shap_importance"])
    if flags.flagged.any():
        tables["drivers"] = surrogate.drivers(sample, flags, shap)
    else:
        findings.note("drivers", "No object is flagged, so there are no drivers.")


def _add_sampling(findings: Findings, tested: pl.DataFrame | None, *, has_curves: bool) -> None:
    sample, flags, tables = findings.sample, findings.flags, findings.tables
    if not has_curves:
        findings.note("sampling", "Sampling is not tested: that takes light curves as the input.")
    if tested is not None:
        tables["sampling_test"] = tested
        tables["sampling_counts"] = sampling.verdict_counts(sample, flags, tested)
        if untested := flags.flagged.sum() - tested.height:
            findings.note("sampling", f"{untested:,} flagged objects are beyond the test's limit.")
    if "drivers" in tables:
        tables["drivers"] = sampling.categorised(tables["drivers"], tested)
        tables["driver_counts"] = surrogate.driver_counts(sample, tables["drivers"])


def _add_stability(findings: Findings, fits: list[Flags]) -> None:
    sample, tables = findings.sample, findings.tables
    tables["scores"] = flagging.score_table(sample, fits)
    if len(fits) > 1:
        tables["stability"] = flagging.stability_table(sample, fits)
    if "drivers" in tables:
        stability = tables["scores"].select("object_id", "stability")
        tables["drivers"] = tables["drivers"].join(stability, "object_id", maintain_order="left")


def _separate(findings: Findings, group: str, scaled: np.ndarray, seed: int) -> None:
    sample, flagged = findings.sample, findings.flags.flagged
    member = sample.members[group]
    n_flagged, n_normal = (member & flagged).sum(), (member & ~flagged).sum()
    counted = f"{group} has {n_flagged} flagged and {n_normal} normal object(s)"
    selected: list[int] = []
    cause = counted
    if n_flagged and "drivers" in findings.tables:
        drivers = sample.among(findings.tables["drivers"], member)
        selection = grouping.select_features(sample, member, flagged, drivers)
        findings.add("selection", group, selection)
        selected = [sample.names.index(name) for name in selection.filter("selected")["feature"]]
        cause += f"; candidates come from the non-tail ones, which are {(~drivers['tail']).sum()}"
    if not selected:
        findings.note("groups", f"No feature is selected: {cause}.")
    if min(n_flagged, n_normal) < grouping.FOLDS:
        findings.note("groups", f"The classifiers take {grouping.FOLDS} of each kind: {counted}.")
    else:
        compared = grouping.compare_classifiers(scaled[member], flagged[member], selected, seed)
        findings.add("classifiers", group, compared)
    rows = maps.mapped_rows([member & flagged, member & ~flagged], seed)
    if len(rows) < maps.FEWEST_MAPPED:
        findings.note("maps", f"A map takes {maps.FEWEST_MAPPED} objects: {group} has {len(rows)}.")
        return
    for features, columns in (("all", slice(None)), ("selected", selected)):
        if columns:
            places = maps.tsne(scaled[rows][:, columns], seed)
            findings.add_map(Embedding(group, features, rows, places))


def _colours(findings: Findings, group: str, member: np.ndarray) -> None:
    sample = findings.sample
    if "drivers" not in findings.tables:
        return
    if not (planes := grouping.colour_planes(sample, member)):
        findings.note(
            "drivers",
            f"No colour-colour diagram for {group}: that takes two colours (from --catalog) "
            f"of {grouping.FEWEST_FOR_CONTOUR} objects.",
        )
        return
    findings.colours[group] = planes
    counts = grouping.colour_counts(sample, planes, findings.tables["drivers"])
    findings.add("colour_counts", group, counts)
