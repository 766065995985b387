"""Per-object fields: what an input says of an object, beside its photometry.

A field that is registered in `FIELDS` and present in the input becomes a column of
`LightCurves.objects`, and goes from there to the scores, the report and stream messages.
"""

from dataclasses import dataclass
from math import inf
from typing import Literal

import polars as pl

Combination = Literal["position", "median", "median_good", "min", "max", "latest", "at_latest"]

# What brokers write for no match, or for a match that failed.
_NO_TEXT = r"(?i)^(|nan|none|null|unknown|unclear|fail.*)$"
MJD_ZERO = 2_400_000.5  # as a Julian date


@dataclass(frozen=True)
class Field:
    """One per-object field.

    Attributes
    ----------
    name : str
        Its column in `LightCurves.objects` and in the scores.
    dtype : polars data type
        `Float64`, `Int64` or `String`.
    unit : str
        An Astropy unit, "JD" for a Julian date, or "" for none.
    description : str
        A phrase in plain words.
    spellings : tuple of str
        Its names in input, best first, in lower case with letters and digits alone. A field of
        a struct may be spelled with or without the struct's name in front.
    combine : str
        How an object's rows give one value. No rule depends on the order of the rows.

        - "position": the mean on the sphere, of `ra` and `dec` together
        - "median", "min", "max": over the rows that have a value
        - "median_good": the median over good detections
        - "latest": the value of the latest row that has one
        - "at_latest": the value of the latest detection, even if that has none
    valid : (float, float)
        The inclusive range of real values. Any other, such as -999, is missing.
    """

    name: str
    dtype: type[pl.DataType]
    unit: str
    description: str
    spellings: tuple[str, ...]
    combine: Combination
    valid: tuple[float, float] = (-inf, inf)

    def tidy(self, values: pl.Expr) -> pl.Expr:
        """Give numbers or text the field's type, with null for placeholders."""
        if self.dtype == pl.String:
            text = values.str.strip_chars()
            return pl.when(~text.str.contains(_NO_TEXT)).then(text).alias(self.name)
        if self.unit == "JD":  # Rubin gives the date as an MJD
            is_mjd = values.is_between(1, 100_000)
            values = pl.when(is_mjd).then(values + MJD_ZERO).otherwise(values)
        real = pl.when(values.is_between(*self.valid)).then(values)
        return real.cast(self.dtype).alias(self.name)

    def combined(self) -> pl.Expr:
        """The aggregation over one object's rows, which also have `mjd`, `kind` and `good`."""
        values, detected = pl.col(self.name), pl.col("kind") == "detection"
        if self.combine == "median_good":
            return values.filter(detected & pl.col("good")).median()
        if self.combine in ("latest", "at_latest"):
            counts = values.is_not_null() if self.combine == "latest" else detected
            time = pl.when(counts).then("mjd")
            return values.filter(time == time.max()).max()
        return getattr(values, self.combine)()


def _field(
    name: str,
    unit: str,
    description: str,
    combine: Combination,
    valid: tuple[float, float] = (-inf, inf),
    also: str = "",
    dtype: type[pl.DataType] = pl.Float64,
) -> tuple[str, Field]:
    spellings = (name.replace("_", ""), *also.split())
    return name, Field(name, dtype, unit, description, spellings, combine, valid)


FIELDS: dict[str, Field] = dict(
    [
        _field(
            "ra", "deg", "right ascension", "position", (-360, 360),
            "objra radeg raj2000 raicrs meanra ramean coordra",
        ),
        _field(
            "dec", "deg", "declination", "position", (-90, 90),
            "decl objdec decdeg dej2000 decj2000 deicrs meandec decmean coorddec",
        ),
        _field("rb", "", "real-bogus score", "median_good", (0, 1)),
        _field("drb", "", "deep-learning real-bogus score", "median_good", (0, 1)),
        _field("reliability", "", "Rubin's real-bogus score", "median_good", (0, 1)),
        _field("sgscore1", "", "star score of the nearest Pan-STARRS source", "median", (0, 1)),
        _field(
            "distpsnr1", "arcsec", "distance to the nearest Pan-STARRS source", "median", (0, 1e6)
        ),
        _field(
            "ndethist", "", "detections at this position since the survey began", "max", (0, 1e9),
            "ndiasources", pl.Int64,
        ),
        _field(
            "jdstarthist", "JD", "date of the first detection at this position", "min",
            (2.4e6, 2.5e6), "firstdiasourcemjdtai",
        ),
        _field(
            "ssdistnr", "arcsec", "distance of the latest detection from a known asteroid",
            "at_latest", (0, 1e6),
        ),
        # ZTF's schema says pixels, which are 1.01 arcseconds wide.
        _field(
            "distnr", "arcsec", "distance to the nearest source in the reference image", "median",
            (0, 1e6), "dnearestrefsrc",
        ),
        _field(
            "magnr", "mag", "magnitude of that reference source, in the latest band", "latest",
            (1e-6, 50), "nearestrefmag",
        ),
        _field(
            "broker_type", "", "the broker's own catalogue match or type", "latest",
            also="cdsxmatch simbadotype sherlockclassification", dtype=pl.String,
        ),
    ]
)  # fmt: skip
