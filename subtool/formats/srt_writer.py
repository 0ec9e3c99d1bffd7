"""Writers for SRT, WebVTT and SBV."""

import re
from collections.abc import Iterator

from subtool.document import Cue, Document, Markup
from subtool.formats.dialects import SRT, WORD_JOINER
from subtool.formats.placement import is_top_positioned, update_alignment, update_settings
from subtool.formats.roll_up import WORD_TIMESTAMP
from subtool.formats.srt_reader import is_timing_line
from subtool.formats.timestamps import format_time, parse_time
from subtool.formats.writer_base import (
    get_text_cues,
    has_origin_format,
    interleave_blocks,
    render_cue_text,
)

_NO_MARKUP = Markup(0, (0, 0), "")


def render_srt(document: Document) -> str:
    rendered_cues = []
    for cue_number, (cue, markup) in enumerate(_iter_cues_with_markup(document, "srt"), 1):
        timing_line = f"{format_time(cue.start, ',')} --> {format_time(cue.end, ',')}"
        text = render_cue_text(cue, document, "srt")
        text = update_alignment(text, SRT, cue.top, is_top_positioned(markup.after))
        text = _escape_timing_lines(text)
        block = _join_block_lines(str(cue_number), f"{timing_line} {markup.after}".strip(), text)
        rendered_cues.append((markup.line, block))
    return _render_file(rendered_cues, document, "srt")


def render_vtt(document: Document) -> str:
    rendered_cues = []
    seen_line_numbers = set()
    for cue, markup in _iter_cues_with_markup(document, "vtt"):
        # The parts of a split cue share their markup; only the first keeps the identifier.
        identifier = "" if markup.line in seen_line_numbers else markup.before
        seen_line_numbers.add(markup.line)
        settings = update_settings(markup.after, cue.top)
        timing_line = f"{format_time(cue.start)} --> {format_time(cue.end)} {settings}".strip()
        text = _retime_word_timestamps(render_cue_text(cue, document, "vtt"), cue, markup)
        rendered_cues.append((markup.line, _join_block_lines(identifier, timing_line, text)))
    text = _render_file(rendered_cues, document, "vtt")
    return text if text.startswith("WEBVTT") else f"WEBVTT\n\n{text}"


def render_sbv(document: Document) -> str:
    rendered_cues = []
    for cue, markup in _iter_cues_with_markup(document, "sbv"):
        timing_line = ",".join(format_time(time, hour_digits=1) for time in (cue.start, cue.end))
        text = _escape_timing_lines(render_cue_text(cue, document, "sbv"))
        rendered_cues.append((markup.line, _join_block_lines(timing_line, text)))
    return _render_file(rendered_cues, document, "sbv")


def _iter_cues_with_markup(document: Document, format: str) -> Iterator[tuple[Cue, Markup]]:
    """Yield (cue, markup) pairs. `markup` is empty unless the cue was read from a `format` file."""
    if has_origin_format(document, format):
        return ((cue, cue.markup or _NO_MARKUP) for cue in document.cues)
    return ((cue, _NO_MARKUP) for cue in get_text_cues(document))


def _join_block_lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def _render_file(cues: list[tuple[int, str]], document: Document, format: str) -> str:
    """Return the file's text from `cues`, which are (source line number, rendered cue) pairs.

    If `document` was read from `format`, its headers and comments are reinserted by line number.
    """
    origin = document.origin
    blocks = origin.blocks if origin and origin.format == format else ()
    if format == "vtt" and blocks and cues and blocks[0][1].startswith("WEBVTT"):
        cues = [(max(line, blocks[0][0] + 1), cue) for line, cue in cues]  # after the header
    return "".join(f"{block}\n\n" for block in interleave_blocks(cues, blocks))


def _escape_timing_lines(text: str) -> str:
    """Return `text` with an invisible U+2060 before each line that would be parsed as cue times."""
    lines = text.split("\n")
    return "\n".join(WORD_JOINER + line if is_timing_line(line) else line for line in lines)


def _retime_word_timestamps(text: str, cue: Cue, markup: Markup) -> str:
    """Return `text` with its inline WebVTT timestamps adjusted to the cue's current times.

    They are absolute, so they are shifted and scaled from `markup.span`, the cue's original times.
    """
    start, end = markup.span
    if (start, end) == (cue.start, cue.end) or end <= start:
        return text
    scale = (cue.end - cue.start) / (end - start)

    def retime_timestamp(match: re.Match[str]) -> str:
        time = parse_time(match[1]) or start
        return f"<{format_time(cue.start + round((time - start) * scale))}>"

    return WORD_TIMESTAMP.sub(retime_timestamp, text)
