"""Presets: validated, immutable settings loaded from TOML."""

from subtool.preset.loading import list_preset_names, load_preset, read_preset_text
from subtool.preset.schema import Decoding, Guards, Layout, Output, Preset, Style

__all__ = [
    "Decoding",
    "Guards",
    "Layout",
    "Output",
    "Preset",
    "Style",
    "list_preset_names",
    "load_preset",
    "read_preset_text",
]
