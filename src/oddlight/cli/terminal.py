"""What the commands print. Users' text is never read as markup."""

from collections.abc import Mapping

import typer
from rich.console import Console

INPUT_MISSED = 3

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def exit_if_unread(unread: Mapping[str, str]) -> None:
    """End with a status of its own when the job finished without some of its input."""
    for name, cause in list(unread.items())[:20]:
        err.print(f"not read: {name}: {cause}")
    if unread:
        err.print(f"{len(unread)} input file(s) could not be read; the result lacks them.")
        raise typer.Exit(INPUT_MISSED)
