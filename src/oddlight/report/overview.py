"""What the page says about a run as a whole."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from oddlight.curves import among
from oddlight.extraction import describe
from oddlight.report.objects import listed_features, photometry_kind
from oddlight.report.rows import LISTS, concern_kinds, list_rows
from oddlight.runs import VERDICTS, Run

_SCORE_BINS = 24
_MAX_LINES = 40  # of any listing of files, reasons or options
_MAX_CLASSES = 200
_RANK_BINS = 8


def overview(run: Run) -> dict[str, Any]:
    info, scores = run.info, run.scores
    options = info.get("options", {})
    threshold = options.get("threshold", 0.01)
    concerned = scores.filter(pl.col("concerns").list.len() > 0)
    kinds = concerned.select(concern_kinds().list.unique()).explode("concerns")["concerns"]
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
        "lists": scores.select(**{name: test.sum() for name, test in LISTS.items()}).to_dicts()[0],
        "threshold": threshold,
        "by_chance": threshold * scores.select((~pl.col("out_of_scope")).sum()).item(),
        "cuts": info["cuts"],
        "branches": scores["branch"].drop_nulls().unique().sort().head(_MAX_CLASSES).to_list(),
        "concerns": kinds.value_counts(sort=True).head(_MAX_LINES).rows(),
        "inputs": inputs[:_MAX_LINES],
        "input_count": len(inputs),
        "options": _lines({k: str(v) for k, v in options.items() if v not in (None, [], {})}),
        "dropped": _lines(info.get("dropped", {})),
        "unread": _lines(info.get("unread", {})),
        "unread_count": len(info.get("unread", {})),
        "skipped": _lines(info["skipped_by_reason"]),
        **_classes(run),
        **_measurements(run),
    }


def _lines(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    return list(mapping.items())[:_MAX_LINES]


def _measurements(run: Run) -> dict[str, Any]:
    """What was measured: the kind of photometry, and the features."""
    examples = run.curves(run.scores["object_id"].head(10))
    known = examples.objects.columns + examples.points.columns if examples else []
    difference = "photometry" in known and photometry_kind(run) == "difference"
    features = [(name, describe(name)) for name in listed_features(run)]
    return {
        "has_curves": examples is not None,
        "has_cutouts": "cutout_source" in known,
        "from_alerts": "source_id" in known,
        "magnitude": "Difference magnitude" if difference else "Magnitude",
        "features": [(name, feature.unit, feature.description) for name, feature in features],
    }


def _classes(run: Run) -> dict[str, Any]:
    """Each predicted class's size, distribution of scores and top ten."""
    scores = run.scores.select("class", "branch", "score", "flagged", "out_of_scope")
    in_scope = scores.filter(~pl.col("out_of_scope"))["score"].to_numpy()
    edges = np.linspace(0, np.clip(in_scope.max(initial=0), 3, 8), _SCORE_BINS + 1)
    leaders = run.candidates.drop_nulls("class_rank").partition_by("class", as_dict=True)
    classes = []
    for (name,), members in scores.drop_nulls("class").partition_by("class", as_dict=True).items():
        values = members.filter(~pl.col("out_of_scope"))["score"].clip(0, edges[-1])
        classes.append(
            {
                "name": name,
                "branch": members["branch"].mode().min(),
                "count": members.height,
                "flagged": members["flagged"].sum(),
                "histogram": np.histogram(values, edges)[0].tolist(),
                "top": list_rows(leaders[name,]) if (name,) in leaders else [],
            }
        )
    classes.sort(key=lambda entry: (entry["branch"] or "", -entry["count"], entry["name"]))
    return {"classes": classes[:_MAX_CLASSES], "score_edges": edges.round(3).tolist()}


def verdict_summary(run: Run) -> dict[str, Any]:
    """The standing verdicts, and their counts in bins of rank with about as many in each."""
    table = run.verdicts.table()
    ranks = run.scores.filter(among(table["object_id"])).select("object_id", "rank")
    table = table.join(ranks, "object_id", "left", maintain_order="left")
    judged = table.drop_nulls("rank").unique("object_id", keep="last").sort("rank")
    bins = []
    for group in judged.iter_slices(max(5, -(-judged.height // _RANK_BINS))):
        counts = Counter(group["verdict"])
        span = {"from": group["rank"][0], "to": group["rank"][-1]}
        bins.append(span | {"counts": [counts[name] for name in VERDICTS]})
    return {"entries": table.to_dicts(), "bins": bins}
