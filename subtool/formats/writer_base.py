"""Code shared by the writers: cue markup, and the non-cue blocks of the source file."""

from collections.abc import Iterable, Iterator

from subtool.document import Cue, Document
from subtool.formats.dialects import DIALECTS
from subtool.formats.markup import (
    build_cue_runs,
    convert_runs_to_tags,
    render_markup,
    update_markup,
)
from subtool.formats.text import normalize_text


def has_origin_format(document: Document, format: str) -> bool:
    return document.origin is not None and document.origin.format == format


def get_text_cues(document: Document) -> list[Cue]:
    """Return the cues that have text. Others, such as ASS drawings, cannot be converted."""
    return [cue for cue in document.cues if normalize_text(cue.text)]


def render_cue_text(cue: Cue, document: Document, format: str) -> str:
    dialect = DIALECTS[format]
    if cue.markup and has_origin_format(document, format):
        return update_markup(cue, dialect, document.language)
    tagged = convert_runs_to_tags(build_cue_runs(cue, document), dialect)
    return render_markup(tagged, dialect, document.language)


def interleave_blocks(
    cues: Iterable[tuple[int, str]], blocks: Iterable[tuple[int, str]]
) -> Iterator[str]:
    """Yield the text of `cues` in order, inserting `blocks` (headers, comments) by line number.

    Both arguments are (source line number, text) pairs.
    """
    pending_blocks = sorted(blocks, reverse=True)
    for line_number, cue in cues:
        while pending_blocks and pending_blocks[-1][0] < line_number:
            yield pending_blocks.pop()[1]
        yield cue
    yield from (block for _, block in reversed(pending_blocks))
