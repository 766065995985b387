"""Which candidates to publish, and the messages that publish them."""

import json
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from oddlight.curves import among
from oddlight.explain import Assessment
from oddlight.streaming.state import State

MESSAGE_VERSION = 1
STRANGER_BY = 10  # a p-value this many times lower than the last published is news
WITHDRAW_ABOVE = 3  # times the threshold; the gap keeps a borderline object from flapping
NIGHT_STARTS = 16 / 24  # 16:00 UTC is daytime in both California and Chile
_NIGHTS_REMEMBERED = 400
_REASONS = 5
_SCORE_FIELDS = (
    "score", "p_value", "flagged", "branch", "class", "class_probability", "concerns", "ra", "dec"
)  # fmt: skip


def _event(row: dict[str, Any], last: dict[str, Any] | None, threshold: float) -> str | None:
    """What is materially new about an object since `last` was published."""
    if last is None or last["withdrawn"]:
        return "new" if row["flagged"] else None
    if row["set_apart"] or row["p_value"] > WITHDRAW_ABOVE * threshold:
        return "withdrawn"
    if row["flagged"] and row["p_value"] * STRANGER_BY < last["p_value"]:
        return "stranger"
    return "reclassified" if row["flagged"] and row["class"] not in last["classes"] else None


def announce(
    state: State,
    assessment: Assessment,
    latest: Mapping[str, float],
    *,
    threshold: float,
    budget: int | None,
) -> Counter[str]:
    """Queue a message for each material change, strangest first, and count what was done.

    `latest` is each object's last epoch, which decides whose night's budget it draws on.
    """
    before = state.announced(assessment.scores["object_id"])
    rows = assessment.scores.filter(pl.col("flagged") | among(before))
    events = [
        (row, event)
        for row in rows.sort("score", "object_id", descending=[True, False]).iter_rows(named=True)
        if (event := _event(row, before.get(row["object_id"]), threshold))
    ]
    counts: Counter[str] = Counter()
    if not events:
        return counts
    spent = Counter(state.note("spent_by_night", {}))
    for row, event in events:
        object_id = row["object_id"]
        night = str(math.floor(latest[object_id] - NIGHT_STARTS))
        if event != "withdrawn":
            if budget is not None and spent[night] >= budget:
                counts["withheld"] += 1
                continue
            spent[night] += 1
        last = before.get(object_id, {"revision": 0, "classes": []})
        facts = {
            "revision": last["revision"] + 1,
            "withdrawn": event == "withdrawn",
            "p_value": row["p_value"],
            "classes": list(dict.fromkeys([*last["classes"], row["class"]])),
        }
        head = {"event": event, "revision": facts["revision"], "mjd": latest[object_id]}
        state.announce(object_id, facts, _message(row, head, assessment.explanations))
        counts["published"] += 1
    nights = sorted(spent, key=int)[-_NIGHTS_REMEMBERED:]
    state.set_note("spent_by_night", {night: spent[night] for night in nights})
    return counts


def _message(row: dict[str, Any], head: dict[str, Any], explanations: pl.DataFrame) -> str:
    reasons = explanations.filter(object_id=row["object_id"]).head(_REASONS)
    reasons = reasons.select("feature", "value", "typical", "contribution", "sentence")
    message = {"format_version": MESSAGE_VERSION, "object_id": row["object_id"], **head}
    message |= _finite({name: row.get(name) for name in _SCORE_FIELDS})
    return json.dumps(message | {"reasons": list(map(_finite, reasons.iter_rows(named=True)))})


def _finite(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in fields.items()
    }
