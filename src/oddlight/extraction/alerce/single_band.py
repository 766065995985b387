"""The AGN paper's period features: ALeRCE's, with each band searched alone."""

import numpy as np

from oddlight.extraction.alerce.folded import folded_statistics
from oddlight.extraction.alerce.multiband import GRID, search_bands
from oddlight.extraction.alerce.statistics import KIM_2011, KIM_2014
from oddlight.extraction.family import Batch, Family, Feature


def _compute(batch: Batch) -> np.ndarray:
    period, dominance = search_bands(batch, 1)[:, 1:3].T.copy()
    return np.column_stack([period, dominance, folded_statistics(batch, period)])


# fmt: off
FAMILY = Family("Single-band period", _compute, per_band=(
    Feature("PeriodLS_v2", "days", "period of the highest peak", "period", "sampling",
            "Huijse et al. 2018", difference=GRID),
    Feature("Period_fit_v2", "", "dominance of the highest periodogram peak", "periodicity",
            "sampling", KIM_2011, difference=GRID),
    Feature("Psi_CS_v2", "", "range of the folded cumulative deviation", "folded smoothness",
            citation=KIM_2011),
    Feature("Psi_eta_v2", "", "roughness of the folded curve", "folded smoothness",
            citation=KIM_2014),
))
# fmt: on
