"""Reviewing a run: verdicts, the order that they teach, and the server."""
