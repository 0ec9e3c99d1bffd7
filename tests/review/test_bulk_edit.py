import random

import pytest

from subtool.captions.edits import cues, find_replace
from subtool.document import Cue, Document
from subtool.pipeline.settings import JobOptions
from subtool.project.storage import read_project
from subtool.review import bulk_edit
from subtool.review.file_summary import summarize_file
from subtool.review.glossary_edit import add_glossary_term
from subtool.review.opening import open_for_review

OPTIONS = JobOptions()
SRT = "1\r\n00:00:01,000 --> 00:00:04,000\r\n<i>Asterisk</i> è già lì.\r\n\r\n"
SRT += "2\r\n00:00:05,000 --> 00:00:08,000\r\nPerché?\r\n"
TTML = """<tt xmlns="http://www.w3.org/ns/ttml" xml:lang="it"><body><div>
<p begin="1s" end="4s">Asterisk</p></div></body></tt>"""


@pytest.fixture
def srt_path(tmp_path):
    (path := tmp_path / "theirs.it.srt").write_bytes(SRT.encode("cp1252"))
    return path


def replace_name(*paths):
    reviews = {path.name: open_for_review(path, OPTIONS) for path in paths}
    pattern = find_replace.compile_query("Asterisk")
    replacements = {
        name: find_replace.preview_replacements(review.document, pattern, "Obelix")
        for name, review in reviews.items()
    }
    return bulk_edit.replace_in_files(reviews, replacements, OPTIONS)


def check_cue(path, index):
    review = open_for_review(path, OPTIONS)
    review.autosave_document(cues.set_cue_checked(review.document, index, True), index)


def read_files(directory):
    files = (path for path in directory.iterdir() if path.is_file())
    return {path.name: path.read_bytes() for path in files if path.suffix != ".subtool"}


def test_undo_restores_projects_files_drafts_and_glossary(project_path, srt_path, document):
    directory = srt_path.parent
    (ttml_path := directory / "other.it.ttml").write_text(TTML)
    check_cue(srt_path, 1)
    expected_files = read_files(directory)
    replacement = replace_name(project_path, srt_path, ttml_path)
    replacement.glossary_update = add_glossary_term(directory, "Obelix", OPTIONS)
    assert sum(b"Obelix" in data for data in read_files(directory).values()) == 4
    for path in (project_path, srt_path):  # moving the cursor is not a change
        review = open_for_review(path, OPTIONS)
        review.cursor = 1 - review.cursor
        review.release_lock()

    result = bulk_edit.undo_replacement(replacement, OPTIONS)
    assert (result.skipped_reasons, result.warnings, result.is_term_removed) == ({}, [], True)
    assert read_files(directory) == expected_files
    assert read_project(project_path).document == document
    assert [cue.checked for cue in open_for_review(srt_path, OPTIONS).document.cues] == [0, 1]


def test_undo_skips_and_names_files_changed_since(project_factory, srt_path):
    directory, edited, unedited = srt_path.parent, project_factory("e1"), project_factory("e2")
    replacement = replace_name(edited, unedited, srt_path)
    replacement.glossary_update = add_glossary_term(directory, "Obelix", OPTIONS)
    check_cue(edited, 0)
    srt_path.write_bytes(srt_path.read_bytes() + b"\n")
    unedited.with_suffix(".srt").write_text("by hand")
    add_glossary_term(directory, "Emo", OPTIONS)
    expected_files = read_files(directory)

    result = bulk_edit.undo_replacement(replacement, OPTIONS)
    assert result.skipped_reasons == dict.fromkeys([edited, srt_path], "has changed since")
    assert "Stale: e2.it.srt" in result.warnings[0] and "glossary.txt: has" in result.warnings[1]
    assert read_files(directory) == expected_files


def test_consecutive_replacements_are_undone_in_reverse_order(review_runner, project_path):
    expected_files = read_files(project_path.parent)

    @review_runner(project_path.parent)
    async def run_scenario(driver):
        for old_name, new_name in ("Asterisk", "Obelix"), ("Obelix", "Idefix"):
            await driver.press_keys("H")
            await driver.wait_for_text("Replace in every file")
            await driver.press_keys(*old_name, "tab", *new_name)
            await driver.wait_for_text(f"+ Grazie da {new_name}.")
            await driver.press_keys("enter")
            await driver.wait_for_text("Replaced in 2 cues of 1 file; added to glossary.txt")
        await driver.press_keys("u", "u", "u")
        await driver.wait_for_text("There is no replacement to undo")

    assert read_files(project_path.parent) == expected_files


def test_file_names_and_preview_are_not_truncated(review_runner, project_factory):
    generator, words = random.Random(0), ["[b]", "字幕の幅も揃います", "a", "Nantucket", "Queequeg"]
    texts = [" ".join(["old", *generator.choices(words, k=9), "x" * 90, "old"]) for _ in range(8)]
    document = Document("en", cues=tuple(Cue(i * 9, i * 9 + 8, t) for i, t in enumerate(texts)))
    path = project_factory("The Long Title of a Series - S01E01 - " * 2 + "Pilot", document)

    @review_runner(path.parent)
    async def run_scenario(driver):
        def read_columns(start):
            return "".join(
                "".join(line[start:-1].split()) for line in driver.screen_text.split("\n")
            )

        await driver.wait_for_text("in 1 file")
        await driver.wait_until(lambda: path.name.replace(" ", "") in read_columns(40))
        await driver.press_keys("H")
        await driver.wait_for_text("Replace in every file")
        await driver.press_keys(*"old", "tab", *"new", *["tab"] * 4)
        await driver.wait_for_text("new")
        await driver.wait_for_text("8 cues to change")
        for number, text in enumerate(texts, 1):
            expected = f"{path.name},cue{number}-{text}+{text.replace('old', 'new')}"
            await driver.pilot.pause()
            visible_text = "".join(filter(lambda c: not "▁" <= c <= "█", read_columns(1)))
            assert expected.replace(" ", "") in visible_text
            await driver.press_keys("down")


def test_file_without_confidence_is_checked_only_when_every_cue_is(srt_path):
    for index, expected in enumerate([False, True]):
        check_cue(srt_path, index)
        assert summarize_file(srt_path, OPTIONS).is_checked == expected


def test_replacement_keeps_italics_on_their_words(project_factory, srt_path):
    cue = Cue(1000, 4000, "Asterisk è già lì.", italic_ranges=((11, 14),))
    path = project_factory(document=Document("it", cues=(cue,)))
    replace_name(path, srt_path)
    assert "Obelix è <i>già</i> lì." in path.with_suffix(".srt").read_text()
    assert "<i>Obelix</i> " in srt_path.read_text()
