"""Alerts written by the tests, with the fields and the encodings of the real ones."""

import io

import fastavro
import numpy as np

JD = 2_400_000.5


def _optional(**types):
    return [{"name": n, "type": ["null", t], "default": None} for n, t in types.items()]


def _record(name, fields):
    return {"type": "record", "name": name, "fields": fields}


def _history(name, record):
    return {"name": name, "type": ["null", {"type": "array", "items": record}], "default": None}


def _spare(count):
    """Fields that the reader has no use for, which make up most of a real alert."""
    return _optional(**{f"spare{index}": "float" for index in range(count)})


def ztf_schema(*, forced=True, spare=0):
    epoch = [{"name": "jd", "type": "double"}, {"name": "fid", "type": "int"}]
    reference = _optional(diffmaglim="float", distnr="float", magnr="float", rfid="long")
    point = [*epoch, *reference, *_spare(spare)]
    point += _optional(
        candid="long", isdiffpos="string", ra="double", dec="double", magpsf="float",
        sigmapsf="float", rb="float",
    )  # fmt: skip
    measured = _optional(
        forcediffimflux="float", forcediffimfluxunc="float", magzpsci="float", procstatus="string"
    )
    stamp = [{"name": "fileName", "type": "string"}, {"name": "stampData", "type": "bytes"}]
    fields = [
        {"name": "objectId", "type": "string"},
        {"name": "candid", "type": "long"},
        {"name": "candidate", "type": _record("candidate", point + _optional(sgscore1="float"))},
        _history("prv_candidates", _record("prv_candidate", point)),
        *[_history("fp_hists", _record("fp_hist", epoch + reference + measured))] * forced,
        *_optional(cutoutScience=_record("cutout", stamp), cutoutDifference="cutout"),
    ]
    return {**_record("alert", fields), "namespace": "ztf"}


def rubin_schema(*, name="alert", inserted=0):
    """`inserted` fields come mid-record, as those of a minor version do."""
    point = [*_spare(inserted), {"name": "midpointMjdTai", "type": "double"}]
    point += _optional(
        diaObjectId="long", visit="long", band="string", ra="double", dec="double",
        psfFlux="float", psfFluxErr="float", scienceFlux="float", scienceFluxErr="float",
        timeWithdrawnMjdTai="double",
    )  # fmt: skip
    source = [{"name": "diaSourceId", "type": "long"}, *point, *_optional(psfFlux_flag="boolean")]
    forced = [{"name": "diaForcedSourceId", "type": "long"}, *point]
    fields = [
        {"name": "diaSourceId", "type": "long"},
        {"name": "diaSource", "type": _record("diaSource", source)},
        _history("prvDiaSources", "diaSource"),
        _history("prvDiaForcedSources", _record("diaForcedSource", forced)),
        *_optional(cutoutScience="bytes"),
    ]
    return _record(name, fields)


def ztf_point(mjd, mag=18.0, **changes):
    point = {"jd": mjd + JD, "fid": 1, "candid": round(mjd * 1e13), "isdiffpos": "t", "rb": 0.9}
    return point | {"magpsf": mag, "sigmapsf": 0.0625, "ra": 10.0, "dec": 20.0} | changes


def ztf_limit(mjd, limit=20.5, **changes):
    return {"jd": mjd + JD, "fid": 1, "diffmaglim": limit} | changes


def ztf_alert(name, point, history=None, **others):
    alert = {"objectId": name, "candid": point["candid"], "candidate": point}
    return alert | {"prv_candidates": history} | others


def rubin_source(object_id, mjd, flux=3631.0, **changes):
    ids = {"diaSourceId": round(mjd * 1e13), "diaObjectId": object_id, "visit": int(mjd)}
    values = {"midpointMjdTai": mjd, "band": "r", "psfFlux": flux, "psfFluxErr": 100.0}
    return ids | values | {"ra": 150.0, "dec": 2.0} | changes


def rubin_alert(source, history=None, **others):
    alert = {"diaSourceId": source["diaSourceId"], "diaSource": source}
    return alert | {"prvDiaSources": history} | others


def container(alerts, schema=None, **options):
    packed = io.BytesIO()
    fastavro.writer(packed, schema or ztf_schema(), alerts, **options)
    return packed.getvalue()


def wire_message(alert, schema, schema_id):
    packed = io.BytesIO()
    fastavro.schemaless_writer(packed, schema, alert)
    return b"\0" + schema_id.to_bytes(4, "big") + packed.getvalue()


def ztf_alerts_of(curves, *, history_days=30):
    """One alert for each detection of the light curves, with its history, in order of time."""
    alerts = []
    places = {row["object_id"]: row for row in curves.objects.iter_rows(named=True)}
    for (name,), points in (
        curves.points.sort("mjd").partition_by("object_id", as_dict=True).items()
    ):
        where = {"ra": places[name]["ra"], "dec": places[name]["dec"]}
        epochs = [
            ztf_limit(mjd, mag, fid="gri".index(band) + 1)
            if kind == "limit"
            else ztf_point(mjd, mag, sigmapsf=err, fid="gri".index(band) + 1, **where)
            for mjd, band, kind, mag, err in points["mjd", "band", "kind", "mag", "mag_err"].rows()
        ]
        starts = np.searchsorted(points["mjd"], points["mjd"] - history_days)
        for index, epoch in enumerate(epochs):
            if "magpsf" in epoch:
                alerts.append(ztf_alert(name, epoch, epochs[starts[index] : index]))
    return sorted(alerts, key=lambda alert: alert["candidate"]["jd"])
