"""The progress events and results that the pipeline reports to its caller."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from subtool.document import Document
from subtool.errors import ConflictError, SubtoolError
from subtool.project.storage import read_project

Status = Literal["made", "no speech", "skipped", "failed"]


@dataclass(frozen=True)
class Subtitles:
    """One track of one media file, as it was written."""

    track: str  # original, english or forced
    language: str  # of the text
    spoken_language: str
    model: str
    audio_track: str
    reused: bool  # the project's transcript was used, so no model ran
    cues: int
    flags: dict[str, int]  # counts by kind
    broken_rules: int
    project: Path
    files: tuple[Path, ...]
    # The unchecked cues and spans that review flags, rule violations included, by kind.
    open_flags: dict[str, int] = field(default_factory=dict)
    low_confidence_cues: int | None = None  # None if the words have no probabilities
    expected_error_rate: float | None = None  # errors per word of the transcript
    is_unreliable: bool = False

    @property
    def open_flag_count(self) -> int:
        return sum(self.open_flags.values())

    @property
    def problem_count(self) -> int:
        return self.open_flag_count + (self.low_confidence_cues or 0)

    @property
    def document(self) -> Document:
        """The transcript and cues, read from the project."""
        return read_project(self.project).document


@dataclass(frozen=True)
class Outcome:
    """The result for one media file."""

    media: Path
    subtitles: tuple[Subtitles, ...] = ()
    duration: int = 0  # milliseconds
    warnings: tuple[str, ...] = ()
    error: SubtoolError | None = None
    videos: tuple[Path, ...] = ()  # copies with the subtitles muxed or burned in

    @property
    def files(self) -> tuple[Path, ...]:
        return (*(file for track in self.subtitles for file in track.files), *self.videos)

    @property
    def status(self) -> Status:
        if self.error:
            return "skipped" if isinstance(self.error, ConflictError) else "failed"
        if not self.subtitles:
            return "skipped"
        return "made" if any(track.cues for track in self.subtitles) else "no speech"

    @property
    def problem_count(self) -> int:
        return sum(track.problem_count for track in self.subtitles)


@dataclass(frozen=True)
class Waiting:
    """Work that blocks every file, such as loading a model."""

    reason: str
    share: float | None = None  # the completed fraction, if it is known


@dataclass(frozen=True)
class Queued:
    """The files of a run that is starting, with their durations in milliseconds."""

    durations: dict[Path, int]


@dataclass(frozen=True)
class Progress:
    media: Path
    activity: str
    share: float  # the completed fraction of this activity
    overall: float  # the completed fraction of all the transcription that the file needs


Event = Queued | Waiting | Progress | Outcome
EventCallback = Callable[[Event], None]


def ignore_event(event: Event) -> None:
    pass


def to_file_error(media: Path, error: Exception) -> SubtoolError:
    """Return any exception as a SubtoolError that names a file, so the other files can proceed."""
    if isinstance(error, SubtoolError):
        return error
    if isinstance(error, OSError) and error.strerror:
        file_error = SubtoolError(f"{error.filename or media}: {error.strerror}")
    else:
        file_error = SubtoolError(f"{media}: unexpected {type(error).__name__}: {error}")
    file_error.__cause__ = error
    return file_error
