"""`sync`: retime existing subtitles to the speech."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from subtool.captions.sync.fit import SyncFit, count_out_of_range_cues, find_sync_fit, retime_cues
from subtool.commands.sources import Source, find_owning_project
from subtool.document import Cue, Document
from subtool.errors import SubtoolError
from subtool.files import read_text
from subtool.formats.subtitles import find_format, parse_subtitles, render_subtitles
from subtool.formats.timestamps import format_time
from subtool.media.probe import MediaInfo, probe_media, select_audio_stream
from subtool.media.process import ProgressCallback, ignore_progress
from subtool.pipeline.destination import parse_destination
from subtool.pipeline.events import Event, Waiting
from subtool.pipeline.output_writer import add_untracked_outputs, write_files
from subtool.pipeline.planner import find_projects
from subtool.pipeline.runner import Runner
from subtool.pipeline.settings import (
    JobOptions,
    find_settings_files,
    load_requested_preset,
    parse_spoken_language,
)
from subtool.pipeline.track_inputs import transcribe_stream
from subtool.preset import Preset
from subtool.printable import format_duration
from subtool.project.cache_keys import is_same_media, read_stamp
from subtool.project.overwrite_policy import OutputOwner, check_outputs
from subtool.project.storage import read_header, read_project
from subtool.sidecar_names import parse_sidecar_name

DEFAULT_MODEL = "base"  # a few correct words in each cue suffice
MAX_CUE_COUNT = 100_000

_TTML_PARAGRAPH = re.compile(r"<(?:\w+:)?p\s[^<>]*?(?=/?>)")
_TTML_TIME = re.compile(r"""\s+(?:begin|end|dur)\s*=\s*(?:"[^"]*"|'[^']*')""")
_TTML_ENCODING = re.compile(r"""\A(\s*<\?xml[^>]*encoding=["'])[^"']*""")
_TTML_TIMECODE = re.compile(r"""timeBase\s*=\s*["']smpte""")


class SyncResult(NamedTuple):
    files: list[Path]  # empty if nothing changed and no output was named
    changes: list[str]
    warnings: list[str]


def sync_file(
    media_path: Path,
    source: Source,
    options: JobOptions,
    on_progress: ProgressCallback = ignore_progress,
) -> SyncResult:
    """Write `source` with new times, by default to Film.synced.en.srt."""
    cues, stem = source.document.cues, parse_sidecar_name(source.path.stem).stem
    if not 0 < len(cues) <= MAX_CUE_COUNT:
        raise SubtoolError(
            f"{source.path}: has {len(cues):,} cues; sync takes 1 to {MAX_CUE_COUNT:,}"
        )
    media = probe_media(media_path)
    # The language and qualifiers stay last, where players look for them.
    base_path = source.path.with_name(f"{stem}.synced{source.path.stem.removeprefix(stem)}")
    formats = [find_format(source.origin.format) or "srt"]
    [(path, format)] = parse_destination(options.output).list_targets(base_path, formats)
    # A project's unmodified sidecar may be retimed in place, because the project has its cues.
    project_path = find_owning_project(source.path) if path == source.path else None
    owner = OutputOwner(source.path, read_header(project_path) if project_path else None)
    check_outputs([path], owner, options.force)
    transcript, description, warnings = _load_transcript(media, options, on_progress)
    if not transcript.speech and not transcript.words:
        raise SubtoolError(f"{media.path}: has no speech to time subtitles by")
    if not (fit := find_sync_fit(cues, transcript)):
        raise SubtoolError(
            f"{source.path}: does not match the speech in {media.path.name}, so nothing was "
            "written; is it for another film?"
        )
    if unplaced_count := count_out_of_range_cues(cues, fit, transcript.duration):
        warnings.append(
            f"{source.path}: cues that overlap others or fall outside the recording, as those of "
            f"a scene that was cut do: {unplaced_count}"
        )
    paths = []
    if options.output or not fit.is_identity:
        document, text = replace(source.document, cues=retime_cues(cues, fit)), None
        is_ttml_rewrite = format == source.origin.format == "ttml"
        if is_ttml_rewrite and not (
            text := _replace_ttml_times(read_text(source.path, options.encoding), document.cues)
        ):
            warnings.append(
                f"{source.path}: has nested times or timecodes, "
                "so its styles and regions were not kept"
            )
        text = text or render_subtitles(
            document, format, source.project.preset if source.project else Preset()
        )
        result = write_files({path: text}, owner, options.force)
        paths, warnings = result.paths, warnings + result.warnings
        if source.project:
            add_untracked_outputs(source.path, paths)
    evidence = "the words" if fit.is_text_match else "the pattern of speech"
    changes = [f"Matched by {evidence}, {description}.", *_describe_changes(fit, cues)]
    return SyncResult(paths, changes, source.warnings + warnings)


def _load_transcript(
    media: MediaInfo, options: JobOptions, on_progress: ProgressCallback
) -> tuple[Document, str, list[str]]:
    """Return (transcript, origin description, warnings). Without --model, prefer a stored one."""
    preset = load_requested_preset(options, find_settings_files(media.path.parent))
    preset = replace(
        preset, model=preset.model if options.model else DEFAULT_MODEL, translate=False
    )
    stream = select_audio_stream(media, options.audio_track, parse_spoken_language(preset.language))
    directory = media.path.parent
    projects = [] if options.model else find_projects(media.path, directory, skip_unreadable=True)
    # The original's word times are more exact than a translation's.
    for track in ("original", "english"):
        for path, header in projects:
            is_match = (header.track, header.audio_track) == (track, stream.number)
            if is_match and is_same_media(header, media.path, read_stamp(media.path)):
                return read_project(path).document, f"using the transcript in {path.name}", []

    def report_download(event: Event) -> None:
        if isinstance(event, Waiting) and event.share is not None:
            on_progress(event.share)

    task = transcribe_stream(media, stream, preset, on_progress=on_progress)
    [(transcript, warnings)] = Runner().run_tasks([task], report_download)
    description = f"transcribed by {preset.model} from audio track {stream}"
    return transcript, description, [f"{media.path}: {warning}" for warning in warnings]


def _replace_ttml_times(text: str, cues: Sequence[Cue]) -> str | None:
    """Return TTML `text` with its paragraph times replaced by those of `cues`, keeping all styles.

    Return None if `text` has SMPTE times, or if the result does not parse back to `cues`.
    """
    if _TTML_TIMECODE.search(text) or len(_TTML_PARAGRAPH.findall(text)) != len(cues):
        return None
    ordered = sorted(cues, key=lambda cue: cue.markup.line if cue.markup else 0)
    times = (f' begin="{format_time(c.start)}" end="{format_time(c.end)}"' for c in ordered)
    text = _TTML_PARAGRAPH.sub(lambda tag: _TTML_TIME.sub("", tag[0]) + next(times), text)
    text = _TTML_ENCODING.sub(r"\1UTF-8", text)
    actual, expected = (
        sorted((c.start, c.end, c.text) for c in each)
        for each in (parse_subtitles(text).cues, cues)
    )
    return text if actual == expected else None


def _describe_changes(fit: SyncFit, cues: Sequence[Cue]) -> Iterator[str]:
    if fit.is_identity:
        yield "Already in sync: nothing moved."
        return
    if fit.frame_rates:
        yield "Frame rate: timed for {} fps, but the film runs at {}.".format(*fit.frame_rates)
    yield f"Offset: {_format_offset(fit.segments[0][1])}."
    for (_, previous_offset), (index, offset) in pairwise(fit.segments):
        time = format_duration(max(round(cues[index].start * fit.speed_factor) + offset, 0))
        shift = _format_offset(offset - previous_offset)
        yield f"Break before cue {index + 1}, at {time}: {shift} from there on."


def _format_offset(offset_ms: int) -> str:
    direction = "later" if offset_ms > 0 else "earlier"
    return f"{abs(offset_ms) / 1000:.2f} s {direction}" if offset_ms else "none"
