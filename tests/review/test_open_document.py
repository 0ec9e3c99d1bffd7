"""Autosave, save, export and bulk edits lose no edit and overwrite no external change."""

import subprocess
import sys

import pytest

from subtool.cli.app import run_command
from subtool.errors import SubtoolError
from subtool.formats.subtitles import read_subtitles
from subtool.pipeline.glossary import read_glossary
from subtool.pipeline.settings import JobOptions
from subtool.preset import load_preset
from subtool.project.storage import read_project
from subtool.review import glossary_edit
from subtool.review.locating import find_media_file, find_reviewable_files
from subtool.review.opening import open_for_review

EXTERNAL_SRT_BYTES = (
    b'1\r\n00:00:01,000 --> 00:00:03,000\r\n{\\an8}<font color="red">Caf\xe9 time</font>\r\n\r\n'
    b"2\r\n00:00:04,000 --> 00:00:06,000\r\nSecond cue\r\n"
)
EDIT_AND_WAIT_SCRIPT = """if True:
    import asyncio, os, pathlib, sys
    from subtool.review.launch import build_app
    from subtool.review.opening import open_for_review
    from subtool.pipeline.settings import JobOptions
    async def edit_cue_and_wait_for_autosave():
        path = pathlib.Path(sys.argv[1])
        async with build_app(path, [path], JobOptions()).run_test() as pilot:
            await pilot.press("I", "down", "enter", "!")
            def is_autosaved():
                reopened = open_for_review(path, JobOptions())
                return reopened.cursor == 1 and "!" in reopened.document.cues[1].text
            while not is_autosaved():
                await asyncio.sleep(0.05)
            print("torch" in sys.modules, flush=True)
            await asyncio.sleep(60)
    asyncio.run(edit_cue_and_wait_for_autosave())
"""


@pytest.fixture
def external_srt(tmp_path):
    path = tmp_path / "external.en.srt"
    path.write_bytes(EXTERNAL_SRT_BYTES)
    return path


@pytest.mark.parametrize("path_fixture", ["project_path", "external_srt"])
def test_autosave_preserves_cursor_and_uncommitted_text_after_kill(
    review_runner, request, path_fixture
):
    path = request.getfixturevalue(path_fixture)
    with subprocess.Popen(
        [sys.executable, "-c", EDIT_AND_WAIT_SCRIPT, path], stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().strip() == b"False"
        process.kill()

    @review_runner(path)
    async def run_scenario(driver):
        await driver.wait_for_text("Cue 2")
        await driver.wait_for_text("not saved")
        assert driver.cues[0].italic and driver.cues[1].text.endswith("!")


def test_external_file_is_written_only_on_save_and_keeps_styling(review_runner, external_srt):
    @review_runner(external_srt, encoding="cp1252")
    async def run_scenario(driver):
        await driver.press_keys("c", "ctrl+s")
        await driver.press_keys("down", "enter", "!", "enter", "ctrl+q")

    assert external_srt.read_bytes() == EXTERNAL_SRT_BYTES

    @review_runner(external_srt, encoding="cp1252")
    async def save_reopened_file(driver):
        await driver.press_keys("ctrl+s")
        await driver.wait_for_text("Saved external.en.srt")

    saved_text = external_srt.read_text(encoding="utf-8")
    assert '{\\an8}<font color="red">Café time</font>' in saved_text and "Second cue!" in saved_text
    assert open_for_review(external_srt, JobOptions()).document.cues[0].checked


@pytest.mark.parametrize("is_reopened", [False, True])
def test_externally_modified_file_is_saved_as_copy(review_runner, external_srt, is_reopened):
    path = external_srt
    modified_bytes = path.read_bytes().replace(b"Second", b"Other")

    async def save_file(driver):
        await driver.press_keys("ctrl+s")
        await driver.wait_for_text("was modified externally")

    @review_runner(path)
    async def run_scenario(driver):
        path.write_bytes(modified_bytes)
        await driver.press_keys("enter", "!", "enter")
        if not is_reopened:
            await save_file(driver)

    if is_reopened:
        review_runner(path)(save_file)
    assert path.read_bytes() == modified_bytes
    [copy_path] = path.parent.glob("*reviewed*.srt")
    assert read_subtitles(copy_path).cues[0].text.endswith("!")
    assert not open_for_review(path, JobOptions()).document.cues[0].edited


def test_externally_modified_project_is_merged(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        project_path.write_bytes(project_path.read_bytes().replace(b"Grazie", b"Ciao"))
        await driver.press_keys("enter", "!", "enter", "ctrl+s")
        await driver.wait_for_text("Saved")

    text = project_path.with_suffix(".srt").read_text(encoding="utf-8")
    assert "centralino.!" in text and "Ciao da Asterisk." in text


TTML = """<tt xmlns="http://www.w3.org/ns/ttml">
<body><div><p begin="1s" end="3s">Hi</p></div></body></tt>"""


def test_unparsable_cue_is_reported_and_preserved_on_save(review_runner, external_srt):
    external_srt.write_bytes(EXTERNAL_SRT_BYTES + b"\r\n3\r\n00:00:07,000 --> soon\r\nNot lost\r\n")

    @review_runner(external_srt)
    async def run_scenario(driver):
        await driver.wait_for_text("line 10")
        await driver.press_keys("I", "ctrl+s")
        await driver.wait_for_text("Saved external.en.srt")

    assert "--> soon\nNot lost" in external_srt.read_text(encoding="utf-8")


def test_lossy_format_is_saved_to_a_single_copy(review_runner, tmp_path):
    path, copy_path = tmp_path / "film.ttml", tmp_path / "film.reviewed.ttml"
    path.write_text(TTML)

    async def append_text_and_save(driver):
        await driver.press_keys("home", "e", "!", "ctrl+s", "!", "ctrl+s")

    review_runner(path)(append_text_and_save)
    review_runner(copy_path)(append_text_and_save)
    assert sorted(tmp_path.iterdir()) == sorted([path, copy_path])
    assert path.read_text() == TTML
    assert read_subtitles(copy_path).cues[0].text.endswith("!!!!")


def test_reload_reads_disk_version_and_can_be_undone(review_runner, external_srt):
    @review_runner(external_srt)
    async def run_scenario(driver):
        await driver.press_keys("I")
        external_srt.write_bytes(EXTERNAL_SRT_BYTES.replace(b"Second", b"Other"))
        driver.editor.run_command(driver.editor.keymap.commands["reload"])
        await driver.press_keys("down", "enter")
        await driver.wait_for_text("Other cue")
        assert "not saved" not in driver.screen_text
        await driver.press_keys("u")
        await driver.wait_for_text("Second cue")
        assert driver.cues[0].italic


def test_project_save_skips_user_modified_subtitle_file(review_runner, project_path):
    @review_runner(project_path)
    async def run_scenario(driver):
        project_path.with_suffix(".srt").write_bytes(EXTERNAL_SRT_BYTES)
        await driver.press_keys("I", "ctrl+s")
        await driver.wait_for_text("Stale: congratulations.it.srt")

    assert project_path.with_suffix(".srt").read_bytes() == EXTERNAL_SRT_BYTES
    assert read_project(project_path).document.cues[0].italic


def test_save_updates_exports_and_edits_survive_reflow(review_runner, project_path):
    @review_runner(project_path.with_suffix(".srt"))
    async def run_scenario(driver):
        await driver.press_keys("x", *"vtt, ttml", "enter")
        await driver.wait_for_text("Wrote congratulations.it.vtt, congratulations.it.ttml")
        await driver.press_keys("enter", *" Bravi!", "enter", "ctrl+s")

    edited_cue = read_project(project_path).document.cues[0]
    assert read_subtitles(project_path.with_suffix(".vtt")).cues[0].text == edited_cue.text
    assert (
        run_command(["reflow", str(project_path), "--set", "layout.line_length=20", "-f", "srt"])
        == 0
    )
    cues = read_subtitles(project_path.with_suffix(".srt")).cues
    assert " ".join(cue.text for cue in cues).split()[:8] == edited_cue.text.split()
    assert max(len(line) for cue in cues for line in cue.text.split("\n")) <= 20
    assert edited_cue.text.endswith("Bravi!")


def test_opening_locked_file_raises_subtool_error(app_factory, project_path):
    first_app = app_factory(project_path)
    with pytest.raises(SubtoolError, match="open in another review"):
        app_factory(project_path)
    first_app._initial_screen.open_document.release_lock()


def test_quit_warns_and_keeps_running_when_autosave_fails(
    review_runner, external_srt, tmp_path, monkeypatch
):
    monkeypatch.setattr("subtool.review.drafts.get_state_path", lambda name: external_srt / name)

    @review_runner(external_srt)
    async def run_scenario(driver):
        await driver.press_keys("I", "ctrl+q")
        await driver.wait_for_text("Autosave failed")
        assert driver.app.is_running


def test_find_reviewable_files_resolves_media_directory_and_subtitle_paths(
    project_factory, tmp_path
):
    first_project, second_project = project_factory("Ep 1"), project_factory("Ep 1.5")
    for name in ("Ep 1.mkv", "Ep 1.5.mkv", "Ep 1.de.srt", "notes.txt", "info.json"):
        (tmp_path / name).touch()
    german_srt = tmp_path / "Ep 1.de.srt"
    assert find_reviewable_files(tmp_path / "Ep 1.mkv") == [german_srt, first_project]
    assert find_reviewable_files(tmp_path) == [second_project, german_srt, first_project]
    assert find_media_file(second_project) == tmp_path / "Ep 1.5.mkv"
    first_project.with_suffix(".srt").write_bytes(EXTERNAL_SRT_BYTES)
    assert find_reviewable_files(first_project.with_suffix(".srt")) == [
        first_project.with_suffix(".srt")
    ]


def test_directory_screen_sorts_by_flag_count_and_replaces_in_all_files(
    review_runner, project_factory, external_srt
):
    episodes, directory = [project_factory("e1"), project_factory("e2")], external_srt.parent
    (directory / "broken.subtool").write_text("{")
    (directory / "subtool.toml").write_text("[layout]\nmax_lines = 2\n")

    @review_runner(directory)
    async def run_scenario(driver):
        await driver.wait_for_text("8 flags in 4 files")
        assert "✓" not in driver.screen_text
        await driver.press_keys("down", "enter", "n", "c", "escape")
        await driver.wait_for_text("7 flags in 4 files")
        offsets = [
            driver.screen_text.index(name) for name in ("broken", "e2.it", "e1.it", "external")
        ]
        assert offsets == sorted(offsets)
        await driver.press_keys("H")
        await driver.wait_for_text("Replace in every file")
        await driver.press_keys(*"asterisk", "tab", *"Astérix")
        await driver.wait_for_text("4 cues to change in 2 files")
        await driver.press_keys("enter")
        await driver.wait_for_text("added to glossary.txt")

    for episode in episodes:
        assert read_subtitles(episode.with_suffix(".srt")).cues[-1].text == "Grazie da Astérix."
    assert load_preset("default", (), [directory / "subtool.toml"]).glossary == str(
        directory / "glossary.txt"
    )
    assert read_glossary(directory / "glossary.txt") == ("Astérix",)


def test_add_glossary_term_rejects_glossary_outside_directory(tmp_path):
    (directory := tmp_path / "season").mkdir()
    (directory / "subtool.toml").write_text('glossary = "../elsewhere.txt"')
    with pytest.raises(SubtoolError, match="outside the directory"):
        glossary_edit.add_glossary_term(directory, "Name", JobOptions())
    assert not (tmp_path / "elsewhere.txt").exists()


def test_review_command_rejects_missing_file_and_non_terminal(capsys, project_path):
    assert run_command(["review", "absent.mkv"]) == 1
    assert run_command(["review", str(project_path)]) == 2
    errors = capsys.readouterr().err
    assert "absent.mkv: no such file" in errors and "needs a terminal" in errors
