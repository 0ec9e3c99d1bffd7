"""The guarantees of docs/formats.md, through the real commands, ffmpeg and the tiny model."""

import asyncio
import json
import os
import shutil
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

import pytest

import subtool
from subtool.captions.edits import find_replace
from subtool.captions.edits.cues import EditError, delete_cue
from subtool.captions.edits.timing import shift_cues
from subtool.files import MEGABYTE
from subtool.media import shots
from subtool.pipeline import runner
from subtool.pipeline.events import ignore_event
from subtool.pipeline.settings import JobOptions
from subtool.project.storage import read_project
from subtool.review import bulk_edit, file_summary, glossary_edit
from subtool.review.drafts import get_draft_path
from subtool.review.launch import build_app
from subtool.review.locating import find_reviewable_files
from tests.guarantees.commands import (
    assert_refusal,
    assert_success,
    open_review,
    read_backups,
    read_cues,
    read_words,
    replace_text,
    run_subtool,
    save_edit,
)

MEDIA, PROJECT = Path("film.mkv"), Path("film.en.subtool")
SRT, VTT = Path("film.en.srt"), Path("film.en.vtt")
CORRECTION = "young man", "young gentleman"
TIME_TOLERANCE_MS = 200  # between two transcriptions of the same speech
CONFLICT_MESSAGE = "is not an unmodified output"
load_cached_model = cache(runner.load_model)


@pytest.fixture(scope="module")
def fixture_directory(tmp_path_factory, ffmpeg, english_clip, italian_clip):
    """Variants of the English clip, and made/ with the clip, its project and its SRT."""
    directory = tmp_path_factory.mktemp("guarantees")
    (directory / "made").mkdir()
    video = "-f lavfi -i color=size=64x36:rate=25 -shortest -c:v mpeg4 -c:a flac"
    ffmpeg("-i", english_clip, video, directory / "made" / MEDIA)
    ffmpeg("-i", english_clip, video, "-af adelay=6000:all=1", directory / "delayed.mkv")
    ffmpeg("-i", english_clip, "-t 8.2 -c:a flac", directory / "beginning.mkv")
    ffmpeg("-ss 17.2 -i", english_clip, "-c:a flac", directory / "ending.mkv")
    ffmpeg("-i", italian_clip, "-vn -t 10 -c:a flac", directory / "italian.mkv")
    inputs = "-i", directory / "beginning.mkv", "-i", directory / "ending.mkv"
    ffmpeg(*inputs, "-map 0 -map 1 -c copy", directory / "two-tracks.mkv")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(runner, "load_model", lambda m, _: load_cached_model(m, ignore_event))
        subtool.make(directory / "made" / MEDIA, model="tiny")
    yield directory
    load_cached_model.cache_clear()


@pytest.fixture(autouse=True)
def working_directory(fixture_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fixture_directory / "made", tmp_path / "library"))


@pytest.fixture(autouse=True)
def transcribed_spans(monkeypatch):
    """The span of each request that reaches the model; None for a whole recording."""
    spans = []

    class RecordingSession:
        def __init__(self, model, report):
            assert model.name == "tiny"
            self._session = load_cached_model(model, ignore_event)

        def run_requests(self, requests):
            for request, result in self._session.run_requests(requests):
                spans.append(request.span)
                yield request, result

    monkeypatch.setattr(runner, "load_model", RecordingSession)
    return spans


@pytest.fixture
def replace_media(fixture_directory):
    return lambda name: shutil.copyfile(fixture_directory / f"{name}.mkv", MEDIA)


def read_text(path):
    return " ".join(read_words(path))


def remove_outputs():
    PROJECT.unlink()
    SRT.unlink()


def write_user_subtitles():
    """Replace the SRT with a user's own, which has other text and is 2 s late."""
    SRT.write_text(SRT.read_text().replace(*CORRECTION))
    save_edit(SRT, shift_cues, 0, 2000)


def update_project_json(**fields):
    PROJECT.write_text(json.dumps(json.loads(PROJECT.read_text()) | fields))


def press_review_keys(path, *keys):
    async def run_app():
        async with build_app(path, find_reviewable_files(path), JobOptions()).run_test() as pilot:
            await pilot.press(*keys)

    asyncio.run(run_app())


class TestUserSubtitles:
    @pytest.fixture(
        params=[
            "sync film.mkv film.en.srt",
            "sync film.mkv film.en.srt -o film.en.srt --force",
            "reflow film.en.srt --set layout.line_length=30 --force",
        ]
    )
    def rewritten_bytes(self, request):
        """The content of a user's SRT after a subtool command rewrote it."""
        write_user_subtitles()
        original_bytes = SRT.read_bytes()
        assert_success(request.param)
        if "--force" not in request.param:
            Path("film.synced.en.srt").replace(SRT)
        assert SRT.read_bytes() != original_bytes and "gentleman" in read_text(SRT)
        return SRT.read_bytes()

    def test_no_command_replaces_a_rewritten_file(self, rewritten_bytes, english_text):
        Path("script.txt").write_text(english_text)
        assert_refusal("make film.mkv", CONFLICT_MESSAGE)
        assert_refusal("align film.mkv script.txt --model tiny --lang en", CONFLICT_MESSAGE)
        assert "has subtitles" in assert_success("batch . --preset bbc --dry-run")
        assert_success("batch . --preset bbc")
        assert find_reviewable_files(SRT) == [SRT]
        result = save_edit(PROJECT, replace_text, "selfish", "greedy")
        assert result.is_warning and f"Stale: {SRT}" in result.message
        assert SRT.read_bytes() == rewritten_bytes

    def test_make_without_a_project_refuses_a_rewritten_file(self, rewritten_bytes):
        PROJECT.unlink()
        assert_refusal("make film.mkv --model tiny --lang en", CONFLICT_MESSAGE)
        assert SRT.read_bytes() == rewritten_bytes

    def test_only_make_force_replaces_it_and_makes_a_backup(self):
        write_user_subtitles()
        assert_success("sync film.mkv film.en.srt -o film.en.srt --force")
        user_text = SRT.read_text()
        run_subtool("batch . --force")
        assert SRT.read_text() == user_text
        assert "is backed up as" in assert_success("make film.mkv --force")
        assert "young man" in read_text(SRT) and user_text in read_backups()

    def test_video_in_another_language_keeps_it(self, replace_media):
        write_user_subtitles()
        assert_success("sync film.mkv film.en.srt -o film.en.srt --force")
        replace_media("italian")
        assert f"{PROJECT} is stale" in assert_success("make film.mkv")
        assert "gentleman" in read_text(SRT) and read_cues("film.it.srt")

    def test_export_refuses_a_modified_export(self):
        assert_success("export film.en.srt -f ttml")
        ttml_path = Path("film.en.ttml")
        ttml_path.write_text(ttml_path.read_text().replace(*CORRECTION))
        assert_refusal("export film.en.srt -f ttml", CONFLICT_MESSAGE)

    def test_refusal_names_the_project_that_wrote_the_export(self):
        assert_success("export film.en.subtool -f ttml")
        SRT.write_text(SRT.read_text().replace(*CORRECTION))
        assert_refusal("export film.en.srt -f ttml", "but of film.en.subtool")

    def test_sync_rewrites_an_unmodified_output_in_place(self):
        expected_start = read_cues(SRT)[0].start
        save_edit(PROJECT, shift_cues, 0, 2000)
        assert_success("sync film.mkv film.en.srt -o film.en.srt")
        assert read_cues(SRT)[0].start == pytest.approx(expected_start, abs=TIME_TOLERANCE_MS)


class TestConcurrentCommands:
    @pytest.mark.parametrize("command", ["batch .", "reflow film.en.subtool"])
    @pytest.mark.parametrize("method_name", ["save_document", "autosave_document"])
    def test_edit_during_shot_detection_survives(self, monkeypatch, command, method_name):
        wait_for_result = shots.ShotDetector.wait_for_result

        def edit_cue_and_wait_for_shots(detector, *arguments):
            review = open_review(PROJECT)
            getattr(review, method_name)(replace_text(review.document, *CORRECTION), 0)
            return wait_for_result(detector, *arguments)

        monkeypatch.setattr(shots.ShotDetector, "wait_for_result", edit_cue_and_wait_for_shots)
        expected_text = read_text(SRT).replace(*CORRECTION)
        assert_success(f"{command} --preset netflix")
        assert read_text(SRT) == expected_text
        assert read_project(PROJECT).preset.layout.shot_changes

    def test_review_continues_after_make(self):
        expected_text = read_text(SRT).replace(*CORRECTION).replace("selfish", "greedy")
        review = open_review(PROJECT)
        review.autosave_document(replace_text(review.document, *CORRECTION), 0)
        assert_success("make film.mkv --set layout.line_length=25")
        review.save_document(replace_text(review.document, "selfish", "greedy"), 0)
        assert read_text(SRT) == expected_text
        assert max(len(line) for cue in read_cues(SRT) for line in cue.text.split("\n")) <= 25
        assert sorted(Path().iterdir()) == [SRT, PROJECT, MEDIA]


class TestReplacedMedia:
    def test_edits_follow_delayed_speech(self, replace_media):
        save_edit(PROJECT, replace_text, *CORRECTION)
        save_edit(PROJECT, delete_cue, 4)
        [old_cue] = [cue for cue in read_cues(SRT) if "gentleman" in cue.text]
        old_text = read_text(SRT)
        assert "married" not in old_text
        replace_media("delayed")
        assert "unmatched" not in assert_success("batch .")
        [new_cue] = [cue for cue in read_cues(SRT) if "young" in cue.text]
        assert new_cue.text == old_cue.text
        assert new_cue.start == pytest.approx(old_cue.start + 6000, abs=TIME_TOLERANCE_MS)
        new_text = read_text(SRT)
        assert "married" not in new_text and "leisure to consider how much" in new_text
        assert SequenceMatcher(None, old_text, new_text, autojunk=False).ratio() > 0.95

    def test_edit_without_its_speech_is_reported_and_later_restored(self, replace_media):
        save_edit(PROJECT, replace_text, *CORRECTION)
        replace_media("ending")
        output = assert_success("make film.mkv")
        assert "gentleman" in output and "is backed up as" in output
        assert "gentleman" not in read_text(SRT) and "respectable" in read_text(SRT)
        replace_media("made/film")
        assert_success("make film.mkv")
        assert read_text(SRT).count("young") == read_text(SRT).count("young gentleman") == 1
        assert not read_project(PROJECT).document.unmatched_cues

    def test_every_format_gets_the_new_text(self, replace_media):
        assert_success("make film.mkv -f srt,vtt")
        replace_media("ending")
        assert_success("batch .")
        assert "Dashwood" not in read_text(VTT) and read_words(VTT) == read_words(SRT)

    def test_change_of_one_byte_in_a_large_file_is_detected(self, replace_media):
        remove_outputs()
        replace_media("beginning")
        os.truncate(MEDIA, 167 * MEGABYTE)
        assert_success("make film.mkv --model tiny")
        os.utime(MEDIA)
        assert "already subtitled" in assert_success("batch . --dry-run")
        with MEDIA.open("r+b") as file:
            file.seek(2 * MEGABYTE)  # outside the blocks that version 1 hashed
            file.write(b"\1")
        assert "the media file has changed" in assert_success("batch . --dry-run")


@pytest.mark.parametrize("rerun", ["batch .", "make film.mkv"])
class TestStoredSettings:
    def test_audio_track_and_language_persist(self, rerun, replace_media, transcribed_spans):
        remove_outputs()
        replace_media("two-tracks")
        assert_success("make film.mkv --model tiny --audio-track 2 --lang en")
        save_edit(PROJECT, replace_text, "respectable", "honourable")
        expected_cues = read_cues(SRT)
        assert_success(rerun)
        assert read_cues(SRT) == expected_cues and transcribed_spans == [None]

    def test_preset_and_formats_persist(self, rerun, transcribed_spans):
        default_text = SRT.read_text()
        assert_success("make film.mkv --preset bbc -f srt,vtt")
        expected_texts = SRT.read_text(), VTT.read_text()
        SRT.unlink()
        VTT.unlink()
        assert_success(rerun)
        assert (SRT.read_text(), VTT.read_text()) == expected_texts
        assert SRT.read_text() != default_text and not transcribed_spans

    def test_reflow_of_the_sidecar_persists(self, rerun):
        default_text = SRT.read_text()
        assert_success("reflow film.en.srt --set layout.line_length=32")
        expected_text = SRT.read_text()
        assert_success(rerun)
        assert SRT.read_text() == expected_text != default_text


class TestOutputsFollowEdits:
    def test_save_in_the_app_updates_every_export(self):
        assert_success("export film.en.subtool -f vtt")
        assert_success("export film.en.subtool -o ../delivery/final.ttml")
        assert_success("reflow film.en.subtool --preset shorts -o short.srt")
        short_cue_count = len(read_cues("short.srt"))
        press_review_keys(SRT, "enter", "!", "escape", "ctrl+s", "ctrl+q")
        assert read_text(SRT).count("!") == 1
        for path in (VTT, "../delivery/final.ttml", "short.srt"):
            assert read_words(path) == read_words(SRT)
        assert len(read_cues("short.srt")) == short_cue_count > len(read_cues(SRT))

    @pytest.mark.parametrize("command", ["make film.mkv", "batch ."])
    def test_copy_in_output_directory_follows_edits(self, command, transcribed_spans):
        assert_success(f"{command} -o ../out")
        for correction in (CORRECTION, ("gentleman", "fellow")):
            save_edit(PROJECT, replace_text, *correction)
            assert "stale" not in assert_success(f"{command} -o ../out")
            assert Path("../out", SRT).read_text() == SRT.read_text()
        assert "fellow" in read_text(SRT) and not transcribed_spans

    def test_copy_with_its_own_edit_reports_a_change_that_it_overrides(self):
        assert_success("make film.mkv -o out")
        save_edit("out" / PROJECT, replace_text, "selfish", "greedy")
        save_edit(PROJECT, replace_text, *CORRECTION)
        assert_success("make film.mkv -o out")
        assert read_text("out" / SRT) == read_text(SRT).replace("selfish", "greedy")
        save_edit(PROJECT, delete_cue, 2)
        output = assert_success("make film.mkv -o out")
        assert "gentleman" in read_text("out" / SRT) and "gentleman" not in read_text(SRT)
        assert "may be stale" in output

    def test_open_review_of_a_copy_keeps_the_edits_of_the_original(self):
        assert_success("make film.mkv -o out")
        review = open_review("out" / PROJECT)
        review.autosave_document(replace_text(review.document, "selfish", "greedy"), 0)
        save_edit(PROJECT, replace_text, *CORRECTION)
        assert_success("make film.mkv -o out")
        review.save_document(review.document, 0)
        assert read_text("out" / SRT) == read_text(SRT).replace("selfish", "greedy")

    def test_copy_keeps_the_edits_of_a_deleted_original(self, replace_media):
        remove_outputs()
        replace_media("ending")
        assert_success("make film.mkv --model tiny")
        save_edit(PROJECT, replace_text, "respectable", "honourable")
        assert_success("make film.mkv -o out")
        remove_outputs()
        assert_success("make film.mkv --model tiny")
        for correction in (("woman", "lady"), ("himself", "in person")):
            save_edit(PROJECT, replace_text, *correction)
            assert_success("make film.mkv -o out")
        assert read_text("out" / SRT) == read_text(SRT).replace("respectable", "honourable")

    def test_save_names_a_stale_output_of_sync(self):
        assert_success("sync film.mkv film.en.subtool -o synced.srt")
        assert "Stale: synced.srt" in save_edit(PROJECT, replace_text, *CORRECTION).message

    def test_muxed_video_is_reported_stale_and_then_updated(self, ffmpeg):
        assert_success("make film.mkv -o out --mux")
        [video_path] = Path("out").glob("*.mkv")
        assert save_edit(PROJECT, replace_text, *CORRECTION).is_warning
        assert f"{video_path.name} is stale" in assert_success("make film.mkv -o out")
        assert "stale" not in assert_success("make film.mkv -o out --mux")
        assert b"gentleman" in ffmpeg("-i", video_path, "-map 0:s -f srt -")

    def test_save_names_a_stale_video(self):
        assert_success("mux film.mkv film.en.srt -o muxed.mkv")
        assert "Stale: muxed.mkv" in save_edit(PROJECT, replace_text, *CORRECTION).message

    def test_save_writes_through_symlinks(self):
        Path("links").mkdir()
        for path in (PROJECT, SRT):
            ("links" / path).symlink_to(".." / path)
        save_edit("links" / PROJECT, replace_text, *CORRECTION)
        assert all(path.is_symlink() for path in Path("links").iterdir())
        assert "gentleman" in SRT.read_text() and "gentleman" in PROJECT.read_text()

    def test_save_writes_a_stale_sidecar_again_after_its_deletion(self):
        SRT.write_text(SRT.read_text().replace("selfish", "greedy"))
        assert save_edit(PROJECT, replace_text, *CORRECTION).is_warning
        SRT.unlink()
        assert not save_edit(PROJECT, replace_text, "gentleman", "fellow").is_warning
        assert "young fellow" in read_text(SRT)


class TestProjectNames:
    @pytest.mark.parametrize("command", ["make film.mkv", "make film.mkv --force", "batch ."])
    def test_project_with_another_language_suffix_is_continued(self, command):
        save_edit(PROJECT, replace_text, *CORRECTION)
        expected_words = read_words(SRT)
        for path in (PROJECT, SRT):
            path.rename(f"film.eng{path.suffix}")
        assert_success(f"{command} --set layout.line_length=25")
        assert_success(f"{command} -o ../out")
        assert not SRT.exists() and not PROJECT.exists()
        assert read_words("film.eng.srt") == read_words("../out/film.eng.srt") == expected_words

    def test_project_is_continued_after_reflow_sets_its_language(self):
        save_edit(PROJECT, replace_text, *CORRECTION)
        assert_success("reflow film.en.subtool --lang en-GB")
        assert_success("make film.mkv")
        assert sorted(Path().iterdir()) == [SRT, PROJECT, MEDIA] and "gentleman" in read_text(SRT)

    def test_project_of_a_video_with_a_longer_name_is_left_alone(self, replace_media):
        for path in (MEDIA, PROJECT, SRT):
            path.rename(path.name.replace("film", "film.sdh"))
        assert_success("make film.sdh.mkv")
        expected_bytes = Path("film.sdh.en.subtool").read_bytes()
        replace_media("ending")
        assert_success("make film.mkv --force")
        assert Path("film.sdh.en.subtool").read_bytes() == expected_bytes
        assert "respectable" in read_text(SRT)


class TestLayoutOfEdits:
    def test_shift_changes_neither_transcript_nor_later_results(self, transcribed_spans):
        shutil.copyfile(SRT, "correct.srt")
        words = read_project(PROJECT).document.words
        press_review_keys(MEDIA, "S", *"1.5s", "enter", "ctrl+s", "ctrl+q")
        shifted_cues = read_cues(SRT)
        assert shifted_cues[0].start == pytest.approx(
            read_cues("correct.srt")[0].start + 1500, abs=40
        )
        assert read_project(PROJECT).document.words == words
        assert "Already in sync" in assert_success("sync film.mkv correct.srt")
        assert_success("make film.mkv --force")
        assert read_cues(SRT) == shifted_cues and transcribed_spans == [None]

    def test_reflow_lays_out_corrected_words(self):
        save_edit(PROJECT, replace_text, *CORRECTION)
        expected_words = read_words(SRT)
        assert_success("reflow film.en.subtool --preset shorts")
        max_length = read_project(PROJECT).preset.layout.line_length
        assert read_words(SRT) == expected_words
        assert all(len(line) <= max_length for c in read_cues(SRT) for line in c.text.split("\n"))

    def test_only_unlock_replaces_a_manual_break(self):
        save_edit(PROJECT, replace_text, "young man", "young\ngentleman")
        expected_words = read_words(SRT)
        [manual_text] = [cue.text for cue in read_cues(SRT) if "gentleman" in cue.text]
        assert_success("reflow film.en.subtool --preset shorts")
        assert manual_text in SRT.read_text()
        assert "is backed up as" in assert_success("reflow film.en.subtool --unlock")
        assert manual_text not in SRT.read_text() and read_words(SRT) == expected_words
        assert json.dumps(manual_text) in read_backups()

    def test_force_transcribes_after_reflow(self, transcribed_spans):
        assert_success("reflow film.en.subtool --preset bbc")
        expected_text = SRT.read_text()
        assert_success("make film.mkv --force")
        assert transcribed_spans == [None] and SRT.read_text() == expected_text


class TestUnreadableProjects:
    @pytest.mark.parametrize(
        ("fields", "expected_message"),
        [({"version": 99}, "newer subtool"), ({"preset": {"unknown_key": 1}}, "damaged")],
    )
    def test_only_make_force_replaces_it_and_makes_backups(self, fields, expected_message):
        save_edit(PROJECT, replace_text, *CORRECTION)
        update_project_json(**fields)
        expected_backups = PROJECT.read_text(), SRT.read_text()
        for command in ("make film.mkv", "batch . --force", "reflow film.en.subtool --force"):
            assert_refusal(command, expected_message)
        assert "is backed up as" in assert_success("make film.mkv --model tiny --force")
        assert all(text in read_backups() for text in expected_backups)

    def test_model_path_in_a_project_is_not_loaded(self, tmp_path):
        PROJECT.write_text(PROJECT.read_text().replace('"tiny"', json.dumps(str(tmp_path))))
        for command in ("make film.mkv --force", "batch . --force"):
            assert_refusal(command, "pass --model")


class TestDrafts:
    @pytest.mark.parametrize("path", [PROJECT, SRT])
    def test_shift_beyond_the_time_limit_is_refused(self, path):
        review = open_review(path)
        review.autosave_document(replace_text(review.document, *CORRECTION), 0)
        with pytest.raises(EditError, match="limit"):
            shift_cues(review.document, 0, 1000 * 3_600_000 - 10_000)
        assert open_review(path).document.cues == review.document.cues

    def test_unreadable_draft_is_reported(self):
        review = open_review(SRT)
        review.autosave_document(replace_text(review.document, *CORRECTION), 0)
        draft_path = get_draft_path(SRT)
        draft_path.write_bytes(draft_path.read_bytes()[:-10])
        assert "cannot read this draft" in file_summary.summarize_file(SRT, JobOptions()).error

    def test_draft_is_found_after_a_directory_rename(self):
        Path("old").mkdir()
        review = open_review(shutil.copy(SRT, "old"))
        review.autosave_document(replace_text(review.document, *CORRECTION), 0)
        Path("old").rename("new")
        save_edit("new" / SRT, replace_text, "selfish", "greedy")
        expected_text = read_text(SRT).replace(*CORRECTION).replace("selfish", "greedy")
        assert read_text("new" / SRT) == expected_text


class TestGlossary:
    def test_unspoken_term_transcribes_nothing(self, transcribed_spans):
        glossary_edit.add_glossary_term(Path(), "Willoughby", JobOptions())
        assert "already subtitled" in assert_success("batch . --dry-run")
        assert_success("make film.mkv")
        assert not transcribed_spans

    def test_unspoken_term_is_stored_for_the_next_transcription(self, replace_media):
        Path("terms.txt").write_text("Jon Dashwood")
        remove_outputs()
        replace_media("ending")
        assert_success("make film.mkv --model tiny")
        assert_success("make film.mkv --glossary terms.txt")
        replace_media("beginning")
        assert_success("make film.mkv")
        assert "Jon Dashwood" in read_text(SRT)

    def test_similar_term_respells_only_its_utterance(self, transcribed_spans):
        save_edit(PROJECT, replace_text, "respectable", "honourable")
        old_words = read_project(PROJECT).document.words
        glossary_edit.add_glossary_term(Path(), "Jon Dashwood", JobOptions())
        for _ in range(2):
            assert_success("batch .")
        [(_, span_end)] = transcribed_spans
        new_words = read_project(PROJECT).document.words
        later_words = tuple(word for word in old_words if word.start >= span_end)
        assert len(later_words) > len(old_words) / 2
        assert new_words[-len(later_words) :] == later_words
        assert "Mr. Jon Dashwood had then" in read_text(SRT) and "honourable" in read_text(SRT)
        assert "glossary.txt" not in PROJECT.read_text()

    def test_accepted_word_transcribes_nothing_although_speech_is_similar(self, transcribed_spans):
        glossary_edit.add_accepted_word(Path(), "Dashwoode", JobOptions())
        assert "already subtitled" in assert_success("batch . --dry-run")
        assert_success("make film.mkv")
        assert not transcribed_spans

    def test_directory_replace_makes_backups_and_transcribes_nothing(self, transcribed_spans):
        shutil.copyfile(SRT, "other.srt")
        expected_backups = PROJECT.read_text(), SRT.read_text()
        reviews = {str(path): open_review(path) for path in find_reviewable_files(Path())}
        pattern = find_replace.compile_query("Dashwood")
        replacements = {
            name: find_replace.preview_replacements(review.document, pattern, "Dashwoode")
            for name, review in reviews.items()
        }
        assert bulk_edit.replace_in_files(reviews, replacements, JobOptions()).warnings == []
        glossary_edit.add_glossary_term(Path(), "Dashwoode", JobOptions())
        assert_success("batch .")
        assert "Dashwoode" in read_text(SRT) and "Dashwoode" in read_text("other.srt")
        assert all(text in read_backups() for text in expected_backups) and not transcribed_spans


def test_unsaved_draft_of_a_file_replaced_by_force_is_restored():
    SRT.write_text(SRT.read_text().replace("Dashwood", "Dashwoode"))
    review = open_review(SRT)
    review.autosave_document(replace_text(review.document, *CORRECTION), 0)
    assert_success("make film.mkv --force")
    assert find_reviewable_files(SRT) == [SRT] and SRT in find_reviewable_files(MEDIA)
    review = open_review(SRT)
    review.save_document(review.document, 0)
    assert CORRECTION[1] in read_text("film.en.reviewed.srt")
    assert find_reviewable_files(SRT) == [PROJECT]


def test_saving_a_project_that_was_moved_during_review_warns():
    review = open_review(PROJECT)
    PROJECT.rename("moved.subtool")
    result = review.save_document(replace_text(review.document, *CORRECTION), 0)
    assert result.is_warning and "was moved or deleted" in result.message
    assert CORRECTION[1] in read_text(SRT)


def test_unknown_stored_override_is_named():
    project = json.loads(PROJECT.read_text())
    project["choices"] = {"overrides": {"no_such_key": "1"}}
    PROJECT.write_text(json.dumps(project))
    assert_refusal("make film.mkv --preset bbc", "no_such_key")
