"""Decide what each file of a library needs, before any work and without a model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from subtool.batch.discovery import Library, MediaDirectory
from subtool.batch.existing import (
    ExistingSubtitles,
    SidecarIndex,
    find_matching_subtitles,
    list_embedded_subtitles,
)
from subtool.batch.probes import ProbeCache
from subtool.errors import SubtoolError
from subtool.languages import UNKNOWN_LANGUAGE
from subtool.pipeline import conflicts, planner
from subtool.pipeline.events import EventCallback, ignore_event, to_file_error
from subtool.pipeline.library import list_directory
from subtool.pipeline.planner import JobPlan, ProbedMedia
from subtool.pipeline.settings import JobOptions, SettingsResolver, parse_spoken_language
from subtool.project.cache_keys import read_stamp
from subtool.project.overwrite_policy import is_recorded_in
from subtool.project.paths import group_project_names
from subtool.sidecar_names import parse_sidecar_name

Action = Literal["listen", "lay out", "done", "skip", "fail"]


@dataclass(frozen=True)
class PlanItem:
    media: Path
    action: Action
    reason: str
    job: JobPlan | None = None  # for "listen" and "lay out"

    @property
    def duration_ms(self) -> int:
        return self.job.duration_ms if self.job else 0


def plan_library(
    library: Library,
    options: JobOptions,
    report: EventCallback = ignore_event,
    is_ready: Callable[[Path], bool] = lambda media: True,
) -> list[PlanItem]:
    """Return an item for each media file that `is_ready` accepts. Errors become "fail" items."""
    get_resolver = cache(lambda paths: SettingsResolver(replace(options, output=None), paths))
    get_resolver(())  # invalid options fail the whole run
    items, candidates, output_directories = list[PlanItem](), list[_Candidate](), {}
    for directory in library.scan_directories():
        listing, index = directory.listing, _DirectoryIndex(directory)
        if listing.error:
            items.append(
                PlanItem(listing.path, "fail", f"{listing.path}: cannot read: {listing.error}")
            )
        for media in (listing.path / name for name in directory.media_names):
            output_directories[media] = directory.output_directory
            if not is_ready(media):
                continue
            try:
                candidate = _Candidate(media, get_resolver(directory.settings_files), index)
                if item := candidate.plan_from_names():
                    items.append(item)
                else:
                    candidates.append(candidate)
            except Exception as error:
                items.append(PlanItem(media, "fail", str(to_file_error(media, error))))
    items += _plan_from_probes(
        candidates, library, conflicts.find_name_collisions(output_directories), report
    )
    return sorted(items, key=lambda item: item.media.parts)


def _plan_from_probes(
    candidates: list[_Candidate],
    library: Library,
    collisions: dict[Path, str],
    report: EventCallback,
) -> Iterator[PlanItem]:
    paths = [candidate.job.media for candidate in candidates]
    probes = ProbeCache(library.roots).probe_files(paths, report) if paths else []
    for path, candidate, probed in zip(paths, candidates, probes, strict=True):
        try:
            if isinstance(probed, SubtoolError):
                raise probed
            item = candidate.plan_from_probe(probed)
            if item.job and path in collisions:
                raise SubtoolError(f"{collisions[path]}; rename one, or omit one with --exclude")
            yield item
        except Exception as error:
            yield PlanItem(path, "fail", str(to_file_error(path, error)))


class _DirectoryIndex:
    """The projects and sidecars in a directory and its output directory, from one listing each."""

    def __init__(self, directory: MediaDirectory) -> None:
        self.output_directory = directory.output_directory
        self._media_names = directory.listing.media_names
        self.is_mirror = self.output_directory != directory.listing.path
        self._listings = [directory.listing]
        if self.is_mirror:
            self._listings.insert(0, list_directory(self.output_directory))
        self.project_paths: dict[str, list[Path]] = {}
        stems = [name.rpartition(".")[0] for name in self._media_names]
        for listing in self._listings:
            for stem, names in group_project_names(listing.files, stems).items():
                self.project_paths.setdefault(stem, []).extend(listing.path / n for n in names)

    @cached_property
    def sidecar_indexes(self) -> list[SidecarIndex]:
        return [SidecarIndex(listing, self._media_names) for listing in self._listings]


class _Candidate:
    """One media file. Most are planned from names alone, because probing is far slower."""

    def __init__(self, media: Path, resolver: SettingsResolver, index: _DirectoryIndex) -> None:
        self._index, self._stamp = index, read_stamp(media)
        self._projects = planner.read_headers(index.project_paths.get(media.stem, ()))
        self._matches: list[ExistingSubtitles] = []
        job = planner.build_plan(media, resolver, index.output_directory, self._projects)
        self._settings = resolver.resolve_settings(
            self._projects[0].header if self._projects else None
        )
        # A translation that was made earlier is kept up to date too.
        written_tracks = (header.track for _, header in self._projects if header.outputs)
        if "english" not in job.tracks and "english" in written_tracks:
            job = replace(job, tracks=(*job.tracks, "english"))
        self.job = replace(job, force_overwrite=False, is_mirror=index.is_mirror)
        self._requested_tracks = job.tracks

    def plan_from_names(self) -> PlanItem | None:
        """Return a "done" or "skip" item without probing the media, or None if it needs a probe."""
        if self.job.force_transcription:
            return None
        if self._projects and (item := self._plan_stages()).action == "done":
            return item
        return self._drop_existing_tracks(self._user_subtitles, self._get_spoken_language())

    def plan_from_probe(self, probed: ProbedMedia) -> PlanItem:
        self.job = replace(self.job, probed=probed)
        stream = planner.select_job_stream(self.job, probed.info, self._settings)
        if self.job.force_transcription:
            return PlanItem(self.job.media, "listen", "--force", self.job)
        stream_language = None if stream.language == UNKNOWN_LANGUAGE else stream.language
        existing = self._user_subtitles + list_embedded_subtitles(probed.info)
        language = self._get_spoken_language() or stream_language
        return self._drop_existing_tracks(existing, language) or self._plan_stages()

    @cached_property
    def _user_subtitles(self) -> list[ExistingSubtitles]:
        """The sidecars other than unmodified `make` outputs, and projects with a user's text."""
        generated = [header for _, header in self._projects if not header.is_from_script]
        subtitles = [
            sidecar
            for index in self._index.sidecar_indexes
            for sidecar in index.get_sidecars(self.job.media.name)
            if not any(
                sidecar.path and is_recorded_in(sidecar.path, header) for header in generated
            )
        ]
        for path, header in self._projects:
            if header.is_from_script:
                name = parse_sidecar_name(path.stem)
                subtitles.append(ExistingSubtitles(name.language, name.is_forced, path.name))
        return subtitles

    def _get_spoken_language(self) -> str | None:
        detected = (language for _, header in self._projects for language in header.languages[:1])
        return parse_spoken_language(self._settings.preset.language) or next(detected, None)

    def _drop_existing_tracks(
        self, existing: list[ExistingSubtitles], language: str | None
    ) -> PlanItem | None:
        """Drop the job's tracks that match `existing`. Return a "skip" item if no work remains."""
        matches = {
            t: find_matching_subtitles(t, self._requested_tracks, language, existing)
            for t in self.job.tracks
        }
        self._matches += filter(None, matches.values())
        self.job = replace(self.job, tracks=tuple(track for track in matches if not matches[track]))
        if not any(matches.values()) or self._plan_stages().job:
            return None
        labels = ", ".join(dict.fromkeys(match.label for match in self._matches))
        return PlanItem(self.job.media, "skip", f"has subtitles: {labels}")

    def _plan_stages(self) -> PlanItem:
        job, plans = self.job, list(planner.plan_tracks(self.job, self._projects, self._stamp))
        for plan in sorted(plans, key=lambda plan: plan.stale_stage != "transcribe"):
            if plan.stale_stage:
                action: Action = "listen" if plan.stale_stage == "transcribe" else "lay out"
                return PlanItem(job.media, action, plan.reason, job)
        has_speech = any(plan.stored and plan.stored.header.languages for plan in plans)
        return PlanItem(job.media, "done", "already subtitled" if has_speech else "no speech")
