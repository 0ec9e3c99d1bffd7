"""The screen that edits one file. It runs commands and syncs the widgets with the session."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace
from textual import events, on
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import Screen
from textual.widgets import TextArea

from subtool.captions.edits import text, timing
from subtool.document import Cue, Document
from subtool.errors import SubtoolError
from subtool.printable import sanitize_text
from subtool.review.autosave import Autosave
from subtool.review.editor_status import format_progress, list_footer_hints
from subtool.review.keymap import Command, InputMode, Keymap
from subtool.review.media_controller import MediaController
from subtool.review.open_document import OpenDocument
from subtool.review.playback.player import Player
from subtool.review.playback_controller import PlaybackController
from subtool.review.session import ReviewSession
from subtool.review.spelling_controller import SpellingController
from subtool.review.timecodes import read_time_style
from subtool.review.transcription_worker import RetranscriptionHistory
from subtool.review.widgets.bars import KeyBar, MessageBar, TitleBar
from subtool.review.widgets.cue_editor import CueEditor
from subtool.review.widgets.cue_list import CueList
from subtool.review.widgets.waveform import Waveform


class EditorScreen(Screen[None]):
    AUTO_FOCUS = ""

    def __init__(
        self, open_document: OpenDocument, keymap: Keymap[EditorScreen], has_file_list: bool = False
    ) -> None:
        super().__init__()
        self.open_document, self.keymap, self.has_file_list = open_document, keymap, has_file_list
        session = ReviewSession(open_document.document, open_document.preset, open_document.cursor)
        self.session, session.time_style = session, read_time_style()
        self.spelling = SpellingController(self)
        self.cue_list = CueList(session, self.spelling.find_misspellings)
        self.cue_editor = CueEditor(session, self.spelling.find_misspellings)
        self.waveform = Waveform(session)
        self._title_bar, self._message_bar, self._key_bar = TitleBar(), MessageBar(), KeyBar()
        self.media = MediaController(self)
        self.playback = PlaybackController(self)
        self.autosave = Autosave(self)
        self.retranscriptions = RetranscriptionHistory(open_document.preset.model)
        self.has_unsaved_edits = open_document.has_unsaved_edits
        self.open_documents = [open_document]
        self.search_query = ""
        self.is_typing = self._is_typing_new_cue = False
        # If the running command ended typing mode: the text cursor's character offset at that
        # time, and whether the cue was deleted because its text was empty.
        self.typing_offset: int | None = None
        self.is_typed_cue_deleted = False
        self.typing_anchor = 0  # with `typing_offset`, the other end of the text selection

    @property
    def player(self) -> Player:
        return self.media.player

    @property
    def input_mode(self) -> InputMode:
        return "typing" if self.is_typing else "list"

    @property
    def bounded_document(self) -> Document:
        """The document, with the media's duration if it has none, which edits must stay within."""
        document = self.session.document
        return replace(document, duration=document.duration or self.media.duration_ms)

    def compose(self) -> ComposeResult:
        yield from (self._title_bar, self.cue_list, self.cue_editor, self.waveform)
        yield from (self._message_bar, self._key_bar)

    def on_mount(self) -> None:
        self.go_to_row(self.session.cursor)
        warnings = [*self.open_document.warnings]
        if self.session.confidence_queue.is_unreliable:
            warnings.append("The transcript is unreliable: check every cue")
        self.show_warning("; ".join(warnings))
        self.playback.create_poll_timer()
        self.call_after_refresh(self.media.open_media)
        self.call_after_refresh(self.spelling.start_checking)
        self.call_after_refresh(self.run_worker, self.session.preload_layout, thread=True)

    def on_resize(self) -> None:
        self.update_title_bar()

    async def on_unmount(self) -> None:
        self.autosave.close()
        self.open_document.release_lock()
        await self.spelling.close()
        await self.media.close()

    def dispatch_keypress(self, key: str) -> bool:
        """Run the command bound to `key`. Return False if the text area should get `key`."""
        if command := self.keymap.get_command(key, self.input_mode):
            self.run_command(command)
        return bool(command) or not self.is_typing

    def run_command(self, command: Command[EditorScreen]) -> None:
        """Apply typed text unless `command.keeps_typing`; run `command`; on error resume typing."""
        self.show_message("")
        self.typing_offset, self.is_typed_cue_deleted = None, False
        if not command.keeps_typing:
            self.stop_typing()
        if self.is_typed_cue_deleted and command.name in ("split", "rebreak"):
            return  # the command's target was the deleted cue
        if not self._run_action_and_show_error(partial(command.handler, self)):
            self.resume_typing()

    def _run_action_and_show_error(self, action: Callable[[], object]) -> bool:
        """Call `action`. If it raises `SubtoolError`, show the message and return False."""
        try:
            action()
        except SubtoolError as error:
            self.show_warning(str(error))
            return False
        return True

    def show_dialog(self, dialog: Screen[Any], callback: Callable[[Any], object]) -> None:
        """Open `dialog`, and pass its result to `callback` unless it is cancelled."""

        def handle_result(result: object) -> None:
            if result is not None:
                self._run_action_and_show_error(partial(callback, result))

        self.app.push_screen(dialog, handle_result)

    def show_message(self, message: str, is_warning: bool = False) -> None:
        self._message_bar.show_message(message, is_warning)

    def show_warning(self, message: str) -> None:
        self.show_message(message, is_warning=True)

    def append_message(self, message: str) -> None:
        self.show_warning(". ".join(filter(None, (self._message_bar.message, message))))

    def go_to_row(
        self, row_index: int, time_ms: int | None = None, anchor: int | None = None
    ) -> None:
        """Select cue list row `row_index`, and seek to `time_ms` or else to the row's start.

        If `anchor` is given, select all the rows from it to `row_index`.
        """
        self.session.move_cursor(row_index, anchor)
        self.playback.is_following &= anchor is None
        self.playback.seek_to_row(time_ms)
        self.refresh_widgets()

    def extend_selection(self, row_index: int) -> None:
        session = self.session
        self.go_to_row(
            row_index, anchor=session.cursor if session.anchor is None else session.anchor
        )

    def apply_range_edit(self, name: str, document: Document) -> None:
        """Apply `document`, in which the selected cues are edited, and keep them selected."""
        session = self.session
        if not session.has_range:
            self.apply_edit(name, document)
            return
        cue_range, is_cursor_first = session.cue_range, session.cursor == session.selected_rows[0]
        if session.apply_edit(name, document):
            first, last = map(session.get_row_index, (cue_range.start, cue_range.stop - 1))
            session.move_cursor(*((first, last) if is_cursor_first else (last, first)))
            self.handle_document_change()

    def apply_edit(self, name: str, document: Document, cue_index: int | None = None) -> bool:
        """Replace the document with `document` and redraw. Return whether anything changed.

        `name` labels the undo step. `cue_index`, if given, is the cue to select afterwards.
        """
        old_row = self.session.current_row
        if has_changed := self.session.apply_edit(name, document, cue_index):
            self.handle_document_change()
            row = self.session.current_row
            if row and old_row and (row.start, row.end) != (old_row.start, old_row.end):
                self.waveform.scroll_to_time(row.start if row.start != old_row.start else row.end)
                if self.playback.is_looping and self.player.is_playing:
                    self.playback.start_playback(row.start, row.end, loop=True)
        return has_changed

    def edit_cue(self, name: str, edit: Callable[..., Document], *arguments: object) -> bool:
        """Apply the function `edit` to the selected cue. Return whether the document changed.

        It is called as `edit(document, cue_index, *arguments, rules)`. `name` labels the undo step.
        """
        session, document = self.session, self.bounded_document
        return self.apply_edit(name, edit(document, session.cue_index, *arguments, session.rules))

    def set_cue_edge(self, edge: timing.Edge, time_ms: int | None = None) -> None:
        """Move the selected cue's start or end (`edge`) to `time_ms`, by default the playhead."""
        time_ms = self.player.position_ms if time_ms is None else time_ms
        self.edit_cue(f"set the {edge}", timing.move_edge, edge, time_ms)

    def handle_document_change(self) -> None:
        self.has_unsaved_edits = self.open_document.is_unsaved(self.session.document)
        self.media.schedule_subtitle_update()
        self.refresh_widgets()

    def refresh_widgets(self) -> None:
        """Redraw every widget from the current document and selection, and schedule an autosave."""
        self.cue_list.scroll_to_cursor()
        if not self.is_typing:
            self.cue_editor.load_current_row()
        self._update_cue_labels()
        self.waveform.refresh()
        self.update_title_bar()
        self._update_key_bar()
        self.autosave.schedule_write()

    def refresh_word_marks(self) -> None:
        """Redraw the underlines, after a change in the results of spelling."""
        self.cue_list.refresh()
        self.cue_editor.text_area.refresh_marks()
        self._update_cue_labels()

    def update_title_bar(self) -> None:
        task_label = self.media.task_label
        status = Content.assemble(
            (f" {sanitize_text(task_label)}… ", "italic") if task_label else "",
            (" • not saved  ", "$text-warning") if self.has_unsaved_edits else " ",
            format_progress(self.session, self.app.size.width),
        )
        self._title_bar.set_content(self.open_document.path.name, status)

    def _update_cue_labels(self) -> None:
        self.cue_editor.update_labels(partial(self.keymap.get_key_label, mode=self.input_mode))

    def _update_key_bar(self) -> None:
        self._key_bar.set_hints(
            list_footer_hints(self.session, self.keymap, self.input_mode, self.has_file_list)
        )

    def start_typing(self, offset: int | None = None, is_new_cue: bool = False) -> None:
        """Enter typing mode with the text cursor at character `offset`, or at the end if None."""
        self.is_typing, self._is_typing_new_cue = True, is_new_cue
        self.playback.is_following = False
        if self.session.has_range:
            self.session.move_cursor(self.session.cursor)
            self.cue_list.refresh()
            self.update_title_bar()
        text_area = self.cue_editor.text_area
        if self.focused is not text_area:
            text_area.cursor_index = len(text_area.text) if offset is None else offset
            self.set_focus(text_area, scroll_visible=False)
        self._update_cue_labels()
        self._update_key_bar()

    def resume_typing(self, keep_selection: bool = False) -> None:
        """Restore the text cursor if the user was typing when the current command started."""
        if self.typing_offset is not None and not self.is_typed_cue_deleted:
            self.start_typing(self.typing_offset)
            if keep_selection:
                self.cue_editor.text_area.selection_offsets = self.typing_anchor, self.typing_offset

    def stop_typing(self) -> None:
        """Leave typing mode and apply the typed text. Empty text deletes the cue."""
        if not self.is_typing:
            return
        text_area, cue_count = self.cue_editor.text_area, len(self.session.document.cues)
        typed, self.is_typing = text_area.parse_text(), False
        self.typing_anchor, self.typing_offset = map(typed.map_offset, text_area.selection_offsets)
        self.set_focus(None)
        if self._is_typing_new_cue and not typed.text:
            self.session.undo_edit()
            self.handle_document_change()
        else:
            self.apply_edit("type", self.get_document_with_typed_text())
        self.is_typed_cue_deleted = len(self.session.document.cues) < cue_count
        if self.is_typed_cue_deleted and not self._is_typing_new_cue:
            undo_key = self.keymap.get_key_label("undo")
            self.show_message(f"Deleted the empty cue; {undo_key} restores it")
        self.refresh_widgets()

    def get_document_with_typed_text(self) -> Document:
        """Return the document as it would be if the text being typed were applied to its cue."""
        typed_text, session = self.cue_editor.typed_text, self.session
        if typed_text is None:
            return session.document
        return text.set_text(session.document, session.cue_index, typed_text)

    @on(TextArea.Changed)
    def _handle_text_change(self) -> None:
        self._update_cue_labels()
        self.autosave.schedule_write()
        self.media.schedule_subtitle_update()

    @on(events.DescendantFocus)
    def _handle_text_focus(self) -> None:
        if self.focused and not self.is_typing:
            if isinstance(self.session.current_row, Cue):
                self.start_typing()
            else:
                self.set_focus(None)

    @on(CueList.RowClicked)
    def _handle_row_click(self, event: CueList.RowClicked) -> None:
        self.stop_typing()
        self.go_to_row(event.row_index)
        if event.is_double_click:
            self.run_command(self.keymap.commands["edit"])

    @on(CueList.RangeSelected)
    def _handle_range_selection(self, event: CueList.RangeSelected) -> None:
        self.stop_typing()
        if event.anchor is None:
            self.extend_selection(event.row_index)
        else:
            self.go_to_row(event.row_index, anchor=event.anchor)

    @on(Waveform.Clicked)
    def _handle_waveform_click(self, event: Waveform.Clicked) -> None:
        self.stop_typing()
        session, rows, view_start_ms = self.session, self.session.rows, self.waveform.view_start_ms
        row_index = session.find_row_at_time(event.time_ms)
        is_inside_row = rows and rows[row_index].start <= event.time_ms < rows[row_index].end
        self.go_to_row(row_index if is_inside_row else session.cursor, event.time_ms)
        self.waveform.view_start_ms = view_start_ms

    @on(Waveform.EdgeDragged)
    def _handle_edge_drag(self, event: Waveform.EdgeDragged) -> None:
        self.stop_typing()
        self._run_action_and_show_error(partial(self.set_cue_edge, event.edge, event.time_ms))
        self.waveform.refresh()

    @on(Autosave.WarningRaised)
    def _handle_autosave_warning(self) -> None:
        if warning := self.autosave.warning:
            self.show_warning(warning)

    @on(KeyBar.Clicked)
    def _handle_key_bar_click(self, event: KeyBar.Clicked) -> None:
        self.run_command(self.keymap.commands[event.command_name])
