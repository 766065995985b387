"""A scikit-learn or PyOD estimator as the detector, and what `Model.score` takes."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

import oddlight
from oddlight import detectors


def pyod_knn():
    return pytest.importorskip("pyod.models.knn").KNN()


@pytest.fixture(scope="module")
def table():
    X = np.random.default_rng(0).normal(size=(150, 4))
    X[7] = 9
    return pl.DataFrame(X, list("abcd")).with_columns(object_id=pl.int_range(150).cast(pl.String))


@pytest.mark.parametrize(
    "make",
    [
        lambda: IsolationForest(n_estimators=20),
        LocalOutlierFactor,
        OneClassSVM,
        GaussianMixture,
        pyod_knn,
        lambda: make_pipeline(StandardScaler(), pyod_knn()),
        lambda: make_pipeline(StandardScaler(), LocalOutlierFactor()),
        lambda: detectors.IsolationForest(n_trees=20),
    ],
)
def test_the_outlier_leads_whatever_the_estimators_sign(table, make):
    estimator = make()
    run = oddlight.find(table, detector=estimator, report=False)
    assert "7" in run.scores["object_id"].head(5)  # an SVM levels off far from the data
    assert run.explanations.filter(object_id="7").height > 0
    assert not hasattr(estimator, "n_features_in_")  # the user's own object is left unfitted


def test_a_run_with_another_librarys_estimator_opens_but_scores_nothing_new(table, tmp_path):
    runs = [oddlight.find(table, tmp_path, detector=IsolationForest(n_estimators=9)) for _ in "ab"]
    assert runs[0].info["options"]["detector"] == "sklearn.IsolationForest(n_estimators=9)"
    reopened = oddlight.open_run(tmp_path)
    assert reopened.scores.equals(runs[1].scores) and reopened.report_path.exists()
    with pytest.raises(oddlight.OddlightError, match="could not be stored"):
        reopened.model.score(table)


def test_only_our_own_estimators_are_saved(table, tmp_path):
    with pytest.raises(oddlight.OddlightError, match="without a pickle"):
        oddlight.train(table, tmp_path / "model", detector=GaussianMixture())
    with pytest.raises(oddlight.OddlightError, match="without a pickle"):
        oddlight.train(table, detector=GaussianMixture()).save(tmp_path / "model")
    model = oddlight.train(table, tmp_path / "model", detector=detectors.IsolationForest(n_trees=9))
    assert_frame_equal(oddlight.load_model(tmp_path / "model").score(table), model.score(table))


@pytest.mark.parametrize("detector", [RandomForestClassifier(), StandardScaler(), OneClassSVM, 3])
def test_what_is_no_detector_is_refused(table, detector):
    with pytest.raises(oddlight.OddlightError, match="as a detector"):
        oddlight.find(table, detector=detector)


def test_a_model_scores_pandas_tables_and_light_curves(whole_run, small_survey):
    ids = whole_run.scores["object_id"].head(5)
    features, curves = whole_run.features(ids), whole_run.curves(ids)
    expected = whole_run.model.score(features)
    for given in (features.to_pandas(), curves, curves.to_table().to_pandas()):
        assert_frame_equal(whole_run.model.score(given), expected)
    lone = small_survey.detections.head(1)
    assert whole_run.model.score(lone)["score"].to_list() == [None]
