"""Desynchronise subtitles, and count the cues that `subtool sync` and ffsubsync restore.

    python benchmarks/sync.py CORPUS [--cues DIRECTORY] [--translated] [--ffsubsync PROGRAM]

CORPUS is a directory of NAME.opus and NAME.json pairs. The `utterances` in each JSON file have
`start`, `end`, `text` and optionally `translation`. They are the reference cues, unless --cues
gives a directory of NAME.LANGUAGE.srt files, such as `subtool make` writes.

Every file gets an offset, a different frame rate, and one advert break per 12 cues, up to three.
The breaks alternate between an advert that only the subtitles allow for, and one that only the
recording contains. Times are for the whole process. ffsubsync runs in both its default mode and
its piecewise mode.
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from itertools import permutations
from pathlib import Path

import pysubs2
from measure import SUBTOOL

STRICT_TOLERANCE_MS = 250
LOOSE_TOLERANCE_MS = 1000
FRAME_RATES = (24000 / 1001, 24, 25)
MIN_CUE_COUNT = 4
CUES_PER_BREAK = 12
MAX_BREAK_COUNT = 3
ADVERT_CUE_COUNT = 2  # removing this many cues makes their speech simulate an advert
MAX_OFFSET_SECONDS = 300  # ffsubsync's default of 60 is too small for three breaks

CueTuple = tuple[int, int, str]  # start in ms, end in ms, text


def load_reference_cues(
    audio: Path, cues_directory: Path | None, is_translated: bool
) -> list[CueTuple]:
    """Return the cues of `audio` from `cues_directory` if given, otherwise from its JSON file."""
    if cues_directory:
        paths = cues_directory.glob(f"{audio.stem}.*.srt")
        return [(cue.start, cue.end, cue.text) for path in paths for cue in pysubs2.load(path)]
    reference = json.loads(audio.with_suffix(".json").read_text(encoding="utf-8"))
    text_key = "translation" if is_translated else "text"
    return sorted(
        (round(utterance["start"] * 1000), round(utterance["end"] * 1000), utterance[text_key])
        for utterance in reference.get("utterances", ())
        if utterance.get(text_key)
    )


def desynchronize_cues(
    cues: list[CueTuple], rng: random.Random
) -> tuple[list[CueTuple], list[CueTuple]]:
    """Return (correct cues, the same cues with wrong times) as a test case for `sync`.

    The errors are a random offset, a frame rate mismatch, and inserted or removed ad breaks. Cues
    inside a removed break are in neither list.
    """
    subtitle_fps, video_fps = rng.choice(list(permutations(FRAME_RATES, 2)))
    offset_ms, is_advert_in_subtitles = rng.uniform(2000, 30_000), rng.random() < 0.5
    break_count = min(len(cues) // CUES_PER_BREAK, MAX_BREAK_COUNT)
    break_indices = {len(cues) * (index + 1) // (break_count + 1) for index in range(break_count)}
    expected_cues, shifted_cues, resume_index = [], [], 0
    for index, (start_ms, end_ms, text) in enumerate(cues):
        if index in break_indices:
            is_advert_in_subtitles = not is_advert_in_subtitles
            if is_advert_in_subtitles:
                offset_ms += rng.uniform(5000, 90_000)
            else:
                resume_index = index + ADVERT_CUE_COUNT
                offset_ms -= cues[resume_index][0] - start_ms
        if index >= resume_index:
            expected_cues.append((start_ms, end_ms, text))
            shifted_start_ms, shifted_end_ms = (
                round((time_ms + offset_ms) * video_fps / subtitle_fps)
                for time_ms in (start_ms, end_ms)
            )
            shifted_cues.append((shifted_start_ms, shifted_end_ms, text))
    return expected_cues, shifted_cues


def write_cues(cues: list[CueTuple], path: Path) -> None:
    subtitles = pysubs2.SSAFile()
    subtitles.events = [pysubs2.SSAEvent(start, end, text=text) for start, end, text in cues]
    subtitles.save(path)


def count_restored_cues(expected_cues: list[CueTuple], path: Path, tolerance_ms: int) -> int:
    """Count the `expected_cues` that start within `tolerance_ms` of the same text in `path`."""
    starts_by_text = defaultdict(list)
    for cue in pysubs2.load(path) if path.exists() else ():
        starts_by_text[extract_alphanumerics(cue.text)].append(cue.start)
    return sum(
        any(
            abs(actual_start - expected_start) <= tolerance_ms
            for actual_start in starts_by_text[extract_alphanumerics(text)]
        )
        for expected_start, _, text in expected_cues
    )


def extract_alphanumerics(text: str) -> str:
    return "".join(filter(str.isalnum, pysubs2.SSAEvent(text=text).plaintext))


def build_commands(audio: Path, subtitles: Path, ffsubsync: str | None) -> dict[str, list]:
    """Return each tool's command line, without its output option, by tool name."""
    commands = {"subtool": [*SUBTOOL, "sync", audio, subtitles]}
    if ffsubsync:
        max_offset_option = ["--max-offset-seconds", str(MAX_OFFSET_SECONDS)]
        command: list = [ffsubsync, audio, "-i", subtitles, *max_offset_option]
        commands |= {"ffsubsync": command, "piecewise": [*command, "--split-penalty"]}
    return commands


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--cues", type=Path, metavar="DIRECTORY", help="the reference subtitles")
    parser.add_argument("--translated", action="store_true", help="use the English translations")
    parser.add_argument("--ffsubsync", metavar="PROGRAM", help="also run this ffsubsync executable")
    options = parser.parse_args()
    strict_counts: Counter[str] = Counter()
    loose_counts: Counter[str] = Counter()
    elapsed_seconds: defaultdict[str, float] = defaultdict(float)
    cue_count = 0
    for audio in sorted(options.corpus.glob("*.opus")):
        cues = load_reference_cues(audio, options.cues, options.translated)
        if len(cues) < MIN_CUE_COUNT:
            continue
        expected_cues, shifted_cues = desynchronize_cues(cues, random.Random(audio.stem))
        cue_count += len(expected_cues)
        print(f"{audio.stem:26} {len(expected_cues):4} cues", end="")
        with tempfile.TemporaryDirectory() as temp_directory:
            input_path = Path(temp_directory, "shifted.srt")
            write_cues(shifted_cues, input_path)
            for tool, command in build_commands(audio, input_path, options.ffsubsync).items():
                output_path = Path(temp_directory, f"{tool}.srt")
                start_time = time.perf_counter()
                subprocess.run([*command, "-o", output_path], capture_output=True)
                elapsed_seconds[tool] += time.perf_counter() - start_time
                strict_count = count_restored_cues(expected_cues, output_path, STRICT_TOLERANCE_MS)
                loose_count = count_restored_cues(expected_cues, output_path, LOOSE_TOLERANCE_MS)
                strict_counts[tool] += strict_count
                loose_counts[tool] += loose_count
                print(f"  {tool} {strict_count if output_path.exists() else 'none':>4}", end="")
        print(flush=True)
    for tool, strict_count in strict_counts.items():
        print(
            f"{tool:10} of {cue_count} cues, "
            f"{strict_count / cue_count:6.1%} within {STRICT_TOLERANCE_MS} ms and "
            f"{loose_counts[tool] / cue_count:6.1%} within {LOOSE_TOLERANCE_MS} ms; "
            f"{elapsed_seconds[tool]:.0f} s"
        )


if __name__ == "__main__":
    main()
