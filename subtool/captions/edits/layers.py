"""Confine an edit to one layer, dialogue or signs, so that neither moves or absorbs the other."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate

from msgspec.structs import replace

from subtool.document import Document


def list_layer_indices(document: Document, is_sign: bool) -> list[int]:
    return [index for index, cue in enumerate(document.cues) if cue.is_sign == is_sign]


def edit_layer(document: Document, is_sign: bool, edit: Callable[[Document], Document]) -> Document:
    """Apply `edit` to a document that has only the signs, or only the dialogue cues.

    Signs replace no speech, so their edit sees no transcript and changes only the cues.
    """
    slots = list_layer_indices(document, is_sign)
    if not is_sign and len(slots) == len(document.cues):
        return edit(document)
    layer = replace(document, cues=tuple(document.cues[slot] for slot in slots))
    edited = edit(replace(layer, words=(), speech=(), flags=()) if is_sign else layer)
    # Each cue takes the slot of its predecessor, so that cues with equal starts keep their order.
    positions, position = {id(cue): index for index, cue in enumerate(layer.cues)}, -1
    entries = [(slot, cue) for slot, cue in enumerate(document.cues) if cue.is_sign != is_sign]
    for cue in edited.cues:
        position = positions.get(id(cue), position + 1)
        entries.append((slots[position] if position < len(slots) else len(document.cues), cue))
    entries.sort(key=lambda entry: (entry[1].start, entry[0]))
    return replace(document if is_sign else edited, cues=tuple(cue for _, cue in entries))


def get_layer_index(document: Document, index: int) -> int:
    """Return the index of cue `index` among the cues of its layer."""
    is_sign = document.cues[index].is_sign
    return [cue.is_sign for cue in document.cues[:index]].count(is_sign)


def confine_to_layer[**Parameters](
    edit: Callable[Concatenate[Document, int, Parameters], Document],
) -> Callable[Concatenate[Document, int, Parameters], Document]:
    """Decorate `edit(document, index, ...)` so that it sees only the layer of cue `index`."""

    @wraps(edit)
    def run_edit(
        document: Document, index: int, /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Document:
        if not 0 <= index < len(document.cues):
            return edit(document, index, *args, **kwargs)
        layer_index, is_sign = get_layer_index(document, index), document.cues[index].is_sign
        return edit_layer(
            document, is_sign, lambda layer: edit(layer, layer_index, *args, **kwargs)
        )

    return run_edit
