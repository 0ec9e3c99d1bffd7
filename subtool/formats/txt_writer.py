"""Plain-text writer: the transcript in paragraphs, without timestamps."""

import re

from subtool.document import Cue, Document
from subtool.formats.text import join_lines, normalize_text
from subtool.formats.writer_base import get_text_cues
from subtool.spans import get_speech_span
from subtool.text_segmentation import QUOTES, is_sentence_end

# The pause after a sentence that ends a paragraph falls linearly from PARAGRAPH_PAUSE_MS to 0 as
# the paragraph grows to LONG_PARAGRAPH_CHARACTERS. All three values are guesses.
PARAGRAPH_PAUSE_MS = 1500
LONG_PARAGRAPH_CHARACTERS = 700
LONG_PAUSE_MS = 4000  # ends a paragraph even without sentence punctuation

_ABBREVIATION = re.compile(r"\b[A-Z][a-z]{0,2}\.$")
_SPEAKER_DASH = re.compile(r"[-–—](?![-–—\d])")


def render_txt(document: Document) -> str:
    paragraphs: list[list[str]] = []
    previous, paragraph_length = None, 0
    for cue in get_text_cues(document):
        is_paragraph_start = not previous or _is_paragraph_end(previous, cue, paragraph_length)
        for index, line in enumerate(normalize_text(cue.text).split("\n")):
            if (index == 0 and is_paragraph_start) or _SPEAKER_DASH.match(line):
                paragraphs.append([])
                paragraph_length = 0
            paragraphs[-1].append(line)
            previous, paragraph_length = cue, paragraph_length + len(line)
    return "\n".join(join_lines("\n".join(lines)) + "\n" for lines in paragraphs)


def _is_paragraph_end(cue: Cue, next_cue: Cue, paragraph_length: int) -> bool:
    """Return whether a paragraph of `paragraph_length` characters should end after `cue`."""
    pause_ms = get_speech_span(next_cue)[0] - get_speech_span(cue)[1]
    is_complete = is_sentence_end(cue.text) or cue.text.rstrip(QUOTES).endswith(("♪", "]", ")"))
    is_overlong = paragraph_length > 2 * LONG_PARAGRAPH_CHARACTERS
    if is_overlong or (is_complete and not _ABBREVIATION.search(cue.text)):
        min_pause_ms = PARAGRAPH_PAUSE_MS * (1 - paragraph_length / LONG_PARAGRAPH_CHARACTERS)
        return max(pause_ms, 0) >= min_pause_ms
    return pause_ms >= LONG_PAUSE_MS
