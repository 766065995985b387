"""Scaling, routing, calibration and the model file: a feature table in, scores out."""

from oddlight.detectors.scaling import Scaler, feature_matrix
from oddlight.model.fitting import (
    MAX_TRAINING_OBJECTS,
    MIN_TRAINING_OBJECTS,
    fit_model,
    training_sample,
)
from oddlight.model.model import Model, load_model
from oddlight.model.taxonomy import branches_of

__all__ = [
    "MAX_TRAINING_OBJECTS",
    "MIN_TRAINING_OBJECTS",
    "Model",
    "Scaler",
    "branches_of",
    "feature_matrix",
    "fit_model",
    "load_model",
    "training_sample",
]
