"""Observing the simulated populations: noise, detections, limits and the truth table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddlight.curves import POINT_KIND, LightCurves
from oddlight.errors import OddlightError
from oddlight.simulate.faults import FAULTS, faults_for
from oddlight.simulate.populations import ALERCE_MIX, ANOMALIES, FIELD_MIX, POPULATIONS, Population
from oddlight.simulate.schedule import TELESCOPES, Telescope, Visits, draw_visits, follow_up_night
from oddlight.simulate.shapes import Sky

LIMIT_HISTORY_DAYS = 30  # as in a ZTF alert


@dataclass(frozen=True)
class Survey:
    """Simulated light curves and what they really are.

    `truth` has `object_id`, `label`, `planted`, `fault` and `period`; `catalog` has colours and
    stellarity.
    """

    curves: LightCurves
    truth: pl.DataFrame
    catalog: pl.DataFrame

    @property
    def detections(self) -> pl.DataFrame:
        """The plain long table that a user might bring."""
        points = self.curves.points.filter(kind="detection")
        return points.select("object_id", "mjd", "band", "mag", "mag_err")

    @property
    def labels(self) -> pl.DataFrame:
        """The classes of the objects that are neither planted nor faulty."""
        normal = self.truth.filter(~pl.col("planted"), pl.col("fault").is_null())
        return normal.select("object_id", "label")


def simulate(
    n_objects: int,
    *,
    seed: int = 0,
    survey: str = "ztf",
    mix: Mapping[str, float] | None = None,
    planted: int | Mapping[str, int] = 0,
    faults: int = 0,
    first: int = 0,
    nights: int | None = None,
) -> Survey:
    """Simulate a survey. The same arguments give the same survey.

    Parameters
    ----------
    n_objects
        Objects in all, the planted and the faulty included.
    survey
        "ztf" (g, r), "rubin" (u to y) or "vst" (r, 54 epochs in three seasons).
    mix
        Relative shares of the ordinary classes, named as in `POPULATIONS`. The default is
        `ALERCE_MIX`, or `FIELD_MIX` for "vst".
    planted
        How many anomalies, shared among `ANOMALIES`, or a count for each class.
    faults
        How many ordinary objects get one of `FAULTS`.
    first
        The number in the first id. Surveys with different `first` are independent, so one too
        large for memory is made in pieces.
    nights
        Nights on which each object is visited, in place of the survey's own number.

    Examples
    --------
    >>> survey = simulate(100, planted=5)
    >>> len(survey.curves), survey.curves.bands, survey.truth["planted"].sum()
    (100, ('g', 'r'), 5)
    """
    if survey not in TELESCOPES:
        raise OddlightError(f"no simulated survey {survey!r}; choose from {', '.join(TELESCOPES)}")
    telescope = TELESCOPES[survey]
    rng = np.random.default_rng([seed, first])
    mix = mix or (FIELD_MIX if survey == "vst" else ALERCE_MIX)
    truth = _draw_truth(rng, n_objects, mix, planted, faults).with_columns(
        object_id=pl.format("SIM{}", (pl.col("index") + first).cast(pl.String).str.zfill(9))
    )
    points, described = [], []
    for (label,), members in truth.sort("label", "index").group_by("label", maintain_order=True):
        population = POPULATIONS[label]
        seen, facts = _observe(rng, telescope, population, members, nights or telescope.nights)
        points.append(seen)
        described.append(facts)
    objects = pl.concat(described).sort("index")
    bands = pl.Series(list(telescope.depth))
    rows = pl.concat(points).sort("index", maintain_order=True)
    kind = pl.when("detected").then(pl.lit("detection")).otherwise(pl.lit("limit"))
    rows = rows.select(
        objects["object_id"].gather(rows["index"]),
        "mjd",
        bands.gather(rows["band"]).alias("band"),
        kind.cast(POINT_KIND).alias("kind"),
        "mag",
        pl.when("detected").then("mag_err").alias("mag_err"),
        good=True,
    )
    return Survey(
        LightCurves(rows, objects.select("object_id", "ra", "dec")),
        objects.select("object_id", "label", "planted", "fault", "period"),
        objects.select("object_id", "u-B", "B-r", "r-i", "i-z", "z-y", "ch21", "class_star"),
    )


def _apportion(total: int, shares: Mapping[str, float]) -> dict[str, int]:
    edges = np.cumsum([0, *shares.values()]) / sum(shares.values())
    return dict(zip(shares, np.diff(np.round(edges * total)).astype(int).tolist(), strict=True))


def _draw_truth(
    rng: np.random.Generator,
    n_objects: int,
    mix: Mapping[str, float],
    planted: int | Mapping[str, int],
    faults: int,
) -> pl.DataFrame:
    rare = _apportion(planted, dict.fromkeys(ANOMALIES, 1)) if isinstance(planted, int) else planted
    if unknown := sorted({*mix, *rare}.difference(POPULATIONS)):
        raise OddlightError(
            f"no simulated class {unknown[0]!r}; there are {', '.join(POPULATIONS)}"
        )
    ordinary = n_objects - sum(rare.values())
    if n_objects < 1 or ordinary < faults:
        raise OddlightError(f"{n_objects} objects are too few to hold what is to be planted")
    counts = [*_apportion(ordinary, mix).items(), *rare.items()]
    labels = pl.Series([label for label, count in counts for _ in range(count)])
    fault: list[str | None] = [None] * n_objects
    for turn, row in enumerate(rng.choice(ordinary, faults, replace=False).tolist()):
        possible = faults_for(POPULATIONS[labels[row]].transient)
        fault[row] = possible[turn % len(possible)]
    return pl.DataFrame(
        {
            "index": rng.permutation(n_objects),
            "label": labels,
            "planted": np.arange(n_objects) >= ordinary,
            "fault": pl.Series(fault, dtype=pl.String),
        }
    )


def _event_times(
    rng: np.random.Generator, telescope: Telescope, population: Population, visits: Visits
) -> np.ndarray:
    """For each object a visit far enough from the ends of its season for an event to be seen."""
    count, nights = len(visits.time), visits.time.shape[1] // telescope.visits_per_night
    if population.follow_up:
        night = np.full(count, follow_up_night(nights))
    else:
        season = rng.integers(len(telescope.seasons), size=count) + rng.uniform(0.12, 0.62, count)
        night = (season / len(telescope.seasons) * nights).astype(int)
    time = visits.time[np.arange(count), night * telescope.visits_per_night]
    return (time if population.follow_up else time + rng.uniform(-3, 3, count))[:, None]


def _observe(
    rng: np.random.Generator,
    telescope: Telescope,
    population: Population,
    members: pl.DataFrame,
    nights: int,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The points of one population, and its members with their periods, places and colours."""
    count, limit = members.height, telescope.depth["r"]
    visits = draw_visits(rng, telescope, count, nights, population.follow_up)
    sky = Sky(rng, visits, _event_times(rng, telescope, population, visits))
    bright, faint = limit - population.above_limit[1], limit - population.above_limit[0]
    level = rng.triangular(bright, faint, faint, (count, 1))  # faint objects are the commoner
    colour = rng.normal(population.colour, 0.06 + 0.12 * abs(population.colour), (count, 1))
    true = level - colour * 1.31 * np.tanh(visits.redness) + population.shape(sky)
    for row in members["fault"].is_not_null().arg_true():
        FAULTS[members["fault"][row]](rng, visits.time[row], true[row], limit - 0.3)

    flux = 10 ** (-0.4 * (true - visits.depth))  # in units of the 5-sigma limit
    flux_err = np.hypot(0.2, flux * telescope.error_floor / 1.0857)
    flux += flux_err * rng.standard_normal(flux.shape)
    detected = flux > 1
    detected[np.arange(count), flux.argmax(axis=1)] = True  # or it would be in no catalogue
    flux = np.where(detected, np.maximum(flux, 1), 1)
    first = np.where(detected, visits.time, np.inf).min(axis=1, keepdims=True)
    last = np.where(detected, visits.time, -np.inf).max(axis=1, keepdims=True)
    kept = (visits.time >= first - LIMIT_HISTORY_DAYS) & (visits.time <= last)

    alphabetical = np.argsort(np.argsort(list(telescope.depth)))
    order = np.argsort(alphabetical[visits.band], axis=1, kind="stable")
    kept = np.take_along_axis(kept, order, 1)
    columns = {
        "index": np.broadcast_to(members["index"].to_numpy()[:, None], flux.shape),
        "mjd": visits.time,
        "band": visits.band.astype(np.uint8),
        "detected": detected,
        "mag": np.round(visits.depth - 2.5 * np.log10(flux), 4),
        "mag_err": np.round(1.0857 * flux_err / flux, 4),
    }
    points = {name: np.take_along_axis(values, order, 1)[kept] for name, values in columns.items()}
    period = pl.lit(None, pl.Float64) if sky.period is None else pl.Series(sky.period[:, 0])
    facts = _catalogue_values(rng, population, colour[:, 0])
    return pl.DataFrame(points), members.hstack(facts).with_columns(period=period)


def _catalogue_values(
    rng: np.random.Generator, population: Population, colour: np.ndarray
) -> pl.DataFrame:
    count = len(colour)
    slopes = {"u-B": 1.1, "B-r": 1.3, "r-i": 0.5, "i-z": 0.3, "z-y": 0.15}
    return pl.DataFrame(
        {
            "ra": rng.uniform(0, 360, count),
            "dec": np.degrees(np.arcsin(rng.uniform(-0.45, 1, count))),
            **{name: rng.normal(slope * colour, 0.1) for name, slope in slopes.items()},
            "ch21": rng.normal(population.infrared, 0.12, count),
            "class_star": rng.normal(population.stellarity, 0.08, count).clip(0, 1),
        }
    )
