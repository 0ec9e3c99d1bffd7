"""Validate settings against the preset schema. Errors name the key and suggest a close match."""

import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec import inspect

from subtool.errors import UsageError
from subtool.preset.schema import Layout, Preset

Table = dict[str, Any]

METADATA_KEYS = ("extends", "version")
LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(-[A-Za-z0-9]{2,8})*")
# Minimum of max_duration - min_duration, which leaves slack for snapping to frames (guess).
MIN_DURATION_RANGE_SECONDS = 0.2
PRESET_TYPE = inspect.type_info(Preset)
TYPE_DESCRIPTIONS = {
    inspect.IntType: "an integer",
    inspect.FloatType: "a number",
    inspect.StrType: "a string",
    inspect.BoolType: "true or false",
    inspect.LiteralType: "a string",
    inspect.VarTupleType: "a list",
}
CONSTRAINT_LABELS = {
    "gt": ">",
    "ge": ">=",
    "le": "<=",
    "min_length": "of length >=",
    "max_length": "<=",
}


def format_suggestion(invalid_value: str, choices: Iterable[str]) -> str:
    """Return a hint naming the choice closest to `invalid_value`, or else all `choices`."""
    choices = list(choices)
    matches = get_close_matches(invalid_value.lower(), choices, n=1)
    return f"did you mean {matches[0]!r}?" if matches else f"choose from {', '.join(choices)}"


def validate_setting(setting: Any, source: str, key_path: tuple[str, ...] = ()) -> None:
    """Raise UsageError for the first invalid key or value in `setting`, checked recursively.

    `key_path` locates `setting` in the schema. `source` is the file or option named in the error.
    """
    field_type = _get_key_type(key_path, source)
    location = f"{source}: {'.'.join(key_path)}"
    if isinstance(field_type, inspect.StructType | inspect.DictType):
        if not isinstance(setting, dict):
            raise UsageError(f"{location}: expected a table of keys, not a value")
        for key, value in setting.items():
            validate_setting(value, source, (*key_path, key))
        return
    try:
        msgspec.convert(_nest_value(key_path, setting), Preset)
    except msgspec.ValidationError:
        raise UsageError(f"{location}: {_describe_invalid_value(setting, field_type)}") from None
    if isinstance(setting, str) and "\0" in setting:
        raise UsageError(f"{location}: the string contains a null character")


def validate_duration_limits(layout: Layout, source: str) -> None:
    """Raise UsageError if a language's max_duration - min_duration < MIN_DURATION_RANGE_SECONDS."""
    for tag in ("", *layout.languages):
        language_layout = layout.resolve_for_language(tag)
        if language_layout.max_duration < language_layout.min_duration + MIN_DURATION_RANGE_SECONDS:
            table_name = f"layout.languages.{tag}" if tag else "layout"
            raise UsageError(
                f"{source}: {table_name}.max_duration ({language_layout.max_duration:g}) "
                f"must exceed min_duration ({language_layout.min_duration:g}) "
                f"by {MIN_DURATION_RANGE_SECONDS} seconds or more"
            )


def parse_override(override: str) -> Table:
    """Return an `override` such as `layout.line_length=37` as a validated, nested dict.

    The value is TOML, but quotes around strings and brackets around lists are optional.
    """
    key, separator, text = override.partition("=")
    if not separator:
        raise UsageError(f"--set {override}: expected key=value, such as layout.line_length=37")
    key_path = tuple(key.strip().split("."))
    field_type = _get_key_type(key_path, "--set")
    value = _parse_value(text)
    if isinstance(field_type, inspect.VarTupleType):
        items = [item.strip() for item in text.strip(" []").split(",")]
        value = [_parse_value(item) for item in items if item]
    elif isinstance(field_type, inspect.StrType | inspect.LiteralType | inspect.Metadata):
        value = value if isinstance(value, str) else text
    table = _nest_value(key_path, value)
    validate_setting(table, "--set")
    return table


def _nest_value(key_path: tuple[str, ...], value: Any) -> Table:
    """Return `value` in nested dicts: {"a": {"b": value}} for the `key_path` ("a", "b")."""
    for key in reversed(key_path):
        value = {key: value}
    return value


def _parse_value(text: str) -> Any:
    """Parse `text` as a TOML value, falling back to a case-insensitive boolean or a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return {"true": True, "false": False}.get(text.lower(), text)


def _get_field_types(field_type: inspect.Type) -> dict[str, inspect.Type]:
    """Return {field name: type} for a struct type, or else {}. `T | None` is reported as T."""
    return {
        field.name: field.type.types[0] if isinstance(field.type, inspect.UnionType) else field.type
        for field in getattr(field_type, "fields", ())
    }


def _get_key_type(key_path: tuple[str, ...], source: str) -> inspect.Type:
    """Return the schema type at `key_path`. Raise UsageError, naming `source`, if it is unknown."""
    field_type = PRESET_TYPE
    for depth, key in enumerate(key_path):
        if isinstance(field_type, inspect.DictType):
            if not LANGUAGE_TAG.fullmatch(key):
                name = ".".join(key_path[: depth + 1])
                raise UsageError(f"{source}: {name}: expected a language code, such as de or pt-BR")
            field_type = field_type.value_type
        elif key in (keys := _get_field_types(field_type)):
            field_type = keys[key]
        else:
            hint = _suggest_key(key_path[:depth], key, keys)
            raise UsageError(f"{source}: unknown key {'.'.join(key_path[: depth + 1])!r}; {hint}")
    return field_type


def _suggest_key(table_path: tuple[str, ...], unknown_key: str, sibling_keys: Iterable[str]) -> str:
    """Return an error hint with the valid key closest to `unknown_key`.

    `sibling_keys` are the valid keys of the TOML table at `table_path`, where `unknown_key` is.
    Other tables are searched too, because a valid key in the wrong table is a common mistake.
    """
    types = _get_field_types(PRESET_TYPE)
    key_paths = {key: f"{name}.{key}" for name in types for key in _get_field_types(types[name])}
    key_paths |= {key: key for key in (*types, *METADATA_KEYS) if key != unknown_key or table_path}
    key_paths |= {key: ".".join((*table_path, key)) for key in sibling_keys}
    matches = get_close_matches(unknown_key.lower(), key_paths, n=1)
    if not matches:
        return "`subtool presets default` shows every key"
    dotted_key = key_paths[matches[0]]
    location = ", above the first table" if table_path and "." not in dotted_key else ""
    return f"did you mean {dotted_key!r}{location}?"


def _describe_type(field_type: inspect.Type) -> str:
    """Return the values that `field_type` accepts, such as "an integer >= 1 and <= 4"."""
    if isinstance(field_type, inspect.Metadata):
        return (field_type.extra_json_schema or {})["description"]
    constraints = " and ".join(
        f"{label} {limit}"
        for name, label in CONSTRAINT_LABELS.items()
        if (limit := getattr(field_type, name, None)) is not None
    )
    description = f"{TYPE_DESCRIPTIONS[type(field_type)]} {constraints}".strip()
    if isinstance(field_type, inspect.VarTupleType):
        return f"{description}, each item {_describe_type(field_type.item_type)}"
    return description


def _describe_invalid_value(value: Any, field_type: inspect.Type) -> str:
    item_type = getattr(field_type, "item_type", field_type)
    choices = getattr(item_type, "values", ())
    for item in value if isinstance(value, list) else [value]:
        if choices and item not in choices:
            return f"{item!r} is not a valid value; {format_suggestion(str(item), choices)}"
    return f"expected {_describe_type(field_type)}, not {value!r:.60}"
