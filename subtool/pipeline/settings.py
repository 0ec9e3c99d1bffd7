"""Resolve a file's settings from a preset, subtool.toml files, its project and the options."""

import os
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from subtool.document import Document
from subtool.errors import UsageError
from subtool.languages import parse_language, to_whisper_code
from subtool.pipeline.destination import parse_destination
from subtool.pipeline.glossary import read_glossary
from subtool.preset import Preset, load_preset
from subtool.preset.schema import Track
from subtool.project.schema import Choices, Project
from subtool.whisper.catalog import resolve_model_name, select_model

SETTINGS_FILE_NAME = "subtool.toml"
AUTO = "auto"
TRACK_ORDER: tuple[Track, ...] = ("original", "english", "forced")
# Preset keys that apply to one run. A project neither stores nor sets them.
TRANSIENT_KEYS = ("device", "glossary", "translate")


@dataclass(frozen=True)
class JobOptions:
    """The options of any command. An omitted one is taken from the project or the preset."""

    preset: str | Path | None = None
    overrides: Sequence[str] = ()
    language: str | None = None
    translate: bool | None = None
    model: str | None = None
    device: str | None = None
    glossary: Path | None = None
    formats: Sequence[str] = ()
    output: Path | None = None
    audio_track: int | None = None
    force: bool = False
    video: Path | None = None
    encoding: str | None = None


class Settings(NamedTuple):
    preset: Preset  # with no TRANSIENT_KEYS, as a project stores it
    choices: Choices


class SettingsResolver:
    """The options and subtool.toml files that several media files share, validated once."""

    def __init__(self, options: JobOptions, paths: Sequence[Path], input_count: int = 1) -> None:
        self.options, self._paths = options, [path.absolute() for path in paths]
        self.destination = parse_destination(options.output, options.formats, input_count)
        self._named_preset = load_preset(options.preset) if options.preset else None
        self.preset = load_requested_preset(options, self._paths)
        glossary_path = self.preset.glossary
        self.glossary = read_glossary(Path(glossary_path)) if glossary_path else None
        self._overrides = parse_overrides(options.overrides)
        for key in ("language", "model"):
            if getattr(options, key) or key in self._overrides:
                self._overrides[key] = getattr(self.preset, key)
        if options.formats and not self.destination.file:
            self._overrides["output.formats"] = ",".join(self.destination.formats)
        self._cache: dict[bytes, Settings] = {}
        self._latest: tuple[object, Settings] | None = None  # the last cache key and its value
        language, tracks = parse_spoken_language(self.preset.language), self.list_tracks(None)
        may_be_english = language is None or language.startswith("en")
        translate = "english" in tracks or ("forced" in tracks and may_be_english)
        select_model(self.preset.model, translate, language=language)  # refuses an unfit model

    def resolve_settings(self, project: Project | None, is_copy: bool = False) -> Settings:
        """Return `project`'s settings with the options applied. `is_copy` drops stored formats."""
        key = project and (project.preset, project.choices, project.audio_track, is_copy)
        if not self._latest or self._latest[0] != key:  # comparing is faster than encoding
            if (encoded_key := msgspec.json.encode(key)) not in self._cache:
                self._cache[encoded_key] = self._merge_settings(project, is_copy)
            self._latest = key, self._cache[encoded_key]
        return self._latest[1]

    def list_tracks(self, project: Project | None) -> tuple[Track, ...]:
        """Return the requested tracks. With `translate`, english replaces original."""
        tracks = self.resolve_settings(project).preset.output.tracks
        requested = {"english" if self.preset.translate and t == "original" else t for t in tracks}
        if self.destination.file and len(requested) > 1:
            raise UsageError(
                f"-o {self.destination.file} is one file, but there are several tracks"
            )
        return tuple(track for track in TRACK_ORDER if track in requested)

    def _merge_settings(self, project: Project | None, is_copy: bool) -> Settings:
        project = project or Project(Document())
        stored, language, audio_track = (
            project.choices,
            project.preset.language,
            self.options.audio_track,
        )
        dropped_keys = {"output.formats"} if is_copy else set()
        # A stored language describes the stored audio track, and a new language selects a track.
        if audio_track and audio_track != project.audio_track:
            language = AUTO
            dropped_keys.add("language")
        elif self._overrides.get("language", AUTO) in (AUTO, language, *project.languages[:1]):
            audio_track = audio_track or stored.audio_track
        choices = merge_choices(stored, self._named_preset, self._overrides, dropped_keys)
        overrides = [f"{key}={value}" for key, value in choices.overrides.items()]
        stored_preset = replace(project.preset, language=AUTO) if stored.has_named_preset else None
        preset = load_preset(
            self._named_preset or stored_preset or "default", overrides, self._paths
        )
        if preset.language != AUTO or "language" in choices.overrides:
            language = parse_spoken_language(preset.language) or AUTO
        is_model_stored = "model" in choices.overrides or self.preset.model == AUTO
        model = preset.model if is_model_stored else self.preset.model
        preset = replace(
            preset, language=language, model=model, device=AUTO, glossary="", translate=False
        )
        return Settings(preset, replace(choices, audio_track=audio_track))


def merge_choices(
    stored: Choices,
    named_preset: Preset | None,
    overrides: dict[str, str],
    dropped_keys: Container[str] = (),
) -> Choices:
    """Return `stored` with its overrides of `dropped_keys` removed, and `overrides` added.

    A `named_preset` also removes stored overrides of layout, style and its own non-default keys.
    """

    def is_retained(key: str) -> bool:
        if key in dropped_keys or key in TRANSIENT_KEYS:
            return False
        if not named_preset:
            return True
        if key.startswith(("layout", "style")):
            return False
        with suppress(AttributeError):  # load_preset reports an unknown key
            return attrgetter(key)(named_preset) == attrgetter(key)(Preset())
        return True

    retained = {key: value for key, value in stored.overrides.items() if is_retained(key)}
    has_named_preset = stored.has_named_preset or named_preset is not None
    return Choices(has_named_preset, retained | overrides, stored.audio_track)


def parse_overrides(overrides: Sequence[str]) -> dict[str, str]:
    """Parse the `key=value` strings of --set into a dict, omitting TRANSIENT_KEYS."""
    pairs = (override.partition("=") for override in overrides)
    return {key.strip(): value for key, _, value in pairs if key.strip() not in TRANSIENT_KEYS}


def load_requested_preset(options: JobOptions, paths: Sequence[Path]) -> Preset:
    """Return the preset for `options` and the subtool.toml `paths`, regardless of any project."""
    preset = load_preset(options.preset or "default", options.overrides, paths)
    try:
        language = parse_spoken_language(options.language or preset.language) or AUTO
    except UsageError as error:
        if options.language or not paths:
            raise
        raise UsageError(f"{', '.join(map(str, paths))}: {error}") from None
    model = options.model or preset.model
    return replace(
        preset,
        language=language,
        model=model if model == AUTO else resolve_model_name(model),
        translate=preset.translate if options.translate is None else options.translate,
        device=options.device or preset.device,
        glossary=str(options.glossary.absolute()) if options.glossary else preset.glossary,
    )


def parse_spoken_language(text: str) -> str | None:
    """Return the language tag for `text`, or None for "auto". Raise if Whisper lacks it."""
    if text.strip().lower() == AUTO:
        return None
    to_whisper_code(tag := parse_language(text))
    return tag


def find_settings_files(directory: Path) -> tuple[Path, ...]:
    """Return the subtool.toml files in `directory` and above it, outermost first."""
    directory = Path(os.path.abspath(directory))  # noqa: PTH100  (symlinks stay unresolved)
    paths = [parent / SETTINGS_FILE_NAME for parent in (*reversed(directory.parents), directory)]
    return tuple(filter(os.path.isfile, paths))
