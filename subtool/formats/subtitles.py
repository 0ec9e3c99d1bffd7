"""Entry points for reading and rendering subtitles, with format detection."""

import re
from contextlib import suppress
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from subtool.document import Document
from subtool.errors import SubtoolError
from subtool.files import read_text
from subtool.formats import ass_reader, srt_reader, whisper_json
from subtool.formats.ass_writer import VideoSize, render_ass
from subtool.formats.reader_base import SubtitleParseError
from subtool.formats.roll_up import remove_roll_up_duplicates
from subtool.formats.srt_writer import render_sbv, render_srt, render_vtt
from subtool.formats.text import CONTROL_CHARACTERS
from subtool.formats.ttml_writer import render_ttml
from subtool.formats.txt_writer import render_txt
from subtool.formats.unsupported import MAX_SIGNATURE_CHARACTERS, reject_unsupported_format
from subtool.languages import UNKNOWN_LANGUAGE
from subtool.preset import Preset
from subtool.preset.schema import Format
from subtool.sidecar_names import parse_sidecar_name

FORMATS: tuple[str, ...] = get_args(Format)
FORMAT_ALIASES = {"ssa": "ass", "dfxp": "ttml", "xml": "ttml", "webvtt": "vtt"}
SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".ttml", ".dfxp", ".sbv", ".sub", ".smi")
MAX_LINE_COUNT = 2_000_000

_TTML_SIGNATURE = re.compile(r"\s*(?=<)[\s\S]{0,20000}?<(?:\w+:)?tt[\s>]")
_WHISPER_JSON_SIGNATURE = re.compile(r'\s*\{\s*"(?!info")')
_LINE_SIGNATURES = {
    "ass": re.compile(r"^ ?(?:\[(?:script info|events)\]|dialogue:.*\d:\d\d:)", re.I | re.M),
    "srt": srt_reader.ARROW_TIMING_LINE,
    "sbv": srt_reader.SBV_TIMING_LINE,
}


def find_format(name: str) -> str | None:
    """Return the output format for a name or extension ("SRT", ".ssa"), or None if unknown."""
    name = name.strip().lower().removeprefix(".")
    return name if name in FORMATS else FORMAT_ALIASES.get(name)


def read_subtitles(path: Path, encoding: str | None = None) -> Document:
    """Read a subtitle file, detecting its format from the content.

    Unparsable cues are listed in `origin.problems`. If the content declares no language, it is
    taken from the file name.
    """
    try:
        document = parse_subtitles(_read_subtitle_text(path, encoding))
    except SubtitleParseError as error:
        raise SubtoolError(f"{path}: {error}") from error
    if document.language == UNKNOWN_LANGUAGE:
        return replace(document, language=parse_sidecar_name(path.stem).language)
    return document


def _read_subtitle_text(path: Path, encoding: str | None) -> str:
    """Return the text of `path`, decoded with `encoding` or, if that is None, a detected one.

    If reading fails and the file is in a known unsupported format, the error states which format.
    """
    try:
        return read_text(path, encoding)
    except SubtoolError:
        if path.is_file():
            with suppress(OSError), path.open("rb") as file:
                reject_unsupported_format(file.read(MAX_SIGNATURE_CHARACTERS).decode("latin-1"))
        raise


def parse_subtitles(text: str) -> Document:
    """Parse `text` in its detected format. Raise SubtitleParseError if it is unreadable."""
    if text.count("\n") > MAX_LINE_COUNT:
        raise SubtitleParseError(f"more lines than the limit of {MAX_LINE_COUNT:,}")
    text = CONTROL_CHARACTERS.sub("", text)
    reject_unsupported_format(text)
    match format := _detect_format(text):
        case "srt" | "vtt" | "sbv":
            return remove_roll_up_duplicates(srt_reader.parse_srt_family(text, format))
        case "ass":
            return ass_reader.parse_ass(text)
        case "ttml":
            from subtool.formats import ttml_reader  # ttconv is slow to import

            return ttml_reader.parse_ttml(text)
        case "json":
            return whisper_json.parse_json(text)
    from subtool.formats import other_formats  # pysubs2 is slow to import

    return other_formats.parse_with_pysubs2(text)


def _detect_format(text: str) -> str:
    """Return the format of `text`, or "other" if it should be passed to pysubs2."""
    if not text.strip():
        raise SubtitleParseError("the file is empty")
    if text.lstrip()[:6].upper() == "WEBVTT":
        return "vtt"
    if _TTML_SIGNATURE.match(text):
        return "ttml"
    if _WHISPER_JSON_SIGNATURE.match(text):
        return "json"
    detected, end = "other", len(text)
    # The earliest signature determines the format; a later one is inside cue text.
    for format, signature in _LINE_SIGNATURES.items():
        if match := signature.search(text, 0, end):
            detected, end = format, match.start()
    return "srt" if detected == "other" and " --> " in text and "<" not in text else detected


def render_subtitles(
    document: Document, format: str, preset: Preset, video_size: VideoSize | None = None
) -> str:
    """Return `document` as text in `format`. `video_size` is used only for ASS."""
    if format == "ass":
        return render_ass(document, preset, video_size)
    if format == "ttml":
        return render_ttml(document, preset.style)
    writers = {"srt": render_srt, "vtt": render_vtt, "sbv": render_sbv, "txt": render_txt}
    return (writers | {"json": whisper_json.render_json})[format](document)
