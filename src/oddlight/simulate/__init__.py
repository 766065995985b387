"""A simulated survey for the demo, tests and benchmarks. None of it is real data."""

from oddlight.simulate.faults import FAULTS
from oddlight.simulate.populations import ALERCE_MIX, ANOMALIES, FIELD_MIX, POPULATIONS
from oddlight.simulate.survey import Survey, simulate

__all__ = ["ALERCE_MIX", "ANOMALIES", "FAULTS", "FIELD_MIX", "POPULATIONS", "Survey", "simulate"]
