"""A fitted model: everything learned, frozen, so that a score never depends on its batch."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from oddlight.detectors.calibration import Calibration
from oddlight.detectors.default import DefaultScorer
from oddlight.detectors.scaling import Scaler, feature_matrix
from oddlight.errors import OddlightError
from oddlight.extraction import Recipe
from oddlight.model import storage
from oddlight.model.routing import Route, Router
from oddlight.model.scope import Scope
from oddlight.model.scorers import FoldedScorer, Scorer

BUNDLED = Path(__file__).with_name("bundled")
PROFILE_QUANTILES = {"p05": 0.05, "p25": 0.25, "typical": 0.5, "p75": 0.75, "p95": 0.95}


@dataclass(frozen=True)
class Branch:
    """A detector, its calibration, and each training object's row in it (-1 if it has none)."""

    scorer: Scorer
    calibration: Calibration
    row_of_training_object: np.ndarray

    def rows(self, training_row: np.ndarray) -> np.ndarray:
        return np.where(training_row >= 0, self.row_of_training_object[training_row], -1)


@dataclass(frozen=True)
class Model:
    """Scores feature tables. Make one with `oddlight.train` or `oddlight.load_model`."""

    detector: str
    feature_set: str
    recipe: Recipe | None
    columns: list[str]
    seed: int
    training_ids: list[str]
    scaler: Scaler
    router: Router
    branches: list[Branch]
    profile: np.ndarray  # class x feature x PROFILE_QUANTILES
    scope: Scope

    def __repr__(self) -> str:
        return (
            f"Model({self.detector} detector, {len(self.columns)} features, "
            f"{len(self.training_ids)} training objects, classes {', '.join(self.classes)})"
        )

    @property
    def classes(self) -> list[str]:
        return self.router.classes

    @property
    def feature_weights(self) -> np.ndarray:
        """How much each of `columns` counts in a distance; the mean is one."""
        weights = [
            branch.scorer.evidence.weights / branch.scorer.evidence.weights.mean()
            for branch in self.branches
            if isinstance(branch.scorer, DefaultScorer)
        ]
        return np.mean(weights, axis=0) if weights else np.ones(len(self.columns))

    def score(
        self, table: pl.DataFrame, *, probabilities: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        """Score, p-value, branch and class of each row. The score is -log10 of the p-value."""
        X, training_row = self.inputs(table)
        route = self.route(table, probabilities=probabilities)
        score = self.score_matrix(X, training_row, route.branch)
        return table.select(
            "object_id",
            score=pl.Series(score),
            p_value=pl.Series(10**-score),
            branch=pl.Series(self.router.branches).gather(route.branch),
            **{"class": pl.Series(self.classes).gather(route.label)},
            class_probability=pl.Series(route.probability, dtype=pl.Float64, nan_to_null=True),
            branch_agrees=pl.Series(route.agrees),
        )

    def route(self, table: pl.DataFrame, *, probabilities: pl.DataFrame | None = None) -> Route:
        ids = table["object_id"]
        supplied = None if probabilities is None else self.router.align(probabilities, ids)
        return self.router.route(*self._routing_inputs(table), supplied)

    def _routing_inputs(
        self, table: pl.DataFrame
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray] | None]:
        X, training_row = self.inputs(table)
        # The default detector judges an object against a class, so that is the class reported.
        within = [
            branch.scorer.class_probabilities(X, branch.rows(training_row))
            for branch in self.branches
            if isinstance(branch.scorer, DefaultScorer)
        ]
        return self.scaler.transform(X), training_row, within or None

    def score_matrix(
        self, X: np.ndarray, training_row: np.ndarray, branch_index: np.ndarray
    ) -> np.ndarray:
        """Calibrated scores of unscaled rows, each in the branch given."""
        scores = np.empty(len(X))
        for index in np.unique(branch_index):
            branch, here = self.branches[index], branch_index == index
            raw = branch.scorer.score_matrix(X[here], branch.rows(training_row[here]))
            scores[here] = branch.calibration(raw)
        return scores

    def class_probabilities(self, table: pl.DataFrame) -> pl.DataFrame:
        """`object_id` and a column per class; `object_id` alone if there were no labels."""
        ids = table["object_id"]
        if self.router.forest is None:
            return ids.to_frame()
        _, by_class = self.router.probabilities(*self._routing_inputs(table))
        return ids.to_frame().hstack(pl.DataFrame(by_class, self.classes, orient="row"))

    def embed(self, table: pl.DataFrame) -> np.ndarray:
        """The model's features, scaled and without gaps: the space of similarity and maps."""
        return self.scaler.transform(self._matrix(table))

    def inputs(self, table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The unscaled matrix, and each object's training row or -1."""
        return self._matrix(table), self._training_rows(table["object_id"])

    def _matrix(self, table: pl.DataFrame) -> np.ndarray:
        if absent := sorted(set(self.columns).difference(table.columns)):
            raise OddlightError(
                f"the input lacks {len(absent)} of the {len(self.columns)} features that the model "
                f"was trained on: {', '.join(absent[:6])}{', ...' * (len(absent) > 6)}"
            )
        return feature_matrix(table, self.columns)

    @cached_property
    def _row_by_id(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.training_ids)}

    def _training_rows(self, ids: pl.Series) -> np.ndarray:
        return np.array([self._row_by_id.get(name, -1) for name in ids], np.int64)

    def check_census(self, counts: Counter[str]) -> None:
        """Refuse light curves that this model cannot honestly score, given their `census`."""
        if self.recipe is None:
            raise OddlightError("the model was trained on a feature table, not on light curves")
        bands = sorted(key.removeprefix("band:") for key in counts if key.startswith("band:"))
        if bands and not set(bands) & set(self.recipe.bands):
            raise OddlightError(
                f"the model knows the bands {', '.join(self.recipe.bands)}, "
                f"but the input has only {', '.join(bands)}"
            )
        wanted = self.recipe.photometry
        other = "apparent" if wanted == "difference" else "difference"
        if 0 < counts["objects"] == counts[other]:
            raise OddlightError(
                f"the model learned from {wanted} photometry, but the input has only {other}"
            )

    def save(self, path: str | Path) -> None:
        """Write the model as one file."""
        storage.write_state(self._state(), Path(path))

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {
            "recipe": self.recipe and asdict(self.recipe),
            "scaler": vars(self.scaler),
            "router": self.router.state(),
            "scope": self.scope.state(),
            "branches": [
                vars(b) | {"scorer": b.scorer.state(), "calibration": vars(b.calibration)}
                for b in self.branches
            ],
        }

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        restore = DefaultScorer.restore if state["detector"] == "default" else FoldedScorer.restore
        rebuilt: dict[str, Any] = {
            "recipe": state["recipe"] and Recipe.from_dict(state["recipe"]),
            "scaler": Scaler(**state["scaler"]),
            "router": Router.restore(state["router"]),
            "scope": Scope.restore(state["scope"]),
            "branches": [
                Branch(
                    restore(branch["scorer"]),
                    Calibration(**branch["calibration"]),
                    branch["row_of_training_object"],
                )
                for branch in state["branches"]
            ],
        }
        return cls(**{name: state[name] for name in cls.__dataclass_fields__} | rebuilt)


def load_model(source: str | Path) -> Model:
    """Open a model file, or a bundled model by its name (`"ztf-transients"`)."""
    path = Path(source)
    bundled = {file.stem: file for file in BUNDLED.glob("*.model")}
    if not path.is_file():
        if str(source) not in bundled:
            names = ", ".join(bundled)
            raise OddlightError(f"{source}: no such model file, nor a bundled model ({names})")
        path = bundled[str(source)]
    try:
        return Model._restore(storage.read_state(path))
    except storage.DAMAGE as error:
        raise OddlightError(f"{path}: not an oddlight model, or a damaged one ({error})") from error
