"""The layout stage: combine a transcript with the user's edits, and lay out the cues."""

from pathlib import Path

from msgspec.structs import replace

from subtool.captions.sync.conform import remove_edits, transfer_edits
from subtool.document import Document
from subtool.pipeline import conflicts, planner
from subtool.pipeline.planner import JobPlan, TrackPlan
from subtool.preset import Preset
from subtool.printable import format_count, format_duration
from subtool.project.cache_keys import FileStamp, is_same_media
from subtool.project.overwrite_policy import back_up_file
from subtool.project.schema import LINEAGE_LENGTH, Project
from subtool.project.storage import read_project

MAX_LISTED_CUES = 5  # in a warning


def merge_into_project(
    job: JobPlan,
    plan: TrackPlan,
    path: Path,
    base: Project,
    warnings: list[str],
    current: Project | None,
) -> Project:
    """Return the project to store at `path`: the transcript of `base`, with every user edit.

    `current` is the project now at `path`, which review may have changed since `base` was read.
    """
    if current and (conflict := conflicts.find_project_conflict(job, path, current)):
        if not job.force_overwrite:
            raise conflict
        warnings.append(back_up_file(path))
        current = None
    preset, choices = plan.settings
    sources, source_edit_id = _list_edit_sources(job, path, current)
    is_same_layout = all(source.preset.layout == preset.layout for source in sources)
    is_same_transcript = len(sources) == 1 and sources[0].document.words == base.document.words
    is_current = is_same_transcript and plan.is_reused and is_same_layout
    if is_current and sources[0].document.shot_changes == base.document.shot_changes:
        document = sources[0].document
    else:
        document, stamp = remove_edits(base.document), FileStamp(base.media_size, base.media_mtime)
        for source in sources:
            is_same_audio = source.audio_track == base.audio_track and is_same_media(
                source, job.media, stamp
            )
            document = transfer_edits(source.document, document, is_same_audio)
        document = _lay_out_document(document, preset, is_same_layout, base.is_from_script)
    if message := describe_unmatched_cues(document, current.document if current else Document()):
        warnings += [message, back_up_file(path)] if current else [message]
    if len(sources) > 1 and all(source.document.has_edits for source in sources):
        warnings.append(f"{path} may be stale: its edited cues take precedence over the original's")
    history = current or Project(document)
    return replace(
        base,
        document=document,
        preset=preset,
        choices=choices,
        outputs=history.outputs,
        cursor=history.cursor,
        edit_id=history.edit_id if current in sources else source_edit_id or "",
        source_edit_id=source_edit_id,
    )


def describe_unmatched_cues(document: Document, previous: Document) -> str:
    """Return a warning listing the `unmatched_cues` in `document` but not `previous`, or ""."""
    cues = [cue for cue in document.unmatched_cues if cue not in previous.unmatched_cues]
    if not cues:
        return ""
    quotes = [f"{format_duration(cue.start)} “{cue.text}”" for cue in cues[:MAX_LISTED_CUES]]
    quotes += ["…"] * (len(cues) > len(quotes))
    return (
        f"{format_count(len(cues), 'edited cue')} lost the speech or met a conflicting edit, and "
        f"moved to the project's unmatched_cues: {', '.join(quotes)}"
    )


def _list_edit_sources(
    job: JobPlan, path: Path, current: Project | None
) -> tuple[list[Project], str | None]:
    """Return the projects to take edits from, and the `edit_id` of the one beside the media.

    They are that project, if its copy at `path` lacks its edits, then `current`. The last wins.
    """
    sources = [current] if current else []
    source_path = planner.get_source_project_path(job, path)
    source = source_path and read_project(source_path)
    if not source_path or not source or conflicts.find_project_conflict(job, source_path, source):
        return sources, source.edit_id if source else None
    if current and current.source_edit_id == source.edit_id:
        return sources, source.edit_id
    # The edits that a copy took from a since deleted source may exist nowhere else.
    if current and current.edit_id == current.source_edit_id:
        sources = [] if source.edit_id.startswith(current.edit_id[:LINEAGE_LENGTH]) else sources
    return [source, *sources], source.edit_id


def merge_review_edits(
    reviewed: Project, current: Project, other_edits: Document | None
) -> Document:
    """Apply `other_edits`, then the edits of `reviewed`, to the transcript of `current`."""
    document = remove_edits(current.document)
    if other_edits:
        document = transfer_edits(other_edits, document, is_same_audio=True)
    is_same_audio = reviewed.document.words == current.document.words
    document = transfer_edits(reviewed.document, document, is_same_audio)
    is_same_layout = reviewed.preset.layout == current.preset.layout
    return _lay_out_document(document, current.preset, is_same_layout, current.is_from_script)


def _lay_out_document(
    document: Document, preset: Preset, is_same_layout: bool, is_from_script: bool
) -> Document:
    """Lay out the cues, preserving manual layout and, if `is_same_layout`, every edited cue."""
    from subtool.captions.layout import lay_out_cues  # numpy would delay review's first screen

    return lay_out_cues(document, preset, "edited" if is_same_layout else "manual", is_from_script)
