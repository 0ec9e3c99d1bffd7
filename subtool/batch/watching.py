"""Watch directories for new media files, and defer each file until it has stopped changing."""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import watchfiles

from subtool.pipeline.library import is_media_name
from subtool.pipeline.settings import SETTINGS_FILE_NAME
from subtool.project.cache_keys import FileStamp, read_stamp

MIN_STABLE_SECONDS = 5.0  # a file unchanged for this long counts as completely copied; guess
POLL_INTERVAL_MS = 500  # also the debounce interval for file system events; guess


class LibraryWatcher:
    """Watches `roots`. At each iteration of `watch_changes`, filter the media with `is_ready`."""

    def __init__(
        self, roots: Sequence[Path], min_stable_seconds: float = MIN_STABLE_SECONDS
    ) -> None:
        self._roots, self._min_stable_seconds = roots, min_stable_seconds
        # Each file's latest stamp, and the monotonic time at which that stamp was first observed.
        self._pending: dict[Path, tuple[FileStamp, float]] = {}
        self._processed: dict[Path, FileStamp] = {}
        self._is_initial_scan = True

    def watch_changes(self) -> Iterator[None]:
        """Yield at startup, then whenever the watched directories need a rescan. Never returns."""
        for changes in watchfiles.watch(
            *self._roots,
            watch_filter=None,
            debounce=POLL_INTERVAL_MS,
            rust_timeout=POLL_INTERVAL_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            changed_paths = {Path(path) for _, path in changes}
            if any(path.name == SETTINGS_FILE_NAME for path in changed_paths):
                self._processed.clear()
            elif not (
                self._is_initial_scan
                or self._has_untracked_media(changed_paths)
                or self._has_stable_pending_file()
            ):
                continue
            yield
            self._is_initial_scan = False

    def is_ready(self, media: Path) -> bool:
        """Return whether `media` has stopped changing and is unprocessed; if so, mark it processed.

        This is True once per version of a file, so a file that fails is not retried in a loop.
        """
        try:
            stamp, stat = read_stamp(media), media.stat()
        except OSError:
            return False
        if self._processed.get(media) == stamp:
            return False
        # A copy can inherit its source's mtime, but not its ctime.
        age_seconds = time.time() - max(stat.st_mtime, stat.st_ctime)
        is_preexisting = self._is_initial_scan and age_seconds > self._min_stable_seconds
        if not is_preexisting and not self._is_file_stable(media, stamp):
            return False
        self._pending.pop(media, None)
        self._processed[media] = stamp
        return True

    def _is_file_stable(self, media: Path, stamp: FileStamp) -> bool:
        """Record `stamp` (size, mtime); return whether it is unchanged for `min_stable_seconds`."""
        if media not in self._pending or self._pending[media][0] != stamp:
            self._pending[media] = (stamp, time.monotonic())
        return time.monotonic() - self._pending[media][1] >= self._min_stable_seconds

    def _has_untracked_media(self, changed_paths: set[Path]) -> bool:
        """Return whether `changed_paths` has a directory, or a media file not yet being polled.

        A directory counts because moving one into a root raises no events for its files.
        """
        pending_paths = {os.path.realpath(media) for media in self._pending}
        return any(
            os.path.realpath(path) not in pending_paths
            if is_media_name(path.name)
            else path.is_dir()
            for path in changed_paths
        )

    def _has_stable_pending_file(self) -> bool:
        """Return whether any polled file has stopped changing. Stop polling deleted files."""
        has_stable_file = False
        for media in list(self._pending):
            try:
                has_stable_file |= self._is_file_stable(media, read_stamp(media))
            except OSError:
                del self._pending[media]
        return has_stable_file
