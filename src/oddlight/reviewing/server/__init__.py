"""The review server: the report's front end, live."""

from oddlight.reviewing.server.app import create_app
from oddlight.reviewing.server.serving import serve

__all__ = ["create_app", "serve"]
