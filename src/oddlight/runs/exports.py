"""What the verbs that draw on a finished run share: which objects, and where to write."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from oddlight.curves import among
from oddlight.errors import OddlightError
from oddlight.outputs import RUN_FILES, paths_among, refuse_inputs
from oddlight.runs.reader import Run

Ids = str | int | Iterable[str | int]


def id_list(ids: Ids | None) -> list[str]:
    """One id or several, as text and without repeats."""
    if ids is None:
        return []
    several = isinstance(ids, Iterable) and not isinstance(ids, str)
    return list(dict.fromkeys(map(str, ids if several else [ids])))  # type: ignore[arg-type]


def skip_reason(run: Run, object_id: str) -> str | None:
    """Why the run did not score an object that it read."""
    reasons = run.skipped.filter(object_id=object_id)["reason"]
    return reasons[0] if len(reasons) else None


def chosen_rows(run: Run, ids: Ids | None, top: int | None) -> pl.DataFrame:
    """The scores of the objects named, in that order, and then of the `top` candidates.

    With neither, they are all the candidates. A skipped object has nulls.
    """
    names = id_list(ids)
    if top is not None and top < 1:
        raise OddlightError(f"--top must be at least 1, not {top}")
    if top is not None or not names:
        leading = run.candidates if run.candidates.height or run.info["cuts"] else run.scores
        names = id_list([*names, *leading["object_id"][:top]])
        if not names:
            raise OddlightError(f"{run.folder}: the run has no candidates")
    scores = run.scores.filter(among(names))
    for name in sorted(set(names).difference(scores["object_id"])):
        if skip_reason(run, name) is None:
            raise OddlightError(f"{run.folder}: the run has no object {name!r}")
    return pl.DataFrame({"object_id": names}).join(
        scores, "object_id", "left", maintain_order="left"
    )


def checked_output(run: Run, output: str | Path, suffixes: Iterable[str], *reads: Any) -> Path:
    """Refuse a name of the wrong kind, or one that the run, its inputs or `reads` have."""
    path, suffixes = Path(output).expanduser(), tuple(suffixes)
    if path.is_dir():
        raise OddlightError(f"{path}: it is a folder; name a file")
    if suffixes and path.suffix.lower() not in suffixes:
        raise OddlightError(f"{path}: the name must end in one of {', '.join(suffixes)}")
    if path.exists():
        options = run.info.get("options", {})
        given = [options.get(name) for name in ("labels", "catalog", "probabilities", "known")]
        inputs = paths_among(run.info.get("inputs"), *given, *reads)
        own = [*(run.folder / name for name in RUN_FILES), *run.store.root.rglob("*")]
        refuse_inputs([path], [*own, *inputs])
    return path
