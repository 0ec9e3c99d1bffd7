"""Builds the review application for a command-line path."""

from pathlib import Path

from subtool.pipeline.settings import JobOptions
from subtool.review.actions import COMMAND_GROUPS
from subtool.review.app import ReviewApp
from subtool.review.keymap import Keymap
from subtool.review.opening import open_for_review
from subtool.review.screens.editor import EditorScreen


def build_app(path: Path, files: list[Path], options: JobOptions) -> ReviewApp:
    """Return the review app for `files`, the subtitle and project files found for `path`.

    It starts in the file list if `path` is a directory or there are several files, else the editor.
    """
    keymap = Keymap(COMMAND_GROUPS)
    if len(files) == 1 and not path.is_dir():
        open_document = open_for_review(files[0], options)
        open_document.acquire_lock()
        return ReviewApp(EditorScreen(open_document, keymap))
    from subtool.review.screens.directory import DirectoryScreen

    directory = path if path.is_dir() else path.parent
    return ReviewApp(DirectoryScreen(directory, files, options, keymap))
