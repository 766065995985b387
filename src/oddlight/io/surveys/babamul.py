"""Babamul's alerts, which BOOM rewrites from ZTF's and Rubin's.

History points hold only a Julian date, a band and a flux, for either survey. The other survey's
photometry, under `survey_matches`, belongs to another id and is left out.
"""

import math
from typing import Any

from oddlight.curves import LIMIT_SIGMAS, MAG_PER_LOG_FLUX
from oddlight.fields import MJD_ZERO

Record = dict[str, Any]

_DAY = 86_400  # seconds
_ADDED_TO_ZTF = ("psfFlux", "psfFluxErr", "band")
_ADDED_TO_RUBIN = (
    "objectId", "jd", "magpsf", "sigmapsf", "diffmaglim", "isdiffpos", "jdstarthist", "ndethist",
)  # fmt: skip
_TYPES = {"rock": "asteroid", "star": "star"}


def recognises(alert: Record) -> bool:
    """Whether a decoded message is Babamul's."""
    return "properties" in alert and "fp_hists" in alert and "candidate" in alert


def to_survey_alert(alert: Record) -> Record:
    """The alert with the fields and units of its survey's own."""
    trigger = alert["candidate"].get("dia_source", {}) | alert["candidate"]
    convert = _as_rubin if "midpointMjdTai" in trigger else _as_ztf
    properties = alert["properties"] or {}
    kind = next((name for flag, name in _TYPES.items() if properties.get(flag)), None)
    cutouts = {name: alert[name] for name in alert if name.startswith("cutout")}
    return convert(alert, trigger) | cutouts | {"broker_type": kind}


def _as_ztf(alert: Record, trigger: Record) -> Record:
    # The fluxes are said to be in nanojansky, but BOOM has written ZTF's a million times larger.
    # The trigger has both a flux and a magnitude, so it tells which.
    zero_point = round(trigger["magpsf"] + 2.5 * math.log10(abs(trigger["psfFlux"])), 1)

    def magnitude(flux: float | None) -> float | None:
        return zero_point - 2.5 * math.log10(abs(flux)) if flux else None

    def detection(point: Record) -> Record:
        flux = point["psfFlux"]
        return {name: point[name] for name in ("jd", "band", "ra", "dec")} | {
            "magpsf": magnitude(flux),
            "sigmapsf": MAG_PER_LOG_FLUX * point["psfFluxErr"] / abs(flux) if flux else None,
            "isdiffpos": flux > 0 if flux else None,
        }

    def limit(point: Record) -> Record:
        depth = magnitude(LIMIT_SIGMAS * point["psfFluxErr"])
        return {"jd": point["jd"], "band": point["band"], "magpsf": None, "diffmaglim": depth}

    def forced(point: Record) -> Record:
        flux = {"forcediffimflux": point["psfFlux"], "forcediffimfluxunc": point["psfFluxErr"]}
        return {"jd": point["jd"], "band": point["band"], "magzpsci": zero_point} | flux

    return {
        "objectId": alert["objectId"],
        "candidate": {name: trigger[name] for name in trigger if name not in _ADDED_TO_ZTF},
        "prv_candidates": list(map(detection, alert["prv_candidates"])),
        "prv_nondetections": list(map(limit, alert.get("prv_nondetections", ()))),
        "fp_hists": list(map(forced, alert["fp_hists"])),
    }


def _as_rubin(alert: Record, trigger: Record) -> Record:
    # The trigger has both times, so it tells whether the Julian dates are in TAI or in UTC.
    seconds = round((trigger["midpointMjdTai"] - (trigger["jd"] - MJD_ZERO)) * _DAY)

    def source(point: Record) -> Record:
        names = ("band", "psfFlux", "psfFluxErr", "ra", "dec")
        time = point["jd"] - MJD_ZERO + seconds / _DAY
        return {name: point.get(name) for name in names} | {"midpointMjdTai": time}

    own = {name: trigger[name] for name in trigger if name not in (*_ADDED_TO_RUBIN, "dia_source")}
    return {
        "diaSource": own,
        "prvDiaSources": list(map(source, alert["prv_candidates"])),
        "prvDiaForcedSources": list(map(source, alert["fp_hists"])),
    }
