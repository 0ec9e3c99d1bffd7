"""At 80 x 24, everything that is proofread is shown in full."""

import pytest

from subtool.document import Cue, Document, Word
from subtool.review.actions import COMMAND_GROUPS

LONG_LINES = [
    " ".join(f"word{number}" for number in range(16)),
    "".join(map(chr, range(0x4E00, 0x4E00 + 60))),
    " ".join(f"שלום{letter}" for letter in "אבגדהוזחטיכלמנסע"),
]


def get_widget_text(driver, widget):
    return "\n".join(driver.screen_text.split("\n")[widget.region.y : widget.region.bottom])


@pytest.mark.parametrize("line", LONG_LINES, ids=["latin", "cjk", "rtl"])
def test_long_line_wraps_in_list_and_editor(review_runner, project_factory, line):
    comment = " ".join(f"note{number}" for number in range(30))
    cue = Cue(1000, 7000, f"{line}\nlast", comment=comment)

    @review_runner(project_factory(document=Document("it", cues=(cue,))))
    async def scenario(driver):
        await driver.wait_for_text("note29")
        await driver.pilot.pause()
        for widget in (driver.editor.cue_list, driver.editor.cue_editor):
            text = get_widget_text(driver, widget)
            assert all(part in text for part in [*(line.split() if " " in line else line), "last"])
            assert "↳" in text
            assert "00:07.000" in text


def test_cursor_row_is_fully_visible_while_scrolling(review_runner, project_factory):
    cues = tuple(
        Cue(4000 * index, 4000 * index + 3000, "first\n" * (index % 3) + f"end{index}.")
        for index in range(40)
    )

    @review_runner(project_factory(document=Document("it", cues=cues)))
    async def scenario(driver):
        for key in ["pagedown", "down", "down", "down", "end", "pageup", "up", "up", "home"]:
            await driver.press_keys(key)
            index = driver.editor.session.cursor
            lines = get_widget_text(driver, driver.editor.cue_list).split("\n")
            cursor_lines = [line for line in lines if line.startswith("▌")]
            assert len(cursor_lines) == index % 3 + 1
            assert f"end{index}." in cursor_lines[-1]


def test_waveform_labels_every_word_of_fast_speech(review_runner, project_factory):
    texts = [f"w{number:02}" for number in range(14)]
    words = tuple(Word(f" {t}", 1000 + 220 * i, 1200 + 220 * i) for i, t in enumerate(texts))
    cue = Cue(1000, 4200, " ".join(texts), words)

    @review_runner(project_factory(document=Document("it", words=words, cues=(cue,))))
    async def scenario(driver):
        await driver.pilot.pause()
        labels = get_widget_text(driver, driver.editor.waveform)
        assert [text for text in texts if text not in labels] == []


def test_help_has_one_line_for_each_command(review_runner, project_path):
    @review_runner(project_path, size=(80, 150))
    async def scenario(driver):
        await driver.press_keys("?")
        await driver.wait_for_text("To change a key")
        for group in COMMAND_GROUPS.values():
            for command in group:
                assert f"{command.help:<32} {command.name}" in driver.screen_text
