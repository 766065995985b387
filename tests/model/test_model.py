import json
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oddlight import OddlightError
from oddlight.model import branches_of, fit_model, fitting, load_model, training_sample

KINDS = [("default", True), ("default", False), ("iforest", True), ("ocsvm", False)]


@pytest.fixture(scope="module", params=KINDS, ids=str)
def model(request, blobs):
    detector, labelled = request.param
    table, labels = blobs(900)
    return fit_model(table, labels=labels if labelled else None, detector=detector)


def test_an_object_scores_the_same_alone_in_a_batch_and_after_saving(model, blobs, tmp_path):
    table = pl.concat([blobs(900)[0].head(15), blobs(15, seed=1, prefix="new")[0]])
    table = table.with_columns(x4=pl.when(pl.col("x5") > 0).then("x4"))
    together = model.score(table)
    alone = pl.concat([model.score(row) for row in table.iter_slices(1)])
    assert_frame_equal(alone, together, check_exact=True)
    model.save(tmp_path / "m")
    assert_frame_equal(load_model(tmp_path / "m").score(table), together, check_exact=True)


def test_p_values_of_unseen_normal_objects_are_uniform(model, blobs):
    p_value = model.score(blobs(3000, seed=1, prefix="new")[0])["p_value"]
    assert 0.03 < (p_value < 0.05).mean() < 0.07
    assert 0.43 < (p_value < 0.5).mean() < 0.57


def test_the_id_of_an_unknown_object_changes_nothing(model, blobs):
    first, second = (blobs(20, seed=1, prefix=prefix)[0] for prefix in "ab")
    assert model.score(first)["score"].equals(model.score(second)["score"])


def test_missing_values_do_not_look_strange(model, blobs):
    table = blobs(600, seed=1, prefix="new")[0].with_columns(x4=None, x7=None)
    assert (model.score(table)["p_value"] < 0.05).mean() < 0.07


@pytest.mark.parametrize("labelled", [True, False])
def test_scores_keep_rising_far_out_in_a_feature_that_tells_no_class_apart(blobs, labelled):
    table, labels = blobs()
    model = fit_model(table, labels=labels if labelled else None)
    far = pl.concat([table.head(1).with_columns(x4=x) for x in (30.0, 300.0, 1e6)])
    scores = model.score(far.with_columns(object_id=pl.Series(list("abc"))))
    assert (np.diff(scores["score"]) > 0).all() and scores["p_value"].max() < 0.01


@pytest.mark.parametrize(("detector", "labelled"), KINDS)
def test_being_in_the_training_set_is_no_disguise(blobs, detector, labelled):
    table, labels = blobs()
    odd = pl.col("object_id") == "n00007"
    table = table.with_columns(pl.when(odd).then(9.0).otherwise(c).alias(c) for c in ("x3", "x4"))
    model = fit_model(table, labels=labels if labelled else None, detector=detector)
    assert model.score(table).top_k(1, by="score")["object_id"].item() == "n00007"


def test_row_order_changes_nothing(blobs, tmp_path):
    table, labels = blobs()
    fit_model(table, labels=labels).save(tmp_path / "a")
    fit_model(table.reverse(), labels=labels.reverse()).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_objects_are_routed_by_class_or_by_supplied_probabilities(blobs):
    table, labels = blobs()
    model = fit_model(table, labels=labels)
    scores = model.score(table)
    assert (scores["class"] == labels["label"]).mean() > 0.97
    assert set(scores["branch"]) == {"Periodic", "Transient"}
    supplied = pl.DataFrame({"object_id": ["n00000"], "RRL": 0.3, "CEP": 0.3, "SNIa": 0.4})
    first, second = model.score(table.head(2), probabilities=supplied).iter_rows(named=True)
    assert (first["branch"], first["class"], first["branch_agrees"]) == ("Periodic", "SNIa", False)
    assert second == scores.row(1, named=True)
    with pytest.raises(OddlightError, match="no column for CEP"):
        model.score(table, probabilities=supplied.drop("CEP"))


def test_a_diffuse_small_class_does_not_take_all_the_flags(blobs):
    def mixture(seed, prefix):
        table, labels = blobs(3000, seed, prefix)
        diffuse = labels["label"] == "CEP"
        table = table.with_columns(pl.col("x3", "x4", "x5") * (1 + 2 * diffuse.cast(pl.Float64)))
        keep = ~diffuse | (pl.Series(range(3000)) < 900)
        return table.filter(keep), labels.filter(keep).with_columns(branch=pl.lit("one"))

    table, labels = mixture(0, "n")
    scores = fit_model(table, labels=labels).score(mixture(1, "new")[0])
    rates = scores.group_by("class").agg((pl.col("p_value") < 0.05).mean())
    assert rates["p_value"].max() < 0.1


def test_twenty_like_rarities_do_not_hide_each_other():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(1500, 6)), rng.normal(3.5, 0.2, (20, 6))])
    table = pl.DataFrame(X).with_columns(object_id=pl.int_range(len(X)).cast(pl.String))
    assert (fit_model(table).score(table)["p_value"][1500:] < 0.15).all()


def test_tiny_classes_and_branches_are_left_out_and_named(blobs, caplog):
    table, labels = blobs()
    relabelled = labels["label"].scatter(range(7), ["SN Ia", *["QSO"] * 6])
    model = fit_model(table, labels=labels.with_columns(label=relabelled))
    assert model.classes == ["CEP", "RRL", "SNIa"]
    assert model.router.branches == ["Periodic", "Transient"]
    assert "'SN Ia' (1)" in caplog.text and "Branch Stochastic" in caplog.text
    assert model.score(table)["score"].is_finite().all()


def test_too_many_classes_are_refused(blobs):
    table, labels = blobs(505)
    many = labels.with_columns(label=(pl.int_range(pl.len()) % 101).cast(pl.String))
    with pytest.raises(OddlightError, match="101 classes, and at most 100"):
        fit_model(table, labels=many)


def test_identical_objects_get_finite_scores(blobs):
    table, labels = blobs(60)
    flat = table.with_columns(pl.lit(1.0).alias(name) for name in table.columns[1:])
    for known in (None, labels):
        assert fit_model(flat, labels=known).score(flat)["score"].is_finite().all()


def test_branches_follow_the_column_then_the_taxonomy():
    assert set(branches_of(pl.DataFrame({"label": ["RRL", "comet"]})).values()) == {"all"}
    with pytest.raises(OddlightError, match="'a' needs exactly one branch"):
        branches_of(pl.DataFrame({"label": ["a", "a"], "branch": ["x", "y"]}))


def test_the_training_sample_is_bounded_and_spares_small_classes(monkeypatch):
    monkeypatch.setattr(fitting, "MAX_TRAINING_OBJECTS", 50)
    ids = [str(i) for i in range(500)]
    assert training_sample(ids).equals(training_sample([*training_sample(ids[:300]), *ids[300:]]))
    chosen = training_sample(ids, labels=["rare"] * 5 + ["common"] * 495)
    assert len(chosen) == 50 and set(ids[:5]) <= set(chosen)


def test_input_that_cannot_be_scored_or_learned_is_refused(blobs):
    table, _ = blobs()
    with pytest.raises(OddlightError, match=r"lacks 1 of the 8 features.*x3"):
        fit_model(table).score(table.drop("x3"))
    with pytest.raises(OddlightError, match="at least 10"):
        fit_model(table.head(9))


def test_damaged_and_newer_files_are_refused_by_name(blobs, tmp_path):
    path = tmp_path / "my.model"
    fit_model(blobs()[0]).save(path)
    whole = path.read_bytes()
    for damaged in (b"", whole[:-100], whole[:200] + bytes(50) + whole[250:]):
        path.write_bytes(damaged)
        with pytest.raises(OddlightError, match=r"my\.model.*damaged"):
            load_model(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format_version": 99}))
    with pytest.raises(OddlightError, match="format 99 is newer"):
        load_model(path)


def test_a_network_scores_without_jax(blobs, tmp_path):
    table, labels = blobs(60)
    fit_model(table, labels=labels.with_columns(branch=pl.lit("one")), detector="alerce").save(
        tmp_path / "m"
    )
    table.write_parquet(tmp_path / "t")
    program = (
        "import sys, polars, oddlight; sys.modules['jax'] = None;"
        "print(oddlight.load_model('m').score(polars.read_parquet('t'))['score'].count())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).strip() == b"60"
