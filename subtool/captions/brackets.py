"""Remove the unmatched brackets that the model leaves in a transcript."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from subtool.captions.words import omit_word
from subtool.document import Word

OPENING_BRACKETS = "([（［「『【〔〈《"
CLOSING_BRACKETS = ")]）］」』】〕〉》"
MAX_BRACKET_SPAN_MS = 60_000  # brackets that are further apart are not a pair; guess

_BRACKET = re.compile(f"[{re.escape(OPENING_BRACKETS + CLOSING_BRACKETS)}]")
_LIST_MARKER = re.compile(r"\s*(\d{1,2}|[A-Za-z])\)")  # "1)" or "a)"


def remove_unmatched_brackets(words: Sequence[Word]) -> list[Word]:
    """Return `words` without unmatched brackets. A word that has no other text is omitted."""
    repaired = list(words)
    for index, offset in sorted(_find_unmatched_brackets(words), reverse=True):
        text = repaired[index].text
        repaired[index] = replace(repaired[index], text=text[:offset] + text[offset + 1 :])
        if not repaired[index].text.strip():
            if index + 1 < len(repaired):
                repaired[index + 1] = omit_word(repaired[index], repaired[index + 1])
            del repaired[index]
    return repaired


def _find_unmatched_brackets(words: Sequence[Word]) -> list[tuple[int, int]]:
    """Return (word index, character offset) for each bracket in `words` that has no partner."""
    unmatched, stacks = [], defaultdict[str, list[tuple[int, int]]](list)
    for index, word in enumerate(words):
        if not _BRACKET.search(word.text):
            continue
        for match in _BRACKET.finditer(word.text):
            if match[0] in OPENING_BRACKETS:
                stacks[match[0]].append((index, match.start()))
                continue
            stack = stacks[OPENING_BRACKETS[CLOSING_BRACKETS.index(match[0])]]
            if stack and word.start - words[stack[-1][0]].end <= MAX_BRACKET_SPAN_MS:
                stack.pop()
            elif not _LIST_MARKER.fullmatch(word.text):
                unmatched.append((index, match.start()))
    return unmatched + [position for stack in stacks.values() for position in stack]
