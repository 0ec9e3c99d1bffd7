"""Split marked-up cue text into plain text and tags, and render it back.

A cue read from a file keeps its markup. In the source format an unedited cue is written verbatim,
and an edited cue's tags are moved to the corresponding offsets. In any other format its italic,
bold, underline and colour are converted to that format's tags. Italics come from the cue's own
fields, which the reader sets and edits change.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import replace

from subtool.document import Cue, Document, TextRange
from subtool.formats.dialects import (
    DIALECTS,
    MarkupDialect,
    PositionedTag,
    TextStyle,
    apply_tag,
    remove_italics,
)
from subtool.formats.text import (
    POP_DIRECTIONAL_FORMATTING,
    RIGHT_TO_LEFT_EMBEDDING,
    is_right_to_left,
    normalize_text,
)
from subtool.italics import convert_mask_to_italics, get_italic_mask, replace_text

MAX_DIFF_CHARACTERS = 500  # guess: longer than any real cue; the diff takes quadratic time

StyledRun = tuple[str, TextStyle]


class TaggedText(NamedTuple):
    text: str
    tags: list[PositionedTag]


def parse_markup(markup_text: str, dialect: MarkupDialect) -> TaggedText:
    """Return the normalised plain text of `markup_text` and its tags as (offset, tag) pairs."""
    texts, tags, offset = [], [], 0
    for index, part in enumerate(dialect.tag_pattern.split(markup_text)):
        if index % 2:
            tags.append((offset, part))
        elif part:
            texts.append(dialect.unescape_text(part))
            offset += len(texts[-1])
    text = "".join(texts)
    return remap_tags(TaggedText(text, tags), normalize_text(text))


def remap_tags(tagged: TaggedText, text: str) -> TaggedText:
    """Return `text`, an edit of `tagged.text`, with each tag moved to stay at the same word."""
    old_text = tagged.text
    if text == old_text or not tagged.tags:
        return TaggedText(text, tagged.tags)
    offset_map = [min(offset, len(text)) for offset in range(len(old_text) + 1)]
    has_inner_tags = any(0 < offset < len(old_text) for offset, _ in tagged.tags)
    if has_inner_tags and max(len(old_text), len(text)) <= MAX_DIFF_CHARACTERS:
        offset_map = _map_offsets(old_text, text)
    offset_map[len(old_text)], offset_map[0] = len(text), 0
    return TaggedText(text, [(offset_map[offset], tag) for offset, tag in tagged.tags])


def _map_offsets(old_text: str, new_text: str) -> list[int]:
    """Return the offset in `new_text` for each offset in `old_text`, including its end.

    The diff compares whole words and treats line breaks as spaces.
    """
    old_words, new_words = (
        re.findall(r"[^\W\u0e00-\u9fff]+|.", text.replace("\n", " "))
        for text in (old_text, new_text)
    )
    offset_map: list[int] = []
    start = 0
    opcodes = SequenceMatcher(None, old_words, new_words, autojunk=False).get_opcodes()
    for _, old_start, old_end, new_start, new_end in opcodes:
        old_length = len("".join(old_words[old_start:old_end]))
        new_length = len("".join(new_words[new_start:new_end]))
        offset_map += (start + index * new_length // old_length for index in range(old_length))
        start += new_length
    return [*offset_map, start]


def _iter_styled_runs(tagged: TaggedText, is_base_italic: bool) -> Iterator[StyledRun]:
    """Yield (text, style) for the text between tags, starting in italics if `is_base_italic`."""
    text_style = base_style = TextStyle(italic=is_base_italic)
    start = 0
    for offset, tag in tagged.tags:
        if offset > start:
            yield tagged.text[start:offset], text_style
        text_style, start = apply_tag(tag, text_style, base_style), offset
    if start < len(tagged.text):
        yield tagged.text[start:], text_style


def read_italics(tagged: TaggedText, is_base_italic: bool) -> tuple[bool, tuple[TextRange, ...]]:
    """Return the values of `Cue.italic` and `Cue.italic_ranges` that the tags of `tagged` give."""
    if not (tagged.tags or is_base_italic):
        return False, ()
    runs = _iter_styled_runs(tagged, is_base_italic)
    mask = [text_style.italic for text, text_style in runs for _ in text]
    return convert_mask_to_italics(tagged.text, mask)


def restore_italic_ranges(cue: Cue, dialect: MarkupDialect) -> Cue:
    """Return `cue`, stored before cues had `italic_ranges`, with those that its markup gives."""
    if cue.italic or not cue.markup:
        return cue
    tagged = remap_tags(parse_markup(cue.markup.text, dialect), cue.text)
    return replace(cue, italic_ranges=read_italics(tagged, cue.markup.italic_style)[1])


def _apply_italics(runs: Iterable[StyledRun], cue: Cue) -> list[StyledRun]:
    """Return `runs`, which divide `cue.text`, with the italics of `cue` instead of their own."""
    mask = iter(get_italic_mask(cue))
    return [
        ("".join(character for character, _ in group), text_style._replace(italic=is_italic))
        for text, text_style in runs
        for is_italic, group in groupby(zip(text, mask, strict=False), key=itemgetter(1))
    ]


def build_cue_runs(cue: Cue, document: Document) -> list[StyledRun]:
    """Return the cue's text as (substring, style) pairs, split wherever the style changes."""
    cue = normalize_cue(cue)
    runs = [(cue.text, TextStyle(italic=cue.italic))]
    if cue.markup and document.origin and document.origin.format in DIALECTS:
        original = parse_markup(cue.markup.text, DIALECTS[document.origin.format])
        runs = list(_iter_styled_runs(remap_tags(original, cue.text), cue.markup.italic_style))
    if cue.italic_ranges or any(text_style.italic != cue.italic for _, text_style in runs):
        runs = _apply_italics(runs, cue)
    return [
        ("".join(run_text for run_text, _ in group), text_style)
        for text_style, group in groupby(runs, key=itemgetter(1))
    ]


def normalize_cue(cue: Cue) -> Cue:
    return replace_text(cue, normalize_text(cue.text))


def convert_runs_to_tags(runs: list[StyledRun], dialect: MarkupDialect) -> TaggedText:
    """Return the joined text of the (text, style) `runs`, with `dialect` tags for each style."""
    tags: list[PositionedTag] = []
    offset = 0
    for text, text_style in runs:
        opening, closing = dialect.get_enclosing_tags(text_style)
        tags += (offset, opening), (offset + len(text), closing)
        offset += len(text)
    return TaggedText("".join(text for text, _ in runs), [tag for tag in tags if tag[1]])


def update_markup(cue: Cue, dialect: MarkupDialect, language: str) -> str:
    """Return `cue.markup.text`, updated to match any edits to the text and italics of `cue`."""
    markup = cue.markup
    assert markup
    original, is_base_italic = parse_markup(markup.text, dialect), markup.italic_style
    cue = normalize_cue(cue)
    tagged = remap_tags(original, cue.text)
    if read_italics(tagged, is_base_italic) != (cue.italic, cue.italic_ranges):
        tagged = _replace_italic_tags(tagged, cue, dialect, is_base_italic)
    elif cue.text == original.text:
        return markup.text
    return render_markup(tagged, dialect, language)


def _replace_italic_tags(
    tagged: TaggedText, cue: Cue, dialect: MarkupDialect, is_base_italic: bool
) -> TaggedText:
    """Return `tagged` with tags for the italics of `cue`, which enclose none of its other tags.

    The tags therefore nest properly, and no reset tag cancels them.
    """
    opening, closing = dialect.get_enclosing_tags(TextStyle(italic=True))
    if is_base_italic:
        opening, closing = closing, opening
    other_tags = [(offset, rest) for offset, tag in tagged.tags if (rest := remove_italics(tag))]
    mask, tags, start = get_italic_mask(cue), list[PositionedTag](), 0
    for end, other_tag in [*other_tags, (len(mask), "")]:
        for is_italic, group in groupby(mask[start:end]):
            stop = start + len(list(group))
            if is_italic != is_base_italic:
                tags += (start, opening), (stop, closing)
            start = stop
        tags.append((end, other_tag))
    return TaggedText(tagged.text, [tag for tag in tags if tag[1]])


def render_markup(tagged: TaggedText, dialect: MarkupDialect, language: str) -> str:
    """Return the escaped text with its tags inserted.

    Each line of right-to-left text is wrapped in a directional embedding. Many players assume
    left-to-right, which puts the final punctuation of Arabic or Hebrew on the wrong side.
    """
    text, tags = tagged
    if is_right_to_left(text, language):
        lines = list(re.finditer(".+", text))
        ends = [(line.end(), POP_DIRECTIONAL_FORMATTING) for line in lines]
        starts = [(line.start(), RIGHT_TO_LEFT_EMBEDDING) for line in lines]
        tags = sorted([*ends, *tags, *starts], key=itemgetter(0))
    parts: list[str] = []
    start = 0
    for offset, tag in tags:
        parts += dialect.escape_text(text[start:offset]), tag
        start = offset
    return "".join(parts) + dialect.escape_text(text[start:])
