"""The plain data that every stage shares. Times are integer milliseconds on the player's clock."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_TIME_MS = 1000 * 3_600_000  # for subtitle files and edits
# Frame rates outside this range are ignored: they come from slide shows, or from files that report
# their time base as the frame rate. Both bounds are guesses.
MIN_FPS = 10
MAX_FPS = 120

# These bounds are validated when a project is read or written. Version 1 projects may exceed
# MAX_TIME_MS. A language tag becomes part of file names.
Time = Annotated[int, Meta(ge=-10 * MAX_TIME_MS, le=10 * MAX_TIME_MS)]
LanguageTag = Annotated[str, Meta(pattern=r"^[A-Za-z0-9-]{0,35}\Z")]
PositiveInt = Annotated[int, Meta(ge=1, le=2**32)]
Span = tuple[Time, Time]
TextRange = tuple[int, int]  # start and end character offsets

FlagKind = Literal[
    "missed",  # speech that yielded no words
    "singing",
    "unsure",  # low-confidence words
    "removed",  # the hallucination filter removed words here
    "language",  # a passage in another language
    "ad-lib",  # speech that the script lacks
    "unspoken",  # script text that is not spoken
]


class Word(Struct, frozen=True, omit_defaults=True):
    """A timed word. `text` has its punctuation and leading space, so words concatenate to text."""

    text: str
    start: Time
    end: Time
    probability: float = 1.0  # that the word is correct, with no word missing beside it
    language: LanguageTag = ""  # set only if it is not the document's `spoken_language`
    is_turn_start: bool = False  # the speaker differs from the previous word's
    alternatives: tuple[str, ...] = ()  # the model's other candidates, best first, unpunctuated


class Markup(Struct, frozen=True, omit_defaults=True):
    """A cue's source in the subtitle file that it was read from. Edits leave it unchanged."""

    line: int
    span: Span
    text: str  # with its tags
    before: str = ""  # a number or an identifier; in ASS, the fields before the text
    after: str = ""  # a position; in ASS, any fields after the text
    italic_style: bool = False


class Origin(Struct, frozen=True, omit_defaults=True):
    """The rest of a subtitle file, so that writing it in its own format is lossless."""

    format: str
    blocks: tuple[tuple[int, str], ...] = ()  # headers, styles and comments, by line number
    problems: tuple[str, ...] = ()  # "line 12: ...", for each cue that could not be read
    notes: tuple[str, ...] = ()  # assumptions that the reader made


class Cue(Struct, frozen=True, omit_defaults=True):
    """One subtitle. `text` is plain text with a newline between lines, never markup."""

    start: Time
    end: Time
    text: str
    words: tuple[Word, ...] = ()
    italic: bool = False  # all of `text`
    edited: bool = False  # the user changed it
    checked: bool = False
    top: bool = False  # shown at the top of the video
    markup: Markup | None = None
    is_layout_locked: bool = False  # the user set a line break, a cue boundary or a time
    transcript_span: Span | None = None  # of the transcript words that it replaces
    comment: str = ""  # a reviewer's note, which no subtitle file shows
    italic_ranges: tuple[TextRange, ...] = ()  # in `text`, if only part is italic; see italics.py
    is_sign: bool = False  # on-screen text, which replaces no speech and may overlap dialogue

    @property
    def is_text_locked(self) -> bool:
        """Whether the cue's words take precedence over the transcript's."""
        return self.edited or self.checked or bool(self.comment)

    @property
    def confidence(self) -> float:
        """The probability that all of the cue's words are correct."""
        return math.prod(word.probability for word in self.words)


class Flag(Struct, frozen=True, omit_defaults=True):
    """A span that a reviewer should check."""

    start: Time
    end: Time
    kind: FlagKind
    reason: str


class Removal(Struct, frozen=True, omit_defaults=True):
    """Words omitted from the subtitles, such as hallucinations, kept so review can restore them."""

    words: tuple[Word, ...]
    reason: str


class Passage(Struct, frozen=True, omit_defaults=True):
    """A span of speech in one language."""

    start: Time
    end: Time
    language: LanguageTag


class Document(Struct, frozen=True, omit_defaults=True):
    """A transcript (`words`, `speech` and `passages`), which no edit changes, and its cues."""

    language: LanguageTag = "und"  # BCP 47 tag of the text; "en" for a translation
    spoken_language: LanguageTag = "und"
    duration: Time = 0
    frame_rate: tuple[PositiveInt, PositiveInt] | None = None  # numerator and denominator
    video_size: tuple[PositiveInt, PositiveInt] | None = None  # width and height, as displayed
    words: tuple[Word, ...] = ()
    speech: tuple[Span, ...] = ()
    passages: tuple[Passage, ...] = ()
    shot_changes: tuple[Time, ...] | None = None  # None until detection has run
    flags: tuple[Flag, ...] = ()
    removals: tuple[Removal, ...] = ()
    cues: tuple[Cue, ...] = ()
    deleted_spans: tuple[Span, ...] = ()  # of cues that the user deleted
    dismissed_spans: tuple[Span, ...] = ()  # flagged spans that the user left without a cue
    unmatched_cues: tuple[Cue, ...] = ()  # locked cues that lost their speech or a merge conflict
    origin: Origin | None = None  # for a document read from a subtitle file

    @property
    def fps(self) -> Fraction | None:
        return Fraction(*self.frame_rate) if self.frame_rate else None

    @property
    def is_translation(self) -> bool:
        return self.spoken_language not in ("und", self.language)

    @property
    def has_edits(self) -> bool:
        """Whether there are text-locked or unmatched cues, or deleted or dismissed spans."""
        has_spans = bool(self.deleted_spans or self.dismissed_spans or self.unmatched_cues)
        return has_spans or any(cue.is_text_locked for cue in self.cues)


def join_comments(cues: Iterable[Cue]) -> str:
    """Return the distinct comments of `cues` as one comment."""
    return "; ".join(dict.fromkeys(cue.comment for cue in cues if cue.comment))


def clamp_probability(value: float) -> float:
    """Limit `value`, which may come from an untrusted file, to [0, 1]. NaN gives 0."""
    return 1.0 if value > 1 else value if value > 0 else 0.0
