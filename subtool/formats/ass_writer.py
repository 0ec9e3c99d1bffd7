"""ASS writer. Uses the preset's style, or the original styles for a document read from ASS."""

import unicodedata
from collections import Counter
from operator import itemgetter

from subtool.document import Cue, Document
from subtool.formats.ass_reader import EVENT_FORMAT, STYLE_FORMAT, AssFile
from subtool.formats.dialects import ASS, PositionedTag, format_ass_colour
from subtool.formats.markup import TaggedText, build_cue_runs, convert_runs_to_tags, render_markup
from subtool.formats.placement import TOP_ALIGNMENT_TAG, update_alignment
from subtool.formats.text import is_right_to_left
from subtool.formats.timestamps import format_centiseconds
from subtool.formats.writer_base import (
    get_text_cues,
    has_origin_format,
    interleave_blocks,
    render_cue_text,
)
from subtool.preset import Preset, Style

VideoSize = tuple[int, int]

LANDSCAPE_SIZE = (1920, 1080)
PORTRAIT_SIZE = (1080, 1920)
ALIGNMENTS = {"bottom": 2, "middle": 5, "top": 8}
# Average character width relative to the font size, with slack for lines of wide letters (guesses).
NARROW_CHARACTER_WIDTH_EM = 0.47
WIDE_CHARACTER_WIDTH_EM = 0.9
BOX_ALPHA = "40"  # ASS alpha in hexadecimal: 00 is opaque and FF is transparent


def render_ass(document: Document, preset: Preset, video_size: VideoSize | None = None) -> str:
    """Return `document` as ASS text. `video_size` defaults to `document.video_size`, then 1080p."""
    if has_origin_format(document, "ass") and not preset.style.highlight:
        return _render_with_source_styles(document)
    default_size = PORTRAIT_SIZE if preset.style.vertical else LANDSCAPE_SIZE
    video_size = video_size or document.video_size or default_size
    events = [
        f"Dialogue: 0,{format_centiseconds(cue.start)},{format_centiseconds(cue.end)},"
        f"Default,,0,0,0,,{_render_event_text(cue, document, preset.style)}\n"
        for cue in get_text_cues(document)
    ]
    return _render_header(document, preset, video_size) + "".join(events)


def _render_header(document: Document, preset: Preset, video_size: VideoSize) -> str:
    style, (width, height) = preset.style, video_size
    requested_size = style.size / 100 * height
    size = min(requested_size, _get_max_font_size(document, preset, width))
    outline = round(style.outline / 100 * height * size / requested_size, 1)
    side_margin, margin = round(style.side_margin / 100 * width), round(style.margin / 100 * height)
    colour = f"&H00{format_ass_colour(style.colour)}"
    outline_alpha = BOX_ALPHA if style.box else "00"
    outline_colour = f"&H{outline_alpha}{format_ass_colour(style.outline_colour)}"
    # With encoding -1, libass applies bidi reordering to the whole line, not to each tagged run.
    right_to_left = any(is_right_to_left(cue.text, document.language) for cue in document.cues)
    return f"""[Script Info]
ScriptType: v4.00+
PlayResX: {width}
PlayResY: {height}
WrapStyle: 0
ScaledBorderAndShadow: yes
YCbCr Matrix: None

[V4+ Styles]
Format: {STYLE_FORMAT}
Style: Default,{style.font},{round(size, 1):g},{colour},{colour},\
{outline_colour},{outline_colour},{-style.bold},0,0,0,\
100,100,0,0,{3 if style.box else 1},{max(outline, style.box):g},0,{ALIGNMENTS[style.position]},\
{side_margin},{side_margin},{margin},{-1 if right_to_left else 1}

[Events]
Format: {EVENT_FORMAT}
"""


def _get_max_font_size(document: Document, preset: Preset, width: int) -> float:
    """Return the largest font size at which the longest line fits `width` pixels, less margins.

    Lines are measured only up to the preset's `line_length`.
    """
    available_width = width * (1 - 2 * preset.style.side_margin / 100)
    max_line_length = preset.layout.resolve_for_language(document.language).line_length
    lines = (line[:max_line_length] for cue in document.cues for line in cue.text.split("\n"))
    return available_width / (max(map(_estimate_line_width, lines), default=0) or 1)


def _estimate_line_width(line: str) -> float:
    """Return the estimated width of `line` as a multiple of the font size."""
    if line.isascii():
        return len(line) * NARROW_CHARACTER_WIDTH_EM
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in line)
    narrow_count = len(line) - wide_count
    return wide_count * WIDE_CHARACTER_WIDTH_EM + narrow_count * NARROW_CHARACTER_WIDTH_EM


def _render_event_text(cue: Cue, document: Document, style: Style) -> str:
    text, tags = convert_runs_to_tags(build_cue_runs(cue, document), ASS)
    if style.highlight:
        tags = sorted(tags + _build_highlight_tags(cue, text, style), key=itemgetter(0))
    alignment_tag = TOP_ALIGNMENT_TAG if cue.top else ""
    return alignment_tag + render_markup(TaggedText(text, tags), ASS, document.language)


def _build_highlight_tags(cue: Cue, text: str, style: Style) -> list[PositionedTag]:
    """Return tags that highlight each word of `cue` from its start to the next word's start.

    The colour changes are transforms, so the cue remains a single event.
    """
    base_tag = f"\\c&H{format_ass_colour(style.colour)}&"
    highlight_tag = f"\\c&H{format_ass_colour(style.highlight_colour)}&"
    ends = [word.start for word in cue.words[1:]] + [cue.end]
    tags: list[PositionedTag] = []
    search_start = 0
    for word, end in zip(cue.words, ends, strict=False):
        offset = text.find(word.text.strip(), search_start)
        if offset < 0 or not word.text.strip():
            continue
        on_ms, off_ms = max(word.start - cue.start, 0), end - cue.start
        transition = f"{base_tag}\\t({on_ms - 1},{on_ms},{highlight_tag})"
        tag = transition if on_ms and tags else highlight_tag
        if end < cue.end:
            off_ms = max(off_ms, on_ms + 1)
            tag += f"\\t({off_ms - 1},{off_ms},{base_tag})"
        tags.append((offset, f"{{{tag}}}"))
        search_start = offset + len(word.text.strip())
    return tags


def _render_with_source_styles(document: Document) -> str:
    """Return ASS text that keeps the source file's header, styles and event order (z-order)."""
    assert document.origin
    ass_file = AssFile.parse_header(document.origin.blocks)
    default_fields = _get_default_fields(document, ass_file)
    events, line_number = [], ass_file.events_line_number + 1
    for cue in document.cues:
        event = default_fields
        if cue.markup:
            line_number = cue.markup.line
            event = ass_file.split_event(cue.markup.before + cue.markup.after) or default_fields
        text = render_cue_text(cue, document, "ass")
        text = update_alignment(text, ASS, cue.top, ass_file.has_top_style(event))
        fields = list(event)
        start, end = format_centiseconds(cue.start), format_centiseconds(cue.end)
        for column, value in (("start", start), ("end", end), ("text", text)):
            fields[ass_file.columns.index(column)] = value
        events.append((line_number, "Dialogue: " + ",".join(fields)))
    events.sort(key=itemgetter(0))
    return "".join(f"{line}\n" for line in interleave_blocks(events, document.origin.blocks))


def _get_default_fields(document: Document, ass_file: AssFile) -> list[str]:
    """Return a new cue's Dialogue fields, with the document's most used style and zero margins."""
    markups = (cue.markup for cue in document.cues if cue.markup)
    events = (ass_file.split_event(markup.before + markup.after) for markup in markups)
    rows = (dict(zip(ass_file.columns, event, strict=True)) for event in events if event)
    styles = Counter(row.get("style", "") for row in rows).most_common(1)
    values = {"style": styles[0][0] if styles else "Default", "marked": "Marked=0"}
    values |= dict.fromkeys(("layer", "marginl", "marginr", "marginv"), "0")
    return [values.get(column, "") for column in ass_file.columns]
