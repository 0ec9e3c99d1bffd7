"""Omit hesitations such as "um" from a transcript, and repair its punctuation and capitals."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from msgspec.structs import replace

from subtool.captions.grammar import MAX_WEAK_PENALTY, load_grammar
from subtool.captions.words import normalize_token, omit_word
from subtool.document import Word
from subtool.preset.schema import get_layout_language
from subtool.text_segmentation import is_sentence_end, is_unspaced

# A hesitation that is a sentence, with this much silence on both sides, counts as a reply. Guess.
MIN_REPLY_PAUSE_MS = 2000
COMMAS = ",，、،"
CLAUSE_START_CLASSES = {"conjunctions", "coordinators", "subject_pronouns", "pronouns"}
# Word-initial letters for which `str.upper` is wrong, by language.
SPECIAL_CAPITALS = {"nl": ("ij", "IJ"), "tr": ("i", "İ")}

_PUNCTUATION = re.compile(r"\s*(?P<prefix>\W*).*?(?P<suffix>\W*)", re.DOTALL)
_SEPARATE_PUNCTUATION = re.compile(rf"\s*[{COMMAS}.。…!?！？]+")
_ELLIPSIS = re.compile(r"\.{2,}|…+|[-–—]+")  # or the dash of an interruption


def omit_hesitations(words: Sequence[Word], language: str, is_translation: bool) -> list[Word]:
    """Return `words` without hesitations, except those that are a speaker's whole reply.

    A word is in `language` unless it has its own, which `is_translation` overrides.
    """
    languages = [language if is_translation else word.language or language for word in words]
    remaining, kept, position = list(words), list[Word](), 0
    for start, stop in _find_hesitation_runs(words, languages):
        if _is_reply(words, start, stop):
            continue
        kept += remaining[position:start]
        run, position = remaining[start:stop], stop
        match = _PUNCTUATION.fullmatch("".join(word.text for word in run))
        assert match
        following = remaining[stop] if stop < len(words) else None
        if not kept or match["prefix"] or run[0].is_turn_start or _is_full_stop(kept[-1].text):
            if following and any(map(str.isupper, run[0].text)):
                following = replace(
                    following, text=capitalize_text(following.text, languages[stop])
                )
        else:
            text = _repair_ending(kept[-2:], match["suffix"], following, languages[start])
            kept[-1] = replace(kept[-1], text=text)
        if following:
            body = following.text.lstrip()
            text = following.text.removesuffix(body) + match["prefix"] + body
            remaining[stop] = omit_word(run[0], replace(following, text=text))
    return [word for word in kept + remaining[position:] if word.text.strip()]


def _find_hesitation_runs(words: Sequence[Word], languages: list[str]) -> list[tuple[int, int]]:
    """Return (start, stop) word indices of each run of hesitations within a turn and a sentence."""
    text = "".join(word.text for word in words)
    offsets = list(accumulate((len(word.text) for word in words), initial=0))
    ranges = []
    for language in set(languages):
        pattern = load_grammar(language).hesitation_pattern
        for match in pattern.finditer(text) if pattern else ():
            start = bisect_right(offsets, match.start()) - 1
            stop = bisect_right(offsets, match.end() - 1)
            while stop < len(words) and _SEPARATE_PUNCTUATION.fullmatch(words[stop].text):
                stop += 1
            covered_text = text[offsets[start] : offsets[stop]]
            if languages[start] == language and _is_filler(match[0], covered_text):
                ranges.append((start, stop))
    runs: list[tuple[int, int]] = []
    for start, stop in sorted(ranges):
        is_adjacent = bool(runs) and runs[-1][1] >= start and not words[start].is_turn_start
        if is_adjacent and not _is_full_stop(words[start - 1].text):
            start = runs.pop()[0]
        runs.append((start, stop))
    return runs


def _is_filler(matched_text: str, word_text: str) -> bool:
    """Return whether `matched_text` is all of `word_text`, and not an acronym ("ER") or quoted."""
    match = _PUNCTUATION.fullmatch(word_text)
    is_quoted = match and match["prefix"] and match["suffix"].strip(f"{COMMAS}.…")
    is_acronym = len(matched_text) > 1 and matched_text.isupper()
    is_whole_word = normalize_token(matched_text) == normalize_token(word_text)
    return is_whole_word and not is_acronym and not is_quoted


def _is_full_stop(text: str) -> bool:
    """Return whether `text` ends a sentence with a mark other than an ellipsis."""
    return is_sentence_end(_ELLIPSIS.sub("", text))


def _is_reply(words: Sequence[Word], start: int, stop: int) -> bool:
    """Return whether `words[start:stop]` is a turn, a question, or an isolated sentence."""

    def is_turn_edge(index: int) -> bool:
        return index in (0, len(words)) or words[index].is_turn_start

    def is_isolated(index: int) -> bool:
        return (
            is_turn_edge(index) or words[index].start - words[index - 1].end >= MIN_REPLY_PAUSE_MS
        )

    if is_turn_edge(start) and is_turn_edge(stop):
        return True
    last_text = words[stop - 1].text
    is_sentence_start = is_turn_edge(start) or is_sentence_end(words[start - 1].text)
    if not (is_sentence_start and _is_full_stop(last_text)):
        return False
    return last_text.endswith(tuple("?!？！")) or (is_isolated(start) and is_isolated(stop))


def _repair_ending(
    preceding: Sequence[Word], suffix: str, following: Word | None, language: str
) -> str:
    """Return the text of `preceding[-1]` once the mid-sentence hesitation after it is omitted.

    `suffix` is the punctuation after the hesitation, and `following` the word after that.
    """
    text = preceding[-1].text
    is_last = following is None or following.is_turn_start
    if not is_last:
        suffix = _ELLIPSIS.sub("", suffix)
    if suffix.strip(COMMAS):
        return text if is_sentence_end(text) else text.rstrip(f"{COMMAS};:") + suffix
    if following is None or is_last or _is_comma_needed(preceding, following, language):
        return text
    return text.rstrip(COMMAS)


def _is_comma_needed(preceding: Sequence[Word], following: Word, language: str) -> bool:
    """Return whether a comma after `preceding[-1]` has a purpose besides marking a hesitation.

    It has one after an introductory word or a list item, and before a clause.
    """
    grammar = load_grammar(language)
    if is_unspaced(following.text[0]):
        return True
    previous_traits, following_traits = (
        grammar.get_traits(word.text.lower().replace("’", "'").strip(f" .!?{COMMAS}"))
        for word in (preceding[-1], following)
    )
    is_introductory = len(preceding) < 2 or not preceding[0].text[-1].isalnum()
    if previous_traits.penalty_after >= MAX_WEAK_PENALTY:
        return False
    is_clause_start = not CLAUSE_START_CLASSES.isdisjoint(following_traits.word_classes)
    return is_introductory or is_clause_start or not grammar.classes_by_word


def capitalize_text(text: str, language: str) -> str:
    """Return `text` with its first letter in upper case, unless it has a capital ("iPhone")."""
    match = re.search(r"\w", text)
    if not match or not text.islower():
        return text
    prefix, body = text[: match.start()], text[match.start() :]
    special = SPECIAL_CAPITALS.get(get_layout_language(language))
    lower, upper = (
        special if special and body.startswith(special[0]) else (body[0], body[0].title())
    )
    return prefix + upper + body.removeprefix(lower)
