"""`oddlight plot`: light curves as figures."""

from pathlib import Path

from matplotlib.figure import Figure

from oddlight.runs import Run, open_run
from oddlight.runs.exports import Ids, checked_output
from oddlight.runs.figures.content import View
from oddlight.runs.figures.objects import run_figures
from oddlight.runs.figures.pages import SUFFIXES, is_paged, save_pages


def plot(
    run: Run | str | Path,
    ids: Ids | None = None,
    output: str | Path | None = None,
    *,
    top: int | None = None,
    fold: bool | float | None = None,
    flux: bool | None = None,
    fit: bool = True,
) -> Figure:
    """Draw one object for a paper, or several as a sheet with their reasons.

    Parameters
    ----------
    run : Run or path
        A run that was made from light curves.
    ids : str or list of str, optional
        The objects to draw. One alone gives a figure as wide as a journal's column.
    output : path, optional
        A PNG, PDF or SVG file to write. A sheet in a PDF has eight objects on a page.
    top : int, optional
        Draw this many of the candidates, after any `ids`. With neither, it is 8.
    fold : bool or float, optional
        True folds at the measured period, and a number at that many days. By default a single
        figure is not folded, and a sheet folds the objects whose period is believable.
    flux : bool, optional
        Whether to draw fluxes, not magnitudes. By default, only for forced photometry and for
        negative differences.
    fit : bool, default True
        Whether to draw the fitted outburst or Fourier series.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, or the first page of a PDF.

    Raises
    ------
    OddlightError
        If an id is not in the run, the run has no light curves, there are more than 100 objects
        (1,000 for a PDF), or `output` cannot be written.
    """
    run = open_run(run)
    path = None if output is None else checked_output(run, output, SUFFIXES)
    pages = run_figures(run, ids, top, View(fold, flux, fit), paged=is_paged(path))
    return next(pages) if path is None else save_pages(pages, path)
