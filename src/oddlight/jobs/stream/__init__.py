"""Scoring alerts as they arrive, from Kafka or from files."""

from oddlight.jobs.stream.job import stream

__all__ = ["stream"]
