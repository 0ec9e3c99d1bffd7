"""Commands that edit cue text; split, merge, insert, delete and annotate cues; and undo."""

from subtool.captions.edits import cues, dialogue, find_replace, insertion, text
from subtool.captions.edits.review_items import ReviewItem
from subtool.document import Cue
from subtool.errors import SubtoolError
from subtool.printable import format_count
from subtool.review.open_subtitle_file import OpenSubtitleFile
from subtool.review.screens.dialogs import FormDialog, FormField
from subtool.review.screens.editor import EditorScreen
from subtool.review.screens.replace import ReplaceDialog, ReplaceRequest
from subtool.review.session import ReviewSession
from subtool.signs import find_neighbor_index

NEW_CUE_SPEECH_MS = 1500  # the speech duration assumed for a cue inserted at the playhead; a guess


def edit_row(screen: EditorScreen) -> None:
    """Edit the selected cue. On a non-cue row, restore a removed hallucination or insert a cue."""
    row = screen.session.current_row
    if isinstance(row, Cue):
        screen.start_typing()
    elif row and row.removal:
        restore_removal(screen)
    else:
        insert_cue(screen)


def commit_text(screen: EditorScreen, edit_next: bool = False) -> None:
    """Select the next row after typing, or start typing in the next cue if `edit_next` is set.

    `EditorScreen.run_command` has already applied the typed text.
    """
    session = screen.session
    if not screen.is_typed_cue_deleted:
        next_row = session.get_row_index(session.cue_index + 1) if edit_next else session.cursor + 1
        screen.go_to_row(next_row)
    if edit_next and isinstance(session.current_row, Cue):
        screen.start_typing()


def insert_line_break(screen: EditorScreen) -> None:
    text_area = screen.cue_editor.text_area
    text_area.replace("\n", *text_area.selection, maintain_selection_offset=False)


def split_cue(screen: EditorScreen) -> None:
    """Split the selected cue in two, at the text cursor if the user was typing.

    Otherwise split at the playhead if that is inside the cue and is playing or was set by the user,
    or else at a speaker change or the best break point in the text.
    """
    session, time_ms = screen.session, screen.player.position_ms
    cue = session.document.cues[session.cue_index]
    if screen.typing_offset is not None:
        offset = screen.typing_offset
    elif screen.playback.is_playhead_in_cue:
        offset = text.find_offset_at_time(cue, time_ms)
    elif turn_offsets := dialogue.find_turn_offsets(cue.text, cue.words):
        offset = turn_offsets[0]
    else:
        offset = text.find_split_offset(cue.text, screen.session.language)
    screen.edit_cue("split", text.split_cue, offset)
    if screen.typing_offset is not None:
        second_index = find_neighbor_index(session.document.cues, session.cue_index, 1)
        screen.go_to_row(session.get_row_index(second_index or 0))
        screen.start_typing(0)


def _get_first_of_pair(session: ReviewSession, with_previous: bool) -> int:
    """Return the index of the selected cue, or of the previous one in its layer (-1 if none)."""
    if not with_previous:
        return session.cue_index
    index = find_neighbor_index(session.document.cues, session.cue_index, -1)
    return -1 if index is None else index


def merge_cues(screen: EditorScreen, with_previous: bool = False) -> None:
    """Merge the selected range, or else the selected cue with the next or the previous one.

    Signs in a range are left out, unless it has only signs.
    """
    session, document = screen.session, screen.session.document
    if session.has_range:
        selected = range(len(document.cues))[session.cue_range]
        indices = [index for index in selected if not document.cues[index].is_sign] or selected
        first_index, cue_count = indices[0], len(indices)
        if cue_count < 2:
            raise SubtoolError("Select two or more dialogue cues, or only signs, to merge them")
    else:
        first_index, cue_count = _get_first_of_pair(session, with_previous), 2
    edited = text.merge_cues(document, first_index, session.rules, cue_count)
    screen.apply_edit("merge", edited, first_index)


def move_word_forward(screen: EditorScreen, with_previous: bool = False) -> None:
    """Move the selected cue's last word to the start of the next cue.

    With `with_previous`, move the previous cue's last word to the start of the selected cue.
    """
    session, first_index = screen.session, _get_first_of_pair(screen.session, with_previous)
    edited = text.move_word_to_next_cue(session.document, first_index, session.rules)
    is_merged = len(edited.cues) < len(session.document.cues)
    screen.apply_edit("move a word", edited, first_index if is_merged else None)


def move_word_backward(screen: EditorScreen, with_previous: bool = False) -> None:
    """Move the next cue's first word to the end of the selected cue.

    With `with_previous`, move the selected cue's first word to the end of the previous cue.
    """
    session, first_index = screen.session, _get_first_of_pair(screen.session, with_previous)
    edited = text.move_word_from_next_cue(session.document, first_index, session.rules)
    screen.apply_edit("move a word", edited)


def rebreak_lines(screen: EditorScreen) -> None:
    if not screen.edit_cue("rebreak", text.rebreak_lines):
        screen.show_message("These are already the best line breaks")
    screen.resume_typing()


def insert_cue(screen: EditorScreen) -> None:
    """Insert a cue at the playhead, or after the selected cue if the playhead is inside it.

    If the selected row is a span without a cue, the new cue covers that span, unless the user has
    set the playhead.
    """
    session, row, time_ms = screen.session, screen.session.current_row, screen.player.position_ms
    if isinstance(row, Cue) and not row.is_sign and row.start <= time_ms < row.end:
        time_ms = row.end
    if isinstance(row, ReviewItem) and not screen.playback.is_playhead_set:
        span = row.start, row.end
    else:
        span = time_ms, time_ms + NEW_CUE_SPEECH_MS
    screen.apply_edit("insert", *insertion.insert_cue(session.document, span, session.rules))
    screen.start_typing(is_new_cue=True)


def delete_cues(screen: EditorScreen) -> None:
    session, cue_range = screen.session, screen.session.cue_range
    first, last = cue_range.start + 1, cue_range.stop
    screen.apply_edit("delete", cues.delete_cues(session.document, cue_range), cue_range.start)
    screen.go_to_row(session.cursor)
    target, pronoun = (
        (f"cue {first}", "it") if first == last else (f"cues {first} to {last}", "them")
    )
    screen.show_message(
        f"Deleted {target}; {screen.keymap.get_key_label('undo')} restores {pronoun}"
    )


def toggle_row_checked(screen: EditorScreen) -> None:
    """Check the selected cues, or uncheck them if all are checked; or dismiss the selected span."""
    session, row = screen.session, screen.session.current_row
    if isinstance(row, ReviewItem) and not session.has_range:
        edited = cues.toggle_span_dismissed(session.document, (row.start, row.end))
        screen.apply_edit("check", edited)
    elif row:
        checked = not all(cue.checked for cue in session.document.cues[session.cue_range])
        edited = cues.annotate_cues(session.document, session.cue_range, checked=checked)
        screen.apply_range_edit("check", edited)


def open_comment_dialog(screen: EditorScreen) -> None:
    session, index = screen.session, screen.session.cue_index

    def set_comment(comment: str) -> None:
        edited = cues.annotate_cues(session.document, slice(index, index + 1), comment=comment)
        has_changed = screen.apply_edit("comment", edited)
        if has_changed and comment and isinstance(screen.open_document, OpenSubtitleFile):
            screen.show_message("With no project, comments stay in review on this computer only")

    field = FormField("Comment", session.document.cues[index].comment, "empty for no comment")
    screen.show_dialog(FormDialog(f"Comment on cue {index + 1}", [field], str.strip), set_comment)


def restore_removal(screen: EditorScreen) -> None:
    """Restore the words that the hallucination filter removed in the selected row's time span."""
    session, row = screen.session, screen.session.current_row
    if not (isinstance(row, ReviewItem) and row.removal):
        raise SubtoolError("Nothing was removed here: go to a row marked 'removed'")
    edited = insertion.restore_removal(session.document, row.removal, session.preset)
    screen.apply_edit("restore", edited)
    screen.go_to_row(session.find_row_at_time(row.start + round(session.time_grid.frame_ms)))


def open_replace_dialog(screen: EditorScreen) -> None:
    session = screen.session

    def apply_replacements(request: ReplaceRequest) -> None:
        replacements = request.replacements[""]
        edited = find_replace.apply_replacements(session.document, replacements, session.rules)
        screen.apply_edit("replace", edited)
        screen.show_message(f"Replaced in {format_count(len(replacements), 'cue')}")

    dialog = ReplaceDialog({"": session.document}, screen.search_query)
    screen.show_dialog(dialog, apply_replacements)


def undo_edit(screen: EditorScreen, redo: bool = False) -> None:
    step = screen.session.redo_edit() if redo else screen.session.undo_edit()
    if step is None:
        raise SubtoolError(f"Nothing to {'redo' if redo else 'undo'}")
    screen.handle_document_change()
    screen.go_to_row(screen.session.cursor)
    screen.show_message(f"{'Redid' if redo else 'Undid'}: {step.name}")
