"""`oddlight fetch`: light curves from ALeRCE's public API."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from oddlight.cli.convert import summarise
from oddlight.cli.options import Output
from oddlight.cli.terminal import INPUT_MISSED, err, out

ZtfApi = Annotated[
    str | None, Option(envvar="ODDLIGHT_ZTF_API", help="Another address for ALeRCE's ZTF API.")
]


def command(
    ids: Annotated[list[str], Argument(help="ZTF names, Rubin ids, or files that list them.")],
    output: Output,
    ztf_api: ZtfApi = None,
    rubin_api: Annotated[
        str | None, Option(envvar="ODDLIGHT_RUBIN_API", help="Another address for the Rubin API.")
    ] = None,
    timeout: Annotated[float, Option(help="Seconds allowed for one reply.")] = 60,
    retries: Annotated[int, Option(help="Further tries after a failure that may pass.")] = 4,
    concurrency: Annotated[int, Option(help="Requests in flight at once, up to 16.")] = 4,
) -> None:
    """Download light curves by id from ALeRCE. Run it again to resume."""
    from oddlight.io import check_output, write_table
    from oddlight.io.fetch import fetch
    from oddlight.io.tables import read_ids
    from oddlight.outputs import refuse_inputs

    replies = check_output(output).with_name(f".{output.name}.replies")
    refuse_inputs([output], filter(Path.is_file, map(Path, ids)))
    names = [name for each in ids for name in (read_ids(each) if Path(each).is_file() else [each])]
    curves = fetch(
        names,
        cache=replies,
        ztf_api=ztf_api,
        rubin_api=rubin_api,
        timeout=timeout,
        retries=retries,
        concurrency=concurrency,
    )
    write_table(curves.to_table(), output)
    summarise(curves)
    out.print(f"Wrote {output}")
    for name, cause in list(curves.unread.items())[:20]:
        err.print(f"not fetched: {name}: {cause}")
    if curves.unread:
        err.print(f"{len(curves.unread)} object(s) are not complete; run it again to resume.")
    else:
        shutil.rmtree(replies)
    if curves.unread or curves.skipped.height:
        raise Exit(INPUT_MISSED)
