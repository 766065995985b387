"""`oddlight study`: which populations are flagged, and why."""

from pathlib import Path
from typing import Annotated

from typer import Option

from oddlight.cli import options
from oddlight.cli.summary import print_columns, print_losses
from oddlight.cli.terminal import exit_if_unread, out

Labels = Annotated[Path, Option(help="An id column and 'label'; an object may have several rows.")]
Groups = Annotated[list[str] | None, Option(help="A label to examine closely; repeat it.")]
Features = Annotated[list[str] | None, Option(help="Use only this feature; repeat it.")]
Exclude = Annotated[list[str] | None, Option(help="Leave out this feature; repeat it.")]
FeatureInfo = Annotated[
    Path | None, Option(help="A table of 'feature' with its 'unit', 'category' or 'description'.")
]
Curves = Annotated[
    list[str] | None, Option(help="Light curves to plot, when the input is a feature table.")
]
MinPoints = Annotated[int, Option(min=0, help="Leave out light curves with fewer points.")]
Figures = Annotated[str, Option(metavar="FORMAT", help="Save the figures as png, pdf or svg.")]


def command(
    inputs: options.Inputs,
    labels: Labels,
    output: options.Output,
    group: Groups = None,
    feature_set: options.FeatureSet = None,
    detector: options.Detector = "agn-ae",
    catalog: options.Catalog = None,
    feature: Features = None,
    exclude: Exclude = None,
    feature_info: FeatureInfo = None,
    curves: Curves = None,
    columns: options.Columns = None,
    min_points: MinPoints = 27,
    threshold: options.Threshold = 0.05,
    figures: Figures = "png",
    no_report: options.NoReport = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Learn from the unlabelled objects, and study which labels are flagged and why.

    Light curves are measured with the agn set, unless --set names another.
    """
    from oddlight.api.study import study

    result = study(
        inputs,
        output,
        labels=labels,
        groups=group or (),
        feature_set=feature_set,
        detector=detector or "agn-ae",
        catalog=catalog,
        features=feature or (),
        exclude=exclude or (),
        feature_info=feature_info,
        curves=curves or None,
        columns=options.column_names(columns),
        min_points=min_points,
        threshold=threshold,
        figure_format=figures,
        report=not no_report,
        seed=seed,
        threads=threads,
    )
    print_losses({}, result.skipped)
    rates = [
        (label, f"{total:,}", f"{flagged:,}", "" if share is None else f"{share:.1%}")
        for label, total, flagged, share in result.flag_rates.iter_rows()
    ]
    print_columns([("label", "total", "flagged", "fraction"), *rates])
    out.print(f"Results: {result.report_path or output}")
    exit_if_unread(result.unread)
