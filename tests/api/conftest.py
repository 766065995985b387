import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddlight
from oddlight.execution import measuring, partitions, splitting, training
from oddlight.simulate import simulate

SHORT_CURVES = {"SNIa": 2, "SNII": 1, "QSO": 1}


@pytest.fixture(scope="session")
def small_survey():
    return simulate(120, mix=SHORT_CURVES, planted={"TDE": 1}, nights=40)


@pytest.fixture(scope="session")
def messy_rows(small_survey):
    """Shuffled rows, with repeats, rows without an id, and objects that cannot be scored."""
    rows = small_survey.detections
    extra = [
        rows.head(7),
        rows.head(3).with_columns(object_id=pl.lit(None, pl.String)),
        rows.head(1).with_columns(object_id=pl.lit("007")),
        rows.head(9).with_columns(object_id=pl.lit("no errors"), mag_err=0.0),
    ]
    return pl.concat([rows, *extra]).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(scope="session")
def spread_files(messy_rows, tmp_path_factory):
    """A folder in which every object's rows are spread over five files."""
    folder = tmp_path_factory.mktemp("spread")
    for number in range(5):
        messy_rows.gather_every(5, number).write_parquet(folder / f"night{number}.parquet")
    return folder


@pytest.fixture(scope="session")
def whole_run(spread_files, tmp_path_factory):
    """`find` on those files as one partition in memory."""
    return oddlight.find(spread_files, tmp_path_factory.mktemp("whole"), report=False)


@pytest.fixture
def cut_small(monkeypatch):
    """Call it to make small input count as large, in partitions of about `rows` points."""

    def cut(rows=4000):
        monkeypatch.setattr(partitions, "IN_MEMORY_BYTES", 0)
        monkeypatch.setattr(splitting, "PARTITION_ROWS", rows)
        monkeypatch.setattr(splitting, "READ_BYTES", 30_000)

    return cut


@pytest.fixture
def measured(monkeypatch):
    """The ids of the objects that jobs measure, with any repeats."""
    ids, measure = [], measuring.measure

    def counting(curves, *arguments):
        extraction = measure(curves, *arguments)
        ids.extend(extraction.table["object_id"])
        return extraction

    for module in (measuring, training):
        monkeypatch.setattr(module, "measure", counting)
    return ids


@pytest.fixture
def assert_same_run():
    def compare(run, other):
        scores = (r.scores.drop("label", strict=False) for r in (run, other))
        assert_frame_equal(*scores, check_exact=True)
        assert_frame_equal(run.skipped, other.skipped)
        assert_frame_equal(
            *(r.explanations.sort("object_id", maintain_order=True) for r in (run, other))
        )
        assert run.info["dropped"] == other.info["dropped"]

    return compare
