"""The one exception that users are meant to see."""


class OddlightError(Exception):
    """Input or options that cannot be used. The message is one line: the file, and the cause."""
