"""Display choices that are remembered between sessions, one file each in the state directory."""

from collections.abc import Container
from contextlib import suppress

from subtool.errors import SubtoolError
from subtool.files import write_atomically
from subtool.project.paths import get_state_path


def read_preference(name: str, valid_values: Container[str]) -> str | None:
    """Return the stored value of `name`, or None if it is unreadable or not in `valid_values`."""
    try:
        value = (get_state_path("review") / name).read_text(encoding="utf-8")
    except OSError, UnicodeError:
        return None
    return value if value in valid_values else None


def write_preference(name: str, value: str) -> None:
    with suppress(SubtoolError):  # autosave reports an unusable state directory
        write_atomically(get_state_path("review") / name, value)
