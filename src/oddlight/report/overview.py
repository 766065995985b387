"""What the page says about a run as a whole."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from oddlight.curves import among
from oddlight.extraction import describe
from oddlight.fields import FIELDS
from oddlight.report.objects import listed_features
from oddlight.report.rows import LISTS, RowMaker, concern_kinds
from oddlight.runs import VERDICTS, Run
from oddlight.runs.candidates import CLEAN
from oddlight.vetting import CONCERNS

_SCORE_BINS = 24
_MAX_LINES = 40  # of any listing of files, reasons or options
_MAX_CLASSES = 200
_RANK_BINS = 8


def overview(run: Run, make_rows: RowMaker, eligible: pl.DataFrame) -> dict[str, Any]:
    """The run's counts, options, classes and features. `eligible` are the scores after its cuts."""
    info, scores = run.info, run.scores
    options = info.get("options", {})
    threshold = options.get("threshold", 0.01)
    concerned = scores.filter(pl.col("concerns").list.len() > 0)
    kinds = concerned.select(concern_kinds(scores).list.unique().explode()).to_series().drop_nulls()
    planted = pl.DataFrame(
        list(info.get("planted", {}).items())[:1000],
        schema={"object_id": pl.String, "planted": pl.String},
        orient="row",
    )
    inputs = [str(name) for name in info.get("inputs", [])]
    return {
        "name": run.folder.resolve().name,
        "written": info["written"],
        "simulated": bool(info.get("simulated")),
        "planted": planted.join(scores.select("object_id", "rank"), "object_id", "left")
        .sort("rank", nulls_last=True)
        .rows(),
        "counts": info["counts"],
        "lists": {name: eligible.select(test.sum()).item() for name, test in LISTS.items()},
        "threshold": threshold,
        "by_chance": threshold * scores.select((~pl.col("out_of_scope")).sum()).item(),
        "cuts": info["cuts"],
        "branches": scores["branch"].drop_nulls().unique().sort().head(_MAX_CLASSES).to_list(),
        "has_labels": "label" in scores.columns and scores["label"].count() > 0,
        "explains": run.model.is_storable,
        "concerns": [
            {"kind": kind, "title": CONCERNS.get(kind, kind), "objects": count, "listed": True}
            for kind, count in kinds.value_counts(sort=True).head(_MAX_LINES).rows()
        ],
        "inputs": inputs[:_MAX_LINES],
        "input_count": len(inputs),
        "options": _lines({k: _text(v) for k, v in options.items() if v not in (None, [], {})}),
        "dropped": _lines(info.get("dropped", {})),
        "unread": _lines(info.get("unread", {})),
        "unread_count": len(info.get("unread", {})),
        "skipped": _lines(info["skipped_by_reason"]),
        **_classes(run, make_rows, threshold),
        **_measurements(run),
    }


def _text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _lines(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    return list(mapping.items())[:_MAX_LINES]


def _measurements(run: Run) -> dict[str, Any]:
    """What was measured: the kind of photometry, and the features."""
    examples = run.curves(run.scores["object_id"].head(10))
    known = examples.objects.columns + examples.points.columns if examples else []
    stated = set(examples.objects["photometry"] if examples and "photometry" in known else ())
    features = [(name, describe(name)) for name in listed_features(run)]
    return {
        "has_curves": examples is not None,
        "from_alerts": "source_id" in known or bool({"difference", "both"} & stated),
        "fields": [
            {"name": field.name, "unit": field.unit, "description": field.description}
            for field in FIELDS.values()
        ],
        "features": [(name, feature.unit, feature.description) for name, feature in features],
    }


def _classes(run: Run, make_rows: RowMaker, threshold: float) -> dict[str, Any]:
    """Each predicted class's size, top ten, and distribution of scores outside those set apart."""
    scores = run.scores.select("class", "branch", "score", "flagged", clean=CLEAN)
    highest = np.clip(scores.filter("clean")["score"].to_numpy().max(initial=0), 3, 8)
    limit, width = -np.log10(max(threshold, 1e-8)), highest / _SCORE_BINS
    if limit > width:  # no bar straddles the threshold
        width = limit / round(limit / width)
    edges = width * np.arange(np.ceil(highest / width) + 1)
    leaders = make_rows(make_rows.candidates.drop_nulls("class_rank"))

    def histogram(members: pl.DataFrame) -> list[int]:
        return list(map(int, np.histogram(members["score"].clip(0, edges[-1]), edges)[0]))

    classes = [
        {
            "name": name,
            "branch": members["branch"].mode().min(),
            "count": members.height,
            "flagged": members["flagged"].sum(),
            "set_apart": (~members["clean"]).sum(),
            "histogram": histogram(members.filter("clean")),
            "flagged_histogram": histogram(members.filter("flagged")),
            "top": [row for row in leaders if row["class"] == name],
        }
        for (name,), members in scores.drop_nulls("class").group_by("class")
    ]
    classes.sort(key=lambda entry: (entry["branch"] or "", -entry["count"], entry["name"]))
    return {"classes": classes[:_MAX_CLASSES], "score_edges": edges.round(3).tolist()}


def verdict_summary(run: Run) -> dict[str, Any]:
    """The verdicts that were not undone, and the latest ones' counts in bins of rank."""
    revision = run.verdicts.revision  # read first, so that no later verdict is taken as sent
    columns = ("id", "object_id", "verdict", "note", "who", "when")
    table = pl.DataFrame(run.verdicts.history(), schema=dict.fromkeys(columns, pl.String))
    ranks = run.scores.filter(among(table["object_id"])).select("object_id", "rank")
    table = table.join(ranks, "object_id", "left", maintain_order="left")
    judged = table.drop_nulls("rank").unique("object_id", keep="last").sort("rank")
    bins = []
    for group in judged.iter_slices(max(5, -(-judged.height // _RANK_BINS))):
        counts = Counter(group["verdict"])
        span = {"from": group["rank"][0], "to": group["rank"][-1]}
        bins.append(span | {"counts": [counts[name] for name in VERDICTS]})
    return {"entries": table.to_dicts(), "bins": bins, "revision": revision}
