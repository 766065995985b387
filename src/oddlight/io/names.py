"""Column names: the usual ones for each role, and the form in which names are compared.

The canonical form has lower-case letters and digits alone, without a unit. A name in angle
brackets is a keyword of the file's header: `<object>`, or with its value, `<telescop=tess>`.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from oddlight.fields import FIELDS


def by_role(**roles: str) -> dict[str, tuple[str, ...]]:
    """Lists of names, from text with a space between them."""
    return {role: tuple(names.split()) for role, names in roles.items()}


# What each role is usually called, in order of preference.
ROLES = by_role(
    object_id="objectid oid objid diaobjectid snid ztfid targetid starid asassnid ticid sourceid "
    "id objectname objname targetname starname sourcename snname name object obj target star "
    "source sn <snid> <snname>",
    mjd="mjd midpointmjdtai midpointtai mjdobs obsmjd mjdutc mjdtai timemjd expmidptmjd jd jdutc "
    "timejd juliandate hmjd mhjd hjd hjdutc bmjd bjd bjdtdb bjdutc timebjd btjd bkjd time t "
    "obstime datetime timestamp dateobs obsdate date utc",
    band="band filter passband bandpass photfilter filtercode filtername bandname filt flt fid "
    "filterid <filter> <band>",
    mag="mag magnitude magpsf psfmag m omag apmag abmag magab",
    mag_err="magerr magerror magnitudeerror magnitudeerr sigmapsf emag emagnitude eomag dmag "
    "magunc magsigma sigmamag errmag psfmagerr merr dm eapmag eabmag abmagerr error err "
    "uncertainty sigma",
    flux="flux psfflux pdcsapflux",
    flux_err="fluxerr fluxerror psffluxerr pdcsapfluxerr eflux dflux fluxunc "
    "fluxsigma sigmaflux ferr error err uncertainty sigma",
    zero_point="zeropoint zp magzp zpt <zeropoint> <zp>",
    limit="limitingmag limitingmagnitude diffmaglim maglim limmag upperlimit limit lim",
    is_limit="islimit isupperlimit upperlimit upperlim uplim ulim isul ul nondetection nondet "
    "isnondetection fainterthan lmag lomag lflux limit lim",
    detected="detected detectedbool isdetection isdetected detection det",
    kind="kind tag type",
    good="good isgood",
    rejected="rejected isrejected reject bad isbad",
    sign="sign isdiffpos",
    apparent_mag="apparentmag magpsfcorr magcorr",
    apparent_mag_err="apparentmagerr sigmapsfcorrext emagcorrext sigmapsfcorr emagcorr",
    total_flux="",
    total_flux_err="",
    reference_mag="magnr nearestrefmag",
    reference_distance="distnr dnearestrefsrc",
    median_mag="",  # a catalogue magnitude, on which the median flux of a file is placed
    reference_id="referenceid rfid",
    source_id="candid diasourceid diaforcedsourceid measurementid expid sourceid",
    status="procstatus",
    retracted="timewithdrawnmjdtai",
    time_system="timesystem",
    photometry="",
    original_id="",
    field_offset="",
    single_precision="",
    cutout_source="",
) | {name: each.spellings for name, each in FIELDS.items()}
ROLES["ra"] += ("<raobj>",)
ROLES["dec"] += ("<decobj>",)

USUAL_NAMES = frozenset(name for names in ROLES.values() for name in names)
LABEL_NAMES = ("label", "classalerce", "class", "classification", "type")

_UNIT = re.compile(r"\s*[(\[](.*)[)\]]$|[_ ]((?i:[mun]?jy))$")
_OFFSET = re.compile(
    r"(?i)((?:[hbm]\.?){0,2}j\.?d\.?(?:[_ ]?(?:tdb|utc|tcb))?|time)"
    r"\s*[-−–_+]?\s*(\d{5,7}(?:\.\d+)?)\+?"
)


@lru_cache(maxsize=4096)
def split_unit(name: str) -> tuple[str, str]:
    """A column's name without its unit, and the unit, which includes any offset of dates.

    >>> split_unit("Flux (mJy)"), split_unit("J.D.-2400000")
    (('Flux', 'mJy'), ('J.D.', '-2400000'))
    """
    stem = re.sub(r"^[a-z]:", "", name.strip()).replace("µ", "u").replace("μ", "u")
    unit = ""
    if found := _UNIT.search(stem):
        stem, unit = stem[: found.start()], (found[1] or found[2] or "").strip()
    if offset := _OFFSET.fullmatch(stem):
        stem, unit = offset[1], f"-{offset[2]} {unit}".strip()
    return stem, unit


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """The form in which names are compared.

    >>> canonical("i:objectId"), canonical("Flux_err (mJy)"), canonical("HJD-2450000")
    ('objectid', 'fluxerr', 'hjd')
    """
    if name.startswith("<") and name.endswith(">"):
        return name
    return re.sub(r"[\W_]", "", split_unit(name)[0].lower())


def names_role(columns: Iterable[str], role: str) -> bool:
    """Whether any of the columns has one of a role's usual names."""
    return not set(map(canonical, columns)).isdisjoint(ROLES[role])
