"""Photometric bands: their standard names, other spellings and wavelengths."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from numbers import Real

from oddlight.errors import OddlightError

BandChoices = Mapping[str, str | float]

# Central wavelengths in angstrom. One value serves for all surveys that share a name: the g and r
# of ZTF, Rubin, SDSS and Pan-STARRS lie within 3% of it.
# fmt: off
WAVELENGTHS = {
    "FUV": 1540.0, "NUV": 2300.0,  # GALEX
    "UVW2": 2030.0, "UVM2": 2230.0, "UVW1": 2590.0,  # Swift UVOT
    "u": 3600.0, "g": 4800.0, "r": 6300.0, "i": 7600.0, "z": 8800.0, "y": 9700.0,
    "U": 3650.0, "B": 4400.0, "V": 5500.0, "R": 6500.0, "I": 8000.0,  # Johnson-Cousins
    "BP": 5110.0, "G": 6220.0, "RP": 7770.0,  # Gaia
    "c": 5330.0, "o": 6790.0,  # ATLAS
    "w": 6080.0,  # Pan-STARRS
    # AAVSO: by eye, a colour camera's three channels, and unfiltered on the scales of V and R
    "Vis": 5100.0, "TB": 4600.0, "TG": 5300.0, "TR": 6000.0, "CV": 5500.0, "CR": 6500.0,
    "Kepler": 6400.0, "TESS": 7870.0,
    "Z": 8780.0, "Y": 10_200.0, "J": 12_350.0, "H": 16_620.0, "K": 21_590.0,
    "W1": 33_500.0, "W2": 46_000.0, "W3": 115_600.0, "W4": 220_900.0,  # WISE
}
# fmt: on
WAVELENGTH_RANGE = (100.0, 1e8)  # angstrom: the extreme ultraviolet to a centimetre

# A filter system's names, in lower case, and its bands. Beside the system's name, a band's letter
# case means nothing: `SDSS_R` is r, and `bessellr` is R.
_SYSTEMS = (
    (
        "ztf|lsst|rubin|sdss|sloan|ps1?|p1|panstarrs|des|decam|hsc|cfht|megacam|skymapper|vst|p?tf",
        "u g r i z y w",
    ),
    ("bessell?|johnson|cousins|jc|standard|kait", "U B V R I"),
    ("2mass|vista|ukirt|ukidss", "Z Y J H K"),
    ("gaia(?:e?dr[23])?|phot", "G BP RP"),
    ("atlas", "c o"),
    ("(?:neo|all)?wise", "W1 W2 W3 W4"),
    ("(?:swift)?uvot|swift", "UVW2 UVM2 UVW1 U B V"),
    ("galex", "FUV NUV"),
)
# fmt: off
_SPELLINGS = {
    **{name.lower(): name for name in WAVELENGTHS if len(name) > 1},
    "zg": "g", "zr": "r", "zi": "i",  # ZTF data releases
    "su": "u", "sg": "g", "sr": "r", "si": "i", "sz": "z",  # AAVSO
    "up": "u", "gp": "g", "ip": "i", "zp": "z", "zs": "z",  # Las Cumbres
    "rc": "R", "ic": "I", "ks": "K", "gbp": "BP", "grp": "RP", "kp": "Kepler", "k2": "Kepler",
    "cyan": "c", "orange": "o", "uw2": "UVW2", "um2": "UVM2", "uw1": "UVW1",
}
# fmt: on


@lru_cache(maxsize=1024)
def standard_name(name: str) -> str:
    """The standard spelling of a band's name.

    Parameters
    ----------
    name : str
        A band as a file spells it. A lone letter keeps its case, since r and R are different bands.

    Returns
    -------
    str
        A key of `WAVELENGTHS`, or `name` itself if the band is unknown.

    Examples
    --------
    >>> [standard_name(name) for name in ("sdssr", "r'", "ZTF_g", "Rc", "G_BP", "Ks", "X")]
    ['r', 'r', 'g', 'R', 'BP', 'K', 'X']
    """
    bare = re.sub(r"(?i)[- _]?(band|mag|prime)$|['′*]$", "", name.strip())
    if bare in WAVELENGTHS:
        return bare
    plain = re.sub(r"[^a-z0-9]", "", bare.lower())
    if plain in _SPELLINGS:
        return _SPELLINGS[plain]
    for system, members in _SYSTEMS:
        if match := re.fullmatch(f"(?:{system})+(.+)|(.+?)(?:{system})", plain):
            rest = match[1] or match[2]
            for band in members.split():
                if rest == band.lower() or _SPELLINGS.get(rest) == band:
                    return band
    return name


def wavelength(name: str) -> float | None:
    """A band's central wavelength.

    Parameters
    ----------
    name : str
        The band, in any known spelling.

    Returns
    -------
    float or None
        Angstrom, or None for an unknown band.
    """
    return WAVELENGTHS.get(standard_name(name))


def is_band(name: str) -> bool:
    """Whether a word, such as a folder's name, is the standard name of a known band."""
    return name in WAVELENGTHS and name != "CV"  # which far more often names a class of star


def blue_to_red(bands: Iterable[str], stated: Mapping[str, float] | None = None) -> tuple[str, ...]:
    """Order bands by wavelength, with unknown ones last and alphabetical.

    Parameters
    ----------
    bands : iterable of str
        Names, which may repeat.
    stated : mapping of str to float, optional
        Wavelengths in angstrom, which take the place of the known ones.

    Returns
    -------
    tuple of str
        Each name once.
    """
    given = stated or {}
    return tuple(
        sorted(set(bands), key=lambda band: (given.get(band) or wavelength(band) or 1e99, band))
    )


def parse_band_options(options: Iterable[str] | None) -> dict[str, str | float]:
    """Read the command line's `--band` options.

    Parameters
    ----------
    options : iterable of str, optional
        Each is `NAME=BAND` or `NAME=ANGSTROM`.

    Returns
    -------
    dict
        As `bands=` takes it in Python.

    Raises
    ------
    OddlightError
        If an option has neither form.

    Examples
    --------
    >>> parse_band_options(["R=r", "X=6200"])
    {'R': 'r', 'X': 6200.0}
    """
    choices: dict[str, str | float] = {}
    for option in options or ():
        name, _, value = (part.strip() for part in option.rpartition("="))
        if not name or not value:
            raise OddlightError(f"--band {option}: write it as in --band R=r or --band X=6200")
        try:
            choices[name] = float(value)
        except ValueError:
            choices[name] = value
    return choices


def split_choices(choices: BandChoices | None) -> tuple[dict[str, str], dict[str, float]]:
    """Check a user's `bands=`, and part the two kinds of statement in it.

    Parameters
    ----------
    choices : mapping, optional
        For a band of the input: the band to take it as, or its wavelength in angstrom.

    Returns
    -------
    renames : dict of str to str
    wavelengths : dict of str to float

    Raises
    ------
    OddlightError
        If a value is neither a name nor a wavelength within `WAVELENGTH_RANGE`.
    """
    if not isinstance(choices or {}, Mapping):
        raise OddlightError(f"bands must be like {{'R': 'r', 'X': 6200}}, not {choices!r}")
    renames: dict[str, str] = {}
    wavelengths: dict[str, float] = {}
    shortest, longest = WAVELENGTH_RANGE
    for name, value in (choices or {}).items():
        if isinstance(value, str) and value:
            renames[str(name)] = value
        elif isinstance(value, Real) and shortest <= float(value) <= longest:
            wavelengths[str(name)] = float(value)
        else:
            raise OddlightError(
                f"band {name}: {value!r} is neither a band's name nor a wavelength in angstrom "
                f"({shortest:,.0f} to {longest:,.0f})"
            )
    return renames, wavelengths
