"""Read glossary files, and find the speech that a change of terms may affect."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from subtool.document import Document, Span, Word
from subtool.errors import SubtoolError
from subtool.files import MEGABYTE, read_text
from subtool.spans import intersect_spans, merge_spans

MAX_GLOSSARY_BYTES = MEGABYTE
MAX_TERM_LENGTH = 200  # characters
MAX_TERM_WORDS = 6  # transcript words that one term may have been split into (guess)
MIN_SIMILARITY_PERCENT = 70  # between a term and its mistranscription (guess)
MIN_DISTINCTIVE_LENGTH = 6  # letters; a shorter term resembles many lowercase words (guess)
MIN_UTTERANCE_GAP_MS = 400  # guess

_COMMENT = re.compile(r"#+(\s|$)")  # "#MeToo" is a term
# A term with an optional list bullet, and a spreadsheet's quotes and empty cells.
_LINE = re.compile(r'(?:[-*•] |[ ,;])*(?:"(?P<quoted>.*)"|(?P<bare>.*?))[ ,;]*')


def read_glossary(path: Path) -> tuple[str, ...]:
    """Return the distinct terms in order, skipping blank lines and `# comments`."""
    terms = []
    for number, line in enumerate(read_text(path, max_bytes=MAX_GLOSSARY_BYTES).split("\n"), 1):
        line = " ".join(unicodedata.normalize("NFC", line).split())
        if _COMMENT.match(line):
            continue
        if len(line) > MAX_TERM_LENGTH:
            raise SubtoolError(
                f"{path}: line {number} is over {MAX_TERM_LENGTH} characters; "
                "a glossary has one name or term a line"
            )
        match = _LINE.fullmatch(line)
        assert match
        terms.append((match["bare"] or match["quoted"] or "").replace('""', '"').strip())
    return tuple(dict.fromkeys(filter(None, terms)))


def find_affected_spans(
    document: Document, added_terms: Collection[str], removed_terms: Collection[str]
) -> list[Span]:
    """Return the spans of utterances with a removed term, or a likely misspelling of an added one.

    Words that the user has locked do not count, because a new transcript would not change them.
    """
    from rapidfuzz import fuzz, process

    locked = [c.transcript_span for c in document.cues if c.is_text_locked and c.transcript_span]
    locked = merge_spans([*locked, *document.deleted_spans])
    keys, spans = [_normalize_term(term) for term in added_terms], []
    for span, words in _split_utterances(document):
        words = [word for word in words if not intersect_spans(locked, (word.start, word.end))]
        text = "".join(word.text for word in words)
        absent_keys = [key for key, term in zip(keys, added_terms, strict=True) if term not in text]
        phrases = (
            "".join(word.text for word in words[start:stop]).strip()
            for start in range(len(words) * bool(absent_keys))
            for stop in range(start + 1, min(start + MAX_TERM_WORDS, len(words)) + 1)
        )
        has_near_miss = any(
            len(match[0]) >= MIN_DISTINCTIVE_LENGTH or not phrase[:1].islower()
            for phrase in phrases
            for match in process.extract(
                _normalize_term(phrase),
                absent_keys,
                scorer=fuzz.ratio,
                score_cutoff=MIN_SIMILARITY_PERCENT,
            )
        )
        if has_near_miss or any(term in text for term in removed_terms):
            spans.append(span)
    return spans


def replace_utterance(
    document: Document,
    span: Span,
    new: Document,
    added_terms: Collection[str],
    removed_terms: Collection[str],
) -> Document:
    """Return `document` with its words in `span` replaced by those of the transcript `new`.

    The old words, transcribed with more context, stay unless `new` has more occurrences of one of
    `added_terms` or fewer of one of `removed_terms`.
    """
    before = [word for word in document.words if word.start < span[0]]
    after = [word for word in document.words if word.start >= span[1]]
    old_words = document.words[len(before) : len(document.words) - len(after)]
    old_text, new_text = ("".join(word.text for word in words) for words in (old_words, new.words))
    is_gained = any(new_text.count(term) > old_text.count(term) for term in added_terms)
    is_lost = any(new_text.count(term) < old_text.count(term) for term in removed_terms)
    if not new.words or not (is_gained or is_lost):
        return document
    words = [replace(word, language=old_words[0].language) for word in new.words]
    words[0] = replace(words[0], is_turn_start=old_words[0].is_turn_start)
    flags = [f for f in document.flags if f.kind != "unsure" or not span[0] <= f.start < span[1]]
    flags += [flag for flag in new.flags if flag.kind == "unsure"]
    flags.sort(key=lambda flag: flag.start)
    return replace(document, words=(*before, *words, *after), flags=tuple(flags))


def _normalize_term(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _split_utterances(document: Document) -> Iterator[tuple[Span, Sequence[Word]]]:
    """Yield (padded span, words), splitting at each gap of at least MIN_UTTERANCE_GAP_MS."""
    words, first, padding = document.words, 0, MIN_UTTERANCE_GAP_MS // 2
    for index, word in enumerate(words, 1):
        if index == len(words) or words[index].start - word.end >= MIN_UTTERANCE_GAP_MS:
            yield (max(words[first].start - padding, 0), word.end + padding), words[first:index]
            first = index
