"""A table's magnitudes, fluxes and limits, as magnitudes and signed flux in microjansky."""

from collections.abc import Iterator, Mapping

import polars as pl

from oddlight.curves import FLUX_ZERO_POINT, LIMIT_SIGMAS, MAG_PER_LOG_FLUX, POINT_KIND
from oddlight.errors import OddlightError
from oddlight.io.cleaning import cells, units
from oddlight.io.cleaning.columns import BRIGHTNESS, FILE, Table
from oddlight.io.limits import MAX_MAGNITUDE
from oddlight.io.names import canonical, split_unit

MAX_REFERENCE_DISTANCE = 1.4  # arcsec; ALeRCE's, for adding the reference source's light
DETECTION_SIGMA = 3  # for a table of fluxes that does not say which are detections
_PLACEHOLDER_FLUX = -99_999
_KINDS = {
    **dict.fromkeys(("limit", "upperlim", "upperlimit", "ul", "nondetection", "nondet"), "limit"),
    **{kind: kind for kind in ("detection", "forced")},
}


def measurements(table: Table, kind: str | None) -> dict[str, pl.Expr]:
    """Expressions for each point's brightness and kind. `kind` is for points that state none."""
    scale, kind = _flux_scale(table), kind or table.dialect.kind
    kinds = list(_stated_kinds(table, has_flux=scale is not None))
    found = {"mag": _lit(None), "mag_err": _lit(None)}
    role = "mag" if table.has("mag", "flux") else "apparent_mag"
    limit = _limiting_magnitudes(table) if kind != "forced" else None
    if (column := table.get(role)) is not None:
        values, beyond = _magnitudes(column, table.where)
        errors = _magnitude_errors(table, role)
        found.update(mag=_lit(values), mag_err=_lit(errors))
        signs = [beyond, *_implied_limits(table, values, errors, limit)]
        kinds += [_limit_where(pl.lit(sign)) for sign in signs if sign is not None and sign.any()]
    if (sign := table.get("sign")) is not None:
        found["sign"] = pl.lit(cells.flags(sign)).cast(pl.Int8) * 2 - 1
    if scale is not None:
        stated = found["mag"]
        found = _with_flux(table, found, scale)
        weak = stated.is_null() & (found["flux"].abs() < DETECTION_SIGMA * found["flux_err"])
        kinds += [] if kind else [pl.when(weak).then(pl.lit("forced"))]
    depth = None if limit is None else pl.lit(limit)
    if scale is not None and not kind and table.has("zero_point"):
        depth = pl.coalesce(_lit(limit), _magnitude(LIMIT_SIGMAS * found["flux_err"]))
    if depth is not None:
        real = pl.when(found["mag"].abs() <= MAX_MAGNITUDE).then(found["mag"])
        bare = pl.coalesce(real, found.get("flux", _lit(None))).is_null()
        bare &= depth.is_not_null()
        kinds.append(_limit_where(bare))
        found["mag"] = pl.when(bare).then(depth).otherwise(found["mag"])
    kinds += [pl.lit(kind)] if kind else []
    if kinds:
        found["kind"] = pl.coalesce(each.cast(POINT_KIND) for each in kinds)
    return found | (_apparent(table, found, scale) if role == "mag" else {})


def _lit(values: pl.Series | None) -> pl.Expr:
    return pl.lit(None, pl.Float64) if values is None else pl.lit(values)


def _limit_where(condition: pl.Expr) -> pl.Expr:
    return pl.when(condition).then(pl.lit("limit"))


def _stated_kinds(table: Table, *, has_flux: bool) -> Iterator[pl.Expr]:
    for words in table.frame.select(table.candidates("kind")).select(~pl.selectors.nested()):
        yield pl.lit(cells.translate(words, lambda text: _KINDS.get(canonical(text)), pl.String))
    for name in table.candidates("is_limit"):
        column = table.frame[name]
        if not (cells.numbers(column) > 1).any():  # or else `limit` holds magnitudes
            signs = column.cast(pl.String).str.contains(r"^\s*[<>≤≥]")
            yield _limit_where(pl.lit(signs | cells.flags(column)))
    if (detected := table.get("detected")) is not None:
        names = {True: "detection", False: "forced" if has_flux else "limit"}
        yield pl.lit(cells.flags(detected).replace_strict(names, default=None))
    for column in (*table.named("diaforcedsourceid"), *table.named("procstatus")):
        yield pl.when(pl.lit(column.cast(pl.String) != "")).then(pl.lit("forced"))  # theirs alone


def _limiting_magnitudes(table: Table) -> pl.Series | None:
    if not table.has(*BRIGHTNESS):
        return table.numbers("limit", strict=True)
    columns = (cells.numbers(table.frame[name]) for name in table.candidates("limit"))
    return next((values for values in columns if (values > 1).any()), None)  # not flags


def _implied_limits(
    table: Table, values: pl.Series, errors: pl.Series | None, limit: pl.Series | None
) -> Iterator[pl.Series]:
    """Magnitudes that are limits by their error, or by repeating the limit without one."""
    if errors is not None:
        yield errors >= table.dialect.limit_error
        if table.dialect.without_error == "limit":
            yield errors.is_null()
        if limit is not None:
            yield errors.is_null() & (values == limit)


def _magnitudes(column: pl.Series, where: str | None) -> tuple[pl.Series, pl.Series | None]:
    """The values of a column of magnitudes, and which are limits written like `>19.2`."""
    values, beyond = cells.numbers(column), None
    if cells.unreadable(column, values) is not None:
        beyond = column.str.contains(r"^\s*[<>≤≥]")
        values = cells.numbers(column.str.strip_chars_start("<>≤≥= "))
    cells.check_readable(column, values, expected="a plain number", where=where)
    return _in_magnitudes(values), beyond


def _in_magnitudes(values: pl.Series) -> pl.Series:
    size = units.magnitudes_per_unit(values.name)
    return values if size == 1 else values * size


def _magnitude_errors(table: Table, role: str) -> pl.Series | None:
    """As stated, or else from the flux and its error, whose ratio needs no zero point."""
    if (errors := table.numbers(f"{role}_err", strict=True)) is not None:
        return _in_magnitudes(errors)
    flux, error = table.numbers("flux"), table.numbers("flux_err")
    if flux is None or error is None:
        return None
    sizes = [units.microjansky_per_unit(each.name) for each in (flux, error)]
    ratio = sizes[1] / sizes[0] if sizes[0] and sizes[1] else 1
    return (error / flux.abs() * (MAG_PER_LOG_FLUX * ratio)).replace(float("inf"), None)


def _flux_scale(table: Table) -> pl.Expr | None:
    """Microjansky per unit of the table's flux, or None if its magnitudes are to be used alone."""
    flux = table.get("flux")
    if flux is None:
        return None
    by_unit = units.microjansky_per_unit(flux.name)
    if by_unit and "zero_point" not in table.chosen:
        return pl.lit(by_unit)
    zero_points: list[pl.Expr] = []
    if (stated := table.numbers("zero_point", strict=True)) is not None:
        zero_points.append(pl.when(pl.lit(stated).abs() < 99).then(pl.lit(stated)))
    if (catalogued := table.numbers("median_mag")) is not None:
        fluxes = pl.DataFrame({"flux": cells.numbers(flux), "file": table.frame[FILE]})
        median = pl.lit(fluxes.select(pl.col("flux").median().over("file")).to_series())
        usable = (median > 0) & (pl.lit(catalogued).abs() < MAX_MAGNITUDE)  # eleanor writes 999
        zero_points.append(pl.when(usable).then(pl.lit(catalogued) + 2.5 * median.log10()))
    if table.dialect.zero_point is not None:
        zero_points.append(pl.lit(float(table.dialect.zero_point)))
    if zero_points:
        return 10 ** (0.4 * (FLUX_ZERO_POINT - pl.coalesce(zero_points)))
    if table.has("mag") and "flux" not in table.chosen:
        return None
    raise OddlightError(
        f"the zero point of column {flux.name!r} is unknown; add a zero_point column, put a "
        "unit in the name (flux_uJy), or give it as in --column zero_point=25"
    )


def _fluxes(table: Table, role: str, scale: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """A flux and its error in microjansky. The error may have a unit of its own."""
    flux, error = (table.numbers(each, strict=True) for each in (role, f"{role}_err"))
    if flux is not None and error is not None and split_unit(error.name)[1] == "%":
        error = (flux.abs() * error / 100).alias("error")
    own = None if error is None else units.microjansky_per_unit(error.name)
    error_scale = pl.lit(own) if own and "zero_point" not in table.chosen else scale
    return (
        pl.when(_lit(flux) != _PLACEHOLDER_FLUX).then(_lit(flux) * scale),
        pl.when(_lit(error) != _PLACEHOLDER_FLUX).then(_lit(error) * error_scale),
    )


def _with_flux(table: Table, found: dict[str, pl.Expr], scale: pl.Expr) -> dict[str, pl.Expr]:
    """Add signed flux, and from it the magnitudes that the table does not state."""
    flux, flux_err = _fluxes(table, "flux", scale)
    mag, mag_err = _magnitude_and_error(flux.abs(), flux_err)
    sign = pl.when(flux < 0).then(-1).when(flux >= 0).then(1).cast(pl.Int8)
    return {
        "mag": pl.coalesce(found["mag"], mag),
        "mag_err": pl.when(found["mag"].is_null()).then(mag_err).otherwise(found["mag_err"]),
        "sign": found.get("sign", sign),
        "flux": flux,
        "flux_err": flux_err,
    }


def _magnitude(flux: pl.Expr) -> pl.Expr:
    return FLUX_ZERO_POINT - 2.5 * pl.when(flux > 0).then(flux).log10()


def _magnitude_and_error(flux: pl.Expr, flux_err: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    return _magnitude(flux), MAG_PER_LOG_FLUX * flux_err / pl.when(flux > 0).then(flux)


def _apparent(
    table: Table, found: Mapping[str, pl.Expr], scale: pl.Expr | None
) -> dict[str, pl.Expr]:
    """Apparent magnitudes: as published, from the total flux, or by adding the reference source."""
    if table.has("apparent_mag"):
        mag, err = _lit(table.numbers("apparent_mag")), _lit(table.numbers("apparent_mag_err"))
    elif table.has("total_flux") and scale is not None:
        mag, err = _magnitude_and_error(*_fluxes(table, "total_flux", scale))
    elif _can_add_reference(table):
        reference = _lit(table.numbers("reference_mag"))
        distance = _lit(table.numbers("reference_distance"))
        near = distance.is_between(0, MAX_REFERENCE_DISTANCE, closed="left") & (reference > 0)
        size = 10 ** (0.4 * (FLUX_ZERO_POINT - found["mag"]))
        flux = found.get("flux", size * found["sign"])
        flux_err = found.get("flux_err", size * found["mag_err"] / MAG_PER_LOG_FLUX)
        total = pl.when(near).then(10 ** (0.4 * (FLUX_ZERO_POINT - reference)) + flux)
        mag, err = _magnitude_and_error(total, flux_err)
    else:
        return {}
    usable = (mag.abs() < MAX_MAGNITUDE) & (err > 0) & (err < 99)  # ALeRCE writes 100 for undefined
    return {
        "apparent_mag": pl.when(usable).then(mag),
        "apparent_mag_err": pl.when(usable).then(err),
    }


def _can_add_reference(table: Table) -> bool:
    signed = table.has("sign") or (table.has("flux") and not table.has("mag"))
    return signed and table.has("reference_mag") and table.has("reference_distance")
