"""What the page shows of single objects."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import polars as pl
import polars.selectors as cs

from oddlight.curves import LightCurves, PhotometryKind, among
from oddlight.errors import OddlightError
from oddlight.explain import reasons
from oddlight.report.fits import pack_fits
from oddlight.report.photometry import pack_curves
from oddlight.report.rows import context_columns, records, with_few_marks
from oddlight.runs import Run
from oddlight.vetting import believable_periods

THUMBNAIL_POINTS = 160
_FACTS = ("n_points", "time_span", "peak_mag")
_MAX_FEATURES = 500
_MAX_CONTEXT = 60
_CLASSES_SHOWN = 6
_LEAST_CONTRIBUTION = 0.005  # to the score; less would be shown as +0.00


def listed_features(run: Run) -> list[str]:
    """The features that an object's page lists."""
    return run.store.feature_columns()[:_MAX_FEATURES]


def is_transient(run: Run) -> pl.Expr:
    """True for the scores of objects in a branch of short-lived sources."""
    branches = zip(run.model.router.branches, run.model.scope.short_lived, strict=True)
    return pl.col("branch").is_in([name for name, is_short in branches if is_short])


def fold_periods(features: pl.DataFrame) -> pl.DataFrame:
    """`object_id` and `period` of the objects that are shown folded."""
    periods = features.select("object_id").with_columns(period=believable_periods(features))
    return periods.filter(pl.col("period").is_finite() & (pl.col("period") > 0))


def page_curves(
    run: Run, curves: LightCurves, features: pl.DataFrame, max_points: int, *, full: bool = False
) -> pl.DataFrame:
    """`pack_curves` of the photometry that was scored, with each band's `scored` and a `period`.

    A `full` curve has fluxes too. Thinning keeps points that concerns are about.
    """
    recipe, scores = run.model.recipe, run.scores.filter(among(curves.ids))
    marked = None
    if "concern_mjds" in scores.columns:
        times = with_few_marks(scores).select("object_id", mjd="concern_mjds").explode("mjd")
        marked = times.explode("mjd").drop_nulls().group_by("object_id").head(max_points // 2)
    curves = recipe.prepare(curves) if recipe else curves
    packed = pl.concat(
        pack_curves(part, kind, max_points, with_flux=full, marked=marked)
        for kind, part in _by_photometry(run, curves)
    )
    name = pl.element().struct.field("name")
    scored = name.is_in(recipe.bands if recipe else curves.bands).alias("scored")
    packed = packed.with_columns(pl.col("bands").list.eval(pl.element().struct.with_fields(scored)))
    return packed.join(fold_periods(features), "object_id", "left")


def _by_photometry(run: Run, curves: LightCurves) -> Iterator[tuple[PhotometryKind, LightCurves]]:
    """The magnitudes that were scored are the ones to draw: with both, a transient's difference."""
    kind = run.model.recipe.photometry if run.model.recipe else "apparent"
    if kind != "both":
        yield kind, curves
        return
    transients = run.scores.filter(among(curves.ids), is_transient(run))["object_id"]
    groups: dict[PhotometryKind, pl.Series] = {
        "difference": transients,
        "apparent": curves.objects.filter(~among(transients))["object_id"],
    }
    yield from ((kind, curves.select(ids)) for kind, ids in groups.items() if len(ids))


def brief_pages(run: Run, features: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """The `facts`, `context` and stored `reasons` of each object in `features`."""
    ids = features["object_id"]
    facts = features.select(cs.by_name("object_id", *_FACTS, require_all=False))
    pages: dict[str, dict[str, Any]] = {}
    for record in records(facts):
        object_id = record.pop("object_id")
        pages[object_id] = {"object_id": object_id, "facts": record}
    context = context_columns(run.scores)[:_MAX_CONTEXT]
    for record in records(run.scores.filter(among(ids)).select("object_id", *context)):
        page = pages[record.pop("object_id")]
        page["context"] = [(name, _as_shown(value)) for name, value in record.items()]
    _add_reasons(pages, run.explanations.filter(among(ids)))
    return pages


def object_pages(
    run: Run, features: pl.DataFrame, curves: LightCurves | None
) -> dict[str, dict[str, Any]]:
    """All but the row, curve, periodogram and neighbours, for each object in `features`."""
    pages, model, columns = brief_pages(run, features), run.model, listed_features(run)
    unexplained = features.filter(among(key for key in pages if "reasons" not in pages[key]))
    probabilities = {}
    # Another library's detector is not saved with the run, so only its stored reasons are shown.
    with suppress(*(() if model.is_storable else (OddlightError,))):
        if unexplained.height:
            own = curves.select(unexplained["object_id"]) if curves is not None else None
            _add_reasons(pages, reasons(model, unexplained, own))
        probabilities = _probabilities(run, features)
    values = features.select("object_id", *columns).with_columns(cs.float().round_sig_figs(6))
    for record in records(values):
        page = pages[record["object_id"]]
        page["features"] = [record.get(name) for name in columns]
        page["probabilities"] = probabilities.get(record["object_id"], [])
        page["reasons"] = page.get("reasons", [])
        page["brief"] = False
    if curves is not None and model.recipe is not None:
        periodic = fold_periods(features)["object_id"]
        for kind, part in _by_photometry(run, curves):
            for object_id, fits in pack_fits(part, features, model.recipe, kind, periodic).items():
                pages[object_id]["fits"] = fits
    return pages


def _as_shown(value: object) -> object:
    """An integer that may be an id is sent as text, since JavaScript would round a long one."""
    return str(value) if isinstance(value, int) else value


def _add_reasons(pages: dict[str, dict[str, Any]], explained: pl.DataFrame) -> None:
    rounded = (cs.float() - cs.starts_with("mjd")).round_sig_figs(4)
    for reason in records(explained.drop("group", strict=False).with_columns(rounded)):
        page, headline = pages[reason.pop("object_id")], reason.pop("headline", None)
        page["headline"] = headline
        page.setdefault("reasons", [])
        if reason.get("contribution", 0) >= _LEAST_CONTRIBUTION or reason["feature"] == "none":
            page["reasons"].append(reason)


def _probabilities(run: Run, features: pl.DataFrame) -> dict[str, Sequence[tuple[str, float]]]:
    if run.info.get("options", {}).get("probabilities"):
        return {}  # the user's own decided the class, and the model's would contradict them
    table = run.model.class_probabilities(features)
    return {
        object_id: sorted(
            zip(table.columns[1:], (round(share, 3) for share in shares), strict=True),
            key=lambda pair: -pair[1],
        )[:_CLASSES_SHOWN]
        for object_id, *shares in table.rows()
    }
