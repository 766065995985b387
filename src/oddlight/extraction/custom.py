"""Features that users write themselves."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddlight.errors import OddlightError
from oddlight.extraction import registry
from oddlight.extraction.family import Batch, Feature


class Curve(NamedTuple):
    """One object's good detections in all bands, sorted by time, as a user's feature gets them.

    Attributes
    ----------
    mjd, mag, mag_err : ndarray of float
        The magnitudes are of the kind that the other features use.
    band : ndarray of str
    known : dict of str to float
        The object's numeric fields and catalogue values, such as `dec` and `redshift`.
    """

    mjd: np.ndarray
    mag: np.ndarray
    mag_err: np.ndarray
    band: np.ndarray
    known: dict[str, float]


# The latest function of each name, for models that were loaded from a file.
_DEFINED: dict[str, Callable[[Curve], float | None]] = {}


@dataclass(frozen=True)
class CustomFeature:
    """A user's function with its description. Make one with `feature`.

    Attributes
    ----------
    feature : Feature
        Its name, unit and description.
    function : callable or None
        None in a model that was loaded from a file, which holds no code. The function that was
        last defined under the name is then used.
    version : str
        A digest of the function's source, so that a resumed run notices a change.
    """

    feature: Feature
    function: Callable[[Curve], float | None] | None = field(default=None, repr=False)
    version: str = ""

    def __post_init__(self) -> None:
        registry.register(self.feature)
        if self.function is not None:
            _DEFINED[self.feature.name] = self.function

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.feature, self.function, self.version)  # a worker registers it too

    def __call__(self, curve: Curve) -> float | None:
        return self._function()(curve)

    def _function(self) -> Callable[[Curve], float | None]:
        function = self.function or _DEFINED.get(self.feature.name)
        if function is None:
            raise OddlightError(
                f"the model uses your own feature {self.feature.name!r}, and a model file holds no "
                "code: define it in Python, with @oddlight.feature"
            )
        return function

    def compute(self, batch: Batch, ids: pl.Series) -> np.ndarray:
        """The value for each object of a batch; NaN where it is undefined or the function fails.

        Raises
        ------
        OddlightError
            If the function is not at hand, or fails with anything but an arithmetic, index or
            value error, which is how NumPy answers an empty band.
        """
        function, points = self._function(), batch.photometry
        band = np.repeat(np.tile(batch.bands, len(batch)), np.diff(points.offsets))
        edges, values = points.offsets[:: len(batch.bands)], np.full(len(batch), np.nan)
        failures = []
        for index in np.flatnonzero(batch.counts.max(axis=1) >= self.feature.min_points):
            start, stop = edges[index : index + 2]
            rows = start + np.argsort(points.time[start:stop], kind="stable")
            known = {name: float(column[index]) for name, column in batch.known.items()}
            curve = Curve(points.time[rows], points.mag[rows], points.err[rows], band[rows], known)
            try:
                value = function(curve)
            except (ArithmeticError, IndexError, ValueError) as error:
                failures.append(f"{ids[int(index)]}: {error!r}")
                continue
            except Exception as error:
                raise OddlightError(
                    f"the feature {self.feature.name!r} failed on {ids[int(index)]}: {error!r}"
                ) from error
            if value is not None and (np.asarray(value).dtype.kind not in "biuf" or np.ndim(value)):
                raise OddlightError(f"the feature {self.feature.name!r} must give one number")
            values[index] = np.nan if value is None else value
        if failures:
            logging.getLogger("oddlight").warning(
                f"{self.feature.name} is missing for {len(failures):,} object(s), "
                f"such as {failures[0]}"
            )
        return np.where(np.isfinite(values), values, np.nan)


def feature(
    description: str, *, unit: str = "", name: str | None = None, min_points: int = 1
) -> Callable[[Callable[[Curve], float | None]], CustomFeature]:
    """Turn a function of one light curve into a feature, to pass in `extra_features`.

    Parameters
    ----------
    description : str
        A noun phrase for reasons, which fits "<description> is 0.3 mag".
    unit : str, default ""
        As it is printed after a value.
    name : str, optional
        The column's name. The function's name by default.
    min_points : int, default 1
        With fewer detections in its best band, an object's value is missing.

    Returns
    -------
    callable
        A decorator. The function takes a `Curve` and returns a number, or None for no value.

    Raises
    ------
    OddlightError
        If a built-in feature has the name.

    Examples
    --------
    >>> @feature("depth of the deepest dip", unit="mag")
    ... def deepest_dip(curve):
    ...     return curve.mag.max() - np.median(curve.mag)
    >>> registry.describe("deepest_dip").unit
    'mag'
    """
    if not isinstance(description, str):
        raise OddlightError('describe the feature, as in @oddlight.feature("depth of the dip")')

    def define(function: Callable[[Curve], float | None]) -> CustomFeature:
        column = name or function.__name__
        try:
            source = inspect.getsource(function)
        except (OSError, TypeError):  # typed at a prompt, so it lasts as long as the process does
            source = repr(function)
        described = Feature(column, unit, description, column, "other", min_points=min_points)
        version = blake2b(source.encode(), digest_size=6).hexdigest()
        return CustomFeature(described, function, version)

    return define
