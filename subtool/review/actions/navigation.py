"""Commands that move the cursor: by rows or pages, or to a flag, a search match or a time."""

from collections.abc import Callable

from subtool.captions.edits import find_replace
from subtool.document import Cue
from subtool.errors import SubtoolError
from subtool.printable import format_count
from subtool.review.screens.dialogs import FormDialog, FormField
from subtool.review.screens.editor import EditorScreen


def move_cursor_by_rows(screen: EditorScreen, row_count: int, select: bool = False) -> None:
    """Move the cursor down by `row_count` rows. With `select`, extend the selection to there."""
    move = screen.extend_selection if select else screen.go_to_row
    move(screen.session.cursor + row_count)


def move_cursor_by_pages(screen: EditorScreen, page_count: int, select: bool = False) -> None:
    move_cursor_by_rows(
        screen, page_count * screen.cue_list.count_page_rows(1 if page_count > 0 else -1), select
    )


def go_to_next_row(
    screen: EditorScreen, predicate: Callable[[int], bool], direction: int, not_found_message: str
) -> None:
    """Select the nearest row in `direction` whose index satisfies `predicate`, wrapping around."""
    row_index = screen.session.find_next_row(predicate, direction)
    if row_index is None:
        raise SubtoolError(not_found_message)
    if row_index == screen.session.cursor:
        screen.show_message("This is the only one")
    elif (row_index - screen.session.cursor) * direction < 0:
        screen.show_message(f"Wrapped around to the {'start' if direction > 0 else 'end'}")
    screen.go_to_row(row_index)


def go_to_flag(screen: EditorScreen, direction: int) -> None:
    message = "No flags are left"
    if count := screen.session.confidence_queue.low_confidence_count:
        confidence_key = screen.keymap.get_key_label("next_confidence")
        cue_count = format_count(count, "low-confidence cue")
        message += f"; {confidence_key} goes to the {cue_count} that you have not checked"
    go_to_next_row(screen, screen.session.is_row_flagged, direction, message)


def go_to_speech_without_cue(screen: EditorScreen) -> None:
    session = screen.session

    def is_span_without_cue(row_index: int) -> bool:
        return not isinstance(session.rows[row_index], Cue) and session.is_row_flagged(row_index)

    screen.media.ensure_speech_spans(
        lambda: go_to_next_row(screen, is_span_without_cue, 1, "All speech has a cue")
    )


def open_find_dialog(screen: EditorScreen) -> None:
    def start_search(query: str) -> None:
        screen.search_query = query
        go_to_match(screen, 1)

    dialog = FormDialog("Find", [FormField("Text", screen.search_query)], str)
    screen.show_dialog(dialog, start_search)


def go_to_match(screen: EditorScreen, direction: int) -> None:
    """Select the next (`direction` 1) or previous (-1) search match; prompt if no query is set."""
    session, query = screen.session, screen.search_query
    if not query:
        open_find_dialog(screen)
        return
    pattern = find_replace.compile_query(query)
    cue_indices = find_replace.find_matching_cues(session.document, pattern)
    match_rows = [session.get_row_index(cue_index) for cue_index in cue_indices]
    go_to_next_row(screen, set(match_rows).__contains__, direction, f"No cue has '{query}'")
    match_number, match_count = match_rows.index(session.cursor) + 1, len(match_rows)
    screen.show_message(f"'{query}': matching cue {match_number} of {match_count}")


def open_go_to_dialog(screen: EditorScreen) -> None:
    session = screen.session

    def parse_cue_number_or_time(text: str) -> tuple[int, int | None]:
        """Return (row index, None) for a cue number, or (row index, time in ms) for a timecode."""
        if (digits := text.strip().lstrip("#")).isdecimal():
            return session.get_row_index(int(digits[:9]) - 1), None
        time_ms = session.time_format.parse_time(text)
        return session.find_row_at_time(time_ms), time_ms

    field = FormField("Position", placeholder="a time (12:30, 90s, 00:12:30:05) or a cue number")
    dialog = FormDialog("Go to", [field], parse_cue_number_or_time)
    screen.show_dialog(dialog, lambda target: screen.go_to_row(*target))
