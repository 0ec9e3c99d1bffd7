"""Locate projects, their media and outputs, and the user's state and cache directories."""

import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from subtool.project.schema import Project
from subtool.sidecar_names import match_sidecar_name

PROJECT_SUFFIX = ".subtool"


def get_state_path(name: str) -> Path:
    return platformdirs.user_state_path("subtool") / name


def get_cache_path(name: str) -> Path:
    return platformdirs.user_cache_path("subtool") / name


def group_project_names(names: Iterable[str], media_stems: Iterable[str]) -> dict[str, list[str]]:
    """Return the project files among `names`, by the stem of the media that each belongs to."""
    stems, groups = set(media_stems), dict[str, list[str]]()
    casefolded_stems = {stem.casefold() for stem in stems}
    for name in names:
        if name.endswith(PROJECT_SUFFIX):
            sidecar = match_sidecar_name(name.removesuffix(PROJECT_SUFFIX), casefolded_stems)
            suffix_length = len(name.casefold()) - len(sidecar.stem)
            if sidecar.is_recognized and (stem := name[:-suffix_length]) in stems:
                groups.setdefault(stem, []).append(name)
    return groups


def to_relative_path(path: Path, directory: Path) -> str:
    """Return `path` relative to `directory`, as text that JSON can hold."""
    path = path.parent.resolve() / path.name
    try:
        text = Path(os.path.relpath(path, directory.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        text = path.as_posix()
    return text.encode(errors="replace").decode()


def resolve_stored_path(project_path: Path, stored: str) -> Path:
    """Return the path that a project stores as `stored`. A UNC path yields only its last part.

    Projects are untrusted, and Windows logs in to the host of any UNC path that is examined.
    """
    is_unc = stored.replace("\\", "/").startswith("//")
    directory = (project_path.resolve() if project_path.is_symlink() else project_path).parent
    return directory / (Path(stored).name if is_unc else stored)


def find_project_media(project_path: Path, project: Project) -> Path | None:
    """Return the project's media file, at its stored path or else beside the project."""
    stored = resolve_stored_path(project_path, project.media)
    return next(filter(os.path.isfile, (stored, project_path.parent / stored.name)), None)


def to_output_name(project_path: Path, output_path: Path) -> str:
    """Return the `Project.outputs` key: a sidecar's extension, or else a relative path (./name)."""
    name = to_relative_path(output_path, project_path.resolve().parent)
    is_sidecar = output_path.with_suffix(PROJECT_SUFFIX).resolve() == project_path.resolve()
    return output_path.suffix if is_sidecar else f"./{name}"  # an extension survives a rename


def find_output_paths(project_path: Path, name: str) -> list[Path]:
    """Return the existing files that the `Project.outputs` key `name` refers to."""
    if "/" in name or "\\" in name:
        paths = [Path(os.path.normpath(resolve_stored_path(project_path, name.removeprefix("./"))))]
    else:  # a sidecar may be beside a symlinked project or beside its target
        paths = [
            path.parent / (path.stem + name) for path in (project_path.resolve(), project_path)
        ]
    return list({os.path.realpath(path): path for path in paths if os.path.isfile(path)}.values())  # noqa: PTH113
