"""The screen that lists a directory's files: unreadable ones first, then by work remaining."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import Screen
from textual.widgets import DataTable

from subtool.captions.confidence import describe_low_confidence_count
from subtool.errors import SubtoolError
from subtool.pipeline.settings import JobOptions
from subtool.printable import format_count, sanitize_text
from subtool.review import bulk_edit
from subtool.review.file_summary import FileSummary, summarize_file
from subtool.review.glossary_edit import add_glossary_term
from subtool.review.keymap import Keymap
from subtool.review.open_document import OpenDocument
from subtool.review.opening import open_for_review
from subtool.review.screens.editor import EditorScreen
from subtool.review.screens.replace import ReplaceDialog, ReplaceRequest
from subtool.review.widgets.bars import KeyBar, MessageBar, TitleBar

MIN_REDRAW_INTERVAL_SECONDS = 0.5  # while the files are being read; a guess
MAX_REDRAWN_ROWS_PER_SECOND = 1000  # lengthens the interval for a long list; a guess
FILE_LIST_FOOTER_LABELS = {
    "edit": "open",
    "replace": "replace in every file",
    "undo": "undo the replacement",
    "quit": "quit",
}
COUNT_COLUMN_LABELS = (" ", "Need a look", "Flags", " Cues", "Checked")


class DirectoryScreen(Screen[None]):
    def __init__(
        self, directory: Path, paths: list[Path], options: JobOptions, keymap: Keymap[EditorScreen]
    ) -> None:
        super().__init__()
        self._directory, self._paths = directory, paths
        self._options, self._keymap = options, keymap
        self._summaries: dict[Path, FileSummary] = {}
        self._table_rows: list[FileSummary] = []
        self._table = DataTable[Text](cursor_type="row")
        self._title_bar, self._message_bar, self._key_bar = TitleBar(), MessageBar(), KeyBar()
        self.open_documents: list[OpenDocument] = []  # every file opened so far, in order
        self._bulk_lock = asyncio.Lock()
        self._undo_stack: list[bulk_edit.BulkReplacement] = []
        self._not_undone_paths: Collection[Path] = ()  # that the latest undo skipped

    def compose(self) -> ComposeResult:
        yield from (self._title_bar, self._table, self._message_bar, self._key_bar)

    def on_mount(self) -> None:
        self._update_key_bar()
        self._load_summaries(self._paths)

    def on_resize(self) -> None:
        if self._summaries:
            self._redraw_table()

    def _update_key_bar(self) -> None:
        self._key_bar.set_hints(
            (name, self._keymap.get_key_label(name, "list"), label)
            for name, label in FILE_LIST_FOOTER_LABELS.items()
            if name != "undo" or self._undo_stack
        )

    def dispatch_keypress(self, key: str) -> bool:
        command = self._keymap.get_command(key, "list")
        return command is not None and self._run_command(command.name)

    def _run_command(self, name: str) -> bool:
        """Run the command called `name`. Return False if this screen does not support it."""
        handlers: dict[str, Callable[[], object]] = {
            "edit": self._open_selected_file,
            "replace": self._start_replacement,
            "undo": lambda: self._run_bulk_command(self._undo_replacement),
            "quit": self.app.exit,
            "up": self._table.action_cursor_up,
            "down": self._table.action_cursor_down,
        }
        if handler := handlers.get(name):
            handler()
        return handler is not None

    @on(KeyBar.Clicked)
    def _handle_key_bar_click(self, event: KeyBar.Clicked) -> None:
        self._run_command(event.command_name)

    @work
    async def _load_summaries(self, paths: list[Path]) -> None:
        interval_seconds = max(
            MIN_REDRAW_INTERVAL_SECONDS, len(paths) / MAX_REDRAWN_ROWS_PER_SECOND
        )
        redraw_timer = self.set_interval(interval_seconds, self._redraw_table)
        for path in paths:
            summary = await asyncio.to_thread(summarize_file, path, self._options)
            self._summaries[path] = summary
        redraw_timer.stop()
        self._redraw_table()

    def _get_relative_name(self, path: Path) -> str:
        return path.relative_to(self._directory).as_posix()

    def _redraw_table(self) -> None:
        """Sort and redraw the file table, keeping the cursor on the file that the user selected."""
        table = self._table
        has_selection = self._table_rows and (table.cursor_row or self.open_documents)
        selected_path = self._table_rows[table.cursor_row].path if has_selection else None
        rows = sorted(self._summaries.values(), key=lambda summary: summary.sort_key)
        self._table_rows = rows
        table.clear(columns=True)
        for label in COUNT_COLUMN_LABELS:
            table.add_column(label, width=len(label))
        used_width = sum(map(len, COUNT_COLUMN_LABELS)) + 2 * table.cell_padding * (
            len(COUNT_COLUMN_LABELS) + 1
        )
        name_width = max(self.size.width - used_width - table.styles.scrollbar_size_vertical, 2)
        table.add_column("File", width=name_width)
        for summary in rows:
            *cells, name = self._build_table_row(summary)
            lines = (
                name.wrap(self.app.console, name_width) if name.cell_len > name_width else [name]
            )
            table.add_row(*cells, Text("\n").join(lines), height=len(lines))
        if selected_path in self._summaries:
            table.move_cursor(row=[summary.path for summary in rows].index(selected_path))
        flag_count, file_count = sum(summary.flag_count for summary in rows), len(self._paths)
        progress = f"{len(rows)} of " * (len(rows) < file_count) + format_count(file_count, "file")
        status = Content(f"{format_count(flag_count, 'flag')} in {progress}")
        if count := sum(summary.low_confidence_count or 0 for summary in rows):
            status = Content(f"{describe_low_confidence_count(count)}, ") + status
        self._title_bar.set_content(self._directory.resolve().name, status)

    def _build_table_row(self, summary: FileSummary) -> list[Text]:
        notes = ["unreliable"] * summary.is_unreliable + ["• not saved"] * summary.has_unsaved_edits
        notes += ["not undone"] * (summary.path in self._not_undone_paths)
        note = summary.error or "  ".join(notes)
        look_count = "" if summary.low_confidence_count is None else summary.low_confidence_count
        counts = (look_count, summary.flag_count, summary.cue_count, summary.checked_count)
        values = ("!", "", "", "", "") if summary.error else ("✓" * summary.is_checked, *counts)
        relative_name = sanitize_text(self._get_relative_name(summary.path))
        name = Text.assemble(relative_name, (f"  {sanitize_text(note)}", "italic"))
        return [*(Text(str(value), justify="right") for value in values), name]

    @on(DataTable.RowSelected)
    def _open_selected_file(self) -> None:
        if not self._table_rows:
            return
        original_path = self._table_rows[self._table.cursor_row].path
        try:
            open_document = open_for_review(original_path, self._options)
            open_document.acquire_lock()
        except SubtoolError as error:
            self._message_bar.show_message(str(error), is_warning=True)
            return
        self.open_documents.append(open_document)

        def reload_summaries(_: None) -> None:
            if open_document.path != original_path:  # it was saved as a copy
                self._paths.append(open_document.path)
            self._load_summaries([*{original_path, open_document.path}])

        editor = EditorScreen(open_document, self._keymap, has_file_list=True)
        self.app.push_screen(editor, reload_summaries)

    def _start_replacement(self) -> None:
        if not self._bulk_lock.locked():  # a repeated key must not queue a second dialog
            self._run_bulk_command(self._open_replace_dialog)

    @work
    async def _run_bulk_command(self, command: Callable[[], Awaitable[None]]) -> None:
        """Run `command` after any earlier one, which may still be writing files."""
        async with self._bulk_lock:
            try:
                await command()
            except SubtoolError as error:
                self._message_bar.show_message(str(error), is_warning=True)

    async def _open_replace_dialog(self) -> None:
        self._message_bar.show_message("Reading every file…")
        open_documents = await asyncio.to_thread(self._open_readable_files)
        documents = {name: file.document for name, file in open_documents.items()}
        self._message_bar.show_message("")
        if request := await self.app.push_screen_wait(ReplaceDialog(documents, is_directory=True)):
            await self._apply_replacements(request, open_documents)

    def _open_readable_files(self) -> dict[str, OpenDocument]:
        return {
            self._get_relative_name(path): open_for_review(path, self._options)
            for path in self._paths
            if not (path in self._summaries and self._summaries[path].error)
        }

    async def _apply_replacements(
        self, request: ReplaceRequest, open_documents: dict[str, OpenDocument]
    ) -> None:
        self._message_bar.show_message("Replacing…")
        result = await asyncio.to_thread(
            bulk_edit.replace_in_files, open_documents, request.replacements, self._options
        )
        cue_count = format_count(sum(file.cue_count for file in result.files), "cue")
        messages = [f"Replaced in {cue_count} of {format_count(len(result.files), 'file')}"]
        try:
            if result.files and (term := request.glossary_term):
                result.glossary_update = await asyncio.to_thread(
                    add_glossary_term, self._directory, term, self._options
                )
                if result.glossary_update.changes:
                    messages.append(f"added to {result.glossary_update.path.name}")
        except SubtoolError as error:
            result.warnings.append(str(error))
        if result.files:
            self._undo_stack.append(result)
        self._show_result([file.path for file in result.files], messages, result.warnings)

    async def _undo_replacement(self) -> None:
        if not self._undo_stack:
            raise SubtoolError("There is no replacement to undo")
        self._message_bar.show_message("Undoing…")
        replacement = self._undo_stack.pop()
        result = await asyncio.to_thread(bulk_edit.undo_replacement, replacement, self._options)
        messages = [f"Undid the replacement in {format_count(len(result.restored_paths), 'file')}"]
        messages += ["removed the term from the glossary"] * result.is_term_removed
        skipped = [
            f"{self._get_relative_name(path)} ({reason})"
            for path, reason in result.skipped_reasons.items()
        ]
        warnings = [f"not undone in {', '.join(skipped)}"] if skipped else []
        paths = [file.path for file in replacement.files]
        self._show_result(paths, messages, warnings + result.warnings, result.skipped_reasons)

    def _show_result(
        self,
        paths: list[Path],
        messages: list[str],
        warnings: list[str],
        not_undone_paths: Collection[Path] = (),
    ) -> None:
        """Report a replacement or an undo that wrote, created or deleted the files `paths`."""
        self._not_undone_paths = not_undone_paths
        deleted_paths = {path for path in paths if not path.exists()}
        self._paths = [p for p in dict.fromkeys([*self._paths, *paths]) if p not in deleted_paths]
        for path in deleted_paths:
            self._summaries.pop(path, None)
        self._load_summaries([path for path in paths if path not in deleted_paths])
        self._message_bar.show_message("; ".join(messages + warnings), is_warning=bool(warnings))
        self._update_key_bar()
