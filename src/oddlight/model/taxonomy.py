"""Which branch each class belongs to."""

import polars as pl

from oddlight.errors import OddlightError

ONE_BRANCH = "all"
ALERCE_TAXONOMY = {
    "Transient": ("SNIa", "SNIbc", "SNII", "SLSN"),
    "Stochastic": ("QSO", "AGN", "Blazar", "CV/Nova", "YSO"),
    "Periodic": ("LPV", "E", "DSCT", "RRL", "CEP", "Periodic-Other"),
}
_ALERCE_BRANCH = {
    name.casefold(): branch for branch, names in ALERCE_TAXONOMY.items() for name in names
}


def branches_of(labels: pl.DataFrame) -> dict[str, str]:
    """Map each class to its branch: the `branch` column, else ALeRCE's taxonomy, else one branch.

    >>> branches_of(pl.DataFrame({"label": ["RRL", "SNIa"]}))
    {'RRL': 'Periodic', 'SNIa': 'Transient'}
    """
    classes = labels["label"].unique().sort().to_list()
    if "branch" not in labels.columns or labels["branch"].is_null().all():
        if all(name.casefold() in _ALERCE_BRANCH for name in classes):
            return {name: _ALERCE_BRANCH[name.casefold()] for name in classes}
        return dict.fromkeys(classes, ONE_BRANCH)
    stated = dict(labels.group_by("label").agg(pl.col("branch").drop_nulls().unique()).iter_rows())
    for name in classes:
        if len(stated[name]) != 1:
            found = ", ".join(sorted(stated[name])) or "none"
            raise OddlightError(f"labels: class {name!r} needs exactly one branch, but has {found}")
    return {name: stated[name][0] for name in classes}
