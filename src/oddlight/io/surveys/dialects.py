"""Survey dialects: column names, units and quality cuts, as data.

Names are compared in canonical form: lower case, letters and digits alone, without a unit.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import inf

from oddlight.fields import FIELDS


def _names(**roles: str) -> dict[str, tuple[str, ...]]:
    return {role: tuple(names.split()) for role, names in roles.items()}


# What each role is usually called, in order of preference.
ROLES = _names(
    object_id="objectid oid objid diaobjectid snid ztfid targetid starid asassnid ticid sourceid "
    "id objectname objname targetname starname sourcename name object obj target star source",
    mjd="mjd midpointmjdtai midpointtai mjdobs obsmjd mjdutc expmidptmjd jd jdutc juliandate "
    "hmjd mhjd hjd hjdutc bmjd bjd bjdtdb btjd bkjd time t obstime datetime timestamp dateobs "
    "obsdate date utc",
    band="band filter passband bandpass photfilter filtercode filtername bandname filt flt fid "
    "filterid",
    mag="mag magnitude magpsf psfmag m",
    mag_err="magerr magerror magnitudeerror magnitudeerr sigmapsf emag dmag magunc magsigma "
    "sigmamag errmag psfmagerr merr dm error err uncertainty sigma",
    flux="flux psfflux",
    flux_err="fluxerr fluxerror psffluxerr eflux dflux fluxunc fluxsigma sigmaflux ferr error "
    "err uncertainty sigma",
    zero_point="zeropoint zp magzp zpt",
    limit="limitingmag limitingmagnitude diffmaglim maglim limmag upperlimit limit",
    is_limit="islimit isupperlimit upperlimit nondetection",
    detected="detected detectedbool isdetection",
    kind="kind tag",
    good="good",
    sign="sign isdiffpos",
    apparent_mag="apparentmag magpsfcorr magcorr",
    apparent_mag_err="apparentmagerr sigmapsfcorrext emagcorrext sigmapsfcorr emagcorr",
    total_flux="",
    total_flux_err="",
    reference_mag="magnr nearestrefmag",
    reference_distance="distnr dnearestrefsrc",
    reference_id="referenceid rfid",
    source_id="candid diasourceid diaforcedsourceid measurementid expid sourceid",
    status="procstatus",
    retracted="timewithdrawnmjdtai",
    time_system="timesystem",
    photometry="",
    original_id="",
    field_offset="",
    cutout_source="",
) | {name: each.spellings for name, each in FIELDS.items()}
LABEL_NAMES = ("label", "classalerce", "class", "classification", "type")

ZTF_BANDS = {"1": "g", "2": "r", "3": "i"}
JANSKY_ZERO_POINTS = {"jy": 8.9, "mjy": 16.4, "ujy": 23.9, "njy": 31.4}
SNANA_SEPARATOR = -777  # the MJD of the row between two objects
_CLEAR = (0, 0)


@dataclass(frozen=True)
class Dialect:
    """How one survey's tables differ from a plain one."""

    name: str
    marks: tuple[str, ...] = ()  # columns that, together, identify it
    roles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # replace the usual names
    zero_point: float | None = None
    bands: Mapping[str, str] = field(default_factory=dict)
    kind: str | None = None
    photometry: str | None = None
    time_system: str | None = None
    cuts: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # inclusive good range
    bad_words: Mapping[str, str] = field(default_factory=dict)  # text that fails a point
    good_words: Mapping[str, str] = field(default_factory=dict)  # any other text fails it
    limit_error: float | None = None  # from this error on, the magnitude is a limit
    ids_by_field: bool = False  # one star has an id for each field and filter
    no_object: str | None = None  # why a row has no object, where that is an ordinary event


_RUBIN = Dialect(
    "Rubin",
    roles=_names(
        object_id="diaobjectid objectid oid id",
        band="bandname band filtername",
        mag="",
        flux="psfdiffflux psfflux",
        flux_err="psfdifffluxerr psffluxerr",
        total_flux="scienceflux",
        total_flux_err="sciencefluxerr",
        source_id="diaforcedsourceid diasourceid measurementid visit",
    ),
    zero_point=31.4,
    bands={"6": "u", "1": "g", "2": "r", "3": "i", "4": "z", "5": "y"},  # ALeRCE's numbers
    kind="detection",
    photometry="difference",
    time_system="observer-tai",
    cuts=dict.fromkeys(
        ("psffluxflag", "glinttrail", "pixelflagssaturatedcenter", "pixelflagscrcenter"), _CLEAR
    ),
    no_object="a Solar System alert, with no diaObject",
)
_RUBIN_MARKS = ("midpointmjdtai", "diaobjectid", "diasourceid", "scienceflux", "measurementid")
_ZTF_FORCED_ROLES = _names(
    mag="", flux="forcediffimflux", flux_err="forcediffimfluxunc", zero_point="zpdiff magzpsci"
)

# The first whose marks are all present applies.
DIALECTS = (
    Dialect(
        "oddlight",
        ("objectid", "mjd", "band", "kind", "mag", "magerr", "good"),
        _names(
            photometry="photometry",
            original_id="originalid",
            field_offset="fieldoffset",
            cutout_source="cutoutsource",
            reference_mag="",
        ),
        zero_point=23.9,
    ),
    Dialect(
        "ZTF forced-photometry service",
        ("forcediffimflux", "zpdiff"),
        _ZTF_FORCED_ROLES,
        kind="forced",
        photometry="difference",
        cuts={"infobitssci": (0, 2**25 - 1), "scisigpix": (0, 25), "sciinpseeing": (0, 4)},
    ),
    Dialect(
        "ZTF forced history",
        ("forcediffimflux",),
        _ZTF_FORCED_ROLES,
        kind="forced",
        photometry="difference",
    ),
    Dialect("ZTF alerts", ("magpsf",), photometry="difference", bad_words={"tag": "badquality"}),
    Dialect("ALeRCE", ("isdiffpos", "emag"), photometry="difference"),
    *(
        Dialect(
            "ZTF data release",
            marks,
            _names(limit="", zero_point=""),
            photometry="apparent",
            cuts={"catflags": _CLEAR},
            ids_by_field=True,
        )
        for marks in (("catflags",), ("hmjd", "filterid"), ("oid", "filtercode"))
    ),
    # Rubin's catalogue tables call the total flux psfFlux when they also hold psfDiffFlux.
    Dialect(
        "Rubin forced sources",
        ("psfdiffflux", "psfflux"),
        {**_RUBIN.roles, **_names(total_flux="psfflux", total_flux_err="psffluxerr")},
        zero_point=31.4,
        kind="forced",
        photometry="difference",
        time_system="observer-tai",
        cuts=_RUBIN.cuts,
    ),
    # Other surveys have a psfFlux too, in other units.
    *(replace(_RUBIN, marks=("psfflux", mark)) for mark in _RUBIN_MARKS),
    Dialect(
        "ATLAS",
        ("dujy",),
        _names(band="f filter band", mag="", flux="ujy", flux_err="dujy", limit=""),
        zero_point=23.9,
        kind="forced",
        cuts={
            "err": _CLEAR,
            "dujy": (0, 10_000),
            "x": (100, 10_460),
            "y": (100, 10_460),
            "maj": (1.6, 5),
            "min": (1.6, 5),
            "apfit": (-1, -0.1),
            "mag5sig": (17, inf),
            "sky": (17, inf),
        },
    ),
    Dialect(
        "ASAS-SN",
        ("camera", "mag", "flux"),
        _names(flux=""),
        photometry="apparent",
        good_words={"quality": "G"},
        limit_error=99,
    ),
    Dialect(
        "SNANA",
        ("fluxcal", "fluxcalerr"),
        _names(mag="", flux="fluxcal", flux_err="fluxcalerr", zero_point=""),
        zero_point=27.5,
        bands={"Y": "y"},
        kind="forced",
        photometry="difference",
    ),
    *(
        Dialect(
            "PLAsTiCC",
            ("passband", "flux", "fluxerr", detected),
            zero_point=27.5,
            bands=dict(zip("012345", "ugrizy", strict=True)),
            photometry="difference",
        )
        for detected in ("detectedbool", "detected")
    ),
    Dialect("plain table"),
)

VOCABULARY = frozenset(
    name
    for dialect in DIALECTS
    for names in (
        *ROLES.values(),
        *dialect.roles.values(),
        dialect.marks,
        dialect.cuts,
        dialect.bad_words,
        dialect.good_words,
    )
    for name in names
)

_UNIT = re.compile(r"\s*[(\[](.*)[)\]]$|[_ ]([mun]?jy)$")
_DATE_OFFSET = re.compile(r"([hb]?jd)\s*[-_]\s*(24\d{5}(?:\.\d+)?)")


@lru_cache(maxsize=4096)
def split_name(name: str) -> tuple[str, str]:
    """A column's canonical name, and its unit or the number taken off its dates.

    >>> split_name("i:objectId"), split_name("Flux (mJy)"), split_name("HJD-2450000")
    (('objectid', ''), ('flux', 'mjy'), ('hjd', '2450000'))
    """
    text = re.sub(r"^[a-z]:", "", name.strip().lower()).replace("µ", "u").replace("μ", "u")
    if offset := _DATE_OFFSET.fullmatch(text):
        return offset[1], offset[2]
    unit = _UNIT.search(text)
    stem = text[: unit.start()] if unit else text
    return re.sub(r"[\W_]", "", stem), (unit[1] or unit[2] or "").strip() if unit else ""


def canonical(name: str) -> str:
    return split_name(name)[0]


def dialect_of(columns: Iterable[str]) -> Dialect:
    present = set(map(canonical, columns))
    return next(dialect for dialect in DIALECTS if present.issuperset(dialect.marks))
