"""A reason in plain words."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from oddlight.bands import is_band
from oddlight.explain.wording import (
    CLASS_NAMES,
    COMPARISONS,
    CORRECTED,
    LUMINOSITIES,
    STATEMENTS,
    ZEROS,
)
from oddlight.extraction import Feature

_CHOICE = re.compile(r"\[(.*?)\|(.*?)\]")
_FIGURES = re.compile(r" \((peak )?about .*|, group \d+$")
_LEAST_GAP = 0.1  # mag; a smaller one in luminosity is not put in figures
_MAGNITUDE_DECIMALS = 2  # photometry is seldom better than a hundredth of a magnitude
_RATE_DECIMALS = 4  # of mag/day; less is nothing in a year
_HOURLY_RATE = 2.4  # mag/day; a faster change was seen over hours, and did not go on all day


class Peers(NamedTuple):
    """A class in words: "an SN Ia", "SNe Ia" and "any SN Ia"."""

    one: str
    several: str
    every: str

    @classmethod
    def of(cls, class_name: str, suffix: str = "") -> "Peers":
        """The words for a class, each followed by `suffix`, without a population's figures."""
        known = CLASS_NAMES.get(class_name)
        if re.fullmatch(r"population \d+", class_name):
            known = ("a similar object", "similar objects")
        name = _FIGURES.sub("", class_name)
        words = (f"is typical of {name}", name, f"all {name}")
        if known:
            words = (*known, f"any {known[0].partition(' ')[2]}")
        return cls(*(each + suffix for each in words))


def sentence(
    feature: Feature,
    value: float,
    spread: Mapping[str, float],
    peers: Peers,
    colour: str = "colour",
) -> str:
    """One feature's value beside its class's.

    Parameters
    ----------
    feature : Feature
    value : float
        In the feature's unit.
    spread : mapping of str to float
        The class's `p05`, `typical` and `p95`, and its `lowest` and `highest` where known.
    peers : Peers
        The class.
    colour : str, default "colour"
        What to call a colour that does not name its bands, such as "g − r =".

    Returns
    -------
    str
        Such as "It faded 0.31 mag in the 30 days after peak; typical of SNe Ia is 1.9 mag."
    """
    typical = spread["typical"]
    mark, whom = _passed(value, spread, peers)
    if feature.name in LUMINOSITIES:
        opening = LUMINOSITIES[feature.name].format(f"{value:.1f}".replace("-", "−"))
        whom = f"typical {peers.several}" if mark == typical else whom
        by = f"{abs(value - mark):.1f} mag " if abs(value - mark) >= _LEAST_GAP else ""
        return f"{opening} it is {by}{'fainter' if value > mark else 'brighter'} than {whom}."
    template, compares = _template(feature)
    if not compares:
        return _statement(template, feature, value, typical, peers.several)
    numbers = ""
    if feature.unit in ("mag", "days") and feature.name not in CORRECTED:
        shown, usual = _amounts(value, typical, feature.unit)
        name = f"{colour} " if feature.category == "colour" and not feature.band else ""
        numbers = f" ({name}{shown}, against a typical {usual})"
    return f"{_choose(template, value > typical)} {whom}{numbers}."


def _statement(template: str, feature: Feature, value: float, typical: float, others: str) -> str:
    choice = _CHOICE.search(template)
    numbers = (abs(value), abs(typical)) if choice else (value, typical)
    shown, usual = _amounts(*numbers, feature.unit)
    if "{%}" in template:
        template, shown, usual = template.replace("{%}", "{}"), f"{value:.0%}", f"{typical:.0%}"
    statement = _choose(template, value >= 0).replace("{}", shown)
    for pattern, words in ZEROS.items():
        if _is_zero(shown) and re.fullmatch(pattern, feature.name):
            return words.format(others, f"{'for' if feature.unit == 'days' else 'by'} {usual}")
    if _is_zero(usual) and not template.endswith(" is {}"):
        return f"{statement}, unlike typical {others}."
    if choice is None or (value >= 0) == (typical >= 0):
        return f"{statement}; typical of {others} is {usual}."
    opposite = choice[1 if typical >= 0 else 2]
    if template.index("{}") < choice.start():
        return f"{statement}; typical of {others} is {usual} {opposite}."
    return f"{statement}; typical {others} {opposite} {usual}."


def _is_zero(amount: str) -> bool:
    return amount.split()[0] in ("0", "0%")


def _passed(value: float, spread: Mapping[str, float], peers: Peers) -> tuple[float, str]:
    """The furthest mark of its class that a value lies beyond, and who is on the other side."""
    side = 1 if value > spread["typical"] else -1
    marks = (("lowest", "highest", peers.every), ("p05", "p95", f"95% of {peers.several}"))
    for low, high, whom in marks:
        if side * (value - (mark := spread.get(high if side > 0 else low, value))) > 0:
            return mark, whom
    return spread["typical"], f"most {peers.several}"


@cache
def _template(feature: Feature) -> tuple[str, bool]:
    """A feature's wording, and whether it is a comparison."""
    stem = feature.name.removesuffix(f"_{feature.band}")
    for wording in (STATEMENTS, COMPARISONS):
        for pattern, template in wording.items():
            if found := re.fullmatch(pattern, stem) or re.fullmatch(pattern, feature.name):
                for number, text in enumerate(found.groups(), 1):
                    template = template.replace(f"{{{number}}}", text)
                if found.string != feature.name and is_band(feature.band or ""):
                    template = f"In {feature.band}, {template[0].lower()}{template[1:]}"
                return template, wording is COMPARISONS
    # A column's own name keeps its spelling, and brackets in it are no choice.
    subject = feature.description.replace("|", "¦").replace("{}", "{ }")
    if feature.description != feature.name and subject.split()[0].isalpha():
        subject = subject[0].upper() + subject[1:]
    return f"{subject} is {{}}", False


def _choose(template: str, first: bool) -> str:
    return _CHOICE.sub(r"\1" if first else r"\2", template)


def _amounts(value: float, typical: float, unit: str) -> tuple[str, str]:
    """Both with their unit, to the fewest digits that tell them apart."""
    if unit == "mag/day" and abs(value) > _HOURLY_RATE:
        return f"{_number(value / 24, 2, unit)} mag/hour", _amounts(0, typical, unit)[1]
    for digits in range(2, 7):
        shown, usual = (_number(number, digits, unit) for number in (value, typical))
        if shown != usual:
            break
    shown, usual = (f"{number} {unit}".strip() for number in (shown, usual))
    return re.sub(r"^1 days", "1 day", shown), re.sub(r"^1 days", "1 day", usual)


def _number(value: float, digits: int, unit: str) -> str:
    rounded = float(f"{value:.{digits + (abs(value) >= 10)}g}")
    if unit == "mag":
        rounded = round(rounded, digits - 2 + _MAGNITUDE_DECIMALS)
    elif unit == "mag/day":
        rounded = round(rounded, _RATE_DECIMALS)
    return f"{rounded + 0:g}".replace("e+", "e").replace("-", "−", rounded < 0)
