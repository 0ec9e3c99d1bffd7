"""Spelling in the editor, with a small dictionary."""

import pytest
from msgspec.structs import replace

from subtool.document import Cue, Document, Word
from subtool.project.paths import get_state_path

DICTIONARY_WORDS = "the", "boat", "is", "here", "we", "say"
TEXTS = "The boat is here", "We say bonjour", "The baot is here", "Queequeg's boat"


@pytest.fixture(autouse=True)
def dictionary(no_dictionaries, tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("dictionaries")
    monkeypatch.setenv("DICPATH", str(directory))
    (directory / "en_US.aff").write_text("SET UTF-8\n")
    (directory / "en_US.dic").write_text("\n".join(["6", *DICTIONARY_WORDS, ""]))


@pytest.fixture
def english_project(project_factory):
    cues = []
    for index, text in enumerate(TEXTS):
        words = tuple(
            Word(f" {word}", time, time + 400, language="fr" if word == "bonjour" else "")
            for word, time in zip(text.split(), range(4000 * index, 10**6, 500), strict=False)
        )
        cues.append(Cue(4000 * index, 4000 * index + 3000, text, words))
    cues[2] = replace(cues[2], italic_ranges=((4, 8),))
    words = tuple(word for cue in cues for word in cue.words)
    return project_factory(document=Document("en", "en", 20_000, words=words, cues=tuple(cues)))


def test_misspelt_word_is_marked_and_replaced_by_a_suggestion(review_runner, english_project):
    @review_runner(english_project)
    async def scenario(driver):
        await driver.press_keys("W")
        await driver.wait_for_text("spelling: “baot”")
        marked = [
            segment.text
            for strip in driver.app.screen._compositor.render_strips()
            for segment in strip
            if segment.style and segment.style.underline and segment.style.bold
        ]
        assert "".join(marked) == "baotQueequeg'sbaot"  # in the list, then in the editor
        await driver.press_keys("A")
        await driver.wait_for_text("1  boat")
        await driver.press_keys("1")
        await driver.wait_for_text("The ⟨boat⟩ is here")
        await driver.press_keys("u", "A", "e", *"ship", "escape")
        assert driver.cues[2].text == "The ship is here"


def test_word_added_to_the_glossary_is_correct_in_later_sessions(review_runner, english_project):
    @review_runner(english_project)
    async def add_word(driver):
        await driver.press_keys("end", "G")
        await driver.wait_for_text("Added “Queequeg” to glossary.txt")
        assert "spelling:" not in driver.screen_text

    @review_runner(english_project)
    async def reopen_file(driver):
        await driver.press_keys("up", "W")
        await driver.wait_for_text("spelling: “baot”")
        assert driver.editor.spelling.find_misspellings(driver.cues[3]) == []

    assert (english_project.parent / "glossary.txt").read_text() == "Queequeg\n"


def test_missing_dictionary_is_reported_once_and_then_on_request(review_runner, project_path):
    (get_state_path("review") / "dictionary-hint-it").unlink()
    message = "No spelling dictionary for Italian"

    @review_runner(project_path)
    async def first_session(driver):
        await driver.wait_for_text(message)

    @review_runner(project_path)
    async def second_session(driver):
        await driver.wait_until(lambda: driver.editor.spelling.checker.unavailable_reason)
        await driver.pilot.pause()
        assert message not in driver.screen_text
        await driver.press_keys("W")
        await driver.wait_for_text(message)
