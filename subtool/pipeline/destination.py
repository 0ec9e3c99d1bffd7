"""The output paths and formats that -o and -f request."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from subtool.errors import UsageError
from subtool.formats.subtitles import FORMATS, find_format

# Real formats, which are not typos of those that subtool writes.
UNWRITABLE_FORMATS = {"stl", "scc", "mcc", "sub", "sup", "smi", "sami", "itt", "tmp", "lrc"}


class Target(NamedTuple):
    path: Path
    format: str


class Destination(NamedTuple):
    formats: tuple[str, ...] = ()  # empty if the preset decides
    file: Path | None = None
    directory: Path | None = None  # None for the input's directory

    def list_targets(self, base_path: Path, default_formats: Sequence[str]) -> list[Target]:
        """Return a target for each format. `base_path` is the default path without an extension."""
        formats = self.formats or default_formats
        if self.file is None:
            directory = self.directory or base_path.parent
            return [Target(directory / f"{base_path.name}.{format}", format) for format in formats]
        file_format = find_format(self.file.suffix)
        return [
            Target(
                self.file if format == file_format else self.file.with_suffix(f".{format}"), format
            )
            for format in formats
        ]


def parse_destination(
    output: Path | None,
    format_lists: Sequence[str] = (),
    input_count: int = 1,
    option_names: tuple[str, str] = ("-o", "-f"),
) -> Destination:
    """Parse the values of -o and -f. Raise UsageError if they conflict.

    `option_names` are the names of `output` and `format_lists` in error messages.
    """
    output_option, format_option = f"{option_names[0]} {output}", option_names[1]
    formats = _parse_formats(format_lists)
    if output is None or is_directory_argument(output):
        return Destination(formats, directory=output)
    if input_count > 1:
        raise UsageError(
            f"{output_option} is one file, but there are {input_count} inputs; "
            "end a directory with /"
        )
    if (file_format := find_format(output.suffix)) is None:
        raise UsageError(
            f"{output_option}: {output.suffix} is not a format that subtool writes "
            f"({', '.join(FORMATS)}); for a directory, end it with /"
        )
    if formats and file_format not in formats:
        raise UsageError(
            f"{output_option} is {file_format}, but {format_option} asks for {', '.join(formats)}"
        )
    return Destination(formats or (file_format,), output, output.parent)


def is_directory_argument(output: Path) -> bool:
    """Return whether `output` is a directory or lacks an extension (digits alone do not count)."""
    extension = output.suffix.removeprefix(".")
    return os.path.isdir(output) or not extension.isalnum() or extension.isdigit()  # noqa: PTH112


def _parse_formats(format_lists: Sequence[str]) -> tuple[str, ...]:
    """Return the distinct formats in values such as "srt,VTT"."""
    formats = []
    for name in ",".join(format_lists).replace(",", " ").split():
        if not (format := find_format(name)):
            matches = get_close_matches(name.lower(), FORMATS, n=1)
            is_typo = matches and name.lower().removeprefix(".") not in UNWRITABLE_FORMATS
            hint = f"did you mean {matches[0]}?" if is_typo else f"use {', '.join(FORMATS)}"
            raise UsageError(f"cannot write the format '{name}'; {hint}")
        formats.append(format)
    return tuple(dict.fromkeys(formats))
