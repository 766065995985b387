"""Discovery on the real data must not fall. Each bound is a little under today's figure."""

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import oddlight


@pytest.fixture(scope="module")
def scored(real_data):
    model = oddlight.load_model("ztf")

    def score(name):
        scores = model.score(oddlight.read(real_data / name / "photometry.parquet"))
        labels = pl.read_csv(real_data / name / "labels.csv")
        return scores.drop_nulls("score").join(labels, "object_id").sort("score", descending=True)

    return score


def test_rare_transients_lead_a_night_of_alerts(scored):
    known = scored("ztf-night").filter(~pl.col("label").is_in(["unlabelled", "asteroid"]))
    known = known.with_columns(transient=pl.col("rare") | pl.col("label").str.contains("SN"))
    planted, real = known.filter("planted"), known.filter(~pl.col("planted"))
    assert known["rare"].head(50).sum() >= 29 and known["transient"].head(50).sum() >= 42
    assert roc_auc_score(planted["rare"], planted["score"]) > 0.81
    assert ((real["branch"] == "Transient") == real["transient"]).mean() > 0.94
    assert (known.filter(~pl.col("rare"))["p_value"] < 0.01).mean() < 0.02


def test_fast_transients_and_forced_disruption_flares_are_flagged(scored):
    fast = scored("ztf-fast").filter(pl.col("label").is_in(["nova", "afterglow"]))
    assert (fast["p_value"] < 0.01).sum() >= 6
    assert (scored("ztf-tde-forced")["p_value"] < 0.01).sum() >= 23


def test_the_bundled_model_has_learned_none_of_these(real_data):
    learned = oddlight.load_model("ztf").training_ids
    for name in ("ztf-night", "ztf-fast", "ztf-tde-forced", "ztf-bts"):
        assert not pl.read_csv(real_data / name / "labels.csv")["object_id"].is_in(learned).any()


def test_a_model_trained_today_finds_the_rare_supernovae(real_data):
    folder = real_data / "ztf-transients"
    curves, labels = (
        oddlight.read(folder / "detections.parquet"),
        pl.read_csv(folder / "labels.csv"),
    )
    rare = pl.read_csv(folder / "rare.csv")["object_id"].to_list()
    scores = oddlight.train(curves, labels=labels[::2]).score(
        curves.select([*labels["object_id"][1::2], *rare])
    )
    scores = scores.sort("score", descending=True)
    is_rare = scores["object_id"].is_in(rare)
    assert is_rare.head(50).sum() >= 18 and roc_auc_score(is_rare, scores["score"]) > 0.81
