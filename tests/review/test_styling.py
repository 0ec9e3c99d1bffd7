"""Styling, range selection and comments in the editor."""

import msgspec
import pytest
from msgspec.structs import replace

from subtool.project.cache_keys import compute_content_key
from subtool.project.storage import read_project
from subtool.review.drafts import get_draft_path
from subtool.review.widgets.cue_list import CueList

SRT_TEXT = """1
00:00:01,000 --> 00:00:03,000
{\\an8}On <i>the</i> <b>ship</b>

2
00:00:04,000 --> 00:00:06,000
Second cue

"""


@pytest.fixture
def srt_path(tmp_path):
    path = tmp_path / "other.en.srt"
    path.write_text(SRT_TEXT)
    return path


def test_styling_of_a_file_is_shown_edited_and_saved(review_runner, srt_path):
    @review_runner(srt_path)
    async def scenario(driver):
        assert "↑ On ⟨the⟩ ship" in driver.screen_text
        assert "↑ at the top, italic: ⟨the⟩" in driver.screen_text
        await driver.press_keys("P", "down", "enter", *["shift+left"] * 3, "f9")
        assert driver.editor.cue_editor.text_area.selected_text == "cue"
        await driver.press_keys("home", *"{\\an8}", "ctrl+s")
        assert driver.editor.cue_editor.text_area.cursor_index == 0

    expected = SRT_TEXT.replace("{\\an8}", "").replace("Second cue", "{\\an8}Second <i>cue</i>")
    assert srt_path.read_text() == expected


@pytest.mark.parametrize(
    "keys", [["I"], ["P"], ["c"], ["m"], ["d"], ["S", *"200ms", "enter"]], ids=lambda keys: keys[0]
)
def test_command_applies_to_range_as_one_undo_step(review_runner, project_path, keys):
    @review_runner(project_path)
    async def scenario(driver):
        original = driver.cues
        await driver.press_keys("down", "shift+down", "shift+down")
        assert "3 of 5 selected" in driver.screen_text
        assert [line[0] for line in driver.screen_text.split("\n")[2:10]] == list("  ┃┃┃┃█ ")
        await driver.press_keys(*keys)
        assert [cue in driver.cues for cue in original] == [True, False, False, False, True]
        assert driver.editor.session.has_range == (keys[0] not in "md")
        await driver.press_keys("u")
        assert driver.cues == original


def test_mouse_selects_range_and_escape_clears_it(review_runner, project_path):
    @review_runner(project_path)
    async def scenario(driver):
        session, pilot = driver.editor.session, driver.pilot
        await pilot.click(CueList, offset=(30, 6), shift=True)
        assert session.selected_rows == range(3)
        await pilot.mouse_down(CueList, offset=(30, 7))
        await pilot.hover(CueList, offset=(30, 3))
        await pilot.mouse_up(CueList, offset=(30, 3))
        assert session.selected_rows == range(1, 4)
        await driver.press_keys("escape")
        assert session.selected_rows == range(1, 2)
        await driver.press_keys("ctrl+a")
        assert session.selected_cue_count == 5


def test_sign_and_comment_are_stored_in_the_project(review_runner, project_path):
    @review_runner(project_path)
    async def scenario(driver):
        flag_count = driver.editor.session.flag_count
        await driver.press_keys("#", *"ask [b]Ann", "enter")
        assert "# ask [b]Ann" in driver.screen_text
        await driver.press_keys("O", *"USCITA", "escape", "h", "h", "ctrl+s")
        assert driver.editor.session.current_row.is_sign
        assert "▣↑ USCITA" in driver.screen_text
        assert driver.editor.session.flag_count == flag_count

    sign, cue = read_project(project_path).document.cues[:2]
    assert (sign.start, cue.start, cue.comment) == (3920, 4000, "ask [b]Ann")
    assert "{\\an8}USCITA" in project_path.with_suffix(".srt").read_text()


def test_comment_on_plain_file_survives_an_external_change(review_runner, srt_path):
    @review_runner(srt_path)
    async def add_comment(driver):
        await driver.press_keys("down", "#", *"name?", "enter")
        assert "on this computer only" in driver.screen_text

    for content in (SRT_TEXT, SRT_TEXT.replace("Second", "Last")):
        srt_path.write_text(content)

        @review_runner(srt_path)
        async def reopen_file(driver):
            assert [cue.comment for cue in driver.cues] == ["", "name?"]


def test_version_2_draft_keeps_partial_italics(review_runner, srt_path):
    @review_runner(srt_path)
    async def edit_cue(driver):
        await driver.press_keys("enter", "home", *"Go ", "escape")

    draft = msgspec.json.decode(get_draft_path(srt_path).read_bytes()) | {"version": 2}
    del draft["document"]["cues"][0]["italic_ranges"]
    get_draft_path(srt_path).write_bytes(msgspec.json.encode(draft))

    @review_runner(srt_path)
    async def save_file(driver):
        await driver.press_keys("ctrl+s")

    assert "Go On <i>the</i> <b>ship</b>" in srt_path.read_text()


@pytest.mark.parametrize(
    ("fields", "is_stale"),
    [({"italic_ranges": ((0, 3),)}, True), ({"is_sign": True}, True), ({"comment": "a"}, False)],
)
def test_content_key_covers_styling_but_not_comments(project_path, fields, is_stale):
    project = read_project(project_path)
    first, *others = project.document.cues
    document = replace(project.document, cues=(replace(first, **fields), *others))
    key = compute_content_key(replace(project, document=document))
    assert (key != project.content_key) == is_stale
