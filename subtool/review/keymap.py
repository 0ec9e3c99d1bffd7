"""Maps keys to editor commands, applying the user's overrides from keys.toml."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Literal, NamedTuple

import platformdirs
from textual.binding import Binding, BindingType
from textual.keys import Keys

from subtool.errors import UsageError
from subtool.files import MEGABYTE, read_text

InputMode = Literal["list", "typing"]

# Keys that still run commands in typing mode: F-keys, and Ctrl keys that the text area ignores.
_TYPING_MODE_COMMAND_KEY_PATTERN = re.compile(r"(shift\+)?f\d+|ctrl\+[bfgilnopqrst]")
_MODIFIERS_PATTERN = re.compile(r"((ctrl|shift|alt)\+)*(?=.)")
_NAMED_KEYS = {key.value for key in Keys} | {"space"}
_KEY_LABELS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "Esc"}
_KEY_LABELS |= {"pageup": "PgUp", "pagedown": "PgDn"}


class Command[Target](NamedTuple):
    name: str  # as written in keys.toml
    default_keys: str  # separated by spaces
    help: str
    handler: Callable[[Target], object]
    mode: InputMode | None = None  # the only mode that it is bound in, or None for both
    keeps_typing: bool = False  # if True, running it does not end typing mode


def make_priority_bindings(bindings: Iterable[BindingType]) -> list[BindingType]:
    """Return `bindings` with `priority` set, so that a burst of keys is handled in input order."""
    return [replace(binding, priority=True) for binding in Binding.make_bindings(bindings)]


def get_keymap_path() -> Path:
    return platformdirs.user_config_path("subtool") / "keys.toml"


class Keymap[Target]:
    """The key bindings of the commands in `groups`, whose handlers take a `Target` screen."""

    def __init__(self, groups: Mapping[str, Sequence[Command[Target]]]) -> None:
        self.groups = groups
        self.commands = {command.name: command for group in groups.values() for command in group}
        self._bindings: dict[InputMode, dict[str, Command[Target]]] = {"list": {}, "typing": {}}
        path = get_keymap_path()
        overrides = self._read_overrides(path) if path.exists() else {}
        for command in self.commands.values():
            if command.name not in overrides:
                self._bind_keys(command, command.default_keys.split())
        for name, keys in overrides.items():  # bound last, so they replace default bindings
            self._bind_keys(self.commands[name], keys)

    def get_command(self, key: str, mode: InputMode) -> Command[Target] | None:
        return self._bindings[mode].get(key)

    def get_key_labels(self, command_name: str, mode: InputMode | None = None) -> list[str]:
        """Return the display names of the keys bound to `command_name` in `mode` (None for all)."""
        tables = [self._bindings[mode]] if mode else self._bindings.values()
        bindings = (binding for table in tables for binding in table.items())
        keys = dict.fromkeys(key for key, command in bindings if command.name == command_name)
        return [_format_key(key) for key in keys]

    def get_key_label(self, command_name: str, mode: InputMode | None = None) -> str:
        """Return the display label of a command's first key, or "" if it is unbound."""
        return next(iter(self.get_key_labels(command_name, mode)), "")

    def _bind_keys(self, command: Command[Target], keys: list[str]) -> None:
        for key in keys:
            if command.mode != "typing":
                self._bindings["list"][key] = command
            is_typing_key = _TYPING_MODE_COMMAND_KEY_PATTERN.fullmatch(key)
            if command.mode == "typing" or (not command.mode and is_typing_key):
                self._bindings["typing"][key] = command

    def _read_overrides(self, path: Path) -> dict[str, list[str]]:
        """Return the keys that the TOML file at `path` assigns, by command name."""
        try:
            table = tomllib.loads(read_text(path, max_bytes=MEGABYTE))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise UsageError(f'{path}: {error}; expected lines such as: split = "s f4"') from None
        overrides = {}
        name_by_binding: dict[tuple[str, InputMode | None], str] = {}
        for name, value in table.items():
            if name not in self.commands:
                matches = get_close_matches(name.lower(), self.commands, 1)
                hint = f"did you mean '{matches[0]}'?" if matches else "see the help screen"
                raise UsageError(f"{path}: unknown command '{name}'; {hint}")
            key_names = value if isinstance(value, list) else str(value).split()
            overrides[name] = [_parse_key(str(key_name), path) for key_name in key_names]
            for key in overrides[name]:
                bound_name = name_by_binding.setdefault((key, self.commands[name].mode), name)
                if bound_name != name:
                    raise UsageError(
                        f"{path}: key '{key}' is bound to both {bound_name} and {name}; "
                        "remove it from one"
                    )
        return overrides


def _parse_key(key_name: str, path: Path) -> str:
    """Return `key_name` normalized ("F9" to "f9", "shift+a" to "A"). Errors name `path`."""
    key_name = unicodedata.normalize("NFC", key_name)
    key = key_name if len(key_name) == 1 else key_name.lower()
    base_key = _MODIFIERS_PATTERN.sub("", key, count=1)
    if len(base_key) != 1 and base_key not in _NAMED_KEYS:
        raise UsageError(
            f"{path}: unknown key '{key_name}'; expected a key such as x, X, f5, ctrl+t or pagedown"
        )
    return base_key.upper() if key == f"shift+{base_key}" and len(base_key) == 1 else key


def _format_key(key: str) -> str:
    if len(key) == 1:
        return key
    return "+".join(_KEY_LABELS.get(part, part.capitalize()) for part in key.split("+"))
