"""User-facing errors. The CLI prints each as one line, without a traceback."""


class SubtoolError(Exception):
    """Processing a file failed. The message names the file and the cause."""

    exit_code = 1


class UsageError(SubtoolError):
    """An argument or setting is invalid, such as an unknown language, model, preset or key."""

    exit_code = 2


class ConflictError(SubtoolError):
    """Writing would replace a user's file, or another run holds the lock."""
