"""Write projects and outputs under the overwrite policy. Every command writes through here."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from subtool.errors import SubtoolError
from subtool.files import replace_atomically, write_atomically
from subtool.formats.subtitles import find_format, render_subtitles
from subtool.preset import Preset
from subtool.project.cache_keys import compute_content_key
from subtool.project.locks import lock_for_writing
from subtool.project.overwrite_policy import (
    OutputOwner,
    back_up_file,
    check_outputs,
    hash_bytes,
    hash_file,
    is_recorded_locally,
    is_replaceable,
    record_output,
)
from subtool.project.paths import find_output_paths, to_output_name
from subtool.project.schema import OutputRecord, Project
from subtool.project.storage import read_project, write_project

# The outputs to write from a project, each with the format and preset of its record.
type OutputRequests = Mapping[Path, OutputRecord]


@dataclass
class WriteResult:
    paths: list[Path] = field(default_factory=list)  # the requested outputs, then updated ones
    stale_paths: list[Path] = field(default_factory=list)  # outputs that could not be updated
    backup_messages: list[str] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        remedy = "it lacks the project's latest cues; write it again, or delete it"
        return [*self.backup_messages, *(f"{path} is stale: {remedy}" for path in self.stale_paths)]


def write_files(files: Mapping[Path, str], owner: OutputOwner, force: bool) -> WriteResult:
    """Write `files` (text by path) without updating a project. If any conflicts, write none."""
    contents = {path: text.encode() for path, text in files.items()}
    with lock_for_writing(next(iter(files))):
        changed = _select_changed_files(contents)
        result = WriteResult(list(files), [], _prepare_overwrites(changed, owner, force))
        for path, data in changed.items():
            _write_recorded_file(path, data, owner.path)
    return result


@contextmanager
def write_video(path: Path, media_path: Path, force: bool) -> Iterator[Path]:
    """Yield a temporary path for ffmpeg to write, which replaces `path` on success."""
    with replace_atomically(path) as temporary_path:
        yield temporary_path
        check_outputs([path], OutputOwner(media_path), force)  # encoding may have taken hours
        record_output(temporary_path, path, media_path)


def update_project(
    path: Path,
    modify: Callable[[Project | None], Project],
    outputs: OutputRequests | None = None,
    force: bool = False,
    expected: Project | None = None,  # the project as last read or written, to save decoding it
) -> tuple[Project, WriteResult]:
    """Lock, read, `modify` and write a project, so that no concurrent change is lost.

    `modify` receives None if there is no project. Unless `outputs` is None, those files are written
    and every other recorded output is brought up to date. After a conflict nothing is written.
    """
    with lock_for_writing(path):
        result, current = WriteResult(), None
        try:
            current = read_project(path, expected) if path.exists() else None
        except SubtoolError:
            if not force:
                raise
            result.backup_messages.append(back_up_file(path))
        project = modify(current)
        project = replace(project, content_key=compute_content_key(project))
        if outputs is not None:
            project = _write_outputs(path, project, outputs, force, result)
        if project != current or result.paths:
            write_project(path, project)
        return project, result


def add_untracked_outputs(
    project_path: Path, paths: Sequence[Path], is_current: bool = True
) -> None:
    """Record `paths` in the project as outputs that are reported when stale, but never updated."""

    def add_records(project: Project | None) -> Project:
        if project is None:
            raise SubtoolError(f"{project_path}: no such file")
        record = OutputRecord(content_key=compute_content_key(project) if is_current else "")
        records = {to_output_name(project_path, path): record for path in paths}
        return replace(project, outputs=project.outputs | records)

    if is_writable_project(project_path):
        update_project(project_path, add_records)


def is_writable_project(path: Path) -> bool:
    return os.access(path.resolve().parent, os.W_OK)


def render_output(project: Project, format: str, preset: Preset | None) -> str:
    """Return the project's cues in `format`, laid out again if `preset` has other layout rules."""
    document, preset = project.document, preset or project.preset
    if preset.layout != project.preset.layout:
        from subtool.captions.layout import lay_out_cues  # imports numpy

        document = lay_out_cues(document, preset, "manual", project.is_from_script)
    return render_subtitles(document, format, preset)


def _write_outputs(
    path: Path, project: Project, requested: OutputRequests, force: bool, result: WriteResult
) -> Project:
    """Write the requested and stale outputs, and return the project with their new records."""
    records, owner = dict(project.outputs), OutputOwner(path, project)
    planned = {file: (to_output_name(path, file), record) for file, record in requested.items()}
    requested_files = {file.resolve() for file in requested}
    for name, record in project.outputs.items():
        is_stale = record.content_key != project.content_key
        for file in find_output_paths(path, name) if is_stale else ():
            if file.resolve() in requested_files:
                continue
            if _is_updatable(file, record, owner):
                planned[file] = name, record
            else:
                result.stale_paths.append(file)
                records[name] = replace(record, format="")
    contents = {
        file: render_output(project, record.format, record.preset).encode()
        for file, (_, record) in planned.items()
    }
    changed = _select_changed_files(contents)
    old_digests = {file: hash_file(file) for file in changed if is_replaceable(file, owner)}
    result.backup_messages += _prepare_overwrites(changed, owner, force)
    pending_records = dict(records)
    for file, (name, record) in planned.items():
        digest = hash_bytes(contents[file])
        records[name] = replace(record, digests=(digest,), content_key=project.content_key)
        pending_digests = tuple(filter(None, (digest, old_digests.get(file))))
        pending_records[name] = replace(record, digests=pending_digests, content_key="")
    if changed:  # after a kill, the project must recognize both the old and the new files
        write_project(path, replace(project, outputs=pending_records))
    for file, data in changed.items():
        if _is_beside_project(file, path):
            write_atomically(file, data)
        else:
            _write_recorded_file(file, data, path)
    result.paths += [file for file in planned if file in requested or file in changed]
    return replace(project, outputs=records)


def _is_updatable(file: Path, record: OutputRecord, owner: OutputOwner) -> bool:
    """Return whether the stale output `file` may be rewritten although it was not requested.

    Projects are untrusted, so a file outside the project's directory must be `is_recorded_locally`.
    """
    is_trusted = _is_beside_project(file, owner.path) or is_recorded_locally(file, owner.path)
    is_writable = os.access(file.resolve().parent, os.W_OK)
    has_format = find_format(file.suffix) == record.format
    return has_format and is_trusted and is_writable and is_replaceable(file, owner)


def _is_beside_project(file: Path, project_path: Path) -> bool:
    """Return whether `file` is within the project's directory, or is a same-name symlink in it."""
    directory = project_path.resolve().parent
    is_same_name_link = file.parent.resolve() == directory and file.resolve().name == file.name
    return is_same_name_link or file.resolve().is_relative_to(directory)


def _select_changed_files(contents: Mapping[Path, bytes]) -> dict[Path, bytes]:
    return {path: data for path, data in contents.items() if hash_file(path) != hash_bytes(data)}


def _prepare_overwrites(paths: Mapping[Path, bytes], owner: OutputOwner, force: bool) -> list[str]:
    """Check that `paths` may be written, back up those that need `force`, and return messages."""
    check_outputs(paths, owner, force)
    return [back_up_file(path) for path in paths if not is_replaceable(path, owner)]


def _write_recorded_file(path: Path, data: bytes, input_path: Path) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)
        record_output(temporary_path, path, input_path)
