"""Writes the document and cursor shortly after each change, in a thread, so keys never block."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from textual.message import Message
from textual.timer import Timer

from subtool.errors import SubtoolError
from subtool.review.editor_protocol import Editor

# A killed process loses the work of one delay and one write.
MIN_DELAY_SECONDS = 0.2  # a guess
MAX_DELAY_SECONDS = 1.0  # a guess
SECONDS_PER_CUE = 0.0003  # about 15 times the cost of a write, which holds the GIL
EARLY_WRITE_FRACTION = 0.6  # of the delay; a guess


class Autosave:
    class WarningRaised(Message):
        """Posted to the screen when a write has set `Autosave.warning`."""

    def __init__(self, screen: Editor) -> None:
        self._screen = screen
        self._executor = ThreadPoolExecutor(1, "autosave")
        self._write_future: Future[None] | None = None
        self._timer: Timer | None = None  # set while a write is scheduled
        self._early_write_time = 0.0
        self.error = ""  # why the last write failed, or "" if it succeeded
        self.warning = ""  # the message to show for the last write, if any
        self.has_warned_on_quit = False

    def schedule_write(self) -> None:
        """Write after a delay. A call late in the delay starts the write after its own redraw.

        A write competes with the UI for the GIL, and the next key is furthest off just after one.
        """
        if not self._timer:
            seconds = SECONDS_PER_CUE * len(self._screen.session.rows)
            delay = min(max(seconds, MIN_DELAY_SECONDS), MAX_DELAY_SECONDS)
            self._early_write_time = time.monotonic() + EARLY_WRITE_FRACTION * delay
            self._timer = self._screen.set_timer(delay, self._start_scheduled_write)
        elif time.monotonic() >= self._early_write_time:
            self._screen.call_after_refresh(self._start_scheduled_write)

    def flush_changes(self) -> bool:
        """Autosave the document now and wait for the write. Return whether it succeeded."""
        self._submit_write().result()
        self.warning = ""  # otherwise it would replace the caller's own message
        return not self.error

    def close(self) -> None:
        self._timer = None
        self.flush_changes()
        self._executor.shutdown()

    def _start_scheduled_write(self) -> None:
        if not self._timer:
            return
        self._timer.stop()
        self._timer = None
        if self._write_future and not self._write_future.done():
            self.schedule_write()
        else:
            self._write_future = self._submit_write()

    def _submit_write(self) -> Future[None]:
        screen = self._screen
        document, cursor = screen.get_document_with_typed_text(), screen.session.nearest_cue_index

        def write_changes() -> None:
            try:
                self.warning = screen.open_document.autosave_document(document, cursor)
                self.error = ""
            except SubtoolError as error:
                self.warning = self.error = f"Autosave failed: {error}"
            if self.warning:
                screen.post_message(self.WarningRaised())

        return self._executor.submit(write_changes)
