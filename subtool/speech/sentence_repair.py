"""Correction of full stops and capitals that contradict one another.

Windows are decoded independently, so one may end with a full stop, or start with a capital, in
mid-sentence. Within a window, Whisper may start a sentence without ending the previous one.
"""

import math
import re
from collections.abc import Container, Sequence
from itertools import pairwise

from msgspec.structs import replace

from subtool.captions.grammar import Grammar, load_grammar
from subtool.captions.hesitations import capitalize_text
from subtool.document import Word
from subtool.speech.text import normalize_text
from subtool.text_segmentation import is_sentence_end
from subtool.whisper.tokenizer import Tokenizer

MAX_MID_SENTENCE_PAUSE_MS = 1000  # after a longer pause, a new sentence is as likely; guess
MAX_HESITATION_PAUSE_MS = 3000  # after a longer pause, a new sentence is likelier; guess
MIN_SENTENCE_PAUSE_MS = 250  # without a pause, a capital is part of a name or a title; guess
WORD_WITH_FULL_STOP = re.compile(r"^( ?[^\W\d]{2,})(\.|\.\.\.|…)$")
# Function words that are also written with a capital in mid-sentence.
ALWAYS_CAPITALIZED = re.compile(r"I(['’]\w+)?|Will|May|Sie|Ihr\w*|Ihnen")
# No sentence ends with a word of these classes.
LEADING_WORD_CLASSES = {"conjunctions", "coordinators", "determiners", "prepositions"}


def repair_sentences(
    words: Sequence[Word], boundary_starts: Container[int], main_language: str, tokenizer: Tokenizer
) -> list[Word]:
    """Return `words` with a capital after each full stop, and no stray capital elsewhere.

    `boundary_starts` holds the start times (ms) of words decoded apart from the previous word.
    """
    mid_sentence_texts = {
        _strip_punctuation(word)
        for previous, word in pairwise(words)
        if word.start not in boundary_starts
        and _is_mid_sentence(previous)
        and word.start - previous.end < MIN_SENTENCE_PAUSE_MS
    }
    repaired = list(words)
    for index, word in enumerate(words[1:], 1):
        previous, text = repaired[index - 1], _strip_punctuation(word)
        is_boundary, pair = word.start in boundary_starts, slice(index - 1, index + 1)
        if text[:1].islower() and is_boundary:
            repaired[pair] = _repair_lowercase(previous, word, main_language)
        elif text[:1].isupper() and _is_mid_sentence(previous):
            grammar = load_grammar(word.language or main_language)
            is_common = _is_function_word(text, grammar) or (
                is_boundary
                and not grammar.has_capitalized_nouns
                and (text.lower() in mid_sentence_texts or _is_usually_lowercase(text, tokenizer))
            )
            is_name = text in mid_sentence_texts or _starts_name(words[index : index + 2])
            if word.is_turn_start or (is_common and not is_name):
                repaired[pair] = _repair_capital(previous, word, is_boundary, grammar)
    return _end_isolated_words(repaired, main_language)


def _end_isolated_words(words: list[Word], main_language: str) -> list[Word]:
    """Make a sentence of each word between two long pauses, which Whisper lists with commas."""
    if len(words) < 2:
        return words
    inner_pauses = (after.start - before.end for before, after in pairwise(words))
    for index, pauses_ms in enumerate(pairwise([math.inf, *inner_pauses, math.inf])):
        is_sentence_start = not index or is_sentence_end(words[index - 1].text)
        if min(pauses_ms) <= MAX_HESITATION_PAUSE_MS or not is_sentence_start:
            continue
        word, following = capitalize_word(words[index], main_language), slice(index + 1, index + 2)
        is_cased = word.text[0] == " " and word.text != word.text.lower()
        if is_cased and _is_mid_sentence(word):
            words[index] = _end_sentence(word)
            words[following] = [capitalize_word(each, main_language) for each in words[following]]
    return words


def _end_sentence(word: Word) -> Word:
    return replace(word, text=word.text.rstrip(",;") + ".")


def capitalize_word(word: Word, main_language: str) -> Word:
    return replace(word, text=capitalize_text(word.text, word.language or main_language))


def _repair_lowercase(previous: Word, word: Word, main_language: str) -> tuple[Word, Word]:
    """Remove a false full stop before the lowercase `word`, or else capitalise `word`."""
    if word.start - previous.end <= MAX_MID_SENTENCE_PAUSE_MS and not word.is_turn_start:
        return replace(previous, text=WORD_WITH_FULL_STOP.sub(r"\1", previous.text)), word
    if is_sentence_end(previous.text) and not previous.text.endswith(("...", "…")):
        return previous, capitalize_word(word, main_language)
    return previous, word


def _repair_capital(
    previous: Word, word: Word, is_boundary: bool, grammar: Grammar
) -> tuple[Word, Word]:
    """End the sentence before the capitalised `word`, or else make `word` lowercase."""
    pause_ms = word.start - previous.end
    if not word.is_turn_start:
        if not is_boundary and pause_ms < MIN_SENTENCE_PAUSE_MS:
            return previous, word
        classes = grammar.get_traits(_strip_punctuation(previous).lower()).word_classes
        is_unfinished = previous.text[-1] in ",;" or bool(classes & LEADING_WORD_CLASSES)
        if is_unfinished or (is_boundary and pause_ms <= MAX_HESITATION_PAUSE_MS):
            return previous, replace(word, text=word.text.lower())
    return _end_sentence(previous), word


def _strip_punctuation(word: Word) -> str:
    return word.text.strip(" ,.;:?!")


def _starts_name(words: Sequence[Word]) -> bool:
    """Return whether the capital of `words[0]` is its own, or shared with the next of `words`."""
    first, *others = map(_strip_punctuation, words)
    if ALWAYS_CAPITALIZED.fullmatch(first) or first[1:] != first[1:].lower():
        return True
    return _is_mid_sentence(words[0]) and any(
        text[:1].isupper() and not ALWAYS_CAPITALIZED.fullmatch(text) for text in others
    )


def _is_function_word(text: str, grammar: Grammar) -> bool:
    is_listed = text.lower() in grammar.classes_by_word
    return is_listed and grammar.get_traits(text.lower()).is_function_word


def _is_usually_lowercase(text: str, tokenizer: Tokenizer) -> bool:
    """Return whether `text` is one token only in lowercase, as the commoner spelling is."""
    return len(tokenizer.encode(f" {text.lower()}")) == 1 < len(tokenizer.encode(f" {text}"))


def _is_mid_sentence(word: Word) -> bool:
    """Return whether `word` ends in a letter, digit, comma or semicolon."""
    return word.text[-1] in ",;" or bool(normalize_text(word.text[-1]))
