"""The default detector: several kinds of evidence, each ranked against normal objects, added up."""

from oddlight.detectors.default.scorer import DefaultScorer

__all__ = ["DefaultScorer"]
