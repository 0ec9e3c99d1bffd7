"""The command that offers the model's alternatives and spelling suggestions for a cue's words."""

from subtool.captions.edits import alternatives
from subtool.captions.edits.word_offsets import locate_words
from subtool.errors import SubtoolError
from subtool.review.actions.playback import toggle_cue_playback
from subtool.review.screens.alternatives import AlternativesDialog, WordChoices, WordDecision
from subtool.review.screens.editor import EditorScreen


def open_alternatives_dialog(screen: EditorScreen) -> None:
    """Offer replacements for the word at the text cursor, or else for the likeliest wrong word."""
    if screen.is_typed_cue_deleted:
        return
    typing_offset, choices = screen.typing_offset, _list_word_choices(screen)
    cue = screen.session.document.cues[screen.session.cue_index]
    if not choices:
        raise SubtoolError("There are no alternatives or spelling suggestions for this cue")
    if typing_offset is not None:
        choices.sort(key=lambda item: not item.text_range[0] <= typing_offset <= item.text_range[1])

    def apply_decision(decision: WordDecision | None) -> None:
        offset = typing_offset
        if decision:
            (start, end), text = decision.text_range, decision.replacement
            if decision.action == "type":
                screen.start_typing()
                screen.cue_editor.text_area.selection_offsets = start, end
                return
            if decision.action == "accept":
                screen.spelling.accept_word(cue.text[start:end])
            else:
                screen.edit_cue(
                    "pick an alternative", alternatives.replace_range, (start, end), text
                )
                undo_key = screen.keymap.get_key_label("undo", "list")
                undo_hint = f"; {undo_key} undoes it" * (typing_offset is None)
                screen.show_message(f"Replaced “{cue.text[start:end]}” with “{text}”{undo_hint}")
                offset = start + len(text)
        if typing_offset is not None:
            screen.start_typing(offset)

    dialog = AlternativesDialog(
        cue.text,
        choices,
        screen.keymap,
        lambda: toggle_cue_playback(screen),
        screen.spelling.checker.suggest_words,
    )
    screen.app.push_screen(dialog, apply_decision)


def _list_word_choices(screen: EditorScreen) -> list[WordChoices]:
    """Return the misspelt words, and then those with alternatives, each least probable first."""
    document, cue_index = screen.session.document, screen.session.cue_index
    cue = document.cues[cue_index]
    misspelt_ranges = screen.spelling.find_misspellings(cue)
    choices = {item: WordChoices(item, None, [], True) for item in misspelt_ranges}
    for index, text_range in locate_words(cue.text, cue.words).items():
        texts = alternatives.list_alternatives(document, cue_index, index)
        if (is_misspelt := text_range in misspelt_ranges) or texts:
            probability = cue.words[index].probability
            choices[text_range] = WordChoices(text_range, probability, texts, is_misspelt)
    return sorted(
        choices.values(),
        key=lambda item: (
            not item.is_misspelt,
            1 if item.probability is None else item.probability,
        ),
    )
