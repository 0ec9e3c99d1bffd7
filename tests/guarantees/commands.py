"""Run subtool's commands as a user does, and read their results."""

import io
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from subtool.captions.edits.text import set_text
from subtool.cli.app import run_command
from subtool.formats.subtitles import read_subtitles
from subtool.pipeline.settings import JobOptions
from subtool.project.paths import get_state_path
from subtool.review.opening import open_for_review


class CommandResult(NamedTuple):
    exit_code: int
    output: str  # stdout and stderr


def run_subtool(command_line):
    """Run `command_line` in the working directory, and assert that it does not crash."""
    stream = io.StringIO()
    with redirect_stdout(stream), redirect_stderr(stream):
        exit_code = run_command(shlex.split(command_line))
    output = stream.getvalue()
    assert "unexpected" not in output and "Traceback" not in output, output
    return CommandResult(exit_code, output)


def assert_success(command_line):
    """Assert that `command_line` exits with 0, and return its output."""
    exit_code, output = run_subtool(command_line)
    assert exit_code == 0, output
    return output


def assert_refusal(command_line, expected_message):
    """Assert that `command_line` fails with `expected_message` and changes no file."""
    files_before = read_directory_tree(Path())
    exit_code, output = run_subtool(command_line)
    assert exit_code != 0 and expected_message in output, output
    assert read_directory_tree(Path()) == files_before


def read_directory_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_backups():
    return b"\n".join(read_directory_tree(get_state_path("backups")).values()).decode()


def read_cues(path):
    return read_subtitles(Path(path)).cues


def read_words(path):
    return [word for cue in read_cues(path) for word in cue.text.split()]


def open_review(path):
    return open_for_review(Path(path), JobOptions())


def replace_text(document, old_text, new_text):
    """Return `document` with `old_text` replaced in the only cue that contains it."""
    [index] = [index for index, cue in enumerate(document.cues) if old_text in cue.text]
    return set_text(document, index, document.cues[index].text.replace(old_text, new_text))


def save_edit(path, edit, *arguments):
    """Open `path` for review, apply `edit(document, *arguments)` and save."""
    review = open_review(path)
    return review.save_document(edit(review.document, *arguments), 0)
