"""However the input is cut, the results are those of one partition in memory."""

from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import oddlight
from oddlight import io
from oddlight.execution import splitting, training
from oddlight.execution.loading import load
from oddlight.model import fitting

IDS = st.sampled_from([None, "0", "007", "a", "B", "b", "é", "zz", "星"])
QUICK = {"feature_set": "agn", "detector": "iforest"}


@contextmanager
def opened(inputs):
    with load(inputs, oddlight.Options()) as loaded:
        yield loaded.parts


def test_find_gives_the_same_run(cut_small, spread_files, whole_run, tmp_path, assert_same_run):
    cut_small()
    run = oddlight.find(spread_files, tmp_path)
    assert run.info["partitions"] > 2
    assert_same_run(run, whole_run)
    assert not list(tmp_path.glob(".*"))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(
    ids=st.lists(IDS, min_size=1, max_size=60).filter(any),
    files=st.integers(1, 4),
    rows=st.sampled_from([20, 150, 10_000]),
)
def test_every_row_lands_in_exactly_one_partition(cut_small, ids, files, rows):
    cut_small(rows)
    table = pl.DataFrame({"object_id": pl.Series(ids, dtype=pl.String)}).with_columns(
        mjd=59000.0 + pl.int_range(pl.len()), band=pl.lit("r"), mag=18.0, mag_err=0.1
    )
    tables = [table.gather_every(files, start) for start in range(min(files, len(ids)))]
    whole = oddlight.read(tables)
    with opened(tables) as partitions:
        assert_frame_equal(partitions.scan("points").collect(), whole.points)
        assert partitions.scan("objects").collect()["object_id"].equals(whole.ids)
        assert partitions.dropped == whole.dropped


def test_partitions_are_about_equally_heavy(cut_small, spread_files):
    cut_small(3000)
    with opened(spread_files) as partitions:
        parts = [part.load() for part in partitions.parts]
    weights = [part.points.height + splitting.OBJECT_ROWS * len(part) for part in parts]
    assert max(weights) < min(1.5 * np.median(weights), 3600)


def test_a_file_for_each_night_does_not_multiply_the_partitions(cut_small):
    objects = pl.DataFrame({"object_id": np.arange(1000).astype(str)})
    point = {"band": pl.lit("r"), "mag": 18.0, "mag_err": 0.1}
    nights = [objects.with_columns(mjd=59000.0 + night, **point) for night in range(30)]
    cut_small(10_000)
    with opened(nights) as partitions:
        assert len(partitions.parts) == pytest.approx(
            1000 * (30 + splitting.OBJECT_ROWS) / 1e4, abs=2
        )


def test_the_recipe_is_chosen_for_the_whole_input(cut_small, small_survey, tmp_path):
    last = pl.col("object_id") > "SIM000000110"
    rows = small_survey.detections.with_columns(
        band=pl.when(last).then(pl.lit("i")).otherwise("band")
    )
    whole = oddlight.features(rows, feature_set="alerce")
    cut_small()
    cut = oddlight.features(rows, tmp_path / "f.parquet", feature_set="alerce")
    assert cut.recipe.bands == ("g", "r", "i")
    assert_frame_equal(cut.table, whole.table, check_exact=True)
    assert_frame_equal(cut.skipped, whole.skipped)


@pytest.mark.parametrize("labelled", [False, True])
def test_the_training_sample_is_full_and_the_same(cut_small, small_survey, monkeypatch, labelled):
    for module in (training, fitting):
        monkeypatch.setattr(module, "MAX_TRAINING_OBJECTS", 40)
    rows = small_survey.detections
    sparse = rows.group_by("object_id").head(2).with_columns(pl.col("object_id") + "-sparse")
    options = QUICK | {"labels": small_survey.labels if labelled else None}
    whole = oddlight.train([rows, sparse], **options)
    cut_small()
    cut = oddlight.train([rows, sparse], **options)
    assert len(cut.training_ids) == 40
    assert cut.training_ids == whole.training_ids


def test_feature_tables_are_partitioned_too(cut_small, whole_run, assert_same_run):
    table = whole_run.features().select("object_id", *whole_run.model.columns[:8])
    torn = table.head(1).with_columns(pl.exclude("object_id") + 1)
    tables = [table.head(60), table.slice(60).drop(table.columns[-1]), torn]
    whole = oddlight.find(tables, detector="iforest", report=False)
    cut_small(2000)
    cut = oddlight.find(tables, detector="iforest", report=False)
    assert cut.info["partitions"] > 2
    assert cut.skipped.height == 1
    assert_same_run(cut, whole)


def write_hats(folder, table, pixel):
    (folder / "dataset").mkdir(parents=True)
    (folder / "properties").write_text("dataproduct_type=object\n")
    leaves = folder / "dataset" / "Norder=1" / "Dir=0"
    leaves.mkdir(parents=True)
    for (number,), rows in table.with_columns(pixel=pixel).group_by("pixel"):
        rows.drop("pixel").write_parquet(leaves / f"Npix={number}.parquet")


def test_a_hats_catalogue_is_taken_by_its_pixels(cut_small, small_survey, tmp_path):
    nested = small_survey.detections.group_by("object_id", maintain_order=True).agg(
        lc=pl.struct("mjd", "band", "mag", "mag_err")
    )
    write_hats(tmp_path, nested, pl.int_range(pl.len()) % 3)
    cut_small(1_000_000)
    with opened(tmp_path) as partitions:
        found = [part.ids()["object_id"].to_list() for part in partitions.parts]
    assert found == [nested["object_id"].gather_every(3, pixel).to_list() for pixel in range(3)]


def test_objects_that_straddle_pixels_of_detections_stay_whole(cut_small, small_survey, tmp_path):
    write_hats(tmp_path, small_survey.detections, pl.int_range(pl.len()) % 3)
    cut_small()
    with opened(tmp_path) as partitions:
        assert partitions.census["objects"] == len(small_survey.curves)


def test_data_release_ids_merge_across_files(cut_small, small_survey, tmp_path):
    number = pl.col("object_id").str.slice(3).cast(pl.Int64)
    for code, band in enumerate("gr", 1):
        small_survey.detections.filter(band=band).select(
            "mjd",
            "mag",
            oid=686_000_000_000_000 + code * 10**11 + number,
            magerr="mag_err",
            catflags=0,
            filtercode=pl.lit(f"z{band}"),
            ra=10 + number / 100,
            dec=20.0,
        ).write_csv(tmp_path / f"{band}.csv")
    whole = io.read(tmp_path)
    cut_small()
    with opened(tmp_path) as partitions:
        assert partitions.census["objects"] == len(whole) == len(small_survey.curves)
        assert_frame_equal(partitions.scan("points").collect(), whole.points)
    by_r_id = pl.DataFrame({"oid": 686_200_000_000_000 + np.arange(30), "label": "any"})
    assert len(oddlight.train(tmp_path, labels=by_r_id, **QUICK).training_ids) > 20
