import json

import pytest

from subtool.cli.app import run_command
from subtool.document import Cue, Document
from subtool.preset import load_preset
from subtool.project.schema import Project
from subtool.project.storage import write_project

VALID_SRT = "1\n00:00:01,000 --> 00:00:03,000\nGood evening.\n\n"
SRT_WITH_VIOLATIONS = VALID_SRT + "2\n00:00:03,020 --> 00:00:03,520\n[door slams]\n"


def write_file(path, text):
    path.write_text(text, encoding="utf-8")
    return str(path)


def test_valid_file_passes(tmp_path, capsys):
    assert run_command(["check", write_file(tmp_path / "film.en.srt", VALID_SRT)]) == 0
    assert capsys.readouterr().out.endswith("film.en.srt: 1 cue (en), no rule violations\n")


def test_table_lists_rule_cue_time_and_value(tmp_path, capsys):
    assert run_command(["check", write_file(tmp_path / "film.en.srt", SRT_WITH_VIOLATIONS)]) == 1
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:3] == [
        "min-duration (1)",
        "cue time value text",
        "2 00:00:03.020 0.5 s on screen (at least 0.833) [door slams]",
    ]
    assert {"min-gap (1)", "reading-speed (1)"} < set(lines)


def test_json_report_includes_missing_file(tmp_path, capsys):
    files = [
        str(tmp_path / "missing.srt"),
        write_file(tmp_path / "film.de.srt", SRT_WITH_VIOLATIONS),
    ]
    assert run_command(["check", *files, "--json"]) == 1
    missing_report, film_report = json.loads(capsys.readouterr().out)
    assert "missing.srt" in missing_report["error"]
    assert (film_report["passed"], film_report["language"], film_report["cues"]) == (False, "de", 2)
    assert [
        (
            violation["rule"],
            violation["cue"],
            violation["time"],
            violation["value"],
            violation["limit"],
        )
        for violation in film_report["violations"]
    ] == [
        ("min-gap", 1, 1.0, 20, 67),
        ("reading-speed", 2, 3.02, 24, 17),
        ("min-duration", 2, 3.02, 0.5, 0.833),
    ]


def test_unparsable_cue_fails_check(tmp_path, capsys):
    assert (
        run_command(
            [
                "check",
                write_file(tmp_path / "a.srt", VALID_SRT + "2\n00:00:0x,000 --> soon\nLost.\n"),
            ]
        )
        == 1
    )
    assert "line 6" in capsys.readouterr().err


def test_frame_rate_is_read_from_adjacent_project(tmp_path):
    path = write_file(
        tmp_path / "film.en.srt", VALID_SRT + "2\n00:00:03,033 --> 00:00:05,000\nSit down.\n"
    )
    assert run_command(["check", path]) == 1
    write_project(tmp_path / "film.en.subtool", Project(Document("en", frame_rate=(60, 1))))
    assert run_command(["check", path]) == 0


def test_project_uses_stored_preset_and_subtitle_file_uses_directory_settings(tmp_path):
    project = tmp_path / "clip.en.subtool"
    write_project(
        project, Project(Document("en", cues=(Cue(0, 400, "Hi"),)), load_preset("shorts"))
    )
    assert run_command(["check", str(project)]) == 0
    assert run_command(["check", str(project), "--preset", "default"]) == 1
    write_file(tmp_path / "subtool.toml", "layout.line_length = 10")
    assert run_command(["check", write_file(tmp_path / "film.en.srt", VALID_SRT)]) == 1


def test_unknown_preset_is_usage_error(tmp_path, capsys):
    assert (
        run_command(["check", write_file(tmp_path / "a.srt", VALID_SRT), "--preset", "netflx"]) == 2
    )
    assert "did you mean 'netflix'?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--timecode --fps 25", "00:10:03:00"),
        ("--timecode --fps 29.97", "00:10:03;00"),
        ("--non-drop --fps 29.97", "00:10:02:12"),
    ],
)
def test_timecode_is_shown_in_table_and_added_to_json(tmp_path, capsys, arguments, expected):
    path = write_file(tmp_path / "a.en.srt", "1\n00:10:03,000 --> 00:10:03,400\nHi.\n")
    assert run_command(["check", path, *arguments.split()]) == 1
    assert f"1  {expected}   0.4 s" in capsys.readouterr().out
    run_command(["check", path, "--json", *arguments.split()])
    [violation] = json.loads(capsys.readouterr().out)[0]["violations"]
    assert (violation["time"], violation["timecode"]) == (603, expected)


def test_timecode_needs_valid_frame_rate(tmp_path, capsys):
    path = write_file(tmp_path / "a.srt", VALID_SRT)
    assert run_command(["check", path, "--timecode"]) == 1
    assert "a.srt: timecode needs a frame rate; pass --fps" in capsys.readouterr().err
    assert run_command(["check", path, "--fps", "0"]) == 2
    assert "--fps 0: expected a frame rate" in capsys.readouterr().err


def test_comments_are_listed_as_text_and_do_not_fail_check(tmp_path, capsys):
    comment = "[bold]Name?\n\x1b[2JAsk"
    cues = Cue(0, 2000, "Hello."), Cue(3000, 5000, "Emo.", comment=comment)
    path = tmp_path / "a.en.subtool"
    write_project(path, Project(Document("en", frame_rate=(25, 1), cues=cues)))
    assert run_command(["check", str(path), "--timecode"]) == 0
    output = capsys.readouterr().out
    assert "2  00:00:03:00   [bold]Name? \ufffd[2JAsk\n" in output
    assert output.endswith("no rule violations; 1 comment\n")
    assert run_command(["check", str(path), "--json"]) == 0
    [report] = json.loads(capsys.readouterr().out)
    assert report["comments"] == [{"cue": 2, "time": 3, "comment": comment}]
