"""A cue's italics as a mask, one bool per character, and their transfer to changed text.

Whitespace and dialogue dashes have no style of their own: they are italic between italic
characters. The other characters are called significant.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby

from msgspec.structs import replace

from subtool.document import Cue, TextRange
from subtool.text_segmentation import UNSPACED_SCRIPTS

MAX_DIFF_TOKENS = 300  # more than any real cue; the diff takes quadratic time. Guess.

_TOKEN = re.compile(rf"^[-–—]|([^\W{UNSPACED_SCRIPTS}]+|\S)", re.MULTILINE)


def _find_tokens(text: str) -> list[re.Match[str]]:
    """Return the significant characters of `text`, grouped into words and single other ones."""
    return [match for match in _TOKEN.finditer(text) if match[1]]


def find_significant_offsets(text: str) -> list[int]:
    return [offset for match in _find_tokens(text) for offset in range(*match.span())]


def has_italics(cue: Cue) -> bool:
    return cue.italic or bool(cue.italic_ranges)


def get_italic_ranges(cue: Cue) -> tuple[TextRange, ...]:
    """Return the italic ranges of `cue.text`, also if that is all italic."""
    return ((0, len(cue.text)),) if cue.italic else cue.italic_ranges


def get_italic_mask(cue: Cue) -> list[bool]:
    """Return whether each character of `cue.text` is italic. Invalid ranges are clipped."""
    mask = [cue.italic] * len(cue.text)
    for start, end in cue.italic_ranges:
        mask[start:end] = [True] * len(mask[start:end])
    return mask


def convert_mask_to_italics(text: str, mask: Sequence[bool]) -> tuple[bool, tuple[TextRange, ...]]:
    """Return the values of `Cue.italic` and `Cue.italic_ranges` for `text` with `mask`."""
    if not any(mask) or all(mask):
        return any(mask), ()
    groups = groupby(find_significant_offsets(text), key=mask.__getitem__)
    runs = [(is_italic, list(offsets)) for is_italic, offsets in groups]
    if len(runs) == 1:
        return runs[0][0], ()
    return False, tuple((offsets[0], offsets[-1] + 1) for is_italic, offsets in runs if is_italic)


def apply_italic_mask(cue: Cue, mask: Sequence[bool]) -> Cue:
    italic, italic_ranges = convert_mask_to_italics(cue.text, mask)
    return replace(cue, italic=italic, italic_ranges=italic_ranges)


def remap_mask(old_text: str, old_mask: Sequence[bool], text: str) -> list[bool]:
    """Return the mask of `text`, an edit of `old_text`, in which words keep their italics.

    A word takes the style of the word that it replaces. An inserted word is italic only between
    italic words, or if all of `old_text` is.
    """
    old_tokens, tokens = _find_tokens(old_text), _find_tokens(text)
    old_values = [old_mask[slice(*token.span())] for token in old_tokens]
    flat_values = [value for values in old_values for value in values]
    if len(set(flat_values)) < 2:
        return [any(flat_values or old_mask)] * len(text)
    old_words, words = ([token[0].lower() for token in each] for each in (old_tokens, tokens))
    opcodes: Sequence[tuple[str, int, int, int, int]]
    if "".join(old_words) == "".join(words) or max(len(old_words), len(words)) > MAX_DIFF_TOKENS:
        opcodes = [("equal", 0, len(old_words), 0, len(words))]
    else:
        opcodes = SequenceMatcher(None, old_words, words, autojunk=False).get_opcodes()
    mask = [False] * len(text)
    for opcode, old_start, old_stop, start, stop in opcodes:
        spans = [token.span() for token in tokens[start:stop]]
        if opcode == "equal":
            values = [value for each in old_values[old_start:old_stop] for value in each]
            offsets = [offset for span in spans for offset in range(*span)]
            for index, offset in enumerate(offsets):
                mask[offset] = values[index * len(values) // len(offsets)]
            continue
        for index, (low, high) in enumerate(spans):
            if opcode == "insert":
                is_inner = 0 < old_start < len(old_values)
                value = is_inner and old_values[old_start - 1][-1] and old_values[old_start][0]
            else:
                value = any(old_values[old_start + index * (old_stop - old_start) // len(spans)])
            mask[low:high] = [value] * (high - low)
    return mask


def transfer_italics(old_cues: Sequence[Cue], new_cues: Sequence[Cue]) -> list[Cue]:
    """Return `new_cues`, which rearrange or correct the text of `old_cues`, with its italics."""
    if not any(cue.italic_ranges for cue in old_cues) and len({c.italic for c in old_cues}) < 2:
        italic = any(cue.italic for cue in old_cues)
        return [replace(cue, italic=italic, italic_ranges=()) for cue in new_cues]
    old_text, text = ("\n".join(cue.text for cue in cues) for cues in (old_cues, new_cues))
    old_mask = [value for cue in old_cues for value in (*get_italic_mask(cue), False)]
    mask, start, styled_cues = remap_mask(old_text, old_mask, text), 0, []
    for cue in new_cues:
        styled_cues.append(apply_italic_mask(cue, mask[start : start + len(cue.text)]))
        start += len(cue.text) + 1
    return styled_cues


def replace_text(cue: Cue, text: str) -> Cue:
    """Return `cue` with `text`, in which the words of `cue.text` keep their italics."""
    return cue if text == cue.text else transfer_italics([cue], [replace(cue, text=text)])[0]
