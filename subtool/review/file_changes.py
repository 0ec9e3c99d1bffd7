"""Record the bytes of a file before and after a write, so that the write can be reverted."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from subtool.errors import ConflictError
from subtool.files import read_bytes, translate_os_errors, write_atomically
from subtool.project.locks import lock_for_writing
from subtool.project.storage import MAX_PROJECT_BYTES


class FileChange(NamedTuple):
    """The content of `path` before and after a write. None means that it did not exist."""

    path: Path
    old_data: bytes | None
    new_data: bytes | None


def read_optional_bytes(path: Path) -> bytes | None:
    return read_bytes(path, MAX_PROJECT_BYTES) if path.exists() else None


def revert_changes(changes: Sequence[FileChange]) -> None:
    """Restore each file's old content. If any has changed since, raise ConflictError instead."""
    with lock_for_writing(changes[0].path):
        for path, _, new_data in changes:
            if read_optional_bytes(path) != new_data:
                raise ConflictError(f"{path}: has changed since")
        for path, old_data, _ in reversed(changes):
            if old_data is not None:
                write_atomically(path, old_data)
            else:
                with translate_os_errors(path, "delete"):
                    path.unlink(missing_ok=True)
