"""The formats that Astropy reads: FITS, VOTable, ECSV, IPAC, and the tables of journals."""

import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from oddlight.errors import OddlightError
from oddlight.fields import MJD_ZERO
from oddlight.io.formats.text import check_text
from oddlight.io.names import canonical, names_role
from oddlight.io.sources import Document
from oddlight.io.surveys.dialects import vocabulary

BYTE_BY_BYTE = b"Byte-by-byte Description of file"
_ORIGINS = {"MJD-origin": MJD_ZERO, "JD-origin": 0}


def astropy_tables(document: Document, form: str) -> list[Any]:
    """A file's tables that have times, or else its first, with their keywords in `meta`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "File may have been truncated")
        if form == "fits":
            return _fits_tables(document)
        return _votables(document) if form == "votable" else [_text_table(document, form)]


def has_times(names: list[str]) -> bool:
    """Whether any of a table's columns is a time."""
    return not vocabulary("mjd").isdisjoint(map(canonical, names))


def _text_table(document: Document, form: str) -> Any:
    from astropy.table import Table

    if form == "readme":
        readme = str(Path(document.name).with_name("ReadMe"))
        return Table.read(document.name, format="ascii.cds", readme=readme, guess=False)
    content = document.read()
    check_text(content)
    table = Table.read(content.decode("utf-8-sig").splitlines(), format=form, guess=False)
    keywords = table.meta.pop("keywords", None) if form == "ascii.ipac" else None
    table.meta.update({key: each.get("value") for key, each in (keywords or {}).items()})
    return table


def is_described_in_readme(document: Document) -> bool:
    """Whether a file is a table from CDS, whose columns the ReadMe beside it gives."""
    if document.content is not None or not document.name.endswith(".dat"):
        return False
    readme = Path(document.name).with_name("ReadMe")
    described = _described_files(readme, readme.stat().st_mtime) if readme.is_file() else ()
    return any(Path(document.name).match(pattern) for pattern in described)


@lru_cache(maxsize=16)
def _described_files(readme: Path, _version: float) -> list[str]:
    lines = (line for line in readme.read_bytes().splitlines() if line.startswith(BYTE_BY_BYTE))
    names = b" ".join(line.partition(b":")[2] for line in lines)
    return names.decode(errors="replace").replace(",", " ").split()


def _fits_tables(document: Document) -> list[Any]:
    from astropy.io import fits

    with fits.open(document.seekable(), character_as_bytes=True) as file:
        found = [hdu for hdu in file if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        if not found:
            raise OddlightError("the FITS file holds an image, and no table")
        timed = [hdu for hdu in found if has_times(hdu.columns.names)]
        tables = [_fits_table(hdu, file[0].header) for hdu in timed or found[:1]]
    for table, hdu in zip(tables, timed, strict=False):
        if table.meta.get("TELESCOP") in ("TESS", "Kepler"):
            return [table]  # further extensions are other apertures
        if len(timed) > 1 and not names_role(table.colnames, "band"):
            table["band"] = hdu.header.get("FILTER") or hdu.header.get("EXTNAME") or "unknown"
    return tables


def _fits_table(hdu: Any, primary: Any) -> Any:
    from astropy.table import Table

    has_time_columns = any(column.coord_type for column in hdu.columns)
    table = Table.read(hdu, unit_parse_strict="silent", astropy_native=has_time_columns)
    last = np.asarray(hdu.data[-1:]).tobytes() if len(table) > 1 else b"\1"
    if not any(last) and has_times(table.colnames):
        raise OddlightError("it is filled up with zero bytes, as a broken download is")
    for key in primary:
        if key not in table.meta and key not in ("", "COMMENT", "HISTORY"):
            table.meta[key] = primary[key]
    return table


def _votables(document: Document) -> list[Any]:
    from astropy.io import votable

    if not votable.is_votable(document.seekable()):
        raise OddlightError("it is XML, but not a VOTable")
    file = votable.parse(document.seekable())
    tables = list(_described_votables(file))
    if not tables:
        raise OddlightError("the VOTable holds no table")
    return [table for table in tables if has_times(table.colnames)] or tables[:1]


def _described_votables(file: Any) -> Iterator[Any]:
    frames = {frame.ID: frame for frame in file.iter_timesys()}
    for element in file.iter_tables():
        table = element.to_table(use_names_over_ids=True)
        table.meta.update({param.name: _plain(param.value) for param in element.params})
        for field, column in zip(element.fields, list(table.columns.values()), strict=True):
            frame = frames.get(field.ref)
            if frame is not None and frame.timeorigin is not None:
                origin = _ORIGINS.get(frame.timeorigin, frame.timeorigin) - MJD_ZERO
                place = {"BARYCENTER": "BJD", "HELIOCENTER": "HJD"}.get(frame.refposition, "")
                label = f"{place} MJD-{origin:.10f} {frame.timescale} {column.unit or ''}"
                column.unit = None
                table.rename_column(column.name, f"{column.name} [{label.strip()}]")
        yield table


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
