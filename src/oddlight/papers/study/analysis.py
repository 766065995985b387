"""The study's steps in order. One that lacks the objects for it says so, and the rest go on."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from oddlight import progress
from oddlight.model import Scaler
from oddlight.papers.study import flags as flagging
from oddlight.papers.study import groups as grouping
from oddlight.papers.study import maps, surrogate
from oddlight.papers.study.findings import CATEGORIES, EVERYONE, Findings, Map

TABLES = (
    "flag_rates", "scores", "score_distributions", "features", "feature_distributions",
    "fidelity", "shap_values", "shap_importance", "shap_overlap", "drivers", "driver_counts",
    "selection", "classifiers", "colour_counts", "maps", "skipped",
)  # fmt: skip


def analyse(findings: Findings, groups: Sequence[str], seed: int) -> None:
    """Fill in `findings`, which comes with its sample and flags."""
    sample = findings.sample
    scaled = Scaler.fit(sample.X[sample.training], "standard").transform(sample.X)
    with progress.task("Interpreting the flags", 3 + len(groups)) as advance:
        _describe(findings)
        advance(1)
        _explain(findings, seed)
        advance(1)
        everyone = maps.mapped_rows(list(sample.populations.values()), seed)
        _map(findings, EVERYONE, "all", everyone, scaled, seed)
        advance(1)
        for group in groups:
            _separate(findings, group, scaled, seed)
            advance(1)
    if not groups:
        findings.note("groups", "No group was named (--group), so none is examined closely.")
    findings.focus = {group: sample.members[group] for group in groups} or {
        EVERYONE: np.ones(len(scaled), bool)
    }
    for name, member in findings.focus.items():
        _colours(findings, name, member)


def _describe(findings: Findings) -> None:
    sample, flags = findings.sample, findings.flags
    listed = [(f.name, f.unit, CATEGORIES[f.category], f.description) for f in sample.features]
    findings.tables |= {
        "flag_rates": flagging.flag_rates(sample, flags),
        "scores": flagging.score_table(sample, flags),
        "score_distributions": flagging.score_distributions(sample, flags),
        "features": pl.DataFrame(
            listed, ["feature", "unit", "category", "description"], orient="row"
        ),
        "feature_distributions": flagging.feature_distributions(sample),
    }
    if sample.labelled.all() or not sample.labelled.any():
        missing = "unlabelled" if sample.labelled.all() else "labelled"
        findings.note("features", f"There are no {missing} objects to compare the features with.")


def _explain(findings: Findings, seed: int) -> None:
    sample, flags, tables = findings.sample, findings.flags, findings.tables
    if len(sample.ids) < surrogate.FEWEST_OBJECTS:
        findings.note(
            "surrogate",
            f"The surrogate takes {surrogate.FEWEST_OBJECTS} objects and there are "
            f"{len(sample.ids)}, so there are no SHAP values, drivers or selected features.",
        )
        return
    tables["fidelity"], findings.imitation = surrogate.fidelity(sample, flags, seed)
    r2, recovered = tables["fidelity"].select("r2", "flagged_recovered").row(0)
    if r2 is None or r2 < 0.5:
        findings.note("surrogate", "The surrogate follows the detector poorly: doubt its reasons.")
    elif recovered is not None and recovered < 0.5:
        findings.note("surrogate", "The surrogate misses most held-out flags: doubt the drivers.")
    shap = surrogate.attribute(sample, flags, seed)
    tables["shap_values"] = surrogate.shap_table(sample, shap)
    tables["shap_importance"] = surrogate.importance(sample, flags, shap)
    tables["shap_overlap"] = surrogate.overlap(tables["shap_importance"])
    if not flags.flagged.any():
        findings.note("drivers", "No object is flagged, so there are no drivers.")
        return
    tables["drivers"] = surrogate.drivers(sample, flags, shap)
    tables["driver_counts"] = surrogate.driver_counts(sample, tables["drivers"])


def _separate(findings: Findings, group: str, scaled: np.ndarray, seed: int) -> None:
    sample, flagged = findings.sample, findings.flags.flagged
    member = sample.members[group]
    n_flagged, n_normal = (member & flagged).sum(), (member & ~flagged).sum()
    counted = f"{group} has {n_flagged} flagged and {n_normal} normal object(s)"
    selected: list[int] = []
    if n_flagged and "drivers" in findings.tables:
        drivers = sample.among(findings.tables["drivers"], member)
        selection = grouping.select_features(sample, member, flagged, drivers)
        findings.add("selection", group, selection)
        selected = [sample.names.index(name) for name in selection.filter("selected")["feature"]]
    if not selected:
        findings.note("groups", f"No feature is selected: {counted}.")
    if min(n_flagged, n_normal) < grouping.FOLDS:
        findings.note("groups", f"The classifiers take {grouping.FOLDS} of each kind: {counted}.")
    else:
        compared = grouping.compare_classifiers(scaled[member], flagged[member], selected, seed)
        findings.add("classifiers", group, compared)
    rows = maps.mapped_rows([member & flagged, member & ~flagged], seed)
    _map(findings, group, "all", rows, scaled, seed)
    if selected and len(rows) >= maps.FEWEST_MAPPED:
        _map(findings, group, "selected", rows, scaled[:, selected], seed)


def _map(
    findings: Findings, group: str, features: str, rows: np.ndarray, scaled: np.ndarray, seed: int
) -> None:
    if len(rows) < maps.FEWEST_MAPPED:
        findings.note("maps", f"A map takes {maps.FEWEST_MAPPED} objects: {group} has {len(rows)}.")
        return
    places = maps.tsne(scaled[rows], seed)
    findings.maps.append(Map(group, features, rows, places))
    table = {"features": features, "object_id": findings.sample.ids[rows]}
    findings.add("maps", group, pl.DataFrame({**table, "x": places[:, 0], "y": places[:, 1]}))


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
