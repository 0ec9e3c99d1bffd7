"""The Python API: `subtool.make` and `subtool.make_all`."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

from subtool.commands.make import make_files
from subtool.errors import UsageError
from subtool.files import parse_output_path
from subtool.pipeline.events import EventCallback, Outcome
from subtool.pipeline.settings import JobOptions

StrPath = str | PathLike[str]


class MakeKeywords(TypedDict, total=False):
    """The options of `subtool make`."""

    language: str
    translate: bool
    model: StrPath
    preset: StrPath
    overrides: str | Sequence[str]
    formats: str | Sequence[str]
    output: StrPath
    audio_track: int
    glossary: StrPath
    device: str
    force: bool
    mux: bool
    burn: bool
    report: EventCallback


def make(media: StrPath, **keywords: Unpack[MakeKeywords]) -> Outcome:
    """Subtitle one file, as `subtool make` does. Raises SubtoolError if that fails."""
    [outcome] = make_all([media], **keywords)
    if outcome.error:
        raise outcome.error
    return outcome


def make_all(media: Iterable[StrPath], **keywords: Unpack[MakeKeywords]) -> list[Outcome]:
    """Subtitle several files with one loaded model. A file that fails has an `error`."""
    if unknown := keywords.keys() - MakeKeywords.__annotations__.keys():
        known = ", ".join(MakeKeywords.__annotations__)
        raise TypeError(f"unknown option {min(unknown)!r}; choose from {known}")
    if isinstance(media, str | PathLike):
        raise UsageError("make_all takes a list of files; make takes one")
    values: dict[str, Any] = {k: v for k, v in keywords.items() if v not in (None, "")}
    converters: dict[str, Any] = {
        "model": str,
        "preset": str,
        "glossary": Path,
        "output": parse_output_path,
    }
    values |= {
        name: convert(values[name]) for name, convert in converters.items() if name in values
    }
    values |= {k: [values[k]] for k in ("overrides", "formats") if isinstance(values.get(k), str)}
    arguments = {name: values.pop(name) for name in ("mux", "burn", "report") if name in values}
    return make_files([Path(path) for path in media], JobOptions(**values), **arguments)
