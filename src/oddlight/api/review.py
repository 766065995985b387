"""`review`: give verdicts on a run from Python."""

from collections.abc import Iterable
from pathlib import Path

from oddlight.reviewing.session import Review
from oddlight.runs import Run, open_run


def review(
    run: Run | str | Path, *, who: str | None = None, where: str | Iterable[str] | None = None
) -> Review:
    """Review a run from Python, as `oddlight review` does in the browser.

    Parameters
    ----------
    run : Run or path
        What `find` returned, or its folder.
    who : str, optional
        The name saved with each verdict; your login name by default.
    where : str or list of str, optional
        Cuts on the candidates, such as "0.2 < period < 1"; the run's own by default.

    Returns
    -------
    Review

    Raises
    ------
    OddlightError
        If `run` is not a run folder.

    Examples
    --------
    >>> import oddlight
    >>> from oddlight.simulate import simulate
    >>> session = review(oddlight.find(simulate(60).curves, report=False), who="ana")
    >>> session.judge(session.next(), "outlier", note="double peak")
    >>> session.verdicts["verdict", "note", "who"].rows()
    [('outlier', 'double peak', 'ana')]
    """
    return Review(open_run(run), who=who, where=where)
