"""Typer declarations of the parameters that several commands share."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from subtool.files import parse_output_path

if TYPE_CHECKING:
    from subtool.pipeline.settings import JobOptions

MediaFiles = Annotated[
    list[Path], Argument(metavar="MEDIA", help="Video or audio files.", readable=False)
]
InputVideo = Annotated[Path, Argument(metavar="MEDIA", help="Input video; it is not modified.")]
SourceFile = Annotated[Path, Argument(metavar="FILE", help="A project or a subtitle file.")]
PresetName = Annotated[
    str | None,
    Option(
        "--preset",
        "-p",
        metavar="NAME|FILE",
        help="Preset name or TOML file; see 'subtool presets'.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a preset key. May be repeated."),
]
Formats = Annotated[
    list[str] | None,
    Option(
        "--format",
        "-f",
        metavar="LIST",
        help="Comma-separated output formats: srt, vtt, ass, ttml, sbv, txt, json.",
    ),
]
OutputPath = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE|DIRECTORY",
        parser=parse_output_path,
        help="Output path; a directory ends in / or has no extension. "
        "Default: the input's directory.",
    ),
]
Force = Annotated[
    bool,
    Option("--force", help="Overwrite files that subtool did not write or that were modified."),
]
JsonOutput = Annotated[bool, Option("--json", help="Print the results as JSON.")]
Encoding = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="Input text encoding. Default: auto-detected."),
]
TextLanguage = Annotated[
    str | None,
    Option("--lang", "-l", metavar="LANGUAGE", help="Subtitle language: de, pt-BR, German."),
]
SpokenLanguage = Annotated[
    str | None,
    Option(
        "--lang",
        "-l",
        metavar="auto|LANGUAGE",
        help="Spoken language: de, pt-BR, German. Default: auto.",
    ),
]
Translate = Annotated[bool, Option("--translate", help="Translate the speech into English.")]
ModelName = Annotated[
    str | None,
    Option("--model", "-m", metavar="NAME|DIRECTORY", help="Whisper model; see 'subtool models'."),
]
Device = Annotated[
    str | None,
    Option("--device", metavar="DEVICE", help="Inference device: auto, cpu, cuda, cuda:1 or mps."),
]
AudioTrackNumber = Annotated[
    int | None,
    Option("--audio-track", metavar="N", min=1, help="Audio track number, starting at 1."),
]
GlossaryPath = Annotated[
    Path | None,
    Option(
        "--glossary", metavar="FILE", help="Preferred spellings of names and terms, one per line."
    ),
]
VideoPath = Annotated[
    Path | None,
    Option(
        "--video", metavar="FILE", help="Video file that supplies the frame rate and shot changes."
    ),
]


def build_job_options(parameters: dict[str, Any]) -> JobOptions:
    """Return JobOptions filled from `parameters`, the `locals()` of a CLI command function.

    Each field takes the entry of the same name, unless that is None or False (an omitted option).
    Call this before assigning a local variable that has a field's name.
    """
    from subtool.pipeline.settings import JobOptions

    values = {field.name: parameters.get(field.name) for field in fields(JobOptions)}
    given = {name: value for name, value in values.items() if value not in (None, False)}
    return JobOptions(**given)
