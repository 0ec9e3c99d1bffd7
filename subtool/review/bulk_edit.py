"""Replace text in all files of a directory, and undo that without losing later changes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict, replace

from subtool.captions.edits import find_replace
from subtool.captions.edits.find_replace import CueReplacement
from subtool.captions.grammar import resolve_language
from subtool.document import Document
from subtool.errors import ConflictError, SubtoolError
from subtool.pipeline.settings import (
    JobOptions,
)
from subtool.project.overwrite_policy import back_up_file
from subtool.review.drafts import get_draft_path
from subtool.review.file_changes import FileChange, read_optional_bytes, revert_changes
from subtool.review.glossary_edit import GlossaryUpdate
from subtool.review.open_document import OpenDocument
from subtool.review.open_project import OpenProject
from subtool.review.opening import open_for_review

# The `Document` fields that the editor may fill in from the media. Undo leaves them as they are.
DETECTED_FIELD_NAMES = ("frame_rate", "shot_changes", "speech")


class ReplacedFile(NamedTuple):
    path: Path  # as saved, which may be a copy of the file that was opened
    cue_count: int
    old_document: Document
    new_document: Document  # as read back after saving
    changes: list[FileChange]  # of a subtitle file and its draft; empty for a project


@dataclass
class BulkReplacement:
    """What one replacement changed, which is also the record that undoes it."""

    files: list[ReplacedFile] = field(default_factory=list)
    glossary_update: GlossaryUpdate | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass
class UndoResult:
    restored_paths: list[Path] = field(default_factory=list)
    skipped_reasons: dict[Path, str] = field(default_factory=dict)  # by file left as it is
    is_term_removed: bool = False
    warnings: list[str] = field(default_factory=list)


def replace_in_files(
    open_documents: Mapping[str, OpenDocument],
    replacements: Mapping[str, list[CueReplacement]],
    options: JobOptions,
) -> BulkReplacement:
    """Apply `replacements` and back up and save each file. Both mappings are keyed by file name.

    A failure in one file is a warning, and does not stop the others.
    """
    result = BulkReplacement()
    for name, file_replacements in replacements.items():
        try:
            with _lock_document(open_documents[name]) as open_document:
                result.files.append(
                    _replace_in_file(open_document, file_replacements, options, result.warnings)
                )
        except SubtoolError as error:
            result.warnings.append(str(error))
    return result


def undo_replacement(replacement: BulkReplacement, options: JobOptions) -> UndoResult:
    """Restore the files and the glossary, except for those that have changed since."""
    result = UndoResult()
    for file in replacement.files:
        try:
            _restore_file(file, options, result.warnings)
            result.restored_paths.append(file.path)
        except SubtoolError as error:
            result.skipped_reasons[file.path] = str(error).removeprefix(f"{file.path}: ")
    if (update := replacement.glossary_update) and update.changes:
        try:
            revert_changes(update.changes)
            result.is_term_removed = True
        except SubtoolError as error:
            result.warnings.append(f"{error}, so the glossary keeps the term")
    return result


@contextmanager
def _lock_document(open_document: OpenDocument) -> Iterator[OpenDocument]:
    try:
        open_document.acquire_lock()
        yield open_document
    finally:
        open_document.release_lock()


def _replace_in_file(
    open_document: OpenDocument,
    replacements: list[CueReplacement],
    options: JobOptions,
    warnings: list[str],
) -> ReplacedFile:
    old_path, document = open_document.path, open_document.document
    rules = open_document.preset.layout.resolve_for_language(resolve_language(document))
    edited = find_replace.apply_replacements(document, replacements, rules)
    back_up_file(old_path)
    old_data = {path: read_optional_bytes(path) for path in _list_stored_paths(open_document)}
    # A project may have changed during the preview, and undo must keep that change.
    old_document = document if old_data else open_for_review(old_path, options).document
    _save_document(open_document, edited, warnings)
    changes = [
        FileChange(path, old_data.get(path), read_optional_bytes(path))
        for path in dict.fromkeys([*_list_stored_paths(open_document), *old_data])
        if path != old_path or path == open_document.path  # not the original of a saved copy
    ]
    new_document = open_for_review(open_document.path, options).document
    return ReplacedFile(open_document.path, len(replacements), old_document, new_document, changes)


def _list_stored_paths(open_document: OpenDocument) -> list[Path]:
    """Return the files that undo restores byte for byte. A project is saved again instead."""
    path = open_document.path
    return [] if isinstance(open_document, OpenProject) else [path, get_draft_path(path)]


def _restore_file(file: ReplacedFile, options: JobOptions, warnings: list[str]) -> None:
    with _lock_document(open_for_review(file.path, options)) as open_document:
        document = open_document.document
        if _get_edited_fields(document) != _get_edited_fields(file.new_document):
            raise ConflictError(f"{file.path}: has changed since")
        if not file.changes:
            restored = replace(document, **_get_edited_fields(file.old_document))
            _save_document(open_document, restored, warnings)
            return
        # Opening the file in the editor rewrites its draft, whose edits were compared above.
        file_change, draft_change, *other_changes = file.changes
        draft_change = draft_change._replace(new_data=read_optional_bytes(draft_change.path))
        revert_changes([file_change, draft_change, *other_changes])


def _get_edited_fields(document: Document) -> dict[str, object]:
    return {
        name: value for name, value in asdict(document).items() if name not in DETECTED_FIELD_NAMES
    }


def _save_document(open_document: OpenDocument, document: Document, warnings: list[str]) -> None:
    if (result := open_document.save_document(document, open_document.cursor)).is_warning:
        warnings.append(result.message)
