"""Check cues against a preset's rules. Shared by `make`, `check` and the review screen."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from subtool.captions.grammar import resolve_language
from subtool.captions.shots import build_shot_changes
from subtool.captions.text_metrics import count_words, measure_line_widths
from subtool.captions.time_grid import FORMAT_PRECISION_MS, TimeGrid
from subtool.document import Cue, Document
from subtool.preset import Preset
from subtool.signs import find_neighbor_index

Rule = Literal[
    "overlap",
    "empty",
    "line-length",
    "line-count",
    "word-count",
    "min-duration",
    "max-duration",
    "min-gap",
    "reading-speed",
    "words-per-minute",
    "shot-change",
]
# If the frame rate is unknown, a gap passes if it is valid at any rate up to this one.
MAX_ASSUMED_FPS = 30


class Violation(Struct, frozen=True):
    """A rule that a cue violates. `value` and `limit` are in the unit that `message` names."""

    rule: Rule
    cue_index: int  # zero-based
    time: int  # the cue's start, in ms
    value: float
    limit: float
    message: str


Finding = tuple[Rule, float, float, str]  # rule, value, limit, message


def check_document(document: Document, preset: Preset) -> list[Violation]:
    checker, cues = Checker(document, preset), document.cues
    return [violation for index in range(len(cues)) for violation in checker.check_cue(cues, index)]


class Checker:
    """Checks cues against a preset, using a document's language, frame rate and shot changes."""

    def __init__(self, document: Document, preset: Preset) -> None:
        self.language = resolve_language(document)
        self.rules = preset.layout.resolve_for_language(self.language)
        self.time_grid = TimeGrid(document.fps)
        self.shot_changes = build_shot_changes(document, self.rules, self.time_grid)
        frame_ms = self.time_grid.frame_ms if self.time_grid.has_frames else 1000 / MAX_ASSUMED_FPS
        self.min_gap_ms = self.rules.min_gap_frames * frame_ms
        is_ass = document.origin and document.origin.format in ("ass", "ssa")
        # Tolerate the rounding of stored times to the precision of their format.
        self.tolerance_ms = FORMAT_PRECISION_MS if is_ass else 1

    def check_cue(self, cues: Sequence[Cue], index: int) -> list[Violation]:
        """Return the violations of `cues[index]`, including its gap to its layer's next cue."""
        cue = cues[index]
        if not cue.text.strip():
            # An ASS drawing has tags but no text, and is not a violation.
            is_drawing = cue.markup and cue.markup.text.strip()
            return [] if is_drawing else [Violation("empty", index, cue.start, 0, 1, "no text")]
        findings = [*self._check_text(cue), *self._check_duration(cue), *self._check_shots(cue)]
        next_index = find_neighbor_index(cues, index, 1)
        if next_index is not None and cues[next_index].text.strip():
            findings += self._check_gap(cues[next_index].start - cue.end)
        return [Violation(finding[0], index, cue.start, *finding[1:]) for finding in findings]

    def _check_text(self, cue: Cue) -> Iterator[Finding]:
        rules, widths = self.rules, measure_line_widths(cue.text, self.language)
        if (width := max(widths)) > rules.line_length:
            yield _build_finding("line-length", width, rules.line_length, "characters in a line")
        if len(widths) > rules.max_lines:
            yield _build_finding("line-count", len(widths), rules.max_lines, "lines")
        has_word_limit = rules.max_words or rules.words_per_minute
        word_count = count_words(cue.text, self.language) if has_word_limit else 0
        if word_count > rules.max_words > 0:
            yield _build_finding("word-count", word_count, rules.max_words, "words")
        if cue.end <= cue.start:
            return
        seconds = (cue.end - cue.start) / 1000
        max_seconds = (cue.end - cue.start + self.tolerance_ms) / 1000
        if sum(widths) / max_seconds > rules.reading_speed > 0:
            speed = _ceil_reading_speed(sum(widths) / seconds)
            yield _build_finding("reading-speed", speed, rules.reading_speed, "characters a second")
        if word_count * 60 / max_seconds > (limit := rules.words_per_minute) > 0:
            speed = _ceil_reading_speed(word_count * 60 / seconds)
            yield _build_finding("words-per-minute", speed, limit, "words a minute")

    def _check_duration(self, cue: Cue) -> Iterator[Finding]:
        duration_ms, rules, unit = cue.end - cue.start, self.rules, "s on screen"
        if duration_ms <= 0 or duration_ms + self.tolerance_ms <= round(rules.min_duration * 1000):
            yield _build_finding("min-duration", duration_ms / 1000, rules.min_duration, unit)
        if duration_ms - self.tolerance_ms >= round(rules.max_duration * 1000):
            yield _build_finding("max-duration", duration_ms / 1000, rules.max_duration, unit)

    def _check_gap(self, gap_ms: int) -> Iterator[Finding]:
        if gap_ms < 0:
            yield "overlap", -gap_ms, 0, f"overlaps the next cue by {-gap_ms} ms"
        elif gap_ms + self.tolerance_ms <= round(self.min_gap_ms, 3):
            limit = round(self.min_gap_ms)
            yield _build_finding("min-gap", gap_ms, limit, "ms before the next cue")

    def _check_shots(self, cue: Cue) -> Iterator[Finding]:
        if not self.shot_changes.times:
            return
        start, end = self.time_grid.ms_to_ticks(cue.start), self.time_grid.ms_to_ticks(cue.end)
        if not self.shot_changes.is_start_allowed(start):
            yield self._build_shot_finding("starts", start)
        if not self.shot_changes.is_end_allowed(end):
            yield self._build_shot_finding("ends", end)

    def _build_shot_finding(self, verb: str, edge_ticks: int) -> Finding:
        shots, to_ms = self.shot_changes, self.time_grid.ticks_to_ms
        offset_ms = to_ms(
            min((edge_ticks - shot for shot in shots.find_shots_near(edge_ticks)), key=abs)
        )
        position = "on a shot change, with no gap before it"
        if offset_ms:
            position = f"{abs(offset_ms)} ms {'after' if offset_ms > 0 else 'before'} a shot change"
        return "shot-change", offset_ms, to_ms(shots.margin), f"{verb} {position}"


def _build_finding(rule: Rule, value: float, limit: float, unit: str) -> Finding:
    bound = "at least" if rule.startswith("min-") else "at most"
    return rule, value, limit, f"{value:g} {unit} ({bound} {limit:g})"


def _ceil_reading_speed(speed: float) -> float:
    """Round `speed` up to one decimal, so that it never displays as equal to the limit."""
    return math.ceil(round(speed * 10, 6)) / 10
