"""`oddlight evaluate`: the leave-one-class-out test."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from oddlight.cli import options
from oddlight.cli.terminal import exit_if_unread, out

Labels = Annotated[Path, Option(help="The objects' classes: an id column and 'label'.")]
Detectors = Annotated[
    list[str] | None,
    Option(help=f"One of {options.DETECTORS}; repeat it. By default, ours and the paper's six."),
]
Folds = Annotated[int, Option(min=2, max=20, help="Fits for each removed class.")]


def command(
    inputs: options.Inputs,
    labels: Labels,
    output: options.Output,
    detector: Detectors = None,
    feature_set: options.FeatureSet = "default",
    catalog: options.Catalog = None,
    columns: options.Columns = None,
    folds: Folds = 5,
    no_report: options.NoReport = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Test how well detectors find a class that they were not trained on."""
    from oddlight.jobs.evaluate import evaluate

    chosen: dict[str, Any] = {"detectors": detector} if detector else {}
    result = evaluate(
        inputs,
        output,
        labels=labels,
        feature_set=feature_set or "default",
        catalog=catalog,
        columns=options.column_names(columns),
        folds=folds,
        report=not no_report,
        seed=seed,
        threads=threads,
        **chosen,
    )
    for (branch,), rows in result.summary.group_by("branch", maintain_order=True):
        out.print(f"Mean AUROC over held-out classes ({branch}):")
        for name, _, mean, spread in rows.sort("auroc", descending=True).iter_rows():
            out.print(f"  {name:<10} {mean:.3f} ± {spread:.3f}")
    if result.skipped.height:
        out.print(f"{result.skipped.height:,} object(s) took no part; skipped.csv says why.")
    out.print(f"Results: {result.report_path or output}")
    exit_if_unread(result.unread)
