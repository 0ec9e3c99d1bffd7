import os
import subprocess
import sys

import pytest

from subtool.errors import SubtoolError, UsageError
from subtool.files import is_existing_path, read_text, replace_atomically, write_atomically


def test_encoding_detection_examines_the_whole_file(tmp_path):
    (tmp_path / "a").write_text("plain\n" * 50_000 + "café", encoding="utf-8")
    assert read_text(tmp_path / "a").endswith("plain\ncafé")


def test_read_text_uses_and_validates_explicit_encoding(tmp_path):
    (tmp_path / "a").write_bytes("ő\r\nű\r".encode("cp1250"))
    assert read_text(tmp_path / "a", "cp1250") == "ő\nű\n"
    with pytest.raises(SubtoolError, match="not in the encoding utf-8"):
        read_text(tmp_path / "a", "utf-8")
    with pytest.raises(UsageError, match="unknown encoding"):
        read_text(tmp_path / "a", "klingon")


@pytest.mark.parametrize(
    ("name", "cause"), [("big", "limit"), ("none", "cannot read"), (".", "directory")]
)
def test_read_text_error_names_the_cause(tmp_path, name, cause):
    (tmp_path / "big").write_text("x" * 11)
    with pytest.raises(SubtoolError, match=cause):
        read_text(tmp_path / name, max_bytes=10)


def test_interrupted_write_keeps_original_and_removes_temporary_file(tmp_path):
    write_atomically(tmp_path / "a.srt", "old")
    with pytest.raises(KeyboardInterrupt), replace_atomically(tmp_path / "a.srt") as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.srt": "old"}


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on file size")
def test_write_over_file_size_limit_keeps_original(tmp_path):
    (tmp_path / "a").write_text("old")
    code = (
        "import resource, pathlib, subtool.files as files;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9));"
        "files.write_atomically(pathlib.Path('a'), 'new' * 9)"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert "SubtoolError: a: cannot write" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


@pytest.mark.skipif(os.name == "nt", reason="needs permission bits")
def test_atomic_write_preserves_permissions(tmp_path):
    (tmp_path / "a").touch()
    (tmp_path / "a").chmod(0o660)
    write_atomically(tmp_path / "a", "new")
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o660


def test_is_existing_path_raises_on_stat_error(tmp_path):
    assert is_existing_path(tmp_path) and not is_existing_path(tmp_path / "missing")
    with pytest.raises(SubtoolError, match="File name too long"):
        is_existing_path(tmp_path / ("x" * 300))


@pytest.mark.skipif(os.name == "nt", reason="needs symlinks")
@pytest.mark.parametrize("has_target", [True, False])
def test_atomic_write_follows_symlink_only_if_its_target_exists(tmp_path, has_target):
    link_path, target_path = tmp_path / "a.srt", tmp_path / "store/b.srt"
    if has_target:
        write_atomically(target_path, "old")
    link_path.symlink_to("store/b.srt")
    write_atomically(link_path, "new")
    assert link_path.read_text() == "new"
    assert link_path.is_symlink() == target_path.exists() == has_target
