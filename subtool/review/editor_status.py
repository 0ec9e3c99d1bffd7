"""The text of the editor's title bar and footer."""

from typing import Any

from textual.content import Content

from subtool.captions.confidence import describe_low_confidence_count, format_percentage
from subtool.document import Cue
from subtool.printable import format_count
from subtool.review.keymap import InputMode, Keymap
from subtool.review.session import ReviewSession
from subtool.review.widgets.bars import KeyHint

MIN_CHECKED_COUNT_CELLS = 100  # the width from which the count fits beside the progress; a guess
MIN_FILE_NAME_CELLS = 26  # kept for the start of the file's name and "not saved"; a guess

# Footer labels by command name, for typing mode and for each row type. The most useful come first,
# because a narrow terminal drops the last ones.
# fmt: off
FOOTER_LABELS = {
    "cue": {
        "edit": "edit", "play": "play", "next_confidence": "lowest",
        "check_and_next": "ok", "next_flag": "flag", "check": "check", "save": "save",
        "quit": "quit", "next_misspelling": "spelling", "edit_times": "times", "split": "split",
        "merge": "merge", "undo": "undo", "snap_speech": "snap", "italics": "italics",
    },
    "typing": {
        "commit": "next", "done": "done", "new_line": "new line", "split": "split", "play": "play",
        "italics": "italics", "loop": "loop", "commit_and_edit": "edit next",
        "hear_start": "play start", "hear_end": "play end", "speaker_change": "speaker",
        "rebreak": "rebreak",
    },
    "range": {
        "italics": "italics", "top": "top", "shift": "shift", "merge": "merge", "delete": "delete",
        "check": "check", "back": "deselect", "undo": "undo",
    },
    "uncued": {
        "play": "play", "edit": "add a cue", "listen_again": "transcribe",
        "check": "leave empty", "next_flag": "flag", "save": "save", "quit": "quit",
    },
    "removed": {
        "play": "play", "restore": "restore", "check": "leave out", "next_flag": "flag",
        "listen_again": "transcribe", "save": "save", "quit": "quit",
    },
}
# fmt: on


def list_footer_hints(
    session: ReviewSession, keymap: Keymap[Any], mode: InputMode, has_file_list: bool
) -> list[KeyHint]:
    """Return the footer's hints. The palette and help come last, where they are always shown."""
    labels = {"back": "files"} if has_file_list else {}
    labels |= _get_footer_labels(session, mode == "typing")
    labels |= {"palette": "more"} if mode == "list" else {}
    hints = []
    for name, label in (labels | {"help": "help"}).items():
        if keys := keymap.get_key_labels(name, mode):
            hints.append((name, min(keys, key=len) if name == "palette" else keys[0], label))
    return hints


def _get_footer_labels(session: ReviewSession, is_typing: bool) -> dict[str, str]:
    """Return the footer's labels by command name, for the input mode and the selected row."""
    row = session.current_row
    if session.has_range:
        return FOOTER_LABELS["range"]
    if not isinstance(row, Cue):
        return FOOTER_LABELS["removed" if row and row.removal else "uncued"]
    if is_typing:
        return FOOTER_LABELS["typing"]
    omitted = {"check"}
    if not session.confidence_queue.has_probabilities:
        omitted = {"next_confidence", "check_and_next"}
    return {name: label for name, label in FOOTER_LABELS["cue"].items() if name not in omitted}


def format_progress(session: ReviewSession, width: int) -> Content:
    """Return the review's counts, for a title bar of `width` cells."""
    queue, cue_count = session.confidence_queue, len(session.document.cues)
    if session.has_range:
        return Content.styled(f"{session.selected_cue_count:,} of {cue_count:,} selected", "bold")
    flags = format_count(session.flag_count, "flag")
    flags_color = "$text-success" if not queue.low_confidence_count else ""
    parts = [Content.styled(flags, "$text-warning" if session.flag_count else flags_color)]
    if not queue.has_probabilities or width >= MIN_CHECKED_COUNT_CELLS:
        parts.append(Content(f"{session.checked_count} checked"))
    if queue.has_probabilities:
        color = "$text-warning" if queue.low_confidence_count else "$text-success"
        parts.append(
            Content.styled(describe_low_confidence_count(queue.low_confidence_count), color)
        )
        parts.append(Content(f"{format_percentage(queue.reviewed_fraction)} of errors checked"))
    counts = Content("  ").join(parts)
    position = f"  {min(session.nearest_cue_index + 1, cue_count)}/{cue_count}"
    has_room = counts.cell_length + len(position) <= width - MIN_FILE_NAME_CELLS
    return counts + position * has_room
