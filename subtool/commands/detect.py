"""`detect`: the languages spoken in a file, with their fractions and spans."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from subtool.document import Document, Span
from subtool.errors import SubtoolError, UsageError
from subtool.media.probe import AudioStream, MediaInfo, probe_media, select_audio_stream
from subtool.pipeline.events import EventCallback, Progress, Queued
from subtool.pipeline.runner import FileTask, Runner
from subtool.pipeline.settings import AUTO, JobOptions, find_settings_files, load_requested_preset
from subtool.pipeline.track_inputs import transcribe_stream
from subtool.preset import Preset
from subtool.spans import intersect_spans, sum_durations


class SpokenLanguage(NamedTuple):
    language: str
    fraction: float  # of the speech
    passages: tuple[Span, ...]


class Detection(NamedTuple):
    media: Path
    audio_track: AudioStream
    duration: int  # milliseconds
    speech: int  # milliseconds
    languages: tuple[SpokenLanguage, ...]  # the main one first
    warnings: tuple[str, ...]


def detect_files(
    paths: Sequence[Path],
    options: JobOptions,
    report: EventCallback,
    on_result: Callable[[Path, Detection | SubtoolError], None],
) -> None:
    """Pass each file's result to `on_result`: unreadable files first, then the rest in order."""
    results: dict[Path, Detection | SubtoolError | None] = {}

    def publish_result(path: Path, result: Detection | SubtoolError) -> None:
        results[path] = result
        while first := next(iter(results.values()), None):
            on_result(path := next(iter(results)), first)
            del results[path]

    def detect_file(media: MediaInfo, stream: AudioStream, preset: Preset) -> FileTask[None]:
        def report_progress(fraction: float) -> None:
            report(Progress(media.path, "detecting languages", fraction, fraction))

        try:
            document, warnings = yield from transcribe_stream(
                media, stream, preset, is_detection_only=True, on_progress=report_progress
            )
        except UsageError:
            raise
        except SubtoolError as error:
            return publish_result(media.path, error)
        speech_ms, languages = sum_durations(document.speech), compute_language_fractions(document)
        publish_result(
            media.path,
            Detection(media.path, stream, document.duration, speech_ms, languages, tuple(warnings)),
        )

    tasks, durations = [], {}
    for path in dict.fromkeys(paths):
        preset = load_requested_preset(options, find_settings_files(path.parent))
        if preset.model.endswith(".en"):
            raise UsageError(
                f"model {preset.model} supports only English, so it cannot detect languages"
            )
        try:
            stream = select_audio_stream(media := probe_media(path), options.audio_track)
        except SubtoolError as error:
            on_result(path, error)
        else:
            durations[path], results[path] = media.duration_ms, None
            tasks.append(
                detect_file(media, stream, replace(preset, language=AUTO, translate=False))
            )
    report(Queued(durations))
    Runner().run_tasks(tasks, report)


def compute_language_fractions(document: Document) -> tuple[SpokenLanguage, ...]:
    """Return the languages in `document` with their fractions of the speech time, largest first."""
    spans = defaultdict(list)
    for passage in document.passages:
        spans[passage.language].append((passage.start, passage.end))
    durations = {  # a passage without detected speech counts with its full duration
        language: sum(sum_durations(intersect_spans(document.speech, s) or [s]) for s in passages)
        for language, passages in spans.items()
    }
    total = max(sum(durations.values()), 1)
    languages = (SpokenLanguage(tag, durations[tag] / total, tuple(spans[tag])) for tag in spans)
    return tuple(sorted(languages, key=lambda spoken: -spoken.fraction))
