"""Replace a word with one of the model's other candidates, or with a spelling suggestion."""

import re

from msgspec.structs import replace

from subtool.captions.edits.cues import splice_cues
from subtool.captions.edits.text import correct_text, rebreak_if_too_wide
from subtool.captions.edits.word_offsets import locate_words, trim_punctuation
from subtool.captions.words import interpolate_token_times
from subtool.document import Document, TextRange
from subtool.preset.schema import Layout
from subtool.text_segmentation import is_sentence_end

_SPACE_BETWEEN_WORDS = re.compile(r"(?<=\w)(?= \w)")


def list_alternatives(document: Document, index: int, word_index: int) -> list[str]:
    """Return the alternatives for word `word_index` of cue `index`, with its sentence capital."""
    cue = document.cues[index]
    word = cue.words[word_index]
    start, end = locate_words(cue.text, cue.words)[word_index]
    alternatives = [" ".join(alternative.split()) for alternative in word.alternatives]
    if cue.text[start:end][:1].isupper() and _is_sentence_start(document, index, word_index):
        alternatives = [text[:1].title() + text[1:] for text in alternatives]
    return [text for text in dict.fromkeys(alternatives) if text and text != cue.text[start:end]]


def _is_sentence_start(document: Document, index: int, word_index: int) -> bool:
    words = document.cues[index].words
    if words[word_index].is_turn_start or not (index or word_index):
        return True
    previous_text = words[word_index - 1].text if word_index else document.cues[index - 1].text
    # A capital after a comma or a letter belongs to the word itself, unless it opens a quotation.
    return is_sentence_end(previous_text) or not words[word_index].text.lstrip()[:1].isalnum()


def replace_range(
    document: Document, index: int, text_range: TextRange, replacement: str, rules: Layout
) -> Document:
    """Replace `text_range` in cue `index`, with `replace_word` if it is a timed word."""
    cue = document.cues[index]
    for word_index, word_range in locate_words(cue.text, cue.words).items():
        if word_range == text_range:
            return replace_word(document, index, word_index, replacement, rules)
    text = cue.text[: text_range[0]] + replacement + cue.text[text_range[1] :]
    return rebreak_if_too_wide(correct_text(document, index, text), index, cue.text, rules)


def replace_word(
    document: Document, index: int, word_index: int, replacement: str, rules: Layout
) -> Document:
    """Replace word `word_index` of cue `index`, keeping its punctuation and its time span."""
    cue = document.cues[index]
    word = cue.words[word_index]
    start, end = trim_punctuation(word.text, (0, len(word.text)))
    texts = _SPACE_BETWEEN_WORDS.split(word.text[:start] + replacement + word.text[end:])
    new_words = [
        replace(new_word, language=word.language, is_turn_start=word.is_turn_start and not position)
        for position, new_word in enumerate(interpolate_token_times(texts, (word.start, word.end)))
    ]
    start, end = locate_words(cue.text, cue.words)[word_index]
    document = correct_text(document, index, cue.text[:start] + replacement + cue.text[end:])
    # `correct_text` ignores case and apostrophes, so it would keep the probability for "it's".
    words = (*cue.words[:word_index], *new_words, *cue.words[word_index + 1 :])
    document = splice_cues(document, index, index + 1, [replace(document.cues[index], words=words)])
    return rebreak_if_too_wide(document, index, cue.text, rules)
