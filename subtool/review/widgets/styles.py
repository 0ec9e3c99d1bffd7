"""Stylesheet look-ups for widgets that draw one text style over several backgrounds."""

from functools import lru_cache

from rich.style import Style
from textual.widget import Widget


def get_foreground_style(widget: Widget, component_class: str) -> Style:
    return _remove_background(widget.get_component_rich_style(component_class))


@lru_cache(maxsize=256)
def _remove_background(style: Style) -> Style:
    return Style(color=style.color, bold=style.bold, italic=style.italic, underline=style.underline)
