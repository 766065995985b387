"""Scores and flags, their stability over seeds, and their distribution among the labels."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
from scipy import stats

from oddlight.detectors.folds import ScaledScorer
from oddlight.detectors.registry import DetectorKind
from oddlight.model import Model, feature_matrix, fit_model
from oddlight.papers.study.findings import Flags, StudySample

PAPER_DETECTOR = "agn-ae"
CONFIDENCE = 0.95
_PERCENTILES = {"p05": 5, "median": 50, "p95": 95}


def flag(
    sample: StudySample, kind: DetectorKind, threshold: float, seed: int, *, published: bool = False
) -> Flags:
    """Train on the training objects, and flag above their `1 - threshold` quantile."""
    table = sample.table()
    if kind.name == PAPER_DETECTOR:  # as in the paper, the training objects' own errors count
        network = kind.estimator(None, seed)
        if published:
            network.set_params(starting_rate=None)
        scorer = ScaledScorer.fit(sample.X[sample.training], None, network, kind.scaling)
        score_of = partial(_network_scores, scorer, sample.names)
    else:
        # Without dropout, the others score the objects that they learned from too low. A model
        # gives those out-of-fold scores.
        known = table.filter(sample.training)
        model = fit_model(known, detector=kind, columns=sample.names, seed=seed)
        score_of = partial(_model_scores, model)

    score = score_of(table)
    reference = np.sort(score[sample.training])
    p_value = 1 - np.searchsorted(reference, score) / len(reference)
    cutoff = float(np.quantile(reference, 1 - threshold))
    return Flags(score, p_value, cutoff, kind.name == PAPER_DETECTOR, score_of)


def _network_scores(scorer: ScaledScorer, names: list[str], table: pl.DataFrame) -> np.ndarray:
    return scorer.score_matrix(feature_matrix(table, names))


def _model_scores(model: Model, table: pl.DataFrame) -> np.ndarray:
    return model.score(table)["score"].to_numpy()


def rate(flagged: np.ndarray, name: str = "fraction") -> dict[str, float | None]:
    """The share of objects that are flagged, and its Wilson score interval.

    >>> [round(value, 3) for value in rate(np.arange(20) < 3).values()]
    [0.15, 0.052, 0.36]
    """
    names = (name, f"{name}_low", f"{name}_high")
    if not len(flagged):
        return dict.fromkeys(names)
    ends = stats.binomtest(int(flagged.sum()), len(flagged)).proportion_ci(CONFIDENCE, "wilson")
    return dict(zip(names, map(float, (flagged.mean(), *ends)), strict=True))


def flag_rates(sample: StudySample, flags: Flags) -> pl.DataFrame:
    rows = [
        {"label": label, "total": len(own), "flagged": int(own.sum()), **rate(own)}
        for label, member in sample.populations.items()
        for own in [flags.flagged[member]]
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def score_table(sample: StudySample, fits: Sequence[Flags]) -> pl.DataFrame:
    """Every object, strangest first, by the first of the `fits`."""
    labels: list[list[str]] = [[] for _ in range(len(sample.ids))]
    for label, member in sample.members.items():
        for row in np.flatnonzero(member):
            labels[row].append(label)
    stability = np.mean([fit.flagged for fit in fits], axis=0)
    return pl.DataFrame(
        {
            "object_id": sample.ids,
            "score": fits[0].score,
            "p_value": fits[0].p_value,
            "flagged": fits[0].flagged,
            "labels": pl.Series(labels, dtype=pl.List(pl.String)),
            "trained_on": sample.training,
            "stability": pl.Series(stability if len(fits) > 1 else stability * np.nan).fill_nan(
                None
            ),
        }
    ).sort("score", descending=True, maintain_order=True)


def stability_table(sample: StudySample, fits: Sequence[Flags]) -> pl.DataFrame:
    """How each label's flags hold when the detector is trained again with other seeds."""
    flagged = np.array([fit.flagged for fit in fits])
    return pl.DataFrame(
        {
            "label": label,
            "flagged": int(own[0].sum()),
            "every_seed": int(own.all(axis=0).sum()),
            "any_seed": int(own.any(axis=0).sum()),
            "lowest_fraction": own.mean(axis=1).min(),
            "highest_fraction": own.mean(axis=1).max(),
        }
        for label, member in sample.populations.items()
        if (own := flagged[:, member]).size
    )


def _percentiles(values: np.ndarray, prefix: str = "") -> dict[str, float | None]:
    return {
        prefix + name: float(np.percentile(values, level)) if len(values) else None
        for name, level in _PERCENTILES.items()
    }


def score_distributions(sample: StudySample, flags: Flags) -> pl.DataFrame:
    populations = sample.populations.items()
    rows = [{"label": label, **_percentiles(flags.score[member])} for label, member in populations]
    return pl.DataFrame(rows, infer_schema_length=None)


def feature_distributions(sample: StudySample) -> pl.DataFrame:
    """Each feature among the labelled and the unlabelled, and the largest gap of their CDFs."""
    rows = []
    for name, column in zip(sample.names, sample.X.T, strict=True):
        present = np.isfinite(column)
        labelled, others = column[present & sample.labelled], column[present & ~sample.labelled]
        comparable = len(labelled) and len(others)
        rows.append(
            {
                "feature": name,
                **_percentiles(labelled, "labelled_"),
                **_percentiles(others, "unlabelled_"),
                "ks": stats.ks_2samp(labelled, others, method="asymp")[0] if comparable else None,
            }
        )
    return pl.DataFrame(rows, infer_schema_length=None)
