"""ZTF: alerts and brokers' copies of them, forced photometry, and data releases."""

import re

from oddlight.io.names import ROLES, by_role
from oddlight.io.surveys.dialect import CLEAR, Dialect

BANDS = {"1": "g", "2": "r", "3": "i"}
_HARMLESS_STATUS = {"0", "57"}  # 57 only says that no reference source is near
_FORCED = by_role(
    mag="", flux="forcediffimflux", flux_err="forcediffimfluxunc", zero_point="zpdiff magzpsci"
)
_REQUESTED = {
    "ra": (*ROLES["ra"], "<requestedinputra>"),
    "dec": (*ROLES["dec"], "<requestedinputdec>"),
}


def is_harmless(status: str) -> bool:
    """Whether a forced point's `procstatus`, which may list several codes, leaves it good."""
    return _HARMLESS_STATUS.issuperset(re.findall(r"\d+", status.removesuffix(".0")))


DIALECTS = (
    Dialect(
        "ZTF forced-photometry service",
        ("forcediffimflux", "zpdiff"),
        _FORCED | _REQUESTED,
        kind="forced",
        photometry="difference",
        cuts={"infobitssci": (0, 2**25 - 1), "scisigpix": (0, 25), "sciinpseeing": (0, 4)},
    ),
    Dialect(
        "ZTF forced history", ("forcediffimflux",), _FORCED, kind="forced", photometry="difference"
    ),
    Dialect("ZTF alerts", ("magpsf",), photometry="difference", bad_words={"tag": ["badquality"]}),
    Dialect("ALeRCE", ("isdiffpos", "emag"), photometry="difference"),
    *(
        Dialect(
            "ZTF data release",
            marks,
            by_role(limit="", zero_point=""),
            photometry="apparent",
            cuts={"catflags": CLEAR},
            ids_by_field=True,
        )
        for marks in (("catflags",), ("hmjd", "filterid"), ("oid", "filtercode"))
    ),
)
