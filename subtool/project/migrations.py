"""Migrate the raw JSON of projects and review drafts from earlier format versions."""

from pathlib import PurePosixPath
from typing import Any

from subtool.files import MEGABYTE
from subtool.sidecar_names import parse_sidecar_name

type Json = dict[str, Any]

# Version 1 hashed all of a media file below this size, and 64 blocks of a larger one.
MIN_SAMPLED_BYTES = 64 * MEGABYTE
SAMPLED_PREFIX = "sampled:"


def migrate_project_1(project: Json) -> Json:
    """Return a version 1 project as version 2. Its transcript and outputs remain valid."""
    key, preset = project.pop("heard", None), project.get("preset", {})
    preset["glossary"] = ""
    project["choices"] = {"has_named_preset": True}
    project["content_key"] = "version 1"
    written_formats = None
    if key:
        written_formats = key.pop("delivered", None) or ()
        project["languages"] = key.pop("found", ())
        if not key.pop("usual_audio", True):
            project["choices"]["audio_track"] = project.get("audio_track")
        if project.get("media_size", 0) > MIN_SAMPLED_BYTES:
            key["fingerprint"] = SAMPLED_PREFIX + key["fingerprint"]
        project["transcript_key"] = _rename_keys(
            key, mixed="is_multilingual", glossary="glossary_digest"
        )
    project["outputs"] = {}
    for name, digests in project.pop("written", {}).items():
        path = PurePosixPath(name)
        format = path.suffix.removeprefix(".")
        is_current = written_formats is None or format in written_formats
        sidecar = parse_sidecar_name(path.stem)
        is_sidecar = sidecar.stem == PurePosixPath(project.get("media", "")).stem != path.stem
        output_name = path.suffix if is_sidecar else f"./{path.name}"
        earlier_digests = project["outputs"].get(output_name, {}).get("digests", ())
        project["outputs"][output_name] = {
            "digests": [*earlier_digests, *digests],
            "content_key": project["content_key"] if is_current else "",
            "format": format,
        }
    return project | {"document": migrate_document_1(project["document"])}


def migrate_document_1(document: Json) -> Json:
    """Return a version 1 `document` as version 2, locking the text and layout of edited cues."""
    for cue in document.get("cues", ()):
        cue["is_layout_locked"] = cue.get("edited", False)
        if words := cue.get("words"):
            cue["transcript_span"] = words[0]["start"], max(word["end"] for word in words)
    spans = {"deleted": "deleted_spans", "dismissed": "dismissed_spans"}
    return _rename_keys(document, picture="video_size", shots="shot_changes", **spans)


def _rename_keys(table: Json, **new_names: str) -> Json:
    return {new_names.get(name, name): value for name, value in table.items()}
