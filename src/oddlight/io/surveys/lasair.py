"""Lasair's messages: JSON with the columns that a filter selects, and maybe a light curve."""

from typing import Any

from oddlight.errors import OddlightError

Record = dict[str, Any]

NO_LIGHT_CURVE = (
    "the message has no light curve. In Lasair, select objects.diaObjectId in the filter and set "
    "its output to Kafka with the lite lightcurve or the full alert"
)
_POSITION = ("ra", "decl")


def to_survey_alert(message: Record) -> Record:
    """The message as a Rubin alert, whose trigger is the latest of its sources.

    Raises
    ------
    OddlightError
        If it has no light curve, or is Lasair's notice that the filter's quota is used up.
    """
    if "lasair_error" in message:
        raise OddlightError(f"Lasair says: {str(message['lasair_error'])[:200]}")
    alert = message.get("alert") or message
    if "candidate" in alert or "diaSource" in alert:  # a survey's own alert, as JSON
        return alert
    sources, described = alert.get("diaSourcesList"), alert.get("diaObject") or {}
    object_id = message.get("diaObjectId") or described.get("diaObjectId")
    if not sources or not object_id:
        raise OddlightError(NO_LIGHT_CURVE)
    *earlier, latest = sorted(sources, key=lambda source: float(source["midpointMjdTai"]))
    position = {name: message[name] for name in _POSITION if name in message}
    sherlock = (alert.get("annotations") or {}).get("sherlock") or [{}]
    return {
        "diaSource": latest | {"diaObjectId": object_id},
        "prvDiaSources": earlier,
        "prvDiaForcedSources": alert.get("diaForcedSourcesList"),
        "diaObject": position | described,
        # A filter that selects sherlock_classifications.classification gives it this name.
        "broker_type": message.get("classification") or sherlock[0].get("classification"),
    }
