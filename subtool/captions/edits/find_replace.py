"""Find and replace. A query is literal text, never a regex, and matches across line breaks."""

import re
import unicodedata
from typing import NamedTuple

from subtool.captions.edits.text import apply_typed_text, rebreak_if_too_wide
from subtool.captions.edits.typed_tags import parse_typed_text
from subtool.document import Document
from subtool.preset.schema import Layout
from subtool.text_segmentation import UNSPACED_SCRIPTS, is_unspaced

_LETTER = rf"[^\W{UNSPACED_SCRIPTS}]"


class CueReplacement(NamedTuple):
    cue_index: int
    old_text: str
    new_text: str


def compile_query(
    query: str, whole_words: bool = False, match_case: bool = False
) -> re.Pattern[str]:
    """Return a regex for the literal `query`. A blank query matches nothing."""
    words = unicodedata.normalize("NFC", query).split()
    body = r"\s+".join(
        "".join(map(_build_character_pattern, word)).removesuffix(r"\n?") for word in words
    )
    if whole_words and words:
        lookbehind = "" if is_unspaced(words[0][0]) else f"(?<!{_LETTER})"
        lookahead = "" if is_unspaced(words[-1][-1]) else f"(?!{_LETTER})"
        body = lookbehind + body + lookahead
    return re.compile(body or "(?!)", 0 if match_case else re.IGNORECASE)


def _build_character_pattern(character: str) -> str:
    """Return a regex that matches `character`, treating ' and ’ as equal.

    If `character` is from a script without spaces, the regex also matches a following newline.
    """
    if character in "'’":
        return "['’]"
    return re.escape(character) + (r"\n?" if is_unspaced(character) else "")


def find_matching_cues(document: Document, pattern: re.Pattern[str]) -> list[int]:
    texts = (unicodedata.normalize("NFC", cue.text) for cue in document.cues)
    return [index for index, text in enumerate(texts) if pattern.search(text)]


def preview_replacements(
    document: Document, pattern: re.Pattern[str], replacement: str
) -> list[CueReplacement]:
    replacements = []
    for index in find_matching_cues(document, pattern):
        old_text = unicodedata.normalize("NFC", document.cues[index].text)
        new_text = pattern.sub(lambda _: replacement, old_text)
        if new_text != old_text:
            new_text = new_text if replacement else re.sub(" +", " ", new_text)
            replacements.append(CueReplacement(index, old_text, new_text))
    return replacements


def apply_replacements(
    document: Document, replacements: list[CueReplacement], rules: Layout
) -> Document:
    """Return `document` with `replacements` applied, rewrapping cues that become too wide."""
    # Iterate in reverse: an emptied cue is deleted, which shifts the later indices.
    for index, old_text, new_text in reversed(replacements):
        typed = parse_typed_text(old_text, new_text)
        document = apply_typed_text(document, index, typed)
        if typed.text:
            document = rebreak_if_too_wide(document, index, old_text, rules)
    return document
