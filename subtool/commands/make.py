"""`make` and `align`: subtitle the named files, raising what errors it can before slow work."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from subtool.commands import video
from subtool.commands.sources import open_source
from subtool.errors import SubtoolError, UsageError
from subtool.formats.subtitles import SUBTITLE_SUFFIXES
from subtool.languages import find_language
from subtool.media.probe import probe_media, select_audio_stream
from subtool.pipeline import conflicts, planner
from subtool.pipeline.events import (
    Event,
    EventCallback,
    Outcome,
    Progress,
    ignore_event,
    to_file_error,
)
from subtool.pipeline.library import is_media_name
from subtool.pipeline.planner import JobPlan, ProbedMedia, Script
from subtool.pipeline.runner import Runner
from subtool.pipeline.settings import JobOptions, SettingsResolver, find_settings_files
from subtool.pipeline.stages import run_jobs
from subtool.printable import format_duration, truncate_list
from subtool.project.cache_keys import compute_digest, read_stamp
from subtool.speech.script_parser import read_script


def make_files(
    paths: Sequence[Path],
    options: JobOptions,
    mux: bool = False,
    burn: bool = False,
    report: EventCallback = ignore_event,
) -> list[Outcome]:
    """Return an outcome for each file, in order. Invalid settings raise UsageError instead."""
    if options.translate:
        _reject_target_language(paths)
    paths, video_output = list(dict.fromkeys(paths)), None
    if (
        (mux or burn)
        and (output := options.output)
        and is_media_name(output.name)
        and not output.is_dir()
    ):
        if len(paths) * (mux + burn) > 1:
            raise UsageError(f"-o {output} is one file, but there are several videos to write")
        options, video_output = replace(options, output=output.parent), output
    get_resolver = cache(partial(SettingsResolver, options, input_count=len(paths)))
    resolvers = [get_resolver(find_settings_files(path.parent)) for path in paths]

    def prepare_job(path: Path, resolver: SettingsResolver) -> JobPlan | Outcome:
        try:
            job = _build_checked_plan(path, resolver)
            assert job.probed
            for plan_video in [video.plan_mux] * mux + [video.plan_burn] * burn:
                plan_video(job.probed.info, video_output or job.output_directory, options.force)
        except (SubtoolError, OSError) as error:
            return Outcome(path, error=to_file_error(path, error))
        return job

    with ThreadPoolExecutor() as pool:
        prepared = list(pool.map(prepare_job, paths, resolvers))
    jobs = {job.media: job for job in prepared if isinstance(job, JobPlan)}
    directories = {media: job.output_directory for media, job in jobs.items()}
    for media, message in conflicts.find_name_collisions(directories).items():
        del jobs[media]
        prepared.append(Outcome(media, error=SubtoolError(f"{message}; give each its own -o")))
    outcomes: dict[Path, Outcome] = {}

    def handle_event(event: Event) -> None:
        if isinstance(event, Outcome):
            if not event.error and (mux or burn):
                event = _add_videos(event, jobs[event.media], mux, burn, video_output, report)
            outcomes[event.media] = event
        report(event)

    for refusal in prepared:
        if isinstance(refusal, Outcome):
            handle_event(refusal)
    run_jobs(Runner(), list(jobs.values()), handle_event)
    return [outcomes[path] for path in paths]


def _reject_target_language(paths: Sequence[Path]) -> None:
    """Raise UsageError if one of `paths` is not a file but a language, as in `--translate de`."""
    for path in paths:
        is_bare_name = path.name == str(path) and not path.suffix
        if is_bare_name and not path.is_file() and find_language(path.name):
            raise UsageError(
                f"--translate {path}: the only target language is English, so --translate takes "
                "no value; --lang names the spoken language"
            )


def align_file(
    path: Path, script_path: Path, options: JobOptions, report: EventCallback = ignore_event
) -> Outcome:
    """Subtitle `path` with the exact text of `script_path`. Warn where the speech differs."""
    if script_path.suffix.lower() in SUBTITLE_SUFFIXES:
        raise UsageError(
            f"{script_path}: is a subtitle file, not a script; `subtool sync` retimes it"
        )
    words = read_script(script_path, options.encoding)
    resolver = SettingsResolver(replace(options, translate=False), find_settings_files(path.parent))
    job = _build_checked_plan(path, resolver, Script(script_path, compute_digest(words), words))
    [outcome] = run_jobs(Runner(), [job], lambda e: None if isinstance(e, Outcome) else report(e))
    if outcome.error:
        raise outcome.error
    flags = [f for f in outcome.subtitles[0].document.flags if f.kind in ("ad-lib", "unspoken")]
    mismatches = truncate_list([f"{format_duration(flag.start)} {flag.reason}" for flag in flags])
    return replace(outcome, warnings=(*outcome.warnings, *mismatches))


def _build_checked_plan(
    path: Path, resolver: SettingsResolver, script: Script | None = None
) -> JobPlan:
    """Probe the media and build its job, raising any conflict that is already known."""
    info, stamp = probe_media(path), read_stamp(path)
    directory = resolver.destination.directory or path.parent
    projects = planner.find_projects(path, directory, resolver.options.force)
    job = replace(
        planner.build_plan(path, resolver, directory, projects), probed=ProbedMedia(stamp, info)
    )
    if script:
        job = replace(job, script=script, tracks=("original",), is_multilingual=False)
    for plan in planner.plan_tracks(job, projects, stamp):
        select_audio_stream(info, plan.settings.choices.audio_track)
        if not plan.is_reused:
            conflicts.check_conflicts(job, plan, projects)
    return job


def _add_videos(
    outcome: Outcome,
    job: JobPlan,
    mux: bool,
    burn: bool,
    output: Path | None,
    report: EventCallback,
) -> Outcome:
    """Write a video with all tracks of `outcome` if `mux`, and one with the first if `burn`."""
    assert job.probed
    sources = [open_source(track.project) for track in outcome.subtitles if track.cues]
    options = JobOptions(output=output or job.output_directory, force=job.force_overwrite)
    steps = [("muxing", video.mux_video, sources)] * mux + [
        ("burning", video.burn_video, sources[:1])
    ] * burn
    for activity, write, step_sources in steps if sources else ():
        try:
            on_progress = partial(_report_progress, report, job.media, activity)
            path, warnings = write(job.probed.info, step_sources, options, on_progress)
        except (SubtoolError, OSError) as error:
            return replace(outcome, error=to_file_error(job.media, error))
        earlier = (
            warning for warning in outcome.warnings if f"{path.name} is stale" not in warning
        )
        warnings = [*earlier, *(warning.removeprefix(f"{job.media}: ") for warning in warnings)]
        outcome = replace(outcome, videos=(*outcome.videos, path), warnings=tuple(warnings))
    return outcome


def _report_progress(report: EventCallback, media: Path, activity: str, fraction: float) -> None:
    report(Progress(media, activity, fraction, overall=1))
