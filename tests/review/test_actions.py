"""The editor's commands, driven by key presses and mouse events."""

import shutil

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from subtool.document import Cue, Document
from subtool.errors import UsageError
from subtool.review.actions import COMMAND_GROUPS
from subtool.review.keymap import Keymap, get_keymap_path


def test_typing_updates_line_lengths_and_commit_selects_next_cue(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.press_keys(
            "down", "enter", *["backspace"] * 7, *"già pronto per la dimostrazione."
        )
        await driver.wait_for_text("56/42")
        await driver.wait_for_text("wide: 56 characters in a line")
        await driver.press_keys("ctrl+b")
        await driver.wait_for_text("21/42  per la dimostrazione.")
        await driver.press_keys("enter")
        await driver.wait_for_text("Cue 3")
        assert driver.cues[1].text == "[door slams] Asterisk è già pronto\nper la dimostrazione."
        assert [word.start for word in driver.cues[1].words[:4]] == [8000, 8400, 8800, 9200]


def test_ctrl_a_selects_both_lines_for_retyping(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.press_keys("enter", "ctrl+a", *"Bravi!", "enter")
        assert driver.cues[0].text == "Bravi!"


def test_save_while_typing_stays_in_typing_mode(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.press_keys("e", *" Ad", "ctrl+s", *"dio", "tab", "home", "x", "escape")
        assert driver.cues[0].text.endswith("centralino. Addio")
        assert driver.cues[1].text.startswith("x[door")
        assert len(driver.cues) == 5


def test_failed_command_stays_in_typing_mode(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.press_keys(
            "e", "f7", "end", *"!", "escape", "down", "e", "ctrl+u", *"Ad", "f4", *"dio"
        )
        await driver.pilot.click("#reasons")
        await driver.press_keys("!", "tab", "ctrl+u", "f4")
        await driver.wait_for_text("Deleted the empty cue")
        assert [cue.text[-6:] for cue in driver.cues] == [
            "lino.!",
            "Addio!",
            "も揃います。",
            "erisk.",
        ]


def test_undo_and_redo_restore_every_cue_edit(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        opened_document = driver.editor.open_document.document
        await driver.press_keys("enter", "home", "f4", "escape")
        assert [(cue.start, cue.text) for cue in driver.cues[:2]] == [
            (4000, "Complimenti, avete installato"),
            (5200, "con successo il centralino."),
        ]
        await driver.press_keys(",")
        assert (driver.cues[0].text[-3:], driver.cues[1].start) == ("con", 5600)
        await driver.press_keys(">", "I", "M", "D", "j", "j", "k", "down", "d")
        assert (
            driver.cues[0].text == "- Complimenti, avete installato\n- con successo il centralino."
        )
        assert (driver.cues[0].start, driver.cues[0].end, len(driver.cues)) == (4080, 7760, 4)
        edited_cues = driver.cues
        await driver.press_keys(*"u" * 11)
        await driver.wait_for_text("Nothing to undo")
        assert driver.editor.session.document == opened_document
        assert "not saved" not in driver.screen_text
        await driver.press_keys(*"U" * 10)
        assert driver.cues == edited_cues


def test_timing_commands_move_cue_edges(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.press_keys("g", *"0:08.4", "enter", "i", "shift+right", "shift+right", "o")
        assert (driver.cues[1].start, driver.cues[1].end) == (8400, 8480)
        await driver.press_keys("w")
        assert (driver.cues[1].start, driver.cues[1].end) == (8000, 10_400)
        await driver.press_keys("T")
        assert driver.cues[1].end == 9680
        await driver.press_keys("S", *"soon", "enter")
        await driver.wait_for_text("'soon' is not a time")
        await driver.press_keys("ctrl+u", *"5f", "enter")
        assert [cue.start for cue in driver.cues] == [4000, 8200, 12_200, 17_200, 26_200]


def test_next_flag_visits_every_flag_until_all_are_resolved(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.wait_for_text("4 flags")
        await driver.press_keys("n")
        await driver.wait_for_text("unsure: low confidence in “Asterisk”")
        await driver.press_keys("c", "n", "b", "c", "v")
        await driver.wait_for_text("speech that has no cue")
        await driver.press_keys("enter", "escape")
        assert len(driver.cues) == 5
        await driver.press_keys("enter", *"Ecco.", "enter", "n")
        await driver.wait_for_text("removed: no speech here")
        await driver.press_keys("R", "n")
        await driver.wait_for_text("No flags are left")
        assert (driver.cues[4].start, driver.cues[4].text) == (22_000, "Ecco.")
        assert (driver.cues[-1].start, driver.cues[-1].text) == (29_000, "Sottotitoli di nessuno")


def test_replace_skips_deselected_cue(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.press_keys("/", *"asterisk", "enter", "f")
        await driver.wait_for_text("matching cue 2 of 2")
        await driver.press_keys("H", "tab", *"[b]Obelix")
        await driver.wait_for_text("+ Grazie da [b]Obelix.")
        await driver.press_keys("tab", "tab", "tab", "home", "space", "enter")
        await driver.wait_for_text("Replaced in 1 cue")
        assert (driver.cues[1].edited, driver.cues[4].text) == (False, "Grazie da [b]Obelix.")


def test_replace_lists_every_change_before_applying_it(review_runner, project_factory):
    cues = tuple(Cue(3000 * index, 3000 * index + 2000, "I Will go") for index in range(400))

    @review_runner(project_factory(document=Document("en", cues=cues)))
    async def run_scenario(driver):
        await driver.press_keys("H")
        driver.app.screen.query("Input").first().value = "Will"
        driver.app.screen.action_accept()  # before the preview timer fires
        await driver.wait_for_text("400 cues to change")
        await driver.press_keys("tab", *"Wil")
        await driver.wait_for_text("+ I Wil go")
        await driver.press_keys("tab", "tab", "tab", "end", "space")
        await driver.wait_for_text("[ ] Cue 400")
        await driver.press_keys("enter")
        await driver.wait_for_text("Replaced in 399 cues")
        assert [cue.text for cue in driver.cues] == ["I Wil go"] * 399 + ["I Will go"]


def test_reload_replaces_all_document_fields_and_preset(
    review_runner, project_factory, document, monkeypatch
):
    @review_runner(project_factory())
    async def run_scenario(driver):
        editor = driver.editor
        await driver.press_keys("I")
        edited_cues = driver.cues
        preset = replace(editor.session.preset, model="base")
        reloaded = Document("en", "fr", 9000, words=document.words[:3], cues=document.cues[:1])

        def reload_document():
            editor.open_document.preset = preset
            return reloaded

        monkeypatch.setattr(editor.open_document, "reload_document", reload_document)
        editor.media.detected_fields["shot_changes"] = (500,)
        editor.run_command(editor.keymap.commands["reload"])
        await driver.press_keys("down", "enter")
        await driver.wait_for_text("Reloaded")
        assert editor.session.document == replace(reloaded, shot_changes=(500,))
        assert (editor.session.preset, editor.session.language) == (preset, "en")
        await driver.press_keys("u")
        assert driver.cues == edited_cues


def test_mouse_selects_rows_drags_edges_and_focuses_text(review_runner, project_path):
    @review_runner(project_path, size=(160, 50))
    async def run_scenario(driver):
        pilot, waveform = driver.pilot, driver.editor.waveform
        await pilot.click("CueList", offset=(60, 3))
        await driver.wait_for_text("Cue 2")
        edge_x = waveform.get_column_at_time(driver.cues[1].start)
        await pilot.mouse_down(waveform, offset=(edge_x, 3))
        await pilot.mouse_up(waveform, offset=(edge_x - 4, 3))
        await driver.wait_until(lambda: driver.cues[1].start < 8000)
        assert driver.cues[1].start == pytest.approx(
            8000 - 4 * waveform.column_ms, abs=waveform.column_ms
        )
        await pilot.click(waveform, offset=(waveform.get_column_at_time(12_500), 3))
        await driver.wait_for_text("Cue 3")
        await pilot.click("CueTextArea", offset=(7, 0))
        await driver.wait_until(lambda: driver.editor.is_typing)
        await driver.press_keys(*" mia")
        await pilot.click("KeyBar", offset=(2, 0))
        await driver.wait_for_text("Questa mia riga")
        await driver.wait_for_text("Cue 4")


def test_markup_and_escape_sequences_in_text_are_not_interpreted(review_runner, project_factory):
    texts = [
        "[door slams] [/b] [MUSIC]",
        "\x1b]0;title\x07 \x9b2J",
        "字幕の幅も揃います。" * 9,
        "é",
    ]
    cues = tuple(Cue(3000 * index, 3000 * index + 2000, text) for index, text in enumerate(texts))

    @review_runner(project_factory("[b]odd", Document("it", cues=cues)))
    async def run_scenario(driver):
        await driver.wait_for_text("[b]odd.it.subtool")
        assert driver.screen_text.count(texts[0]) == 2
        await driver.press_keys("down", "enter")
        assert not set(driver.screen_text) & set("\x1b\x07\x9b")
        assert {cell_len(line) for line in driver.screen_text.split("\n")} == {80}
        await driver.press_keys("enter")
        assert driver.cues == cues


@pytest.mark.parametrize("last_row", ["no rows", "a review item", "the last cue"])
def test_every_command_followed_by_undo_leaves_document_unchanged(
    review_runner, project_factory, document, last_row
):
    initial_document = {"no rows": Document(), "a review item": document}.get(
        last_row, replace(document, removals=())
    )

    @review_runner(project_factory(document=initial_document))
    async def run_scenario(driver):
        opened_document = driver.editor.open_document.document
        keys = [
            command.default_keys.split()[0]
            for command in driver.editor.keymap.commands.values()
            if command.default_keys and command.name not in ("quit", "palette")
        ]
        await driver.press_keys(
            *(key for command_key in keys for key in ("end", command_key, "escape", "u"))
        )
        assert driver.app.screen is driver.editor
        assert driver.editor.session.document == opened_document


def test_custom_keys_help_and_palette_work_with_keys_toml(review_runner, project_path):
    get_keymap_path().parent.mkdir(parents=True)
    get_keymap_path().write_text('delete = ["F9"]\nitalics = "d"\n')

    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.press_keys("d", "down", "delete", "f9")
        assert [cue.italic for cue in driver.cues] == [True, False, False, False]
        await driver.press_keys("?", "end")
        await driver.wait_for_text("To change a key")
        await driver.press_keys("escape", "ctrl+p", *"rebreak the")
        await driver.wait_for_text("Rebreak the lines")
        await driver.press_keys("enter")
        await driver.wait_until(lambda: "\n" in driver.cues[1].text)


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ('splitt = "s"', "did you mean 'split'"),
        ('split = "contrl+s"', "unknown key 'contrl"),
        ('split = "z"\nmerge = "z"', "both split and merge"),
        ("split: s", "expected lines such as"),
    ],
)
def test_invalid_keys_toml_raises_usage_error(line, expected_error):
    get_keymap_path().parent.mkdir(parents=True)
    get_keymap_path().write_text(line)
    with pytest.raises(UsageError, match=expected_error):
        Keymap(COMMAND_GROUPS)


@pytest.mark.skipif(not shutil.which("mpv"), reason="needs mpv")
def test_cursor_follows_continuous_playback(review_runner, project_path, italian_copy):
    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.wait_for_text("█")
        await driver.press_keys("g", *"7.8", "enter", "p")
        await driver.wait_until(lambda: driver.editor.session.cursor > 0)
        await driver.press_keys("space")
        assert not driver.editor.player.is_playing
        assert driver.editor.player.position_ms >= 8000


def test_playback_over_ssh_reports_no_audio(review_runner, project_path, italian_copy, monkeypatch):
    monkeypatch.setenv("SSH_TTY", "/dev/pts/0")

    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.wait_for_text("█")
        await driver.press_keys("space")
        await driver.wait_for_text("No audio over SSH")


def test_chosen_retranscription_replaces_cue_text(review_runner, project_path, italian_copy):
    @review_runner(project_path)
    async def run_scenario(driver):
        await driver.wait_for_text("█")
        await driver.press_keys("L", *"tiny", "enter")
        await driver.wait_for_text("Use tiny, it")
        await driver.press_keys("down", "enter")
        await driver.wait_until(lambda: driver.cues[0].edited)
        assert "installato" in " ".join(cue.text for cue in driver.cues if cue.edited)
        assert driver.cues[0].words[0].probability != 0.9
