"""The review server: the report's front end, live."""

from oddlight.server.app import create_app
from oddlight.server.serving import serve

__all__ = ["create_app", "serve"]
