"""Scan a library for media files, with each directory's settings files and output directory."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from subtool.errors import SubtoolError, UsageError
from subtool.files import is_existing_path
from subtool.pipeline.library import DirectoryListing, walk_directories
from subtool.pipeline.settings import SETTINGS_FILE_NAME, find_settings_files

OUTPUT_VIDEO_STEM_SUFFIXES = (".subtitled", ".burned")  # appended by `mux` and `burn`


@dataclass(frozen=True)
class MediaDirectory:
    """A scanned directory and the media files selected in it."""

    listing: DirectoryListing
    media_names: list[str]
    settings_files: tuple[Path, ...]  # the subtool.toml files that apply, outermost first
    output_directory: Path


@dataclass(frozen=True)
class Library:
    """The input directories of a batch, with its --include and --exclude globs."""

    roots: Sequence[Path]
    include_globs: Sequence[str] = ()
    exclude_globs: Sequence[str] = ()
    output_root: Path | None = None  # if set, outputs mirror the tree here; `roots` are only read

    def __post_init__(self) -> None:
        for root in self.roots:
            if not is_existing_path(root):
                raise SubtoolError(f"{root}: no such directory")
            if not root.is_dir():
                raise UsageError(f"{root}: not a directory; use 'subtool make' for files")
        if self.output_root and self.output_root.is_file():
            raise UsageError(f"{self.output_root}: is a file; --output must be a directory")

    def scan_directories(self) -> Iterator[MediaDirectory]:
        """Yield each directory that passes the include/exclude globs and has media or an error."""
        visited = set[str]()
        for root in self.roots:
            settings_files: dict[Path, tuple[Path, ...]] = {}
            for listing in walk_directories(root, visited):
                path = listing.path
                local = (path / SETTINGS_FILE_NAME,) if SETTINGS_FILE_NAME in listing.files else ()
                settings_paths = settings_files[path] = (
                    settings_files[path.parent] + local
                    if settings_files
                    else find_settings_files(path)
                )
                names = _list_source_media(listing)
                if self.include_globs or self.exclude_globs:
                    names = [name for name in names if self._is_media_included(root, path / name)]
                if names or (listing.error and not _has_glob_match(self.exclude_globs, root, path)):
                    output_directory = self._get_output_directory(root, path)
                    yield MediaDirectory(listing, names, settings_paths, output_directory)

    def _is_media_included(self, root: Path, media: Path) -> bool:
        is_included = not self.include_globs or _has_glob_match(self.include_globs, root, media)
        return is_included and not _has_glob_match(self.exclude_globs, root, media)

    def _get_output_directory(self, root: Path, directory: Path) -> Path:
        """Return `directory`, or its counterpart under `output_root` if that is set.

        With several roots, each maps to a subdirectory of `output_root` that has its name.
        """
        if not self.output_root:
            return directory
        root_name = Path(os.path.realpath(root)).name if len(self.roots) > 1 else ""
        return self.output_root / root_name / directory.relative_to(root)


def _list_source_media(listing: DirectoryListing) -> list[str]:
    """Return the media file names in `listing`, except muxed or burned copies of another one."""
    stems = {name: name.rpartition(".")[0] for name in listing.media_names}
    output_stems = {
        stem + suffix for stem in stems.values() for suffix in OUTPUT_VIDEO_STEM_SUFFIXES
    }
    return [name for name, stem in stems.items() if stem not in output_stems]


def _has_glob_match(globs: Sequence[str], root: Path, path: Path) -> bool:
    """Return whether a glob matches any consecutive components of `path` below `root`.

    Matching is case-insensitive, and ignores a leading `root` or `**/` in the glob.
    """
    parts = path.parts[len(root.parts) :]
    subpaths = ["/".join(parts[i:j]).lower() for j in range(len(parts) + 1) for i in range(j)]
    patterns = [Path(glob).as_posix().lower() for glob in globs]
    root_prefix = f"{root.as_posix().lower()}/"
    return any(
        fnmatchcase(subpath, pattern.removeprefix(root_prefix).removeprefix("**/"))
        for pattern in patterns
        for subpath in subpaths
    )
