import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

import subtool
from subtool.media.probe import probe_media
from subtool.pipeline import runner
from subtool.pipeline.events import Progress
from subtool.project.storage import read_project, write_project
from subtool.whisper.store import ensure_model

SRT = "1\n00:00:01,000 --> 00:00:02,000\nMine\n"


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.fixture
def processed_media(transcribed_directory, tmp_path):
    """A transcribed media file, copied to a new directory with its project and subtitles."""
    return shutil.copytree(transcribed_directory, tmp_path / "moved") / "a.opus"


@pytest.fixture
def loaded_models(monkeypatch):
    """The name of each model that the pipeline loads during the test, in order."""
    model_names, load_session = [], runner.load_model

    def record_load(model, report):
        model_names.append(model.name)
        return load_session(model, report)

    monkeypatch.setattr(runner, "load_model", record_load)
    return model_names


@pytest.fixture
def silent_audio(tmp_path, ffmpeg):
    ffmpeg("-f lavfi -i anullsrc -t 3", path := tmp_path / "quiet.wav")
    return path


def test_package_import_loads_no_heavy_modules():
    script = "import subtool, sys; print([m for m in ('numpy', 'msgspec') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_subtitles_and_project_are_written_to_media_directory(processed_media):
    assert list_file_names(processed_media.parent) == ["a.en.srt", "a.en.subtool", "a.opus"]
    assert "selfish" in processed_media.with_name("a.en.srt").read_text()


def test_changing_preset_format_or_output_loads_no_model(processed_media, loaded_models, tmp_path):
    outcome = subtool.make(
        processed_media, overrides="layout.line_length=20", formats=["srt", "vtt"]
    )
    [track] = outcome.subtitles
    assert (track.reused, track.model) == (True, "tiny")
    assert [path.name for path in outcome.files] == ["a.en.srt", "a.en.vtt"]
    assert max(len(line) for cue in track.document.cues for line in cue.text.split("\n")) <= 20
    assert subtool.make(processed_media, output=tmp_path / "out").files == (
        tmp_path / "out/a.en.srt",
    )
    assert (
        subtool.make(processed_media, output=tmp_path / "b.vtt")
        .files[0]
        .read_text()
        .startswith("WEBVTT")
    )
    assert loaded_models == []


def test_edited_cues_are_preserved_by_preset_change_and_force(processed_media, loaded_models):
    project = read_project(path := processed_media.with_name("a.en.subtool"))
    first, *rest = project.document.cues
    cues = (replace(first, text="My own words", words=(), edited=True), *rest)
    write_project(path, replace(project, document=replace(project.document, cues=cues)))
    for options in ({"preset": "bbc"}, {"force": True, "model": "tiny"}):
        text = subtool.make(processed_media, **options).files[0].read_text()
        assert "My own words" in text and "selfish" in text
    assert loaded_models == ["tiny"]


def test_modified_subtitle_file_is_not_overwritten(processed_media):
    (srt := processed_media.with_name("a.en.srt")).write_text(SRT)
    with pytest.raises(subtool.SubtoolError, match=r"a\.en\.srt: .*--force"):
        subtool.make(processed_media, preset="bbc")
    assert srt.read_text() == SRT


def test_output_conflict_does_not_discard_transcript(english_copy, loaded_models):
    (srt := english_copy.with_suffix(".en.srt")).write_text(SRT)
    for language, expected_models in (("en", []), ("auto", ["tiny"])):
        with pytest.raises(subtool.SubtoolError, match="--force"):
            subtool.make(english_copy, model="tiny", language=language)
        assert (srt.read_text(), loaded_models) == (SRT, expected_models)
    subtool.make(english_copy, model="tiny", force=True)
    assert "selfish" in srt.read_text()
    assert loaded_models == ["tiny"]


def test_project_of_media_with_same_stem_is_not_overwritten(
    processed_media, italian_clip, loaded_models
):
    same_stem_media = Path(shutil.copy(italian_clip, processed_media.with_suffix(".mkv")))
    with pytest.raises(subtool.SubtoolError, match=r"is the project of a\.opus"):
        subtool.make(same_stem_media, model="tiny", translate=True)
    assert loaded_models == []


def test_replacing_media_removes_stale_outputs(processed_media, italian_clip):
    shutil.copy(italian_clip, processed_media)
    subtool.make(processed_media, model="tiny")
    assert list_file_names(processed_media.parent) == ["a.it.srt", "a.it.subtool", "a.opus"]


def test_no_speech_writes_only_empty_json_and_is_cached(silent_audio, loaded_models):
    for _ in range(2):
        outcome = subtool.make(silent_audio, model="tiny", language="de", formats="srt,json")
        assert outcome.status == "no speech"
    assert list_file_names(silent_audio.parent) == [
        "quiet.und.json",
        "quiet.und.subtool",
        "quiet.wav",
    ]
    assert json.loads(outcome.files[0].read_text())["segments"] == []
    assert loaded_models == ["tiny"]


def test_each_model_loads_once_and_invalid_file_fails_alone(tmp_path, silent_audio, loaded_models):
    (tmp_path / "english").mkdir()
    (tmp_path / "english/subtool.toml").write_text('model = "base"')
    (tmp_path / "subtool.toml").write_text('model = "tiny"')
    (broken := tmp_path / "broken.mkv").write_text("not a film")
    copies = [
        shutil.copy(silent_audio, tmp_path / name)
        for name in ("english/a.wav", "b.wav", "english/c.wav")
    ]
    outcomes = subtool.make_all([silent_audio, broken, *copies, tmp_path / "missing.mkv"])
    assert [outcome.status for outcome in outcomes] == [
        "no speech",
        "failed",
        *["no speech"] * 3,
        "failed",
    ]
    assert loaded_models == ["tiny", "base"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "turbo", "translate": True}, "cannot translate"),
        ({"model": "smal"}, "did you mean small"),
        ({"language": "Germna"}, "did you mean German"),
        ({"audio_track": 3}, "no audio track 3"),
        ({"glossary": "missing.txt"}, "missing.txt"),
        ({"burn": True}, "dashwood.opus"),
    ],
)
def test_invalid_options_are_rejected_before_model_load(
    english_copy, loaded_models, options, message
):
    with pytest.raises(subtool.SubtoolError, match=message):
        subtool.make(english_copy, **options)
    assert (loaded_models, list_file_names(english_copy.parent)) == ([], ["dashwood.opus"])


def test_original_and_english_tracks_share_shot_changes_and_are_muxed(italian_copy, loaded_models):
    events, overrides = [], ["output.tracks=original,english,forced", "layout.shot_changes=true"]
    outcome = subtool.make(
        italian_copy, model="tiny", overrides=overrides, mux=True, report=events.append
    )
    italian, english = outcome.subtitles
    assert [path.name.split(".", 1)[1] for path in outcome.files] == [
        "it.srt",
        "en.srt",
        "subtitled.mkv",
    ]
    assert italian.document.shot_changes == english.document.shot_changes
    assert italian.document.shot_changes == pytest.approx((9760, 16280, 20640), abs=20)
    assert [track.language for track in probe_media(outcome.videos[0]).subtitles] == ["it", "en"]
    activities = {event.activity for event in events if isinstance(event, Progress)}
    assert {"transcribing", "translating"} <= activities
    assert loaded_models == ["tiny"]


def test_burn_accepts_video_path_as_output(tmp_path, italian_clip, ffmpeg):
    ffmpeg("-ss 3 -t 4 -i", italian_clip, "-s 160x90", clip := tmp_path / "clip.mkv")
    outcome = subtool.make(
        clip, model="tiny", language="it", burn=True, output=tmp_path / "a/b.mp4"
    )
    assert outcome.files == (tmp_path / "a/clip.it.srt", tmp_path / "a/b.mp4")
    assert probe_media(outcome.videos[0]).video.width == 160


@pytest.mark.parametrize("language", ["auto", "en"])
def test_forced_track_contains_only_foreign_passage(
    language, tmp_path, english_clip, italian_clip, ffmpeg
):
    inputs = ["-i", english_clip, "-i", italian_clip, "-i", english_clip]
    ffmpeg(*inputs, "-filter_complex [0:a][1:a][2:a]concat=3:v=0:a=1", film := tmp_path / "f.wav")
    outcome = subtool.make(film, model="tiny", language=language, overrides="output.tracks=forced")
    assert [path.name for path in outcome.files] == ["f.en.forced.srt"]
    cues = outcome.subtitles[0].document.cues
    assert cues[0].start > 28_000 and cues[-1].end < 61_000
    assert {"the", "you"} & set(" ".join(cue.text for cue in cues).lower().split())


def test_concurrent_run_on_same_file_is_rejected(english_copy):
    concurrent_outcomes = []

    def start_concurrent_run(event):
        if isinstance(event, Progress) and not concurrent_outcomes:
            concurrent_outcomes.extend(subtool.make_all([english_copy], model="tiny"))

    assert subtool.make(english_copy, model="tiny", report=start_concurrent_run).status == "made"
    assert "another run" in str(concurrent_outcomes[0].error)


def test_exception_in_shared_batch_fails_only_its_file(english_copy):
    crashing_media = Path(shutil.copy(english_copy, english_copy.with_stem("crashing")))

    def raise_memory_error(event):
        if isinstance(event, Progress) and event.media == crashing_media:
            raise MemoryError

    outcomes = subtool.make_all(
        [english_copy, crashing_media], model="tiny", report=raise_memory_error
    )
    assert [outcome.status for outcome in outcomes] == ["made", "failed"]


def test_model_load_failure_fails_only_dependent_files(processed_media, silent_audio, tmp_path):
    (tmp_path / "empty").mkdir()
    shutil.copy(ensure_model("tiny") / "config.json", tmp_path / "empty")
    (silent_audio.parent / "subtool.toml").write_text(f"model = '{tmp_path / 'empty'}'")
    (processed_media.parent / "subtool.toml").write_text('model = "tiny"')
    silent_copies = [shutil.copy(silent_audio, silent_audio.with_stem(name)) for name in "bcd"]
    outcomes = subtool.make_all([silent_audio, *silent_copies, processed_media])
    assert [outcome.status for outcome in outcomes] == [*["failed"] * 4, "made"]


def test_interrupt_leaves_no_output_files(english_copy):
    def raise_interrupt(event):
        if isinstance(event, Progress):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        subtool.make(english_copy, model="tiny", report=raise_interrupt)
    assert list_file_names(english_copy.parent) == ["dashwood.opus"]
