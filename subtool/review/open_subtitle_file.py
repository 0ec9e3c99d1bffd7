"""A subtitle file under review. It is never written over an external change."""

from itertools import count

from subtool.commands.sources import open_source
from subtool.document import Document
from subtool.files import read_bytes, write_atomically
from subtool.formats.subtitles import find_format, render_subtitles
from subtool.italics import has_italics
from subtool.preset import Preset
from subtool.project.locks import lock_for_writing
from subtool.review.open_document import OpenDocument, SaveResult

# Formats whose styling survives a rewrite. A file in another format may be saved as a copy.
IN_PLACE_FORMATS = ("srt", "vtt", "ass", "sbv")


class OpenSubtitleFile(OpenDocument):
    """Autosaves into a draft, kept after saving since subtitles lack `checked` and word times."""

    def save_document(self, document: Document, cursor: int) -> SaveResult:
        """Overwrite the file; write NAME.reviewed.EXT instead to keep external edits or styling."""
        original_path, self.cursor = self.path, cursor
        format = find_format(self._source.origin.format) or "srt"
        with lock_for_writing(self.path):
            reason = "was modified externally" if self._is_modified_externally() else ""
            if not reason and not self.is_unsaved(document):
                return SaveResult(f"{self.path.name} has no changes to save")
            if not reason and not self._is_rewrite_lossless(format):
                reason = "would lose its styling"
            tags = (f"reviewed{number if number > 1 else ''}" for number in count(1))
            copies = (self.path.with_name(f"{self.path.stem}.{tag}.{format}") for tag in tags)
            path = next(copy for copy in copies if not copy.exists()) if reason else self.path
            # The default style preserves the file's own. No record is made, so it stays the user's.
            write_atomically(path, render_subtitles(document, format, Preset()))
            self.path = path
            self._base_digest = self._compute_digest()
        if reason:
            self._locks.close()
            self.acquire_lock()
        self._mark_saved(document)
        self._write_draft(document)
        message = f"{original_path.name} {reason}, so your version is saved as {path.name}"
        message = message if reason else f"Saved {path.name}"
        is_styling_lost = format == "sbv" and any(has_italics(c) or c.top for c in document.cues)
        message += ". SBV has no italics or placement; export another format" * is_styling_lost
        return SaveResult(message, bool(reason) or is_styling_lost)

    def _write_autosave(self, document: Document) -> str:
        self._write_draft(document)
        warning = f"{self.path.name} has changed on disk: saving will write a copy"
        return warning if self._is_modified_externally() else ""

    def _is_modified_externally(self) -> bool:
        return self.path.exists() and self._compute_digest() != self._base_digest

    def _is_rewrite_lossless(self, format: str) -> bool:
        if self._source.origin.format in IN_PLACE_FORMATS or not self.path.exists():
            return True
        stored = open_source(self.path, self.options.encoding).document
        return render_subtitles(stored, format, Preset()).encode() == read_bytes(self.path)
