"""File locks between processes and machines. The system releases those of a killed process."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from subtool.errors import ConflictError
from subtool.files import translate_os_errors


@contextmanager
def hold_lock(path: Path, busy_message: str | None = None) -> Iterator[None]:
    """Hold the lock file `path`. If busy, wait, or raise ConflictError if `busy_message` is set."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, blocking=busy_message is None, thread_local=False)
    with translate_os_errors(path.parent, "write"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise ConflictError(busy_message) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows deletes it on release instead
            path.unlink()
        lock.release()


def lock_for_writing(path: Path) -> AbstractContextManager[None]:
    """Serialize read-modify-write sequences in the directory of `path`. Not reentrant."""
    return hold_lock(path.resolve().parent / ".subtool-write.lock")
