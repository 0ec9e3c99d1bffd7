"""Subtitle a reference corpus with default settings, and score the result.

python benchmarks/accuracy.py CORPUS [--model small] [--translate] [--peer] [--keep DIRECTORY]

CORPUS is a directory of NAME.opus and NAME.json pairs. Each JSON file has:
  "language", "text"  the language code and the reference transcript
  "kind"              "song" is skipped, "nonspeech" is scored only for hallucinations, and
                      "meeting" is excluded from the count of missed passages
  "translation"       optional: the reference for --translate
  "words"             optional: "text", "start" and "end" (seconds) of each word, scored if
                      "words_labelled_by" is "people"
  "utterances"        if "kind" is "dialogue": "start", "end" and "speaker" of each line
"""

import argparse
import json
import math
import tempfile
from collections import defaultdict
from pathlib import Path

import jiwer
import sacrebleu
from measure import FASTER_WHISPER, SUBTOOL, measure_command
from word_errors import CHARACTER_SCORED_LANGUAGES, count_errors, count_found_errors, split_units

from subtool.speech.text import normalize_text

MIN_MISSED_PASSAGE_WORDS = 5
BASELINE_BEAM_SIZE = 5
# A line that ends in one of these words ends mid-phrase.
MID_PHRASE_WORDS = {"a", "an", "the", "and", "or", "but", "i", "of", "to", "in", "on", "at", "for"}
MID_PHRASE_WORDS |= {"with", "from", "by", "my", "your", "his", "our", "their", "its"}
MAX_LINE_DISTANCE_SECONDS = 0.2  # from a line to the middle of one of its words

# The default preset's limits for English, with a tolerance for rounding.
MAX_LINE_COUNT = 2
MAX_LINE_CHARACTERS = 42
MIN_GAP_SECONDS = 0.065
MIN_DURATION_SECONDS = 0.83
MAX_DURATION_SECONDS = 7.005
MAX_CHARACTERS_PER_SECOND = 20.05


class CorpusScores:
    """Metrics summed over recordings, by name: `ratios` holds [numerator, denominator] pairs."""

    def __init__(self) -> None:
        self.ratios: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0])
        self.counts: defaultdict[str, int] = defaultdict(int)
        self.cue_errors: list[tuple[float, int]] = []  # (confidence, error count) of each cue

    def add_ratio(self, metric, numerator, denominator=1):
        self.ratios[metric][0] += numerator
        self.ratios[metric][1] += denominator

    def score_transcript(self, reference, transcript):
        """Add the word errors (character errors for zh, ja) and missed passages to the totals."""
        language = reference["language"]
        expected, actual = (
            " ".join(split_units(text, language)) for text in (reference["text"], transcript)
        )
        if language in CHARACTER_SCORED_LANGUAGES:
            metric = "character error rate"
        else:
            metric = f"word error rate, {'English' if language == 'en' else 'other languages'}"
        comparison = jiwer.process_words(expected, actual)
        error_count = comparison.substitutions + comparison.insertions + comparison.deletions
        self.add_ratio(metric, error_count, len(expected.split()))
        if reference["kind"] != "meeting":
            metric = (
                f"missed passages of {MIN_MISSED_PASSAGE_WORDS} or more words, excluding meetings"
            )
            self.counts[metric] += sum(
                chunk.type == "delete"
                and chunk.ref_end_idx - chunk.ref_start_idx >= MIN_MISSED_PASSAGE_WORDS
                for chunk in comparison.alignments[0]
            )

    def score_timestamps(self, reference_words, cues):
        """Add to the totals how many word and cue start times in `cues` match `reference_words`."""
        word_cue_pairs = [(word, cue) for cue in cues for word in cue["words"]]
        word_lists = (
            [word["text"] for word in reference_words],
            [word["word"] for word, _ in word_cue_pairs],
        )
        reference_text, transcript = (
            " ".join(normalize_text(word) or "?" for word in words) for words in word_lists
        )
        for chunk in jiwer.process_words(reference_text, transcript).alignments[0]:
            if chunk.type != "equal":
                continue
            for offset in range(chunk.ref_end_idx - chunk.ref_start_idx):
                expected = reference_words[chunk.ref_start_idx + offset]
                word, cue = word_cue_pairs[chunk.hyp_start_idx + offset]
                errors_ms = [1000 * abs(word[key] - expected[key]) for key in ("start", "end")]
                for tolerance_ms in (50, 100):
                    match_count = sum(error_ms <= tolerance_ms for error_ms in errors_ms)
                    self.add_ratio(f"word timestamps within {tolerance_ms} ms", match_count, 2)
                if word is cue["words"][0]:
                    self.add_ratio(
                        "cue starts within 100 ms", abs(cue["start"] - expected["start"]) <= 0.1
                    )

    def score_dialogue(self, lines, cues):
        """Add the lost `lines` and the marked speaker changes of one recording to the totals."""
        covered_indices, previous_speaker = set(), None
        for cue in cues:
            first_line, _, second_line = cue["text"].partition("\n")
            dash_offset = len(normalize_text(first_line)) if second_line.startswith("-") else None
            offset = 0
            for word in cue["words"]:
                middle = (word["start"] + word["end"]) / 2
                distance, index = min(
                    (max(line["start"] - middle, middle - line["end"], 0), index)
                    for index, line in enumerate(lines)
                )
                if distance <= MAX_LINE_DISTANCE_SECONDS:
                    covered_indices.add(index)
                speaker = lines[index].get("speaker")
                if previous_speaker not in (None, speaker):
                    self.add_ratio("speaker changes marked", offset in (0, dash_offset))
                if offset == dash_offset:
                    self.add_ratio("dashes without a speaker change", speaker == previous_speaker)
                previous_speaker, offset = speaker, offset + len(normalize_text(word["word"]))
        self.add_ratio("lines lost", len(lines) - len(covered_indices), len(lines))

    def score_layout(self, cues):
        """Add the rule violations and mid-phrase line breaks of English `cues` to the totals."""
        for cue, next_cue in zip(cues, [*cues[1:], None], strict=False):
            lines, duration_seconds = cue["text"].strip().splitlines(), cue["end"] - cue["start"]
            has_violation = (
                (next_cue is not None and next_cue["start"] - cue["end"] < MIN_GAP_SECONDS)
                or len(lines) > MAX_LINE_COUNT
                or any(len(line) > MAX_LINE_CHARACTERS for line in lines)
                or not MIN_DURATION_SECONDS <= duration_seconds <= MAX_DURATION_SECONDS
            )
            self.add_ratio("cues violating a rule", has_violation)
            is_too_fast = len("".join(lines)) > MAX_CHARACTERS_PER_SECOND * duration_seconds
            self.add_ratio("cues over 20 characters per second", is_too_fast)
            for line in lines:
                last_word = line.split()[-1].lower()
                self.add_ratio("lines ending mid-phrase", last_word in MID_PHRASE_WORDS)

    def score_recording(self, reference, result, is_translation):
        """Score `result`, a recording's Whisper JSON, against `reference`; add it to the totals."""
        cues = result["segments"]
        text = " ".join(word for cue in cues for word in cue["text"].split())
        if reference["kind"] == "nonspeech":
            self.counts["hallucinated words over music and ambient noise"] += len(text.split())
        elif is_translation:
            chrf = sacrebleu.sentence_chrf(text, [reference["translation"]]).score
            self.add_ratio("chrF", chrf, 100)
        else:
            self.score_transcript(reference, text)
            is_wrong_language = result["language"].partition("-")[0] != reference["language"]
            self.counts["files in the wrong language"] += is_wrong_language
            if reference.get("words_labelled_by") == "people":
                self.score_timestamps(reference["words"], cues)
            if reference["kind"] == "dialogue":
                self.score_dialogue(reference["utterances"], cues)
            if reference["language"] not in CHARACTER_SCORED_LANGUAGES:
                error_counts = count_errors(reference, [cue["text"] for cue in cues])
                self.cue_errors += zip(map(get_confidence, cues), error_counts, strict=True)
            if reference["language"] == "en":
                self.score_layout(cues)


def get_confidence(cue):
    """Return the cue's confidence. For faster-whisper, it is its word probabilities' product."""
    return cue.get("confidence", math.prod(word["probability"] for word in cue["words"]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="small")
    parser.add_argument("--translate", action="store_true")
    parser.add_argument(
        "--peer",
        action="store_true",
        help=f"score faster-whisper with beam size {BASELINE_BEAM_SIZE} instead of subtool",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="DIRECTORY",
        help="save the transcripts here; if it exists, score its files without transcribing",
    )
    options = parser.parse_args()
    references = {
        path.stem: reference
        for path in sorted(options.corpus.glob("*.json"))
        if (reference := json.loads(path.read_bytes()))["kind"] != "song"
        and ("translation" in reference or not options.translate)
    }
    with tempfile.TemporaryDirectory() as temp_directory:
        output_directory = options.keep or Path(temp_directory) / "results"
        if not output_directory.exists():
            media = [options.corpus / f"{name}.opus" for name in references]
            command = (
                [*FASTER_WHISPER, "--beam", BASELINE_BEAM_SIZE, options.model]
                if options.peer
                else [*SUBTOOL, "make", "-q", "-f", "json", "-m", options.model, "-o"]
            )
            measurement = measure_command(
                *command, output_directory, *media, *["--translate"] * options.translate
            )
            print(f"{measurement.seconds:.0f} s, {measurement.peak_memory_mb} MB")
        scores = CorpusScores()
        for name, reference in references.items():
            [path] = output_directory.glob(f"{name}.*json")
            scores.score_recording(reference, json.loads(path.read_bytes()), options.translate)
    if scores.cue_errors:
        confidences, error_counts = zip(*scores.cue_errors, strict=True)
        found_count = count_found_errors(confidences, error_counts)
        scores.add_ratio("errors in the least confident fifth", found_count, sum(error_counts) or 1)
    for metric, (numerator, denominator) in scores.ratios.items():
        print(f"{metric}: {100 * numerator / denominator:.1f}")
    for metric, count in scores.counts.items():
        print(f"{metric}: {count}")


if __name__ == "__main__":
    main()
