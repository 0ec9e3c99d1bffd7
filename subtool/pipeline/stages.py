"""Run a job's stale stages for each track: transcribe, lay out and write."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from subtool.captions.checks import check_document
from subtool.captions.confidence import summarize_confidence
from subtool.captions.edits.review_items import count_open_flags
from subtool.document import Document
from subtool.errors import ConflictError, SubtoolError
from subtool.media.probe import AudioStream, MediaInfo, probe_media, select_audio_stream
from subtool.media.shots import ShotDetector
from subtool.pipeline import conflicts, planner
from subtool.pipeline.edit_merging import merge_into_project
from subtool.pipeline.events import (
    EventCallback,
    Outcome,
    Progress,
    Queued,
    Subtitles,
    to_file_error,
)
from subtool.pipeline.output_writer import add_untracked_outputs, update_project
from subtool.pipeline.planner import JobPlan, ProbedMedia, TrackPlan
from subtool.pipeline.runner import FileTask, Runner
from subtool.pipeline.track_inputs import Transcript, load_transcript, select_track_model
from subtool.preset.schema import Track
from subtool.project.cache_keys import compute_digest, is_same_media, read_stamp
from subtool.project.locks import hold_lock, lock_for_writing
from subtool.project.overwrite_policy import is_recorded_in
from subtool.project.paths import find_output_paths, to_relative_path
from subtool.project.schema import OutputRecord, Project, StoredProject
from subtool.project.storage import read_project


def run_jobs(runner: Runner, jobs: Sequence[JobPlan], report: EventCallback) -> list[Outcome]:
    """Return an outcome for each job, in order. A failure in one does not stop the others."""
    report(Queued({job.media: job.duration_ms for job in jobs}))
    return runner.run_tasks([_JobRun(job, report).process_tracks() for job in jobs], report)


class _JobRun:
    """The state of one job as it passes through its tracks."""

    def __init__(self, job: JobPlan, report: EventCallback) -> None:
        self._job, self._report, self._probed = job, report, job.probed
        self._original: StoredProject | None = None
        self._shot_changes: tuple[int, ...] | None = None
        self._subtitles: list[Subtitles] = []
        self._warnings: list[str] = []
        self._duration_ms = 0

    def process_tracks(self) -> FileTask[Outcome]:
        job, error = self._job, None
        try:
            for track in job.required_tracks:
                if not planner.is_redundant_track(track, self._original and self._original.header):
                    yield from self._process_track(track)
        except Exception as exception:
            error = to_file_error(job.media, exception)
        warnings = tuple(dict.fromkeys(self._warnings))
        outcome = Outcome(job.media, tuple(self._subtitles), self._duration_ms, warnings, error)
        self._report(outcome)
        return outcome

    def _plan_track(self, track: Track) -> tuple[TrackPlan, ProbedMedia, list[StoredProject]]:
        """Plan `track` from the current media and projects, which may have changed while queued."""
        job, stamp = self._job, read_stamp(self._job.media)
        if not self._probed or self._probed.stamp != stamp:
            self._probed = ProbedMedia(stamp, probe_media(job.media))
        projects = planner.find_projects(job.media, job.output_directory, job.force_overwrite)
        return planner.plan_track(job, track, projects, stamp), self._probed, projects

    def _process_track(self, track: Track) -> FileTask[None]:
        job, original = self._job, None
        if track == "forced" and self._original:
            original = read_project(self._original.path).document
        if model := select_track_model(job, self._plan_track(track)[0], original):
            yield model
        lock_name = f".subtool-{compute_digest(job.media.stem.casefold())}.lock"
        busy_message = f"{job.media}: another run of subtool is working on it"
        with hold_lock(job.output_directory / lock_name, busy_message), ExitStack() as stack:
            plan, probed, projects = self._plan_track(track)
            preset, stream = plan.settings.preset, self._select_stream(plan, probed.info)
            transcript = detector = None
            if plan.stale_stage == "transcribe":
                conflicts.check_conflicts(job, plan, projects)
                if preset.layout.shot_changes and self._shot_changes is None and not plan.spans:
                    detector = stack.enter_context(ShotDetector(probed.info))
                on_progress = partial(self._report_progress, track)
                transcript = yield from load_transcript(
                    job, plan, probed, stream, original, on_progress
                )
                self._warnings += transcript.warnings
                document, key = transcript.document, transcript.key
                base = Project(document, transcript_key=key, languages=_list_languages(document))
            else:
                assert plan.stored
                document = (base := read_project(plan.stored.path)).document
            if document.shot_changes is not None:
                self._shot_changes = document.shot_changes
            if preset.layout.shot_changes and self._shot_changes is None and document.words:
                self._detect_shot_changes(
                    detector or stack.enter_context(ShotDetector(probed.info))
                )
            if base.transcript_key and job.resolver.glossary is not None and not job.script:
                key = replace(base.transcript_key, glossary=job.resolver.glossary)
                base = replace(base, transcript_key=replace(key, glossary_digest=""))
            path = conflicts.select_project_path(job, plan, base)
            base = replace(
                base,
                document=replace(document, shot_changes=self._shot_changes),
                media=to_relative_path(job.media, path.resolve().parent),
                audio_track=stream.number,
                media_size=probed.stamp.size,
                media_mtime=probed.stamp.mtime,
            )
            project, files = self._write_track(path, plan, base, transcript)
            if transcript:
                self._delete_obsolete_projects(path, plan, projects)
        self._duration_ms = project.document.duration
        if track == "original":
            self._original = StoredProject(path, replace(project, document=Document()))
        if planner.is_written_track(job, track, project):
            self._subtitles.append(
                _summarize_track(track, path, project, files, str(stream), not transcript)
            )

    def _select_stream(self, plan: TrackPlan, media: MediaInfo) -> AudioStream:
        """Return the audio stream of `plan.track`. A forced track uses that of the original."""
        source = self._original if plan.track == "forced" else None
        if plan.stored and plan.is_reused:
            source = plan.stored
        if source and source.header.audio_track:
            return select_audio_stream(media, source.header.audio_track)
        return planner.select_job_stream(self._job, media, plan.settings)

    def _report_progress(self, track: Track, activity: str, fraction: float) -> None:
        tracks = self._job.required_tracks
        overall = (tracks.index(track) + fraction) / len(tracks)
        self._report(Progress(self._job.media, activity, fraction, overall))

    def _detect_shot_changes(self, detector: ShotDetector) -> None:
        self._report(Progress(self._job.media, "detecting shot changes", 0, 0))
        try:
            self._shot_changes = detector.wait_for_result()
        except SubtoolError as error:
            self._shot_changes = ()
            cause = str(error).removeprefix(f"{self._job.media}: ")
            self._warnings.append(f"{cause}; cues are not timed to shot changes")

    def _write_track(
        self, path: Path, plan: TrackPlan, base: Project, transcript: Transcript | None
    ) -> tuple[Project, list[Path]]:
        """Lay out and write the project at `path`, and return it with the files written."""
        job = self._job
        targets = planner.list_targets(job, path, planner.list_formats(job, plan, base))
        outputs = {target.path: OutputRecord(format=target.format) for target in targets}
        warnings: list[str] = []
        merge = partial(merge_into_project, job, plan, path, base, warnings)
        conflict = None
        try:
            project, result = update_project(path, merge, outputs, job.force_overwrite)
            warnings += result.warnings
        except ConflictError as error:
            if not transcript:
                raise
            warnings.clear()
            update_project(path, merge)  # raises again if the project itself is the conflict
            conflict = ConflictError(f"{error}. The transcript is stored, so a rerun is quick")
        self._warnings += warnings
        for journal_path in transcript.journal_paths if transcript else ():
            journal_path.unlink(missing_ok=True)
        if conflict:
            raise conflict
        if not job.is_mirror and (source_path := planner.get_source_project_path(job, path)):
            add_untracked_outputs(source_path, result.paths)
        return project, result.paths

    def _delete_obsolete_projects(
        self, path: Path, plan: TrackPlan, projects: Sequence[StoredProject]
    ) -> None:
        """Delete the track's projects other than `path` that have no speech or are for older media.

        Their sidecars are deleted too. If a project or its sidecar was edited, only warn.
        """
        assert self._probed
        for old_path, header in projects:
            is_same_track = header.track == plan.track and not header.is_from_script
            if old_path == path or old_path.parent != path.parent or not is_same_track:
                continue
            if header.media != to_relative_path(self._job.media, path.parent):
                continue
            if header.languages and is_same_media(header, self._job.media, self._probed.stamp):
                continue
            with lock_for_writing(old_path):
                old = read_project(old_path)
                suffixes = [name for name in old.outputs if "/" not in name and "\\" not in name]
                files = [file for name in suffixes for file in find_output_paths(old_path, name)]
                if old.document.has_edits or not all(is_recorded_in(file, old) for file in files):
                    self._warnings.append(
                        f"{old_path} is stale: it is for the media's previous version, "
                        "and is kept because it or its subtitles were edited"
                    )
                    continue
                for file in (*files, old_path):
                    file.unlink()


def _list_languages(document: Document) -> tuple[str, ...]:
    others = (word.language for word in document.words if word.language)
    return tuple(dict.fromkeys([document.spoken_language, *others])) if document.words else ()


def _summarize_track(
    track: Track, path: Path, project: Project, files: list[Path], audio_track: str, is_reused: bool
) -> Subtitles:
    document = project.document
    assert project.transcript_key
    violations = check_document(document, project.preset)
    confidence = summarize_confidence(document)
    return Subtitles(
        track=track,
        language=document.language,
        spoken_language=document.spoken_language,
        model=project.transcript_key.model,
        audio_track=audio_track,
        reused=is_reused,
        cues=len(document.cues),
        flags=dict(Counter(flag.kind for flag in document.flags)),
        broken_rules=len(violations),
        project=path,
        files=tuple(files),
        open_flags=count_open_flags(document, {violation.cue_index for violation in violations}),
        low_confidence_cues=confidence.low_confidence_count,
        expected_error_rate=confidence.error_rate,
        is_unreliable=confidence.is_unreliable,
    )
