"""Unlimited undo and redo. Each step stores only the changed items, to limit memory use."""

from collections.abc import Iterable
from itertools import compress, count
from operator import is_not
from typing import Any, NamedTuple

from msgspec.structs import replace

from subtool.document import Document

EDITABLE_FIELDS = ("cues", "flags", "removals", "deleted_spans", "dismissed_spans")


class Patch(NamedTuple):
    """The replacement of `old` by `new` at `start_index` in one tuple field of a document."""

    field: str
    start_index: int
    old: tuple[Any, ...]
    new: tuple[Any, ...]


class UndoStep(NamedTuple):
    name: str
    cursor: int  # cursor position at the time of the edit, restored on undo
    patches: tuple[Patch, ...]


class UndoHistory:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._undo_stack: list[UndoStep] = []
        self._redo_stack: list[UndoStep] = []

    def record_edit(self, edited: Document, name: str, cursor: int = 0) -> bool:
        """Make `edited` current and push an undo step `name`. Return whether anything changed."""
        patches = tuple(
            _compute_patch(field, getattr(self.document, field), getattr(edited, field))
            for field in EDITABLE_FIELDS
            if getattr(self.document, field) != getattr(edited, field)
        )
        if patches:
            self.document = _apply_patches(self.document, patches)
            self._undo_stack.append(UndoStep(name, cursor, patches))
            self._redo_stack.clear()
        return bool(patches)

    def undo_edit(self) -> UndoStep | None:
        return self._revert_step(self._undo_stack, self._redo_stack)

    def redo_edit(self) -> UndoStep | None:
        return self._revert_step(self._redo_stack, self._undo_stack)

    def _revert_step(self, source: list[UndoStep], target: list[UndoStep]) -> UndoStep | None:
        """Pop and revert the last step of `source`, and push its inverse onto `target`."""
        if not source:
            return None
        step = source.pop()
        inverse = tuple(patch._replace(old=patch.new, new=patch.old) for patch in step.patches)
        self.document = _apply_patches(self.document, inverse)
        target.append(step._replace(patches=inverse))
        return step


def _compute_patch(field: str, old: tuple[Any, ...], new: tuple[Any, ...]) -> Patch:
    min_length = min(len(old), len(new))
    start = _count_common_prefix(old, new, min_length)
    suffix_length = _count_common_prefix(reversed(old), reversed(new), min_length - start)
    old_stop, new_stop = len(old) - suffix_length, len(new) - suffix_length
    return Patch(field, start, old[start:old_stop], new[start:new_stop])


def _count_common_prefix(first: Iterable[Any], second: Iterable[Any], limit: int) -> int:
    return min(next(compress(count(), map(is_not, first, second)), limit), limit)


def _apply_patches(document: Document, patches: Iterable[Patch]) -> Document:
    for field, index, old, new in patches:
        items = getattr(document, field)
        document = replace(document, **{field: items[:index] + new + items[index + len(old) :]})
    return document
