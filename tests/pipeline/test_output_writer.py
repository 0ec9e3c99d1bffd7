import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from subtool.document import Cue, Document
from subtool.errors import SubtoolError
from subtool.pipeline import output_writer
from subtool.pipeline.output_writer import update_project, write_files, write_video
from subtool.project.overwrite_policy import OutputOwner, check_outputs, hash_file
from subtool.project.schema import OutputRecord, Project
from subtool.project.storage import read_project


def write_with_project(directory, text, names=("a.srt", "a.vtt"), force=False):
    document = Document(cues=(Cue(0, 1000, text),))
    outputs = {directory / name: OutputRecord(format=name[-3:]) for name in names}
    return update_project(
        directory / "a.subtool",
        lambda current: replace(current or Project(document), document=document),
        outputs,
        force,
    )[1]


def write_without_project(directory, text, force=False, input_name="a.ass"):
    files = {directory / "a.srt": text, directory / "a.vtt": text}
    return write_files(files, OutputOwner(directory / input_name), force)


@pytest.mark.parametrize("write", [write_with_project, write_without_project])
def test_outputs_are_replaced_after_a_move_but_not_after_an_edit(tmp_path, write):
    write(tmp_path / "old", "first")
    directory = (tmp_path / "old").rename(tmp_path / "new")
    write(directory, "second")
    (directory / "a.vtt").write_text("edited")
    with pytest.raises(SubtoolError, match=r"a\.vtt: .*--force"):
        write(directory, "third")
    assert "second" in (directory / "a.srt").read_text()
    assert (directory / "a.vtt").read_text() == "edited"


@pytest.mark.parametrize("write", [write_with_project, write_without_project])
def test_force_backs_up_only_the_modified_file(tmp_path, write):
    write(tmp_path, "first")
    (tmp_path / "a.vtt").write_text("edited")
    [message] = write(tmp_path, "second", force=True).warnings
    assert (tmp_path / message.partition(" backed up as ")[2]).read_text() == "edited"
    assert "second" in (tmp_path / "a.vtt").read_text()


def test_output_of_another_input_is_not_replaced(tmp_path):
    write_without_project(tmp_path, "first")
    with pytest.raises(SubtoolError, match=r"not an unmodified output of b\.ass"):
        write_without_project(tmp_path, "second", input_name="b.ass")


def test_another_machine_recognizes_project_outputs(tmp_path, monkeypatch):
    write_with_project(tmp_path, "first")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
    write_with_project(tmp_path, "second")
    assert "second" in (tmp_path / "a.srt").read_text()


def test_recorded_outputs_are_updated_or_reported_as_stale(tmp_path):
    directory = tmp_path / "film"
    write_with_project(directory, "first", ["a.srt", "a.vtt", "../web/b.vtt"])
    (directory / "a.vtt").write_text("edited")
    result = write_with_project(directory, "second", [])
    assert result.paths == [directory / "a.srt", tmp_path / "web/b.vtt"]
    assert all("second" in path.read_text() for path in result.paths)
    assert result.stale_paths == [directory / "a.vtt"]
    assert (directory / "a.vtt").read_text() == "edited"


def test_project_cannot_direct_a_write_outside_its_directory(tmp_path):
    (victim := tmp_path / "notes.txt").write_text("known text")
    write_with_project(directory := tmp_path / "film", "first", [])
    data = json.loads((directory / "a.subtool").read_text())
    record = {"digests": [hash_file(victim)], "format": "txt"}
    data["outputs"] = dict.fromkeys(["./../notes.txt", str(victim), ".txt"], record)
    (directory / "a.subtool").write_text(json.dumps(data))
    (directory / "a.txt").symlink_to(victim)
    write_with_project(directory, "second", [])
    assert victim.read_text() == "known text"


@pytest.mark.parametrize("unwritten_name", ["a.srt", "a.vtt"])
def test_interruption_between_writes_keeps_outputs_replaceable(
    tmp_path, monkeypatch, unwritten_name
):
    write_with_project(tmp_path, "first")
    write = output_writer.write_atomically

    def write_or_interrupt(path, data):
        if path.name == unwritten_name:
            raise KeyboardInterrupt
        write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(output_writer, "write_atomically", write_or_interrupt)
        for text in ("second", "third"):
            with pytest.raises(KeyboardInterrupt):
                write_with_project(tmp_path, text)
    assert "first" in (tmp_path / unwritten_name).read_text()
    write_with_project(tmp_path, "fourth")
    assert "fourth" in (tmp_path / unwritten_name).read_text()


def test_concurrent_updates_are_all_stored(tmp_path):
    def increment_cursor(current):
        return replace(current, cursor=current.cursor + 1)

    write_with_project(tmp_path, "first")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(update_project, [tmp_path / "a.subtool"] * 24, [increment_cursor] * 24))
    assert read_project(tmp_path / "a.subtool").cursor == 24


def test_user_file_with_identical_content_stays_protected(tmp_path):
    (tmp_path / "a.srt").write_text("same")
    write_without_project(tmp_path, "same")
    with pytest.raises(SubtoolError, match="--force"):
        write_without_project(tmp_path, "other")


def test_file_that_appears_during_encoding_is_kept(tmp_path):
    path = tmp_path / "a.mkv"
    with (
        pytest.raises(SubtoolError, match="--force"),
        write_video(path, tmp_path / "source.mkv", force=False) as temporary_path,
    ):
        temporary_path.write_text("generated")
        path.write_text("user")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.mkv": "user"}


@pytest.mark.parametrize("name", [".", "file/a.srt", "x" * 300])
def test_unwritable_path_is_refused_early_even_with_force(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(SubtoolError):
        check_outputs([tmp_path / name], OutputOwner(tmp_path / "a.ass"), force=True)


def test_unwritable_directory_is_named_without_the_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SubtoolError, match=r"file: cannot write there: Not a directory"):
        check_outputs([tmp_path / "file/a.und.srt"], OutputOwner(tmp_path / "a.ass"), force=True)
