"""Bad input ends in one line and a non-zero status, and leaves earlier output as it was."""

import shutil

import polars as pl
import pytest
from filelock import FileLock

import oddlight
from oddlight.execution.claims import WORK


@pytest.fixture
def files(tmp_path, monkeypatch, small_survey, whole_run):
    monkeypatch.chdir(tmp_path)
    rows = small_survey.detections
    rows.write_parquet("good.parquet")
    rows.drop("mjd").write_csv("timeless.csv")
    rows.with_columns(mag_err=0.0).write_csv("exact.csv")
    rows.group_by("object_id").head(1).write_csv("sparse.csv")
    rows.head(150).write_csv("few.csv")
    rows.with_columns(band=pl.lit("K")).write_parquet("infrared.parquet")
    pl.DataFrame({"object_id": ["a", "b"], "label": ["x", "y"]}).write_csv("strangers.csv")
    pl.DataFrame({"object_id": ["a", "b"], "size": [1.5, 2.5]}).write_csv("table.csv")
    (tmp_path / "empty.csv").touch()
    shutil.copytree(whole_run.folder, "run")
    shutil.copy(whole_run.store.model_path, "model")
    (tmp_path / "cut").write_bytes(whole_run.store.model_path.read_bytes()[:2000])
    (tmp_path / "out.csv").write_text("earlier")
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(cli, folder, arguments, cause):
    before = contents(folder)
    result = cli(*arguments.split())
    assert result.code == 1
    assert cause in result.err
    assert len(result.err.splitlines()) == 1
    assert contents(folder) == before


@pytest.mark.parametrize("command", ["find -o run", "train -o model", "features -o new/out.csv"])
@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.csv", "missing.csv: no such file"),
        ("empty.csv", "empty.csv"),
        ("timeless.csv", "time"),
        ("exact.csv", "exact.csv: no usable"),
        ("sparse.csv", "sparse.csv: no usable object"),
    ],
)
def test_unusable_input(cli, files, cut_small, command, large, name, cause):
    if large:
        cut_small()
    assert_refused(cli, files, f"{command} {name}", cause)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("few.csv", "--model"),
        ("sparse.csv --model model", "no usable object"),
        ("good.parquet --model cut", "cut: "),
        ("good.parquet --model nothing", "no such model"),
        ("infrared.parquet --model model", "bands g, r"),
        ("table.csv --model model", "lacks"),
        ("table.csv --period-range 1 2", "is a feature table"),
        ("good.parquet --model model --set agn", "--set agn contradicts"),
        ("good.parquet --model model --detector ae", "--detector ae contradicts"),
        ("good.parquet --model ztf-transients --photometry apparent", "contradicts"),
        ("good.parquet --model model --period-range 1 2", "contradicts"),
        ("good.parquet --model model --labels strangers.csv", "cannot go with --model"),
        ("good.parquet --labels strangers.csv", "no label matches"),
        ("good.parquet --catalog table.csv", "no row of the catalogue"),
        ("good.parquet --probabilities table.csv", "needs classes"),
        ("good.parquet --set best", "best"),
        ("good.parquet --detector best", "best"),
        ("good.parquet --period-range 2 1", "shorter first"),
        ("good.parquet --where perod<1", "did you mean period"),
        ("good.parquet --column mjd=epoch", "epoch"),
        ("run/scores.parquet", "would be overwritten"),
    ],
)
def test_find_refuses(cli, files, arguments, cause):
    assert_refused(cli, files, f"find -o run {arguments}", cause)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("features good.parquet -o good.parquet", "would be overwritten"),
        ("features good.parquet -o out.xlsx", "must end in"),
        ("features table.csv -o out.csv", "feature table already"),
        ("train good.parquet -o strangers.csv --labels strangers.csv", "would be overwritten"),
        ("train good.parquet -o run", "is a folder"),
        ("find good.parquet -o out.csv", "is a file"),
        ("find good.parquet -o out.csv/run", "cannot be written"),
    ],
)
def test_bad_outputs_are_refused(cli, files, arguments, cause):
    assert_refused(cli, files, arguments, cause)


def test_two_jobs_cannot_write_one_run(files):
    with (
        FileLock(files / "run" / WORK / "lock"),
        pytest.raises(oddlight.OddlightError, match="another job"),
    ):
        oddlight.find("good.parquet", "run")


@pytest.mark.parametrize("options", [{"threshold": 5}, {"threads": 0}, {"seed": -1}])
def test_python_checks_the_ranges_that_the_command_line_does(files, options):
    with pytest.raises(oddlight.OddlightError, match=next(iter(options))):
        oddlight.find("good.parquet", **options)
