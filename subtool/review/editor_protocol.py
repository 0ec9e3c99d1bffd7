"""The part of the editor screen that its background services, autosave and media, depend on."""

from collections.abc import Callable
from typing import Protocol

from textual.message import Message

from subtool.document import Document
from subtool.review.open_document import OpenDocument
from subtool.review.session import ReviewSession
from subtool.review.widgets.waveform import Waveform


class Editor(Protocol):
    open_document: OpenDocument
    session: ReviewSession
    waveform: Waveform
    is_typing: bool

    @property
    def is_active(self) -> bool: ...
    def get_document_with_typed_text(self) -> Document: ...
    def post_message(self, message: Message) -> bool: ...
    def refresh_widgets(self) -> None: ...
    def set_timer(self, delay: float, callback: Callable[[], None]) -> object: ...
    def show_message(self, message: str, is_warning: bool = False) -> None: ...
    def update_title_bar(self) -> None: ...
