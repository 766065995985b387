"""What `find`, `demo`, `train` and `features` print when they end."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from oddlight.cli.terminal import out

if TYPE_CHECKING:
    import polars as pl

    from oddlight.runs import Run

TOP = 5
_REASONS_SHOWN = 5


def printable(text: object) -> str:
    """Users' text on one line, without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def print_columns(rows: list[tuple[object, ...]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        out.print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def print_losses(dropped: Mapping[str, int], skipped: "Mapping[str, int] | pl.DataFrame") -> None:
    """Count the rows and the objects that were left out, by reason."""
    if not isinstance(skipped, Mapping):
        skipped = dict(skipped["reason"].value_counts(sort=True).rows())
    for verb, noun, counts in (("Dropped", "row", dropped), ("Skipped", "object", skipped)):
        reasons = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        if rest := reasons[_REASONS_SHOWN:]:
            reasons[_REASONS_SHOWN:] = [("other reasons", sum(count for _, count in rest))]
        for reason, count in reasons:
            out.print(f"{verb} {count:,} {noun}{'s' * (count != 1)}: {printable(reason)}")


def print_run(run: "Run") -> None:
    """The counts, and the top of the list with the first reason for each."""
    import polars as pl

    counts, threshold = run.info["counts"], run.info["options"]["threshold"]
    print_losses(run.info["dropped"], run.info["skipped_by_reason"])
    chance = threshold * (counts["scored"] - counts["out_of_scope"])
    out.print(
        f"Scored {counts['scored']:,} object{'s' * (counts['scored'] != 1)} and flagged "
        f"{counts['flagged']:,} at p < {threshold:g}; chance alone would flag about {chance:,.0f}."
    )
    if faulty := counts["set_apart"] - counts["out_of_scope"]:
        out.print(f"Ranked apart for suspected data problems: {faulty:,}.")
    if counts["out_of_scope"]:
        out.print(f"Ranked apart as outside the model's scope: {counts['out_of_scope']:,}.")
    if "match_name" in run.scores.columns:
        out.print(f"Matched with known objects: {run.scores['match_name'].count():,}.")
    if "unlike_type" in run.scores.columns and (unlike := run.scores["unlike_type"].count()):
        out.print(f"Behaving unlike their known types: {unlike:,}.")

    top = run.candidates.head(TOP)
    if top.is_empty() and run.info["cuts"]:
        out.print(f"No candidate passes the cuts {printable(', '.join(run.info['cuts']))}.")
        return
    explained = run.explanations.join(top, "object_id", "semi", maintain_order="left")
    why = dict(explained.select("object_id", pl.coalesce("headline", "sentence")).reverse().rows())
    if top.is_empty():  # every object is set apart: say why
        top = run.scores.head(TOP)
        why = dict(zip(top["object_id"], top["concerns"].list.first(), strict=True))
    out.print()
    print_columns(
        [
            ("rank", "object", "p-value", "class", "why"),
            *(
                (rank, name, f"{p_value:.2g}", label or "", why.get(name) or "")
                for rank, name, p_value, label in top[
                    "rank", "object_id", "p_value", "class"
                ].rows()
            ),
        ]
    )
    out.print()


def print_location(run: "Run") -> None:
    has_report = run.report_path.exists()
    out.print(f"Report: {run.report_path}" if has_report else f"Results: {run.folder}")
