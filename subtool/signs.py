"""Signs: cues for on-screen text. They form a layer of their own, which may overlap dialogue."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import attrgetter

from msgspec.structs import replace

from subtool.document import Cue, Document


def separate_signs(document: Document) -> tuple[Document, list[Cue]]:
    """Return (`document` with only its dialogue cues, its signs)."""
    if not (signs := [cue for cue in document.cues if cue.is_sign]):
        return document, signs
    return replace(document, cues=tuple(cue for cue in document.cues if not cue.is_sign)), signs


def add_signs(document: Document, signs: Sequence[Cue]) -> Document:
    return replace(document, cues=tuple(sorted([*document.cues, *signs], key=attrgetter("start"))))


def find_neighbor_index(cues: Sequence[Cue], index: int, direction: int) -> int | None:
    """Return the index of the next (`direction` 1) or previous (-1) cue in the same layer."""
    indices = range(index + direction, len(cues) if direction > 0 else -1, direction)
    return next((other for other in indices if cues[other].is_sign == cues[index].is_sign), None)


class OverlapIndex:
    """Tests whether a cue overlaps any of `cues`, which are sorted by start."""

    def __init__(self, cues: Iterable[Cue]) -> None:
        spans = [(cue.start, cue.end) for cue in cues]
        self._starts = [start for start, _ in spans]
        self._max_ends = list(accumulate((end for _, end in spans), max))

    def has_overlap(self, cue: Cue) -> bool:
        count = bisect_left(self._starts, cue.end)
        return count > 0 and self._max_ends[count - 1] > cue.start


def infer_signs(cues: Sequence[Cue]) -> list[Cue]:
    """Mark as signs the sorted `cues` that are at the top while another is at the bottom.

    Subtitle formats have no field for a sign.
    """
    if not any(cue.top for cue in cues):
        return list(cues)
    bottom_cues = OverlapIndex(cue for cue in cues if not cue.top and cue.text)
    return [
        replace(cue, is_sign=True) if cue.top and bottom_cues.has_overlap(cue) else cue
        for cue in cues
    ]
