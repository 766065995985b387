"""A stream's objects through the scoring path of `find`, with the stream's own options."""

import hashlib
import logging
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from oddlight import __version__, io
from oddlight.context.known import KnownObjects
from oddlight.context.known_types import unlike_type
from oddlight.curves import LightCurves, among
from oddlight.errors import OddlightError
from oddlight.execution.scoring import check_catalog, score_curves, scores_schema
from oddlight.fields import FIELDS
from oddlight.io.cleaning.raw import concat
from oddlight.model import Model
from oddlight.runs import Cuts, RunWriter
from oddlight.vetting import believable_periods

log = logging.getLogger("oddlight")


@dataclass(frozen=True)
class ScoringPlan:
    """How objects are scored, and which of them are candidates.

    Attributes
    ----------
    model : Model
    catalog : polars.DataFrame or None
    known : KnownObjects or None
    threshold : float
        The p-value below which an object is flagged.
    cuts : Cuts
        What a flagged object must also meet, to be listed and published.
    """

    model: Model
    catalog: pl.DataFrame | None
    known: KnownObjects | None
    threshold: float
    cuts: Cuts

    def check(self) -> None:
        """Refuse a model that could score no alert, and a cut that could never be applied."""
        self.model.check_census(Counter())
        if absent := sorted(set(self.model.columns).difference(self._feature_names)):
            raise OddlightError(f"the model needs a --catalog with {', '.join(absent)}")
        self.cuts.conditions(self._possible_columns, self._feature_names)
        check_catalog(self.catalog, self.model)

    @cached_property
    def _feature_names(self) -> list[str]:
        assert self.model.recipe is not None
        return self.model.recipe.extract(io.clean(concat([])), catalog=self.catalog).table.columns

    @cached_property
    def _possible_columns(self) -> pl.Schema:
        objects = pl.LazyFrame(schema={name: field.dtype for name, field in FIELDS.items()})
        return scores_schema(objects, self.catalog, matched=self.known is not None)

    @cached_property
    def cut_columns(self) -> dict[str, pl.DataType]:
        """The columns of the scores that the cuts name. The alerts so far may lack some."""
        on_scores, _ = self.cuts.conditions(self._possible_columns, self._feature_names)
        names = (name for cut in on_scores for name in cut.meta.root_names())
        return {name: self._possible_columns[name] for name in names if name != "rank"}

    def key(self) -> str:
        """A name for everything besides the histories that the stored scores depend on."""
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_for_review(Path(folder, "model"))
            digest = hashlib.sha256(Path(folder, "model").read_bytes())
        digest.update(f"{__version__} {self.threshold}".encode())
        if self.catalog is not None:
            digest.update(repr(self.catalog.columns).encode())
            digest.update(self.catalog.hash_rows().to_numpy().tobytes())
        return f"stream-{digest.hexdigest()[:16]}"

    def score(self, run: RunWriter, curves: LightCurves) -> None:
        """Write the objects' results to `run`.

        An object whose scoring fails is singled out and skipped, as it would otherwise stop the
        stream at every restart.
        """
        try:
            score_curves(
                run, "", self.model, curves, catalog=self.catalog, threshold=self.threshold
            )
            return
        except (OddlightError, OSError, MemoryError):
            raise
        except Exception as error:
            detail = str(error).partition("\n")[0]
            reason = f"could not be scored ({type(error).__name__}: {detail})"
        skipped = curves.skipped
        if len(curves) > 1:
            for ids in (curves.ids[: len(curves) // 2], curves.ids[len(curves) // 2 :]):
                half = curves.select(ids)
                self.score(run, LightCurves(half.points, half.objects))
        else:
            log.warning("%s: %s", ", ".join(curves.ids), reason)
            skipped = pl.concat(
                [skipped, curves.ids.to_frame().with_columns(reason=pl.lit(reason))]
            )
        run.write_part("", assessment=None, features=curves.ids.clear().to_frame(), skipped=skipped)

    def matched(
        self, scores: pl.DataFrame, features: pl.DataFrame, curves: LightCurves
    ) -> pl.DataFrame:
        """Some objects' scores with their matches. Only flagged ones are looked up online.

        `features` has the same objects in the same order.
        """
        if self.known is None:
            return scores
        self.known.look_up(scores.filter("flagged"))
        scores = self.known.match(scores)
        return scores.with_columns(unlike_type(scores, curves, believable_periods(features)))

    def passing(self, scores: pl.DataFrame, features: pl.DataFrame) -> set[str]:
        """The flagged objects that meet the cuts, but for any on `rank`, which a batch lacks."""
        scores = pl.concat([scores, pl.DataFrame(schema=self.cut_columns)], how="diagonal_relaxed")
        on_scores, on_features = self.cuts.conditions(self._possible_columns, self._feature_names)
        on_scores = [cut for cut in on_scores if cut.meta.root_names() != ["rank"]]
        measured = among(features.filter(on_features or True)["object_id"])
        return set(scores.filter("flagged", measured, *on_scores)["object_id"])
