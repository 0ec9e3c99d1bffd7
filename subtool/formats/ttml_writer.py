"""TTML writer for the IMSC 1.1 text profile."""

import json
from html import escape

from subtool.document import Cue, Document
from subtool.formats.dialects import TextStyle
from subtool.formats.markup import build_cue_runs
from subtool.formats.text import is_right_to_left
from subtool.formats.timestamps import format_time
from subtool.formats.writer_base import get_text_cues
from subtool.preset import Style

CELL_ROW_COUNT = 15  # a font size of 100% is one row
LINE_HEIGHT_EM = 1.2  # relative to the font size; style.size is the line height, as in ASS


def render_ttml(document: Document, style: Style) -> str:
    paragraphs = "".join(
        _render_paragraph(cue_number, cue, document, style)
        for cue_number, cue in enumerate(get_text_cues(document), 1)
    )
    frame_rate_attributes = _render_frame_rate_attributes(document)
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<tt xmlns="http://www.w3.org/ns/ttml" xmlns:ttp="http://www.w3.org/ns/ttml#parameter"
    xmlns:tts="http://www.w3.org/ns/ttml#styling" xml:lang="{escape(document.language)}"
    ttp:contentProfiles="http://www.w3.org/ns/ttml/profile/imsc1.1/text"
    ttp:timeBase="media" ttp:cellResolution="32 {CELL_ROW_COUNT}"{frame_rate_attributes}>
  <head>
    <styling>
      <style xml:id="text" {_render_style_attributes(style)}/>
    </styling>
    <layout>
{_render_regions(style)}    </layout>
  </head>
  <body style="text">
    <div>
{paragraphs}    </div>
  </body>
</tt>
"""


def _render_frame_rate_attributes(document: Document) -> str:
    if not document.fps or not (nominal_rate := round(document.fps)):
        return ""
    multiplier = document.fps / nominal_rate
    return (
        f' ttp:frameRate="{nominal_rate}"'
        f' ttp:frameRateMultiplier="{multiplier.numerator} {multiplier.denominator}"'
    )


def _render_style_attributes(style: Style) -> str:
    size = style.size / LINE_HEIGHT_EM
    outline = min(style.outline / size * 100, 10)  # IMSC allows a tenth of the font size
    # A generic family, such as monospace, is recognised only without quotes.
    font = style.font if style.font.isalpha() else json.dumps(style.font, ensure_ascii=False)
    return (
        f'tts:fontFamily="{escape(font)}, proportionalSansSerif"'
        f' tts:fontSize="{size * CELL_ROW_COUNT:.0f}%"'
        f' tts:lineHeight="{LINE_HEIGHT_EM:.0%}" tts:textAlign="center" tts:color="{style.colour}"'
        + (' tts:fontWeight="bold"' if style.bold else "")
        + (f' tts:textOutline="{style.outline_colour} {outline:.1f}%"' if outline else "")
    )


def _render_regions(style: Style) -> str:
    """Return the XML of the main and top regions. Both may show text, so they must not overlap."""
    side_margin, margin = style.side_margin, min(style.margin, 40)
    region_height = 50 - margin
    main = (25, 50, "center") if style.position == "middle" else (50, region_height, "after")
    top = (5, 20, "before") if style.position == "middle" else (margin, region_height, "before")
    return "".join(
        f'      <region xml:id="{name}" tts:origin="{side_margin:g}% {origin:g}%"'
        f' tts:extent="{100 - 2 * side_margin:g}% {height:g}%" tts:displayAlign="{align}"/>\n'
        for name, (origin, height, align) in (("main", main), ("top", top))
    )


def _render_paragraph(cue_number: int, cue: Cue, document: Document, style: Style) -> str:
    region = "top" if cue.top or style.position == "top" else "main"
    attributes = f'begin="{format_time(cue.start)}" end="{format_time(cue.end)}" region="{region}"'
    if is_right_to_left(cue.text, document.language):
        attributes += ' tts:direction="rtl" tts:unicodeBidi="embed"'
    runs = build_cue_runs(cue, document)
    if "  " in "".join(text for text, _ in runs):
        attributes += ' xml:space="preserve"'
    text = "".join(_render_span(text, text_style, style) for text, text_style in runs)
    return f'      <p xml:id="cue{cue_number}" {attributes}>{text}</p>\n'


def _render_span(text: str, text_style: TextStyle, style: Style) -> str:
    styles = {
        "fontStyle": text_style.italic and "italic",
        "fontWeight": text_style.bold and "bold",
        "textDecoration": text_style.underline and "underline",
        "color": text_style.colour,
        "backgroundColor": style.box and style.outline_colour,
    }
    attributes = "".join(f' tts:{name}="{value}"' for name, value in styles.items() if value)
    text = escape(text, quote=False).replace("\n", "<br/>")
    return f"<span{attributes}>{text}</span>" if attributes else text
