"""Commands that set italics and placement, and add signs."""

from subtool.captions.edits import insertion, styling
from subtool.review.screens.editor import EditorScreen

NEW_SIGN_DURATION_MS = 3000  # for a sign added at the playhead; a guess


def toggle_italics(screen: EditorScreen) -> None:
    """Toggle italics on the selected cues or, while typing, on the selected text or one word."""
    session, document = screen.session, screen.session.document
    if screen.typing_offset is None:
        screen.apply_range_edit("italics", styling.toggle_italics(document, session.cue_range))
    elif not screen.is_typed_cue_deleted:
        start, end = sorted((screen.typing_anchor, screen.typing_offset))
        edited = styling.toggle_text_italics(document, session.cue_index, (start, end))
        screen.apply_edit("italics", edited)
        screen.resume_typing(keep_selection=True)


def toggle_top(screen: EditorScreen) -> None:
    session = screen.session
    screen.apply_range_edit("placement", styling.toggle_top(session.document, session.cue_range))


def insert_sign(screen: EditorScreen) -> None:
    """Add a sign that lasts as long as the selected rows, or at the playhead if that is in use."""
    session, time_ms = screen.session, screen.player.position_ms
    span = time_ms, time_ms + NEW_SIGN_DURATION_MS
    if session.rows and not (screen.playback.is_playhead_set or screen.player.is_playing):
        rows = [session.rows[index] for index in session.selected_rows]
        span = rows[0].start, max(row.end for row in rows)
    screen.apply_edit("add a sign", *insertion.insert_sign(session.document, span, session.rules))
    screen.start_typing(is_new_cue=True)
