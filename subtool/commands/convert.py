"""`export`, `reflow` and `check`: the commands that need a document and no model."""

from collections.abc import Sequence
from dataclasses import replace as replace_fields
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from subtool.captions.checks import Violation, check_document
from subtool.commands import sources
from subtool.commands.sources import Source
from subtool.document import Document
from subtool.errors import SubtoolError, UsageError
from subtool.formats.writer_base import get_text_cues, has_origin_format
from subtool.pipeline.destination import parse_destination
from subtool.pipeline.settings import JobOptions, merge_choices, parse_overrides
from subtool.preset import load_preset
from subtool.project.overwrite_policy import OutputOwner, back_up_file, check_outputs
from subtool.project.paths import find_project_media
from subtool.project.schema import Project


class CommandResult(NamedTuple):
    source: Source
    warnings: list[str]
    paths: list[Path]
    document: Document
    violations: Sequence[Violation] = ()
    lacks_shot_changes: bool = False  # the preset uses them, but there was no video


def export_file(path: Path, options: JobOptions) -> CommandResult:
    """Convert the cues of `path`, or of its project if it is a project's unmodified output."""
    source = sources.open_source(sources.find_owning_project(path) or path, options.encoding)
    preset = sources.resolve_preset(source, options)
    destination = parse_destination(options.output, options.formats)
    targets = destination.list_targets(path.with_suffix(""), preset.output.formats)
    is_unspecified = not (options.formats or options.output or options.force)
    if is_unspecified and [target.path for target in targets] == [path]:
        raise UsageError(f"{path}: specify an output format or path, such as -f vtt,ttml")
    document, warnings = source.document, source.warnings
    textless_count = len(document.cues) - len(get_text_cues(document))
    if textless_count and not all(has_origin_format(document, t.format) for t in targets):
        warnings.append(
            f"{path}: cues without text, such as drawings, are omitted: {textless_count}"
        )
    if source.project:
        preset = replace(preset, layout=source.project.preset.layout)
    result = sources.write_targets(source, targets, preset, options.force)
    return CommandResult(source, warnings + result.warnings, result.paths, document)


def reflow_file(path: Path, options: JobOptions, unlock: bool = False) -> CommandResult:
    """Lay out the cues of `path` again. Without -o, also update its project's cues and preset."""
    from subtool.captions.layout import lay_out_cues  # imports numpy

    source = sources.open_source(sources.find_owning_project(path) or path, options.encoding)
    preset, warnings = sources.resolve_preset(source, options), source.warnings
    formats = sources.get_default_formats(path, source, preset)
    targets = parse_destination(options.output, options.formats).list_targets(
        path.with_suffix(""), formats
    )
    check_outputs(
        [t.path for t in targets], OutputOwner(source.path, source.project), options.force
    )
    video, project = options.video, sources.read_sibling_project(source)
    if not video and project and project.document.frame_rate and preset.layout.shot_changes:
        needs_detection = project.document.shot_changes is None
        video = find_project_media(source.path, project) if needs_detection else None
    context = sources.add_video_context(source, options, preset, video)
    lay_out = partial(
        lay_out_cues,
        preset=preset,
        preserve="none" if unlock else "manual",
        is_from_script=bool(source.project and source.project.is_from_script),
    )
    try:
        document = lay_out(context)
    except SubtoolError as error:
        raise SubtoolError(f"{path}: {error}") from error

    def apply_layout(current: Project) -> Project:
        """Return `current`, which review may have changed, with the new layout unless -o is set."""
        edited = replace(
            sources.copy_video_fields(context, current.document), language=context.language
        )
        if options.output:
            return replace(current, document=edited)
        named_preset = load_preset(options.preset) if options.preset else None
        overrides = parse_overrides(
            [o for o in options.overrides if o.lstrip().startswith(("layout", "style", "output"))]
        )
        return replace(
            current,
            document=document if edited == context else lay_out(edited),
            preset=replace(
                current.preset, layout=preset.layout, style=preset.style, output=preset.output
            ),
            choices=merge_choices(current.choices, named_preset, overrides),
        )

    paths = []
    if document.cues:
        if unlock and source.project and any(cue.is_layout_locked for cue in context.cues):
            if options.output:
                raise UsageError(
                    f"{path}: --unlock changes the project, so it cannot be used with -o"
                )
            warnings.append(back_up_file(source.path))
        result = sources.write_targets(
            replace_fields(source, document=document), targets, preset, options.force, apply_layout
        )
        warnings, paths = warnings + result.warnings, result.paths
    lacks_shot_changes = preset.layout.shot_changes and document.shot_changes is None
    return CommandResult(
        source, warnings, paths, document, check_document(document, preset), lacks_shot_changes
    )


def check_file(path: Path, options: JobOptions, fps: Fraction | None = None) -> CommandResult:
    """Check the cues of `path`. `fps` overrides the frame rate of its video or project."""
    source = sources.open_source(path, options.encoding)
    preset = sources.resolve_preset(source, options)
    document = sources.add_video_context(source, options, preset, options.video)
    if fps:
        document = replace(document, frame_rate=fps.as_integer_ratio())
    lacks_shot_changes = preset.layout.shot_changes and document.shot_changes is None
    return CommandResult(
        source, source.warnings, [], document, check_document(document, preset), lacks_shot_changes
    )
