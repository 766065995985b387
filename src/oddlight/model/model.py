"""A fitted model: everything learned, frozen, so that a score never depends on its batch."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from oddlight import io
from oddlight.curves import LightCurves
from oddlight.detectors.registry import DETECTOR_NAMES, stored_kind
from oddlight.detectors.scaling import Scaler, feature_matrix
from oddlight.errors import OddlightError
from oddlight.extraction import Recipe, census, standardise_table
from oddlight.extraction.counting import band_counts
from oddlight.files import replacing
from oddlight.io.formats.frames import to_frame
from oddlight.model import storage
from oddlight.model.cohorts import PROFILE_LEVELS, PROFILE_QUANTILES, Branch, Cohort, NamedColumns
from oddlight.model.populations import TRANSIENT
from oddlight.model.routing import Route, Router
from oddlight.model.scope import Gate, Scope

BUNDLED = Path(__file__).with_name("bundled")
# Each bundled model's file, and the one branch of it that the model keeps, if any.
BUNDLED_MODELS = {"ztf": ("ztf.model", None), "ztf-transients": ("ztf.model", TRANSIENT)}


@dataclass(frozen=True)
class Model:
    """Scores objects. Make one with `oddlight.train` or `oddlight.load_model`.

    Attributes
    ----------
    detector, feature_set : str
    recipe : Recipe or None
        How to measure light curves; None if it was trained on a feature table.
    columns : list of str
        All that it reads from a feature table: the detectors' inputs, and what only routes.
    seed : int
    training_ids : list of str
        These objects are scored by the parts of the model that did not see them.
    scaler : Scaler
    router : Router
    branches : list of Branch
        In the order of `router.branches`.
    gate : Gate or None
        A forest that has been shown the kinds of object that the model is not for.
    """

    detector: str
    feature_set: str
    recipe: Recipe | None
    columns: list[str]
    seed: int
    training_ids: list[str]
    scaler: Scaler
    router: Router
    branches: list[Branch]
    gate: Gate | None = None

    def __repr__(self) -> str:
        return (
            f"Model({self.detector} detector, {len(self.columns)} features, "
            f"{len(self.training_ids)} training objects, classes {', '.join(self.classes)})"
        )

    @property
    def classes(self) -> list[str]:
        """The known classes or, without labels, the populations that were found."""
        return self.router.classes

    @property
    def scope(self) -> Scope:
        """The kinds of object that the model is for."""
        return Scope(
            short_lived=[branch.transient for branch in self.branches],
            labelled=self.router.forest is not None,
            gate=self.gate,
            training_ids=self._row_by_id.keys(),
        )

    @cached_property
    def feature_weights(self) -> np.ndarray:
        """How much each of `columns` counts in a distance; the mean is one."""
        weights = np.zeros(len(self.columns))
        for branch in self.branches:
            for cohort in branch.cohorts:
                own = cohort.scorer.feature_weights
                own = np.ones(len(cohort.columns)) if own is None else own
                weights[cohort.columns] += own / own.sum() / len(branch.cohorts)
        return weights / weights.mean()

    @cached_property
    def _is_input(self) -> np.ndarray:
        used = [cohort.columns for branch in self.branches for cohort in branch.cohorts]
        return np.isin(np.arange(len(self.columns)), np.concatenate(used))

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
        """Each row's branch and class. The arguments are those of `score`, for a feature table."""
        ids, router = table["object_id"], self.router
        supplied = None if probabilities is None else router.align(probabilities, ids)
        if router.forest is None:
            values = NamedColumns(self._matrix(table), self.columns)
            return router.by_population(values, self.embed(table))
        return router.by_probability(*self._probabilities(table), supplied)

    def _probabilities(self, table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        X, training_row = self.inputs(table)
        # A detector that judges an object against a class also says which class that is.
        classifies = stored_kind(self.detector).classifies
        within = partial(self._within_branch, X, training_row) if classifies else None
        return self.router.probabilities(X, self.scaler, training_row, within)

    def _within_branch(
        self, X: np.ndarray, training_row: np.ndarray, branch: int, chosen: np.ndarray
    ) -> np.ndarray:
        X, training_row = X[chosen], training_row[chosen]
        shares = np.zeros((len(X), len(self.classes)))
        for cohort, rows in self._cohorts(X, np.full(len(X), branch)):
            own = cohort.class_probabilities(X[rows], training_row[rows])
            shares[np.ix_(rows, cohort.classes)] = own
        return shares

    def _cohorts(self, X: np.ndarray, branch: np.ndarray) -> Iterator[tuple[Cohort, np.ndarray]]:
        for index in np.unique(branch):
            here = np.flatnonzero(branch == index)
            for cohort, rows in self.branches[index].split(NamedColumns(X[here], self.columns)):
                yield cohort, here[rows]

    def score_matrix(
        self, X: np.ndarray, training_row: np.ndarray, branch_index: np.ndarray
    ) -> np.ndarray:
        """Calibrated scores of rows that may have been edited.

        Parameters
        ----------
        X, training_row : ndarray
            As `inputs` gives them. A row's own sampling columns choose its cohort.
        branch_index : ndarray of int
            The branch in which to score each row.

        Returns
        -------
        ndarray
            -log10 of each row's p-value.
        """
        scores = np.empty(len(X))
        for cohort, rows in self._cohorts(X, branch_index):
            scores[rows] = cohort.score(X[rows], training_row[rows], self.columns)
        return scores

    def profiles(
        self, table: pl.DataFrame, *, probabilities: pl.DataFrame | None = None
    ) -> np.ndarray:
        """What is normal for each row's class, at its age and with its sampling.

        Parameters
        ----------
        table, probabilities
            As for `score`, with a feature table.

        Returns
        -------
        ndarray, shape (rows, columns, 7)
            The `PROFILE_QUANTILES`, then the lowest and the highest value among the training
            objects, which a model of format 1 lacks. NaN for a column that does not enter the
            row's score.
        """
        X, route = self._matrix(table), self.route(table, probabilities=probabilities)
        levels = np.full((*X.shape, len(PROFILE_LEVELS)), np.nan)
        scored = np.zeros(X.shape, bool)
        for cohort, rows in self._cohorts(X, self.router.branch_of_class[route.label]):
            levels[np.ix_(rows, cohort.columns)] = cohort.profile[route.label[rows]]
        for cohort, rows in self._cohorts(X, route.branch):
            scored[np.ix_(rows, cohort.columns)] = True
        return np.where(scored[:, :, None], levels, np.nan)

    @cached_property
    def profile(self) -> np.ndarray:
        """`PROFILE_QUANTILES` by class and column, for the best observed objects."""
        levels = np.full((len(self.classes), len(self.columns), len(PROFILE_QUANTILES)), np.nan)
        for branch in self.branches:
            cohort = branch.cohorts[branch.cohort_of_stage[0, -1]]
            quantiles = cohort.profile[:, :, : len(PROFILE_QUANTILES)]
            levels[np.ix_(cohort.classes, cohort.columns)] = quantiles[cohort.classes]
        return levels

    def class_probabilities(self, table: pl.DataFrame) -> pl.DataFrame:
        """`object_id` and a column per class; `object_id` alone if there were no labels."""
        ids = table["object_id"]
        if self.router.forest is None:
            return ids.to_frame()
        _, by_class = self._probabilities(table)
        return ids.to_frame().hstack(pl.DataFrame(by_class, self.classes, orient="row"))

    def embed(self, table: pl.DataFrame) -> np.ndarray:
        """A feature table's `columns`, scaled and without gaps: the space of similarity and maps.

        Those that only route are zero.
        """
        return self.scaler.transform(self._matrix(table)) * self._is_input

    def inputs(self, table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """A feature table's `columns`, unscaled, and each object's training row or -1."""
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
        """Refuse light curves that this model cannot score at all, given their `census`.

        Raises
        ------
        OddlightError
            If it was trained on a feature table, or the curves have none of its bands.
        """
        if self.recipe is None:
            raise OddlightError("the model was trained on a feature table, not on light curves")
        bands = sorted(band_counts(counts))
        if bands and len(self.recipe.unused_bands(counts)) == len(bands):
            raise OddlightError(
                f"the model knows the bands {', '.join(self.recipe.bands)}, but the input has only "
                f"{', '.join(bands)}. To take one band as another: "
                f"--band {bands[0]}={self.recipe.bands[-1]}"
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
        if (source := vars(self).get("_source")) is None:
            storage.write_state(self._state(), Path(path))
            return
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(source)

    def _state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Model)} | {
            "recipe": self.recipe and self.recipe.to_dict(),
            "scaler": vars(self.scaler),
            "router": self.router.state(),
            "gate": self.gate and self.gate.state(),
            "branches": [
                vars(branch) | {"cohorts": [cohort.state() for cohort in branch.cohorts]}
                for branch in self.branches
            ],
        }

    @classmethod
    def _restore(cls, state: dict[str, Any]) -> Self:
        scorer = stored_kind(state["detector"]).restore
        recipe = state["recipe"] and Recipe.from_dict(state["recipe"]).for_columns(state["columns"])
        rebuilt: dict[str, Any] = {
            "recipe": recipe,
            "scaler": Scaler(**state["scaler"]),
            "router": Router.restore(state["router"]),
            "gate": state["gate"] and Gate.restore(state["gate"]),
            "branches": [
                Branch(
                    **branch | {"cohorts": [Cohort.restore(c, scorer) for c in branch["cohorts"]]}
                )
                for branch in state["branches"]
            ],
        }
        return cls(**{field.name: state[field.name] for field in fields(cls)} | rebuilt)


def load_model(source: str | Path) -> Model:
    """Open a model.

    Parameters
    ----------
    source : str or Path
        A model file, or the name of a bundled model: "ztf" or "ztf-transients".

    Returns
    -------
    Model

    Raises
    ------
    OddlightError
        If there is no such model, or the file is damaged or of a newer format.
    """
    path, branch = Path(source), None
    if not path.is_file():
        if str(source) not in BUNDLED_MODELS:
            names = ", ".join(BUNDLED_MODELS)
            raise OddlightError(f"{source}: no such model file, nor a bundled model ({names})")
        name, branch = BUNDLED_MODELS[str(source)]
        path = BUNDLED / name
    try:
        content = storage.with_branch(path.read_bytes(), branch)
        model = Model._restore(storage.read_state(content, path))
    except storage.DAMAGE as error:
        raise OddlightError(f"{path}: not an oddlight model, or a damaged one ({error})") from error
    # Not a field, so that a changed copy lacks it. Compressing again would take a second.
    vars(model)["_source"] = content
    return model
