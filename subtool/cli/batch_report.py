"""Print the plan and the results of `batch`, as text or JSON."""

import json
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from rich.text import Text

from subtool.batch.discovery import Library
from subtool.batch.planning import Action, PlanItem
from subtool.cli import console
from subtool.cli.make_progress import format_transcription_speed
from subtool.cli.make_summary import describe_counts, describe_language, suggest_remedies
from subtool.pipeline.events import Outcome
from subtool.printable import format_count, format_duration

MAX_LISTED_FILES = 30  # per category; failed files are always listed
STATUS_ORDER = ("failed", "made", "no speech", "skipped", "done")
STATUS_STYLES = {"failed": "bold red", "made": "green"}
STATUS_BY_ACTION = {"fail": "failed", "skip": "skipped", "done": "done"}
TABLE_HEADINGS = ("Result", "Duration", "Language", "Cues", "Need a look", "Flags")
TABLE_ROW_FORMAT = "{:<9}  {:>8}  {:<12}  {:>5}  {:>11}  {:>5}  "


class ResultRow(NamedTuple):
    """The final status of one file, whether or not a job ran for it."""

    status: str
    reason: str
    outcome: Outcome


def print_plan(items: Sequence[PlanItem]) -> None:
    for item in items:
        duration = format_duration(item.duration_ms) if item.job else ""
        description = _add_path_prefix(item.media, item.reason)
        console.print_result(f"{item.action:<7}  {duration:>8}  {description}")
    console.print_result(_format_plan_totals(items))


def print_plan_json(items: Sequence[PlanItem]) -> None:
    files = [
        {
            "media": item.media,
            "action": item.action,
            "reason": item.reason,
            "duration": item.duration_ms / 1000,
        }
        for item in items
    ]
    totals = Counter(item.action for item in items)
    duration_seconds = sum(item.duration_ms for item in items if item.action == "listen") / 1000
    _print_json_line({"files": files, "totals": totals, "duration": duration_seconds})


def print_plan_summary(items: Sequence[PlanItem]) -> None:
    """Print the skipped files with their reasons, the planning errors and the totals to stderr."""
    for action in ("done", "skip"):
        skipped_items = [item for item in items if item.action == action]
        for item in skipped_items[:MAX_LISTED_FILES]:
            console.print_info(f"Skipping {item.media}: {item.reason}")
        if (omitted_count := len(skipped_items) - MAX_LISTED_FILES) > 0:
            console.print_info(f"Skipping {omitted_count:,} more; --dry-run lists them")
    for reason in dict.fromkeys(item.reason for item in items if item.action == "fail"):
        console.print_error(reason)
    console.print_info(_format_plan_totals(items))


def describe_outcome(outcome: Outcome) -> str:
    """Return one line with each subtitle track's language and counts, or why the file has none."""
    if outcome.error:
        return f"skipped: {str(outcome.error).removeprefix(f'{outcome.media}: ')}"
    descriptions = [
        f"{describe_language(track)}, {describe_counts(track)}"
        f"{', unreliable' * track.is_unreliable}{' (transcript reused)' * track.reused}"
        for track in outcome.subtitles
        if track.cues
    ]
    return "; ".join(descriptions) or ("no speech" if outcome.subtitles else "no foreign passages")


def build_result_rows(items: Iterable[PlanItem], outcomes: Iterable[Outcome]) -> list[ResultRow]:
    """Return a report row per media file, in STATUS_ORDER, then by descending `problem_count`."""
    rows = [
        ResultRow(STATUS_BY_ACTION[item.action], item.reason, Outcome(item.media))
        for item in items
        if not item.job
    ]
    rows += [ResultRow(outcome.status, str(outcome.error or ""), outcome) for outcome in outcomes]
    rows.sort(key=lambda row: (STATUS_ORDER.index(row.status), -row.outcome.problem_count))
    return rows


def print_results_table(
    rows: Sequence[ResultRow], library: Library, elapsed_seconds: float
) -> None:
    """Print the failed and processed files, the totals and the command to review the results."""
    failed_rows = [row for row in rows if row.status == "failed"]
    processed_rows = [row for row in rows if row.status != "failed" and row.outcome.subtitles]
    if failed_rows or processed_rows:
        header = TABLE_ROW_FORMAT.format(*TABLE_HEADINGS) + "File"
        console.get_console(stderr=False).print(Text(header, "bold"), soft_wrap=True)
    for row in failed_rows + processed_rows[:MAX_LISTED_FILES]:
        line = Text(_format_table_row(row))
        line.stylize(STATUS_STYLES.get(row.status, ""), 0, len(row.status))
        console.get_console(stderr=False).print(line, soft_wrap=True)
    if (omitted_count := len(processed_rows) - MAX_LISTED_FILES) > 0:
        console.print_result(f"... and {omitted_count:,} more with less to review")
    totals = Counter(row.status for row in rows)
    labels = {"done": "up to date"}
    counts = [f"{count:,} {labels.get(status, status)}" for status, count in totals.items()]
    if rows:
        speed = format_transcription_speed((row.outcome for row in rows), elapsed_seconds)
        console.print_result(f"{', '.join(counts)}. {speed}".strip())
    _print_unreliable_files([row.outcome for row in rows])
    for directory in [library.output_root] if library.output_root else library.roots:
        if totals["made"] or totals["done"]:
            console.print_result(f"To review: subtool review {shlex.quote(str(directory))}")


def _print_unreliable_files(outcomes: Sequence[Outcome]) -> None:
    """Print the number of files with an unreliable track, and the remedies for the first."""
    tracks_by_file = (
        [track for track in outcome.subtitles if track.is_unreliable] for outcome in outcomes
    )
    if tracks := [tracks[0] for tracks in tracks_by_file if tracks]:
        file_count = format_count(len(tracks), "file")
        console.print_result(f"Unreliable subtitles in {file_count}. {suggest_remedies(tracks[0])}")


def print_results_json(rows: Sequence[ResultRow]) -> None:
    files = [
        {
            "media": outcome.media,
            "status": status,
            "reason": reason,
            "duration": outcome.duration / 1000,
            "warnings": outcome.warnings,
            "subtitles": [asdict(track) for track in outcome.subtitles],
        }
        for status, reason, outcome in rows
    ]
    _print_json_line({"files": files, "totals": Counter(row.status for row in rows)})


def _print_json_line(report: dict[str, Any]) -> None:
    """Print `report` on a single line, because --watch prints one report per iteration."""
    print(json.dumps(report, default=str), flush=True)


def _format_table_row(row: ResultRow) -> str:
    outcome, tracks = row.outcome, row.outcome.subtitles
    cells = [""] * (len(TABLE_HEADINGS) - 1)
    if tracks:
        languages = [
            track.language + ".forced" * (track.track == "forced") for track in tracks if track.cues
        ]
        counts = [track.low_confidence_cues for track in tracks]
        cells = [
            format_duration(outcome.duration),
            ", ".join(languages),
            str(sum(track.cues for track in tracks)),
            str(sum(filter(None, counts))) if any(count is not None for count in counts) else "",
            str(sum(track.open_flag_count for track in tracks)),
        ]
    reason = row.reason or "unreliable" * any(track.is_unreliable for track in tracks)
    description = console.sanitize_text(_add_path_prefix(outcome.media, reason))
    return TABLE_ROW_FORMAT.format(row.status, *cells) + description


def _format_plan_totals(items: Sequence[PlanItem]) -> str:
    if not items:
        return "No video or audio files were found."
    totals = Counter(item.action for item in items)
    duration = format_duration(sum(item.duration_ms for item in items if item.action == "listen"))
    labels: dict[Action, str] = {
        "listen": f"to transcribe ({duration} in total)",
        "lay out": "to lay out again",
        "done": "up to date",
        "skip": "with existing subtitles",
        "fail": "with errors",
    }
    parts = [f"{totals[action]:,} {label}" for action, label in labels.items() if totals[action]]
    return f"{format_count(len(items), 'file')}: {', '.join(parts)}."


def _add_path_prefix(media: Path, reason: str) -> str:
    """Return `reason` with a single "{media}: " prefix, or just `media` if `reason` is empty."""
    return f"{media}: {reason.removeprefix(f'{media}: ')}" if reason else str(media)
