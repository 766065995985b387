"""A reason in plain words."""

import re
from collections.abc import Mapping
from functools import cache

from oddlight.bands import is_band
from oddlight.explain.wording import CLASS_NAMES, COMPARISONS, LUMINOSITIES, STATEMENTS
from oddlight.extraction import Feature

_CHOICE = re.compile(r"\[(.*?)\|(.*?)\]")
_LEAST_GAP = 0.1  # mag; a smaller one in luminosity is not put in figures
_MAGNITUDE_DECIMALS = 2  # photometry is seldom better than a hundredth of a magnitude


def class_words(name: str) -> tuple[str, str]:
    """How to say one member of a class, and several. A numbered population says nothing."""
    if re.fullmatch(r"population \d+", name):
        return "a similar object", "similar objects"
    return CLASS_NAMES.get(name, (f"is typical of {name}", name))


def sentence(feature: Feature, value: float, spread: Mapping[str, float], class_name: str) -> str:
    """One feature's value beside its class's.

    Parameters
    ----------
    feature : Feature
    value : float
        In the feature's unit.
    spread : mapping of str to float
        The class's `p05`, `typical` and `p95`, and its `lowest` and `highest` where known.
    class_name : str

    Returns
    -------
    str
        Such as "It faded 0.31 mag in the 30 days after peak; typical of SNe Ia is 1.9 mag."
    """
    typical, others = spread["typical"], class_words(class_name)[1]
    edge, whom = _passed(value, spread, class_name)
    if feature.name in LUMINOSITIES:
        opening = LUMINOSITIES[feature.name].format(f"{value:.1f}".replace("-", "−"))
        whom = f"typical {others}" if edge == typical else whom
        by = f"{abs(value - edge):.1f} mag " if abs(value - edge) >= _LEAST_GAP else ""
        return f"{opening} it is {by}{'fainter' if value > edge else 'brighter'} than {whom}."
    template, compares = _template(feature)
    if "{%}" in template:
        return f"{template.replace('{%}', f'{value:.0%}')}; typical of {others} is {typical:.0%}."
    if compares:
        numbers = ""
        if feature.unit in ("mag", "days"):
            shown, usual = _amounts(value, typical, feature.unit)
            numbers = f" ({'colour ' * (feature.category == 'colour')}{shown}, against {usual})"
        return f"{_choose(template, value > typical)} {whom}{numbers}."
    if choice := _CHOICE.search(template):
        shown, usual = _amounts(abs(value), abs(typical), feature.unit)
        statement = _choose(template, value >= 0).replace("{}", shown)
        if (value >= 0) == (typical >= 0) or usual.split()[0] == "0":
            return f"{statement}; typical of {others} is {usual}."
        opposite = choice[1 if typical >= 0 else 2]
        if template.index("{}") < choice.start():
            return f"{statement}; typical of {others} is {usual} {opposite}."
        return f"{statement}; typical {others} {opposite} {usual}."
    shown, usual = _amounts(value, typical, feature.unit)
    return f"{template.replace('{}', shown)}; typical of {others} is {usual}."


def _passed(value: float, spread: Mapping[str, float], class_name: str) -> tuple[float, str]:
    """The furthest mark of its class that a value lies beyond, and who is on the other side."""
    one, several = class_words(class_name)
    article, _, member = one.partition(" ")
    everyone = f"any {member}" if article in ("a", "an") else f"all {several}"
    side = 1 if value > spread["typical"] else -1
    marks = (("lowest", "highest", everyone), ("p05", "p95", f"95% of {several}"))
    for low, high, whom in marks:
        if side * (value - (mark := spread.get(high if side > 0 else low, value))) > 0:
            return mark, whom
    return spread["typical"], f"most {several}"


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
    return f"{rounded + 0:g}".replace("e+", "e").replace("-", "−", rounded < 0)
