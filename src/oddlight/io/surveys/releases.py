"""ZTF data releases, where one star has an id for each field and filter."""

import numpy as np
import polars as pl

from oddlight.io.cleaning.times import direction

MATCH_RADIUS = np.radians(1.5 / 3600)  # the radius of ZTF's own source matching
PAIRING_DAYS = 5.0
MIN_PAIRS = 5

_POSITIONS = pl.Schema({"original_id": pl.String, "ra": pl.Float64, "dec": pl.Float64})
_SERIES = ("object_id", "band", "original_id")


def release_positions(raw: pl.DataFrame) -> pl.DataFrame:
    """One position for each data-release id among raw rows. Tables of these can be concatenated."""
    if not set(_POSITIONS).issubset(raw.columns):
        return _POSITIONS.to_frame()
    return _one_position(raw.filter(pl.col("original_id") == pl.col("object_id")))


def _one_position(rows: pl.DataFrame) -> pl.DataFrame:
    # An id's positions differ by a tenth of the radius. The least does not depend on batching.
    placed = rows.select(*_POSITIONS).filter(pl.col("ra").is_finite(), pl.col("dec").abs() <= 90)
    return placed.sort("original_id", "ra", "dec").unique("original_id", keep="first")


def merged_ids(positions: pl.DataFrame) -> pl.DataFrame:
    """The `object_id` of each `original_id` that joins another: the lowest id of its star.

    The closest pairs join first, and two ids of one field and filter are always two stars.
    """
    from scipy.spatial import KDTree

    table = _one_position(positions).sort(pl.col("original_id").cast(pl.Int64))
    towards = direction(table["ra"].to_numpy(), table["dec"].to_numpy())
    pairs = KDTree(towards).query_pairs(MATCH_RADIUS, output_type="ndarray")
    distance = np.linalg.norm(towards[pairs[:, 0]] - towards[pairs[:, 1]], axis=1)
    field = table["original_id"].str.head(-11).to_list()
    leader = np.arange(table.height)
    members: dict[int, dict[str, int]] = {}
    for pair in pairs[np.lexsort((pairs[:, 1], pairs[:, 0], distance))].tolist():
        low, high = sorted(int(leader[index]) for index in pair)
        kept, joining = (members.get(index) or {field[index]: index} for index in (low, high))
        if kept.keys().isdisjoint(joining):
            members[low] = kept | joining
            members.pop(high, None)
            leader[list(joining.values())] = low
    ids = table.select("original_id", object_id=table["original_id"].gather(leader))
    return ids.filter(pl.col("original_id") != pl.col("object_id"))


def apply_ids(raw: pl.DataFrame, ids: pl.DataFrame) -> pl.DataFrame:
    """Give raw rows the ids that `merged_ids` chose."""
    if ids.is_empty():
        return raw
    return raw.with_columns(pl.col("object_id").replace(ids["original_id"], ids["object_id"]))


def _split_by_field(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Good points of bands seen in several fields: the best-sampled field's, and the others'."""
    usable = rows.filter("good", pl.col("original_id").is_not_null()).select(*_SERIES, "mjd", "mag")
    usable = usable.filter(pl.col("original_id").n_unique().over("object_id", "band") > 1)
    is_main = pl.col("original_id") == pl.col("original_id").mode().min().over("object_id", "band")
    return usable.filter(is_main).drop("original_id"), usable.filter(~is_main)


def _compare_fields(rows: pl.DataFrame) -> pl.DataFrame:
    """For each lesser field, its magnitudes less the main field's at nearly the same times."""
    main, others = _split_by_field(rows)
    paired = others.join_asof(
        main.with_columns(level=pl.col("mag").median().over("object_id", "band")),
        on="mjd",
        by=("object_id", "band"),
        strategy="nearest",
        coalesce=False,
        check_sortedness=False,
    )
    near = (pl.col("mjd") - pl.col("mjd_right")).abs() <= PAIRING_DAYS
    step = (pl.col("mag") - pl.col("mag_right")).filter(near)
    pairs = pl.col("mjd_right").filter(near).n_unique()
    scatter = 1.4826 * (step - step.median()).abs().median()
    return paired.group_by(_SERIES).agg(
        points=pl.len(),
        pairs=pairs,
        offset=step.median(),
        error=1.2533 * scatter / pairs.sqrt(),
        gap=(pl.col("mag").median() - pl.col("level").first()).abs(),
    )


def align_fields(rows: pl.DataFrame) -> pl.DataFrame:
    """Take each significant offset between fields off the lesser field, as `field_offset`."""
    significant = pl.col("offset").abs() > pl.max_horizontal(3 * pl.col("error"), 1e-3)
    offsets = _compare_fields(rows).filter(pl.col("pairs") >= MIN_PAIRS, significant)
    joined = rows.join(offsets.select(*_SERIES, "offset"), _SERIES, "left", maintain_order="left")
    offset = pl.col("offset").fill_null(0)
    earlier = pl.col("field_offset").fill_null(0) if "field_offset" in rows.columns else 0
    return joined.with_columns(mag=pl.col("mag") - offset, field_offset=earlier + offset).drop(
        "offset"
    )


def unaligned_offsets(rows: pl.DataFrame) -> pl.DataFrame:
    """Each object's largest gap in median magnitude between fields that never overlap in time."""
    apart = _compare_fields(rows).filter(pl.col("pairs") < MIN_PAIRS, pl.col("points") >= MIN_PAIRS)
    return apart.group_by("object_id").agg(unaligned_offset=pl.col("gap").max())
