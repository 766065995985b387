"""A control sample for each label, matched one to one in magnitude and number of points."""

import numpy as np
import polars as pl
from scipy import stats
from scipy.spatial import KDTree

from oddlight.papers.study.findings import StudySample
from oddlight.papers.study.flags import rate

CALIPER = 0.25  # standard deviations of each matched column: the usual bound on a pair's difference
CANDIDATES = 100  # nearest objects offered to each member; earlier members may have taken some


def match(
    places: np.ndarray, members: np.ndarray, pool: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Pairs of rows: a member, and the nearest free object of `pool` within the caliper.

    `places` has a column for each quantity, in standard deviations. The masks do not overlap.
    """
    known = np.isfinite(places).all(axis=1)
    asking, offered = (random.permutation(np.flatnonzero(m & known)) for m in (members, pool))
    pairs: dict[int, int] = {}
    if len(asking) and len(offered):
        nearest = KDTree(places[offered]).query(
            places[asking], CANDIDATES, p=np.inf, distance_upper_bound=CALIPER
        )[1]
        for row, candidates in zip(asking, nearest, strict=True):
            free = (c for c in candidates if c < len(offered) and offered[c] not in pairs)
            if (found := next(free, None)) is not None:
                pairs[offered[found]] = row
    return np.array([list(pairs.values()), list(pairs)], int).T


def matched_controls(
    sample: StudySample, flagged: np.ndarray, seed: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each label's flag rate against that of its controls, and the pairs themselves.

    Controls are unlabelled objects or, if the detector learned from all, any without that label.
    """
    places = np.column_stack([column.scaled for column in sample.matching])
    rows, listed = [], []
    for label, member in sample.members.items():
        pairs = match(places, member, sample.training & ~member, np.random.default_rng(seed))
        own, control = flagged[pairs.T]
        row: dict[str, object] = {"label": label, "total": int(member.sum()), "pairs": len(pairs)}
        row |= rate(own) | rate(control, "control") | {"p_value": _mcnemar(own, control)}
        for column in sample.matching:
            medians = np.median(column.values[pairs], axis=0) if len(pairs) else (None, None)
            names = f"median_{column.name}", f"control_median_{column.name}"
            row |= dict(zip(names, medians, strict=True))
        rows.append(row)
        ids = {"object_id": sample.ids[pairs[:, 0]], "control_id": sample.ids[pairs[:, 1]]}
        listed.append(pl.DataFrame(ids).select(pl.lit(label).alias("label"), pl.all()))
    paired = pl.concat(listed).sort("label", "object_id")
    return pl.DataFrame(rows, infer_schema_length=None), paired


def _mcnemar(own: np.ndarray, control: np.ndarray) -> float | None:
    """The exact two-sided p-value that paired objects are flagged equally often."""
    if not len(own):
        return None
    differing = own[own != control]
    return stats.binomtest(int(differing.sum()), len(differing)).pvalue if len(differing) else 1.0
