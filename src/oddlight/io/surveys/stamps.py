"""The images that an alert carries: found again in its file, or kept in a folder."""

import io
import json
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np
import polars as pl

from oddlight.files import replacing
from oddlight.io.faults import READ_ERRORS
from oddlight.io.sources import Document, members
from oddlight.io.surveys.alerts import AlertDecoder
from oddlight.io.surveys.packets import Alert, to_alert

_NAME_LENGTH = 150  # characters of an id in a file's name; file systems allow 255


def cutouts(source: str, object_id: str) -> dict[str, np.ndarray]:
    """The images of an object's latest alert.

    Parameters
    ----------
    source : str
        The object's `cutout_source`: a file of alerts, or a folder that `keep_cutouts` fills.
    object_id : str

    Returns
    -------
    dict of str to numpy.ndarray
        Two-dimensional "science", "template" and "difference" images, as far as it has them.
        Empty if the file has since gone.
    """
    try:
        alerts = [alert for alert in _alerts(source, object_id) if alert.object_id == object_id]
        latest = max(alerts, key=lambda alert: alert.time)
        return {name: _image(content) for name, content in latest.cutouts.items()}
    except READ_ERRORS:
        return {}


def kept_cutouts_path(folder: Path, object_id: str) -> Path:
    """The zip archive of FITS files in which `keep_cutouts` keeps an object's images."""
    return folder / f"{quote(object_id, safe='')[:_NAME_LENGTH]}.cutouts"


def keep_cutouts(folder: Path, alert: Alert) -> None:
    """Keep an alert's images in `folder`, unless those of a later alert are there."""
    path = kept_cutouts_path(folder, alert.object_id)
    with suppress(FileNotFoundError, zipfile.BadZipFile, ValueError):
        if _kept(path).time >= alert.time:
            return
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.comment = json.dumps([alert.object_id, alert.time]).encode()
        for name, content in alert.cutouts.items():
            archive.writestr(name, content)


def _kept(path: Path) -> Alert:
    with zipfile.ZipFile(path) as archive:
        object_id, time = json.loads(archive.comment)
        return Alert(object_id, time, {}, {name: archive.read(name) for name in archive.namelist()})


def _locate(document: Document, source: str) -> Document:
    if document.name == source:
        return document
    for member in members(document):
        if isinstance(member, Document) and f"{source}::".startswith(f"{member.name}::"):
            return _locate(member, source)
    raise FileNotFoundError(source)


def _alerts(source: str, object_id: str) -> Iterator[Alert]:
    if "::" not in source and Path(source).is_dir():
        yield _kept(kept_cutouts_path(Path(source), object_id))
        return
    document = _locate(Document(source.partition("::")[0]), source)
    if document.format == "parquet":
        scan = pl.scan_parquet(document.seekable(), glob=False, hive_partitioning=False)
        is_ztf = "objectId" in scan.collect_schema()
        owner = pl.col("objectId") if is_ztf else pl.col("diaSource").struct["diaObjectId"]
        found = scan.filter(owner.cast(pl.String) == object_id).collect()
        yield from map(to_alert, found.iter_rows(named=True))
        return
    with document.open() as stream:
        for alerts, _ in AlertDecoder().alerts(stream):
            yield from alerts


def _image(content: bytes) -> np.ndarray:
    from astropy.io import fits

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ZTF's stamps bend the FITS standard
        plain = io.BytesIO(Document("cutout", content=content).read())
        return np.array(fits.getdata(plain, ignore_missing_simple=True), np.float32)
