"""Any number of sources as raw rows, in batches of bounded size."""

import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.io.cleaning.columns import FILE, FILE_BAND, FILE_ID, PATH_IDS, Table, check_roles
from oddlight.io.cleaning.identity import MissingId
from oddlight.io.cleaning.nested import split_records, standardise_records
from oddlight.io.cleaning.raw import concat, problem_rows
from oddlight.io.cleaning.standardise import standardise
from oddlight.io.faults import READ_ERRORS, cause_of
from oddlight.io.finding import report_other_files, report_passed_over
from oddlight.io.formats import snana, tabular
from oddlight.io.formats.header import TablePart
from oddlight.io.limits import BATCH_ROWS
from oddlight.io.naming import Origin, OriginsInTurn
from oddlight.io.sources import Document, Source, absolute, members
from oddlight.io.surveys import releases
from oddlight.io.surveys.alerts import AlertBuffer, AlertDecoder
from oddlight.io.tables import describes_objects

_SMALL_ROWS = 20_000  # frames below this wait for others like them, to share the fixed costs
_MAX_WAITING_CELLS = 4_000_000


class _File(NamedTuple):
    name: str
    named: bool
    origin: Origin


class _Piece(NamedTuple):
    frame: pl.DataFrame
    file: _File | None  # None for a table in memory


def raw_batches(
    sources: Iterable[Source],
    *,
    columns: Mapping[str, str] | None = None,
    unread: dict[str, str],
    schemas: str | Path | None = None,
    need_errors: bool = True,
    merge_ids: bool = True,
) -> Iterator[pl.DataFrame]:
    """Yield the sources' raw rows, for `clean`. A file that fails is entered in `unread`.

    Parameters
    ----------
    columns
        Column names by role, where they are not among the usual ones.
    schemas
        A folder or registry address with the schemas of Kafka wire messages. The default is the
        environment variable `ODDLIGHT_SCHEMAS`.
    need_errors
        Refuse a file without an error column. Otherwise its points are kept, but are not `good`.
    merge_ids
        Merge data-release ids by position. Those rows then come last.
    """
    batches = _Reader(check_roles(columns), unread, schemas, need_errors).read(sources)
    return _with_merged_ids(batches) if merge_ids else batches


def _with_merged_ids(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    positions: list[pl.DataFrame] = []
    with tempfile.TemporaryDirectory(prefix="oddlight-") as folder:
        for batch in batches:
            placed = releases.release_positions(batch)
            if placed.is_empty():
                yield batch
            else:
                batch.write_parquet(Path(folder, str(len(positions))), compression="lz4")
                positions.append(placed)
        if positions:
            ids = releases.merged_ids(pl.concat(positions))
            for index in range(len(positions)):
                yield releases.apply_ids(pl.read_parquet(Path(folder, str(index))), ids)


class _Reader:
    def __init__(
        self,
        chosen: dict[str, str],
        unread: dict[str, str],
        schemas: str | Path | None,
        need_errors: bool,
    ):
        self.chosen, self.unread, self.need_errors = chosen, unread, need_errors
        self.alerts = AlertBuffer(AlertDecoder(schemas=schemas), unread)
        self.waiting: dict[tuple, list[_Piece]] = {}
        self.waiting_cells = 0
        self.pairs = snana.Pairs()
        self.origins = OriginsInTurn()
        self.of_objects: list[str] = []  # the files passed over as labels or catalogues
        self.of_other_things: list[str] = []

    def read(self, sources: Iterable[Source]) -> Iterator[pl.DataFrame]:
        for source in sources:
            if isinstance(source.table, LightCurves):
                yield from self._curves(source.table)
            elif source.table is not None:
                for frame in tabular.slices(TablePart(source.table, source.header).labelled()):
                    yield from self._convert([_Piece(frame, None)])
            else:
                yield from self._document(Document(source.name, source.named), source.origin)
        for lone in self.pairs.unmatched():
            yield from self._document(lone)
        yield from self._flush()
        yield from self.alerts.flush()
        report_passed_over(self.of_objects, "one row per object, so no light curves", logging.INFO)
        report_passed_over(self.of_other_things, "no time or magnitude column was found")

    def _curves(self, curves: LightCurves) -> Iterator[pl.DataFrame]:
        self.unread.update(curves.unread)
        for frame in curves.to_table().iter_slices(BATCH_ROWS):
            yield from self._convert([_Piece(frame, None)])
        if curves.skipped.height:
            yield problem_rows(curves.skipped["object_id"], curves.skipped["reason"])

    def _document(self, document: Document, origin: Origin | None = None) -> Iterator[pl.DataFrame]:
        try:
            if document.format in ("tar", "zip"):
                yield from self._archive(document)
            elif self._holds_alerts(document):
                yield from self.alerts.add(document)
            else:
                origin = origin or self.origins.of(absolute(document.name), document.stem)
                file = _File(document.name, document.named, origin)
                for part in self._parts(document):
                    yield from self._add(_Piece(part.labelled(), file))
                    if document.name in self.unread:
                        break
        except READ_ERRORS as error:
            self.unread[document.name] = cause_of(error)

    def _archive(self, archive: Document) -> Iterator[pl.DataFrame]:
        if archive.name.count("::") > 1:
            raise OddlightError("archives are nested more than two deep")
        count, others = 0, list[str]()
        for member in members(archive, others):
            count += 1
            if isinstance(member, Document):
                yield from self._document(member)
            else:
                self.unread[member[0]] = cause_of(member[1])
        report_other_files(others)
        if not count:
            raise OddlightError("it holds no file of a format that oddlight reads")

    def _holds_alerts(self, document: Document) -> bool:
        if document.format is not None:
            return document.format == "avro"
        with document.open() as stream:
            return stream.read(4) == b"Obj\x01"

    def _parts(self, document: Document) -> Iterator[TablePart]:
        if self.pairs.wants(document):
            return self.pairs.frames(document)
        return tabular.load(document, set(self.chosen.values()), needed="points")

    def _add(self, piece: _Piece) -> Iterator[pl.DataFrame]:
        frame = piece.frame
        dtypes = frame.dtypes
        is_nested = any(dtype.is_nested() for dtype in dtypes)
        if not 0 < frame.height < _SMALL_ROWS or (is_nested and frame.height > 10):
            yield from self._convert([piece])
            return
        self.waiting.setdefault((*frame.columns, *dtypes), []).append(piece)
        cells = frame.estimated_size() // 8 if is_nested else frame.height * frame.width
        self.waiting_cells += int(cells) + 200
        if self.waiting_cells > _MAX_WAITING_CELLS:
            yield from self._flush()

    def _flush(self) -> Iterator[pl.DataFrame]:
        groups, self.waiting, self.waiting_cells = self.waiting, {}, 0
        for pieces in groups.values():
            yield from self._convert(pieces)

    def _convert(self, pieces: list[_Piece]) -> Iterator[pl.DataFrame]:
        """Standardise like frames together. On any fault, halve the group to find whose it is."""
        frame, file = pieces[0]
        name = "the table" if file is None else file.name
        try:
            joined = _join(pieces, self.chosen.get("object_id"))
            rows = self._standardise(joined, name if len(pieces) == 1 else None, file)
        except READ_ERRORS as error:
            if len(pieces) > 1:
                yield from self._convert(pieces[: len(pieces) // 2])
                yield from self._convert(pieces[len(pieces) // 2 :])
            elif (
                file and not file.named and (passed_over := self._list_for(frame, name)) is not None
            ):
                passed_over.append(name)
            else:
                self.unread[name] = _cause(error, file)
            return
        yield rows

    def _standardise(
        self, frame: pl.DataFrame, where: str | None, file: _File | None
    ) -> pl.DataFrame:
        if (records := split_records(frame, self.chosen)) is not None:
            return standardise_records(
                records, self.chosen, where=where, need_errors=self.need_errors
            )
        table = Table(frame, self.chosen, where)
        if file is None and not table.names:
            return concat([])
        if not table.is_light_curves and where and describes_objects(frame, self.chosen):
            raise OddlightError(
                "it has one row per object and no light curves: no time column (mjd) with a "
                "magnitude or flux"
            )
        rows = standardise(table, need_errors=self.need_errors)
        if frame.is_empty() and file and not table.has("object_id"):
            return problem_rows(pl.Series([file.origin.filename]), "no points")
        return rows

    def _list_for(self, frame: pl.DataFrame, name: str) -> list[str] | None:
        """Where to note a sound file of another sort, such as the labels beside light curves."""
        table = Table(frame, {})
        if table.is_light_curves or split_records(frame, {}) or "PTROBS_MIN" in frame.columns:
            return None  # the last is an SNANA HEAD file that has lost its PHOT file
        if describes_objects(frame, {}):
            return self.of_objects
        is_text = Document(name).format == "text"
        return None if is_text or table.has("mjd", "mag") else self.of_other_things


def _cause(error: BaseException, file: _File | None) -> str:
    if isinstance(error, MissingId) and file and file.origin.namesake:
        return (
            f"it has no id column, and the same name as {file.origin.namesake}. Give --column "
            "object_id=path if they are two objects, object_id=folder if each folder is one, or "
            "object_id=filename if they are one"
        )
    return cause_of(error, "its columns are laid out in a way that oddlight does not know")


def _join(pieces: list[_Piece], chosen_id: str | None) -> pl.DataFrame:
    """The frames as one, each row marked with its file and with what the file's path says."""

    def described(file: _File | None) -> tuple[str | None, ...]:
        if file is None:
            return None, None, None
        origin = file.origin
        default = None if origin.namesake else origin.filename
        object_id = getattr(origin, chosen_id) if chosen_id in PATH_IDS else default
        return absolute(file.name), object_id, origin.band

    origins = pl.DataFrame(
        [described(piece.file) for piece in pieces],
        schema=dict.fromkeys((FILE, FILE_ID, FILE_BAND), pl.String),
        orient="row",
    )
    frame = pl.concat([piece.frame for piece in pieces], rechunk=len(pieces) > 1)
    if len(pieces) == 1 and frame.width:
        return frame.with_columns(pl.lit(c[0], pl.String).alias(c.name) for c in origins)
    return frame.hstack(origins[np.repeat(np.arange(len(pieces)), [len(p.frame) for p in pieces])])
