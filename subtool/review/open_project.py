"""A project under review. Edits are merged with concurrent changes."""

import os
from pathlib import Path

from msgspec.structs import replace

from subtool.document import Document
from subtool.errors import SubtoolError
from subtool.formats.subtitles import FORMATS
from subtool.pipeline.edit_merging import describe_unmatched_cues, merge_review_edits
from subtool.pipeline.output_writer import WriteResult, update_project
from subtool.project.cache_keys import has_stale_outputs
from subtool.project.overwrite_policy import OutputOwner, is_replaceable
from subtool.project.schema import LINEAGE_LENGTH, OutputRecord, Project, StoredProject
from subtool.project.storage import read_header
from subtool.review.drafts import Draft, delete_draft
from subtool.review.open_document import OpenDocument, SaveResult


class OpenProject(OpenDocument):
    """Autosaves into the project file, merging in the changes made by other subtool commands."""

    def save_document(self, document: Document, cursor: int) -> SaveResult:
        """Write the project and update its outputs, except those modified externally."""
        self.cursor, project = cursor, self._latest
        records = project.outputs or {f".{f}": OutputRecord() for f in self.preset.output.formats}
        outputs = {
            self.path.with_suffix(name): replace(record, format=name[1:])
            for name, record in records.items()
            if name[1:] in FORMATS
        }
        owner = OutputOwner(self.path, read_header(self.path) if self.path.exists() else project)
        conflicts = [path for path in outputs if not is_replaceable(path, owner)]
        outputs = {path: record for path, record in outputs.items() if path not in conflicts}
        result = self._write_project(document, outputs)
        self._mark_saved(document)
        message = f"Saved {', '.join(path.name for path in (*result.paths, self.path))}"
        if stale_names := dict.fromkeys(path.name for path in (*conflicts, *result.stale_paths)):
            message += f". Stale: {', '.join(stale_names)} (modified, or not written by saving)"
        if self._is_recreated:
            message += f". {self.path} was moved or deleted, so it was created again"
        return SaveResult(message, bool(stale_names) or self._is_recreated)

    def _read_file(self) -> None:
        super()._read_file()
        assert self._source.project
        self._latest = self._source.project  # as last read or written
        self._stored_document = self.document  # the editor's version of `_latest.document`
        self._is_recreated = False  # the file was missing at a write, and the user must be told
        self._is_merged = False  # another command changed the document, so the two differ
        self._other_edits: Document | None = None  # holds the edits of another review
        if has_stale_outputs(StoredProject(self.path, self._latest)):
            self.has_unsaved_edits, self._saved_fields = True, None

    def _restore_draft(self, draft: Draft) -> None:
        if draft.document and draft.unsaved and draft.base != self._base_digest:
            self._is_merged, self._other_edits = True, self.document
        super()._restore_draft(draft)

    def _write_autosave(self, document: Document) -> str:
        was_merged, previous = self._is_merged, self._latest.document
        try:
            self._write_project(document, None)
        except SubtoolError as error:
            self._write_draft(document)
            return f"{error}; your edits are stored in a draft"
        if unmatched := describe_unmatched_cues(self._latest.document, previous):
            return unmatched
        warning = (
            f"{self.path.name} changed on disk. Your edits are merged; Reload shows the result"
        )
        return warning if self._is_merged and not was_merged else ""

    def _write_project(
        self, document: Document, outputs: dict[Path, OutputRecord] | None
    ) -> WriteResult:
        self._latest, result = update_project(
            self.path, lambda p: self._merge_edits(p, document), outputs, expected=self._latest
        )
        self._stored_document = document
        delete_draft(self._draft_path)
        return result

    def _merge_edits(self, current: Project | None, document: Document) -> Project:
        """Return `current`, the project on disk (None if missing), with the edits in `document`.

        If another command changed the project during the review, merge both sets of changes.
        """
        self._is_recreated |= current is None
        opened, latest, current = self._source.project, self._latest, current or self._latest
        assert opened
        is_edited = _list_edits(document) != _list_edits(self._stored_document)
        self._is_merged |= current.document not in (latest.document, document)
        if (current.edit_id, current.source_edit_id) != (latest.edit_id, latest.source_edit_id):
            self._other_edits = current.document
        if self._is_merged:
            document = merge_review_edits(
                replace(opened, document=document), current, self._other_edits
            )
        lineage = (current.edit_id or os.urandom(8).hex())[:LINEAGE_LENGTH]
        edit_id = lineage + os.urandom(8).hex() if is_edited else current.edit_id
        return replace(current, document=document, cursor=self.cursor, edit_id=edit_id)


def _list_edits(document: Document) -> list[object]:
    locked_cues = [cue for cue in document.cues if cue.is_text_locked]
    return [locked_cues, document.deleted_spans, document.dismissed_spans]
