"""The editor's spelling: loads the dictionary and glossary, and checks cues in the background."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

from subtool.captions.edits.word_offsets import locate_selected_words
from subtool.document import Cue, TextRange
from subtool.errors import SubtoolError
from subtool.languages import get_base_language, is_same_language
from subtool.review.background_tasks import BackgroundTasks
from subtool.review.editor_protocol import Editor
from subtool.review.glossary_edit import add_accepted_word, read_glossary_terms
from subtool.review.preferences import read_preference, write_preference
from subtool.review.spelling.checker import SpellChecker
from subtool.spans import has_overlap


class SpellingController:
    def __init__(self, screen: Editor) -> None:
        self._screen, self._language = screen, screen.session.language
        self.checker = SpellChecker(self._language, screen.refresh_word_marks)
        self._tasks = BackgroundTasks(screen.show_warning)
        self._loaded = asyncio.Event()
        self._terms: list[str] = []
        self._ranges_by_text: dict[str, Sequence[TextRange]] = {}  # of fully checked texts

    def start_checking(self) -> None:
        self._tasks.start_task(self._load_and_check())

    async def close(self) -> None:
        await self._tasks.cancel_all()
        await self.checker.close()

    def find_misspellings(self, cue: Cue, text: str | None = None) -> list[TextRange]:
        """Return the known misspelt ranges of `cue.text`, or of `text` that is typed in its place.

        Words that were spoken and written in another language are omitted.
        """
        text = cue.text if text is None else text
        if (ranges := self._ranges_by_text.get(text)) is None:
            ranges = self.checker.find_misspellings(text)
        foreign_ranges = self._find_foreign_ranges(cue, text) if ranges else ()
        return [
            item for item in ranges if not any(has_overlap(item, other) for other in foreign_ranges)
        ]

    def ensure_checked(self, callback: Callable[[], object]) -> None:
        """Call `callback` once every cue is checked. Raise SubtoolError if there is no dictionary.

        If that takes time, `callback` is skipped when the user has moved or is typing by then.
        """
        screen, cursor = self._screen, self._screen.session.cursor

        def run_callback() -> None:
            if self.checker.unavailable_reason:
                raise SubtoolError(self.checker.unavailable_reason)
            callback()

        async def wait_for_check() -> None:
            await self._loaded.wait()
            await self._check_cues()
            if screen.is_active and not screen.is_typing and screen.session.cursor == cursor:
                run_callback()

        if self._loaded.is_set() and not self._list_unchecked_texts():
            run_callback()
        else:
            self._tasks.start_task(wait_for_check())

    def accept_word(self, word: str) -> None:
        """Treat `word` as correct at once, and add it to the glossary in the background."""
        if get_base_language(self._language) == "en" and word[-2:].lower() in ("'s", "’s"):
            word = word[:-2]
        self._set_terms([*self._terms, word])
        # Submitted now and not in a task, so that quitting cannot cancel the write.
        write = asyncio.get_running_loop().run_in_executor(
            None, add_accepted_word, self._get_directory(), word, self._screen.open_document.options
        )

        async def report_result() -> None:
            update = await asyncio.shield(write)
            self._screen.show_message(f"Added “{word}” to {update.path.name}")
            await self._check_cues()

        self._tasks.start_task(report_result())

    def _get_directory(self) -> Path:
        open_document = self._screen.open_document
        return (open_document.media_file or open_document.path).parent

    def _find_foreign_ranges(self, cue: Cue, text: str) -> list[TextRange]:
        if self._screen.session.document.is_translation:
            return []
        indices = [
            index
            for index, word in enumerate(cue.words)
            if word.language and not is_same_language(word.language, self._language)
        ]
        return list(locate_selected_words(text, cue.words, indices).values())

    def _set_terms(self, terms: list[str]) -> None:
        # A new term cannot make a correct text wrong, so those stay checked.
        self._ranges_by_text = {
            text: ranges for text, ranges in self._ranges_by_text.items() if not ranges
        }
        self._terms = terms
        self.checker.set_glossary(terms)

    def _list_unchecked_texts(self) -> list[str]:
        cues = self._screen.session.document.cues
        return [cue.text for cue in cues if cue.text not in self._ranges_by_text]

    async def _check_cues(self) -> None:
        ranges_by_text, texts = self._ranges_by_text, self._list_unchecked_texts()
        ranges_by_text.update(zip(texts, await self.checker.check_texts(texts), strict=True))

    async def _load_and_check(self) -> None:
        options = self._screen.open_document.options
        try:
            terms = await asyncio.to_thread(
                lambda: read_glossary_terms(self._get_directory(), options)
            )
            self._set_terms([*terms, *self._terms])
        except (SubtoolError, OSError) as error:
            self._screen.show_warning(f"Spelling ignores the glossary: {error}")
        await self.checker.load_dictionary()
        self._loaded.set()
        if self.checker.unavailable_reason:
            self._show_dictionary_hint()
        await self._check_cues()

    def _show_dictionary_hint(self) -> None:
        """Say how to get a dictionary, once for each language, after any current message."""
        screen, name = self._screen, f"dictionary-hint-{self._language}"
        if self.checker.is_supported and not read_preference(name, ["shown"]):
            write_preference(name, "shown")
            screen.append_message(self.checker.unavailable_reason)
