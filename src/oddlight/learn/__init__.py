"""Similarity between objects, and re-ranking from verdicts. These know only matrices."""

from oddlight.learn.layout import layout
from oddlight.learn.learner import Learner, Lesson
from oddlight.learn.similarity import Space

__all__ = ["Learner", "Lesson", "Space", "layout"]
