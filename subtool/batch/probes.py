"""Probe media files in parallel and cache the results, so that a rerun starts no ffprobe."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec

from subtool.errors import SubtoolError
from subtool.files import write_atomically
from subtool.media.probe import probe_media
from subtool.pipeline.events import EventCallback, Waiting, to_file_error
from subtool.pipeline.planner import ProbedMedia
from subtool.project.cache_keys import compute_digest, read_stamp
from subtool.project.paths import get_cache_path

# Two per core, because ffprobe spends about half of its time blocked on I/O; guess.
MAX_CONCURRENT_PROBES = min(16, 2 * (os.cpu_count() or 1))


class ProbeCache:
    """Probe results for the library at `roots`, stored as one file in the user's cache directory.

    Errors in reading or writing that file are ignored: the media is then probed again.
    """

    def __init__(self, roots: Iterable[Path]) -> None:
        library_digest = compute_digest(*sorted(map(os.path.abspath, roots)))
        self._path = get_cache_path("libraries") / f"{library_digest}.json"
        self._entries: dict[str, ProbedMedia] = {}
        with suppress(OSError, ValueError):
            self._entries = msgspec.json.decode(
                self._path.read_bytes(),
                type=dict[str, ProbedMedia],
                dec_hook=lambda _, text: Path(text),
            )

    def probe_files(
        self, paths: Sequence[Path], report: EventCallback
    ) -> list[ProbedMedia | SubtoolError]:
        """Return the probe result or error for each of `paths`, in order."""
        results = [self._get_cached_result(path) for path in paths]
        miss_indices = [index for index, result in enumerate(results) if result is None]
        pool = ThreadPoolExecutor(MAX_CONCURRENT_PROBES)
        try:
            new_results = pool.map(self._probe_file, (paths[index] for index in miss_indices))
            for completed_count, result in enumerate(new_results, 1):
                results[miss_indices[completed_count - 1]] = result
                report(Waiting("Probing media files", completed_count / len(miss_indices)))
        finally:
            pool.shutdown(cancel_futures=True)
            if miss_indices:
                with suppress(SubtoolError):
                    data = msgspec.json.encode(self._entries, enc_hook=lambda path: "")
                    write_atomically(self._path, data)
        return [result for result in results if result is not None]

    def _get_cached_result(self, path: Path) -> ProbedMedia | SubtoolError | None:
        """Return the cached ffprobe result for `path`, or None if absent or the file changed."""
        with suppress(OSError):
            entry = self._entries.get(_compute_cache_key(path))
            if entry and entry.stamp == read_stamp(path):
                return entry.with_path(path)
        return None

    def _probe_file(self, path: Path) -> ProbedMedia | SubtoolError:
        try:
            probed = ProbedMedia(read_stamp(path), probe_media(path))
        except Exception as error:
            return to_file_error(path, error)
        self._entries[_compute_cache_key(path)] = probed
        return probed


def _compute_cache_key(path: Path) -> str:
    return compute_digest(str(path.absolute()))
