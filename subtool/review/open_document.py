"""Load, autosave, save and export the reviewed file without losing anyone's changes."""

import hashlib
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from dataclasses import replace as replace_fields
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from subtool.commands.sources import Source, open_source, resolve_preset, write_targets
from subtool.document import Document, join_comments
from subtool.errors import ConflictError, SubtoolError
from subtool.files import read_bytes
from subtool.pipeline.destination import parse_destination
from subtool.pipeline.settings import JobOptions
from subtool.project.locks import hold_lock
from subtool.project.paths import find_project_media
from subtool.project.storage import MAX_PROJECT_BYTES
from subtool.review.drafts import Draft, delete_draft, find_draft, get_draft_path, write_draft
from subtool.review.locating import find_media_file

_get_visible_fields = attrgetter("start", "end", "text", "italic", "italic_ranges", "top")


class SaveResult(NamedTuple):
    message: str
    is_warning: bool = False  # a copy was saved instead, or an output is stale


class OpenDocument(ABC):
    """A file that is open for review. Only saving and exporting write subtitle files."""

    document: Document  # as last autosaved
    _saved_fields: list[object] | None  # of the cues in the subtitle files; None if unknown

    def __init__(self, path: Path, options: JobOptions) -> None:
        self.path, self.options, self._locks = path, options, ExitStack()
        self._read_file()
        project = self._source.project
        self.audio_track = options.audio_track or (project.audio_track if project else None)
        self.cursor = project.cursor if project else 0  # a cue index
        self._draft_path, draft = find_draft(path, self._base_digest)
        if draft:
            self._restore_draft(draft)
        self._stored_cursor = self.cursor

    @property
    def media_file(self) -> Path | None:
        """The `--media` path, else the project's media, else a sibling file of matching name."""
        project = self._source.project
        path = self.options.video or (project and find_project_media(self.path, project))
        return path or find_media_file(self.path)

    def acquire_lock(self) -> None:
        """Lock the file for this review. Raise ConflictError if another review holds the lock."""
        lock_path = get_draft_path(self.path).with_suffix(".lock")
        message = f"{self.path}: is open in another review; close that one first"
        try:
            self._locks.enter_context(hold_lock(lock_path, message))
        except ConflictError:
            raise
        except SubtoolError:  # the state directory is unusable, which an autosave reports
            pass

    def release_lock(self) -> None:
        """Store the cursor if it has moved since the last edit, and release the lock."""
        with self._locks, suppress(SubtoolError):
            if self.cursor != self._stored_cursor:
                self._write_autosave(self.document)

    def is_unsaved(self, document: Document) -> bool:
        """Return whether the cues of `document` differ from those in the subtitle files."""
        return _list_visible_fields(document) != self._saved_fields

    def autosave_document(self, document: Document, cursor: int) -> str:
        """Store `document` and `cursor` if `document` changed. Return a warning message or ""."""
        self.cursor = cursor
        if document is self.document:
            return ""
        self.has_unsaved_edits = self.is_unsaved(document)
        warning = self._write_autosave(document)
        self.document, self._stored_cursor = document, cursor
        return warning

    def export_document(self, document: Document, formats: str, output: Path | None) -> list[Path]:
        """Write the autosaved `document` in the comma-separated `formats`, and return the paths."""
        destination = parse_destination(output, [formats], option_names=("To", "Formats"))
        targets = destination.list_targets(self.path.with_suffix(""), self.preset.output.formats)
        source, preset = (
            replace_fields(self._source, path=self.path, document=document),
            self.preset,
        )
        if source.project and not self._draft_path.exists():
            source = open_source(self.path)  # it has the autosaved edits, and any concurrent change
        elif source.project:  # it could not be written
            source = Source(self.path, document)
        if source.project:
            preset = replace(preset, layout=source.project.preset.layout)
        try:
            write_targets(source, targets, preset, force=False)
        except ConflictError as error:
            raise SubtoolError(f"{str(error).partition(';')[0]}; choose another name") from None
        return [target.path for target in targets]

    def reload_document(self) -> Document:
        """Read the file again, delete its draft, and return the document."""
        self._read_file()
        delete_draft(self._draft_path)
        return self.document

    @abstractmethod
    def save_document(self, document: Document, cursor: int) -> SaveResult:
        """Write the subtitle files."""

    @abstractmethod
    def _write_autosave(self, document: Document) -> str:
        """Store `document` and the cursor. Return a warning, or ""."""

    def _read_file(self) -> None:
        # Hash first, so that a write during the read counts as an external change.
        self._base_digest = self._compute_digest()
        self._source = open_source(self.path, self.options.encoding)
        self.document, self.preset = (
            self._source.document,
            resolve_preset(self._source, self.options),
        )
        self.warnings = [text.removeprefix(f"{self.path}: ") for text in self._source.warnings]
        self._mark_saved(self.document)

    def _restore_draft(self, draft: Draft) -> None:
        """Restore the cursor, and `draft.document` if `draft.unsaved` or the file is unchanged."""
        self.cursor = self.cursor if draft.cursor is None else draft.cursor
        is_current, document = draft.base == self._base_digest, draft.document or self.document
        if draft.unsaved and (is_current or draft.document):
            self.document, self.has_unsaved_edits = document, True
            if self._source.project or not is_current:
                self._base_digest, self._saved_fields = draft.base, None
            if not is_current:
                self.warnings.append(
                    f"Restored your unsaved edits, but {self.path.name} has changed since"
                )
        # Different texts mean that the file was decoded with another encoding.
        elif is_current and [c.text for c in document.cues] == [c.text for c in self.document.cues]:
            self.document = document
        elif not self._source.project and any(cue.comment for cue in document.cues):
            self.document = _copy_comments(document, self.document)
            self.warnings.append(
                f"{self.path.name} has changed; your comments are on the nearest cues"
            )

    def _write_draft(self, document: Document) -> None:
        write_draft(
            self.path, Draft(self._base_digest, self.has_unsaved_edits, document, self.cursor)
        )
        if self._draft_path != get_draft_path(self.path):  # the file was moved, or saved as a copy
            delete_draft(self._draft_path)
            self._draft_path = get_draft_path(self.path)

    def _mark_saved(self, document: Document) -> None:
        self.document, self.has_unsaved_edits = document, False
        self._saved_fields = _list_visible_fields(document)

    def _compute_digest(self) -> str:
        return hashlib.sha256(read_bytes(self.path, MAX_PROJECT_BYTES)).hexdigest()


def _list_visible_fields(document: Document) -> list[object]:
    return list(map(_get_visible_fields, document.cues))


def _copy_comments(source: Document, target: Document) -> Document:
    """Return `target` with each comment of `source` on the nearest cue, of equal text if any."""
    cues = list(target.cues)
    for commented in (cue for cue in source.cues if cue.comment and cues):
        _, _, index = min(
            (cue.text != commented.text, abs(cue.start - commented.start), index)
            for index, cue in enumerate(cues)
        )
        cues[index] = replace(cues[index], comment=join_comments([cues[index], commented]))
    return replace(target, cues=tuple(cues))
