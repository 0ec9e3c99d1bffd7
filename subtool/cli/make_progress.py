"""Progress for one or more files: progress bars on a terminal, periodic log lines otherwise."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from rich.progress import TaskID

from subtool.cli import console
from subtool.pipeline.events import Event, Outcome, Progress, Queued, Waiting
from subtool.printable import format_duration

LOG_INTERVAL_SECONDS = 30  # between progress lines when the bars are disabled; guess
MAX_FILE_BARS = 8
# A file's weight in the overall progress is its duration. This minimum gives some weight to
# files that need no transcription; guess.
MIN_FILE_WEIGHT_MS = 1000


class ProgressDisplay:
    """Displays the pipeline events passed to `handle_event`. Subclasses define `print_outcome`."""

    def __init__(self) -> None:
        self.start_time = time.monotonic()
        self.finished_count = self.file_count = 0
        self._bars = console.create_progress_bars()
        # Keyed by media path, by Queued for the overall bar, or by Waiting.
        self._bar_ids: dict[object, TaskID] = {}
        self._weights_ms: dict[Path, int] = {}
        self._completed_fractions: dict[Path, float] = {}
        self._activities: dict[Path, str] = {}
        self._total_weight_ms = self._finished_weight_ms = 0
        self._last_log_time = self._first_progress_time = 0.0
        self._last_wait_reason = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    def handle_event(self, event: Event) -> None:
        match event:
            case Queued(durations_ms):
                self._weights_ms = {
                    media: max(duration_ms, MIN_FILE_WEIGHT_MS)
                    for media, duration_ms in durations_ms.items()
                }
                self._total_weight_ms = sum(self._weights_ms.values())
                self.finished_count, self.file_count = 0, len(durations_ms)
            case Waiting(reason, fraction):
                if fraction is not None and not self._bars.disable:
                    self._update_bar(Waiting, reason, fraction)
                elif reason != self._last_wait_reason:
                    self._remove_bar(Waiting)
                    console.print_info(f"{reason}...")
                self._last_wait_reason = reason
            case Progress():
                self._handle_progress(event)
            case Outcome(media):
                self.finished_count += 1
                self._finished_weight_ms += self._weights_ms.pop(media, 0)
                self._completed_fractions.pop(media, None)
                self._remove_bar(media)
                self.print_outcome(event)
                self._update_overall_bar()

    def print_outcome(self, outcome: Outcome) -> None:
        raise NotImplementedError

    def _handle_progress(self, progress: Progress) -> None:
        now, media = time.monotonic(), progress.media
        if not self._first_progress_time:
            self._first_progress_time = self._last_log_time = now
        self._last_wait_reason = ""
        if media in self._weights_ms:
            previous_fraction = self._completed_fractions.get(media, 0)
            self._completed_fractions[media] = max(progress.overall, previous_fraction)
        if self._activities.get(media) != progress.activity:
            self._activities[media] = progress.activity
            self._remove_bar(media)  # a new bar resets the estimate of the remaining time
        self._update_overall_bar()
        if media in self._bar_ids or len(self._bar_ids) <= MAX_FILE_BARS:
            label = f"{progress.activity.capitalize()}: {media.name}"
            self._update_bar(media, label, progress.share)
        if self._bars.disable and now - self._last_log_time >= LOG_INTERVAL_SECONDS:
            self._last_log_time = now
            line = f"{media}: {progress.activity}, {progress.share:.0%}"
            if fraction := self._compute_overall_fraction():
                remaining_seconds = (now - self._first_progress_time) * (1 - fraction) / fraction
                remaining = format_duration(round(remaining_seconds * 1000))
                line += f"; {fraction:.0%} overall, about {remaining} remaining"
            console.print_info(line)

    def _compute_overall_fraction(self) -> float:
        """Return the completed fraction of all files, weighted by duration."""
        partial_weight_ms = sum(
            self._weights_ms[media] * fraction
            for media, fraction in self._completed_fractions.items()
        )
        return (self._finished_weight_ms + partial_weight_ms) / self._total_weight_ms

    def _update_overall_bar(self) -> None:
        if self.file_count > 1:
            label = f"{self.finished_count} of {self.file_count} files"
            self._update_bar(Queued, label, self._compute_overall_fraction())

    def _update_bar(self, key: object, label: str, fraction: float) -> None:
        if self._bars.disable:
            return
        self._bars.start()
        if key not in self._bar_ids:
            self._bar_ids[key] = self._bars.add_task("", total=1)
        description = console.sanitize_text(label)
        self._bars.update(self._bar_ids[key], description=description, completed=fraction)

    def _remove_bar(self, key: object) -> None:
        if key in self._bar_ids:
            self._bars.remove_task(self._bar_ids.pop(key))


def format_transcription_speed(outcomes: Iterable[Outcome], elapsed_seconds: float) -> str:
    """Return a sentence with the transcribed duration and speed, or "" if the duration is 0."""
    transcribed_ms = sum(
        outcome.duration
        for outcome in outcomes
        if any(not track.reused for track in outcome.subtitles)
    )
    if not transcribed_ms:
        return ""
    speed = transcribed_ms / 1000 / elapsed_seconds
    elapsed = f"{elapsed_seconds:.1f} s"
    if elapsed_seconds >= 60:
        elapsed = format_duration(round(elapsed_seconds * 1000))
    return f"Transcribed {format_duration(transcribed_ms)} in {elapsed}, {speed:.1f}x real time."
