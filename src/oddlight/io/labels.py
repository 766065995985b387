"""Known classes of objects."""

import logging
from collections.abc import Iterable
from typing import Any

import polars as pl

from oddlight.curves import LightCurves
from oddlight.errors import OddlightError
from oddlight.io.cleaning import cells
from oddlight.io.faults import errors_naming
from oddlight.io.names import LABEL_NAMES, canonical
from oddlight.io.tables import read_objects

log = logging.getLogger("oddlight")


def read_labels(source: Any, *, overlapping: bool = False) -> pl.DataFrame:
    """Known classes: `object_id`, `label`, and `branch` if the table has one.

    Parameters
    ----------
    source : path or table
        One row for each object. Those with a blank label are left out.
    overlapping : bool
        Allow several labels for one object.

    Raises
    ------
    OddlightError
        If there is no id or label column, or labels or branches conflict.

    Examples
    --------
    >>> read_labels({"oid": ["007", "008"], "classALeRCE": ["SNIa", ""]}).rows()
    [('007', 'SNIa')]
    """
    name, table = read_objects(source)
    spelling = {canonical(column): column for column in reversed(table.columns)}
    label = next((spelling[usual] for usual in LABEL_NAMES if usual in spelling), None)
    if label is None:
        raise OddlightError(f"{name}: no 'label' column among {', '.join(table.columns[:12])}")
    found = {"label": label, **({"branch": spelling["branch"]} if "branch" in spelling else {})}
    with errors_naming(name):
        texts = {role: _class_names(table[column]) for role, column in found.items()}
    labels = table.select("object_id", **texts).drop_nulls("label").unique()
    labels = labels.sort(labels.columns)
    if labels.is_empty():
        raise OddlightError(f"{name}: column {label!r} holds no labels")
    if "branch" in found:
        labels = _with_one_branch_each(labels, name)
    torn = labels.filter(pl.col("object_id").is_duplicated())
    if torn.height and not overlapping:
        first = torn.filter(object_id=torn["object_id"][0])
        raise OddlightError(
            f"{name}: conflicting labels for {first['object_id'][0]} "
            f"({', '.join(first['label'])}); {torn['object_id'].n_unique()} object(s) have several"
        )
    return labels


def _class_names(column: pl.Series) -> pl.Series:
    """Names that differ only in case or in a final full stop take their commonest spelling."""
    text = cells.identifiers(column).str.normalize("NFKC").alias("name")
    text = text.zip_with(~cells.is_blank(text), text.clear(1))
    usual: dict[str, str] = {}
    counts = text.drop_nulls().value_counts().sort("count", "name", descending=[True, False])
    for name in counts["name"]:
        if (same := usual.setdefault(name.casefold().rstrip("."), name)) != name:
            log.warning("The label %r is taken for %r", name, same)
            text = text.replace(name, same)
    return text


def _with_one_branch_each(labels: pl.DataFrame, name: str) -> pl.DataFrame:
    if labels["branch"].is_null().all():
        return labels.drop("branch")
    branches = labels.group_by("label").agg(pl.col("branch").drop_nulls().unique().sort())
    for label, found in branches.sort("label").iter_rows():
        if len(found) != 1:
            cause = f"is in several branches ({', '.join(found)})" if found else "has no branch"
            raise OddlightError(f"{name}: class {label} {cause}")
    filled = labels.with_columns(pl.col("branch").drop_nulls().first().over("label"))
    return filled.unique(maintain_order=True)


def match_labels(labels: pl.DataFrame, objects: LightCurves | Iterable[str]) -> pl.DataFrame:
    """The labels of the given objects. Labels that match none are reported.

    With light curves, a label may name any of the data-release ids that an object was merged from.
    """
    if isinstance(objects, LightCurves):
        if "original_id" in objects.points.columns:
            ids = objects.points.select("original_id", "object_id").drop_nulls().unique()
            merged = pl.col("object_id").replace(ids["original_id"], ids["object_id"])
            labels = labels.with_columns(merged).unique(maintain_order=True)
        objects = objects.ids
    present = pl.Series(values=objects, dtype=pl.String)
    known = labels["object_id"].is_in(present.implode())
    strangers = labels.filter(~known)["object_id"].unique(maintain_order=True)
    if not known.any():
        raise OddlightError(
            f"no label matches an object: the labels have ids like {strangers.first()!r}, "
            f"and the input has ids like {present.first()!r}"
        )
    if len(strangers):
        log.warning(
            "%d labelled id(s) match no object, such as %s",
            len(strangers),
            ", ".join(strangers[:3]),
        )
    return labels.filter(known)
