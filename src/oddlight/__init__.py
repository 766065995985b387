"""Find, rank and explain unusual astronomical light curves.

Scores run in one direction everywhere: higher is stranger.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `oddlight --help` loads no numerical library.
_HOMES = {
    "LightCurves": "curves",
    "OddlightError": "errors",
    "demo": "api.demo",
    "evaluate": "api.evaluate",
    "features": "api.features",
    "fetch": "io.fetch",
    "find": "api.find",
    "load_model": "model",
    "open_run": "runs",
    "read": "io",
    "review": "reviewing.session",
    "stream": "api.stream",
    "study": "api.study",
    "train": "api.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddlight' has no attribute {name!r}")
    return getattr(import_module(f"oddlight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
