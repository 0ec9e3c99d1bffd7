"""A file is replaced only if it is unmodified since subtool wrote it from the same input.

A project records the digests of its outputs, so the record moves with the directory. Every other
record is an empty file in the user's state directory. Both are stored before the output appears.
"""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from subtool.errors import ConflictError, SubtoolError
from subtool.files import MAX_TEXT_BYTES, translate_os_errors
from subtool.project.cache_keys import compute_digest
from subtool.project.paths import PROJECT_SUFFIX, get_state_path, to_relative_path
from subtool.project.schema import Project
from subtool.project.storage import read_header


class OutputOwner(NamedTuple):
    """The input that outputs are generated from: a project, a subtitle file or a media file."""

    path: Path
    project: Project | None = None


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def hash_file(path: Path) -> str:
    """Return the digest of a subtitle file, or of the start of a video; "" if it is unreadable."""
    with suppress(OSError):
        if path.is_file():  # opening a pipe would block
            with path.open("rb") as file:
                return hash_bytes(file.read(min(os.fstat(file.fileno()).st_size, MAX_TEXT_BYTES)))
    return ""


def is_recorded_in(path: Path, project: Project) -> bool:
    """Return whether the digest of the file `path` matches any output record of `project`."""
    digest = hash_file(path)
    return any(digest in record.digests for record in project.outputs.values())


def is_replaceable(path: Path, owner: OutputOwner) -> bool:
    """Return whether `path` is missing, or is an unmodified output of `owner`."""
    if not os.path.exists(path) or (owner.project and is_recorded_in(path, owner.project)):  # noqa: PTH110
        return True
    return is_recorded_locally(path, owner.path)


def is_recorded_locally(path: Path, input_path: Path) -> bool:
    """Return whether this user's state directory records `path` as an output of `input_path`."""
    return _get_record_path(path, path, input_path).exists()


def check_outputs(paths: Iterable[Path], owner: OutputOwner, force: bool) -> None:
    """Raise if one of `paths` is unwritable or, unless `force`, is not replaceable by `owner`."""
    for path in paths:
        with translate_os_errors(path, "write"):
            with suppress(FileNotFoundError, NotADirectoryError):
                path.stat()  # raises for a name that is too long, which `exists` hides
            if path.exists() and not path.is_file():
                kind = "a directory" if path.is_dir() else "not a regular file"
                raise SubtoolError(f"{path}: is {kind}, so it cannot be written")
            if not force and not is_replaceable(path, owner):
                raise ConflictError(
                    f"{path}: already exists, and is not an unmodified output of {owner.path.name}"
                    f"{_describe_other_owner(path)};"
                    " use --force to back it up and replace it, or -o to write elsewhere"
                )
            directory = next(parent for parent in path.absolute().parents if parent.exists())
        with translate_os_errors(path.absolute().parent, "write there"):
            tempfile.TemporaryFile(dir=directory, prefix=".subtool-").close()


def _describe_other_owner(path: Path) -> str:
    """Return a clause that names the project beside `path` if it wrote the file, or else ""."""
    project_path = path.with_suffix(PROJECT_SUFFIX)
    with suppress(SubtoolError):
        if project_path.is_file() and is_recorded_in(path, read_header(project_path)):
            return f" but of {project_path.name}, whose text may differ"
    return ""


def record_output(temporary_path: Path, path: Path, input_path: Path) -> None:
    """Record `path` as an output of `input_path`, while its bytes are still at `temporary_path`."""
    if path.resolve() != input_path.resolve():  # a file rewritten in place remains the user's
        with suppress(OSError):  # without the record, the next run asks for --force
            record_path = _get_record_path(temporary_path, path, input_path)
            record_path.parent.mkdir(parents=True, exist_ok=True)
            record_path.touch()


def back_up_file(path: Path) -> str:
    """Copy `path` to the state directory, and return a message that says where."""
    directory = get_state_path("backups")
    with translate_os_errors(directory, f"back up {path.name} here"):
        directory.mkdir(parents=True, exist_ok=True)
        subdirectory = tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M%S-"), dir=directory)
        backup_path = shutil.copyfile(path, Path(subdirectory, path.name))
    return f"the previous {path.name} is backed up as {backup_path}"


def _get_record_path(content_path: Path, path: Path, input_path: Path) -> Path:
    """Return the path of the marker file that records `path` as an output of `input_path`.

    `content_path` holds the output's bytes. Moving output and input together keeps the same marker.
    """
    status = content_path.stat()
    content = hash_file(content_path), status.st_size, status.st_mtime_ns
    names = path.name, to_relative_path(input_path.resolve(), path.parent)
    return get_state_path("written") / compute_digest(content, names)
