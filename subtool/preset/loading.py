"""Resolve preset files and merge them with per-directory settings and `--set` overrides."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from subtool.errors import SubtoolError, UsageError
from subtool.files import read_text
from subtool.preset.schema import FULL_WIDTH_LANGUAGES, Preset, get_layout_language
from subtool.preset.validation import (
    Table,
    format_suggestion,
    parse_override,
    validate_duration_limits,
    validate_setting,
)

FORMAT_VERSION = 1
MAX_PRESET_BYTES = 1_000_000
MAX_INHERITANCE_DEPTH = 16

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
BUILT_IN_DIRECTORY = _PACKAGE_DIRECTORY / "presets"
if not BUILT_IN_DIRECTORY.is_dir():  # a source checkout
    BUILT_IN_DIRECTORY = _PACKAGE_DIRECTORY.parent / "presets"


def list_preset_names() -> list[str]:
    names = sorted(path.stem for path in BUILT_IN_DIRECTORY.glob("*.toml"))
    return sorted(names, key=lambda name: name != "default")


def resolve_preset_path(name_or_file: str | Path, base_directory: Path = Path()) -> Path:
    """Return the path of a built-in preset, or of a file relative to `base_directory`."""
    name = str(name_or_file)
    if name.lower() in list_preset_names():
        return BUILT_IN_DIRECTORY / f"{name.lower()}.toml"
    with suppress(OSError, RuntimeError):  # too long for a path, or "~user" has no home directory
        if (path := base_directory / Path(name).expanduser()).is_file():
            return path
    hint = format_suggestion(name, list_preset_names())
    raise UsageError(f"no preset or file is named {name!r}; {hint}")


def load_preset(
    base: str | Path | Preset = "default",
    overrides: Sequence[str] = (),
    settings_paths: Sequence[Path] = (),
) -> Preset:
    """Return the merge of the default preset, `base`, `settings_paths` and `overrides`.

    Later values take precedence. `base` is a name, a file or a loaded preset. `settings_paths` are
    per-directory settings files, outermost first. `overrides` are `key=value` strings.
    """
    settings: Table = {}
    if isinstance(base, Preset):
        settings, paths, base = msgspec.to_builtins(base), [], "preset"
    else:
        paths = [resolve_preset_path("default"), resolve_preset_path(base)]
    for path in dict.fromkeys([*paths, *settings_paths]):
        for layer in _read_inheritance_chain(path):
            settings = _merge_settings(settings, layer, FULL_WIDTH_LANGUAGES)
    # Apply general keys first, so that they do not remove a per-language key in `overrides`.
    for override in sorted(overrides, key=lambda text: text.startswith("layout.languages")):
        settings = _merge_settings(settings, parse_override(override), ())
    preset = msgspec.convert(settings, Preset)
    sources = ", ".join(map(str, [base, *settings_paths, *overrides]))
    validate_duration_limits(preset.layout, sources)
    return preset


def read_preset_text(name_or_file: str | Path) -> str:
    """Validate a preset and return its TOML source, including comments."""
    load_preset(name_or_file)
    return read_text(resolve_preset_path(name_or_file))


def _read_inheritance_chain(path: Path) -> list[Table]:
    """Return the parsed TOML of `path` and of each preset that it extends, base preset first."""
    layers: list[Table] = []
    while len(layers) < MAX_INHERITANCE_DEPTH:
        table, parent = _read_preset_file(path)
        layers.insert(0, table)
        if parent is None:
            return layers
        try:
            path = resolve_preset_path(parent, path.parent)
        except UsageError as error:
            raise UsageError(f"{path}: extends: {error}") from None
    raise UsageError(
        f"{path}: extends: circular inheritance, or more than {MAX_INHERITANCE_DEPTH} levels"
    )


def _read_preset_file(path: Path) -> tuple[Table, str | None]:
    """Return a preset file's validated table and its `extends` value, if any."""
    try:
        table = tomllib.loads(read_text(path, max_bytes=MAX_PRESET_BYTES))
    except SubtoolError as error:
        raise UsageError(str(error)) from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
    version, parent = table.pop("version", FORMAT_VERSION), table.pop("extends", None)
    if str(version) != str(FORMAT_VERSION):
        raise UsageError(
            f"{path}: version: this subtool reads presets of version {FORMAT_VERSION}, "
            f"not {version!r}; a newer preset needs a newer subtool"
        )
    if not isinstance(parent, str | None):
        raise UsageError(f"{path}: extends: expected the name of one preset or file")
    validate_setting(table, str(path))
    if table.get("glossary"):
        table["glossary"] = str((path.parent / table["glossary"]).absolute())
    return table, parent


def _merge_settings(settings: Table, layer: Table, exempt_languages: Sequence[str]) -> Table:
    """Return `settings` merged with `layer`, the higher-priority values of one file or override.

    Each key in the `[layout]` table of `layer` is also deleted, in place, from the per-language
    tables of `settings`, so that it applies to every language but `exempt_languages`.
    """
    general_layout = layer.get("layout", {})
    for tag, values in settings.get("layout", {}).get("languages", {}).items():
        if get_layout_language(tag) not in exempt_languages:
            for key in general_layout:
                values.pop(key, None)
    return _merge_tables(settings, layer)


def _merge_tables(base: Table, override: Table) -> Table:
    return base | {
        key: _merge_tables(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in override.items()
    }
