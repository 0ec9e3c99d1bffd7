"""Print the results of `check`, as tables grouped by rule or as JSON."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from subtool.captions.checks import Rule, Violation
from subtool.captions.grammar import resolve_language
from subtool.captions.time_grid import TimeGrid
from subtool.cli import console
from subtool.document import Cue, Document
from subtool.errors import SubtoolError
from subtool.formats.timestamps import format_time
from subtool.frame_timecode import format_frame_timecode
from subtool.printable import format_count

MAX_EXCERPT_CHARS = 36  # enough cue text to identify the cue


@dataclass(frozen=True)
class CheckReport:
    path: Path
    document: Document = field(default_factory=Document)
    violations: Sequence[Violation] = ()
    unreadable_cues: Sequence[str] = ()  # one message per cue that could not be parsed
    format_timecode: Callable[[int], str] | None = None  # set if timecode was requested
    error: str | None = None

    @property
    def passed(self) -> bool:
        return not (self.violations or self.unreadable_cues or self.error)

    @property
    def commented_cues(self) -> list[tuple[int, Cue]]:
        """(Cue number from 1, cue) for each cue that has a comment."""
        return [(n, cue) for n, cue in enumerate(self.document.cues, 1) if cue.comment.strip()]


def build_timecode_formatter(
    path: Path, document: Document, allow_drop_frame: bool
) -> Callable[[int], str]:
    """Return a function from ms to timecode. Raise SubtoolError if `document` has no frame rate."""
    if not ((fps := document.fps) and TimeGrid(fps).has_frames):
        raise SubtoolError(f"{path}: timecode needs a frame rate; pass --fps or --video")
    return lambda time_ms: format_frame_timecode(time_ms, fps, allow_drop_frame)


def print_report_table(report: CheckReport) -> None:
    """Print one table per violated rule, then the comments, then a summary line.

    The rows are plain text, so that thousands print quickly and grep can match each one.
    """
    cues, format_start = report.document.cues, report.format_timecode or format_time
    for rule in get_args(Rule):
        if violations := [violation for violation in report.violations if violation.rule == rule]:
            message_width = max(len(violation.message) for violation in violations)
            console.print_result(f"{rule} ({len(violations)})")
            console.print_result(f"{'cue':>7}  {'time':12}  {'value':{message_width}}  text")
            for violation in violations:
                console.print_result(
                    f"{violation.cue_index + 1:7}  {format_start(violation.time):12}  "
                    f"{violation.message:{message_width}}  "
                    f"{_format_excerpt(cues[violation.cue_index].text)}"
                )
            console.print_result("")
    if commented_cues := report.commented_cues:
        console.print_result(f"comments ({len(commented_cues)})")
        console.print_result(f"{'cue':>7}  {'time':12}  comment")
        for number, cue in commented_cues:
            console.print_result(f"{number:7}  {format_start(cue.start):12}  {cue.comment}")
        console.print_result("")
    violating_cue_count = len({violation.cue_index for violation in report.violations})
    summary = "no rule violations"
    if violating_cue_count:
        summary = f"{violating_cue_count} with rule violations"
    if report.unreadable_cues:
        summary += f"; {len(report.unreadable_cues)} more could not be read"
    if commented_cues:
        summary += f"; {format_count(len(commented_cues), 'comment')}"
    cue_count_label = f"{format_count(len(cues), 'cue')} ({resolve_language(report.document)})"
    console.print_result(f"{report.path}: {cue_count_label}, {summary}")


def print_reports_json(reports: Sequence[CheckReport]) -> None:
    print(json.dumps([_build_json_record(report) for report in reports], indent=2))


def _build_json_record(report: CheckReport) -> dict:
    return {
        "file": str(report.path),
        "passed": report.passed,
        "error": report.error,
        "language": resolve_language(report.document),
        "cues": len(report.document.cues),
        "unreadable": report.unreadable_cues,
        "violations": [
            {
                "rule": violation.rule,
                "cue": violation.cue_index + 1,
                **_build_time_fields(report, violation.time),
                "value": violation.value,
                "limit": violation.limit,
                "message": violation.message,
            }
            for violation in report.violations
        ],
        "comments": [
            {"cue": number, **_build_time_fields(report, cue.start), "comment": cue.comment}
            for number, cue in report.commented_cues
        ],
    }


def _build_time_fields(report: CheckReport, time_ms: int) -> dict[str, object]:
    timecode = {"timecode": report.format_timecode(time_ms)} if report.format_timecode else {}
    return {"time": time_ms / 1000, **timecode}


def _format_excerpt(text: str) -> str:
    line = text.replace("\n", " / ")
    return line if len(line) <= MAX_EXCERPT_CHARS else f"{line[: MAX_EXCERPT_CHARS - 1]}…"
