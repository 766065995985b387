"""The files in `web/`, and filling in the templates among them."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from oddlight import __version__

WEB = Path(__file__).with_name("web")


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(WEB), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template(template).render(inline=inline, version=__version__, **values)


def inline(name: str) -> Markup:
    """One of our own style sheets or scripts, to be placed in the page as it is."""
    return Markup((WEB / name).read_text(encoding="utf-8"))
