"""Tables with one row per object: catalogues and features."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from oddlight.curves import LightCurves, among
from oddlight.errors import OddlightError
from oddlight.io.cleaning import cells
from oddlight.io.cleaning.columns import Table
from oddlight.io.cleaning.nested import split_records
from oddlight.io.cleaning.units import degrees
from oddlight.io.faults import READ_ERRORS, cause_of, errors_naming
from oddlight.io.finding import expand
from oddlight.io.formats import tabular
from oddlight.io.formats.header import TablePart
from oddlight.io.names import LABEL_NAMES, canonical
from oddlight.io.sources import Document, Source

_INDEX = re.compile(r"\s*(|#|index|Unnamed: 0|__index_level_0__|_healpix_29)\s*")
_COORDINATE = re.compile(r"(coord)?(ra|dec?|glon|glat)(j?2000|icrs)?")
_MIN_DISTINCT_SHARE = 0.9  # below this, the rows are more likely points than objects

log = logging.getLogger("oddlight")


@dataclass(frozen=True)
class FeatureTable:
    """Features that were computed elsewhere: `object_id`, then numeric columns."""

    table: pl.DataFrame
    skipped: pl.DataFrame
    unread: dict[str, str] = field(default_factory=dict)


def _frames(
    source: Source, chosen: Mapping[str, str], needed: tabular.Needed = "all"
) -> Iterator[pl.DataFrame]:
    if isinstance(source.table, LightCurves):
        raise OddlightError("light curves were given where a table of objects is needed")
    if source.table is not None:
        return tabular.slices(_in_degrees(TablePart(source.table, source.header)))
    parts = tabular.load(Document(source.name), set(chosen.values()), needed=needed)
    return map(_in_degrees, parts)


def _in_degrees(part: TablePart) -> pl.DataFrame:
    """The frame, with any coordinates that its header gives in radians or hours as degrees."""
    return part.frame.with_columns(
        degrees(part.frame[name].alias(f"angle [{unit}]"), in_hours=False).alias(name)
        for name, unit in part.header.units.items()
        if unit in ("rad", "hourangle", "h")
        and _COORDINATE.fullmatch(canonical(name))
        and name in part.frame.select(pl.selectors.numeric()).columns
    )


def table_frames(source: Any, names: Set[str]) -> Iterator[pl.DataFrame]:
    """Any table, in frames of bounded size, with at least the columns of these canonical names."""
    for each in expand(source):
        with errors_naming(each.name):
            yield from _frames(each, {name: name for name in names}, "chosen")


def _id_column(frame: pl.DataFrame, chosen: Mapping[str, str]) -> str | None:
    if (column := Table(frame, chosen).get("object_id")) is not None:
        return column.name
    if "object_id" in chosen:
        return None
    # A saved pandas index holds the ids, unless it only numbers the rows.
    for index in (frame[name] for name in frame.columns if _INDEX.fullmatch(name)):
        values = cells.numbers(index)
        if values.count() < index.count() or (values.diff() != 1).any() or (values[:1] > 1).any():
            return None if index.name == "_healpix_29" else index.name
    return None


def describes_objects(frame: pl.DataFrame, chosen: Mapping[str, str]) -> bool:
    """Whether a frame has about one row for each object, and no points."""
    table = Table(frame, chosen)
    if table.is_light_curves or frame.is_empty() or split_records(frame, chosen):
        return False
    if (name := _id_column(frame, chosen)) is None:
        return False
    if any(dtype.is_nested() and dtype != pl.List(pl.String) for dtype in frame.dtypes):
        return False  # light curves, under names that are not known
    has_points = table.has("mag", "flux") and table.has("mag_err", "flux_err")
    if has_points and (table.has("band") or not table.has("object_id")):
        return False
    is_labels = not table.has("mag", "flux", "mjd") and table.spellings.keys() & set(LABEL_NAMES)
    ids = frame[name].drop_nulls()
    if ids.n_unique() < _MIN_DISTINCT_SHARE * len(ids):
        return bool(is_labels) or frame.select(~pl.selectors.nested()).n_unique() == ids.n_unique()
    return True


def _with_ids(frame: pl.DataFrame, chosen: Mapping[str, str]) -> pl.DataFrame:
    """The frame with tidy names and `object_id` first, without index columns or a totals row."""
    name = _id_column(frame, chosen)
    if name is None:
        shown = ", ".join(repr(column[:30]) for column in frame.columns[:12])
        raise OddlightError(f"no id column (object_id, oid, id or name) among {shown}")
    ids = cells.identifiers(frame[name]).alias("object_id")
    others = [c for c in frame.columns if c not in (name, "object_id") and not _INDEX.fullmatch(c)]
    tidy = [re.sub(r"^'(?=[=+\-@])", "", column.strip()) for column in others]
    if repeated := [column for index, column in enumerate(tidy) if column in tidy[:index]]:
        raise OddlightError(f"two columns are called {repeated[0]!r}")
    frame = pl.DataFrame(
        [ids, *(frame[old].alias(new) for old, new in zip(others, tidy, strict=True))]
    )
    if len(ids) > 1 and (ids[-1] or "").lower() in ("total", "totals", "sum"):
        return frame.head(-1)
    return frame


def read_objects(source: Any, key: str | None = None) -> tuple[str, pl.DataFrame]:
    """What messages call a table, and its rows with `object_id` first."""
    sources = expand(source)
    frames = []
    for each in sources:
        with errors_naming(each.name):
            chosen = {"object_id": key} if key else {}
            frame = pl.concat(_frames(each, chosen), how="vertical_relaxed")
            frames.append(_with_ids(frame, chosen if _id_column(frame, chosen) else {}))
    name, table = sources[0].name, pl.concat(frames, how="diagonal_relaxed")
    if missing := table["object_id"].null_count():
        log.warning("%s: left out %d row(s) without an id", name, missing)
    if table.height == missing:
        raise OddlightError(f"{name}: the table has no rows")
    return name, table.drop_nulls("object_id")


def read_table(source: Any, *, key: str | None = None, numbers: bool = True) -> pl.DataFrame:
    """A small table about objects, with `object_id` as text.

    `key` names a column to take for `object_id` if the table has it. With `numbers`, columns of
    text that holds numbers become numeric.
    """
    name, table = read_objects(source, key)
    if not numbers:
        return table
    with errors_naming(name):
        return table.with_columns(_numeric_columns(table, name))


def read_ids(path: str) -> list[str]:
    """The ids in a table, or in a text file that has one on each line."""
    with errors_naming(path):
        frame = pl.concat(_frames(Source(Path(path)), {}), how="vertical_relaxed")
        if frame.width == 1 and _id_column(frame, {}) is None:  # what passed for a header is an id
            return [frame.columns[0], *cells.identifiers(frame.to_series()).drop_nulls()]
        return _with_ids(frame, {})["object_id"].drop_nulls().to_list()


def _numeric_columns(table: pl.DataFrame, where: str) -> list[pl.Series]:
    found = []
    for column in table.drop("object_id"):
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            found.append(cells.numbers(column))
        elif column.dtype == pl.String:
            values = cells.numbers_or_flags(column)
            failed = cells.unreadable(column, values)
            # Text is text, but digits that cannot be read are a fault that the user must hear of.
            if failed is not None and failed.sum() > values.count():
                examples = column.filter(failed)
                if not examples.str.contains(r"^\s*[-+]?\d[\d\s]*[.,][\d\s.,]*\d\s*%?$").all():
                    continue
            cells.check_readable(column, values, expected="a plain number", where=where)
            found.append(values)
    return found


def _without_labels(table: pl.DataFrame) -> pl.DataFrame:
    return table.drop(
        c for c in table.columns if canonical(c) in ("label", "classalerce", "branch")
    )


def _texts(table: pl.DataFrame) -> pl.DataFrame:
    """The flat columns as text, with one row for each object."""
    texts = [table["object_id"]]
    for column in table.drop("object_id").select(~pl.selectors.nested()):
        text = column.cast(pl.String).str.strip_chars()
        if column.dtype.is_float():  # pandas holds whole numbers with gaps so
            text = text.str.strip_suffix(".0")
        texts.append(text.zip_with(~cells.is_blank(text), text.clear(1)))
    rows = pl.DataFrame(texts)
    if rows["object_id"].is_unique().all():
        return rows
    joined = pl.all().drop_nulls().unique().sort().str.join("; ").replace("", None)
    return rows.group_by("object_id").agg(joined)


def _numeric_table(table: pl.DataFrame, name: str) -> pl.DataFrame:
    columns = _numeric_columns(_without_labels(table), name)
    if not columns:
        raise OddlightError("it has no numeric columns, and no time column (mjd) of light curves")
    return pl.DataFrame([table["object_id"], *columns])


def _one_row_each(table: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Merge the rows of each object, and list the objects whose rows disagree."""
    repeated = table["object_id"].is_duplicated()
    groups = table.filter(repeated).group_by("object_id")
    counts = groups.agg(pl.all().drop_nulls().n_unique())
    torn = counts.filter(pl.any_horizontal(pl.exclude("object_id") > 1))["object_id"].sort()
    merged = groups.agg(pl.all().drop_nulls().first()).filter(~among(torn))
    return pl.concat([table.filter(~repeated), merged]).sort("object_id"), torn


def read_catalog(
    source: Any, *, as_text: Callable[[pl.Series], bool] | None = None
) -> pl.DataFrame:
    """One row for each `object_id`, with the table's numeric columns; null is no value.

    With `as_text`, its text comes too, and so does, as text, each column for which that is true.
    Where an object's rows have different texts, they are joined.
    """
    name, table = read_objects(source)
    with errors_naming(name):
        if as_text is None:
            numbers = _numeric_table(table, name)
        else:
            offered = [c.name for c in table.drop("object_id") if not as_text(c)]
            numeric = _numeric_columns(_without_labels(table.select("object_id", *offered)), name)
            numbers = pl.DataFrame([table["object_id"], *numeric])
        merged, torn = _one_row_each(numbers)
        if len(torn):
            raise OddlightError(f"{torn[0]} has rows that disagree; {len(torn)} object(s) do")
        if as_text is not None:
            texts = _texts(table.drop(numbers.columns[1:]))
            merged = merged.join(texts, "object_id", maintain_order="left")
            merged = merged.select(column for column in table.columns if column in merged.columns)
            if merged.width == 1:
                raise OddlightError("it has no columns besides the ids")
    table = merged
    values = (
        pl.col(column) for column in pl.selectors.expand_selector(table, pl.selectors.float())
    )
    return table.with_columns(pl.when(value.is_finite()).then(value) for value in values)


def holds_features(sources: Iterable[Source], *, columns: Mapping[str, str] | None = None) -> bool:
    """Whether the sources are feature tables: some are, and none holds light curves."""
    chosen, found = columns or {}, False
    for source in sources:
        if isinstance(source.table, LightCurves):
            return False
        if source.path and Document(source.name).format in ("avro", "tar", "zip"):
            return False
        try:
            frame = _peek(source, chosen)
            if "PTROBS_MIN" in frame.columns:  # the header half of SNANA's light curves
                return False
            if Table(frame, chosen).is_light_curves or split_records(frame, chosen):
                return False
            found = found or describes_objects(frame, chosen)
        except READ_ERRORS:
            continue  # whichever reader follows will name the file and the cause
    return found


def _peek(source: Source, chosen: Mapping[str, str]) -> pl.DataFrame:
    if source.path is None:
        return TablePart(next(_frames(source, chosen)), source.header).labelled()
    parts = tabular.load(Document(source.name), set(chosen.values()), needed="points", peek=True)
    return next(parts).labelled()


def feature_batches(
    sources: Iterable[Source], *, columns: Mapping[str, str] | None = None, unread: dict[str, str]
) -> Iterator[pl.DataFrame]:
    """Feature tables in frames of bounded size, for `merge_features`."""
    chosen = columns or {}
    for source in sources:
        try:
            for index, frame in enumerate(_frames(source, chosen)):
                frame = _with_ids(frame, chosen)
                if index == 0 and not describes_objects(frame, {}):
                    raise Table(frame, {}).lacks("mjd", "time")
                if missing := frame["object_id"].null_count():
                    log.warning("%s: left out %d row(s) without an id", source.name, missing)
                if _is_labels(frame) and not source.named:
                    log.info("Passed over %s, which holds labels", source.name)
                    break
                yield _numeric_table(frame.drop_nulls("object_id"), source.name)
        except READ_ERRORS as error:
            unread[source.name] = cause_of(error)


def _is_labels(frame: pl.DataFrame) -> bool:
    """A labels file may have a period or a position as well, but not a table's worth of columns."""
    return frame.width <= 6 and not set(map(canonical, frame.columns)).isdisjoint(LABEL_NAMES)


def merge_features(rows: pl.DataFrame) -> FeatureTable:
    """One row for each object. An object whose rows disagree is skipped."""
    table, torn = _one_row_each(rows)
    reason = pl.lit("has several rows that disagree")
    return FeatureTable(table, torn.to_frame().with_columns(reason=reason))
