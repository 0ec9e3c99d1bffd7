"""Open the project or subtitle file that a command takes, and write outputs from it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from subtool.document import Document, Origin
from subtool.errors import SubtoolError
from subtool.formats.subtitles import find_format, read_subtitles, render_subtitles
from subtool.languages import parse_language
from subtool.pipeline.destination import Target
from subtool.pipeline.library import is_media_name
from subtool.pipeline.output_writer import (
    WriteResult,
    is_writable_project,
    render_output,
    update_project,
    write_files,
)
from subtool.pipeline.settings import JobOptions, find_settings_files
from subtool.preset import Preset, load_preset
from subtool.printable import format_count, truncate_list
from subtool.project.overwrite_policy import OutputOwner, hash_file
from subtool.project.paths import PROJECT_SUFFIX
from subtool.project.schema import OutputRecord, Project
from subtool.project.storage import read_header, read_project


@dataclass(frozen=True)
class Source:
    """An opened project or subtitle file."""

    path: Path
    document: Document
    project: Project | None = None  # set if `path` is a project

    @property
    def origin(self) -> Origin:
        return Origin("") if self.project else self.document.origin or Origin("")

    @property
    def warnings(self) -> list[str]:
        """A message for each unreadable cue, and for each assumption that the parser made."""
        lines = truncate_list([*self.origin.problems, *self.origin.notes])
        return [f"{self.path}: {line}" for line in lines]

    def raise_if_incomplete(self) -> None:
        """Raise SubtoolError if any cue was unreadable. Call it after writing the outputs."""
        if self.origin.problems:
            count = format_count(len(self.origin.problems), "cue")
            raise SubtoolError(f"{self.path}: {count} could not be read; the rest was used")


def open_source(path: Path, encoding: str | None = None) -> Source:
    if path.suffix.lower() == PROJECT_SUFFIX:
        project = read_project(path)
        return Source(path, project.document, project)
    try:
        return Source(path, read_subtitles(path, encoding))
    except SubtoolError as error:
        if is_media_name(path.name) and path.is_file():
            raise SubtoolError(f"{path}: is video or audio, not subtitles or a project") from error
        raise


def find_owning_project(path: Path) -> Path | None:
    """Return the project that wrote `path`, or None if `path` was edited or has another preset."""
    with suppress(SubtoolError, ValueError):
        project_path = path.with_suffix(PROJECT_SUFFIX)
        record = read_header(project_path).outputs.get(path.suffix)
        if record and not record.preset and hash_file(path) in record.digests:
            return project_path
    return None


def read_sibling_project(source: Source) -> Project | None:
    """Return `source.project`, or read `source.path` with the suffix .subtool; None on failure."""
    with suppress(SubtoolError):
        return source.project or read_project(source.path.with_suffix(PROJECT_SUFFIX))
    return None


def resolve_preset(source: Source, options: JobOptions, media_path: Path | None = None) -> Preset:
    """Return the preset for `source`, with `options.overrides` applied.

    A project uses its stored preset unless `options.preset` is set. In all other cases, the
    subtool.toml files above `media_path` (by default, `source.path`) also apply.
    """
    if source.project and not options.preset:
        # Projects are untrusted, so the paths in them are dropped.
        return load_preset(
            replace(source.project.preset, glossary="", model="auto"), options.overrides
        )
    paths = find_settings_files((media_path or source.path).parent)
    return load_preset(options.preset or "default", options.overrides, paths)


def get_default_formats(path: Path, source: Source, preset: Preset) -> Sequence[str]:
    """Return the format of `source` or `path` if subtool can write it, else those of `preset`."""
    format = find_format(source.origin.format or path.suffix)
    return [format] if format else preset.output.formats


def add_video_context(
    source: Source, options: JobOptions, preset: Preset, video: Path | None
) -> Document:
    """Return `source.document` with `options.language`, and a frame rate, size and shot changes.

    The last three come from `video` (slow if `preset` uses shot changes) or the sibling project.
    """
    document = source.document
    if options.language:
        document = replace(document, language=parse_language(options.language))
    if project := read_sibling_project(source):
        document = copy_video_fields(project.document, document)
    if not video:
        return document
    from subtool.media.probe import probe_media
    from subtool.media.shots import detect_shot_changes

    media = probe_media(video)
    if not media.video:
        raise SubtoolError(
            f"{video}: has no video stream to take a frame rate and shot changes from"
        )
    if preset.layout.shot_changes:
        document = replace(document, shot_changes=detect_shot_changes(media))
    return replace(document, frame_rate=media.frame_rate, video_size=media.video_size)


def copy_video_fields(source: Document, target: Document) -> Document:
    return replace(
        target,
        frame_rate=source.frame_rate,
        video_size=source.video_size,
        shot_changes=source.shot_changes,
    )


def write_targets(
    source: Source,
    targets: Sequence[Target],
    preset: Preset,
    force: bool,
    modify: Callable[[Project], Project] = lambda project: project,
) -> WriteResult:
    """Write `targets` with `preset`. For a project, also apply `modify` and record the outputs."""
    if not source.project:
        files = {
            path: render_subtitles(source.document, format, preset) for path, format in targets
        }
        return write_files(files, OutputOwner(source.path), force)
    project = modify(source.project)
    is_variant = (preset.layout, preset.style) != (project.preset.layout, project.preset.style)
    variant = replace(Preset(), layout=preset.layout, style=preset.style) if is_variant else None
    if not is_writable_project(source.path):
        files = {path: render_output(project, format, variant) for path, format in targets}
        return write_files(files, OutputOwner(source.path, project), force)
    outputs = {path: OutputRecord(format=format, preset=variant) for path, format in targets}
    _, result = update_project(source.path, lambda p: modify(p or project), outputs, force)
    return result
