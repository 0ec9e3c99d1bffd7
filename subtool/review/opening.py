"""Open a project or a subtitle file for review."""

from pathlib import Path

from subtool.pipeline.settings import JobOptions
from subtool.project.paths import PROJECT_SUFFIX
from subtool.review.open_document import OpenDocument
from subtool.review.open_project import OpenProject
from subtool.review.open_subtitle_file import OpenSubtitleFile


def open_for_review(path: Path, options: JobOptions) -> OpenDocument:
    is_project = path.suffix.lower() == PROJECT_SUFFIX
    return OpenProject(path, options) if is_project else OpenSubtitleFile(path, options)
