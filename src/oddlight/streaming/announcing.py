"""Which candidates to publish, and the messages that publish them."""

import json
import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from oddlight.context.known import MATCH_SCHEMA
from oddlight.explain.attribution import REASONS
from oddlight.streaming.state import State

MESSAGE_VERSION = 1
STRANGER_BY = 10  # a p-value this many times lower than the last published is news
WITHDRAW_ABOVE = 3  # times the threshold; the gap keeps a borderline object from flapping
NIGHT_STARTS = 16 / 24  # 16:00 UTC is daytime in both California and Chile
_NIGHTS_REMEMBERED = 400
_ALWAYS_PRESENT = dict.fromkeys(("ra", "dec", *MATCH_SCHEMA))


def _event(
    row: dict[str, Any], last: dict[str, Any] | None, is_candidate: bool, threshold: float
) -> str | None:
    """What is materially new about an object since `last` was published."""
    if last is None or last["withdrawn"]:
        return "new" if is_candidate else None
    if row["set_apart"] or row["p_value"] > WITHDRAW_ABOVE * threshold:
        return "withdrawn"
    if is_candidate and row["p_value"] * STRANGER_BY < last["p_value"]:
        return "stranger"
    return "reclassified" if is_candidate and row["class"] not in last["classes"] else None


def announce(
    state: State,
    scores: pl.DataFrame,
    explanations: pl.DataFrame,
    latest: Mapping[str, float],
    *,
    candidates: Collection[str],
    threshold: float,
    budget: int | None,
) -> Counter[str]:
    """Queue a message for each material change, the most anomalous objects first.

    Parameters
    ----------
    state : State
    scores, explanations : polars.DataFrame
        Of the objects that are flagged, or were published before.
    latest : mapping of str to float
        Each object's last MJD, which decides whose night's budget it draws on.
    candidates : collection of str
        The flagged objects that pass the user's cuts.
    threshold : float
        The p-value below which an object is flagged.
    budget : int or None
        The most messages in a night, withdrawals aside.

    Returns
    -------
    Counter
        How many messages were "published", and how many "withheld" by the budget.
    """
    before = state.announced(scores["object_id"])
    spent = Counter(state.note("spent_by_night", {}))
    counts: Counter[str] = Counter()
    for row in scores.sort("score", "object_id", descending=[True, False]).iter_rows(named=True):
        object_id = row["object_id"]
        event = _event(row, before.get(object_id), object_id in candidates, threshold)
        if event is None:
            continue
        if event != "withdrawn":
            night = str(math.floor(latest[object_id] - NIGHT_STARTS))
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
        reasons = explanations.filter(object_id=object_id).head(REASONS).to_dicts()
        state.announce(object_id, facts, _message(row, head, reasons))
        counts["published"] += 1
    nights = sorted(spent, key=int)[-_NIGHTS_REMEMBERED:]
    state.set_note("spent_by_night", {night: spent[night] for night in nights})
    return counts


def _message(row: dict[str, Any], head: dict[str, Any], reasons: list[dict[str, Any]]) -> str:
    """Every column of the scores. One from a catalogue cannot replace the message's own keys."""
    head = {"format_version": MESSAGE_VERSION, "object_id": row["object_id"], **head}
    head["headline"] = reasons[0].get("headline") if reasons else None
    own = [
        {k: v for k, v in each.items() if k not in ("object_id", "headline")} for each in reasons
    ]
    return json.dumps(_finite(head | _ALWAYS_PRESENT | row | head | {"reasons": own}), default=str)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {name: _finite(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
