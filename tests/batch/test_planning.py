import errno
import os
import shutil

import pytest

import subtool
from subtool.batch.discovery import Library
from subtool.batch.planning import plan_library
from subtool.formats.subtitles import read_subtitles
from subtool.pipeline.settings import JobOptions

SRT = "1\n00:00:01,000 --> 00:00:02,000\nMine\n"


def plan_actions(root, library=None, **options):
    """Return the planned action for each media path, relative to `root`."""
    items = plan_library(library or Library([root]), JobOptions(**options))
    return {item.media.relative_to(root).as_posix(): item.action for item in items}


@pytest.fixture
def media_factory(tmp_path, english_clip):
    def create_media_files(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(english_clip, tmp_path / name)

    return create_media_files


@pytest.fixture
def processed_library(transcribed_directory, tmp_path):
    return shutil.copytree(transcribed_directory, tmp_path / "library")


def test_new_library_plan_has_action_and_reason_per_file(tmp_path, media_factory):
    media_factory("new.opus", "has.opus", "french.opus", "01.opus", "01.ogg", "new.subtitled.mka")
    media_factory("bad/a.opus")
    (tmp_path / "bad/subtool.toml").write_text("langauge = 'de'")
    (tmp_path / "broken.mkv").write_text("not a film")
    (tmp_path / "has.eng.srt").write_text(SRT)
    (tmp_path / "french.fr.srt").write_text(SRT)

    items = plan_library(Library([tmp_path]), JobOptions(language="en"))
    items_by_name = {item.media.name: item for item in items}
    assert {name: item.action for name, item in items_by_name.items()} == {
        **dict.fromkeys(["01.ogg", "01.opus", "a.opus", "broken.mkv"], "fail"),
        **dict.fromkeys(["french.opus", "new.opus"], "listen"),
        "has.opus": "skip",
    }
    assert "01.opus" in items_by_name["01.ogg"].reason
    assert "has.eng.srt" in items_by_name["has.opus"].reason
    assert "did you mean 'language'" in items_by_name["a.opus"].reason
    assert 26_000 < items_by_name["new.opus"].duration_ms < 28_000


def test_embedded_subtitles_cause_skip_and_probes_are_cached(
    tmp_path, english_clip, ffmpeg, monkeypatch
):
    (srt := tmp_path / "text.srt").write_text(SRT)
    for name, tags in {
        "english": "-metadata:s:s language=eng",
        "forced": "-metadata:s:s language=eng -disposition:s forced",
        "french": "-metadata:s:s language=fre",
    }.items():
        audio = "-c copy -metadata:s:a language=eng"
        ffmpeg("-i", english_clip, "-i", srt, audio, tags, tmp_path / f"{name}.mkv")
    expected = {"english.mkv": "skip", "forced.mkv": "listen", "french.mkv": "listen"}
    assert plan_actions(tmp_path) == expected
    monkeypatch.setenv("PATH", "")
    assert plan_actions(tmp_path) == expected


def test_globs_match_files_and_directories_case_insensitively(tmp_path, media_factory):
    media_factory("a.OPUS", "b.ogg", "s1/c.opus", "s1/Extras/d.opus")

    def list_selected_files(include=(), exclude=()):
        return list(plan_actions(tmp_path, Library([tmp_path], include, exclude)))

    assert list_selected_files(["*.opus"], ["extras/"]) == ["a.OPUS", "s1/c.opus"]
    assert list_selected_files(["s1/*"], ["**/d.*"]) == ["s1/c.opus"]
    assert list_selected_files([], [f"{tmp_path}/s1", "**/a.opus"]) == ["b.ogg"]


def test_multiple_roots_get_separate_output_directories(tmp_path, media_factory):
    media_factory("films/x/a.opus", "shows/x/a.opus")
    library = Library([tmp_path / "films", tmp_path / "shows"], output_root=tmp_path / "out")
    output_directories = [item.job.output_directory for item in plan_library(library, JobOptions())]
    assert output_directories == [tmp_path / "out/films/x", tmp_path / "out/shows/x"]


@pytest.mark.parametrize(
    ("options", "expected_action"),
    [
        ({}, "done"),
        ({"model": "tiny", "language": "English"}, "done"),
        ({"translate": True}, "done"),
        ({"overrides": ["output.tracks=original,english,forced"]}, "done"),
        ({"preset": "bbc"}, "lay out"),
        ({"formats": ["srt,vtt"]}, "lay out"),
        ({"model": "base"}, "listen"),
        ({"language": "de"}, "listen"),
        ({"overrides": ["decoding.beam_size=5"]}, "listen"),
        ({"force": True}, "listen"),
    ],
)
def test_changed_options_select_expected_action(processed_library, options, expected_action):
    assert plan_actions(processed_library, **options) == {"a.opus": expected_action}


@pytest.mark.parametrize(
    ("term", "expected_action"),
    [("Prudentley", "listen"), ("prudently", "done"), ("Zanzibar", "done")],
)
def test_new_glossary_term_requires_transcription_only_of_similar_words(
    processed_library, term, expected_action
):
    (glossary := processed_library / "names.txt").write_text(term)
    assert plan_actions(processed_library, glossary=glossary) == {"a.opus": expected_action}


def test_content_change_requires_transcription_but_mtime_change_does_not(processed_library):
    os.utime(media := processed_library / "a.opus", (1, 1))
    assert plan_actions(processed_library) == {"a.opus": "done"}
    data = bytearray(media.read_bytes())
    data[len(data) // 2] ^= 1
    media.write_bytes(data)
    assert plan_actions(processed_library) == {"a.opus": "listen"}


def test_modified_subtitles_are_skipped_and_deleted_ones_are_regenerated(processed_library):
    (processed_library / "a.en.srt").write_text(SRT)
    assert plan_actions(processed_library, preset="bbc") == {"a.opus": "skip"}
    (processed_library / "a.en.srt").unlink()
    assert plan_actions(processed_library) == {"a.opus": "lay out"}


def test_new_layout_reaches_formats_that_were_not_requested(processed_library):
    outcome = subtool.make(processed_library / "a.opus", preset="bbc", formats="vtt")
    srt_cues = read_subtitles(processed_library / "a.en.srt").cues
    assert [cue.text for cue in srt_cues] == [c.text for c in outcome.subtitles[0].document.cues]
    assert plan_actions(processed_library) == {"a.opus": "done"}


def test_outputs_renamed_with_media_still_count_as_generated(processed_library):
    for path in list(processed_library.iterdir()):
        path.rename(path.with_name(f"Episode 1.{path.name[2:]}"))
    assert plan_actions(processed_library) == {"Episode 1.opus": "done"}
    assert plan_actions(processed_library, preset="bbc") == {"Episode 1.opus": "lay out"}


def test_layout_interrupted_by_full_disk_completes_on_rerun(processed_library, monkeypatch):
    def raise_disk_full(path, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    overrides, srt = ["layout.line_length=20"], processed_library / "a.en.srt"
    original_text = srt.read_text()
    with monkeypatch.context() as patch, pytest.raises(subtool.SubtoolError, match="No space"):
        patch.setattr("subtool.pipeline.output_writer.write_atomically", raise_disk_full)
        subtool.make(processed_library / "a.opus", overrides=overrides)
    assert (srt.read_text(), plan_actions(processed_library, overrides=overrides)) == (
        original_text,
        {"a.opus": "lay out"},
    )
    subtool.make(processed_library / "a.opus", overrides=overrides)
    assert srt.read_text() != original_text


def test_new_file_with_stem_of_processed_file_fails(processed_library, italian_clip):
    shutil.copy(italian_clip, processed_library / "a.mkv")
    assert plan_actions(processed_library) == {"a.mkv": "fail", "a.opus": "done"}
