from itertools import chain

import pytest

from subtool.review.actions import COMMAND_GROUPS
from subtool.review.command_search import KEYWORDS, search_commands

COMMANDS = list(chain(*COMMAND_GROUPS.values()))


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        ("set in", "set_in"),
        ("out point", "set_out"),
        ("spotting", "edit_times"),
        ("Italic", "italics"),
        ("itlaics", "italics"),
        ("raise", "top"),
        ("top", "top"),
        ("timecode", "time_format"),
        ("spell", "next_misspelling"),
        ("note", "comment"),
        ("rate", "frame_rate"),
        ("speed", "slower"),
        ("join subtitles", "merge"),
        ("offset", "shift"),
        ("speaker", "speaker_change"),
        ("delete subtitle", "delete"),
    ],
)
def test_trade_term_finds_its_command_first(query, expected_name):
    assert search_commands(COMMANDS, query)[0].name == expected_name


def test_every_command_is_found_first_by_its_description():
    assert [search_commands(COMMANDS, command.help)[0] for command in COMMANDS] == COMMANDS


def test_keywords_belong_to_commands():
    assert set(KEYWORDS) <= {command.name for command in COMMANDS}


def test_unrelated_query_finds_nothing():
    assert search_commands(COMMANDS, "qqq") == []


def test_palette_command_applies_to_the_word_being_typed(review_runner, project_path):
    @review_runner(project_path)
    async def scenario(driver):
        await driver.press_keys("e", "ctrl+p", *"italic", "enter")
        await driver.wait_for_text("⟨centralino⟩")
        assert driver.editor.is_typing
