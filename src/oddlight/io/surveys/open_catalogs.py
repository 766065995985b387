"""The Open Supernova Catalog and its siblings: an event's JSON file, and the service's CSV."""

from typing import Any

from oddlight.io.names import ROLES
from oddlight.io.surveys.dialect import Dialect

_NOT_THE_EVENT = ("model", "realization", "host")  # fitted models, and the host galaxy alone

DIALECTS = (
    Dialect(
        "Open Astronomy Catalogs",
        ("time", "magnitude", "e_magnitude"),
        {"object_id": ("event", *ROLES["object_id"])},
        bands={"": "unknown"},
        without_error="kept",
    ),
)


def recognises(document: Any) -> bool:
    """Whether parsed JSON holds events by their names, some with photometry."""
    events = document.values() if isinstance(document, dict) else ()
    return all(isinstance(event, dict) for event in events) and any(
        isinstance(points := event.get("photometry"), list)
        and any(isinstance(point, dict) and "time" in point for point in points)
        for event in events
    )


def records(document: dict[str, Any]) -> list[dict[str, Any]]:
    """One record for each event, with its position and a list of its points."""
    return [
        {
            "name": name,
            **{axis: _first_value(event.get(axis)) for axis in ("ra", "dec")},
            "photometry": [_point(point) for point in event.get("photometry") or ()],
        }
        for name, event in document.items()
    ]


def _first_value(quantities: Any) -> str | None:
    return quantities[0].get("value") if isinstance(quantities, list) and quantities else None


def _point(point: dict[str, Any]) -> dict[str, Any]:
    sides = [point[name] for name in ("e_upper_magnitude", "e_lower_magnitude") if name in point]
    return {
        "time": _middle(point.get("time")),  # or the start and the end
        "band": point.get("band", ""),
        "magnitude": point.get("magnitude"),
        "e_magnitude": point.get("e_magnitude") or _middle(sides),
        "upperlimit": bool(point.get("upperlimit")),
        "rejected": any(point.get(name) for name in _NOT_THE_EVENT),
    }


def _middle(values: Any) -> Any:
    if not isinstance(values, list):
        return values
    return str(sum(map(float, values)) / len(values)) if values else None
