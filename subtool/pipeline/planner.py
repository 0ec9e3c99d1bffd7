"""Decide which stages a media file needs, from project headers and without a model."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import replace

from subtool.document import Span
from subtool.errors import SubtoolError
from subtool.languages import is_same_language
from subtool.media.probe import AudioStream, MediaInfo, select_audio_stream
from subtool.pipeline.destination import Target
from subtool.pipeline.glossary import find_affected_spans
from subtool.pipeline.library import list_directory
from subtool.pipeline.settings import (
    AUTO,
    TRACK_ORDER,
    Settings,
    SettingsResolver,
    parse_spoken_language,
)
from subtool.preset.schema import Track
from subtool.project.cache_keys import (
    FileStamp,
    compute_digest,
    has_stale_outputs,
    is_same_media,
    read_stamp,
    verify_once,
)
from subtool.project.paths import PROJECT_SUFFIX, group_project_names
from subtool.project.schema import Project, StoredProject, TranscriptKey
from subtool.project.storage import read_header, read_project
from subtool.sidecar_names import build_sidecar_stem

if TYPE_CHECKING:
    from subtool.speech.script_parser import ScriptWord


class ProbedMedia(NamedTuple):
    stamp: FileStamp
    info: MediaInfo

    def with_path(self, path: Path) -> "ProbedMedia":
        return ProbedMedia(self.stamp, replace(self.info, path=path))


class Script(NamedTuple):
    """The text to time, for `align`."""

    path: Path
    digest: str
    words: Sequence["ScriptWord"]


@dataclass(frozen=True)
class JobPlan:
    """What to make for one media file. It can be pickled and run on another machine."""

    media: Path
    resolver: SettingsResolver
    output_directory: Path
    tracks: tuple[Track, ...]  # those to write
    is_multilingual: bool  # a forced track is requested, so foreign passages must be detected
    force_transcription: bool = False
    force_overwrite: bool = False
    is_mirror: bool = False  # nothing may be written beside the media
    script: Script | None = None
    probed: ProbedMedia | None = None
    has_shared_journal: bool = False  # keep the journal where another machine can resume it

    @property
    def duration_ms(self) -> int:
        return self.probed.info.duration_ms if self.probed else 0

    @property
    def required_tracks(self) -> tuple[Track, ...]:
        """The tracks to process, in dependency order. Includes "original" if "forced" needs it."""
        tracks = {*self.tracks, "original"} if "forced" in self.tracks else self.tracks
        return tuple(track for track in TRACK_ORDER if track in tracks)

    def get_project_path(self, track: Track, language: str) -> Path:
        stem = build_sidecar_stem(self.media.stem, language, track == "forced")
        return self.output_directory / (stem + PROJECT_SUFFIX)


class TrackPlan(NamedTuple):
    track: Track
    settings: Settings
    stored: StoredProject | None  # the project that the track continues
    stale_stage: Literal["transcribe", "layout"] | None  # the first one; None if all are current
    reason: str = ""
    spans: Sequence[Span] = ()  # if set, only these are transcribed, for a changed glossary

    @property
    def is_reused(self) -> bool:
        """Whether the stored transcript is kept, even if `spans` are transcribed again."""
        return self.stale_stage != "transcribe" or bool(self.spans)


def build_plan(
    media: Path,
    resolver: SettingsResolver,
    output_directory: Path,
    projects: Sequence[StoredProject],
) -> JobPlan:
    """Return the job that the options of `resolver` request, given the media's `projects`."""
    tracks = resolver.list_tracks(projects[0].header if projects else None)
    force = resolver.options.force
    return JobPlan(media, resolver, output_directory, tracks, "forced" in tracks, force, force)


def find_projects(
    media: Path, output_directory: Path, skip_unreadable: bool
) -> list[StoredProject]:
    """Return the projects of `media` in the output directory, and then those beside it."""
    paths = []
    for directory in dict.fromkeys([output_directory, media.parent]):
        names = list_directory(directory, prefix=media.stem).files
        groups = group_project_names(names, [media.stem])
        paths += [directory / name for name in groups.get(media.stem, ())]
    return read_headers(paths, skip_unreadable)


def read_headers(paths: Sequence[Path], skip_unreadable: bool = False) -> list[StoredProject]:
    """Return the projects at `paths`, newest first within each directory.

    An unreadable project may hold a user's work, so by default it raises SubtoolError.
    """
    if len(paths) > 1:
        first_directory = paths[0].parent
        paths = sorted(paths, key=lambda p: (p.parent != first_directory, -read_stamp(p).mtime))
    projects = []
    for path in paths:
        try:
            projects.append(StoredProject(path, read_header(path)))
        except SubtoolError:
            if not skip_unreadable:
                raise
    return projects


def plan_tracks(
    job: JobPlan, projects: Sequence[StoredProject], stamp: FileStamp
) -> Iterator[TrackPlan]:
    """Yield a plan for each of `job.required_tracks` unless it would be empty or a duplicate."""
    original = None
    for track in job.required_tracks:
        if not is_redundant_track(track, original):
            yield (plan := plan_track(job, track, projects, stamp))
            if track == "original" and plan.stored and plan.stale_stage != "transcribe":
                original = plan.stored.header


def plan_track(
    job: JobPlan, track: Track, projects: Sequence[StoredProject], stamp: FileStamp
) -> TrackPlan:
    """Plan `track` from the first of its `projects` with a reusable transcript, else the first."""
    plans = [
        _plan_with_project(job, track, stored, stamp)
        for stored in projects
        if _has_track(stored.header, track) and stored.header.is_from_script == bool(job.script)
    ]
    current = (plan for plan in plans if plan.is_reused)
    if plan := next(current, plans[0] if plans else None):
        return plan
    settings = job.resolver.resolve_settings(projects[0].header if projects else None)
    return TrackPlan(
        track, settings, None, "transcribe", f"no {track} track yet" if projects else "new"
    )


def _plan_with_project(
    job: JobPlan, track: Track, stored: StoredProject, stamp: FileStamp
) -> TrackPlan:
    header = stored.header
    is_copy = stored.path.parent != job.output_directory
    settings = job.resolver.resolve_settings(header, is_copy)
    plan = TrackPlan(track, settings, stored, "transcribe")
    # A transcript whose outputs met a conflict is still new when the user reruns with --force.
    is_unwritten = header.languages and not header.outputs and track in job.tracks
    if job.force_transcription and not is_unwritten:
        return plan._replace(reason="--force")
    if not is_same_media(header, job.media, stamp):
        return plan._replace(reason="the media file has changed")
    if field := _find_changed_key_field(job, header, settings):
        return plan._replace(reason=f"the {field} has changed")
    if spans := _find_glossary_spans(job, stored):
        return plan._replace(
            reason="the glossary has changed", spans=() if track == "forced" else spans
        )
    reason = (
        "the output directory has changed" if is_copy else _find_relayout_reason(job, plan, stored)
    )
    return plan._replace(stale_stage="layout" if reason else None, reason=reason)


def _find_changed_key_field(job: JobPlan, header: Project, settings: Settings) -> str | None:
    """Return the name of a field of the transcript's cache key that differs from the request."""
    key, preset = header.transcript_key, settings.preset
    if key is None or key.script_digest != (job.script.digest if job.script else ""):
        return "script"
    is_detected = key.language == AUTO and header.languages == (preset.language,)
    is_current = {
        "audio track": settings.choices.audio_track in (None, header.audio_track)
        and not _is_english_dub(job, header, settings),
        "model": preset.model in (AUTO, key.model),
        "language": key.language == preset.language or is_detected,
        "list of tracks": key.is_multilingual or key.language == AUTO or not job.is_multilingual,
        "[decoding] table": key.decoding == preset.decoding,
        "[guards] table": key.guards == preset.guards,
    }
    return next((field for field in is_current if not is_current[field]), None)


def select_job_stream(job: JobPlan, media: MediaInfo, settings: Settings) -> AudioStream:
    """Return the audio stream for a new transcript. A job that translates avoids dubs."""
    language = parse_spoken_language(settings.preset.language)
    prefer_original = "english" in job.tracks
    return select_audio_stream(media, settings.choices.audio_track, language, prefer_original)


def _is_english_dub(job: JobPlan, header: Project, settings: Settings) -> bool:
    """Return whether `header` has English speech from another stream than `job` would translate."""
    if not (job.probed and header.languages and "english" in job.tracks):
        return False
    if not _is_english_or_silent(header):
        return False
    stream = select_job_stream(job, job.probed.info, settings)
    return stream.number != header.audio_track and not is_same_language(stream.language, "en")


def diff_glossary(job: JobPlan, key: TranscriptKey | None) -> tuple[list[str], list[str]]:
    """Return the terms (added, removed) in the glossary of `job`, compared with that of `key`."""
    terms = job.resolver.glossary
    if not key or terms is None or terms == key.glossary or job.script:
        return [], []
    if key.glossary_digest == compute_digest(*terms):
        return [], []
    return sorted({*terms} - {*key.glossary}), sorted({*key.glossary} - {*terms})


def _find_glossary_spans(job: JobPlan, stored: StoredProject) -> list[Span]:
    added, removed = diff_glossary(job, stored.header.transcript_key)
    spans: list[Span] = []

    def is_unaffected() -> bool:
        spans.extend(find_affected_spans(read_project(stored.path).document, added, removed))
        return not spans

    if added or removed:
        verify_once(
            is_unaffected, key=(stored.header.content_key, read_stamp(stored.path), added, removed)
        )
    return spans


def _find_relayout_reason(job: JobPlan, plan: TrackPlan, stored: StoredProject) -> str:
    """Return why the cues or outputs of a project with a current transcript are stale, or ""."""
    header, preset = stored.header, plan.settings.preset
    is_same_preset = (header.preset.layout, header.preset.style) == (preset.layout, preset.style)
    if header.languages and not is_same_preset:
        return "the preset has changed"
    source_path = get_source_project_path(job, stored.path)
    if source_path and read_header(source_path).edit_id != header.source_edit_id:
        return f"{source_path} has been edited"
    for format in list_formats(job, plan, header):
        record = header.outputs.get(f".{format}")
        is_missing = not os.path.isfile(f"{str(stored.path).removesuffix(PROJECT_SUFFIX)}.{format}")  # noqa: PTH113
        if is_missing or not record or record.content_key != header.content_key:
            return f"the {format} file is missing or stale"
    return "an exported file is stale" if has_stale_outputs(stored) else ""


def get_source_project_path(job: JobPlan, project_path: Path) -> Path | None:
    """Return the project beside the media, if `project_path` is a copy of it in an -o directory."""
    if job.output_directory == job.media.parent:
        return None
    path = job.media.parent / project_path.name
    return path if path.is_file() and path.resolve() != project_path.resolve() else None


def _has_track(header: Project, track: Track) -> bool:
    """Return whether `header` provides `track`. An English original is also the english track."""
    if "forced" in (header.track, track) or header.track == track:
        return header.track == track
    is_monolingual = header.track == "original" and len(header.languages) == 1
    return not header.languages or (is_monolingual and _is_english_or_silent(header))


def _is_english_or_silent(header: Project) -> bool:
    return not header.languages or is_same_language(header.languages[0], "en")


def is_redundant_track(track: Track, original: Project | None) -> bool:
    """Return whether `track` would be empty or equal to `original`, judging by its languages."""
    if original is None or track == "original":
        return False
    return len(original.languages) < 2 if track == "forced" else _is_english_or_silent(original)


def is_written_track(job: JobPlan, track: Track, header: Project) -> bool:
    """Return whether `track` is requested, or is an original that serves as the english track."""
    is_substitute = (
        track == "original" and "english" in job.tracks and _is_english_or_silent(header)
    )
    return track in job.tracks or is_substitute


def list_formats(job: JobPlan, plan: TrackPlan, header: Project) -> list[str]:
    """Return the formats to write. For media without speech, only JSON is written."""
    formats = job.resolver.destination.formats or plan.settings.preset.output.formats
    is_written = is_written_track(job, plan.track, header)
    return [name for name in formats if is_written and (header.languages or name == "json")]


def list_targets(job: JobPlan, project_path: Path, formats: Sequence[str]) -> list[Target]:
    destination = job.resolver.destination._replace(formats=(), directory=None)
    return destination.list_targets(project_path.with_suffix(""), formats)
