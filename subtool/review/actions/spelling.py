"""Commands that go to misspelt words and add words to the glossary."""

from subtool.document import Cue
from subtool.errors import SubtoolError
from subtool.review.actions.navigation import go_to_next_row
from subtool.review.screens.dialogs import ChoiceDialog
from subtool.review.screens.editor import EditorScreen


def go_to_misspelling(screen: EditorScreen) -> None:
    def has_misspelling(row_index: int) -> bool:
        row = screen.session.rows[row_index]
        return isinstance(row, Cue) and bool(screen.spelling.find_misspellings(row))

    screen.spelling.ensure_checked(
        lambda: go_to_next_row(screen, has_misspelling, 1, "No misspelt words are left")
    )


def add_word_to_glossary(screen: EditorScreen) -> None:
    """Add the selected cue's misspelt word to the glossary. If it has several, ask which."""
    session, spelling = screen.session, screen.spelling

    def choose_word() -> None:
        cue = session.document.cues[session.cue_index]
        words = list(dict.fromkeys(cue.text[a:b] for a, b in spelling.find_misspellings(cue)))
        if not words:
            raise SubtoolError("This cue has no misspelt word to add to the glossary")
        if len(words) == 1:
            spelling.accept_word(words[0])
        else:
            dialog = ChoiceDialog("Add to the glossary", [(word, "") for word in words])
            screen.show_dialog(dialog, lambda index: spelling.accept_word(words[index]))

    spelling.ensure_checked(choose_word)
