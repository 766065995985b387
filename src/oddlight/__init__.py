"""Find, rank and explain unusual astronomical light curves.

Scores run in one direction everywhere: higher is stranger.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Imported on first use, so that `oddlight --help` loads no numerical library.
_HOMES = {
    "Curve": "extraction",
    "Demo": "api.demo",
    "Dialect": "io",
    "Evaluation": "papers.evaluation.result",
    "Features": "api.features",
    "LightCurves": "curves",
    "Model": "model",
    "OddlightError": "errors",
    "Options": "execution.options",
    "Review": "reviewing.session",
    "Run": "runs",
    "Study": "papers.study.result",
    "TrainedModel": "api.train",
    "demo": "api.demo",
    "evaluate": "api.evaluate",
    "feature": "extraction",
    "features": "api.features",
    "fetch": "io.fetch",
    "find": "api.find",
    "load_model": "model",
    "open_run": "runs",
    "plot": "api.plot",
    "read": "io",
    "review": "api.review",
    "register_dialect": "io",
    "similar": "api.similar",
    "stream": "api.stream",
    "study": "api.study",
    "targets": "api.targets",
    "train": "api.train",
}

if TYPE_CHECKING:
    # isort: off
    from oddlight.extraction import Curve as Curve
    from oddlight.api.demo import Demo as Demo
    from oddlight.io import Dialect as Dialect
    from oddlight.io import register_dialect as register_dialect
    from oddlight.papers.evaluation.result import Evaluation as Evaluation
    from oddlight.api.features import Features as Features
    from oddlight.curves import LightCurves as LightCurves
    from oddlight.model import Model as Model
    from oddlight.errors import OddlightError as OddlightError
    from oddlight.execution.options import Options as Options
    from oddlight.reviewing.session import Review as Review
    from oddlight.runs import Run as Run
    from oddlight.papers.study.result import Study as Study
    from oddlight.api.train import TrainedModel as TrainedModel
    from oddlight.api.demo import demo as demo
    from oddlight.api.evaluate import evaluate as evaluate
    from oddlight.extraction import feature as feature
    from oddlight.api.features import features as features
    from oddlight.io.fetch import fetch as fetch
    from oddlight.api.find import find as find
    from oddlight.model import load_model as load_model
    from oddlight.runs import open_run as open_run
    from oddlight.api.plot import plot as plot
    from oddlight.io import read as read
    from oddlight.api.review import review as review
    from oddlight.api.similar import similar as similar
    from oddlight.api.stream import stream as stream
    from oddlight.api.study import study as study
    from oddlight.api.targets import targets as targets
    from oddlight.api.train import train as train
    # isort: on
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'oddlight' has no attribute {name!r}")
        return getattr(import_module(f"oddlight.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
