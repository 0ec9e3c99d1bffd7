"""The per-file summary that `make` and `align` print."""

import shlex
import time
from collections.abc import Iterable, Sequence

from rich.text import Text

from subtool.captions.confidence import describe_low_confidence_count, format_percentage
from subtool.captions.edits.review_items import RULE_FLAG_KIND
from subtool.cli import console
from subtool.cli.make_progress import ProgressDisplay, format_transcription_speed
from subtool.document import Document, Span
from subtool.languages import get_language_name, is_same_language
from subtool.pipeline.events import Outcome, Subtitles
from subtool.printable import format_count, format_duration, sanitize_text
from subtool.spans import get_midpoint

MIN_TIMELINE_COLUMNS = 20
MAX_TIMELINE_COLUMNS = 72
# Timeline cells as (character, style). The characters differ too, for monochrome terminals.
SILENCE_CELL = ("·", "dim")
SPEECH_CELL = ("░", "yellow")
CUE_CELL = ("█", "green")
FLAG_CELL = ("!", "bold red")
LARGEST_MODEL = "large-v3"
LARGER_MODELS = dict.fromkeys(("tiny", "base", "small", "medium"), "turbo") | {
    "turbo": LARGEST_MODEL
}


class MakeDisplay(ProgressDisplay):
    """Prints each file's summary, warnings and output paths, and each distinct error once."""

    def __init__(self) -> None:
        super().__init__()
        self._printed_errors = set[str]()

    def print_outcome(self, outcome: Outcome) -> None:
        if not console.verbosity.quiet:
            for subtitles in outcome.subtitles:
                for line in _render_summary(outcome, subtitles):
                    console.get_console(stderr=True).print(line, soft_wrap=True)
        for warning in outcome.warnings:
            console.print_warning(f"{outcome.media}: {warning}")
        for path in outcome.files:
            console.print_result(path)
        if outcome.error and str(outcome.error) not in self._printed_errors:
            self._printed_errors.add(str(outcome.error))
            console.print_error(outcome.error)

    def print_footer(self, outcomes: Sequence[Outcome]) -> None:
        """Print the speed, and how to review the file with the highest `problem_count`."""
        if line := format_transcription_speed(outcomes, time.monotonic() - self.start_time):
            console.print_info(line)
        worst_outcome = max(outcomes, key=lambda outcome: outcome.problem_count)
        if worst_outcome.problem_count:
            track = max(worst_outcome.subtitles, key=lambda subtitles: subtitles.problem_count)
            console.print_info(f"To review: subtool review {shlex.quote(str(track.project))}")


def describe_language(subtitles: Subtitles) -> str:
    """Return a label such as "Italian" or "Italian, translated into English"."""
    spoken_name = get_language_name(subtitles.spoken_language)
    if subtitles.track == "forced":
        return f"{spoken_name}, foreign passages only"
    if is_same_language(subtitles.language, subtitles.spoken_language):
        return get_language_name(subtitles.language)
    return f"{spoken_name}, translated into {get_language_name(subtitles.language)}"


def _render_summary(outcome: Outcome, subtitles: Subtitles) -> list[Text]:
    """Return a heading line, plus counts and a timeline if `subtitles` has cues or flags."""
    model = f"model {subtitles.model}"
    if subtitles.reused:
        model += " (reused the project's transcript; --force transcribes again)"
    language = describe_language(subtitles) if subtitles.cues else "No speech"
    details = sanitize_text(f"{language}; {model}; audio track {subtitles.audio_track}")
    heading = Text.assemble((sanitize_text(outcome.media), "bold"), ": ", details)
    if not (subtitles.cues or subtitles.open_flags):
        return [heading]
    counts_by_kind = ", ".join(
        format_count(count, kind) if kind == RULE_FLAG_KIND else f"{count:,} {kind}"
        for kind, count in subtitles.open_flags.items()
    )
    counts = f"  {describe_counts(subtitles)}" + f" ({counts_by_kind})" * bool(counts_by_kind)
    lines = [heading, Text(counts), _render_labeled_timeline(subtitles.document)]
    if subtitles.is_unreliable:
        lines.append(Text(f"  {describe_unreliability(subtitles)}", "bold yellow"))
        lines.append(Text(f"  {suggest_remedies(subtitles)}"))
    return lines


def describe_counts(subtitles: Subtitles) -> str:
    """Return a label such as "27 cues, 9 need a look, 2 flags", with the counts of review."""
    counts = [format_count(subtitles.cues, "cue"), format_count(subtitles.open_flag_count, "flag")]
    if subtitles.low_confidence_cues is not None:
        counts.insert(1, describe_low_confidence_count(subtitles.low_confidence_cues))
    return ", ".join(counts)


def describe_unreliability(subtitles: Subtitles) -> str:
    error_rate = format_percentage(subtitles.expected_error_rate or 0)
    return f"These subtitles are unreliable: about {error_rate} of the words may be wrong."


def suggest_remedies(subtitles: Subtitles) -> str:
    """Return the options that may improve an unreliable transcript."""
    is_translation = not is_same_language(subtitles.language, subtitles.spoken_language)
    larger_model = LARGER_MODELS.get(subtitles.model.removesuffix(".en"))
    if larger_model and is_translation:
        larger_model = LARGEST_MODEL  # turbo cannot translate
    remedies = [f"a larger model (--model {larger_model})"] if larger_model else []
    remedies.append("another audio track (--audio-track), if the file has one")
    return f"Check every cue, or try {' or '.join(remedies)}."


def _render_labeled_timeline(document: Document) -> Text:
    terminal_width = console.get_console(stderr=True).width
    legend = Text.assemble("  ", CUE_CELL, " cue ", SPEECH_CELL, " speech ", FLAG_CELL, " flag")
    start_label, end_label = "  0:00 ", f" {format_duration(document.duration)}"
    available_width = terminal_width - len(start_label) - len(end_label) - len(legend) - 1
    width = min(max(available_width, MIN_TIMELINE_COLUMNS), MAX_TIMELINE_COLUMNS)
    timeline = render_timeline(document, width)
    return Text.assemble((start_label, "dim"), timeline, (end_label, "dim"), legend)


def render_timeline(document: Document, width: int) -> Text:
    """Return a bar of `width` characters that represents the whole duration of `document`.

    Each character shows the first that applies to its interval: review flag, cue, speech, silence.
    """
    cells = [SILENCE_CELL] * width
    layers: list[tuple[tuple[str, str], Iterable[Span]]] = [
        (SPEECH_CELL, document.speech),
        (CUE_CELL, ((cue.start, cue.end) for cue in document.cues)),
        (FLAG_CELL, ((get_midpoint(flag),) * 2 for flag in document.flags)),
    ]
    cells_per_ms = width / max(document.duration, 1)
    for cell, spans in layers:
        for span in spans:
            first, last = (min(int(time_ms * cells_per_ms), width - 1) for time_ms in span)
            cells[first : last + 1] = [cell] * (last + 1 - first)
    return Text.assemble(*cells)
