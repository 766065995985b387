"""The `oddlight` program: its commands, and how it ends on an error."""

import atexit
import gc
import logging
import os
import sys
from importlib import import_module

import typer
from rich.progress import Progress

from oddlight import __version__, progress
from oddlight.cli.terminal import err, out
from oddlight.errors import OddlightError

COMMANDS = (
    "demo", "find", "train", "features", "convert", "evaluate", "study", "review", "similar",
    "plot", "targets", "fetch", "stream",
)  # fmt: skip
_ALLOCATIONS_BETWEEN_COLLECTIONS = 500_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in COMMANDS:
    app.command(_name)(import_module(f"oddlight.cli.{_name}").command)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Find, rank and explain unusual astronomical light curves."""
    if version:
        out.print(f"oddlight {__version__}")
        raise typer.Exit


class _ToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(record.getMessage())


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("oddlight")
    log.setLevel(logging.INFO)
    log.handlers = [_ToTerminal()]
    bars = Progress(console=err, transient=True, redirect_stdout=False)
    progress.display.set(bars if err.is_terminal else None)
    try:
        app(arguments, prog_name="oddlight")
    except (OddlightError, OSError) as error:
        err.print(f"oddlight: {error}")
        sys.exit(1)


def program() -> None:
    """`main`, in a process of its own, whose settings are ours to tune."""
    # Importing the libraries makes a million objects, which every collection would walk again.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # OpenBLAS's idle threads would spin on the cores that the kernels need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    main()
