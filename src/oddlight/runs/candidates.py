"""The short list: the top of the ranking and of each predicted class, with look-alikes grouped."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

if TYPE_CHECKING:
    from oddlight.model import Model

PER_CLASS = 10
AT_LEAST = 100
AT_MOST = 1_000
CLEAN = ~(pl.col("set_apart") | pl.col("out_of_scope"))
LIKENESS = 0.65  # cosine; unrelated candidates are near 0, and two Algols near 0.8
TRANSIENT_LIKENESS = 0.85  # stricter: a transient that is passed over today is lost
FIRST_PAGE = 20  # a transient this high is never folded under another

_LARGEST_DEPARTURE = 4.0  # scaled units; so that no one feature decides a likeness
_SPAN_RATIO = 3.0  # curves whose lengths differ by more do not look alike
_FIRST_COLUMNS = (
    "object_id", "rank", "score", "p_value", "flagged", "branch", "class", "class_probability",
    "class_rank", "ra", "dec", "n_points", "time_span", "period", "headline", "reasons", "concerns",
    "concern_codes", "like", "n_like",
)  # fmt: skip
_NOT_SHOWN = ("set_apart", "out_of_scope", "branch_agrees", "concern_mjds")


def choose_candidates(scores: pl.DataFrame) -> pl.DataFrame:
    """The candidates among ranked scores, with `class_rank` for the top ten of each class.

    As in Pérez-Carrasco et al. (2023), a class's list leaves out objects whose most probable
    class lies outside their most probable branch.
    """
    listed = pl.col("class").is_not_null() & pl.col("branch_agrees").fill_null(True)
    place_in_class = pl.when(listed).then(listed.cum_sum().over("class"))
    place = pl.int_range(pl.len())
    return (
        scores.lazy()
        .filter(CLEAN)
        .with_columns(class_rank=pl.when(place_in_class <= PER_CLASS).then(place_in_class))
        .filter(
            (place < AT_LEAST)
            | (pl.col("flagged") & (place < AT_MOST))
            | pl.col("class_rank").is_not_null()
        )
        .collect()
    )


def group_look_alikes(
    candidates: pl.DataFrame, features: pl.DataFrame, model: "Model | None"
) -> pl.DataFrame:
    """Group candidates that are unusual in the same way. Ranks do not change.

    Going down the list, a candidate joins the earlier group leader of its branch that it is most
    like, if their departures from the branch's typical features point the same way.

    Parameters
    ----------
    candidates : polars.DataFrame
        Ranked scores, best first.
    features : polars.DataFrame
        Their features, in any order.
    model : Model or None
        None groups nothing.

    Returns
    -------
    polars.DataFrame
        `candidates` with `like`, the id of the leader or null for a leader, and `n_like`, the
        number that follow this one.
    """
    leader = np.arange(candidates.height)
    if model is not None and candidates.height:
        table = candidates.select("object_id").join(
            features, "object_id", "left", maintain_order="left"
        )
        branch = candidates["branch"].to_numpy()
        directions = _directions(model, table, branch)
        likeness = np.where(branch[:, None] == branch, directions @ directions.T, 0)
        short_lived = np.array(model.router.branches)[model.scope.short_lived]
        needed = np.where(np.isin(branch, short_lived), TRANSIENT_LIKENESS, LIKENESS)
        needed[:FIRST_PAGE][np.isin(branch[:FIRST_PAGE], short_lived)] = np.inf
        if "time_span" in table.columns:
            span = np.log(table["time_span"].fill_null(0).to_numpy() + 1)
            likeness[abs(span[:, None] - span) > np.log(_SPAN_RATIO)] = 0
        for row in range(1, len(leader)):
            to_leaders = likeness[row, :row] * (leader[:row] == np.arange(row))
            if to_leaders.max() > needed[row]:
                leader[row] = to_leaders.argmax()
    follows = leader != np.arange(len(leader))
    return candidates.with_columns(
        like=pl.when(pl.Series(follows)).then(candidates["object_id"].gather(leader)),
        n_like=pl.Series(np.bincount(leader[follows], minlength=len(leader)), dtype=pl.Int64),
    )


def _directions(model: "Model", table: pl.DataFrame, branch: np.ndarray) -> np.ndarray:
    """Unit vectors from what is typical of each row's branch to the row, in scaled features."""
    from oddlight.model.model import PROFILE_QUANTILES

    typical = model.profile[:, :, list(PROFILE_QUANTILES).index("typical")]
    by_class = np.nan_to_num(model.scaler.transform(typical, fill=False))
    departure = model.scaler.transform(model.inputs(table)[0], fill=False)
    for index, name in enumerate(model.router.branches):
        departure[branch == name] -= np.median(
            by_class[model.router.branch_of_class == index], axis=0
        )
    departure[np.isnan(model.profiles(table)[:, :, 0])] = 0  # columns that only route
    departure = np.nan_to_num(departure).clip(-_LARGEST_DEPARTURE, _LARGEST_DEPARTURE)
    return departure / np.maximum(np.linalg.norm(departure, axis=1, keepdims=True), 1e-9)


def candidate_sheet(
    candidates: pl.DataFrame, explanations: pl.DataFrame, features: pl.DataFrame
) -> pl.DataFrame:
    """The candidates as a person wants them in a spreadsheet.

    After the scores and the reasons come all their other columns, such as the last magnitude,
    the alert's context, matches and the catalogue's own.
    """
    from oddlight.vetting import believable_periods

    reasons = (
        explanations.join(candidates, on="object_id", how="semi", maintain_order="left")
        .group_by("object_id")
        .agg(pl.col("^headline$").first(), reasons=pl.col("sentence").head(3))
    )
    if "period" in features.columns:
        features = features.with_columns(believable_periods(features))
    facts = features.select("object_id", pl.col("^(n_points|time_span|period)$"))
    sheet = candidates.drop(_NOT_SHOWN, strict=False)
    for columns in (facts, reasons):
        # A catalogue's column of the same name stays, beside ours.
        clashes = set(columns.columns[1:]).intersection(sheet.columns)
        sheet = sheet.rename({name: f"{name}_catalog" for name in clashes})
        sheet = sheet.join(columns, on="object_id", how="left")
    first = [name for name in _FIRST_COLUMNS if name in sheet.columns]
    return sheet.select(*first, pl.exclude(first)).sort("rank")
