import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import oddlight
from oddlight import detectors
from oddlight.detectors import DETECTOR_NAMES, networks
from oddlight.detectors.registry import detector_kind
from oddlight.errors import OddlightError
from oddlight.execution.workers import Workers
from oddlight.execution.workspace import MemoryWorkspace
from oddlight.extraction import Recipe
from oddlight.papers.evaluation import measures, protocol, published
from oddlight.simulate import simulate
from tests.detectors.test_contract import small

FEATURES = [f"f{index}" for index in range(6)]


def labelled(**sizes):
    """Class `i` stands far out in feature `i`."""
    y = np.repeat(np.arange(len(sizes)), list(sizes.values()))
    X = np.random.default_rng(0).normal(size=(len(y), len(FEATURES)))
    X[np.arange(len(y)), y % len(FEATURES)] += 12
    ids = pl.Series("object_id", [f"{index:04d}" for index in range(len(y))])
    labels = pl.DataFrame([ids, pl.Series("label", np.array(list(sizes))[y])])
    return pl.DataFrame(X, FEATURES).insert_column(0, ids), labels


@pytest.fixture
def small_networks(monkeypatch):
    monkeypatch.setattr(
        detectors,
        "make_detector",
        lambda name, branch, seed: small("mcdsvdd" if name == "alerce" else name, seed, 100),
    )


@pytest.fixture
def files(tmp_path):
    table, labels = labelled(SNIa=60, SNII=40, RRL=50, E=30, **{"Periodic-Other": 20, "CEP": 2})
    table.write_csv(tmp_path / "table.csv")
    labels[1:].write_csv(tmp_path / "labels.csv")
    return tmp_path / "table.csv", "--labels", tmp_path / "labels.csv"


def test_the_command_writes_tables_and_a_report(cli, files, tmp_path):
    out = tmp_path / "out"
    ran = cli("evaluate", *files, "-o", out, "--detector", "ocsvm", "--detector", "default")
    assert ran.code == 0
    auroc = pl.read_csv(out / "auroc.csv")
    assert auroc.columns[:4] == ["detector", "held_out", "auroc", "auroc_std"]
    assert auroc["held_out"].to_list() == ["E", "E", "RRL", "RRL", "SNII", "SNII", "SNIa", "SNIa"]
    assert auroc["auroc"].min() > 0.75
    # A fifth of the rest of the branch, and the whole removed class.
    assert auroc.filter(held_out="E").select("n_held_out", "n_normal").row(0) == (30, 14)
    assert pl.read_csv(out / "folds.csv").height == 5 * auroc.height
    assert (out / "skipped.csv").read_text().splitlines()[1:] == [
        "0000,has no label",
        *(f'020{n},"its class, CEP, has only 2 usable object(s)"' for n in (0, 1)),
    ]
    assert json.loads((out / "evaluation.json").read_text())["format_version"] == 1
    page = (out / "report.html").read_text()
    assert page.count("data:image/png") == 4
    for note in ("Periodic-Other is not held out", "under 5 usable objects: CEP"):
        assert note in ran.err
        assert note in page
    for named in ("table.csv (a feature table)", "labels.csv", "AJ 166, 151", "support vector"):
        assert named in page

    assert cli("evaluate", *files, "-o", out, "--detector", "ocsvm", "--no-report").code == 0
    assert not (out / "report.html").exists()  # it would describe the earlier run
    assert not list(out.glob(".*"))


def test_light_curves_are_measured_first():
    survey = simulate(90, mix={"RRL": 1, "LPV": 1})
    result = oddlight.evaluate(
        survey.curves,
        labels=survey.labels,
        detectors="ocsvm",
        feature_set="agn",
        folds=2,
        period_range=(0.1, 1000),
    )
    assert "Std_g" in result.features
    assert "n_points" not in result.features
    assert result.summary["auroc"].item() > 0.9


@pytest.mark.parametrize("detector", DETECTOR_NAMES)
def test_nothing_from_the_test_objects_or_the_removed_class_is_learned(detector, small_networks):
    """Scramble all of them but a few witnesses, and drop half the class: no witness may notice."""
    table, labels = labelled(a=60, b=60, c=30)

    def trial_scores(table, labels):
        trial = next(t for t in protocol.plan_trials(labels, 5, 0)[0] if t.held_out == "a")
        runner = protocol.TrialRunner([detector_kind(detector)], 0, MemoryWorkspace())
        return runner.run(table, [trial], Workers())

    before = trial_scores(table, labels)
    witnesses = before.filter(pl.int_range(pl.len()).over("label") < 2)
    others = pl.col("object_id").is_in(
        before.join(witnesses, "object_id", how="anti")["object_id"].implode()
    )
    scrambled = table.with_columns(
        *(
            pl.when(others).then(-1e3 * pl.col(name)).otherwise(name).alias(name)
            for name in FEATURES
        ),
        giveaway=pl.when(others).then(pl.col("f0")),
    )
    fewer = labels.filter(~(others & (pl.col("label") == "a") & (pl.int_range(pl.len()) % 2 == 0)))
    after = trial_scores(scrambled, fewer)
    assert_frame_equal(
        after.join(witnesses, "object_id", how="semi").sort("object_id"),
        witnesses.sort("object_id"),
        check_exact=True,
    )

    # The same comparison does notice a change in the training objects.
    retrained = trial_scores(table.with_columns(pl.col("f4").reverse()), labels)
    assert not retrained["score"].equals(before["score"])


@given(sizes=st.lists(st.integers(25, 80), min_size=2, max_size=4), seed=st.integers(0, 99))
def test_the_split_is_stratified_and_never_overlaps(sizes, seed):
    labels = labelled(**{f"c{index}": size for index, size in enumerate(sizes)})[1]
    for trial in protocol.plan_trials(labels.sample(fraction=1, shuffle=True), 5, seed)[0]:
        everyone = pl.concat([trial.training, trial.validation, trial.scored])["object_id"]
        assert everyone.sort().equals(labels["object_id"])
        assert trial.held_out not in trial.validation["label"]
        for index, size in enumerate(sizes):
            counts = [
                len(part.filter(label=f"c{index}")) for part in (trial.training, trial.scored)
            ]
            removed = f"c{index}" == trial.held_out
            assert counts == (
                [0, size] if removed else pytest.approx([0.64 * size, 0.2 * size], abs=1.5)
            )


def test_an_interrupted_evaluation_resumes(tmp_path, monkeypatch):
    table, labels = labelled(a=40, b=40)
    fit, fits = protocol.TrialRunner._scores, []

    def interrupted(*arguments, **options):
        fits.append(options)
        if len(fits) in (7, 15):
            raise KeyboardInterrupt
        return fit(*arguments, **options)

    def evaluate(table, output=tmp_path / "out"):
        return oddlight.evaluate(table, output, labels=labels, detectors="ocsvm", report=False)

    whole = evaluate(table, None)
    monkeypatch.setattr(protocol.TrialRunner, "_scores", interrupted)
    with pytest.raises(KeyboardInterrupt):
        evaluate(table)
    assert not (tmp_path / "out/auroc.csv").exists()
    assert_frame_equal(evaluate(table.reverse()).scores, whole.scores)
    assert len(fits) == 10 + 1

    with pytest.raises(KeyboardInterrupt):
        evaluate(table)
    evaluate(table.with_columns(pl.col("f0") + 1))
    assert len(fits) == 15 + 10  # other data: nothing is taken over


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=30))
def test_auroc_is_scikit_learns_ties_included(pairs):
    rows = pl.DataFrame([(1, True), (1, False), *pairs], ["score", "odd"], orient="row")
    found = rows.select(measures.auroc(pl.col("score"), pl.col("odd"))).item()
    assert found == pytest.approx(roc_auc_score(rows["odd"], rows["score"]))


def test_significance_gives_the_papers_p_value():
    """For SLSN it has 0.736 ± 0.022 against 0.686 ± 0.051, and p = 0.0789."""
    unit = np.arange(-2, 3) / np.arange(5).std(ddof=1)
    results = {"vae": 0.669 + 0 * unit, "ae": 0.736 + 0.022 * unit, "mcdsvdd": 0.686 + 0.051 * unit}
    folds = pl.concat(
        pl.DataFrame(
            {"detector": name, "branch": "T", "held_out": "SLSN", "fold": range(5), "auroc": values}
        )
        for name, values in results.items()
    )
    contest = measures.significance(folds).row(0, named=True)
    assert (contest["best"], contest["next"]) == ("ae", "mcdsvdd")
    assert contest["p_value"] == pytest.approx(0.0789, abs=5e-4)


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ({"SNIa": 50, "RRL": 50}, {}, "only class in its branch"),
        ({"a": 6, "b": 6}, {}, "rest of its branch has only 6"),
        ({"a": 50, "b": 50}, {"detectors": ["forest"]}, "no detector is called 'forest'"),
        ({f"c{n}": 5 for n in range(101)}, {}, "101 classes, and at most 100"),
        ({"a": 50, "b": 50}, {"folds": 1}, "two folds"),
        ({"a": 50, "b": 50}, {"published": True}, "class, [ab], is not among the paper's 15"),
        ({"a": 50, "b": 50}, {"published": True, "feature_set": "agn"}, "not --set agn"),
        ({"a": 50, "b": 50}, {"period_range": (1, 2)}, "needs curves"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_and_leaves_nothing(sizes, options, message, tmp_path):
    table, labels = labelled(**sizes)
    with pytest.raises(OddlightError, match=message):
        oddlight.evaluate(table, tmp_path / "out", labels=labels, **options)
    assert not list(tmp_path.iterdir())


def test_other_files_are_never_overwritten(cli, files, tmp_path, monkeypatch):
    monkeypatch.setattr(protocol.TrialRunner, "run", lambda *_: pytest.fail("it started work"))
    for name, text in (
        ("study/study.json", '{"format_version": 1, "oddlight": "0.1.0", "files": []}'),
        ("notes/folds.csv", "my own"),
        ("site/report.html", "<p>my own"),
    ):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    labels = files[2].rename(tmp_path / "summary.csv")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for output, message in (
        (tmp_path / "study", "another job's results"),
        (tmp_path / "notes", "folds.csv: would be overwritten"),
        (tmp_path / "site", "report.html: would be overwritten"),
        (files[0], "is a file"),
        (tmp_path, "summary.csv: is an input too"),
    ):
        ran = cli("evaluate", files[0], "--labels", labels, "-o", output)
        assert ran.code == 1
        assert message in ran.err
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_a_mistyped_label_changes_no_other_result():
    table, labels = labelled(SNIa=60, SNII=40, RRL=40, E=40, **{"SN Ia": 1})
    with_it, without = (
        oddlight.evaluate(table, labels=given, detectors="ocsvm", folds=2)
        for given in (labels, labels[:-1])
    )
    assert_frame_equal(with_it.scores, without.scores)
    assert with_it.notes == ["Left out, with under 5 usable objects: SN Ia."]


def test_estimators_of_other_libraries_are_compared_with_the_right_sign(tmp_path):
    knn = pytest.importorskip("pyod.models.knn").KNN()
    table, labels = labelled(a=60, b=60, c=60)
    given = [LocalOutlierFactor(), LocalOutlierFactor(10), knn]
    result = oddlight.evaluate(table, tmp_path, labels=labels, detectors=given, folds=2)
    assert result.summary.height == 3
    assert result.summary["auroc"].min() > 0.8
    assert "LocalOutlierFactor(n_neighbors=10)" in result.report_path.read_text()


def test_networks_stop_on_the_left_out_fold_with_the_patience_asked(small_networks, monkeypatch):
    train, calls = networks.train, []

    def watched(design, network, objects, schedule, *rest):
        calls.append((len(objects.learned), len(objects.validation), schedule))
        return train(design, network, objects, schedule, *rest)

    monkeypatch.setattr(networks, "train", watched)
    table, labels = labelled(a=100, b=100)
    oddlight.evaluate(table, labels=labels, detectors="ae", patience=7)
    assert {call[:2] for call in calls} == {(64, 16)}
    schedule = calls[0][2]
    assert (schedule.steps_per_check * schedule.batch_size, schedule.patience) == (64, 7)


def test_table_1_from_files_laid_out_like_the_authors(cli, tmp_path):
    """Ids in the pandas index, ALeRCE's spellings, counts and flags; labels by subclass."""
    sizes = {"SNIa": 40, "SNII": 20, "SNIIn": 15, "EA": 20, "EB/EW": 20, "Ceph": 30, "RSCVn": 30}
    labels = labelled(**sizes, TDE=5)[1].rename({"object_id": "oid", "label": "classALeRCE"})
    labels[3, "oid"] = published.EXCLUDED_OBJECTS[0]
    names = [n for n in Recipe("alerce", ("g", "r")).columns if n.endswith(("_g", "_r"))]
    names = [*(n[:-1] + "12"["gr".index(n[-1])] for n in names), "Multiband_period", "PPE", "rank"]
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(labels.height, len(names))), names)
    flags = published.TRANSIENT_FLAGS | published.VARIABLE_FLAGS
    table = table.with_columns(
        labels["oid"],
        n_det_1=6,
        n_det_2=9,
        **{name: value if "ndubious" in name else bool(value) for name, value in flags.items()},
    )
    table[0, "n_det_2"], table[1, "flag_diffpos"], table[80, "flag_ndubious_r"] = 5, False, 2
    table[2, "flag_corrected_g"], table[81, "flag_diffpos"] = False, False  # not their branches'
    table.to_pandas().set_index("oid").to_parquet(tmp_path / "features.parquet")
    labels.with_columns(ra=1.0, source=pl.lit("CRTS")).write_csv(tmp_path / "labels.csv")

    out = tmp_path / "out"
    ran = cli(
        "evaluate", tmp_path / "features.parquet", "--labels", tmp_path / "labels.csv",
        "--published", "--detector", "ocsvm", "--no-report", "-o", out,
    )  # fmt: skip
    assert ran.code == 0
    counts = pl.read_csv(out / "auroc.csv")["branch", "held_out", "n_held_out", "n_normal"]
    assert counts.rows() == [
        ("Periodic", "CEP", 6, 14),
        ("Periodic", "E", 8, 12),
        ("Transient", "SNII", 7, 7),
        ("Transient", "SNIa", 7, 7),
    ]
    assert dict(pl.read_csv(out / "skipped.csv")["reason"].value_counts().rows()) == {
        "fewer than 6 detections in g or in r": 1,
        "fails the paper's cut on flag_diffpos": 1,
        "fails the paper's cut on flag_ndubious_r": 1,
        "the paper's authors exclude it": 1,
        "its class, TDE, is not among the paper's 15": 5,
    }
    used = json.loads((out / "evaluation.json").read_text())["features"]
    assert {"Std_g", "PPE"} <= set(used)
    assert not {*flags, *published.COUNTS, "rank"} & set(used)


def test_the_authors_layout_gives_the_papers_152_features(real_data):
    table = pl.read_parquet(real_data / "alerce-features/paper-layout.parquet")
    labels = table.select("object_id", label=pl.Series(["EA", "Ceph"] * 50))
    table = table.with_columns(n_det_1=6, n_det_2=6, flag_corrected_g=True)
    result = oddlight.evaluate(table, labels=labels, detectors="ocsvm", published=True, folds=2)
    assert len(result.features) == 152


def test_alerces_own_table_is_used_without_the_columns_that_the_paper_leaves_out(real_data):
    folder = real_data / "alerce-features"
    result = oddlight.evaluate(
        folder / "periodic.parquet",
        labels=folder / "periodic-labels.csv",
        detectors="ocsvm",
        feature_set="alerce",
        folds=2,
    )
    assert len(result.features) == 152 - 50
    assert result.auroc.filter(held_out="LPV")["auroc"].item() > 0.75
