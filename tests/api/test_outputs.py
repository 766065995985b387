"""No job replaces or deletes an input, or a file that oddlight did not write."""

import os
import shutil
from pathlib import Path

import pytest

import oddlight
from oddlight.outputs import ResultFolder, written_files

V1 = Path(__file__).parent.parent / "stored" / "v1"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def home(tmp_path, monkeypatch, small_survey):
    """`d/a.csv` and `d/b.csv` hold photometry."""
    monkeypatch.chdir(tmp_path)
    Path("d").mkdir()
    ids = small_survey.curves.ids
    for name, chosen in (("a", ids[:12]), ("b", ids[12:24])):
        small_survey.curves.select(chosen).to_table().write_csv(f"d/{name}.csv")
    return tmp_path


@pytest.mark.parametrize(
    ("theirs", "command"),
    [
        ("d/candidates.csv", "find d -o d"),
        ("d/skipped.csv", "find d/a.csv -o d"),
        ("d/report.html", "find d/a.csv -o d --no-report"),
        ("d/run.json", "find d/a.csv -o d"),
        ("d/candidates.csv", "demo -o d"),
        ("d/c.csv", "convert d -o d/c.csv"),
        ("d/c.csv", "convert d/*.csv -o d/../d/c.csv"),
        ("d/c.csv", "features d -o d/c.csv"),
        ("d/c.csv", "train d -o d/c.csv"),
        ("notes.txt", "train d -o notes.txt"),
    ],
)
def test_a_users_file_is_refused_as_output(cli, home, theirs, command):
    shutil.copy("d/b.csv", theirs)
    before = contents(home)
    result = cli(*command.split())
    assert result.code == 1 and Path(theirs).name in result.err
    assert contents(home) == before


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_under_another_name(cli, home, link):
    link(home / "d" / "a.csv", "alias.csv")
    assert "is an input too" in cli("convert", "alias.csv", "-o", "d/a.csv").err


def test_a_rerun_deletes_its_own_store_and_nothing_else(home):
    theirs = [Path("oddlight-data", name, "points.csv") for name in ("night1", "0123456789ab")]
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    first = oddlight.find("d", ".")
    (first.store.root / "notes.txt").write_text("mine")
    second = oddlight.find("d", ".", report=False)
    assert [path.read_text() for path in theirs] == ["mine", "mine"]
    assert [path.name for path in first.store.root.iterdir()] == ["notes.txt"]
    assert second.scores.equals(first.scores) and not second.report_path.exists()


def test_an_edited_result_is_the_users(home):
    run = oddlight.find("d", "run", report=False)
    with (run.folder / "candidates.csv").open("a") as file:
        file.write("follow these up\n")
    with pytest.raises(oddlight.OddlightError, match=r"candidates\.csv.*not as oddlight wrote it"):
        oddlight.find("d", "run", report=False)


def test_a_runs_own_files_cannot_be_its_next_input(home):
    run = oddlight.find("d", "run", report=False)
    for path in (run.folder / "scores.parquet", *run.store.root.glob("features/*.parquet")):
        with pytest.raises(oddlight.OddlightError, match="is an input too"):
            oddlight.find(path, "run")


def test_a_released_run_can_be_replaced(home):
    shutil.copytree(V1 / "run", "run")
    run = oddlight.find("d", "run", report=False)
    assert list(Path("run/oddlight-data").iterdir()) == [
        Path("run/oddlight-data", run.info["store"])
    ]
    assert run.verdicts.table().height == 2


def test_a_folder_holds_one_kind_of_result(home):
    oddlight.find("d", "run", report=False)
    for kind in ("stream", "study", "evaluation"):
        with pytest.raises(oddlight.OddlightError, match="another job's results"):
            ResultFolder(Path("run"), kind).check([])


def publish(folder, **files):
    with folder.publishing({"format_version": 1, "oddlight": "0"}) as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def test_publishing_that_is_cut_short_can_be_repeated(tmp_path, monkeypatch):
    folder, move = ResultFolder(tmp_path, "study"), Path.replace
    publish(folder, a="1", b="1", stale="1")

    def interrupted(source, target):
        if target.name == "b":
            raise KeyboardInterrupt
        return move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        publish(folder, a="2", b="2")
    folder.check(["a", "b"])
    publish(folder, a="3", b="3")
    assert written_files(tmp_path) == set(tmp_path.iterdir()) and not (tmp_path / "stale").exists()


def test_a_file_that_is_edited_during_the_job_is_kept(tmp_path):
    folder = ResultFolder(tmp_path, "study")
    publish(folder, a="1")
    (tmp_path / "a").write_text("my notes")
    publish(folder, a="2")
    assert [path.read_text() for path in sorted(tmp_path.glob("a*"))] == ["2", "my notes"]
