"""Time the whole `export` and `check` processes, for each input format.

python benchmarks/formats.py [CUE_COUNT]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from measure import SUBTOOL, measure_command

from subtool.document import Cue, Document, Word
from subtool.formats.subtitles import render_subtitles
from subtool.preset import load_preset
from subtool.project.schema import Project
from subtool.project.storage import write_project

RUN_COUNT = 3


def build_cue(cue_index: int) -> Cue:
    """Return a two-line cue of 3.5 s with word timestamps. Consecutive cues start 4 s apart."""
    start_ms = cue_index * 4000
    text = f"It wasn’t line {cue_index}, she said,\nbut something rather like it."
    words = tuple(
        Word(f" {word}", start_ms + index * 300, start_ms + index * 300 + 280)
        for index, word in enumerate(text.split())
    )
    return Cue(start_ms, start_ms + 3500, text, words)


def measure_median_seconds(*arguments: str | Path) -> float:
    """Run subtool with `arguments` RUN_COUNT times, and return the median elapsed time."""
    return statistics.median(
        measure_command(*SUBTOOL, *arguments).seconds for _ in range(RUN_COUNT)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cue_count", type=int, nargs="?", default=2000)
    cue_count = parser.parse_args().cue_count
    cues, preset = tuple(map(build_cue, range(cue_count))), load_preset()
    document = Document("en", words=tuple(word for cue in cues for word in cue.words), cues=cues)
    print(f"{cue_count} cues: median seconds of {RUN_COUNT} runs\ninput     export  check")
    with tempfile.TemporaryDirectory() as temp_directory:
        for format_name in ("subtool", "srt", "vtt", "ass", "ttml", "json"):
            path = Path(temp_directory, f"film.en.{format_name}")
            if format_name == "subtool":
                write_project(path, Project(document, preset))
            else:
                path.write_text(render_subtitles(document, format_name, preset), encoding="utf-8")
            export_seconds = measure_median_seconds(
                "export", path, "-f", "ttml", "-o", Path(temp_directory, format_name)
            )
            check_seconds = measure_median_seconds("check", path)
            print(f"{format_name:9} {export_seconds:6.2f} {check_seconds:6.2f}")


if __name__ == "__main__":
    main()
