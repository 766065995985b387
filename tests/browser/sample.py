"""The sample run, with everything else that a page can show."""

from functools import cache

import polars as pl

from oddlight.curves import POINT_KIND, LightCurves
from oddlight.explain import Assessment
from tests.sample_run import CLASS, MARKUP, SET_APART, ZTF_ID, ingredients

RUBIN_ID = "170028527925067818"
FORCED, YOUNG = "lens 1", "lens 2"
HEADLINE = f"Brightened in a week {MARKUP}"
UNLIKE = "Listed as an RR Lyrae star, but it rose 2.5 mag."


def _points(object_id, band, kind, mjd, **columns):
    table = pl.DataFrame({"mjd": list(map(float, mjd)), **columns})
    labels = {"object_id": pl.lit(object_id), "band": pl.lit(band)}
    return table.with_columns(**labels, kind=pl.lit(kind, POINT_KIND), good=True)


def first_times(object_id):
    points = ingredients()[1].points.filter(object_id=object_id, kind="detection")
    return points["mjd"].sort().head(2).to_list()


@cache
def contents():
    """What `write_parts` takes. The scores are the sample's own, with more columns."""
    model, curves, table, assessment = ingredients()
    is_ = pl.col("object_id").eq
    forced = {"flux": [-3.0, 1, 2], "flux_err": 2.0, "mag": 23.0, "mag_err": 2.0}
    more = [
        _points(FORCED, "g", "forced", [58000, 58001, 58002], **forced),
        _points(FORCED, "z", "detection", [58500, 58501], mag=18.0, mag_err=0.1),
        _points(YOUNG, "g", "limit", [58900, 59075], mag=[20.0, 21.5]),
        _points(YOUNG, "g", "detection", [59100], mag=18.0, mag_err=0.1),
        _points(YOUNG, "r", "detection", [59101], mag=17.9, mag_err=0.1),
    ]
    points = pl.concat([curves.points.filter(~is_(YOUNG)), *more], how="diagonal_relaxed")
    scores = assessment.scores.with_columns(
        concern_mjds=pl.when("set_apart").then(pl.lit([first_times(SET_APART)])),
        label=pl.when(is_(ZTF_ID)).then(pl.lit(f"not {CLASS}")).otherwise("class"),
        last_mjd=60000.25,
        last_mag=18.26,
        last_band=pl.lit("g"),
        rising=is_(ZTF_ID),
        sgscore1=0.125,
        gaia_source_id=6917528443525529729,
        survey=pl.when(pl.col("object_id").str.starts_with("lens")).then(pl.lit("deep")),
        match_name=pl.when(is_(ZTF_ID)).then(pl.lit("RR Gem")),
        match_type=pl.when(is_(ZTF_ID)).then(pl.lit("RRAB")),
        match_arcsec=pl.when(is_(ZTF_ID)).then(0.42),
        unlike_type=pl.when(is_(ZTF_ID)).then(pl.lit(UNLIKE)),
    )
    start = first_times(ZTF_ID)[0]
    explanations = assessment.explanations.with_columns(
        headline=pl.when(is_(ZTF_ID)).then(pl.lit(HEADLINE)).otherwise("headline"),
        mjd_start=pl.when(is_(ZTF_ID)).then(start),
        mjd_end=pl.when(is_(ZTF_ID)).then(start + 30),
    )

    def renamed(rows, *order):
        rows = rows.with_columns(pl.col("object_id").replace("lens 3", RUBIN_ID))
        return rows.sort("object_id", *order, maintain_order=True)

    objects = curves.objects.with_columns(photometry=pl.lit("both"))
    curves = LightCurves(renamed(points, "band", "mjd"), renamed(objects))
    return model, curves, renamed(table), Assessment(renamed(scores), renamed(explanations))
