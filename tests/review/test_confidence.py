"""Review by confidence, alternatives and speaker changes, driven by key presses."""

import pytest
from msgspec.structs import replace

from subtool.captions.checks import check_document
from subtool.captions.edits.review_items import count_open_flags
from subtool.document import Cue, Document, Word
from subtool.preset import load_preset
from subtool.review.session import ReviewSession

CUE_WORDS = [
    [("Tutto", 1), ("bene.", 0.99)],
    [("Il", 1), ("cane", 0.23), ("dorme", 0.12), ("qui.", 1)],
    [("Davvero?", 1), ("Certo.", 0.2)],
    [("Grazie", 0.1), ("mille.", 1)],
]
ALTERNATIVES = {"cane": ("pane", "[b]rane"), "dorme": ("torna",)}


@pytest.fixture
def scored_project(project_factory):
    cues = []
    for index, entries in enumerate(CUE_WORDS):
        times = range(4000 * index, 10**6, 500)
        words = tuple(
            Word(f" {text}", time, time + 400, probability, alternatives=ALTERNATIVES.get(text, ()))
            for (text, probability), time in zip(entries, times, strict=False)
        )
        text = " ".join(text for text, _ in entries)
        cues.append(Cue(times[0], times[0] + 3000, text, words))
    words = tuple(word for cue in cues for word in cue.words)
    return project_factory("scored", Document("it", "it", 20_000, words=words, cues=tuple(cues)))


async def press_and_get_cue_index(driver, *keys):
    await driver.press_keys(*keys)
    return driver.editor.session.cue_index


def test_keys_step_by_confidence_and_title_shows_progress(review_runner, scored_project):
    @review_runner(scored_project)
    async def run_scenario(driver):
        await driver.wait_for_text("3 need a look  0% of errors checked")
        await driver.press_keys("n")
        await driver.wait_for_text("No flags are left; z goes to the 3 low-confidence cues")
        assert [await press_and_get_cue_index(driver, key) for key in "zzZy"] == [1, 3, 1, 3]
        await driver.wait_for_text("2 need a look  49% of errors checked")
        assert await press_and_get_cue_index(driver, "u", "y") == 3
        assert await press_and_get_cue_index(driver, "home", "z") == 3
        assert await press_and_get_cue_index(driver, "z", "y") == 0
        await driver.wait_for_text("Of the cues that you skipped, 1 needs a look")
        assert await press_and_get_cue_index(driver, "y") == 3
        await driver.press_keys("y")
        await driver.wait_for_text("0 need a look  100% of errors checked")


def test_low_confidence_words_are_underlined_in_list_and_editor(review_runner, scored_project):
    @review_runner(scored_project)
    async def run_scenario(driver):
        await driver.press_keys("z")
        await driver.wait_for_text("?2%")
        underlined = [
            segment.text
            for strip in driver.app.screen._compositor.render_strips()
            for segment in strip
            if segment.style and segment.style.underline
        ]
        assert underlined == ["cane", "dorme", "Certo", "Grazie", "cane", "dorme"]


def test_alternative_is_picked_with_one_key_and_undone(review_runner, scored_project):
    @review_runner(scored_project)
    async def run_scenario(driver):
        await driver.press_keys("z", "A")
        await driver.wait_for_text("Alternatives for “dorme” (12%), word 1 of 2")
        await driver.press_keys("9", "tab")
        await driver.wait_for_text("2  [b]rane")
        await driver.press_keys("1")
        await driver.wait_for_text("Il pane dorme qui.")
        await driver.press_keys("u", "e", "home", *["right"] * 4, "ctrl+o", "2", "!", "escape")
        await driver.wait_for_text("Il [b]rane! dorme qui.")
        await driver.press_keys("down", "A")
        await driver.wait_for_text("no alternatives")


def test_speaker_change_key_toggles_dashes_in_one_undo_step(review_runner, scored_project):
    @review_runner(scored_project)
    async def run_scenario(driver):
        await driver.press_keys("down", "down", "e", *["left"] * 6, "ctrl+t")
        await driver.wait_for_text("»- Certo.")
        assert driver.cues[2].text == "- Davvero?\n- Certo."
        await driver.press_keys("ctrl+t")
        assert driver.cues[2].text == "Davvero? Certo."
        await driver.press_keys("escape", "u")
        await driver.wait_for_text("new speaker at “Certo”")
        await driver.press_keys("C", "C")
        await driver.wait_for_text("»Davvero? Certo.")


def test_file_without_probabilities_shows_no_confidence(review_runner, tmp_path):
    (path := tmp_path / "plain.en.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nHello.\n")

    @review_runner(path)
    async def run_scenario(driver):
        await driver.press_keys("z")
        await driver.wait_for_text("These cues have no confidence")
        await driver.press_keys("y")
        await driver.wait_for_text("0 flags  1 checked  1/1")
        assert "%" not in driver.screen_text


def test_directory_marks_only_a_file_that_a_person_checked(review_runner, scored_project):
    @review_runner(scored_project.parent)
    async def run_scenario(driver):
        await driver.wait_for_text("3 need a look, 0 flags in 1 file")
        assert "✓" not in driver.screen_text
        await driver.press_keys("enter", "z", "y", "y", "y", "escape")
        await driver.wait_until(lambda: driver.app.screen is driver.app.screen_stack[0])
        await driver.wait_for_text("✓")


def test_make_and_review_count_the_same_flags(document):
    preset = load_preset()
    document = replace(document, flags=document.flags * 2)
    violating_indices = {violation.cue_index for violation in check_document(document, preset)}
    counts = count_open_flags(document, violating_indices)
    assert counts == {"no cue": 1, "removed": 1, "unsure": 1, "rule violation": 1}
    assert sum(counts.values()) == ReviewSession(document, preset).flag_count
