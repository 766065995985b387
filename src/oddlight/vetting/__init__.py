"""Every reason to distrust a score: data faults, weak features, routing and scope."""

from oddlight.vetting.checks import vet
from oddlight.vetting.concerns import CONCERNS
from oddlight.vetting.periods import believable_periods

__all__ = ["CONCERNS", "believable_periods", "vet"]
