"""ASS and SSA reader. Lines other than valid Dialogue events are preserved verbatim."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from subtool.document import Document, Markup
from subtool.formats.reader_base import DocumentBuilder
from subtool.formats.timestamps import parse_time

EVENT_FORMAT = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
STYLE_FORMAT = (
    "Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, OutlineColour, BackColour, Bold, "
    "Italic, Underline, StrikeOut, ScaleX, ScaleY, Spacing, Angle, BorderStyle, Outline, Shadow, "
    "Alignment, MarginL, MarginR, MarginV, Encoding"
)


def _split_fields(value_list: str) -> list[str]:
    return [name.strip().lower() for name in value_list.split(",")]


@dataclass
class AssFile:
    """The event columns and styles that an ASS or SSA file declares."""

    columns: list[str] = field(default_factory=lambda: _split_fields(EVENT_FORMAT))
    styles: dict[str, dict[str, str]] = field(default_factory=dict)
    top_alignments: tuple[str, ...] = ("7", "8", "9")
    events_line_number: int = 0  # events are written after this line

    @classmethod
    def parse_header(cls, lines: Iterable[tuple[int, str]]) -> "AssFile":
        """Return the event columns and styles declared in `lines`, (line number, text) pairs."""
        ass_file, style_columns = cls(), _split_fields(STYLE_FORMAT)
        for line_number, line in lines:
            kind, _, value = line.strip().lower().partition(":")
            if kind == "[v4 styles]":
                ass_file.top_alignments = ("5", "6", "7")
            elif kind == "[events]":
                ass_file.events_line_number = line_number
            elif kind == "format" and {"start", "end", "text"} <= set(_split_fields(value)):
                ass_file.columns, ass_file.events_line_number = _split_fields(value), line_number
            elif kind == "format":
                style_columns = _split_fields(value)
            elif kind == "style":
                style = dict(zip(style_columns, _split_fields(value), strict=False))
                ass_file.styles[style.get("name", "")] = style
        return ass_file

    def split_event(self, event: str) -> list[str] | None:
        """Return one field per Format column of `event`, or None if it has too few fields.

        `event` is the text after "Dialogue:". Extra commas belong to Text, which may be any column.
        """
        text_index = self.columns.index("text")
        *before, rest = event.split(",", text_index)
        fields = before + rest.rsplit(",", len(self.columns) - text_index - 1)
        return fields if len(fields) == len(self.columns) else None

    def get_event_style(self, fields: list[str]) -> dict[str, str]:
        """Return the style that the event with `fields` names, or {} if it is undeclared."""
        event = dict(zip(self.columns, fields, strict=True))
        return self.styles.get(event.get("style", "").strip().lstrip("*").lower(), {})

    def has_top_style(self, fields: list[str]) -> bool:
        return self.get_event_style(fields).get("alignment") in self.top_alignments


def parse_ass(text: str) -> Document:
    builder = DocumentBuilder("ass")
    lines = list(enumerate(text.removesuffix("\n").split("\n"), 1))
    ass_file = AssFile.parse_header(line for line in lines if not _is_dialogue(line[1]))
    for line_number, line in lines:
        if not (_is_dialogue(line) and _read_event(builder, ass_file, line_number, line)):
            builder.blocks.append((line_number, line))
    return builder.build_document()


def _is_dialogue(line: str) -> bool:
    return line.lstrip()[:8].lower() == "dialogue"


def _read_event(builder: DocumentBuilder, ass_file: AssFile, line_number: int, line: str) -> bool:
    """Add the cue of Dialogue `line` to `builder`. If invalid, record an error and return False."""
    fields = ass_file.split_event(line.partition(":")[2].lstrip())
    if fields is None:
        cause = "the event has fewer fields than the Format line"
        builder.report_invalid_cue(line_number, cause, line)
        return False
    event = dict(zip(ass_file.columns, fields, strict=True))
    start, end = parse_time(event["start"].strip()), parse_time(event["end"].strip())
    if start is None or end is None:
        builder.report_invalid_cue(line_number, "invalid timestamps", line)
        return False
    style = ass_file.get_event_style(fields)
    text_index = ass_file.columns.index("text")
    markup = Markup(
        line_number,
        (start, end),
        fields[text_index],
        before="".join(f"{value}," for value in fields[:text_index]),
        after="".join(f",{value}" for value in fields[text_index + 1 :]),
        italic_style=style.get("italic", "0") not in ("0", ""),
    )
    builder.add_cue(markup, top=ass_file.has_top_style(fields))
    return True
