"""The kind of light curve that a model has seen, and so can speak about."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

# Column, the words for it, and how far beyond the training range an object may lie.
_RANGES = {
    "time_span": ("spans {:.0f} days", lambda low, high: (low / 1.5, high * 1.5)),
    "n_points": ("has {:.0f} points", lambda low, high: (low / 1.5, high * 3)),
    "peak_mag": ("peaks at magnitude {:.1f}", lambda low, high: (low - 3, high + 1)),
}


@dataclass(frozen=True)
class Scope:
    ranges: dict[str, list[float]]

    @classmethod
    def fit(cls, table: pl.DataFrame) -> Self:
        known = [name for name in _RANGES if name in table.columns and table[name].count()]
        return cls({n: np.nanquantile(table[n].to_numpy(), [0.005, 0.995]).tolist() for n in known})

    def objections(self, table: pl.DataFrame) -> list[str | None]:
        """For each row, a sentence on why it is outside the scope, or None."""
        sentences: list[str | None] = [None] * table.height
        for name, (low, high) in self.ranges.items():
            if name not in table.columns:
                continue
            words, widen = _RANGES[name]
            floor, ceiling = widen(low, high)
            values = table[name].to_numpy()
            for row in np.flatnonzero((values < floor) | (values > ceiling)):
                sentences[row] = (
                    f"Outside the model's scope: it {words.format(values[row])}, "
                    f"and the training objects range from {low:.4g} to {high:.4g}."
                )
        return sentences

    def state(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return cls(**state)
