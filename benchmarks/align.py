"""Measure the accuracy of `subtool align`, with an exact script or one with mismatches.

    python benchmarks/align.py CORPUS [NAME...] [--model small] [--departures]

CORPUS is a directory of NAME.opus and NAME.json pairs. Each JSON file has "utterances" (start, end,
text), and optionally "words" with reference timestamps.

--departures adds mismatches to the script. Every sixth utterance is removed, which makes it an
ad-lib, and an unspoken line from another recording is inserted after every fourth. Every twelfth
utterance is therefore replaced, which is the hardest case.
"""

import argparse
import json
import tempfile
import time
from difflib import SequenceMatcher
from pathlib import Path

from subtool.commands.make import align_file
from subtool.pipeline.settings import JobOptions
from subtool.speech.text import normalize_text

DEFAULT_NAMES = ["en_scored_1", "en_timit_1", "en_mobydick_ch1", "en_mobydick_ch2", "zh_aishell_1"]
UTTERANCES_PER_AD_LIB = 6
UTTERANCES_PER_UNSPOKEN_LINE = 4


def iter_unrelated_lines(corpus, reference):
    """Yield the `corpus` utterances that are in the language of `reference` but not in its text."""
    for path in sorted(corpus.glob("*.json"), reverse=True):
        other_reference = json.loads(path.read_text(encoding="utf-8"))
        if other_reference.get("language") == reference["language"]:
            texts = (utterance["text"] for utterance in other_reference.get("utterances", ()))
            yield from (text for text in texts if text not in reference["text"])


def build_mismatched_script(utterances, unrelated_lines):
    """Return (script lines, `unrelated_lines` added to it, `utterances` left out of it)."""
    script_lines, unspoken_lines, ad_libs = [], [], []
    for number, utterance in enumerate(utterances, 1):
        if number % UTTERANCES_PER_AD_LIB == 0:
            ad_libs.append(utterance)
        else:
            script_lines.append(utterance["text"])
        if number % UTTERANCES_PER_UNSPOKEN_LINE == 0 and (line := next(unrelated_lines, None)):
            script_lines.append(line)
            unspoken_lines.append(line)
    return script_lines, unspoken_lines, ad_libs


def compute_timestamp_accuracy(reference_words, words, tolerance_ms=100):
    """Return the percentage of word starts and ends within `tolerance_ms` of the reference."""
    matcher = SequenceMatcher(
        None,
        [normalize_text(word["text"]) for word in reference_words],
        [normalize_text(word.text) for word in words],
        autojunk=False,
    )
    errors_ms = [
        abs(
            getattr(words[word_index + offset], key)
            - 1000 * reference_words[reference_index + offset][key]
        )
        for reference_index, word_index, word_count in matcher.get_matching_blocks()
        for offset in range(word_count)
        for key in ("start", "end")
    ]
    return 100 * sum(error_ms <= tolerance_ms for error_ms in errors_ms) / len(errors_ms)


def remove_whitespace(text):
    return "".join(text.split())


def score_alignment(corpus, name, model, has_mismatches):
    """Run `align` on recording `name` in `corpus`, and return (metrics by name, warnings).

    With `has_mismatches`, the script omits some spoken lines and adds unspoken ones.
    """
    reference = json.loads((corpus / f"{name}.json").read_text(encoding="utf-8"))
    whole_recording = {"start": 0, "end": reference["duration"], "text": reference["text"]}
    utterances = reference.get("utterances", [whole_recording])
    script_lines, unspoken_lines, ad_libs = [utterance["text"] for utterance in utterances], [], []
    if has_mismatches:
        script_lines, unspoken_lines, ad_libs = build_mismatched_script(
            utterances, iter_unrelated_lines(corpus, reference)
        )
    with tempfile.TemporaryDirectory() as temp_directory:
        script_path = Path(temp_directory, "script.txt")
        script_path.write_text("\n".join(script_lines), encoding="utf-8")
        options = JobOptions(model=model, output=Path(temp_directory))
        start_time = time.perf_counter()
        outcome = align_file(corpus / f"{name}.opus", script_path, options)
        elapsed_seconds = time.perf_counter() - start_time
        document = outcome.subtitles[0].document
    actual_text = remove_whitespace("".join(cue.text for cue in document.cues))
    expected_text = remove_whitespace(
        "".join(line for line in script_lines if line not in unspoken_lines)
    )
    ad_lib_flags = [flag for flag in document.flags if flag.kind == "ad-lib"]
    end_error_seconds = utterances[-1]["end"] - document.words[-1].end / 1000
    metrics = {
        "exact text": actual_text == expected_text,
        "seconds from the last word to the reference end": end_error_seconds,
        "flags": outcome.subtitles[0].flags,
        "seconds": elapsed_seconds,
    }
    if reference.get("words_labelled_by") == "people":
        metrics["word timestamps within 100 ms, %"] = compute_timestamp_accuracy(
            reference["words"], document.words
        )
    if has_mismatches:
        omitted_count = sum(remove_whitespace(line) not in actual_text for line in unspoken_lines)
        flagged_count = sum(
            any(
                flag.start < 1000 * ad_lib["end"] and 1000 * ad_lib["start"] < flag.end
                for flag in ad_lib_flags
            )
            for ad_lib in ad_libs
        )
        metrics["unspoken lines omitted"] = f"{omitted_count} of {len(unspoken_lines)}"
        metrics["ad-libs flagged"] = f"{flagged_count} of {len(ad_libs)}"
    return metrics, outcome.warnings


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", default=DEFAULT_NAMES)
    parser.add_argument("--model", default="small")
    parser.add_argument("--departures", action="store_true", dest="has_mismatches")
    options = parser.parse_args()
    for name in options.names:
        metrics, warnings = score_alignment(
            options.corpus, name, options.model, options.has_mismatches
        )
        print(name)
        for metric, value in metrics.items():
            print(f"  {metric}: {round(value, 1) if isinstance(value, float) else value}")
        for warning in warnings if not metrics["exact text"] else ():
            print(f"    {warning}")


if __name__ == "__main__":
    main()
