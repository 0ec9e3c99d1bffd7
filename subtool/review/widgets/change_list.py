"""The preview of a replacement: each cue's text before and after, wrapped, with a check box."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import ClassVar, NamedTuple

from textual import events
from textual.content import Content, Span
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from subtool.captions.edits.find_replace import CueReplacement
from subtool.printable import sanitize_text
from subtool.review.keymap import make_priority_bindings
from subtool.review.widgets.wrapping import find_wrap_offsets

GUTTER_WIDTH = 4  # the check box and a space
TEXT_INDENT = GUTTER_WIDTH + 2  # after the - or + sign
MUTED_STYLE = "$foreground 60%"


class Change(NamedTuple):
    file_name: str  # "" if there is only one file
    replacement: CueReplacement


class ChangeList(ScrollView, can_focus=True):
    """Renders only the visible lines, so that thousands of changes list and scroll quickly."""

    DEFAULT_CSS = """
    ChangeList {
        height: 1fr;
        overflow: hidden scroll;
        scrollbar-size-vertical: 1;
        background: $background;
    }
    """
    BINDINGS: ClassVar = make_priority_bindings(
        [
            ("up", "move_cursor(-1)"),
            ("down", "move_cursor(1)"),
            ("pageup", "move_page(-1)"),
            ("pagedown", "move_page(1)"),
            ("home", "move_to_end(-1)"),
            ("end", "move_to_end(1)"),
            ("space", "toggle_change"),
        ]
    )

    def __init__(self) -> None:
        super().__init__()
        self._changes: Sequence[Change] = ()
        self._pattern, self._new_text = re.compile("(?!)"), ""
        self._excluded_indices: set[int] = set()
        self._cursor = self._width = 0
        self._line_offsets = [0]  # of each change, then the total line count

    @property
    def selected_changes(self) -> list[Change]:
        excluded = self._excluded_indices
        return [change for index, change in enumerate(self._changes) if index not in excluded]

    def set_changes(
        self, changes: Sequence[Change], pattern: re.Pattern[str], new_text: str
    ) -> None:
        """List `changes`, all selected, which replace the matches of `pattern` with `new_text`."""
        self._changes, self._pattern, self._new_text = changes, pattern, new_text
        self._excluded_indices, self._cursor = set(), 0
        self._measure_changes()
        self.scroll_to(y=0, animate=False, immediate=True)

    def on_resize(self) -> None:
        if self._width != self.scrollable_content_region.width:
            self._measure_changes()

    def on_click(self, event: events.Click) -> None:
        if (index := self._find_change(self.scroll_offset.y + event.y)) < len(self._changes):
            self._cursor = index
            self.action_toggle_change()

    def action_move_cursor(self, step: int) -> None:
        if self._changes:
            self._cursor = min(max(self._cursor + step, 0), len(self._changes) - 1)
            top, bottom = self._line_offsets[self._cursor : self._cursor + 2]
            self.scroll_to_region(Region(0, top, 1, bottom - top), animate=False, immediate=True)
            self.refresh()

    def action_move_page(self, direction: int) -> None:
        """Scroll by lines, not by changes, so that a change taller than the list can be read."""
        target_y = self.scroll_offset.y + direction * self.size.height
        self.scroll_to(y=target_y, animate=False, immediate=True)
        self._cursor = max(min(self._find_change(target_y), len(self._changes) - 1), 0)
        self.refresh()

    def action_move_to_end(self, direction: int) -> None:
        self.action_move_cursor(direction * len(self._changes))

    def action_toggle_change(self) -> None:
        self._excluded_indices ^= {self._cursor}
        self.refresh()

    def render_line(self, y: int) -> Strip:
        line_index = self.scroll_offset.y + y
        if (index := self._find_change(line_index)) >= len(self._changes):
            return Strip.blank(self._width, self.rich_style)
        line = self._build_lines(index)[line_index - self._line_offsets[index]]
        line = line.truncate(self._width, pad=True)
        if index == self._cursor and self.has_focus:
            line = line.stylize_before("on $primary 25%")
        return Visual.to_strips(self, line, self._width, 1, self.visual_style)[0]

    def _find_change(self, line_index: int) -> int:
        return bisect_right(self._line_offsets, line_index) - 1

    def _measure_changes(self) -> None:
        self._width = self.scrollable_content_region.width
        heights = (
            sum(len(self._wrap_text(text)) for text in _list_texts(change))
            for change in self._changes
        )
        self._line_offsets = [0, *accumulate(heights)]
        self.virtual_size = Size(self._width, self._line_offsets[-1])
        self.refresh()

    def _wrap_text(self, text: str) -> list[int]:
        """Return the offset in `text` at which each wrapped line starts."""
        return find_wrap_offsets(text, self._width - TEXT_INDENT)

    def _build_lines(self, index: int) -> list[Content]:
        change, is_selected = self._changes[index], index not in self._excluded_indices
        heading, old_text, new_text = _list_texts(change)
        old_spans, new_spans, shift = [], [], 0
        for match in self._pattern.finditer(change.replacement.old_text):
            old_spans.append(Span(*match.span(), "bold $text-error"))
            start = match.start() + shift
            new_spans.append(Span(start, start + len(self._new_text), "bold $text-success"))
            shift += len(self._new_text) - len(match[0])
        check_box = ("[x]", "$text-success") if is_selected else ("[ ]", MUTED_STYLE)
        new_content = Content(new_text, new_spans if self._new_text else [])
        sections = [
            (Content.styled(*check_box) + " ", Content.styled(heading, MUTED_STYLE)),
            (Content(f"{'- ':>{TEXT_INDENT}}"), Content(old_text, old_spans)),
            (
                Content(f"{'+ ':>{TEXT_INDENT}}"),
                new_content if is_selected else Content.styled(new_text, f"strike {MUTED_STYLE}"),
            ),
        ]
        return [
            (Content(" " * TEXT_INDENT) if number else prefix) + line
            for prefix, content in sections
            for number, line in enumerate(content.divide(self._wrap_text(content.plain)[1:]))
        ]


def _list_texts(change: Change) -> list[str]:
    """Return the heading, old text and new text, with one character for each of the cue's."""
    cue_index, old_text, new_text = change.replacement
    heading = (
        f"{change.file_name}, cue {cue_index + 1}" if change.file_name else f"Cue {cue_index + 1}"
    )
    texts = heading, old_text, new_text if new_text.strip() else "‹the cue is deleted›"
    return [sanitize_text(text.replace("\n", "↵")) for text in texts]
