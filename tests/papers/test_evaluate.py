import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import oddlight
from oddlight import detectors
from oddlight.errors import OddlightError
from oddlight.execution.workspace import MemoryWorkspace
from oddlight.model import DETECTORS
from oddlight.papers.evaluation import measures, protocol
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
    assert (out / "skipped.csv").read_text().splitlines()[1:] == ["0000,has no label"]
    assert json.loads((out / "evaluation.json").read_text())["format_version"] == 1
    page = (out / "report.html").read_text()
    assert page.count("data:image/png") == 4
    for note in ("Periodic-Other is not held out", "CEP is not held out: it has only 2"):
        assert note in ran.err
        assert note in page

    assert cli("evaluate", *files, "-o", out, "--detector", "ocsvm", "--no-report").code == 0
    assert not (out / "report.html").exists()  # it would describe the earlier run
    assert not list(out.glob(".*"))


def test_light_curves_are_measured_first():
    survey = simulate(90, mix={"RRL": 1, "LPV": 1})
    result = oddlight.evaluate(
        survey.curves, labels=survey.labels, detectors="ocsvm", feature_set="agn", folds=2
    )
    assert "Std_g" in result.features
    assert "n_points" not in result.features
    assert result.summary["auroc"].item() > 0.9


@pytest.mark.parametrize("detector", DETECTORS)
def test_nothing_from_the_test_objects_or_the_removed_class_is_learned(detector, small_networks):
    """Scramble all of them but a few witnesses, and drop half the class: no witness may notice."""
    table, labels = labelled(a=60, b=60, c=30)

    def trial_scores(table, labels):
        trial = next(t for t in protocol.plan_trials(labels, 5, 0)[0] if t.held_out == "a")
        options = {"columns": table.columns[1:], "detectors": [detector], "seed": 0}
        return protocol.run_trials(table, [trial], workspace=MemoryWorkspace(), **options)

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
        assert not set(trial.training["object_id"]) & set(trial.scored["object_id"])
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
    fit, fits = protocol.fit_scorer, []

    def interrupted(*arguments, **options):
        fits.append(options)
        if len(fits) in (7, 15):
            raise KeyboardInterrupt
        return fit(*arguments, **options)

    def evaluate(table, output=tmp_path / "out"):
        return oddlight.evaluate(table, output, labels=labels, detectors="ocsvm", report=False)

    whole = evaluate(table, None)
    monkeypatch.setattr(protocol, "fit_scorer", interrupted)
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
        ({"a": 50, "b": 50}, {"folds": 1}, "two folds"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_and_leaves_nothing(sizes, options, message, tmp_path):
    table, labels = labelled(**sizes)
    with pytest.raises(OddlightError, match=message):
        oddlight.evaluate(table, tmp_path / "out", labels=labels, **options)
    assert not list(tmp_path.iterdir())


def test_other_files_are_never_overwritten(cli, files, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/run.json").write_text("{}")
    labels = files[2].rename(tmp_path / "summary.csv")
    for inputs, output, message in (
        (files[0], tmp_path / "run", "another job's results"),
        (files[0], files[0], "is a file"),
        (files[0], tmp_path, "would be overwritten"),
        (tmp_path, tmp_path / "out", "lies in the input folder"),
    ):
        ran = cli("evaluate", inputs, "--labels", labels, "-o", output)
        assert ran.code == 1
        assert message in ran.err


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
