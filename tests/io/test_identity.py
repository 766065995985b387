"""Which object a row belongs to."""

import shutil

import numpy as np
import polars as pl
import pytest

from oddlight import read
from oddlight.execution.splitting import _Spiller
from oddlight.execution.workspace import FolderWorkspace
from oddlight.io import expand
from oddlight.outputs import ResultFolder
from tests.io.checks import assert_refused, written


def curves(column, values, levels, days_apart=0.3):
    rng = np.random.default_rng(0)
    return pl.concat(
        pl.DataFrame({"mjd": 59000 + index * days_apart + np.arange(20.0)}).with_columns(
            pl.lit(value).alias(column), mag=rng.normal(level, 0.05, 20), mag_err=0.05
        )
        for index, (value, level) in enumerate(zip(values, levels, strict=True))
    )


@pytest.mark.parametrize(
    "table",
    [
        curves("kic", [757450, 892772], [15, 15]),
        curves("transient", ["SN2020oi", "SN2021abc"], [18, 18], days_apart=300),
        curves("lc", [1, 2, 3], [15, 17, 16]).sort("mjd"),
        curves("plate", ["a", "b"], [15, 15]),
    ],
)
@pytest.mark.parametrize("copies", [1, 3])
def test_several_objects_are_never_merged_into_one(table, copies, tmp_path):
    for copy in range(copies):
        table.write_csv(tmp_path / f"part{copy}.csv")
    name = table.columns[1]
    assert_refused(tmp_path, f"part0.csv: .* give --column object_id={name}")
    assert len(read(tmp_path, columns={"object_id": name})) == table[name].n_unique()
    assert len(read(tmp_path, columns={"object_id": "filename"})) == copies


@pytest.mark.parametrize(
    "table",
    [
        curves("blend", [0, 1], [15, 15.1]).sort("mjd"),
        curves("night", [20200101, 20200102], [15, 16]),
        curves("telescope", ["P48", "LT"], [15, 15.6]),
        curves("wavelength", [4770, 6231], [15, 16]).with_columns(band=pl.col("wavelength")),
        curves("airmass", [1.123456, 1.534567], [15, 15]),
    ],
)
def test_a_column_about_the_observations_is_no_reason_to_refuse(table, tmp_path, caplog):
    table.write_csv(tmp_path / "star.csv")
    assert read(tmp_path / "star.csv").ids.to_list() == ["star"]
    assert not caplog.records


STAR = curves("band", ["g"], [15])


def write_stars(folder, *names):
    for name in names:
        STAR.write_csv(written(folder / name, ""))


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["a/lightcurve.csv", "b/lightcurve.csv", "c/lightcurve.csv"], ["a", "b", "c"]),
        (["a/ztf.csv", "b/ztf.csv", "b/atlas.csv", "d/gaia.csv"], ["a", "b", "d"]),
        (["a/g.csv", "a/r.csv", "b/g.csv"], ["a", "b"]),
        (["a/phot/lc.csv", "b/phot/lc.csv"], ["a", "b"]),
        (["a.csv", "c.csv", "ztf.csv"], ["a", "c", "ztf"]),
        (["ztf/star.csv", "atlas/star.csv"], ["star"]),
        (["2020/ZTF20aaelulu.csv", "2021/ZTF20aaelulu.csv"], ["ZTF20aaelulu"]),
        (["a.csv", "_extra.csv"], ["_extra", "a"]),
    ],
)
def test_ids_from_paths(tmp_path, names, ids):
    write_stars(tmp_path, *names)
    assert read(tmp_path).ids.to_list() == ids
    assert read([tmp_path / name for name in names]).ids.to_list() == ids


def test_files_of_one_name_in_two_folders_need_a_choice(tmp_path):
    write_stars(tmp_path, "field1/star_0.csv", "field2/star_0.csv")
    assert_refused(tmp_path, "same name as .*field2.*object_id=path")
    advised = {
        "path": ["field1/star_0", "field2/star_0"],
        "folder": ["field1", "field2"],
        "filename": ["star_0"],
    }
    archive = shutil.make_archive(tmp_path / ".packed/all", "tar", tmp_path, ".")
    assert "same name as" in read(archive).unread.popitem()[1]
    for choice, ids in advised.items():
        assert read(tmp_path, columns={"object_id": choice}).ids.to_list() == ids
        assert read(archive, columns={"object_id": choice}).ids.to_list() == ids


@pytest.mark.parametrize(
    "sources",
    [["nan"], [None], ["Smith et al. 2020", "this work"], ["2019ApJ...873...92B"], ["ZTF", "ATLAS"],
     ["Smith 2020", "Li+19"], ["P48"], ["20,23", "1,4"]],
)  # fmt: skip
def test_where_points_came_from_is_no_id(tmp_path, sources):
    for name in "ab":
        STAR.with_columns(Source=pl.Series(sources * 20)[:20]).write_csv(tmp_path / f"{name}.csv")
    assert read(tmp_path).ids.to_list() == ["a", "b"]


def test_a_source_column_of_designations_is_the_id_and_a_doubtful_one_is_refused(tmp_path):
    curves("Source", ["SN 2011fe", "J0123+45"], [15, 15]).write_csv(tmp_path / "a.csv")
    assert read(tmp_path).ids.to_list() == ["J0123+45", "SN 2011fe"]
    curves("Source", [1, 2], [15, 15]).write_csv(tmp_path / "a.csv")
    assert_refused(tmp_path, "--column object_id=Source")
    assert len(read(tmp_path, columns={"object_id": "Source"})) == 2


def test_a_blank_id_column_is_judged_file_by_file(tmp_path):
    STAR.with_columns(name=pl.lit("nan")).write_csv(tmp_path / "a.csv")
    STAR.with_columns(name=pl.lit("RR Lyr")).write_csv(tmp_path / "b.csv")
    assert read(tmp_path).ids.to_list() == ["RR Lyr", "a"]


def test_ids_that_differ_in_a_decimal_stay_apart(tmp_path):
    both = curves("object_id", ["1.0", "1"], [15, 16])
    both.write_csv(tmp_path / "a.csv")
    both.write_parquet(tmp_path / "a.parquet")
    for given in (both, tmp_path / "a.csv", tmp_path / "a.parquet"):
        assert read(given).ids.to_list() == ["1", "1.0"]
    curves("object_id", [1.0, 2.0], [15, 16]).write_csv(tmp_path / "floats.csv")
    assert read(tmp_path / "floats.csv").ids.to_list() == ["1", "2"]


def test_only_what_oddlight_wrote_is_passed_over_quietly(tmp_path, caplog):
    write_stars(tmp_path, "a.csv", "theirs/b.csv", ".hidden.csv", ".old/d.csv", "e.xlsx")
    written(tmp_path / "theirs/run.json", '{"run": 3}')
    written(tmp_path / "labels.csv", "object_id,label\na,RRL\n")
    with ResultFolder(tmp_path / "ours", "run").publishing(
        {"format_version": 2, "package_version": "1", "store": "x"}
    ) as scratch:
        write_stars(scratch, "candidates.csv")
    write_stars(tmp_path, "ours/f.csv")
    with caplog.at_level("INFO", "oddlight"):
        assert read(tmp_path).ids.to_list() == ["a", "b", "f"]
    for name in (".hidden.csv", ".old", "e.xlsx", "labels.csv", "theirs/run.json"):
        assert name in caplog.text
    assert "ours/" not in caplog.text


def test_a_worker_keeps_the_names_of_what_it_passed_over_for_its_client(tmp_path, caplog):
    written(tmp_path / "in/labels.csv", "object_id,label\na,RRL\n")
    caplog.set_level("WARNING", "oddlight")
    spiller = _Spiller(FolderWorkspace(tmp_path), None, False, 100, client=("elsewhere", 0))
    spiller.read("step", expand(tmp_path / "in"))
    [(_, message)] = spiller.workspace.facts("step")["log"]
    assert "labels.csv" in message
