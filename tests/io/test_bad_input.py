import gzip
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddlight import OddlightError, read
from oddlight.io import write_table
from oddlight.io.limits import MIB
from tests.io.checks import assert_reads_as, assert_refused, written
from tests.io.test_formats import per_object, tar_of

HEADER = "object_id,mjd,band,mag,mag_err\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", None, "no such file"),
        ("a.csv", "", "the file is empty"),
        ("a.parquet", "", "the file is empty"),
        ("a.csv", HEADER, "no usable light curve"),
        ("a.csv", HEADER + "a,58000,g,18,0\n", "zero or negative error: 1 row"),
        ("a.csv", "object_id,band,mag,mag_err\na,g,18,0.1\n", "no time column"),
        ("a.csv", HEADER + "a,58000,g,18,0.1\na,58001,g", "truncated"),
        ("a.csv", HEADER + "a,58000,g,18,0.1\na,58,001,g,18,0.1\n", "row 2 has 6 fields"),
        ("a.csv", HEADER + 'a,"58,000.5",g,18,0.1\n', "'58,000.5' in data row 1"),
        ("a.csv", HEADER + 'a,58000,g,18,0.1\n"a,58001,g,18,0.1\n', "unclosed quote"),
        ("a.csv", HEADER.encode("utf-16"), "not UTF-8"),
        ("a.csv", (HEADER + "é,58000,g,18,0.1\n").encode("latin-1"), "not UTF-8"),
        ("a.csv", HEADER + "a,58000,g,18,0.1\n" * 999 + "\0" * 999, "as a broken download"),
        ("a.xml", "<?xml version='1.0'?><page/>", "XML, but not a VOTable"),
        ("a.dat", "58000 18\n58001 18\n", "no header"),
        ("a.parquet", "PAR1 and no more", "truncated, damaged"),
        ("a.fits", "SIMPLE  = nonsense", "truncated, damaged"),
        ("a.json", '{"detections": [', "truncated, damaged"),
        ("a.xlsx", "PK\x03\x04", "save the table as CSV"),
    ],
)
def test_one_line_and_the_earlier_output_untouched(cli, tmp_path, name, content, cause):
    output = written(tmp_path / "out.csv", "earlier")
    if content is not None:
        written(tmp_path / name, content)
    result = cli("convert", tmp_path / name, "-o", output)
    [line] = result.err.splitlines()
    assert result.code == 1
    assert name in line
    assert cause in line
    assert output.read_text() == "earlier"


def test_convert_shows_what_it_understood(cli, table, tmp_path):
    pl.concat([table, table[:2]]).write_csv(tmp_path / "a.csv")
    result = cli("convert", tmp_path / "a.csv", "-o", tmp_path / "b.parquet")
    assert result.code == 0
    assert "3 object(s), 24 points" in result.out
    assert "Dropped 2 rows: duplicate" in result.out
    assert {"kind", "good", *table.columns} <= set(pl.read_parquet(tmp_path / "b.parquet").columns)
    assert "must end in" in cli("convert", tmp_path / "a.csv", "-o", tmp_path / "b.doc").err
    assert "overwritten" in cli("convert", tmp_path / "a.csv", "-o", tmp_path / "a.csv").err


def test_bad_files_among_many_are_named_and_show_in_the_exit_status(cli, table, tmp_path):
    bad = {
        "empty.csv": "",
        "noise.csv": b"\x89\xfe\0\1",
        "prose.csv": "404 page not found\n",
        "cut.parquet": "PAR1",
        "dates.csv": "mjd,band,mag,mag_err\nyesterday,g,18,0.1\n",
    }
    for name, content in (per_object(table) | bad).items():
        written(tmp_path / "in" / name, content)
    written(tmp_path / "in/nothing.csv", "mjd,band,mag,mag_err\n")
    result = cli("convert", tmp_path / "in", "-o", tmp_path / "out.csv")
    assert result.code == 3
    assert all(name in result.err for name in bad)
    assert "Skipped nothing: no points" in result.out
    assert_reads_as(tmp_path / "out.csv", table)


def test_a_stray_cell_costs_its_row_and_is_reported(table, tmp_path, caplog):
    text = table.write_csv().replace("58000.125", "#VALUE!")
    assert_reads_as(written(tmp_path / "a.csv", text), table[1:])
    assert "a.csv: column 'mjd' holds '#VALUE!' in data row 1" in caplog.text


@pytest.mark.parametrize("kept", [2048, 2100, 2600])
def test_a_cut_archive_gives_what_it_has_and_is_named(table, tmp_path, kept):
    path = written(tmp_path / "a.tar", tar_of(per_object(table))[:kept])
    curves = read(path)
    assert len(curves) == 2
    assert "truncated" in curves.unread[str(path)]


def test_a_cut_fits_file_is_refused(table, tmp_path):
    write_table(pl.concat([table] * 10), tmp_path / "a.fits")
    assert_refused(written(tmp_path / "b.fits", (tmp_path / "a.fits").read_bytes()[:9000]), "trunc")


def test_size_limits(tmp_path, monkeypatch):
    assert_refused(written(tmp_path / "a.csv", HEADER + "x" * 2 * MIB), "line is longer")
    monkeypatch.setattr("oddlight.io.sources.EXPANSION_ALLOWANCE", 1000)
    repeats = (HEADER + "a,58000,g,18,0.1\n" * 200_000).encode()
    assert_refused(written(tmp_path / "a.csv.gz", gzip.compress(repeats)), "200 times its size")
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", repeats)
    assert_refused(tmp_path / "a.zip", "a.zip::a.csv.*200 times its size")
    monkeypatch.setattr("oddlight.io.sources.MAX_WHOLE_BYTES", MIB)
    assert_refused(written(tmp_path / "a.json", " " * 2 * MIB), "limit of 1 MiB")


@given(st.text(alphabet='ab01.,; \t"#\n>-', max_size=60), st.booleans())
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, text, with_header):
    path = written(tmp_path_factory.getbasetemp() / "fuzz.csv", HEADER * with_header + text)
    try:
        outcome = f"{path}: {len(read(path))} objects"
    except OddlightError as error:
        outcome = str(error)
    assert outcome.startswith(f"{path}: ")
    assert "\n" not in outcome
