"""The marks on a cue's words, for low confidence, spelling and speaker changes."""

from collections.abc import Callable
from typing import Protocol

from textual.content import Content

from subtool.captions.confidence import find_low_confidence_words, format_percentage
from subtool.captions.edits.word_offsets import locate_selected_words, trim_punctuation
from subtool.document import Cue, TextRange, Word
from subtool.printable import sanitize_text

TURN_MARKER = "»"
MAX_LISTED_WORDS = 3  # low-confidence words named below the text; fits 80 columns


class MisspellingFinder(Protocol):
    def __call__(self, cue: Cue, text: str | None = None) -> list[TextRange]:
        """Return the misspelt ranges of `cue.text`, or of `text` that is typed in its place."""


def find_underlined_ranges(cue: Cue, text: str) -> list[TextRange]:
    """Return the ranges of the low-confidence words of `cue` that are still in `text`."""
    return list(_locate_low_confidence_words(cue, text).values())


def _locate_low_confidence_words(cue: Cue, text: str) -> dict[int, TextRange]:
    return locate_selected_words(text, cue.words, find_low_confidence_words(cue))


def describe_words(
    cue: Cue, text: str, misspelt_ranges: list[TextRange], get_key_label: Callable[[str], str]
) -> list[Content]:
    """Return notes on the spelling, low-confidence words and speaker changes of `cue`.

    `text` is its text as typed, which `misspelt_ranges` refer to.
    """
    notes, hints = [], {}
    if misspelt_words := [text[start:end] for start, end in misspelt_ranges]:
        listed_words = ", ".join(f"“{word}”" for word in dict.fromkeys(misspelt_words))
        notes.append(
            Content.assemble(("spelling: ", "bold $text-error"), sanitize_text(listed_words))
        )
        hints = {"alternatives": "alternatives", "add_to_glossary": "glossary"}
    if words := [cue.words[index] for index in _locate_low_confidence_words(cue, text)]:
        listed_words = ", ".join(
            f"{_quote_word(word)} {format_percentage(word.probability)}"
            for word in words[:MAX_LISTED_WORDS]
        )
        notes.append(Content.assemble(("low confidence: ", "bold $text-warning"), listed_words))
        if any(word.alternatives for word in words):
            hints["alternatives"] = "alternatives"
    key_hints = [
        Content.assemble((key, "bold $footer-key-foreground"), f" {label}")
        for name, label in hints.items()
        if (key := get_key_label(name))
    ]
    if key_hints:
        notes.append(Content("  ").join(key_hints))
    if turn_words := [_quote_word(word) for word in cue.words if word.is_turn_start]:
        prefix = f"{TURN_MARKER} new speaker at ", "$text-accent"
        notes.append(Content.assemble(prefix, ", ".join(turn_words)))
    return notes


def _quote_word(word: Word) -> str:
    start, end = trim_punctuation(word.text, (0, len(word.text)))
    return f"“{sanitize_text(word.text[start:end])}”"
