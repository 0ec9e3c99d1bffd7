"""Convert the italic and placement tags that a user types into styling. Other text stays text."""

import re
from bisect import bisect_left
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec.structs import replace

from subtool.document import Cue
from subtool.italics import apply_italic_mask, get_italic_mask, replace_text

_TAG = re.compile(r"</?(?:i|em)>|\{(?:\\(?:i[01]|an[1-37-9]))+\}", re.IGNORECASE)
_TOKEN = re.compile(rf"{_TAG.pattern}|\w+|\S", re.IGNORECASE)
_LINE = re.compile(r"(\S(?:.*\S)?)(?:[^\S\n]*(\n)(?=\s*\S))?")


class TypedText(NamedTuple):
    text: str  # without tags, blank lines and spaces around lines
    source_offsets: list[int]  # per character of `text`, its offset in the typed text
    italics: list[bool | None]  # per character; None where no tag applies
    top: bool | None
    untagged_text: str  # the typed text without only its tags

    def map_offset(self, source_offset: int) -> int:
        """Return the offset in `text` that corresponds to `source_offset` in the typed text."""
        return bisect_left(self.source_offsets, source_offset)

    def apply_to_cue(self, cue: Cue) -> Cue:
        """Return `cue` with this text and the styling of the tags."""
        cue = replace_text(cue, self.text)
        if any(value is not None for value in self.italics):
            pairs = zip(get_italic_mask(cue), self.italics, strict=True)
            cue = apply_italic_mask(cue, [old if new is None else new for old, new in pairs])
        return cue if self.top is None else replace(cue, top=self.top)


def parse_typed_text(old_text: str, typed_text: str) -> TypedText:
    """Parse `typed_text`, an edit of `old_text`. An unclosed tag applies to the end of the text."""
    offsets, italics = list[int](), list[bool | None]()
    italic: bool | None = None
    start, top = 0, None
    for tag in _find_new_tags(old_text, typed_text):
        offsets += range(start, tag.start())
        italics += [italic] * (tag.start() - start)
        start = tag.end()
        for command in re.findall(r"[/\w]+", tag[0].lower()):
            if command.startswith("an"):
                top = command[2] in "789"
            elif command in ("i", "em", "i1"):
                italic = True
            else:  # a closing tag alone ends the italics that the text had
                italic = None if italic else False
    offsets += range(start, len(typed_text))
    italics += [italic] * (len(typed_text) - start)
    text = "".join(typed_text[offset] for offset in offsets)
    kept = [
        index
        for line in _LINE.finditer(text)
        for index in (*range(*line.span(1)), *range(*line.span(2)))
    ]
    return TypedText(
        "".join(text[index] for index in kept),
        [offsets[index] for index in kept],
        [italics[index] for index in kept],
        top,
        text,
    )


def _find_new_tags(old_text: str, typed_text: str) -> list[re.Match[str]]:
    """Return the tags in `typed_text`, except those that were literal text in `old_text`."""
    if not _TAG.search(old_text):
        return list(_TAG.finditer(typed_text))
    tokens = list(_TOKEN.finditer(typed_text))
    matcher = SequenceMatcher(None, _TOKEN.findall(old_text), [token[0] for token in tokens])
    return [
        token
        for opcode, _, _, start, stop in matcher.get_opcodes()
        if opcode != "equal"
        for token in tokens[start:stop]
        if _TAG.fullmatch(token[0])
    ]
