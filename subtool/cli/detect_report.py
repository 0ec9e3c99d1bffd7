"""Print the results of `detect`, as text or JSON."""

import json
from pathlib import Path
from typing import Any

from subtool.cli import console
from subtool.cli.make_progress import ProgressDisplay
from subtool.commands.detect import Detection
from subtool.errors import SubtoolError
from subtool.languages import UNKNOWN_LANGUAGE, get_language_name
from subtool.pipeline.events import Outcome
from subtool.printable import format_duration, truncate_list

MAX_LISTED_PASSAGES = 8  # per language in the text report; --json lists all
HALF_PERCENT_FRACTION = 0.005  # a fraction up to this rounds to 0%, so it is printed as "<1%"


class DetectDisplay(ProgressDisplay):
    """Prints each file's languages as it finishes or, with `as_json`, all of them at the end."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._results: dict[Path, Detection | SubtoolError] = {}

    def add_result(self, media: Path, result: Detection | SubtoolError) -> None:
        self._results[media] = result
        self.handle_event(Outcome(media))

    def print_outcome(self, outcome: Outcome) -> None:
        result = self._results[outcome.media]
        if isinstance(result, SubtoolError):
            console.print_error(result)
            return
        for warning in result.warnings:
            console.print_warning(f"{result.media}: {warning}")
        if not self._as_json:
            _print_languages(result)

    def finish_report(self) -> int:
        """Print the JSON report if requested. Return the highest exit code of any file, or 0."""
        if self._as_json:
            records = [_build_json_record(media, result) for media, result in self._results.items()]
            print(json.dumps(records, indent=2))
        errors = (result for result in self._results.values() if isinstance(result, SubtoolError))
        return max((error.exit_code for error in errors), default=0)


def _print_languages(detection: Detection) -> None:
    languages = detection.languages
    speech = f"{format_duration(detection.speech)} of speech" if languages else "no speech"
    heading = f"{detection.media}: {speech} in {format_duration(detection.duration)}"
    console.print_result(f"{heading}; audio track {detection.audio_track}")
    labels = [f"{get_language_name(spoken.language)} ({spoken.language})" for spoken in languages]
    for label, spoken in zip(labels, languages, strict=True):
        percentage = f"{spoken.fraction:.0%}" if spoken.fraction > HALF_PERCENT_FRACTION else "<1%"
        spans = ["-".join(map(format_duration, span)) for span in spoken.passages]
        passages = ", ".join(truncate_list(spans, MAX_LISTED_PASSAGES))
        console.print_result(f"  {label:{max(map(len, labels))}}  {percentage:>4}  {passages}")


def _build_json_record(media: Path, result: Detection | SubtoolError) -> dict[str, Any]:
    if isinstance(result, SubtoolError):
        return {"file": str(media), "error": str(result)}
    return {
        "file": str(media),
        "audio_track": result.audio_track.number,
        "duration": result.duration / 1000,
        "speech": result.speech / 1000,
        "language": result.languages[0].language if result.languages else UNKNOWN_LANGUAGE,
        "languages": [
            {
                "language": spoken.language,
                "name": get_language_name(spoken.language),
                "share": round(spoken.fraction, 3),
                "passages": [
                    {"start": start_ms / 1000, "end": end_ms / 1000}
                    for start_ms, end_ms in spoken.passages
                ],
            }
            for spoken in result.languages
        ],
    }
