"""The run folder: writing it part by part, reading it, and its verdicts."""

from oddlight.runs.cuts import Cuts
from oddlight.runs.reader import Run, open_run
from oddlight.runs.verdicts import VERDICTS, Verdicts
from oddlight.runs.writer import RunWriter

__all__ = ["VERDICTS", "Cuts", "Run", "RunWriter", "Verdicts", "open_run"]
