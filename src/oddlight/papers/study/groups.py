"""A close look at one label: the features that separate its flagged objects from the rest."""

from functools import partial

import numpy as np
import polars as pl
from scipy import stats
from sklearn import config_context
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split

from oddlight.papers.study.findings import ColourPlane, StudySample
from oddlight.parallel import map_slices

FOLDS = 5
SIGNIFICANCE = 0.05
MOST_CLASSIFIED = 3000
ONE_SIGMA = 0.683
FEWEST_FOR_CONTOUR = 10
MOST_COLOUR_PLANES = 9
CLASSIFIERS = {
    "random forest": RandomForestClassifier,
    "gradient boosting": GradientBoostingClassifier,
}


def select_features(
    sample: StudySample, member: np.ndarray, flagged: np.ndarray, drivers: pl.DataFrame
) -> pl.DataFrame:
    """The leading tail features, each with a Kolmogorov-Smirnov test of flagged against normal.

    As in the paper, only those of non-tail objects are candidates, and can be `selected`.
    """
    tail = pl.col("tail")
    candidates = (
        drivers.drop_nulls("leading_tail_feature")
        .group_by(feature="leading_tail_feature")
        .agg(total=pl.len(), tail=tail.sum(), non_tail=(~tail).sum())
        .sort("non_tail", "total", "feature", descending=[True, True, False])
    )
    tests = []
    for name in candidates["feature"]:
        column = sample.X[:, sample.names.index(name)]
        present = member & np.isfinite(column)
        odd, normal = column[present & flagged], column[present & ~flagged]
        tests.append(tuple(stats.ks_2samp(odd, normal)) if len(normal) else (None, None))
    tested = pl.DataFrame(tests, {"ks": pl.Float64, "p_value": pl.Float64}, orient="row")
    selected = (pl.col("p_value") < SIGNIFICANCE).fill_null(False) & (pl.col("non_tail") > 0)
    return candidates.hstack(tested).with_columns(selected=selected)


def compare_classifiers(
    X: np.ndarray, flagged: np.ndarray, selected: list[int], seed: int
) -> pl.DataFrame:
    """Tell flagged from normal with all the features and with the selected, over five folds."""
    if len(X) > MOST_CLASSIFIED and min(flagged.mean(), 1 - flagged.mean()) > 0.01:
        X, _, flagged, _ = train_test_split(
            X, flagged, train_size=MOST_CLASSIFIED, stratify=flagged, random_state=seed
        )
    subsets = {"all": X} | ({"selected": X[:, selected]} if selected else {})
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(X, flagged))
    fits = [(kind, fold) for kind in subsets for fold in folds]

    def measure(name: str, index: int, _stop: int = 0) -> dict[str, object]:
        kind, (train, test) = fits[index]
        # For so few rows, scikit-learn's checks of each tree take much of the time.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            model = CLASSIFIERS[name](random_state=seed).fit(subsets[kind][train], flagged[train])
            chance = model.predict_proba(subsets[kind][test])[:, 1]
        return {
            "classifier": name,
            "features": kind,
            "n_features": subsets[kind].shape[1],
            "auc": roc_auc_score(flagged[test], chance),
            "precision": precision_score(flagged[test], chance > 0.5, zero_division=0),
            "recall": recall_score(flagged[test], chance > 0.5),
        }

    summaries = [
        summary
        for name in ("auc", "precision", "recall")
        for summary in (pl.col(name).mean(), pl.col(name).std().alias(f"{name}_std"))
    ]
    # Forests that are fitted on several threads at once corrupt Python's warning filters.
    forests = [measure("random forest", index) for index in range(len(fits))]
    results = pl.DataFrame(
        forests + map_slices(partial(measure, "gradient boosting"), len(fits), 1)
    )
    return results.group_by("classifier", "features", "n_features", maintain_order=True).agg(
        summaries
    )


def colour_planes(sample: StudySample, member: np.ndarray) -> list[ColourPlane]:
    """Each colour against r-i, or else the first, with the ellipse that holds 68% of `member`."""
    colours = [index for index, f in enumerate(sample.features) if f.category == "colour"]
    colours.sort(key=lambda index: sample.names[index] != "r-i")
    planes = []
    for other in colours[1 : MOST_COLOUR_PLANES + 1]:
        points = sample.X[:, [colours[0], other]]
        rows = np.flatnonzero(member & np.isfinite(points).all(axis=1))
        if len(rows) < FEWEST_FOR_CONTOUR:
            continue
        # Outliers are what is being counted, so they must not shape the ellipse.
        core = np.ones(len(rows), bool)
        for share in (0.9, 0.9, 0.9, ONE_SIGMA):
            centre, covariance = points[rows[core]].mean(axis=0), np.cov(points[rows[core]].T)
            offset = points[rows] - centre
            squared = np.sum(offset @ np.linalg.pinv(covariance) * offset, axis=1)
            core = squared <= (edge := np.quantile(squared, share))
        planes.append(ColourPlane(colours[0], other, rows, core, centre, covariance * edge))
    return planes


def colour_counts(
    sample: StudySample, planes: list[ColourPlane], drivers: pl.DataFrame
) -> pl.DataFrame:
    """Tail and non-tail objects inside and outside each plane's 1σ contour."""
    rows = []
    for plane in planes:
        counts: dict[str, object] = {"x": sample.names[plane.x], "y": sample.names[plane.y]}
        for kind, tail in (("tail", True), ("non_tail", False)):
            own = sample.mask(drivers.filter(tail=tail)["object_id"])[plane.rows]
            counts[f"{kind}_inside"] = int((own & plane.inside).sum())
            counts[f"{kind}_outside"] = int((own & ~plane.inside).sum())
        rows.append(counts)
    return pl.DataFrame(rows)
