import json
import shutil
import subprocess
import sys

from subtool.cli.app import run_command
from subtool.speech.journal import Journal

SRT = "1\n00:00:01,000 --> 00:00:02,000\nMine\n"
KILL_AFTER_TWO_WINDOWS_SCRIPT = """
import os
from subtool.cli.app import main
from subtool.speech.journal import Journal

def append_then_kill(journal, *entry, append_result=Journal.append_result):
    append_result(journal, *entry)
    if len(journal.entries) == 2:
        os.kill(os.getpid(), 9)

Journal.append_result = append_then_kill
main()
"""


def list_files_recursively(directory):
    return sorted(
        path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()
    )


def test_batch_processes_library_and_rerun_does_not_import_torch(
    tmp_path, english_clip, italian_clip, ffmpeg, capsys
):
    library, output_root = tmp_path / "show", tmp_path / "subs"
    (library / "[it]").mkdir(parents=True)
    shutil.copy(english_clip, library / "01.OPUS")
    shutil.copy(english_clip, library / "02.opus")
    (library / "02.English.srt").write_text(SRT)
    shutil.copy(italian_clip, library / "[it]/03.mkv")
    (library / "[it]/subtool.toml").write_text("translate = true")
    (library / "04.mkv").write_text("not a film")
    ffmpeg("-f lavfi -i anullsrc -t 3", library / "05.wav")
    input_files = list_files_recursively(library)
    command = ["batch", str(library), "-m", "tiny", "-o", str(output_root)]

    assert run_command([*command, "--dry-run"]) == 1
    assert "3 to transcribe (1:02 in total)" in capsys.readouterr().out
    assert not output_root.exists()

    assert run_command(command) == 1
    out, err = capsys.readouterr()
    statuses = [line.split("  ")[0] for line in out.splitlines()[1:5]]
    assert statuses == ["failed", "made", "made", "no speech"]
    assert "subtool review" in out and "has subtitles: 02.English.srt" in err
    assert list_files_recursively(library) == input_files
    assert [name for name in list_files_recursively(output_root) if name.endswith(".srt")] == [
        "01.en.srt",
        "[it]/03.en.srt",
    ]

    script = (
        "import sys; from subtool.cli.app import run_command; "
        "run_command(); assert 'torch' not in sys.modules"
    )
    for extra_options, expected_totals in (
        ([], {"done": 3}),
        (["-p", "bbc"], {"made": 2, "done": 1}),
    ):
        report = subprocess.check_output(
            [sys.executable, "-c", script, *command, "--json", *extra_options]
        )
        assert json.loads(report)["totals"] == {"failed": 1, "skipped": 1, **expected_totals}


def test_force_preserves_user_subtitles(english_copy, capsys):
    (srt := english_copy.with_suffix(".en.srt")).write_text(SRT)
    assert run_command(["batch", str(srt.parent), "--force", "--lang", "en"]) == 0
    assert srt.read_text() == SRT
    assert "1 skipped" in capsys.readouterr().out


def test_rerun_after_sigkill_resumes_from_journal(tmp_path, english_clip, ffmpeg, monkeypatch):
    (library := tmp_path / "library").mkdir()
    ffmpeg("-stream_loop 2 -i", english_clip, library / "long.wav")
    command = ["batch", str(library), "-m", "tiny"]
    journal_entries, append_result = [], Journal.append_result
    monkeypatch.setattr(
        Journal,
        "append_result",
        lambda *entry: journal_entries.append(entry) or append_result(*entry),
    )
    assert run_command([*command, "-o", str(tmp_path / "uninterrupted")]) == 0
    window_count, journal_path = len(journal_entries), journal_entries[0][0].path
    assert not journal_path.exists()

    assert subprocess.run(
        [sys.executable, "-c", KILL_AFTER_TWO_WINDOWS_SCRIPT, *command]
    ).returncode
    assert not list(library.glob("long.en.*"))
    journal_entries.clear()
    assert run_command(command) == 0
    assert len(journal_entries) == window_count - 2
    assert list_files_recursively(library) == ["long.en.srt", "long.en.subtool", "long.wav"]
    assert (library / "long.en.srt").read_text() == (
        tmp_path / "uninterrupted/long.en.srt"
    ).read_text()
