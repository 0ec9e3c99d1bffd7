import os
import signal
import subprocess
import sys

import pytest

from subtool.cli.app import build_command, run_command

SUBTOOL_COMMAND = [sys.executable, "-c", "from subtool.cli.app import main; main()"]


def test_version_option_prints_version(capsys):
    assert run_command(["--version"]) == 0
    assert capsys.readouterr().out.startswith("subtool 0.")


@pytest.mark.parametrize("name", build_command().commands)
def test_help_of_every_command_has_example(name, capsys):
    assert run_command([name, "--help"]) == 0
    assert f"    subtool {name}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "usage"),
    [("mux", "MEDIA SUBS..."), ("presets", "[NAME|FILE]"), ("models download", "NAME...")],
)
def test_usage_line_shows_metavars_without_type_annotations(command, usage, capsys):
    run_command([*command.split(), "--help"])
    help_text = capsys.readouterr().out
    assert (
        help_text.startswith(f"Usage: subtool {command} [OPTIONS] {usage}\n")
        and "<" not in help_text
    )


@pytest.mark.parametrize("arguments", ["mkae", "make", "make a --bogus", "export a \x1b[2J"])
def test_usage_error_is_one_printable_line(arguments, capsys):
    assert run_command(arguments.split()) == 2
    error = capsys.readouterr().err
    assert error.startswith("error: ") and error.endswith("--help')\n") and error[:-1].isprintable()


def test_error_message_is_one_line_without_control_characters(capsys):
    assert run_command(["export", "[red]\x1b[2J\n.srt"]) == 1
    error = capsys.readouterr().err
    assert error.startswith("error: [red]\ufffd[2J .srt: cannot read") and error.count("\n") == 1


@pytest.mark.parametrize("arguments", ["--debug export none.srt", "export none.srt --debug"])
def test_debug_option_prints_traceback(arguments, capsys):
    assert run_command(arguments.split()) == 1
    assert "Traceback" in capsys.readouterr().err


def test_bash_completion_completes_command_name():
    completion_variables = {
        "_SUBTOOL_COMPLETE": "complete_bash",
        "COMP_WORDS": "subtool exp",
        "COMP_CWORD": "1",
    }
    assert subprocess.check_output(
        SUBTOOL_COMMAND, env=os.environ | completion_variables, text=True
    ).split() == ["export"]


@pytest.mark.skipif(os.name == "nt", reason="needs named pipes and signals")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_terminates_command_without_traceback(tmp_path, signal_number):
    os.mkfifo(tmp_path / "a.srt")
    process = subprocess.Popen(
        [*SUBTOOL_COMMAND, "export", tmp_path / "a.srt"],
        stderr=subprocess.PIPE,
        # A background job inherits SIG_IGN for SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with (tmp_path / "a.srt").open("w"):  # blocks until the command opens the FIFO
        process.send_signal(signal_number)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + signal_number
