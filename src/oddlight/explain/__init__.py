"""Why an object scores as it does, and whether bad data is the reason."""

from oddlight.explain.assessment import Assessment, assess, explained, ranked
from oddlight.explain.attribution import reasons

__all__ = ["Assessment", "assess", "explained", "ranked", "reasons"]
