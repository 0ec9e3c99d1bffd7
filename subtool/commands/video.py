"""`mux` and `burn`: write a copy of the video with subtitle tracks or burned-in subtitles."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from subtool.captions.grammar import resolve_language
from subtool.captions.text_metrics import measure_width
from subtool.captions.words import interpolate_word_times
from subtool.commands.sources import (
    Source,
    find_owning_project,
    read_sibling_project,
    resolve_preset,
)
from subtool.document import Cue, Document
from subtool.errors import SubtoolError, UsageError
from subtool.formats.subtitles import parse_subtitles, render_subtitles
from subtool.formats.writer_base import get_text_cues, has_origin_format
from subtool.italics import replace_text
from subtool.languages import UNKNOWN_LANGUAGE, get_language_name
from subtool.media.burn import MissingFontError, burn_subtitles, require_video_stream
from subtool.media.containers import MATROSKA, WEBM, Container, get_container, get_default_suffix
from subtool.media.mux import SubtitleInput, classify_streams, mux_subtitles
from subtool.media.probe import MAX_DURATION_MS, MediaInfo
from subtool.media.process import ProgressCallback, ignore_progress
from subtool.pipeline.destination import is_directory_argument
from subtool.pipeline.output_writer import add_untracked_outputs, write_video
from subtool.pipeline.settings import JobOptions
from subtool.preset import Layout, Preset
from subtool.project.overwrite_policy import OutputOwner, check_outputs
from subtool.project.storage import read_header
from subtool.sidecar_names import parse_sidecar_name
from subtool.text_segmentation import UNSPACED_SCRIPTS

MAX_START_DIFFERENCE_MS = 10  # the resolution of ASS times
# For each qualifier in a sidecar's name: ffmpeg's disposition, and a word for the track's title.
DISPOSITIONS = {
    "forced": ("forced", "Forced"),
    "foreign": ("forced", "Forced"),
    "sdh": ("hearing_impaired", "SDH"),
    "cc": ("hearing_impaired", "SDH"),
    "default": ("default", ""),
}


def plan_mux(media: MediaInfo, output: Path | None, force: bool) -> Path:
    """Return the path that `mux_video` would write. Raise if it or its container is unusable."""
    path = _resolve_video_path(media, output, "subtitled", force)
    classify_streams(media, get_container(path))
    return path


def plan_burn(media: MediaInfo, output: Path | None, force: bool) -> Path:
    """Return the path that `burn_video` would write. Raise if unwritable or there is no video."""
    path = _resolve_video_path(media, output, "burned", force)
    require_video_stream(media, get_container(path))
    return path


def mux_video(
    media: MediaInfo,
    sources: Sequence[Source],
    options: JobOptions,
    on_progress: ProgressCallback = ignore_progress,
) -> tuple[Path, list[str]]:
    """Write a copy of `media` with a track for each source. Return its path and the warnings."""
    path = _resolve_video_path(media, options.output, "subtitled", options.force)
    container, warnings, tracks = get_container(path), [], []
    for source in sources:
        warnings += _list_source_warnings(source, media)
        tracks.append(track := _build_track(source, media, container))
        if source.document.language == UNKNOWN_LANGUAGE:
            is_unknown = track.language == UNKNOWN_LANGUAGE
            stem = parse_sidecar_name(source.path.stem).stem
            example = f"{stem}.{'de' if is_unknown else track.language}{source.path.suffix}"
            result = (
                "left untagged" if is_unknown else f"tagged as {get_language_name(track.language)}"
            )
            warnings.append(f"{source.path}: {result}; to set its language, name it like {example}")
    with write_video(path, media.path, options.force) as temporary_path:
        omitted = mux_subtitles(media, tracks, temporary_path, container, on_progress)
    _record_video(path, sources)
    return path, warnings + [
        f"{media.path}: {container.name} cannot hold its {name} stream" for name in omitted
    ]


def burn_video(
    media: MediaInfo,
    sources: Sequence[Source],
    options: JobOptions,
    on_progress: ProgressCallback = ignore_progress,
) -> tuple[Path, list[str]]:
    """Render one source into a copy of `media`. Return the copy's path and the warnings."""
    [source], path = sources, plan_burn(media, options.output, options.force)
    warnings = _list_source_warnings(source, media)
    document, preset = (
        replace(source.document, language=resolve_language(source.document)),
        Preset(),
    )
    if options.preset or options.overrides or not has_origin_format(document, "ass"):
        preset = resolve_preset(source, options, media.path)
        document = _restyle_document(document, preset, source)
    script = render_subtitles(document, "ass", preset, media.video_size)
    if not media.duration_ms:  # as in a browser's recording; the font check needs a duration
        media = replace(
            media, duration_ms=min(max(cue.end for cue in document.cues), MAX_DURATION_MS)
        )
    try:
        with write_video(path, media.path, options.force) as temporary_path:
            burn_subtitles(media, script, temporary_path, get_container(path), on_progress)
    except MissingFontError as error:
        raise SubtoolError(f"{source.path}: {error}") from error
    _record_video(path, sources)
    return path, warnings


def _resolve_video_path(media: MediaInfo, output: Path | None, label: str, force: bool) -> Path:
    """Return a writable path, or raise: `output` if it names a file, else like Film.{label}.mkv."""
    path = output or media.path.parent
    if is_directory_argument(path):
        path /= f"{media.path.stem}.{label}{get_default_suffix(media)}"
    get_container(path)
    if path.exists() and path.samefile(media.path):
        raise UsageError(f"{path}: is the source, which is never changed; give -o another name")
    check_outputs([path], OutputOwner(media.path), force)
    return path


def _record_video(path: Path, sources: Sequence[Source]) -> None:
    """Record the video `path` as an output of each project that is, or wrote, one of `sources`."""
    for source in sources:
        if source.project:
            add_untracked_outputs(source.path, [path])
        elif project_path := find_owning_project(source.path):
            header = read_header(project_path)
            is_current = header.outputs[source.path.suffix].content_key == header.content_key
            add_untracked_outputs(project_path, [path], is_current)


def _list_source_warnings(source: Source, media: MediaInfo) -> list[str]:
    """Return the warnings for these subtitles on this video. Raise if no cue would be shown."""
    starts = [cue.start for cue in get_text_cues(source.document)]
    if not starts:
        raise SubtoolError(f"{source.path}: has no cues")
    late_count = sum(start >= media.duration_ms for start in starts) if media.duration_ms else 0
    if late_count == len(starts):
        raise SubtoolError(f"{source.path}: starts after {media.path.name} ends; try subtool sync")
    warning = f"{source.path}: cues that start after {media.path.name} ends: {late_count}"
    return source.warnings + [warning] * bool(late_count)


def _build_track(source: Source, media: MediaInfo, container: Container) -> SubtitleInput:
    language = resolve_language(source.document)
    qualifiers = parse_sidecar_name(source.path.stem).qualifiers
    dispositions = dict(DISPOSITIONS[name] for name in qualifiers if name in DISPOSITIONS)
    name = "" if language == UNKNOWN_LANGUAGE else get_language_name(language)
    title = " ".join(filter(None, [name, *dispositions.values()]))
    preset = source.project.preset if source.project else Preset()
    is_styled = has_origin_format(source.document, "ass") or preset.output.formats[0] == "ass"
    # Only Matroska can hold styles.
    format = "vtt" if container is WEBM else "ass" if is_styled and container is MATROSKA else "srt"
    text = render_subtitles(
        replace(source.document, language=language), format, preset, media.video_size
    )
    return SubtitleInput(text, format, language, title, tuple(dispositions))


def _restyle_document(document: Document, preset: Preset, source: Source) -> Document:
    """Return `document` without its own styles, and with word times if `preset` highlights."""
    if has_origin_format(document, "ass"):  # SRT keeps only its italics and bold
        plain = parse_subtitles(render_subtitles(document, "srt", preset))
        document = replace(plain, language=document.language)
    rules = preset.layout.resolve_for_language(document.language)
    cues = [_wrap_unspaced_lines(cue, document.language, rules) for cue in document.cues]
    if preset.style.highlight:
        project, cues_by_text = read_sibling_project(source), dict[str, list[Cue]]()
        for cue in project.document.cues if project else ():
            cues_by_text.setdefault(cue.text, []).append(cue)
        cues = [_add_word_times(cue, cues_by_text.get(cue.text, [])) for cue in cues]
    return replace(document, cues=tuple(cues))


def _wrap_unspaced_lines(cue: Cue, language: str, rules: Layout) -> Cue:
    """Wrap overlong lines in unspaced text such as Chinese, because libass wraps only at spaces."""
    from subtool.captions.lines import break_lines  # imports numpy

    lines = []
    for line in cue.text.split("\n"):
        line_count = math.ceil(measure_width(line, language) / rules.line_length)
        if line_count > 1 and re.search(f"[{UNSPACED_SCRIPTS}]", line):
            line = break_lines(line, language, replace(rules, max_lines=line_count))
        lines.append(line)
    return replace_text(cue, "\n".join(lines))


def _add_word_times(cue: Cue, project_cues: list[Cue]) -> Cue:
    """Return `cue` with word times, copied from a matching project cue or else interpolated."""
    matches = (c.words for c in project_cues if abs(c.start - cue.start) <= MAX_START_DIFFERENCE_MS)
    words = cue.words or next(matches, ()) or interpolate_word_times(cue.text, (cue.start, cue.end))
    return replace(cue, words=tuple(words))
