"""The one front end: with its data inside as a report, or without for the review server."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from oddlight.errors import OddlightError
from oddlight.files import replacing
from oddlight.outputs import is_our_page
from oddlight.report.contents import report_contents
from oddlight.report.templates import render
from oddlight.runs import Run, open_run

MAX_BYTES = 14_500_000
_PLOTLY = "<!-- plotly -->"


def render_page(run: Run, data: dict[str, Any] | None = None) -> bytes:
    """The page's HTML. Without `data` it asks the review server for everything."""
    name, simulated = run.folder.resolve().name, run.info.get("simulated")
    before, after = render("app.html", name=name, simulated=simulated).split(_PLOTLY)
    # Found without importing the package, and kept as bytes: both save time on a small report.
    plotly = Path(str(find_spec("plotly").origin)).with_name("package_data") / "plotly.min.js"  # type: ignore[union-attr]
    scripts = [b"<script>", plotly.read_bytes(), b"</script>"]
    if data:
        scripts += [b'\n<script id="data" type="application/json">', _json(data), b"</script>"]
    return b"".join([before.encode(errors="replace"), *scripts, after.encode(errors="replace")])


def write_report(run: Run | str | Path) -> Path:
    """Write a run's `report.html`: one file that works offline, under 15 MB for any run.

    Parameters
    ----------
    run : Run or path
        What `find` returned, or its folder.

    Returns
    -------
    Path
        The report.

    Raises
    ------
    OddlightError
        If the folder has a `report.html` that oddlight did not write.
    """
    run = open_run(run)
    if run.report_path.exists() and not is_our_page(run.report_path):
        raise OddlightError(
            f"{run.report_path}: would be overwritten, and oddlight did not write it; move it"
        )
    share = 1.0
    while share > 0.01:
        page = render_page(run, report_contents(run, share))
        if len(page) <= MAX_BYTES:
            with replacing(run.report_path) as scratch:
                scratch.write_bytes(page)
            return run.report_path
        fixed = len(render_page(run))
        share *= min(0.8, 0.85 * (MAX_BYTES - fixed) / (len(page) - fixed))
    raise OddlightError(f"{run.report_path}: the run's ids or labels are too long for a report")


def _json(data: dict[str, Any]) -> bytes:
    """JSON that is safe inside a script element. Polars writes the tables, which are most of it."""

    def encode(value: Any) -> str:
        if isinstance(value, pl.DataFrame):
            return value.write_json()
        return json.dumps(value, separators=(",", ":"), allow_nan=False)

    members = ",".join(f'"{name}":{encode(value)}' for name, value in data.items())
    return f"{{{members}}}".replace("<", "\\u003c").encode()
