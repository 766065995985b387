import polars as pl
import pytest

from oddlight import LightCurves, OddlightError
from oddlight.io import (
    FeatureTable,
    match_labels,
    read_catalog,
    read_input,
    read_labels,
    read_table,
    write_table,
)
from tests.io.checks import assert_refused, written

FEATURES = pl.DataFrame({"oid": ["007", "8"], "Amplitude_1": [0.5, None], "time_span": [9.0, 8.0]})


def test_labels_as_people_save_them(tmp_path):
    text = "My classes\n\n OID ;Notes;classALeRCE\n007;a;CV/Nova \n8;b;\n007;c;CV/Nova\n"
    assert read_labels(written(tmp_path / "a.csv", text)).rows() == [("007", "CV/Nova")]
    assert read_labels({"object_id": [2**62], "label": [90.0]}).rows() == [(str(2**62), "90")]


def test_ids_that_look_alike_are_alike():
    labels = {"id": ["SN\xa02020e\u0301", "SN 2020\xe9"], "label": "SN"}
    assert read_labels(labels).rows() == [("SN 2020\xe9", "SN")]


def test_a_label_in_another_case_is_the_same_class(caplog):
    labels = read_labels({"id": list("abcd"), "label": ["AGN", "agn", "AGN", "AGN."]})
    assert set(labels["label"]) == {"AGN"}
    assert "'agn' is taken for 'AGN'" in caplog.text


def test_conflicting_labels_are_refused_unless_they_may_overlap():
    labels = {"id": ["a", "a", "b"], "label": ["AGN", "Blazar", "AGN"]}
    assert_refused(labels, r"conflicting labels for a \(AGN, Blazar\)", read_labels)
    assert read_labels(labels, overlapping=True).height == 3


def test_each_class_has_one_branch():
    labels = {"id": ["a", "b"], "label": "AGN"}
    assert read_labels(labels | {"branch": ["S", ""]})["branch"].to_list() == ["S", "S"]
    assert_refused(labels | {"branch": ["S", "T"]}, "AGN is in several branches", read_labels)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("object_id,label\n", "no rows"),
        ("object_id,kind\na,b\n", "no 'label' column"),
        ("number,label\n1,b\n", "no id column"),
        ("object_id,label\n1.23457E+17,b\n", "floating-point"),
    ],
)
def test_bad_labels_name_the_file_and_the_cause(tmp_path, text, cause):
    assert_refused(written(tmp_path / "a.csv", text), f"a.csv: .*{cause}", read_labels)


def test_labels_that_match_no_object_are_reported(caplog):
    labels = read_labels({"id": ["007", "9"], "label": "AGN"})
    assert match_labels(labels, ["007", "8"]).rows() == [("007", "AGN")]
    assert "1 labelled id(s) match no object, such as 9" in caplog.text
    with pytest.raises(OddlightError, match=r"'007'.*'7'"):
        match_labels(labels, ["7"])


def test_catalogues_keep_numbers_and_say_what_they_could_not_read(tmp_path, caplog):
    text = ",id,note,z,radio\n0,007,x,0.5,true\n1,8,y,n/a,false\n2,9,z,ca. 2,\n3,10,,inf,\n"
    catalog = read_catalog(written(tmp_path / "a.csv", text + ",Total,,0.5,\n"))
    assert catalog.columns == ["object_id", "z", "radio"]
    assert catalog.rows() == [
        ("007", 0.5, 1),
        ("10", None, None),
        ("8", None, 0),
        ("9", None, None),
    ]
    assert "'ca. 2'" in caplog.text
    assert_refused({"id": ["a", "b"], "z": ["1,234.5", "2,345.5"]}, "'1,234.5'", read_catalog)
    assert_refused({"id": ["a", "b"], "z": ["1,234", "2,345"]}, "'1,234'", read_catalog)
    assert_refused({"id": ["a", "a"], "z": [1, 2]}, "a has rows that disagree", read_catalog)


def test_a_column_name_stays_text_in_a_spreadsheet_and_reads_back(tmp_path):
    catalog = pl.DataFrame({"object_id": ["-5"], "=z": [-1.5]})
    write_table(catalog, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "object_id,'=z\n'-5,-1.5\n"
    assert read_catalog(tmp_path / "a.csv").equals(catalog)


def test_text_can_be_kept_as_written(tmp_path):
    path = written(tmp_path / "a.csv", 'Feature,note\nx,0012\ny,"a, ""b"""\n')
    assert read_table(path, key="feature", numbers=False).rows() == [("x", "0012"), ("y", 'a, "b"')]


def test_feature_tables_and_light_curves_are_told_apart(table, tmp_path):
    expected = FEATURES.rename({"oid": "object_id"})
    FEATURES.to_pandas().set_index("oid").rename_axis(None).to_csv(tmp_path / "a.csv")
    for given in (FEATURES, tmp_path / "a.csv", [FEATURES[:, :2], FEATURES.drop("Amplitude_1")]):
        assert read_input(given).table.equals(expected)
    for extra in ({"mag": 18.0}, {"mjd": 59000.0}):
        assert isinstance(read_input(FEATURES.with_columns(**extra)), FeatureTable)
    assert isinstance(read_input(table.unique("object_id")), LightCurves)
    assert_refused(table.drop("mjd"), "no time column", read_input)
    assert_refused(table.drop("mag", "mag_err"), "no magnitude or flux column", read_input)
    assert_refused(table.rename({"mjd": "a", "mag": "b"}), "no time column", read_input)
    lists = table.group_by("object_id").agg(a="mjd", b="mag", size=pl.len())
    assert_refused(lists, "no time column", read_input)
    assert_refused(FEATURES, "one row per object")


def test_a_feature_table_among_light_curves_is_passed_over_only_in_a_folder(table, tmp_path):
    FEATURES.write_parquet(tmp_path / "a.parquet")
    table.write_parquet(tmp_path / "b.parquet")
    assert not read_input(tmp_path).unread
    assert list(read_input(sorted(tmp_path.iterdir())).unread) == [str(tmp_path / "a.parquet")]
