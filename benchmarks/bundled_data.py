"""The real light curves that the bundled model learns from, in g and r at ZTF's epochs.

Each set has its own cadence, depth and length, which would give its classes away. So every lasting
source is sampled as ZTF would, before `bundled_views` observes it.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.ndimage import median_filter, uniform_filter1d

from benchmarks.common import data_folder

PER_CLASS = 450  # lasting sources
# Mean and spread of g - r, and the range of r, for curves that come in another survey's one band.
APPEARANCE = {
    "RRL": (0.35, 0.25, 14, 19.5),
    "CEP": (0.9, 0.45, 13, 18),
    "DSCT": (0.4, 0.25, 13.5, 18),
    "E": (0.75, 0.35, 13, 18.5),
    "Periodic-Other": (1.0, 0.35, 13, 17.5),
    "LPV": (2.6, 0.9, 12.5, 17.5),
    "QSO": (0.2, 0.2, 17.5, 20.8),
    "CV/Nova": (0.25, 0.25, 16, 22.5),
}


@dataclass(frozen=True)
class Curve:
    """One object in g and r, in time order. `err` is NaN where `mag` is an upper limit."""

    name: str
    label: str
    mjd: np.ndarray
    is_g: np.ndarray
    mag: np.ndarray
    err: np.ndarray

    def __getitem__(self, rows):
        arrays = (self.mjd, self.is_g, self.mag, self.err)
        return Curve(self.name, self.label, *(values[rows] for values in arrays))


def curves_of(points, labels, one_band=False):
    points = points.join(labels.select("object_id", "label"), "object_id").sort("object_id", "mjd")
    points = points if one_band else points.filter(pl.col("band").is_in(["g", "r"]))
    for (name, label), rows in points.group_by("object_id", "label", maintain_order=True):
        columns = (rows["mjd"], rows["band"] == "g", rows["mag"], rows["mag_err"])
        yield Curve(name, label, *(column.to_numpy() for column in columns))


def read_set(name):
    folder, as_text = data_folder() / name, {"object_id": pl.String}
    points = pl.read_parquet(folder / "photometry.parquet").cast(as_text)
    return points, pl.read_csv(folder / "labels.csv", schema_overrides=as_text)


def tested_ids():
    """The objects on which the model is measured. It learns none of them."""
    sets = ("ztf-night", "ztf-fast", "ztf-tde-forced", "ztf-bts")
    return {name for each in sets for name in read_set(each)[1]["object_id"]}


def supernovae():
    folder = data_folder() / "ztf-transients"
    limits = pl.read_parquet(folder / "limits.parquet").rename({"limiting_mag": "mag"})
    points = pl.concat([pl.read_parquet(folder / "detections.parquet"), limits], how="diagonal")
    labels = pl.read_csv(folder / "labels.csv").filter(~pl.col("object_id").is_in(tested_ids()))
    return list(curves_of(points, labels))


def lasting_sources(rng):
    """Total magnitudes of variable stars and AGN, over years of ZTF-like epochs."""
    cadences = [thinned(curve, rng) for curve in curves_of(*read_set("ztf-agn"))]
    sources = list(cadences)
    for name in ("ztf-blazars", "ztf-pulsators", "ztf-variables"):
        sources += [thinned(curve, rng) for curve in curves_of(*read_set(name))]
    points, labels = read_set("catalina-periodic")
    periods = dict(labels.select("object_id", "period").rows())
    for curve in curves_of(points, labels, one_band=True):
        cadence = cadences[rng.integers(len(cadences))]
        sources.append(coloured(folded(curve, periods[curve.name], cadence), rng))
    for name in ("ogle-dwarf-novae", "stripe82"):
        points, labels = read_set(name)
        labels = labels.filter(pl.col("label").is_in(["CV/Nova", "QSO"])).head(PER_CLASS)
        for curve in curves_of(points, labels, one_band=True):
            sources.append(coloured(thinned(in_two_bands(curve, rng), rng), rng))
    tested, by_class = tested_ids(), {}
    for index in rng.permutation(len(sources)):
        if sources[index].name not in tested and len(sources[index].mjd) >= 20:
            by_class.setdefault(sources[index].label, {})[sources[index].name] = sources[index]
    return [curve for members in by_class.values() for curve in list(members.values())[:PER_CLASS]]


def thinned(curve, rng):
    """To the public survey's cadence: a visit in each band every few nights, and seldom more."""
    slot = 2 * np.floor(curve.mjd / rng.choice([1, 2, 2, 3])) + curve.is_g
    kept = rng.random(len(slot)) < min(0.15, 100 / len(slot))
    kept[np.unique(slot, return_index=True)[1]] = True
    return curve[kept]


def folded(curve, period, cadence):
    """A periodic star's smoothed fold, at another object's epochs."""
    order = np.argsort(curve.mjd % period)
    smooth = uniform_filter1d(median_filter(curve.mag[order], 5, mode="wrap"), 3, mode="wrap")
    mag = np.interp(cadence.mjd, curve.mjd[order], smooth, period=period)
    return replace(cadence, name=curve.name, label=curve.label, mag=mag)


def in_two_bands(curve, rng):
    """Each epoch twice, an hour apart."""
    twice = curve[np.arange(len(curve.mjd)).repeat(2)]
    second = np.arange(len(twice.mjd)) % 2 == 1
    twice = replace(twice, mjd=twice.mjd + 0.04 * second, is_g=second)
    return twice[np.argsort(twice.mjd)][rng.random(len(second)) < 0.85]


def coloured(curve, rng):
    """A curve from one band, with its class's brightness and colour; bluer when brighter."""
    colour, spread, brightest, faintest = APPEARANCE[curve.label]
    change = curve.mag - np.median(curve.mag)
    if curve.label == "CV/Nova":  # OGLE's are blended in the bulge, and redder light varies less
        change = change * np.where(change < -0.3, rng.uniform(1, 2), 1)
        change += rng.normal(0, 0.06, len(change))
        tint = 0.3 * np.tanh(change)
    else:
        tint = change * (rng.uniform(0, 0.08) if curve.label == "E" else rng.uniform(0.1, 0.4))
    mag = rng.uniform(brightest, faintest) + change
    return replace(curve, mag=mag + curve.is_g * (rng.normal(colour, spread) + tint))
