"""Code shared by the readers: limits, error reporting and document construction."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from subtool.document import Cue, Document, Markup, Origin
from subtool.formats.dialects import DIALECTS
from subtool.formats.markup import parse_markup, read_italics
from subtool.formats.placement import is_top_aligned
from subtool.languages import UNKNOWN_LANGUAGE
from subtool.signs import infer_signs

MAX_CUE_COUNT = 200_000
MAX_CUE_CHARACTERS = 1_000_000  # includes tags, because an ASS drawing can be long
MAX_QUOTED_CHARACTERS = 60


class SubtitleParseError(Exception):
    """The whole file is unreadable. The message gives the cause; the caller adds the path."""


@dataclass
class DocumentBuilder:
    """Accumulates the cues, non-cue blocks and diagnostics of a file being parsed."""

    format: str
    cues: list[Cue] = field(default_factory=list)
    blocks: list[tuple[int, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_cue(self, markup: Markup, top: bool = False) -> None:
        """Append a cue parsed from `markup`. `top` applies only if it has no alignment tag."""
        self._check_cue_count()
        if len(markup.text) > MAX_CUE_CHARACTERS:
            raise SubtitleParseError(
                f"line {markup.line}: the cue exceeds {MAX_CUE_CHARACTERS:,} characters"
            )
        start, end = markup.span
        if start < 0 or end < 0:
            self.notes.append(f"line {markup.line}: a negative timestamp was clamped to 0")
        elif end < start:
            self.notes.append(f"line {markup.line}: the cue ends before it starts")
        tagged = parse_markup(markup.text, DIALECTS[self.format])
        italic, italic_ranges = read_italics(tagged, markup.italic_style)
        top = is_top_aligned(tagged.tags, default=top)
        self.cues.append(
            Cue(
                max(start, 0),
                max(end, 0),
                tagged.text,
                italic=italic,
                top=top,
                markup=markup,
                italic_ranges=italic_ranges,
            )
        )

    def report_invalid_cue(self, line_number: int, cause: str, text: str) -> None:
        self._check_cue_count()
        excerpt = text.strip()[:MAX_QUOTED_CHARACTERS]
        self.problems.append(f'line {line_number}: {cause}: "{excerpt}"')

    def _check_cue_count(self) -> None:
        if len(self.cues) + len(self.problems) >= MAX_CUE_COUNT:
            raise SubtitleParseError(f"more cues than the limit of {MAX_CUE_COUNT:,}")

    def build_document(self, language: str = UNKNOWN_LANGUAGE) -> Document:
        """Return the document. Raise SubtitleParseError if no cue was parsed."""
        if not self.cues:
            raise SubtitleParseError(": ".join(["no readable cues", *self.problems[:1]]))
        origin = Origin(self.format, tuple(self.blocks), tuple(self.problems), tuple(self.notes))
        cues = infer_signs(sorted(self.cues, key=lambda cue: cue.start))
        return build_document(cues, language, origin)


def build_document(cues: Iterable[Cue], language: str, origin: Origin) -> Document:
    """Return a document with `cues` sorted by start time.

    `Document.words` is set only if every dialogue cue has word timestamps. Otherwise, rebuilding
    the cues from those words would drop the cues that have none.
    """
    sorted_cues = tuple(sorted(cues, key=lambda cue: cue.start))
    dialogue = [cue for cue in sorted_cues if not cue.is_sign]
    has_words = all(cue.words for cue in dialogue)
    words = tuple(word for cue in dialogue for word in cue.words) if has_words else ()
    return Document(language=language, words=words, cues=sorted_cues, origin=origin)
