"""Files that subtool 0.1.0 stored open whole, and need no new transcription."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from subtool.cli.app import run_command
from subtool.pipeline import runner
from subtool.pipeline.settings import JobOptions
from subtool.project.cache_keys import compute_fingerprint, is_same_media, read_stamp
from subtool.project.migrations import migrate_project_1
from subtool.project.schema import Project
from subtool.project.storage import read_project
from subtool.review.drafts import get_draft_path
from subtool.review.opening import open_for_review

VERSION_1 = Path(__file__).parent / "version-1"
PROJECT_NAMES = sorted(
    path.relative_to(VERSION_1).as_posix() for path in VERSION_1.glob("*/*.subtool")
)
RENAMED_KEYS = {
    "picture": "video_size",
    "shots": "shot_changes",
    "deleted": "deleted_spans",
    "dismissed": "dismissed_spans",
}


@pytest.fixture
def root(tmp_path, monkeypatch, english_clip, italian_clip):
    """A copy of the version 1 files with their media, in which loading a model fails."""
    monkeypatch.delattr(runner, "load_model")
    root = shutil.copytree(VERSION_1, tmp_path / "files")
    for name in PROJECT_NAMES:
        media_name = read_project(root / name).media
        source = (
            italian_clip if media_name == italian_clip.name else english_clip.with_name(media_name)
        )
        shutil.copy(source, (root / name).parent)
    return root


@pytest.mark.parametrize("name", PROJECT_NAMES)
def test_project_keeps_every_stored_value_and_exports_as_before(root, name):
    path = root / name
    stored = json.loads(path.read_text(encoding="utf-8"))
    for output_name in ("migrated.srt", "rewritten.srt"):
        assert run_command(["export", str(path), "-o", str(root / output_name)]) == 0
        assert (root / output_name).read_bytes() == path.with_suffix(".srt").read_bytes()
    project = json.loads(path.read_text(encoding="utf-8"))
    assert (project["version"], project.get("cursor")) == (2, stored.get("cursor"))
    assert project["preset"]["layout"].pop("keep_hesitations") is False  # not in version 1
    assert project["preset"]["guards"].pop("check_language") is True  # likewise
    assert project["preset"] == stored["preset"]
    for cue in project["document"]["cues"]:
        assert cue.pop("is_layout_locked", False) == cue.get("edited", False)
        del cue["transcript_span"]
    assert project["document"] == {RENAMED_KEYS.get(k, k): v for k, v in stored["document"].items()}


@pytest.mark.parametrize(
    ("directory", "options"),
    [
        ("plain", []),
        ("translated", ["--translate"]),
        ("forced", []),
        ("reviewed", []),
        ("preset", []),
    ],
)
def test_batch_and_make_leave_subtitles_unchanged(root, directory, options, capsys):
    files = {path: path.read_bytes() for path in (root / directory).iterdir()}
    assert run_command(["batch", str(root / directory), "--json", *options]) == 0
    assert json.loads(capsys.readouterr().out)["totals"] == {"done": 1}
    assert {path: path.read_bytes() for path in (root / directory).iterdir()} == files
    [media] = (path for path in files if path.suffix in (".mkv", ".opus"))
    assert run_command(["make", str(media), *options]) == 0
    assert all(
        path.read_bytes() == data for path, data in files.items() if path.suffix != ".subtool"
    )
    assert run_command(["make", str(media), "--set", "layout.line_length=25", *options]) == 0


def test_aligned_project_is_protected_from_make(root, capsys):
    assert run_command(["make", str(root / "aligned/dashwood.opus"), "--lang", "en"]) == 1
    assert "holds a user's text" in capsys.readouterr().err


def test_draft_and_cursor_are_restored_and_saved_as_before(root):
    path = root / "draft/dashwood.en.srt"
    get_draft_path(path).parent.mkdir(parents=True)
    shutil.copy(root / "draft/draft.json", get_draft_path(path))
    shutil.copy(root / "draft/draft.cursor", get_draft_path(path).with_suffix(".cursor"))
    opened = open_for_review(path, JobOptions())
    assert opened.cursor == int((root / "draft/draft.cursor").read_text())
    assert opened.has_unsaved_edits and opened.document.cues[2].checked
    opened.save_document(opened.document, opened.cursor)
    assert path.read_bytes() == (root / "draft/saved.srt").read_bytes()


def test_sampled_fingerprint_of_large_media_is_still_recognized(tmp_path):
    with (media := tmp_path / "a.wav").open("wb") as file:
        file.truncate(size := 130_000_000)
    key = {
        "track": "original",
        "model": "tiny",
        "fingerprint": compute_fingerprint(media, size // 64),
    }
    stored = {"version": 1, "media_size": size, "heard": key, "document": {}}
    project = msgspec.convert(migrate_project_1(stored), Project)
    assert is_same_media(project, media, read_stamp(media))
