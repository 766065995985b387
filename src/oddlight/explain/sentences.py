"""A reason in plain words."""

from oddlight.extraction import Feature


def sentence(feature: Feature, value: float, typical: float, class_name: str) -> str:
    """For example "Fading in 30 days is 0.31 mag; typical of SNIa is 1.9 mag."."""
    unit = f" {feature.unit}" if feature.unit else ""
    digits = next((n for n in (3, 4, 5) if f"{value:.{n}g}" != f"{typical:.{n}g}"), 3)
    shown, usual = (f"{float(f'{number:.{digits}g}'):g}{unit}" for number in (value, typical))
    subject = feature.description
    if feature.description != feature.name:  # a column's own name keeps its spelling
        subject = subject[0].upper() + subject[1:] if subject.split()[0].isalpha() else subject
    return f"{subject} is {shown}; typical of {class_name} is {usual}."
