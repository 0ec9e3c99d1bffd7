"""Reader for SRT, WebVTT and SBV, whose cues are an optional label, a timing line and text.

Cues are delimited by their timing lines, because real files have missing or extra blank lines.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from subtool.document import Document, Markup
from subtool.formats.dialects import WORD_JOINER
from subtool.formats.placement import is_top_positioned
from subtool.formats.reader_base import DocumentBuilder
from subtool.formats.timestamps import TIMESTAMP, parse_time
from subtool.languages import UNKNOWN_LANGUAGE, find_language

_ARROW = r"(?:[-–—=]{1,4} ?(?:>|&gt;)|[→⟶])"
_SPACE = r"[^\S\n]{0,20}+"
_SBV_TIME = r"\d{1,3}:\d\d?:\d\d?(?:\.\d{1,9})?"
# The lookahead excludes times of day in cue text, as in "10:30 -> 11:00".
ARROW_TIMING_LINE = re.compile(
    rf"^{_SPACE}(?!\d+[:.,]\d+ ?[-=]?[>→])(?:\d{{1,9}}[ \t]{{1,9}})?"
    rf"(?P<start>{TIMESTAMP}){_SPACE}{_ARROW}{_SPACE}(?P<end>{TIMESTAMP})"
    rf"(?P<after>[ \t]{{1,20}}[^\d\s:.,].*)?[^\S\n]*$",
    re.MULTILINE,
)
SBV_TIMING_LINE = re.compile(
    rf"^{_SPACE}(?P<start>{_SBV_TIME}) ?, ?(?P<end>{_SBV_TIME})(?P<after>){_SPACE}$", re.MULTILINE
)
# A malformed timing line is recognised anywhere by an arrow next to a timestamp. Where a timing
# line is expected, either of the two is sufficient.
_MALFORMED_TIMING_LINE = re.compile(
    r"\s*-?\w{1,3}:\w\w[:.,]\S{1,20} *-->|.{0,30}--> *\d{1,3}:\d\d[:.,]\d"
)
_PARTIAL_TIMING_LINE = re.compile(r"\s*\d{1,3}:\w\w:\w\w[.,]|.{0,40}-->")
_COMMENT = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)|Region:|WEBVTT")
_SETTING = re.compile(r"\w+ ?: ?\S")
_VTT_LANGUAGE = re.compile(r"^Language: *(\S+)", re.MULTILINE)


class SourceLine(NamedTuple):
    number: int
    text: str


@dataclass
class CueSection:
    """A timing line and the lines up to the next cue. The header section has no timing line."""

    label: SourceLine | None = None
    timing_line: SourceLine | None = None
    timing_match: re.Match[str] | None = None  # None if the timing line is malformed
    body: list[SourceLine] = field(default_factory=list)


def is_timing_line(line: str) -> bool:
    """Return whether `line` would be parsed as a cue's start and end times, even invalid ones."""
    patterns = ARROW_TIMING_LINE, SBV_TIMING_LINE, _MALFORMED_TIMING_LINE
    return any(pattern.match(line) for pattern in patterns)


def parse_srt_family(text: str, format: str) -> Document:
    """Return the document parsed from `text`. `format` is "srt", "vtt" or "sbv"."""
    builder = DocumentBuilder(format)
    sections = _split_sections(text, format)
    header = next(sections).body
    if format == "vtt":
        _preserve_block(builder, header)
    else:
        for paragraph in _split_paragraphs(header):
            _preserve_orphan_paragraph(builder, paragraph)
    for section in sections:
        _read_cue(builder, section)
    language_match = _VTT_LANGUAGE.search(_join_source_lines(header))
    language = language_match and find_language(language_match[1])
    return builder.build_document(language or UNKNOWN_LANGUAGE)


def _split_sections(text: str, format: str) -> Iterator[CueSection]:
    """Yield the lines before the first cue as one section, then one section per cue."""
    pattern = SBV_TIMING_LINE if format == "sbv" else ARROW_TIMING_LINE
    section = CueSection()
    for line in map(SourceLine._make, enumerate(text.split("\n"), 1)):
        match = pattern.match(line.text)
        # In WebVTT, any other arrow directly after a timing line or cue text is text.
        if match and format == "vtt" and "-->" not in line.text and _is_cue_unterminated(section):
            match = None
        if match or _is_malformed_timing_line(line.text, section):
            label = _pop_label(section, format)
            yield section
            section = CueSection(label, line, match)
        else:
            section.body.append(line)
    yield section


def _is_cue_unterminated(section: CueSection) -> bool:
    """Return whether `section` has a timing line and neither of its last two lines is blank."""
    return bool(section.timing_line) and all(line.text.strip() for line in section.body[-2:])


def _is_malformed_timing_line(text: str, section: CueSection) -> bool:
    if not (_PARTIAL_TIMING_LINE.match(text) or _MALFORMED_TIMING_LINE.match(text)):
        return False
    if _COMMENT.match(text) or text.startswith(WORD_JOINER):
        return False
    preceding_lines = ["" if section.timing_line is None else "times"]
    preceding_lines += (line.text.strip() for line in section.body[-2:])
    last_line = preceding_lines[-1]
    is_timing_expected = not last_line or (last_line.isdecimal() and not preceding_lines[-2])
    return is_timing_expected or bool(_MALFORMED_TIMING_LINE.match(text))


def _pop_label(previous: CueSection, format: str) -> SourceLine | None:
    """Remove and return the next cue's number or identifier from the end of `previous.body`."""
    body = previous.body
    text_indices = (index for index in reversed(range(len(body))) if body[index].text.strip())
    last_index = next(text_indices, None)
    if last_index is None or format == "sbv":
        return None
    text = body[last_index].text.strip()
    is_number = text.rstrip(".").isdecimal()
    is_adjacent_to_timing = last_index == len(body) - 1
    is_header = previous.timing_line is None
    is_paragraph_start = not body[last_index - 1].text.strip() if last_index else is_header
    if is_adjacent_to_timing and is_paragraph_start:
        is_label = is_number or (format == "vtt" and not _COMMENT.match(text))
    else:  # blank lines are missing or doubled, so "1984" may be either text or a number
        has_cue_numbers = previous.label is not None or is_header
        is_label = is_number and has_cue_numbers and (is_adjacent_to_timing or is_paragraph_start)
    return body.pop(last_index) if is_label else None


def _read_cue(builder: DocumentBuilder, section: CueSection) -> None:
    timing_line, match = section.timing_line, section.timing_match
    assert timing_line
    start, end = (parse_time(match["start"]), parse_time(match["end"])) if match else (None, None)
    if not match or start is None or end is None:
        builder.report_invalid_cue(timing_line.number, "invalid timestamps", timing_line.text)
        _preserve_block(builder, [*filter(None, [section.label]), timing_line, *section.body])
        return
    lines = [line.text for line in _extract_text_lines(builder, section.body)]
    settings = match["after"].strip() if match["after"] else ""
    if settings and not _SETTING.match(settings):  # cue text on the timing line
        lines, settings = [settings, *lines], ""
    label = section.label.text.strip() if section.label else ""
    markup = Markup(timing_line.number, (start, end), "\n".join(lines), label, settings)
    builder.add_cue(markup, top=is_top_positioned(settings))


def _extract_text_lines(builder: DocumentBuilder, body: list[SourceLine]) -> list[SourceLine]:
    """Return the cue's text lines from `body`, all the lines up to the next cue.

    WebVTT comments and numbered cues without a timing line go to `builder.blocks` instead.
    """
    lines: list[SourceLine] = []
    starts_blank = bool(body) and not body[0].text.strip()  # as in a double-spaced file
    in_comment = False
    for paragraph in _split_paragraphs(body):
        first_line = paragraph[0]
        if first_line is body[0]:
            lines += paragraph
        elif builder.format == "vtt" and (in_comment or _COMMENT.match(first_line.text)):
            in_comment = True
            _preserve_block(builder, paragraph)
        elif _is_numbered(paragraph):
            _preserve_orphan_paragraph(builder, paragraph)
        else:
            if not starts_blank:
                note = "untimed text was appended to the previous cue"
                builder.notes.append(f"line {first_line.number}: {note}")
            lines += paragraph
    return lines


def _split_paragraphs(lines: list[SourceLine]) -> list[list[SourceLine]]:
    groups = groupby(lines, key=lambda line: bool(line.text.strip()))
    return [list(group) for has_text, group in groups if has_text]


def _is_numbered(paragraph: list[SourceLine]) -> bool:
    return len(paragraph) > 1 and paragraph[0].text.strip().isdecimal()


def _preserve_orphan_paragraph(builder: DocumentBuilder, paragraph: list[SourceLine]) -> None:
    """Store non-cue `paragraph` in `builder`. Record an error if it has a cue number, else warn."""
    if _is_numbered(paragraph):
        line_number, text = paragraph[1]
        builder.report_invalid_cue(line_number, "the cue has no timing line", text)
    else:
        builder.notes.append(f"line {paragraph[0].number}: ignored text before the first cue")
    _preserve_block(builder, paragraph)


def _preserve_block(builder: DocumentBuilder, lines: list[SourceLine]) -> None:
    """Store non-cue `lines` in `builder`, so that saving in the same format reproduces them."""
    if text := _join_source_lines(lines).strip():
        builder.blocks.append((lines[0].number, text))


def _join_source_lines(lines: list[SourceLine]) -> str:
    return "\n".join(line.text for line in lines)
