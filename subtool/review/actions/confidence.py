"""Commands that step through cues by confidence."""

from subtool.captions.confidence import describe_low_confidence_count
from subtool.captions.edits import cues
from subtool.document import Cue
from subtool.errors import SubtoolError
from subtool.review.actions.navigation import go_to_flag
from subtool.review.actions.text_editing import toggle_row_checked
from subtool.review.screens.editor import EditorScreen


def go_to_cue_by_confidence(screen: EditorScreen, direction: int) -> None:
    """Select the unreviewed cue with the next higher (`direction` 1) or lower (-1) confidence."""
    session, queue = screen.session, screen.session.confidence_queue
    if not queue.has_probabilities:
        raise SubtoolError("These cues have no confidence: their words are not from the model")
    is_cue = isinstance(session.current_row, Cue)
    cue_index = queue.step_to_cue(direction, session.cue_index if is_cue else None)
    if cue_index is None:
        if direction < 0:
            raise SubtoolError("No unchecked cue has a lower confidence")
        screen.show_message(f"Every cue is checked or corrected{_describe_flags(screen)}")
        return
    screen.go_to_row(session.get_row_index(cue_index))
    if queue.assessments[cue_index].is_low_confidence:
        return
    if count := queue.low_confidence_count:
        back_key = screen.keymap.get_key_label("previous_confidence")
        skipped = describe_low_confidence_count(count)
        screen.show_message(f"Of the cues that you skipped, {skipped}; {back_key} goes back")
    else:
        screen.show_message(f"No low-confidence cues are left{_describe_flags(screen)}")


def _describe_flags(screen: EditorScreen) -> str:
    flag_key = screen.keymap.get_key_label("next_flag")
    return f"; {flag_key} goes to the remaining flags" if screen.session.flag_count else ""


def check_and_advance(screen: EditorScreen) -> None:
    """Check the selected rows. Go to the next cue by confidence or, without any, the next flag."""
    session, row = screen.session, screen.session.current_row
    if isinstance(row, Cue) or session.has_range:
        edited = cues.annotate_cues(session.document, session.cue_range, checked=True)
        screen.apply_edit("check", edited)
    elif row and not row.checked:
        toggle_row_checked(screen)
    if session.confidence_queue.has_probabilities:
        go_to_cue_by_confidence(screen, 1)
    else:
        go_to_flag(screen, 1)
