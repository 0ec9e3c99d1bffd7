"""The contents of a project file. docs/formats.md describes the stored JSON."""

from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from subtool.document import Document
from subtool.preset import Decoding, Guards, Preset
from subtool.preset.schema import Track

LINEAGE_LENGTH = 8  # leading characters of `Project.edit_id` that later revisions keep


class TranscriptKey(Struct, frozen=True, omit_defaults=True):
    """The cache key of the transcribe stage: the inputs that produced a transcript."""

    track: Track
    model: str
    fingerprint: str  # of the media file
    language: str = "auto"  # as requested
    is_multilingual: bool = False  # other languages were detected although one was requested
    glossary: tuple[str, ...] = ()
    glossary_digest: str = ""  # instead of `glossary`, in a project migrated from version 1
    script_digest: str = ""  # set if the words come from a script
    decoding: Decoding = Decoding()
    guards: Guards = Guards()


class Choices(Struct, frozen=True, omit_defaults=True):
    """The options that the user gave for this file, which apply until others replace them."""

    has_named_preset: bool = False  # if so, `Project.preset` stands in for that preset
    overrides: dict[str, str] = {}  # values by preset key, as given to --set
    audio_track: int | None = None


class OutputRecord(Struct, frozen=True, omit_defaults=True):
    """A file that was written from the project."""

    digests: tuple[str, ...] = ()  # of its bytes; during a write, of the old and the new bytes
    content_key: str = ""  # the project's `content_key` when the write completed
    format: str = ""  # empty if subtool cannot update it, as for a video or a modified file
    preset: Preset | None = None  # set if its layout or style differs from the project's


class Project(Struct, frozen=True, omit_defaults=True):
    """A document and its header."""

    document: Document
    preset: Preset = Preset()  # the settings of the current cues
    choices: Choices = Choices()
    media: str = ""  # relative to the project's directory; never written to
    audio_track: int | None = None  # from 1
    media_size: int = 0  # bytes
    media_mtime: int = 0  # nanoseconds
    transcript_key: TranscriptKey | None = None  # None for a version 1 script or review copy
    languages: tuple[str, ...] = ()  # of the transcript, the main one first; empty without speech
    content_key: str = ""  # the cache key of the write stage: a digest of the cues and style
    outputs: dict[str, OutputRecord] = {}  # by relative path; a sidecar by its extension alone
    edit_id: str = ""  # changes whenever review stores edits
    source_edit_id: str | None = None  # of the project beside the media, if this is its -o copy
    cursor: int = 0  # the index of the cue at which review stopped

    @property
    def track(self) -> Track:
        return self.transcript_key.track if self.transcript_key else "original"

    @property
    def is_from_script(self) -> bool:
        """Whether the transcript is a user's text and not the model's."""
        return self.transcript_key is None or bool(self.transcript_key.script_digest)


class StoredProject(NamedTuple):
    path: Path
    header: Project  # with an empty document
