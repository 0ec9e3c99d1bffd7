"""Autosaved edits that are not in a project, stored in the user's state directory."""

import hashlib
import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from subtool.document import Document
from subtool.errors import SubtoolError
from subtool.files import write_atomically
from subtool.formats.dialects import DIALECTS
from subtool.formats.markup import restore_italic_ranges
from subtool.project.migrations import migrate_document_1
from subtool.project.paths import get_state_path
from subtool.signs import infer_signs

DRAFT_VERSION = 3
_BASE_PATTERN = re.compile(rb'\{"base":"(\w+)"')


class Draft(Struct, frozen=True):
    base: str  # SHA-256 of the file version that the edits are based on; always the first key
    unsaved: bool  # the edits have not been written to the subtitle files
    document: Document | None = None
    cursor: int | None = None  # a cue index
    path: bytes = b""  # of the reviewed file, resolved; unknown in version 1
    version: int = DRAFT_VERSION


def get_draft_path(path: Path) -> Path:
    return get_state_path("review") / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]


def write_draft(path: Path, draft: Draft) -> None:
    draft = replace(draft, path=os.fsencode(path.resolve()))
    write_atomically(get_draft_path(path), msgspec.json.encode(draft))


def delete_draft(draft_path: Path) -> None:
    for file in (draft_path, draft_path.with_suffix(".cursor")):
        with suppress(OSError):
            file.unlink()


def find_draft(path: Path, digest: str) -> tuple[Path, Draft | None]:
    """Return (draft file, draft or None) for the reviewed file `path`, whose SHA-256 is `digest`.

    If `path` has no draft, use one whose `base` is `digest` and whose reviewed file has moved.
    """
    own_path = get_draft_path(path)
    if (draft := _read_draft(own_path)) or not own_path.parent.is_dir():
        return own_path, draft
    for draft_path in _index_drafts(own_path.parent, own_path.parent.stat().st_mtime_ns).get(
        digest, ()
    ):
        with suppress(SubtoolError):
            draft = _read_draft(draft_path)
            if draft and not (draft.path and Path(os.fsdecode(draft.path)).exists()):
                return draft_path, draft
    return own_path, None


def has_unsaved_draft(path: Path) -> bool:
    draft = _read_draft(get_draft_path(path))
    return bool(draft and draft.unsaved)


def _read_draft(draft_path: Path) -> Draft | None:
    """Return the migrated draft, or None if absent. Raise if it is invalid, to keep its edits."""
    cursor_path = draft_path.with_suffix(".cursor")  # version 1 stored the cursor apart
    if not (draft_path.is_file() or cursor_path.is_file()):
        return None
    try:
        data: dict[str, Any] = {"base": "", "unsaved": False}
        data |= msgspec.json.decode(draft_path.read_bytes()) if draft_path.is_file() else {}
        if (version := data.get("version", 1)) > DRAFT_VERSION:
            raise ValueError(f"version {version} needs a newer subtool")
        if version == 1:
            data["document"] = data.get("document") and migrate_document_1(data["document"])
            with suppress(OSError, ValueError):
                data["cursor"] = int(cursor_path.read_text())
        draft = msgspec.convert(data, Draft)
        return _restore_italics(draft) if version < 3 else draft
    except (OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise SubtoolError(
            f"{draft_path}: cannot read this draft of your edits ({error}); move it away to go on"
        ) from error


def _restore_italics(draft: Draft) -> Draft:
    """Migrate a version 1 or 2 `draft`, whose cues have partial italics only in their markup."""
    document = draft.document
    if not (document and document.origin and (dialect := DIALECTS.get(document.origin.format))):
        return draft
    cues = tuple(restore_italic_ranges(cue, dialect) for cue in document.cues)
    return replace(draft, document=replace(document, cues=tuple(infer_signs(cues))))


@lru_cache(maxsize=1)
def _index_drafts(directory: Path, mtime_ns: int) -> dict[str, list[Path]]:
    """Map each `Draft.base` to its draft files in `directory`. `mtime_ns` is only a cache key."""
    index: dict[str, list[Path]] = {}
    for path in directory.glob("[0-9a-f]" * 32):
        with suppress(OSError), path.open("rb") as file:
            if match := _BASE_PATTERN.match(file.read(128)):
                index.setdefault(match[1].decode(), []).append(path)
    return index
