import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import numpy as np
import polars as pl
import pyarrow
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import QTable, Table
from astropy.time import Time

from oddlight import read
from oddlight.io import expand, raw_batches, read_input, write_table
from tests.io.checks import assert_reads_as, assert_refused, assert_same_curves, written


def as_astropy(table):
    return Table({column.name: column.to_list() for column in table})


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def per_object(table, suffix=".csv"):
    parts = table.partition_by("object_id", as_dict=True, include_key=False)
    return {name + suffix: part.write_csv().encode() for (name,), part in parts.items()}


TEXT_FORMS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "tabs": lambda text: text.replace(",", "\t"),
    "aligned": lambda text: " " + text.replace(",", "  \t ").replace("\n", " \n  "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "spaced": lambda text: text.replace(",", ", "),
    "quoted": lambda text: '"' + text.strip().replace(",", '", "').replace("\n", '"\n"') + '"\n',
    "title": lambda text: "Object list: time and mag of each star\n\nExported,today\n" + text,
    "comments": lambda text: "# id, time, band\n" + text.replace("\n007", "\n# note, x\n007"),
    "header in a comment": lambda text: "# my stars\n#" + text.replace(",", " "),
    "excel": lambda text: "sep=;\n" + text.replace(",", ";").replace("\n", ";\n") + ";;;;;\n",
    "blank lines": lambda text: text.replace("\n007", "\n\n   \n,,,,\n007"),
    "ruled": lambda text: text.replace("\n", "\n,d,,mag,mag\n--,--,--,--,--\n", 1),
    "joined files": lambda text: text + text,
    "words": lambda text: "Object ID,MJD (d),Filter,Magnitude,Mag Error" + text[text.index("\n") :],
    "rows end in a comma": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
}


@pytest.mark.parametrize("small", [0, 10_000], ids=["by Polars", "by Python"])
@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_as_people_save_it(table, tmp_path, monkeypatch, form, small):
    monkeypatch.setattr("oddlight.io.formats.text._SMALL_BLOCK", small)
    path = written(tmp_path / "stars [1].CSV", TEXT_FORMS[form](table.write_csv()))
    assert assert_reads_as(path, table).skipped.is_empty()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda plain: pyarrow.compress(plain, "zstd", asbytes=True)),
    ],
)
def test_compression(table, tmp_path, suffix, compress):
    packed = compress(table.write_csv().encode())
    assert_reads_as(written(tmp_path / f"a.csv.{suffix}", packed), table)
    assert_refused(written(tmp_path / f"b.csv.{suffix}", packed[:-20]), "b.csv.*truncated")


@pytest.mark.parametrize(
    ("name", "form"),
    [("a.fits", "fits"), ("a.fits.gz", "fits"), ("a.ecsv", "ascii.ecsv"), ("a.xml", "votable"),
     ("a.tbl", "ascii.ipac")],
)  # fmt: skip
def test_astronomy_formats_keep_text_and_long_ids(table, tmp_path, name, form):
    as_astropy(table).write(tmp_path / name, format=form)
    assert_reads_as(tmp_path / name, table)
    numbered = table.slice(8)
    as_astropy(numbered.cast({"object_id": pl.Int64})).write(tmp_path / f"n{name}", format=form)
    assert_reads_as(tmp_path / f"n{name}", numbered)


def test_a_fits_file_with_an_extension_for_each_band(table, tmp_path):
    file = fits.HDUList([fits.PrimaryHDU(), fits.table_to_hdu(Table({"note": [1]}))])
    for (band,), part in table.partition_by("band", as_dict=True, include_key=False).items():
        file.append(fits.table_to_hdu(as_astropy(part)))
        file[-1].header["EXTNAME"] = band
    file.writeto(tmp_path / "a.fits")
    assert_reads_as(tmp_path / "a.fits", table)


def test_json_and_arrow_files(table, tmp_path):
    assert_reads_as(written(tmp_path / "a.json", table.write_json()), table)
    assert_reads_as(written(tmp_path / "a.jsonl", table.write_ndjson()), table)
    assert_reads_as(written(tmp_path / "b.json", json.dumps(table.to_dict(as_series=False))), table)
    table.write_ipc(tmp_path / "a.feather")
    assert_reads_as(tmp_path / "a.feather", table)


def test_tables_in_memory(table):
    frame = table.to_pandas()
    categories = frame.astype({"object_id": "category", "band": "category"})
    for given in (table, table.lazy(), table.to_arrow(), frame, categories, as_astropy(table)):
        assert_reads_as(given, table)
    assert_reads_as(frame.set_index("object_id"), table)
    assert_reads_as([read(table[:5]), frame[5:]], table)
    assert_refused(3.5, "cannot read a float")
    assert_refused(table.drop("object_id"), "no id column")


def test_astropy_times_units_and_masks(table):
    given = QTable(as_astropy(table.select("object_id", "band")))
    given["time"] = Time(table["mjd"], format="mjd")
    given["flux"] = (table["mag"].to_numpy() * units.ABmag).to(units.mJy)
    given["flux_err"] = (given["flux"] * table["mag_err"].to_numpy() / 1.0857362).to(units.nJy)
    assert_reads_as(given, table)
    masked = Table(as_astropy(table), masked=True)
    masked["mag"].mask[0] = True
    assert_reads_as(masked, table[1:])


@pytest.mark.parametrize("shape", ["lists", "list of structs", "struct of lists"])
def test_nested_parquet(table, tmp_path, shape):
    points = pl.exclude("object_id")
    nested = table.group_by("object_id").agg(
        pl.struct(points).alias("lc") if shape == "list of structs" else points
    )
    if shape == "struct of lists":
        nested = nested.select("object_id", lc=pl.struct(points), mag=pl.lit(5.0))
    empty = pl.DataFrame({"object_id": ["none"]})
    pl.concat([nested, empty], how="diagonal").write_parquet(tmp_path / "a.parquet")
    assert assert_reads_as(tmp_path, table).skipped.rows() == [("none", "no points")]


def test_hats_catalogue_without_its_margins_and_maps(table, tmp_path):
    nested = table.rename({"object_id": "id"}).group_by("id").agg(lc=pl.struct(pl.exclude("id")))
    written(tmp_path / "collection.properties", "")
    for name, kind, rows in (("main", "object", nested), ("edge", "margin", nested[:1])):
        written(tmp_path / name / "hats.properties", f"dataproduct_type={kind}")
        written(tmp_path / name / "partition_info.csv", "Norder,Npix\n0,1\n")
        written(tmp_path / name / "skymap.fits", "not a table")
        written(tmp_path / name / "dataset/data_thumbnail.parquet", "not a table")
        rows.write_parquet(written(tmp_path / name / "dataset/Norder=0/Dir=0/Npix=1.parquet", ""))
    assert not assert_reads_as(tmp_path, table).dropped


def test_hive_partitions_give_the_band(table, tmp_path):
    for (band,), part in table.partition_by("band", as_dict=True, include_key=False).items():
        part.write_parquet(written(tmp_path / f"band={band}/0.parquet", ""))
    assert_reads_as(tmp_path, table)


def test_one_file_per_object_in_folders_globs_and_archives(table, tmp_path):
    files = per_object(table)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, content in files.items():
            written(tmp_path / "stars" / name, content)
            written(tmp_path / "folders" / name[:-4] / "lightcurve.csv", content)
            archive.writestr(f"stars/{name}", content)
        archive.writestr("__MACOSX/stars/._007.csv", b"\0\5")
    written(tmp_path / "stars/README.txt", "About these stars")
    written(tmp_path / "stars/labels.csv", "object_id,label\n007,RRL\n")
    written(tmp_path / "all.tar.gz", gzip.compress(tar_of(files)))
    for name in ("stars", "stars/*", "folders", "all.zip", "all.tar.gz"):
        assert_reads_as(tmp_path / name, table)


def test_a_row_counter_is_not_an_id(table, tmp_path):
    one = table.filter(object_id="007")
    one.drop("object_id").with_row_index("id").write_csv(tmp_path / "007.csv")
    assert_reads_as(tmp_path, one)


def test_several_objects_under_an_unknown_id_column_are_not_taken_for_one(table, tmp_path):
    same_nights = table.with_columns(mjd=58000.0 + pl.int_range(24) % 8)
    same_nights.rename({"object_id": "plate_no"}).write_csv(tmp_path / "a.csv")
    assert_refused(tmp_path / "a.csv", "--column object_id=plate_no")
    assert_reads_as(tmp_path / "a.csv", same_nights, columns={"object_id": "plate_no"})


def test_a_column_that_may_hold_ids_is_pointed_out(table, tmp_path):
    table.rename({"object_id": "plate_no"}).write_csv(tmp_path / "a.csv")
    assert_refused(tmp_path / "a.csv", "--column object_id=plate_no")


def test_ogle_files_take_the_band_from_their_folder(tmp_path):
    written(tmp_path / "phot/I/OGLE-LMC-CEP-0001.dat", " 5265.81251 17.5 0.012 4 x\n")
    written(tmp_path / "phot/V/OGLE-LMC-CEP-0001.dat", "2455266.50000 18.5 0.02\n")
    curves = read(tmp_path)
    assert curves.points.select("band", pl.col("mjd").round(5), "mag").rows() == [
        ("I", 55265.31251, 17.5),
        ("V", 55266.0, 18.5),
    ]
    assert curves.objects.rows() == [("OGLE-LMC-CEP-0001", "heliocentric")]


def write_snana(folder, *, shift=0):
    head = {"SNID": ["007", "8", "9"], "RA": [1.0, 2, 3], "DECL": [4.0, 5, 6]}
    pointers = {
        "PTROBS_MIN": np.array([1, 4, 6]) + shift,
        "PTROBS_MAX": np.array([2, 4, 5]) + shift,
    }
    Table(head | pointers).write(folder / "SIM_HEAD.FITS.gz", format="fits", overwrite=True)
    phot = {"MJD": [60000.0, 60001, -777, 60002, -777], "BAND": ["g ", "Y ", "-", "r ", "-"]}
    flux = {
        "FLUXCAL": [100.0, -10, -777, 1000, -777],
        "FLUXCALERR": [1.0] * 5,
        "ZEROPT": [31.0] * 5,
    }
    Table(phot | flux).write(folder / "SIM_PHOT.FITS.gz", format="fits", overwrite=True)


@pytest.mark.parametrize("shift", [0, 1000])
def test_snana_pairs(tmp_path, shift):
    write_snana(tmp_path, shift=shift)
    archive = tar_of({path.name: path.read_bytes() for path in tmp_path.iterdir()})
    head = tmp_path / "SIM_HEAD.FITS.gz"
    for source in (tmp_path, head, written(tmp_path / ".hidden/a.tar", archive)):
        curves = read_input(source)
        assert curves.points.select("object_id", "band", pl.col("mag").round(6), "sign").rows() == [
            ("007", "g", 22.5, 1),
            ("007", "y", 25.0, -1),
            ("8", "r", 20.0, 1),
        ]
        assert curves.skipped["object_id"].to_list() == ["9"]
        assert curves.objects["dec"].to_list() == [4, 5]
    head.unlink()
    assert_refused(tmp_path, "needs its HEAD file")


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".csv.gz", ".fits", ".ecsv"])
def test_what_is_written_reads_back(table, tmp_path, suffix):
    limits = pl.DataFrame(
        {"object_id": "=1+1", "mjd": [57000.5], "band": "g", "limiting_mag": 20.0}
    )
    rich = table.with_columns(
        ra=10 + pl.col("mag_err") / 1e4, dec=-5.0, rb=pl.col("mag_err") * 5, isdiffpos=pl.lit("f"),
        magnr=15.0, distnr=0.2,
    )  # fmt: skip
    curves = read([rich, limits])
    write_table(curves.to_table(), tmp_path / f"out{suffix}")
    assert_same_curves(read(tmp_path / f"out{suffix}"), curves)
    if suffix == ".csv":
        assert "\n'=1+1," in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_one_large_file_comes_in_bounded_batches(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("oddlight.io.formats.tabular.BATCH_BYTES", 150_000)
    monkeypatch.setattr("oddlight.io.formats.tabular.BATCH_ROWS", 7000)
    monkeypatch.setattr("oddlight.io.batches._SMALL_ROWS", 1)
    index = pl.int_range(30_000)
    long = pl.select(
        object_id=(index // 100).cast(pl.String), mjd=5e4 + index, mag=18.0, mag_err=0.1,
        note=pl.lit("two\nlines"),
    )  # fmt: skip
    getattr(long, f"write_{suffix}")(tmp_path / f"a.{suffix}")
    batches = list(raw_batches(expand(tmp_path), unread={}))
    assert max(map(len, batches)) < 10_000
    assert pl.concat(batches)["mjd"].to_list() == long["mjd"].to_list()
