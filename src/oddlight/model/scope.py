"""The kind of light curve that a model has seen, and so can speak about."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from oddlight import detectors
from oddlight.detectors.scaling import feature_matrix

_QUANTILES = (0.005, 0.05, 0.995)
_SHORT_LIVED_DAYS = 300
_GATE_VOTES = 0.6  # above a half: a rare transient is unlike both sides, and must get through
_MISSING = -1e6  # below every feature, so that a tree can split missing values off
_WORDS = {
    "time_span": "spans {:.1f} days",
    "n_points": "has {:.0f} points",
    "peak_mag": "peaks at magnitude {:.1f}",
    "negative_share": "is fainter than the reference image in {:.0%} of its points",
}
_OUTSIDE = "Outside the model's scope: "


@dataclass(frozen=True)
class Scope:
    """Ranges of span, point count and brightness, and optionally a forest that has been shown
    objects of the kinds that the model is not for."""

    quantiles: dict[str, list[float]]
    short_lived: list[bool]  # for each branch
    gate: Any = None
    gate_columns: list[str] | None = None
    gate_sentence: str = ""

    @classmethod
    def fit(cls, table: pl.DataFrame, branch: np.ndarray, n_branches: int) -> Self:
        known = {
            n: table[n].drop_nulls() for n in _WORDS if n in table.columns and table[n].count()
        }
        quantiles = {
            name: np.quantile(v.to_numpy(), _QUANTILES).tolist() for name, v in known.items()
        }
        short = np.zeros(table.height, bool)
        if "time_span" in known:
            short = table["time_span"].to_numpy() < _SHORT_LIVED_DAYS
        return cls(quantiles, [bool(short[branch == i].mean() > 0.6) for i in range(n_branches)])

    def with_gate(
        self, inside: pl.DataFrame, outside: pl.DataFrame, *, columns: list[str], sentence: str
    ) -> Self:
        """Also refuse whatever resembles `outside` more than `inside` in these columns."""
        X = np.vstack([_with_gaps_marked(table, columns) for table in (inside, outside)])
        forest = detectors.BalancedForest(100).fit(X, [0] * inside.height + [1] * outside.height)
        return replace(self, gate=forest, gate_columns=columns, gate_sentence=sentence)

    def objections(self, table: pl.DataFrame) -> list[str | None]:
        """For each row, a sentence on why it is outside the scope, or None."""
        sentences: list[str | None] = [None] * table.height
        unfinished = ~_fast_transient(table)
        for name, (low, _, high) in self._quantiles_for(table).items():
            values = feature_matrix(table, [name])[:, 0]
            if name == "peak_mag":
                beyond = (values < low - 3) | (values > high + 1)
            elif name == "negative_share":
                beyond = values > high + 0.15
            else:
                beyond = (unfinished & (values < low / 1.5)) | (values > 5 * high)
            for row in np.flatnonzero(beyond):
                sentences[row] = (
                    f"{_OUTSIDE}it {_WORDS[name].format(values[row])}, "
                    f"and the training objects range from {low:.4g} to {high:.4g}."
                )
        if self.gate_columns is not None and table.height:
            foreign = self.gate.predict_proba(_with_gaps_marked(table, self.gate_columns))[:, 1]
            for row in np.flatnonzero(foreign > _GATE_VOTES):
                sentences[row] = _OUTSIDE + self.gate_sentence
        return sentences

    def too_sparse(self, table: pl.DataFrame) -> np.ndarray:
        """Which rows have clearly fewer points than all but the sparsest training objects."""
        if "n_points" not in self._quantiles_for(table):
            return np.zeros(table.height, bool)
        few = feature_matrix(table, ["n_points"])[:, 0] < 0.75 * self.quantiles["n_points"][1]
        return few & ~_fast_transient(table)

    def _quantiles_for(self, table: pl.DataFrame) -> dict[str, list[float]]:
        return {name: ends for name, ends in self.quantiles.items() if name in table.columns}

    def state(self) -> dict[str, Any]:
        return vars(self) | {"gate": self.gate and self.gate.state()}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return cls(**state | {"gate": state["gate"] and detectors.restore(state["gate"])})


def _with_gaps_marked(table: pl.DataFrame, columns: list[str]) -> np.ndarray:
    return np.nan_to_num(feature_matrix(table, columns), nan=_MISSING)


def _fast_transient(table: pl.DataFrame) -> np.ndarray:
    """Curves that are short because the object faded, not because the watching has just begun."""
    names = [
        "fade_seen",
        "fade_rate",
        "outburst_scatter",
        "outburst_bumps",
        "n_points",
        "time_span",
    ]
    if not set(names) <= set(table.columns):
        return np.zeros(table.height, bool)
    faded, rate, scatter, bumps, count, span = feature_matrix(table, names).T
    return (
        (faded > 0.8)
        & (rate > 0.015)
        & (scatter + bumps < faded / 5)
        & (span < 4 * count)
        & (span > 1)
    )
