"""Scores and flags, and how they and the features are distributed among the labels."""

import numpy as np
import polars as pl
from scipy import stats

from oddlight import progress
from oddlight.model import fit_model, fit_scorer
from oddlight.papers.study.findings import Flags, Sample

_PERCENTILES = {"p05": 5, "median": 50, "p95": 95}


def flag(sample: Sample, *, detector: str, threshold: float, seed: int) -> Flags:
    """Train on the training objects, and flag above their `1 - threshold` quantile."""
    table = sample.table()
    known = table.filter(sample.training)
    with progress.task("Training the detector"):
        if detector == "agn-ae":
            scorer = fit_scorer(known, None, columns=sample.names, detector=detector, seed=seed)
            score = scorer.raw_score(table)
        else:
            # Without dropout to hold them back, the others flatter the objects that they learned
            # from. A model scores those with the parts of itself that did not see them.
            model = fit_model(known, detector=detector, columns=sample.names, seed=seed)
            score = model.score(table)["score"].to_numpy()
    reference = np.sort(score[sample.training])
    p_value = 1 - np.searchsorted(reference, score) / len(reference)
    cutoff = float(np.quantile(reference, 1 - threshold))
    return Flags(score, p_value, cutoff, is_error=detector == "agn-ae")


def score_table(sample: Sample, flags: Flags) -> pl.DataFrame:
    """Every object, strangest first."""
    labels: list[list[str]] = [[] for _ in range(len(sample.ids))]
    for label, member in sample.members.items():
        for row in np.flatnonzero(member):
            labels[row].append(label)
    return pl.DataFrame(
        {
            "object_id": sample.ids,
            "score": flags.score,
            "p_value": flags.p_value,
            "flagged": flags.flagged,
            "labels": pl.Series(labels, dtype=pl.List(pl.String)),
            "trained_on": sample.training,
        }
    ).sort("score", descending=True, maintain_order=True)


def flag_rates(sample: Sample, flags: Flags) -> pl.DataFrame:
    rows = [
        {"label": label, "total": int(member.sum()), "flagged": int(flags.flagged[member].sum())}
        for label, member in sample.populations.items()
    ]
    fraction = pl.col("flagged") / pl.col("total")
    return pl.DataFrame(rows).with_columns(fraction=fraction.fill_nan(None))


def _percentiles(values: np.ndarray, prefix: str = "") -> dict[str, float | None]:
    return {
        prefix + name: float(np.percentile(values, level)) if len(values) else None
        for name, level in _PERCENTILES.items()
    }


def score_distributions(sample: Sample, flags: Flags) -> pl.DataFrame:
    populations = sample.populations.items()
    rows = [{"label": label, **_percentiles(flags.score[member])} for label, member in populations]
    return pl.DataFrame(rows, infer_schema_length=None)


def feature_distributions(sample: Sample) -> pl.DataFrame:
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
