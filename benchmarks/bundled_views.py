"""Real light curves, re-observed as ZTF's alerts and tables show them, for the bundled model.

Every object is seen several times: at different ages, with and without limits, a reference source
and the alert's context.
"""

from dataclasses import replace

import numpy as np
import polars as pl

import oddlight
from benchmarks.bundled_data import APPEARANCE
from oddlight.fields import MJD_ZERO

ALERT_DAYS = 30
MOST_POINTS = 500
PARTIAL_SHARE = 0.15  # of the views with context
CONTEXT_GROUPS = (
    ("sgscore1", "distpsnr1"), ("distnr", "magnr"), ("ra", "dec"), ("ndethist", "jdstarthist"),
)  # fmt: skip
GALACTIC_SCALE = {"CV/Nova": 16, "YSO": 6, "LPV": 8, "CEP": 8, "E": 16, "RRL": 25}  # degrees


def flux_of(mag):
    return 10 ** (-0.4 * (mag - 23.9))


def observed(curve, flux, noise, depth):
    """The curve with these fluxes as detections above five times `noise`, and limits elsewhere."""
    seen = abs(flux) > 5 * noise
    mag = np.where(seen, 23.9 - 2.5 * np.log10(abs(flux)), depth)
    return replace(curve, mag=mag, err=np.where(seen, 1.0857 * noise / abs(flux), np.nan))


def depths(count, rng, deep_share):
    deep = rng.random() < deep_share
    return rng.normal(20.3 + deep, 0.3) + 0.5 - rng.gamma(2, 0.28, count)


def sky_position(height, rng):
    """A right ascension and declination this many degrees from the Galactic plane."""
    return {"ra": 192.85948, "dec": 27.12825 - 90 + height}  # due south of the Galactic pole


def neighbour_of_transient(rng):
    """The nearest catalogued source: mostly the host, at times its nucleus or a passing star."""
    distance = rng.lognormal(0.9, 0.9) if rng.random() < 0.8 else rng.rayleigh(0.35)
    scores = (rng.beta(0.6, 5), 0.5, rng.uniform(0.5, 1))
    star = 0.015 if distance < 1.5 else 0.15
    return {
        "sgscore1": rng.choice(scores, p=[0.85 - star, 0.15, star]),
        "distpsnr1": distance,
        "distnr": distance * rng.lognormal(0, 0.3)
        if rng.random() < 0.7
        else rng.lognormal(0.7, 0.7),
        "magnr": rng.normal(19.6, 1.8),
        **sky_position(np.degrees(np.arcsin(rng.uniform(0.12, 1))), rng),
    }


def neighbour_of_source(label, reference, rng):
    starlike = rng.random() < {"AGN": 0.4, "Blazar": 0.6}.get(label, 0.92)
    scale = GALACTIC_SCALE.get(label, 20 if label in APPEARANCE and label != "QSO" else None)
    height = (
        np.degrees(np.arcsin(rng.uniform(0.15, 1))) if scale is None else rng.exponential(scale)
    )
    found = {
        "sgscore1": rng.beta(8, 0.5) if starlike else rng.choice([0.5, rng.beta(0.5, 3)]),
        "distpsnr1": rng.rayleigh(0.22),
        "distnr": rng.rayleigh(0.25),
        **sky_position(min(height, 89), rng),
    }
    if rng.random() < 0.06:  # blended, so that the subtraction's centre is off
        found["distnr"] = rng.uniform(0.8, 2.5)
    if np.min(reference) > 21.7:  # too faint for the catalogues: the nearest is another star
        distance = rng.rayleigh(4)
        found |= {"distpsnr1": distance, "distnr": distance, "magnr": rng.normal(20.5, 1.3)}
    return found


class Views:
    """Collects views of objects as rows of alerts, and measures them."""

    def __init__(self):
        self.tables, self.sources = {}, []

    def add(self, curve, context=None, sign=None, limits=True):
        """A view of the curve. `context` has alert fields, each one value or one for each point."""
        found = np.isfinite(curve.err)
        if found.sum() < 2:
            return
        rows = {
            "view": np.full(len(found), len(self.sources)),
            "mjd": curve.mjd,
            "fid": 2 - curve.is_g,
            "magpsf": np.where(found, curve.mag, np.nan),
            "sigmapsf": curve.err,
            "diffmaglim": np.where(found, np.nan, curve.mag),
        }
        if sign is not None or context is not None:
            rows["isdiffpos"] = np.broadcast_to(1 if sign is None else sign, found.shape)
        for name, value in (context or {}).items():
            rows[name] = np.broadcast_to(np.asarray(value, float), found.shape)
        if "magnr" in rows:
            rows["sigmagnr"] = np.full(len(found), 0.02)
        kept = found | limits
        self.tables.setdefault(tuple(sorted(rows)), []).append(
            {k: v[kept] for k, v in rows.items()}
        )
        self.sources.append((curve.name, curve.label))

    def measured(self, recipe, catalog=None):
        """A row of features for each view, with its source's `object_id` and `label`."""
        sources = pl.DataFrame(self.sources, ["source", "label"], orient="row")
        sources = sources.with_columns(object_id=pl.int_range(pl.len()).cast(pl.String))
        if catalog is not None:
            catalog = sources.join(catalog, left_on="source", right_on="object_id")
            catalog = catalog.select("object_id", "redshift", "ebv")
        tables = []
        for names, views in self.tables.items():
            rows = {name: np.concatenate([view[name] for view in views]) for name in names}
            alerts = pl.DataFrame(rows).fill_nan(None).rename({"view": "object_id"})
            curves = oddlight.read(alerts.cast({"object_id": pl.String}))
            tables.append(
                recipe.extract(curves, catalog=catalog).table.select("object_id", *recipe.columns)
            )
        table = sources.join(pl.concat(tables), "object_id", maintain_order="left")
        return table.drop("object_id").rename({"source": "object_id"})


def history(curve, first_detection, rng):
    """The alert's count and date of detections, which include weaker ones than it holds."""
    dates = curve.mjd[np.isfinite(curve.err)]
    return {
        "ndethist": round((dates >= first_detection).sum() * rng.uniform(1, 2)),
        "jdstarthist": first_detection + MJD_ZERO,
    }


def in_part(context, rng):
    """Brokers' topics and people's tables often hold only some of an alert's fields."""
    if context is None or rng.random() > PARTIAL_SHARE:
        return context
    kept = (name for group in CONTEXT_GROUPS if rng.random() < 0.6 for name in group)
    return {name: context[name] for name in kept}


def view_supernova(views, curve, youngest, oldest, window, rng):
    """As it was at an age between these, with the last `window` days of its history."""
    if rng.random() < 0.3:
        curve = curve[rng.random(len(curve.mjd)) < rng.uniform(0.3, 1)]
    if rng.random() < 0.04:
        curve = curve[curve.is_g == (rng.random() < 0.3)]
    dates = curve.mjd[np.isfinite(curve.err)]
    if len(dates) < 2:
        return
    now = dates[dates <= dates[0] + rng.uniform(youngest, oldest)][-1]
    past = curve[curve.mjd <= now + (0 if np.isfinite(window) else rng.choice([0, ALERT_DAYS]))]
    context = None
    if rng.random() < (0.9 if youngest > ALERT_DAYS and window == ALERT_DAYS else 0.65):
        context = neighbour_of_transient(rng) | history(past, dates[0], rng)
        if rng.random() < 0.06:  # a stray detection of the host, long before
            context["jdstarthist"] -= rng.uniform(20, 2500)
    views.add(past[past.mjd >= now - window], in_part(context, rng), limits=rng.random() < 0.55)


def dimmed(curve, rng):
    """Further away. Classified supernovae are bright, and most in a night's alerts are not."""
    found = np.isfinite(curve.err)
    flux = np.where(found, flux_of(curve.mag), 0)
    noise = np.where(found, flux * curve.err / 1.0857, flux_of(curve.mag) / 5)
    scale = min(1.0, flux_of(rng.uniform(19, 20.2)) / flux.max())
    floor = np.minimum(noise, flux_of(rng.normal(20.6, 0.2)) / 5)
    extra = np.where(found, floor * np.sqrt(1 - scale**2), 0)
    flux = np.maximum(scale * flux + extra * rng.standard_normal(len(flux)), 1e-3)
    noise = np.where(found, np.hypot(scale * noise, extra), noise)
    return observed(curve, flux, noise, 23.9 - 2.5 * np.log10(5 * noise))


# Of each view of a supernova: the least and greatest age, the history's length, and its chance.
AGES = (
    (0, 2.5, ALERT_DAYS, 1),
    (2.5, 9, ALERT_DAYS, 1),
    (9, 19, ALERT_DAYS, 1),
    (19, 50, ALERT_DAYS, 1),
    (50, 150, ALERT_DAYS, 0.5),
    (32, 100, np.inf, 0.4),
    (1e4, 1e4, np.inf, 1),
)


def supernova_views(curves, rng, dimmed_share=0.0):
    views = Views()
    for curve in curves:
        for *ages, chance in AGES:
            if rng.random() < chance:
                seen = dimmed(curve, rng) if rng.random() < dimmed_share else curve
                view_supernova(views, seen, *ages, rng)
    return views


def distorted_views(curves, rng):
    """Supernovae made faster, slower, brighter, flatter, erratic, otherwise coloured or repeated.

    They teach the router alone that a transient need not look like a supernova.
    """
    views = Views()
    for curve in curves:
        found, start = np.isfinite(curve.err), curve.mjd[np.isfinite(curve.err)][0]
        peak = curve.mjd[np.where(found, curve.mag, np.inf).argmin()]
        stretch = np.exp(rng.uniform(np.log(0.04), np.log(5)))
        shift = curve.is_g * rng.normal(0, 0.5) - rng.exponential(1)
        curve = replace(curve, mag=curve.mag + found * shift)
        if rng.random() < 0.15:
            top = curve.mag[found].min()
            flatter = top + (curve.mag - top) * rng.uniform(0.2, 0.7)
            curve = replace(curve, mag=np.where(found, flatter, curve.mag))
        if rng.random() < 0.25:
            night = np.unique(curve.mjd.astype(int), return_inverse=True)[1]
            flicker = rng.normal(0, rng.uniform(0.1, 0.6), night.max() + 1)[night]
            curve, stretch = replace(curve, mag=curve.mag + found * flicker), rng.uniform(0.6, 2)
        if stretch < 0.5:  # a fast one is seldom caught rising, or on many nights
            curve = curve[(curve.mjd >= peak - 3) | ~found | (rng.random() < 0.3)]
            curve = curve[rng.random(len(curve.mjd)) < max(2 * stretch, 0.3)]
        curve = replace(curve, mjd=start + (curve.mjd - start) * stretch)
        if rng.random() < 0.2:
            twice = curve[np.tile(np.arange(len(curve.mjd)), 2)]
            delay = np.repeat([0, rng.uniform(150, 1200)], len(curve.mjd))
            curve = replace(twice, mjd=twice.mjd + delay)[np.argsort(twice.mjd + delay)]
        view_supernova(views, curve, 1, 45, ALERT_DAYS, rng)
        view_supernova(views, curve, 1e4, 1e4, np.inf, rng)
    return views


def view_source(views, curve, days, rng):
    """The last `days` before one of its alerts, or as many days of a data release."""
    total, depth = (
        flux_of(curve.mag),
        depths(len(curve.mjd), rng, 0.5 if curve.label == "QSO" else 0.1),
    )
    in_reference = rng.random(len(total)) < 15 / len(total)
    levels = [
        np.median(total[own & in_reference] if (own & in_reference).any() else total[own])
        if own.any()
        else 1.0
        for own in (~curve.is_g, curve.is_g)
    ]
    reference = np.take(levels, curve.is_g) * rng.lognormal(0, 0.03)
    noise = np.hypot(flux_of(depth) / 5, rng.uniform(0.006, 0.02) * total)
    # Subtractions of bright stars leave more than their errors say.
    scatter = np.hypot(0.7 * noise, rng.uniform(0, 0.025) * total) * rng.standard_t(5, len(total))
    style = rng.choice(
        ["alert", "bare", "release"], p=[0.8, 0.1, 0.1] if days == ALERT_DAYS else [0.55, 0.1, 0.35]
    )
    scatter += (rng.random(len(total)) < 0.01) * total * rng.normal(0, 0.25, len(total))
    flux = np.maximum(total + scatter, 1e-3) if style == "release" else total - reference + scatter
    seen = observed(curve, flux, noise, depth)
    dates = seen.mjd[np.isfinite(seen.err)]
    if len(dates) < 2:
        return
    now = dates[-1] if days > 400 else rng.choice(dates)
    rows = np.flatnonzero((seen.mjd > now - days) & (seen.mjd <= now))
    rows = np.sort(
        rng.permutation(rows)[: int(min(len(rows) * rng.uniform(0.4, 1.5), MOST_POINTS))]
    )
    sign, magnr = np.where(flux < 0, -1, 1)[rows], 23.9 - 2.5 * np.log10(reference[rows])
    magnr += np.take(
        0.04 * rng.standard_t(2, 2).clip(-15, 15), curve.is_g[rows]
    )  # its catalogue's error
    if style == "alert" and len(rows):
        # In a survey's first months every source is young, and a faint one alerts late.
        known_for = rng.choice([rng.uniform(0, 10), rng.uniform(10, 250), 1e4], p=[0.15, 0.3, 0.55])
        first = dates[dates >= now - (known_for if days == ALERT_DAYS else max(known_for, days))][0]
        seen = replace(seen, err=np.where(seen.mjd < first, np.nan, seen.err))
        seen = replace(seen, mag=np.where(np.isnan(seen.err), depth, seen.mag))
        context = {"magnr": magnr} | neighbour_of_source(curve.label, magnr, rng)
        context |= history(seen[seen.mjd <= now], first, rng)
        views.add(seen[rows], in_part(context, rng), sign, limits=rng.random() < 0.8)
    else:
        signed = style == "bare" and rng.random() < 0.5
        views.add(seen[rows], sign=sign if signed else None, limits=signed)


def view_first_outburst(views, curve, rng):
    """A dwarf nova that is too faint for any catalogue, in the first outburst that ZTF sees."""
    excess = flux_of(curve.mag) - flux_of(np.median(curve.mag))
    peak = rng.choice(np.argsort(excess)[-max(len(excess) // 50, 1) :])
    rows = abs(curve.mjd - curve.mjd[peak]) < rng.uniform(3, 25)
    depth = depths(rows.sum(), rng, 0.1)
    noise = flux_of(depth) / 5
    flux = excess[rows] * flux_of(rng.uniform(15.5, 19.3)) / excess[peak]
    flux = np.where(flux > 0.1 * flux.max(), flux, 0) * 10 ** (
        -0.4 * rng.normal(0, 0.15) * curve.is_g[rows]
    )
    flux = np.maximum(flux + noise * rng.standard_normal(len(flux)), 1e-3)
    seen = observed(curve[rows], flux, np.hypot(noise, 0.02 * flux), depth)
    if np.isfinite(seen.err).any():
        context = neighbour_of_source(curve.label, 23, rng)
        views.add(seen, context | history(seen, seen.mjd[np.isfinite(seen.err)][0], rng))


def source_views(curves, rng):
    views = Views()
    for curve in curves:
        for days in (*[ALERT_DAYS] * 4, rng.uniform(40, 400), rng.uniform(450, 2500)):
            view_source(views, curve, days, rng)
        if curve.label == "CV/Nova":
            for _ in range(3):
                view_first_outburst(views, curve, rng)
    return views


def forced_views(supernovae, sources, recipe, rng, count=700):
    """Years of forced difference fluxes, of stretched supernovae and of lasting sources.

    Noise gives these many weak detections, far apart, so the router must be shown that they need
    not be a lasting source's.
    """
    chosen = [sources[index] for index in rng.permutation(len(sources))[:count]]
    tables, labels = [], {}
    for index, source in enumerate(chosen):
        source = source[np.sort(rng.permutation(len(source.mjd))[:MOST_POINTS])]
        total, supernova = flux_of(source.mag), supernovae[rng.integers(len(supernovae))]
        rest = np.where(
            source.is_g,
            *(np.median(np.append(total[own], 0)) for own in (source.is_g, ~source.is_g)),
        )
        found = supernova[np.isfinite(supernova.err)]
        peak = found.mjd[found.mag.argmin()]
        phase = (source.mjd - rng.choice(source.mjd)) / np.exp(rng.uniform(-0.5, 2))
        outburst = np.zeros(len(phase))
        for is_g in (False, True):
            own, rows = found[found.is_g == is_g], source.is_g == is_g
            outburst[rows] = np.interp(phase[rows], own.mjd - peak, flux_of(own.mag), 0, 0)
        outburst *= flux_of(rng.uniform(17, 20)) / flux_of(found.mag.min())
        outburst += (phase > 0) * outburst.max() * rng.exponential(0.02)  # a late plateau
        for origin, flux in ((source, total - rest), (supernova, outburst)):
            name = f"{origin.name} {index}"
            err = flux_of(depths(len(flux), rng, 0.1)) / 5
            noisy = flux + err * rng.standard_t(6, len(flux))
            columns = {"mjd": source.mjd, "band": np.where(source.is_g, "g", "r")}
            tables.append(
                pl.DataFrame({"object_id": name, **columns, "flux_uJy": noisy, "flux_err_uJy": err})
            )
            labels[name] = origin.label
    table = recipe.extract(oddlight.read(pl.concat(tables))).table
    name = pl.col("object_id")
    return table.select(
        name.str.replace(r" \d+$", ""), name.replace_strict(labels).alias("label"), *recipe.columns
    )
