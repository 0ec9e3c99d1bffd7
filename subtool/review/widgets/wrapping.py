"""Soft wrapping by terminal cells, for widgets that lay out their own lines."""

from rich._wrap import divide_line
from rich.cells import cell_len

WRAP_MARKER = "↳"  # starts the continuation of a line, unlike a real line break
MIN_WRAP_CELLS = 2  # one wide character


def find_wrap_offsets(line: str, width: int) -> list[int]:
    """Return the offset in `line` at which each wrapped line of `width` cells starts."""
    width = max(width, MIN_WRAP_CELLS)
    return [0] if cell_len(line) <= width else [0, *divide_line(line, width)]


def count_wrapped_lines(text: str, width: int) -> int:
    return sum(len(find_wrap_offsets(line, width)) for line in text.split("\n"))
