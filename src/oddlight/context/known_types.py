"""What each catalogued type of object does, and who does otherwise."""

import re
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
import polars as pl

from oddlight.curves import LightCurves


@dataclass(frozen=True)
class KnownType:
    """A type's names in GCVS, VSX, SIMBAD, ALeRCE and Sherlock, and the limits of its behaviour.

    `rise` and `drop` are in magnitudes from the median, and `periods` in days. They are generous,
    so that an ordinary member with a few poor points stays inside them.
    """

    noun: str
    pattern: str
    rise: float = inf
    drop: float = inf
    periods: tuple[float, float] = (0, inf)
    fast: bool = False  # it repeats within days, so it has no slow and smooth change


_NO_PERIOD = (inf, inf)
TYPES = (
    KnownType("an RR Lyrae star", r"RR([ABCD(/*?].*|L(yr.*)?)?", 1.5, 1.3, (0.2, 1.2), fast=True),
    KnownType(
        "a δ Scuti star", r"DSCTC?|HADS.*|SXPHE|dS\*|SX\*|.*delSct.*", 0.8, 0.8, (0, 0.3), fast=True
    ),
    KnownType(
        "a Cepheid", r"D?CEPS?(\(B\))?|CW[AB]?|ACEP|c?Ce?\*|.*Cep(heid)?", 1.5, 1.5, (0.3, 150)
    ),
    KnownType("a contact binary", r"EW(/.*)?|WU\*|EB\*WUMa", 0.8, 1.3, (0.15, 1.5), fast=True),
    KnownType("an eclipsing binary", r"E[AB]?(/.*)?|EB[*?].*|Al\*|EclBin", rise=1.0),
    KnownType(
        "a long-period variable",
        r"M|Mira|Mi\*|SR[ABCD]?|L[BC]?|LPV\*?|LP\*|LongPeriodV\*",
        periods=(10, inf),
    ),
    KnownType("a spotted star", r"BY|RS|ROT|ACV|(BY|RS|Ro)\*|(BYDra|RSCVn|Rot)(V\*)?", 1.0, 1.0),
    KnownType("a constant star", r"CST", 0.5, 0.5),
    KnownType("an active galaxy", r"AGN|QSO|Quasar|Sy[12G]|Seyfert[_ ]?[12]?|LIN(ER)?", 1.5, 1.5),
    KnownType("a supernova", r"(SL)?SN([ *_-]?I.*|\*)?|Supernova", periods=_NO_PERIOD),
)
_DOUBT = re.compile(r"^Candidate_|[:?]$|_Candidate$", re.IGNORECASE)
_HARMONIC = 2.0  # a measured period may be half or twice the true one
_MIN_NIGHTS = 6  # fewer give no median to depart from
_SMOOTH_SIGMAS = 2.0  # of the correlation between successive nights
_SMOOTH_CORRELATION = 0.7
_SMOOTH_DAYS = 15.0
_SMOOTH_MAG = 0.8


def known_type(name: str | None) -> KnownType | None:
    """The entry of `TYPES` for a catalogue's name. None for any other, or a mixture of types.

    >>> known_type("RRAB/BL").noun, known_type("EA+UG")
    ('an RR Lyrae star', None)
    """
    if name is None or re.search(r"[+|;]", name):
        return None
    plain = _DOUBT.sub("", name.strip())
    return next((t for t in TYPES if re.fullmatch(t.pattern, plain, re.IGNORECASE)), None)


def unlike_type(
    objects: pl.DataFrame, curves: LightCurves | None, periods: pl.Series | None = None
) -> pl.Series:
    """For each object, a sentence if it behaves unlike its catalogued type, and otherwise null.

    Parameters
    ----------
    objects : polars.DataFrame
        `object_id`, and `match_type` or `broker_type` if there are any. Both are tested.
    curves : LightCurves or None
        Without them, only periods are tested.
    periods : polars.Series, optional
        In days, one for each row of `objects`; null where there is no believable period.

    Returns
    -------
    polars.Series
        `unlike_type`, one for each row.
    """
    columns = [name for name in ("match_type", "broker_type") if name in objects.columns]
    sentences = pl.Series("unlike_type", dtype=pl.String).clear(objects.height)
    names = {name for column in columns for name in objects[column].unique()}
    types = {name: kind for name in names if (kind := known_type(name))}
    if not types:
        return sentences
    listed = (
        objects.select("object_id", *columns, period=periods if periods is not None else None)
        .with_row_index("row")
        .filter(pl.any_horizontal(pl.col(columns).is_in(list(types))))
    )
    if curves is not None:
        listed = listed.join(_changes(curves.select(listed["object_id"])), "object_id", "left")
    found = {}
    for facts in listed.iter_rows(named=True):
        for name in (facts[column] for column in reversed(columns)):
            if name in types and (how := _departure(types[name], facts)):
                found[facts["row"]] = f"Listed as {types[name].noun} ({name}), but {how}."
    return sentences.scatter(sorted(found), [found[row] for row in sorted(found)])


def _departure(kind: KnownType, facts: dict[str, Any]) -> str | None:
    for change, verb, side in (("rise", "rose", "above"), ("drop", "fell", "below")):
        if (size := facts.get(change) or 0) > getattr(kind, change):
            return f"it {verb} {size:.1f} mag {side} its usual level"
    shortest, longest = kind.periods
    if (period := facts["period"]) is not None:
        if shortest / _HARMONIC <= period <= longest * _HARMONIC:
            return None
        return f"it repeats every {period:.3g} days"
    if kind.fast and facts.get("smooth_mag"):
        return (
            f"it changed smoothly by {facts['smooth_mag']:.1f} mag "
            f"over {facts['smooth_days']:.0f} days"
        )
    return None


def _changes(curves: LightCurves) -> pl.DataFrame:
    """Each object's largest `rise` and `drop` in any band, and the size of any smooth change."""
    data = curves.photometry("apparent")
    slot = np.repeat(np.arange(len(data.offsets) - 1), np.diff(data.offsets))
    owner = slot // max(data.n_bands, 1)
    # The magnitudes of a difference swing without limit, and say nothing of the star's amplitude.
    stated = curves.objects.get_column("photometry", default=curves.ids.clear(len(curves)))
    subtracted = stated.is_in(["difference", "both"]).fill_null(False).to_numpy()[owner]
    points = pl.DataFrame(
        {"owner": owner, "slot": slot, "time": data.time, "mag": data.mag}
        | {"negative": data.negative, "total": ~subtracted | (data.mag != data.raw_mag)}
    )
    mag = pl.col("mag")
    correlation = 1 - mag.diff().pow(2).mean() / (2 * mag.var())  # from von Neumann's ratio
    days, extent = pl.col("time").max() - pl.col("time").min(), mag.max() - mag.min()
    smooth = (correlation > _SMOOTH_CORRELATION) & (correlation * pl.len().sqrt() > _SMOOTH_SIGMAS)
    return (
        points.filter(~pl.col("negative").any().over("owner"))
        .group_by("owner", "slot", night=pl.col("time").floor(), maintain_order=True)
        .agg(mag.median(), pl.col("time").first(), pl.col("total").all())
        .filter(pl.len().over("slot") >= _MIN_NIGHTS)
        .group_by("owner", "slot")
        .agg(
            # The second most extreme night, so that one bad night says nothing.
            rise=pl.when(pl.col("total").all()).then(mag.median() - mag.bottom_k(2).max()),
            drop=pl.when(pl.col("total").all()).then(mag.top_k(2).min() - mag.median()),
            smooth_mag=pl.when(smooth & (days > _SMOOTH_DAYS) & (extent > _SMOOTH_MAG)).then(
                extent
            ),
            smooth_days=days,
        )
        .sort("smooth_mag", "slot")
        .group_by("owner")
        .agg(pl.col("rise", "drop").max(), pl.col("smooth_mag", "smooth_days").last())
        .with_columns(object_id=pl.lit(curves.ids).gather(pl.col("owner")))
    )
