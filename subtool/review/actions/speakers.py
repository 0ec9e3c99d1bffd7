"""Commands that correct speaker changes and dialogue dashes."""

from subtool.captions.edits import dialogue, speaker_changes, text
from subtool.captions.words import get_timed_words
from subtool.review.screens.editor import EditorScreen
from subtool.text_segmentation import find_token_starts, join_lines


def toggle_dashes(screen: EditorScreen) -> None:
    session = screen.session
    cue = session.document.cues[session.cue_index]
    screen.edit_cue("dashes", speaker_changes.toggle_dashes)
    if not dialogue.find_turn_offsets(cue.text, cue.words):
        key = screen.keymap.get_key_label("speaker_change", "typing")
        screen.show_message(f"Dashes are at the best break; {key} sets a change at the text cursor")


def toggle_speaker_change(screen: EditorScreen) -> None:
    """Toggle the speaker change at the text cursor, or at the playhead if it is in use.

    Otherwise remove the first change inside the selected cue, or toggle the one at its start.
    """
    if screen.is_typed_cue_deleted:
        return
    session, cue_index, time_ms = (
        screen.session,
        screen.session.cue_index,
        screen.player.position_ms,
    )
    document, offset = session.document, screen.typing_offset
    cue = document.cues[cue_index]
    if offset is None and screen.playback.is_playhead_in_cue:
        first_word, *other_words = get_timed_words(cue)
        is_at_start = not other_words or time_ms < (first_word.start + first_word.end) // 2
        offset = 0 if is_at_start else text.find_offset_at_time(cue, time_ms)
    offset = speaker_changes.find_speaker_change_offset(document, cue_index, offset)
    is_removal = speaker_changes.has_speaker_change(document, cue_index, offset)
    screen.edit_cue("speaker change", speaker_changes.toggle_speaker_change, offset)
    next_word = join_lines(cue.text[offset:]).lstrip("-–— ").partition(" ")[0]
    position = f"before “{next_word}”" if offset else "at the start of the cue"
    message = f"{'Removed the' if is_removal else 'Added a'} speaker change {position}"
    is_split = len(session.document.cues) > len(document.cues)
    screen.show_message(message + "; the cue was split" * is_split)
    if screen.typing_offset is not None:  # dashes have moved the word, so follow it
        new_text = session.document.cues[cue_index].text
        token_index = find_token_starts(cue.text).index(offset)
        new_offset = next(iter(find_token_starts(new_text)[token_index:]), len(new_text))
        screen.start_typing(new_offset + bool(new_offset))
