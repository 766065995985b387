"""Alerts as Fink, Lasair and Babamul encode them, after each one's published source."""

import io
import json
import zlib

import fastavro
import pyarrow

from tests.io.packets import JD, ztf_schema

BOOM_ZERO_POINT = 23.9 + 22.5  # ZTF's microjansky, multiplied by 1e9


def _record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": fields[n]} for n in fields],
    }


def _list(items):
    return {"type": "array", "items": items}


def fink_message(alert, schema=None, **added):
    """The key and the value. Spark makes every field nullable, with null as the second branch."""
    schema = schema or ztf_schema()
    types = {field["name"]: field["type"] for field in schema["fields"]}
    kinds = {str: "string", dict: _record("xm", simbad_otype=["string", "null"])}
    types |= {name: kinds[type(value)] for name, value in added.items()}
    nullable = {n: [t[-1] if isinstance(t, list) else t, "null"] for n, t in types.items()}
    written, value = _record("topLevelRecord", **nullable), io.BytesIO()
    fastavro.schemaless_writer(value, written, alert | added)
    return json.dumps(written).encode(), value.getvalue()


def lasair_message(alert, output="lite", **selected):
    """A Rubin alert after a filter whose `output` is "plain", "lite" or "full"."""
    trigger = alert["diaSource"]
    message = {"diaObjectId": trigger["diaObjectId"], "decl": trigger["dec"], "ra": trigger["ra"]}
    message |= selected | {"UTC": "2026-01-29 11:40:14"}

    def point(source):
        if output == "lite":
            return {
                name: source[name] for name in ("psfFlux", "psfFluxErr", "midpointMjdTai", "band")
            }
        renamed = {"decl" if name == "dec" else name: value for name, value in source.items()}
        return renamed | {"timeWithdrawnMjdTai": float("nan")}

    if output != "plain":
        message["alert"] = {
            "diaSourcesList": [point(each) for each in [trigger, *(alert["prvDiaSources"] or ())]],
            "diaForcedSourcesList": [point(each) for each in alert.get("prvDiaForcedSources", ())],
        }
    return json.dumps(message).encode()


def _babamul_container(alert, candidate_fields):
    band = {"type": "enum", "name": "Band", "symbols": list("grizyu")}
    epoch = {"jd": "double", "psfFluxErr": "double", "band": "Band"}
    detection = _record("AlertPhotometry", psfFlux="double", **epoch, ra="double", dec="double")
    limits = {"prv_nondetections": _list(_record("NonDetectionPhotometry", **epoch))}
    match = _record("Match", objectId="string", prv_candidates=_list("AlertPhotometry"))
    schema = _record(
        "BabamulAlert",
        objectId="string",
        candidate=_record("Candidate", **candidate_fields, band=band),
        prv_candidates=_list(detection),
        **(limits if "prv_nondetections" in alert else {}),
        fp_hists=_list(_record("ForcedPhotometry", psfFlux=["null", "double"], **epoch)),
        properties=_record("Properties", rock="boolean", star="boolean"),
        survey_matches=_record("Matches", other=["null", match]),
    )
    other = {"objectId": "other", "prv_candidates": [alert["prv_candidates"][0] | {"jd": JD + 5e4}]}
    record, packed, sync = io.BytesIO(), io.BytesIO(), bytes(range(16))
    fastavro.schemaless_writer(record, schema, alert | {"survey_matches": {"other": other}})
    meta = {"avro.schema": json.dumps(schema).encode(), "avro.codec": b"snappy"}
    block = pyarrow.compress(record.getvalue(), "snappy", asbytes=True)
    for kind, value in (
        (fastavro.read.HEADER_SCHEMA, {"magic": b"Obj\x01", "meta": meta, "sync": sync}),
        ("long", 1),
        ("bytes", block + zlib.crc32(record.getvalue()).to_bytes(4, "big")),
    ):
        fastavro.schemaless_writer(packed, kind, value)
    return packed.getvalue() + sync


def babamul_ztf_message(alert, zero_point=BOOM_ZERO_POINT, star=False):
    """A container in Snappy, whose history has fluxes alone and repeats the trigger."""

    def in_flux(point):
        place = {"jd": point["jd"], "band": "gri"[point["fid"] - 1]}
        if "forcediffimflux" in point:
            scale = 10 ** (0.4 * (zero_point - point["magzpsci"]))
            flux, error = point["forcediffimflux"] * scale, point["forcediffimfluxunc"] * scale
            return place | {"psfFlux": flux, "psfFluxErr": error}
        if "magpsf" not in point:
            return place | {"psfFluxErr": 10 ** (0.4 * (zero_point - point["diffmaglim"])) / 5}
        flux, sign = 10 ** (0.4 * (zero_point - point["magpsf"])), point["isdiffpos"] == "t"
        error = flux * point["sigmapsf"] / 1.0857362047581294
        return point | place | {"psfFlux": flux if sign else -flux, "psfFluxErr": error}

    trigger = in_flux(alert["candidate"]) | {"isdiffpos": alert["candidate"]["isdiffpos"] == "t"}
    history = list(map(in_flux, alert["prv_candidates"] or ()))
    fields = dict.fromkeys(("magpsf", "sigmapsf", "rb", "psfFlux", "psfFluxErr"), "float")
    fields |= dict.fromkeys(("jd", "ra", "dec"), "double")
    return _babamul_container(
        {
            "objectId": alert["objectId"],
            "candidate": trigger,
            "prv_candidates": [point for point in history if "psfFlux" in point] + [trigger],
            "prv_nondetections": [point for point in history if "psfFlux" not in point],
            "fp_hists": list(map(in_flux, alert.get("fp_hists", ()))),
            "properties": {"rock": False, "star": star},
        },
        fields | {"fid": "int", "candid": "long", "isdiffpos": "boolean"},
    )


def babamul_rubin_message(alert, tai_ahead=0):
    """`tai_ahead` is 37 seconds if the Julian dates are in UTC."""

    def dated(source):
        return source | {"jd": source["midpointMjdTai"] + JD - tai_ahead / 86_400}

    trigger = dated(alert["diaSource"]) | {"magpsf": 22.5, "sigmapsf": 0.1, "isdiffpos": True}
    fields = dict.fromkeys(("magpsf", "sigmapsf", "psfFlux", "psfFluxErr"), "float")
    fields |= dict.fromkeys(("jd", "midpointMjdTai", "ra", "dec"), "double")
    return _babamul_container(
        {
            "objectId": str(trigger["diaObjectId"]),
            "candidate": trigger,
            "prv_candidates": [*map(dated, alert["prvDiaSources"] or ()), trigger],
            "fp_hists": list(map(dated, alert.get("prvDiaForcedSources", ()))),
            "properties": {"rock": False, "star": False},
        },
        fields | {"diaSourceId": "long", "diaObjectId": "long", "isdiffpos": "boolean"},
    )
