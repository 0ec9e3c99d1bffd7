import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from subtool.document import Document
from subtool.errors import SubtoolError
from subtool.project.paths import find_project_media, to_relative_path
from subtool.project.schema import Project
from subtool.project.storage import read_header, read_project, write_project

VERSION_1_PATH = Path(__file__).parent / "version-1/minimal.subtool"


def test_version_1_project_loads():
    project = read_project(VERSION_1_PATH)
    document = project.document
    assert (project.media, project.preset.layout.line_length) == ("film.mkv", 37)
    assert [(cue.text, cue.edited) for cue in document.cues] == [("Good morning.", True)]
    assert (document.words[1].probability, document.flags[0].kind) == (0.5, "missed")


def test_project_round_trips_and_read_header_omits_document(tmp_path):
    project, path = read_project(VERSION_1_PATH), tmp_path / "film.en.subtool"
    write_project(path, project)
    assert read_project(path) == project
    assert read_header(path) == read_header(VERSION_1_PATH) == replace(project, document=Document())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"version": 3, "document": "reshaped"}, "newer subtool"),
        ({"document": {}}, "not a subtool project"),
        ({"version": 1, "document": {"language": "../../x"}}, "language"),
        ({"version": 1, "document": {"frame_rate": [25, 0]}}, "frame_rate"),
        ({"version": 1, "document": {"duration": 10**18}}, "duration"),
    ],
)
def test_invalid_project_error_names_the_cause(tmp_path, content, cause):
    (tmp_path / "a.subtool").write_text(json.dumps(content))
    with pytest.raises(SubtoolError, match=f"a.subtool: .*{cause}"):
        read_project(tmp_path / "a.subtool")


def test_media_path_resolves_after_directory_is_moved(tmp_path):
    (tmp_path / "old/subs").mkdir(parents=True)
    (tmp_path / "old/film.mkv").touch()
    media = to_relative_path(tmp_path / "old/film.mkv", tmp_path / "old/subs")
    project, new_directory = (
        Project(Document(), media=media),
        (tmp_path / "old").rename(tmp_path / "new"),
    )
    assert find_project_media(new_directory / "subs/a.subtool", project).samefile(
        new_directory / "film.mkv"
    )
    assert find_project_media(new_directory / "a.subtool", project).samefile(
        new_directory / "film.mkv"
    )
    assert find_project_media(tmp_path / "a.subtool", project) is None


def test_write_project_replaces_undecodable_bytes_in_media_name(tmp_path):
    write_project(
        tmp_path / "a.subtool",
        Project(Document(), media=to_relative_path(tmp_path / "caf\udce9.mkv", tmp_path)),
    )
    assert read_project(tmp_path / "a.subtool").media == "caf?.mkv"


@pytest.mark.parametrize("document", [Document(duration=10**18), Document(language="../x")])
def test_project_that_could_not_be_read_back_is_not_written(tmp_path, document):
    write_project(path := tmp_path / "a.subtool", Project(Document()))
    with pytest.raises(SubtoolError, match="cannot store the project"):
        write_project(path, Project(document))
    assert read_project(path) == Project(Document())


def test_expected_project_is_returned_only_if_the_file_equals_it(tmp_path):
    project, path = read_project(VERSION_1_PATH), tmp_path / "film.en.subtool"
    write_project(path, project)
    assert read_project(path, expected=project) is project
    assert read_project(path, expected=replace(project, cursor=7)) == project
