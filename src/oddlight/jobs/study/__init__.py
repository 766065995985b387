"""The AGN paper's population study: who is flagged, by which features, and what that means."""

from oddlight.jobs.study.job import Study, study

__all__ = ["Study", "study"]
