"""The error that users are meant to read."""


class MoleRankerError(Exception):
    """A fault in the user's input or set-up. The message is one sentence that names the cause."""
