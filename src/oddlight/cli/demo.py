"""`oddlight demo`: the main job on a simulated survey."""

from pathlib import Path

from oddlight.cli import options as shared
from oddlight.cli.summary import print_columns, print_location, print_run
from oddlight.cli.terminal import out


def command(
    output: shared.Output = Path("oddlight-demo"),
    no_report: shared.NoReport = False,
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Search a simulated survey that has anomalies planted in it."""
    from oddlight.api.demo import FAULTS, OBJECTS, PLANTED, demo

    out.print(
        f"Searching {OBJECTS:,} simulated light curves, none of them real, among which are "
        f"{PLANTED} planted anomalies and {FAULTS} data faults."
    )
    result = demo(output, report=not no_report, seed=seed, threads=threads, scheduler=scheduler)
    print_run(result.run)
    planted, faults = result.planted, result.faults
    out.print(f"Found {planted['flagged'].sum()} of the {PLANTED} planted anomalies:")
    print_columns(
        [
            (rank or "-", name, label, "flagged" if flagged else "missed")
            for rank, name, label, flagged in planted[
                "rank", "object_id", "label", "flagged"
            ].rows()
        ]
    )
    flagged = faults.filter("flagged")
    noted = (flagged["concerns"].list.len() > 0).sum()
    out.print(
        f"Of the {FAULTS} data faults, {faults['set_apart'].sum()} were ranked apart as bad data, "
        f"{noted} flagged with a note on the fault, and {flagged.height - noted} flagged without."
    )
    print_location(result.run)
