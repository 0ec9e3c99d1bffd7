"""Find the projects and outputs that a job must not replace, before any slow work."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from subtool.errors import ConflictError, UsageError
from subtool.languages import UNKNOWN_LANGUAGE
from subtool.pipeline.planner import JobPlan, TrackPlan, list_targets
from subtool.pipeline.settings import AUTO
from subtool.project.cache_keys import is_same_media, read_stamp
from subtool.project.overwrite_policy import OutputOwner, check_outputs
from subtool.project.paths import find_project_media
from subtool.project.schema import Project, StoredProject
from subtool.project.storage import read_project


def select_project_path(job: JobPlan, plan: TrackPlan, base: Project) -> Path:
    """Return the path at which to store `base`, keeping a user's rename like Film.eng.subtool."""
    path, stored = job.get_project_path(plan.track, base.document.language), plan.stored
    if path.exists() or not stored or stored.header.languages[:1] != base.languages[:1]:
        return path
    return path if find_project_conflict(job, *stored) else path.with_name(stored.path.name)


def check_conflicts(job: JobPlan, plan: TrackPlan, projects: Sequence[StoredProject]) -> None:
    """Raise the errors of the overwrite policy that can be known before transcription."""
    language = "en" if plan.track == "english" else plan.settings.preset.language
    path = job.get_project_path(plan.track, UNKNOWN_LANGUAGE if language == AUTO else language)
    formats = job.resolver.destination.formats or plan.settings.preset.output.formats
    paths = [target.path for target in list_targets(job, path, formats) if plan.track in job.tracks]
    check_outputs([*paths, path], OutputOwner(path), force=True)
    if job.script and any(p.exists() and p.samefile(job.script.path) for p in paths):
        raise UsageError(
            f"{job.script.path}: is the script, which is never changed; give -o another name"
        )
    if job.force_overwrite:
        return
    if language != AUTO:
        header = next((stored.header for stored in projects if stored.path == path), None)
        if conflict := header and find_project_conflict(job, path, header):
            raise conflict
        check_outputs(paths, OutputOwner(path, header), force=False)
    elif job.resolver.destination.file and not projects:
        check_outputs(paths, OutputOwner(job.media), force=False)


def find_project_conflict(job: JobPlan, path: Path, project: Project) -> ConflictError | None:
    """Return an error if `project` is for other media or has user text that `job` would lose."""
    owner = find_project_media(path, project)
    if (
        owner
        and not owner.samefile(job.media)
        and not is_same_media(project, job.media, read_stamp(job.media))
    ):
        cause = f"is the project of {owner.name}"
    elif project.is_from_script and not job.script:
        cause = "holds a user's text, from align or review"
    elif job.script and not project.is_from_script and read_project(path).document.has_edits:
        cause = "holds a review's edits"
    else:
        return None
    return ConflictError(
        f"{path}: {cause}; {'align' if job.script else 'make'} --force backs it up and replaces it"
    )


def find_name_collisions(output_directories: Mapping[Path, Path]) -> dict[Path, str]:
    """Return a message for each media file whose outputs would have the same names as another's."""
    groups = defaultdict[tuple[Path, str], list[Path]](list)
    for media, directory in output_directories.items():
        stem = media.stem if sys.platform == "linux" else media.stem.casefold()
        groups[directory, stem].append(media)
    return {
        media: f"{media}: its subtitles would have the same name as those of {other}"
        for group in groups.values()
        if len(group) > 1
        for media, other in zip(group, [*group[1:], group[0]], strict=True)
    }
