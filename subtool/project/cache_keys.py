"""A stage reruns only if its cache key differs from the stored one, or its result is missing."""

import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

import msgspec

from subtool.files import MEGABYTE
from subtool.project.migrations import MIN_SAMPLED_BYTES, SAMPLED_PREFIX
from subtool.project.paths import find_output_paths, get_cache_path
from subtool.project.schema import Project, StoredProject

DIGEST_LENGTH = 24  # hexadecimal digits


class FileStamp(NamedTuple):
    """A file's size and modification time. The file is assumed unchanged while they are."""

    size: int  # bytes
    mtime: int  # nanoseconds


def read_stamp(path: Path) -> FileStamp:
    status = path.stat()
    return FileStamp(status.st_size, status.st_mtime_ns)


def compute_digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:DIGEST_LENGTH]


def compute_fingerprint(
    media_path: Path, stride_bytes: int = MEGABYTE, is_cancelled: Callable[[], bool] = bool
) -> str:
    """Hash the first megabyte of every `stride_bytes` of `media_path` (by default, all of it)."""
    digest = hashlib.sha256()
    with media_path.open("rb") as file:
        while not is_cancelled() and (block := file.read(MEGABYTE)):
            digest.update(block)
            file.seek(stride_bytes - MEGABYTE, os.SEEK_CUR)
    return digest.hexdigest()[:DIGEST_LENGTH]


@contextmanager
def hash_in_background(media_path: Path) -> Iterator[Future[str]]:
    """Yield the future fingerprint of a file. Leaving the block cancels the computation."""
    cancellation = Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(compute_fingerprint, media_path, MEGABYTE, cancellation.is_set)
        finally:
            cancellation.set()


def is_same_media(project: Project, media_path: Path, stamp: FileStamp) -> bool:
    """Return whether `project` was made from this file, even if it was copied or touched since."""
    if stamp.size != project.media_size:
        return False
    if stamp.mtime == project.media_mtime or not project.transcript_key:
        return stamp.mtime == project.media_mtime
    expected = project.transcript_key.fingerprint
    is_sampled = expected.startswith(SAMPLED_PREFIX)
    stride_bytes = max(stamp.size * MEGABYTE // MIN_SAMPLED_BYTES * is_sampled, MEGABYTE)
    return verify_once(
        lambda: expected.endswith(compute_fingerprint(media_path, stride_bytes)),
        key=(str(media_path.absolute()), stamp, expected),
    )


def verify_once(predicate: Callable[[], bool], key: object) -> bool:
    """Return `predicate()`, caching a true result under `key` in the user's cache directory."""
    marker_path = get_cache_path("verified") / compute_digest(key)
    if marker_path.exists():
        return True
    if is_true := predicate():
        with suppress(OSError):
            marker_path.parent.mkdir(parents=True, exist_ok=True)
            marker_path.touch()
    return is_true


def compute_content_key(project: Project) -> str:
    """Return a digest of all that determines the bytes of the project's outputs."""
    document = project.document
    cues = [
        (cue.start, cue.end, cue.text, cue.italic, cue.top, cue.words)
        # Omitted at their defaults, so that the keys stored before these fields stay valid.
        + ((cue.italic_ranges, cue.is_sign) if cue.italic_ranges or cue.is_sign else ())
        for cue in document.cues
    ]
    content = cues, document.language, document.frame_rate, document.video_size
    encoded = msgspec.json.encode((content, project.preset.style))
    return hashlib.sha256(encoded).hexdigest()[:DIGEST_LENGTH]


def has_stale_outputs(stored: StoredProject) -> bool:
    """Return whether an existing, updatable output of `stored` has an outdated `content_key`."""
    return any(
        find_output_paths(stored.path, name)
        for name, record in stored.header.outputs.items()
        if record.format and record.content_key != stored.header.content_key
    )
