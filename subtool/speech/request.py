"""The input of a `ModelSession`. Importing this module does not import torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from subtool.document import Span
from subtool.media.audio import DecodedAudio
from subtool.preset import Decoding, Guards
from subtool.speech.script_parser import ScriptWord


@dataclass(frozen=True, eq=False)
class TranscriptionRequest:
    """One recording and the options for transcribing it."""

    audio: DecodedAudio
    language: str | None = None  # a BCP 47 tag, or None to detect the language
    # If True, `language` is only the main language, and passages in others are detected.
    is_multilingual: bool = False
    translate: bool = False
    glossary: tuple[str, ...] = ()
    decoding: Decoding = field(default_factory=Decoding)
    guards: Guards = field(default_factory=Guards)
    span: Span | None = None  # the range to transcribe, in ms; None for the whole recording
    journal_path: Path | None = None  # stores finished windows, which a rerun skips
    script: Sequence[ScriptWord] | None = None  # if set, these words are timed
    is_detection_only: bool = False  # return only speech spans and language passages
    on_alignment_progress: Callable[[float], None] = lambda fraction: None
    on_progress: Callable[[float], None] = lambda fraction: None
