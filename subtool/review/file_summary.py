"""The state of a file's review, as the directory's file list shows it."""

from pathlib import Path
from typing import NamedTuple

from subtool.errors import SubtoolError
from subtool.pipeline.settings import (
    JobOptions,
)
from subtool.review.opening import open_for_review
from subtool.review.session import ReviewSession


class FileSummary(NamedTuple):
    path: Path
    flag_count: int = 0
    cue_count: int = 0
    checked_count: int = 0
    has_unsaved_edits: bool = False
    low_confidence_count: int | None = None  # None if the words have no probabilities
    is_unreliable: bool = False
    is_checked: bool = False  # a person has checked cues, and none is left to check
    error: str = ""  # why the file could not be opened

    @property
    def sort_key(self) -> tuple[bool, int, Path]:
        """Unreadable files first, then those with the most to review, then by path."""
        return not self.error, -self.flag_count - (self.low_confidence_count or 0), self.path


def summarize_file(path: Path, options: JobOptions) -> FileSummary:
    try:
        open_document = open_for_review(path, options)
    except SubtoolError as error:
        return FileSummary(path, error=str(error).removeprefix(f"{path}: "))
    session = ReviewSession(open_document.document, open_document.preset)
    queue = session.confidence_queue
    # Without probabilities no cue is known to be right, so a person must check them all.
    unchecked_count = len(open_document.document.cues) - session.checked_count
    pending_count = queue.low_confidence_count if queue.has_probabilities else unchecked_count
    return FileSummary(
        path,
        session.flag_count,
        len(open_document.document.cues),
        session.checked_count,
        open_document.has_unsaved_edits,
        queue.low_confidence_count if queue.has_probabilities else None,
        queue.is_unreliable,
        is_checked=session.checked_count > 0 and not (session.flag_count or pending_count),
    )
