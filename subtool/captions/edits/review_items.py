"""What to review: the flags on each cue, and the spans that have no cue."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from subtool.captions.edits.layers import list_layer_indices
from subtool.document import Cue, Document, Flag, Removal
from subtool.spans import (
    get_hull,
    get_midpoint,
    has_overlap,
    intersect_spans,
    is_covered,
    merge_spans,
    subtract_spans,
)

MIN_UNCUED_SPEECH_MS = 800  # a shorter span is a breath or VAD padding; guess
RULE_FLAG_KIND = "rule violation"


class ReviewItem(NamedTuple):
    """A span to review that has no cue: a removal, a flag or speech found by VAD."""

    start: int
    end: int
    kind: str
    reason: str
    removal: Removal | None = None
    checked: bool = False

    @property
    def text(self) -> str:
        return "".join(word.text for word in self.removal.words).strip() if self.removal else ""


def is_removal_flag(flag: Flag, removal: Removal) -> bool:
    """Return whether `flag` is the notice that the words in `removal` were omitted."""
    first, last = removal.words[0], removal.words[-1]
    if flag.kind == "removed":
        return has_overlap((flag.start, flag.end), (first.start, last.end))
    return flag.kind in ("ad-lib", "unspoken") and flag.start == first.start


def _get_non_removal_flags(document: Document) -> list[Flag]:
    """Return the flags other than notices of omitted words, which are listed separately."""
    removals = {removal.words[0].start: removal for removal in document.removals if removal.words}
    return [
        flag
        for flag in document.flags
        if flag.kind != "removed"
        if not (flag.start in removals and is_removal_flag(flag, removals[flag.start]))
    ]


def group_flags_by_cue(document: Document) -> dict[int, list[Flag]]:
    """Return the flags on each dialogue cue that has any, by cue index."""
    cues, flags_by_cue = document.cues, dict[int, list[Flag]]()
    indices = list_layer_indices(document, is_sign=False)
    starts = [cues[index].start for index in indices]
    for flag in _get_non_removal_flags(document):
        start_index = max(bisect_left(starts, flag.start) - 1, 0)
        for index in indices[start_index : bisect_left(starts, flag.end + 1)]:
            if _is_flag_on_cue(flag, cues[index]):
                flags_by_cue.setdefault(index, []).append(flag)
    return flags_by_cue


def _is_flag_on_cue(flag: Flag, cue: Cue) -> bool:
    """Return whether `flag` or `cue` contains the other's midpoint; edge overlap is not enough."""
    return cue.start <= get_midpoint(flag) < cue.end or flag.start <= get_midpoint(cue) < flag.end


def find_review_items(document: Document) -> list[ReviewItem]:
    """Return an item per removal, per flag on no cue and per speech span in no cue, by start."""
    cue_flags = {flag for flags in group_flags_by_cue(document).values() for flag in flags}
    deleted_spans = merge_spans(document.deleted_spans)
    items = [
        ReviewItem(words[0].start, words[-1].end, "removed", removal.reason, removal)
        for removal in document.removals
        if (words := removal.words)
    ]
    items += [
        ReviewItem(flag.start, flag.end, flag.kind, flag.reason)
        for flag in _get_non_removal_flags(document)
        if flag not in cue_flags
        if not is_covered(deleted_spans, get_midpoint(flag))
    ]
    cue_spans = [(cue.start, cue.end) for cue in document.cues if not cue.is_sign]
    covered = [*cue_spans, *((item.start, item.end) for item in items), *deleted_spans]
    # Search only the long gaps between cues, because review calls this after every edit.
    gaps = subtract_spans([get_hull(document.speech)], covered) if document.speech else []
    items += [
        ReviewItem(start, end, "no cue", "speech that has no cue")
        for gap in gaps
        if gap[1] - gap[0] >= MIN_UNCUED_SPEECH_MS
        for start, end in intersect_spans(document.speech, gap)
        if end - start >= MIN_UNCUED_SPEECH_MS
    ]
    for index, item in enumerate(items):
        if any(has_overlap((item.start, item.end), span) for span in document.dismissed_spans):
            items[index] = item._replace(checked=True)
    return sorted(items, key=lambda item: item.start)


def count_open_flags(document: Document, violating_indices: Collection[int]) -> dict[str, int]:
    """Count the unchecked flagged cues and spans, as review does: each once, by its first kind.

    `violating_indices` are the indices of the cues that violate a rule.
    """
    kinds = dict.fromkeys(violating_indices, RULE_FLAG_KIND)
    kinds |= {index: flags[0].kind for index, flags in group_flags_by_cue(document).items()}
    counts = Counter(item.kind for item in find_review_items(document) if not item.checked)
    counts.update(kind for index, kind in kinds.items() if not document.cues[index].checked)
    return dict(counts)
