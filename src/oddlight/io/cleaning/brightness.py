"""A table's magnitudes, fluxes and limits, as magnitudes and signed flux in microjansky."""

from collections.abc import Iterator, Mapping

import polars as pl

from oddlight.curves import FLUX_ZERO_POINT, POINT_KIND
from oddlight.errors import OddlightError
from oddlight.io.cleaning import cells
from oddlight.io.cleaning.columns import BRIGHTNESS, Table
from oddlight.io.surveys.dialects import JANSKY_ZERO_POINTS, canonical, split_name

MAG_PER_LOG_FLUX = 1.0857362047581294  # 2.5 / ln 10
MAX_REFERENCE_DISTANCE = 1.4  # ALeRCE's, for adding the reference source's light
DETECTION_SIGMA = 3  # for a table of fluxes that does not say which are detections
_PLACEHOLDER_FLUX = -99_999
_KINDS = {
    **dict.fromkeys(("limit", "upperlim", "upperlimit", "nondetection"), "limit"),
    **{kind: kind for kind in ("detection", "forced")},
}


def measurements(table: Table, kind: str | None) -> dict[str, pl.Expr]:
    """Expressions for each point's brightness and kind. `kind` is for points that state none."""
    scale, kind = _flux_scale(table), kind or table.dialect.kind
    kinds = list(_stated_kinds(table, has_flux=scale is not None))
    found = {"mag": _lit(None), "mag_err": _lit(None)}
    role = "mag" if table.has("mag", "flux") else "apparent_mag"
    if (column := table.get(role)) is not None:
        values, beyond = _magnitudes(column, table.where)
        found.update(mag=_lit(values), mag_err=_lit(table.numbers(f"{role}_err", strict=True)))
        if beyond is not None:
            kinds.append(pl.when(pl.lit(beyond)).then(pl.lit("limit")))
        if table.dialect.limit_error:
            kinds.append(
                pl.when(found["mag_err"] >= table.dialect.limit_error).then(pl.lit("limit"))
            )
    if (sign := table.get("sign")) is not None:
        found["sign"] = pl.lit(cells.flags(sign)).cast(pl.Int8) * 2 - 1
    if scale is not None:
        stated = found["mag"]
        found = _with_flux(table, found, scale)
        weak = stated.is_null() & (found["flux"].abs() < DETECTION_SIGMA * found["flux_err"])
        kinds += [] if kind else [pl.when(weak).then(pl.lit("forced"))]
    limit = table.numbers("limit", strict=not table.has(*BRIGHTNESS))
    if limit is not None and kind != "forced":
        bare = pl.coalesce(found["mag"], found.get("flux", _lit(None))).is_null()
        bare &= pl.lit(limit).is_not_null()
        kinds.append(pl.when(bare).then(pl.lit("limit")))
        found["mag"] = pl.when(bare).then(pl.lit(limit)).otherwise(found["mag"])
    kinds += [pl.lit(kind)] if kind else []
    if kinds:
        found["kind"] = pl.coalesce(each.cast(POINT_KIND) for each in kinds)
    return found | (_apparent(table, found, scale) if role == "mag" else {})


def _stated_kinds(table: Table, *, has_flux: bool) -> Iterator[pl.Expr]:
    if (column := table.get("kind")) is not None:
        yield pl.lit(cells.translate(column, lambda text: _KINDS.get(canonical(text)), pl.String))
    if (column := table.get("is_limit")) is not None:
        yield pl.when(pl.lit(cells.flags(column))).then(pl.lit("limit"))
    if (column := table.get("detected")) is not None:
        names = {True: "detection", False: "forced" if has_flux else "limit"}
        yield pl.lit(cells.flags(column).replace_strict(names, default=None))
    for mark in ("diaforcedsourceid", "procstatus"):  # which only forced points have
        for name in table.spellings.get(mark, []):
            is_forced = table.frame[name].cast(pl.String) != ""
            yield pl.when(pl.lit(is_forced)).then(pl.lit("forced"))


def _with_flux(table: Table, found: dict[str, pl.Expr], scale: pl.Expr) -> dict[str, pl.Expr]:
    """Add signed flux, and from it the magnitudes that the table does not state."""
    given = (_lit(table.numbers(role, strict=True)) for role in ("flux", "flux_err"))
    flux, flux_err = (pl.when(value != _PLACEHOLDER_FLUX).then(value * scale) for value in given)
    mag, mag_err = _magnitude_of(flux.abs(), flux_err)
    sign = pl.when(flux < 0).then(-1).when(flux >= 0).then(1).cast(pl.Int8)
    return {
        "mag": pl.coalesce(found["mag"], mag),
        "mag_err": pl.when(found["mag"].is_null()).then(mag_err).otherwise(found["mag_err"]),
        "sign": found.get("sign", sign),
        "flux": flux,
        "flux_err": flux_err,
    }


def _lit(values: pl.Series | None) -> pl.Expr:
    return pl.lit(None, pl.Float64) if values is None else pl.lit(values)


def _magnitudes(column: pl.Series, where: str | None) -> tuple[pl.Series, pl.Series | None]:
    """The values of a column of magnitudes, and which are limits written like `>19.2`."""
    values, beyond = cells.numbers(column), None
    if cells.unreadable(column, values) is not None:
        beyond = column.str.contains(r"^\s*[<>]")
        values = cells.numbers(column.str.strip_chars_start("<> "))
    cells.check_readable(column, values, expected="a plain number", where=where)
    return values, beyond


def _flux_scale(table: Table) -> pl.Expr | None:
    """Microjansky per unit of the table's flux, or None if its magnitudes are to be used alone."""
    flux = table.get("flux")
    if flux is None:
        return None
    by_unit = JANSKY_ZERO_POINTS.get(split_name(flux.name)[1])
    stated = table.numbers("zero_point", strict=True)
    if stated is not None and (by_unit is None or "zero_point" in table.chosen):
        zero_point: pl.Expr = pl.when(pl.lit(stated).abs() < 99).then(pl.lit(stated))
    elif by_unit or table.dialect.zero_point:
        zero_point = pl.lit(by_unit or table.dialect.zero_point)
    elif table.has("mag") and "flux" not in table.chosen:
        return None
    else:
        raise OddlightError(
            f"the zero point of column {flux.name!r} is unknown; add a zero_point column, put a "
            "unit in the name (flux_uJy), or give it as in --column zero_point=25"
        )
    return 10 ** (0.4 * (FLUX_ZERO_POINT - zero_point))


def _magnitude_of(flux: pl.Expr, flux_err: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    positive = pl.when(flux > 0).then(flux)
    return FLUX_ZERO_POINT - 2.5 * positive.log10(), MAG_PER_LOG_FLUX * flux_err / positive


def _apparent(
    table: Table, found: Mapping[str, pl.Expr], scale: pl.Expr | None
) -> dict[str, pl.Expr]:
    """Apparent magnitudes: as published, from the total flux, or by adding the reference source."""
    if table.has("apparent_mag"):
        mag, err = _lit(table.numbers("apparent_mag")), _lit(table.numbers("apparent_mag_err"))
    elif table.has("total_flux") and scale is not None:
        total, total_err = _lit(table.numbers("total_flux")), _lit(table.numbers("total_flux_err"))
        mag, err = _magnitude_of(total * scale, total_err * scale)
    elif _can_add_reference(table):
        reference = _lit(table.numbers("reference_mag"))
        distance = _lit(table.numbers("reference_distance"))
        near = distance.is_between(0, MAX_REFERENCE_DISTANCE, closed="left") & (reference > 0)
        size = 10 ** (0.4 * (FLUX_ZERO_POINT - found["mag"]))
        flux = found.get("flux", size * found["sign"])
        flux_err = found.get("flux_err", size * found["mag_err"] / MAG_PER_LOG_FLUX)
        total = pl.when(near).then(10 ** (0.4 * (FLUX_ZERO_POINT - reference)) + flux)
        mag, err = _magnitude_of(total, flux_err)
    else:
        return {}
    usable = (mag.abs() < 50) & (err > 0) & (err < 99)  # ALeRCE writes 100 for undefined
    return {
        "apparent_mag": pl.when(usable).then(mag),
        "apparent_mag_err": pl.when(usable).then(err),
    }


def _can_add_reference(table: Table) -> bool:
    signed = table.has("sign") or not table.has("mag")
    return signed and table.has("reference_mag") and table.has("reference_distance")
