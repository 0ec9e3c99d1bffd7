"""Plain cue text: normalisation, writing direction and line joining."""

import re
import unicodedata

from subtool import text_segmentation
from subtool.languages import get_base_language

RIGHT_TO_LEFT_EMBEDDING = "\u202b"
POP_DIRECTIONAL_FORMATTING = "\u202c"
RIGHT_TO_LEFT_LANGUAGES = {"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"}

# Matches a whole ANSI colour sequence, not only its escape character.
CONTROL_CHARACTERS = re.compile(
    "\x1b\\[[0-9;]{0,30}m|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]"
)
_EMBEDDING = re.compile("[\u202a-\u202e]")
_TAB_OR_SEPARATOR = re.compile("[\t\u2028\u2029]")
_RIGHT_TO_LEFT_SCRIPT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def normalize_text(text: str) -> str:
    """Remove control characters, directional embeddings, blank lines and spaces around lines."""
    if not text.replace("\n", "").isprintable():
        text = _TAB_OR_SEPARATOR.sub(" ", _EMBEDDING.sub("", CONTROL_CHARACTERS.sub("", text)))
    return "\n".join(line.strip(" ") for line in text.split("\n") if line.strip())


def is_right_to_left(text: str, language: str) -> bool:
    """Return whether `text` has a right-to-left base direction.

    True if `text` contains right-to-left script, and either `language` or at least half of the
    strongly directional characters in `text` are right-to-left.
    """
    if not _RIGHT_TO_LEFT_SCRIPT.search(text):
        return False
    if get_base_language(language) in RIGHT_TO_LEFT_LANGUAGES:
        return True
    directions = [unicodedata.bidirectional(character) for character in text]
    return directions.count("R") + directions.count("AL") >= directions.count("L")


def join_lines(text: str) -> str:
    """Join the lines of `text` with spaces, except between Chinese or Japanese characters.

    Thai lines are joined with a space, because Thai cues are usually split at a space.
    """
    return text_segmentation.join_lines(text, is_unspaced=_is_full_width)


def _is_full_width(character: str) -> bool:
    is_wide = unicodedata.east_asian_width(character) in "WF"
    return is_wide and not unicodedata.name(character, "").startswith("HANGUL")
