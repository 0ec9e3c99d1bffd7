"""Reader and writer for Whisper's JSON format, with one segment per cue."""

import math
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, Struct
from msgspec.structs import replace

from subtool.document import MAX_TIME_MS, Cue, Document, Origin, TextRange, Word, clamp_probability
from subtool.formats.markup import normalize_cue
from subtool.formats.reader_base import MAX_CUE_COUNT, SubtitleParseError, build_document
from subtool.formats.text import join_lines, normalize_text
from subtool.formats.writer_base import get_text_cues
from subtool.italics import apply_italic_mask, get_italic_mask
from subtool.languages import UNKNOWN_LANGUAGE, find_language

Seconds = Annotated[float, Meta(ge=0, lt=MAX_TIME_MS / 1000)]
PROBABILITY_DECIMALS = 4
MAX_ITALIC_RANGES = 1000  # per segment; bounds the time to read them. Guess.
CONFIDENCE_SIGNIFICANT_DIGITS = 6  # not decimals, so that values near 0 still rank


class _JsonWord(Struct):
    word: str
    start: Seconds | None = None  # WhisperX gives numerals no timestamps
    end: Seconds | None = None
    probability: float = 1.0
    # Typed as `object`, because other tools use these names for other types.
    alternatives: object = UNSET
    is_turn_start: object = UNSET


class _JsonSegment(Struct, kw_only=True):
    id: object = 0
    start: Seconds
    end: Seconds
    text: str
    confidence: object = UNSET  # derived from `words`, so the reader ignores it
    italic: object = UNSET
    italic_ranges: object = UNSET
    top: object = UNSET
    is_sign: object = UNSET
    words: list[_JsonWord] | None = None


class _JsonTranscript(Struct, kw_only=True):
    text: str | None = None
    language: str | None = None
    segments: Annotated[list[_JsonSegment], Meta(max_length=MAX_CUE_COUNT)]


def render_json(document: Document) -> str:
    segments = [_build_segment(index, cue) for index, cue in enumerate(get_text_cues(document))]
    text = join_lines("\n".join(segment.text for segment in segments))
    transcript = _JsonTranscript(text=text, language=document.language, segments=segments)
    return msgspec.json.format(msgspec.json.encode(transcript), indent=1).decode() + "\n"


def _build_segment(index: int, cue: Cue) -> _JsonSegment:
    cue = normalize_cue(cue)
    words = [
        _JsonWord(
            word.text,
            word.start / 1000,
            word.end / 1000,
            round(clamp_probability(word.probability), PROBABILITY_DECIMALS),
            word.alternatives or UNSET,
            word.is_turn_start or UNSET,
        )
        for word in cue.words
    ]
    # Use the rounded probabilities, so that converting the file again gives the same value.
    confidence = math.prod(word.probability for word in words)
    return _JsonSegment(
        id=index,
        start=cue.start / 1000,
        end=cue.end / 1000,
        text=cue.text,
        confidence=float(f"{confidence:.{CONFIDENCE_SIGNIFICANT_DIGITS}g}"),
        italic=cue.italic or UNSET,
        italic_ranges=cue.italic_ranges or UNSET,
        top=cue.top or UNSET,
        is_sign=cue.is_sign or UNSET,
        words=words,
    )


def parse_json(text: str) -> Document:
    try:
        transcript = msgspec.json.decode(text, type=_JsonTranscript, strict=False)
    except (ValueError, RecursionError) as error:
        raise SubtitleParseError(f"not valid Whisper JSON ({error})") from error
    language = find_language(transcript.language or "") or UNKNOWN_LANGUAGE
    return build_document(map(_convert_segment, transcript.segments), language, Origin("json"))


def _convert_segment(segment: _JsonSegment) -> Cue:
    start, end = round(segment.start * 1000), round(segment.end * 1000)
    cue = Cue(start, end, segment.text, italic=segment.italic is True, top=segment.top is True)
    if isinstance(segment.italic_ranges, list):
        with suppress(msgspec.ValidationError):
            ranges = segment.italic_ranges[:MAX_ITALIC_RANGES]
            cue = replace(cue, italic_ranges=msgspec.convert(ranges, tuple[TextRange, ...]))
            cue = apply_italic_mask(cue, get_italic_mask(cue))
    cue = normalize_cue(cue)
    return replace(cue, words=_convert_words(segment, cue.text), is_sign=segment.is_sign is True)


def _convert_words(segment: _JsonSegment, text: str) -> tuple[Word, ...]:
    """Return the words of `segment`, restoring missing leading spaces from the cue's `text`.

    Return () if a word lacks timestamps or the words do not match `text`, as after a manual edit.
    """
    words: list[Word] = []
    remaining_text = " " + join_lines(text)
    for word in segment.words or ():
        if not (word_text := join_lines(normalize_text(word.word))):
            continue
        skipped_text, matched_text, remaining_text = remaining_text.partition(word_text)
        if not matched_text or skipped_text.strip(" -–—") or word.start is None or word.end is None:
            return ()
        has_leading_space = word.word[0] == " " or (skipped_text and (words or word_text.isascii()))
        start, end = round(word.start * 1000), round(word.end * 1000)
        alternatives = word.alternatives if isinstance(word.alternatives, list) else []
        words.append(
            Word(
                " " * bool(has_leading_space) + word_text,
                start,
                end,
                clamp_probability(word.probability),
                is_turn_start=word.is_turn_start is True,
                alternatives=tuple(
                    normalize_text(item) for item in alternatives if isinstance(item, str)
                ),
            )
        )
    return () if remaining_text.strip() else tuple(words)
