"""List the media files below a directory."""

import os
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

MEDIA_EXTENSIONS = frozenset(
    """3g2 3gp asf avi divx dv f4v flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogm ogv rm rmvb ts
    vob webm wmv wtv aac ac3 aif aiff alac amr ape au caf dts eac3 flac m4a m4b mka mp2 mp3 oga
    ogg opus spx wav wma wv""".split()  # noqa: SIM905
)
# Where storage systems keep thumbnails and deleted files, in lower case.
SYSTEM_DIRECTORIES = frozenset(
    ["@eadir", "#recycle", "#snapshot", "$recycle.bin", "lost+found", "system volume information"]
)


@dataclass(frozen=True)
class DirectoryListing:
    """The sorted names in a directory, without the hidden ones."""

    path: Path
    files: tuple[str, ...] = ()
    directories: tuple[str, ...] = ()
    symlinks: Container[str] = ()  # the directories that are symlinks or Windows junctions
    error: str = ""  # why it could not be listed

    @cached_property
    def media_names(self) -> list[str]:
        return [name for name in self.files if is_media_name(name)]


def is_media_name(name: str) -> bool:
    stem, _, extension = name.rpartition(".")
    return bool(stem) and extension.lower() in MEDIA_EXTENSIONS


def list_directory(path: Path, prefix: str = "") -> DirectoryListing:
    """Return the entries of `path` whose names start with `prefix`."""
    try:
        with os.scandir(path) as scan:
            entries = [entry for entry in scan if entry.name.startswith(prefix)]
    except OSError as error:
        return DirectoryListing(path, error=error.strerror or str(error))
    files, directories, symlinks = list[str](), list[str](), set[str]()
    for entry in entries:
        if entry.name.startswith(".") and not prefix:
            continue
        try:
            if entry.is_file():
                files.append(entry.name)
            elif entry.is_dir():
                directories.append(entry.name)
                if entry.is_symlink() or entry.is_junction():
                    symlinks.add(entry.name)
        except OSError:  # a symlink loop
            continue
    return DirectoryListing(path, tuple(sorted(files)), tuple(sorted(directories)), symlinks)


def walk_directories(root: Path, visited: set[str] | None = None) -> Iterator[DirectoryListing]:
    """Yield a listing of `root` and each directory below it, once each. Follow symlinks last."""
    visited = set() if visited is None else visited
    ancestors = {str(parent) for parent in Path(os.path.realpath(root)).parents}
    stack, links = list[tuple[Path, str]](), [root]
    while stack or links:
        path, real_path = stack.pop() if stack else (links[0], os.path.realpath(links.pop(0)))
        if real_path in visited or real_path in ancestors:
            continue
        visited.add(real_path)
        yield (listing := list_directory(path))
        names = [name for name in listing.directories if name.lower() not in SYSTEM_DIRECTORIES]
        real_paths = {n: os.path.join(real_path, n) for n in names if n not in listing.symlinks}  # noqa: PTH118
        links += [path / name for name in names if name in listing.symlinks]
        stack += [(path / name, real_paths[name]) for name in reversed(real_paths)]
