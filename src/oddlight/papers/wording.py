"""Features' names in plain words, for figures and tables."""

import re
from collections import Counter
from collections.abc import Sequence

from oddlight.extraction import Feature


def feature_labels(features: Sequence[Feature]) -> list[str]:
    """Each feature's description, without the band if all share one. No two are the same.

    >>> from oddlight.extraction import describe
    >>> feature_labels([describe("Autocor_length_clear"), describe("my_index")])
    ['autocorrelation length', 'my_index']
    """
    labels = [feature.description for feature in features]
    if len(bands := {feature.band for feature in features if feature.band}) == 1:
        band = re.escape(bands.pop())
        labels = [re.sub(f" in (the {band} band|{band})$", "", label) for label in labels]
    counts = Counter(labels)
    return [
        label if counts[label] == 1 else f"{label} ({feature.name})"
        for label, feature in zip(labels, features, strict=True)
    ]
