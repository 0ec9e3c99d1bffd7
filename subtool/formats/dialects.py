"""The tag syntax and escaping of each format, so that cue text is never parsed as markup.

SRT and SBV have no escapes, and ASS has none for a backslash. In these formats the writer inserts a
word joiner (U+2060) into any sequence that a player would parse as markup, and the reader removes
it.
"""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

WORD_JOINER = "\u2060"
_ADDED_JOINER = re.compile(rf"(?:(?<=[<{{&\\])|^){WORD_JOINER}", re.MULTILINE)

_ENTITY_NAME = r"(?:[a-zA-Z]{2,8}|#\d{1,7}|#[xX][\da-fA-F]{1,6});"
_ENTITY = re.compile(f"&{_ENTITY_NAME}")
_MARKUP_PREFIX = re.compile(
    rf"<(?=/?[a-zA-Z]|/?\Z|[^<>]*>)|\{{(?=\\|[a-zA-Z]:|\Z)|\\(?=[Nnh]|\Z)|&(?={_ENTITY_NAME})"
)
_LINE_BREAK = re.compile(r"<br ?/?>|\\N", re.IGNORECASE)
_HTML_TAG = re.compile(r"< ?(/?) ?([a-z]+)", re.IGNORECASE)
_HTML_COLOUR = re.compile(r"""color ?= ?["']?(?:#?([\da-f]{6})\b|([a-z]+))""", re.IGNORECASE)
_ASS_STYLE_ATTRIBUTES = {"i": "italic", "b": "bold", "u": "underline"}
_HTML_STYLE_ATTRIBUTES = _ASS_STYLE_ATTRIBUTES | {"em": "italic", "strong": "bold"}
_ASS_OVERRIDE = re.compile(
    r"\\(?:([ibu])(\d*)|1?c(?:&?H?([\da-fA-F]{1,8})&?)?|(r)[^\\}]*)(?= *[\\}])"
)
_ASS_ITALIC = re.compile(r"\\i\d*(?= *[\\}])")
_ASS_ESCAPES = {"N": "\n", "n": "\n", "h": "\u00a0", "{": "{", "}": "}"}

# The colours that WebVTT has a class for.
NAMED_COLOURS = {
    "white": "#FFFFFF",
    "lime": "#00FF00",
    "cyan": "#00FFFF",
    "red": "#FF0000",
    "yellow": "#FFFF00",
    "magenta": "#FF00FF",
    "blue": "#0000FF",
    "black": "#000000",
}
_COLOUR_NAMES = {colour: name for name, colour in NAMED_COLOURS.items()}

PositionedTag = tuple[int, str]  # (offset in the plain text, tag)


class TextStyle(NamedTuple):
    italic: bool = False
    bold: bool = False
    underline: bool = False
    colour: str = ""  # "#RRGGBB" or a name


@dataclass(frozen=True)
class MarkupDialect:
    """A format's tag syntax and escaping rules."""

    tag_pattern: re.Pattern[str]  # its only group captures the whole tag
    unescape_text: Callable[[str], str]
    escape_text: Callable[[str], str]
    get_enclosing_tags: Callable[[TextStyle], tuple[str, str]]  # returns (opening, closing)


def format_ass_colour(colour: str) -> str:
    """Convert "#RRGGBB" to ASS byte order, "BBGGRR"."""
    return (colour[5:7] + colour[3:5] + colour[1:3]).upper()


def _remove_joiners(text: str) -> str:
    return _ADDED_JOINER.sub("", text) if WORD_JOINER in text else text


def _decode_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _unescape_srt(text: str) -> str:
    return _remove_joiners(_decode_entities(_LINE_BREAK.sub("\n", text).replace("\\h", "\u00a0")))


def _unescape_ass(text: str) -> str:
    return _remove_joiners(re.sub(r"\\([Nnh{}])", lambda match: _ASS_ESCAPES[match[1]], text))


def _escape_ass(text: str) -> str:
    text = re.sub(r"\\(?=[Nnh{}\n]|\Z)", rf"\g<0>{WORD_JOINER}", text)
    return text.replace("{", r"\{").replace("}", r"\}").replace("\n", r"\N")


def apply_tag(tag: str, text_style: TextStyle, base_style: TextStyle) -> TextStyle:
    """Return `text_style` as changed by `tag`, an HTML tag or an ASS block (SRT has both)."""
    match = _HTML_TAG.match(tag)
    if not match:
        return _apply_ass_tag(tag, text_style, base_style)
    is_opening, name = not match[1], match[2].lower()
    if name in _HTML_STYLE_ATTRIBUTES:
        return _set_style_attribute(text_style, _HTML_STYLE_ATTRIBUTES[name], is_opening)
    if name in ("font", "c"):
        colour = _parse_html_colour(tag) or text_style.colour
        return text_style._replace(colour=colour if is_opening else "")
    return text_style


def _set_style_attribute(text_style: TextStyle, name: str, enabled: bool) -> TextStyle:
    return TextStyle._make((text_style._asdict() | {name: enabled}).values())


def _parse_html_colour(tag: str) -> str:
    """Return "#RRGGBB" for a font tag's colour or a WebVTT colour class, or "" if unknown."""
    if match := _HTML_COLOUR.search(tag):
        return f"#{match[1].upper()}" if match[1] else NAMED_COLOURS.get(match[2].lower(), "")
    class_names = tag.rstrip(">").split(".")
    return next((NAMED_COLOURS[name] for name in class_names if name in NAMED_COLOURS), "")


def _apply_ass_tag(tag: str, text_style: TextStyle, base_style: TextStyle) -> TextStyle:
    """Return `text_style` as changed by the ASS block `tag`. A reset tag restores `base_style`."""
    for tag_name, value, colour, reset in _ASS_OVERRIDE.findall(tag):
        if reset:
            text_style = base_style
        elif tag_name:
            name = _ASS_STYLE_ATTRIBUTES[tag_name]
            enabled = value != "0" if value else getattr(base_style, name)
            text_style = _set_style_attribute(text_style, name, enabled)
        else:
            colour = colour and f"#{format_ass_colour('#' + colour.zfill(6)[-6:])}"
            text_style = text_style._replace(colour=colour)
    return text_style


def _get_tag_names(text_style: TextStyle) -> list[str]:
    return [tag for tag, name in _ASS_STYLE_ATTRIBUTES.items() if getattr(text_style, name)]


def _build_html_tags(text_style: TextStyle, colour_tags: tuple[str, str]) -> tuple[str, str]:
    tag_names = _get_tag_names(text_style)
    opening = "".join(f"<{tag_name}>" for tag_name in tag_names)
    closing = "".join(f"</{tag_name}>" for tag_name in reversed(tag_names))
    return colour_tags[0] + opening, closing + colour_tags[1]


def _build_srt_tags(text_style: TextStyle) -> tuple[str, str]:
    font = f'<font color="{text_style.colour}">', "</font>"
    return _build_html_tags(text_style, font if text_style.colour else ("", ""))


def _build_vtt_tags(text_style: TextStyle) -> tuple[str, str]:
    name = _COLOUR_NAMES.get(text_style.colour)
    return _build_html_tags(text_style, (f"<c.{name}>", "</c>") if name else ("", ""))


def _build_ass_tags(text_style: TextStyle) -> tuple[str, str]:
    opening = "".join(f"\\{tag_name}1" for tag_name in _get_tag_names(text_style))
    closing = opening.replace("1", "0")
    if text_style.colour:
        opening, closing = f"{opening}\\c&H{format_ass_colour(text_style.colour)}&", f"{closing}\\c"
    return (f"{{{opening}}}", f"{{{closing}}}") if opening else ("", "")


def remove_italics(tag: str) -> str:
    if match := _HTML_TAG.match(tag):
        return "" if _HTML_STYLE_ATTRIBUTES.get(match[2].lower()) == "italic" else tag
    return _ASS_ITALIC.sub("", tag).replace("{}", "")


# Matches only the tags that players support; any other angle bracket is literal text.
SRT = MarkupDialect(
    tag_pattern=re.compile(
        r"(</?(?:[ibus]|em|strong)>|</?(?:font|span)\b[^<>\n]*>|\{(?:\\|[ycfs]:)[^{}\n]*\})",
        re.IGNORECASE,
    ),
    unescape_text=_unescape_srt,
    escape_text=lambda text: _MARKUP_PREFIX.sub(rf"\g<0>{WORD_JOINER}", text),
    get_enclosing_tags=_build_srt_tags,
)
# A ruby annotation is not part of the cue text, so it is matched as a tag.
VTT = MarkupDialect(
    tag_pattern=re.compile(r"(<rt\b[^<>]*>[^<>]*(?:</rt>)?|<(?!br ?/?>)/?[a-zA-Z\d][^<>\n]*>)"),
    unescape_text=lambda text: _decode_entities(re.sub("<br ?/?>", "\n", text)),
    escape_text=lambda text: html.escape(text, quote=False),
    get_enclosing_tags=_build_vtt_tags,
)
SBV = MarkupDialect(
    tag_pattern=re.compile("((?!))"),
    unescape_text=_remove_joiners,
    escape_text=lambda text: text,
    get_enclosing_tags=lambda text_style: ("", ""),
)
# Drawing commands after \p1 are not text, so they are matched as part of the tag.
ASS = MarkupDialect(
    tag_pattern=re.compile(
        r"(?<!\\)((?=\{[^{}]*\\p[1-9])(?:\{(?![^{}]*\\p0)[^{}]*\}[^{]*)+|\{[^{}]*\})"
    ),
    unescape_text=_unescape_ass,
    escape_text=_escape_ass,
    get_enclosing_tags=_build_ass_tags,
)

# Keyed by `Origin.format`. TTML styles are stored as SRT tags, and pysubs2 returns ASS tags for
# every format that it reads.
DIALECTS = {"srt": SRT, "vtt": VTT, "sbv": SBV, "ass": ASS, "ttml": SRT, "other": ASS}
