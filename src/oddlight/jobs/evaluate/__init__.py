"""The ALeRCE paper's leave-one-class-out test, for any detectors and any labelled set."""

from oddlight.jobs.evaluate.job import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
