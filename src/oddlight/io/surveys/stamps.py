"""The images that an alert carries."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from oddlight.io.faults import READ_ERRORS
from oddlight.io.sources import Document, members
from oddlight.io.surveys.alerts import AlertDecoder

_FIELDS = {
    "science": "cutoutScience",
    "template": "cutoutTemplate",
    "difference": "cutoutDifference",
}


def cutouts(source: str, object_id: str) -> dict[str, np.ndarray]:
    """The science, template and difference images of an object's latest alert in `source`.

    `source` is the object's `cutout_source`. A file that has since gone, or holds no images,
    gives an empty mapping.
    """
    try:
        alerts = [alert for alert in _alerts(source, object_id) if _id_of(alert) == object_id]
        latest = max(alerts, key=_time_of, default={})
        return {name: _image(latest[key]) for name, key in _FIELDS.items() if latest.get(key)}
    except READ_ERRORS:
        return {}


def _id_of(alert: dict[str, Any]) -> str:
    return str(alert.get("objectId") or (alert.get("diaSource") or {}).get("diaObjectId"))


def _time_of(alert: dict[str, Any]) -> float:
    point = alert.get("candidate") or alert["diaSource"]
    return point.get("jd") or point.get("midpointMjdTai") or 0


def _locate(document: Document, source: str) -> Document:
    if document.name == source:
        return document
    for member in members(document):
        if isinstance(member, Document) and f"{source}::".startswith(f"{member.name}::"):
            return _locate(member, source)
    raise FileNotFoundError(source)


def _alerts(source: str, object_id: str) -> Iterator[dict[str, Any]]:
    from fastavro import schemaless_reader

    document = _locate(Document(source.partition("::")[0]), source)
    if document.format == "parquet":
        scan = pl.scan_parquet(document.seekable(), glob=False, hive_partitioning=False)
        is_ztf = "objectId" in scan.collect_schema()
        owner = pl.col("objectId") if is_ztf else pl.col("diaSource").struct["diaObjectId"]
        yield from scan.filter(owner.cast(pl.String) == object_id).collect().iter_rows(named=True)
        return
    with document.open() as stream:
        for block in AlertDecoder().blocks(stream):
            content = io.BytesIO(block.content)
            for _ in range(block.records):
                yield schemaless_reader(content, block.program.schema, None)  # type: ignore[misc]


def _image(cutout: bytes | dict[str, bytes]) -> np.ndarray:
    from astropy.io import fits

    content = cutout["stampData"] if isinstance(cutout, dict) else cutout
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ZTF's stamps bend the FITS standard
        plain = io.BytesIO(Document("cutout", content=content).read())
        return np.array(fits.getdata(plain, ignore_missing_simple=True), np.float32)
