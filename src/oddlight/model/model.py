"""A fitted model: everything learned, frozen, so that a score never depends on its batch."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from oddlight import io
from oddlight.curves import LightCurves
from oddlight.detectors.calibration import Calibration
from oddlight.detectors.registry import DETECTOR_NAMES, BranchScorer, stored_kind
from oddlight.detectors.scaling import Scaler, feature_matrix
from oddlight.errors import OddlightError
from oddlight.extraction import Recipe, census, standardise_table
from oddlight.io.formats.frames import to_frame
from oddlight.model import storage
from oddlight.model.routing import Route, Router
from oddlight.model.scope import Scope

BUNDLED = Path(__file__).with_name("bundled")
PROFILE_QUANTILES = {"p05": 0.05, "p25": 0.25, "typical": 0.5, "p75": 0.75, "p95": 0.95}


@dataclass(frozen=True)
class Branch:
    """A detector, its calibration, and each training object's row in it (-1 if it has none)."""

    scorer: BranchScorer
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
        each = (branch.scorer.feature_weights for branch in self.branches)
        weights = [given / given.mean() for given in each if given is not None]
        return np.mean(weights, axis=0) if weights else np.ones(len(self.columns))

    @property
    def is_storable(self) -> bool:
        """False if the detector is another library's, which only a pickle could hold."""
        return self.detector in DETECTOR_NAMES or self.detector.startswith("oddlight.")

    def score(self, table: Any, *, probabilities: pl.DataFrame | None = None) -> pl.DataFrame:
        """Score objects against what the model learned.

        Parameters
        ----------
        table
            A feature table (pandas, Polars, Arrow or Astropy), `LightCurves`, or anything else
            that `oddlight.read` takes.
        probabilities
            `object_id` and a column for each class, to use in place of the model's classifier.

        Returns
        -------
        polars.DataFrame
            A row for each object: `object_id`, `score` (-log10 of the p-value), `p_value`,
            `branch`, `class`, `class_probability` and `branch_agrees`. They are null for a light
            curve that cannot be measured. `oddlight.find` adds concerns and reasons.

        Raises
        ------
        OddlightError
            If the input lacks the model's features, or has none of its bands.
        """
        if not isinstance(table, LightCurves | str | Path | list | tuple):
            table = to_frame(table)
            if "object_id" in table.columns and set(self.columns) & set(table.columns):
                return self._score(table.cast({"object_id": pl.String}), probabilities)
        content = io.read_input(table)
        if not isinstance(content, LightCurves):
            return self._score(standardise_table(content.table), probabilities)
        self.check_census(census(content))
        assert self.recipe is not None
        scores = self._score(self.recipe.extract(content).table, probabilities)
        return content.ids.to_frame().join(scores, "object_id", "left", maintain_order="left")

    def _score(self, table: pl.DataFrame, probabilities: pl.DataFrame | None) -> pl.DataFrame:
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
        # A detector that judges an object against a class also says which class that is.
        each = (b.scorer.class_probabilities(X, b.rows(training_row)) for b in self.branches)
        within = [shares for shares in each if shares is not None]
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
        """Write the model as one file, which holds no pickle.

        Raises
        ------
        OddlightError
            If the detector is another library's estimator.
        """
        if not self.is_storable:
            raise OddlightError(f"{path}: {self.detector} cannot be saved without a pickle")
        self.save_for_review(path)

    def save_for_review(self, path: str | Path) -> None:
        """As `save`, but another library's detector is left out instead of refused."""
        storage.write_state(self._state(), Path(path))

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Model.__dataclass_fields__} | {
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
        restore = stored_kind(state["detector"]).restore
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
