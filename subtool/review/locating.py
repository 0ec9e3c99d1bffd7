"""Find the files to review for a path, and the media file of a subtitle file."""

from collections.abc import Iterator
from pathlib import Path

from subtool.commands.sources import find_owning_project
from subtool.formats.subtitles import SUBTITLE_SUFFIXES
from subtool.pipeline.library import (
    DirectoryListing,
    is_media_name,
    list_directory,
    walk_directories,
)
from subtool.project.paths import PROJECT_SUFFIX
from subtool.review.drafts import has_unsaved_draft
from subtool.sidecar_names import match_sidecar_name


def find_media_file(subtitle_path: Path) -> Path | None:
    """Return the largest media file (likely video) matching `subtitle_path` in its directory."""
    media_by_stem = _group_media_by_stem(list_directory(subtitle_path.parent))
    matches = media_by_stem.get(match_sidecar_name(subtitle_path.stem, media_by_stem).stem, ())
    return max(matches, key=lambda path: path.stat().st_size, default=None)


def find_reviewable_files(path: Path) -> list[Path]:
    """Return the projects and subtitle files for a directory tree, media file or subtitle file."""
    if path.is_dir():
        return [
            file for listing in walk_directories(path) for file in _iter_reviewable_files(listing)
        ]
    if not is_media_name(path.name):
        return [_select_review_path(path)]
    listing, stem = list_directory(path.parent), path.stem.casefold()
    media_by_stem = _group_media_by_stem(listing)
    names = (n for n in listing.files if n.casefold().startswith(stem))
    names = (n for n in names if match_sidecar_name(Path(n).stem, media_by_stem).stem == stem)
    return list(_iter_reviewable_files(DirectoryListing(listing.path, tuple(names))))


def _group_media_by_stem(listing: DirectoryListing) -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    for name in listing.media_names:
        groups.setdefault(name.rpartition(".")[0].casefold(), []).append(listing.path / name)
    return groups


def _iter_reviewable_files(listing: DirectoryListing) -> Iterator[Path]:
    """Yield the projects and subtitle files in `listing`.

    Skip a subtitle file that a project wrote, unless the subtitle file has an unsaved draft.
    """
    for path in (listing.path / name for name in listing.files):
        suffix = path.suffix.lower()
        if suffix == ".sub" and f"{path.stem}.idx" in listing.files:
            continue  # VobSub (DVD) subtitles are bitmaps
        is_subtitle_file = suffix in SUBTITLE_SUFFIXES and _select_review_path(path) == path
        if is_subtitle_file or suffix == PROJECT_SUFFIX:
            yield path


def _select_review_path(path: Path) -> Path:
    """Return the project that wrote `path`, or `path` if none did or it has an unsaved draft."""
    project_path = find_owning_project(path)
    return project_path if project_path and not has_unsaved_draft(path) else path
