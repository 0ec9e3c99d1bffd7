"""Fuzz a parser: every input must either parse or raise SubtoolError.

    pip install atheris
    python tests/fuzz.py subtitles|project|preset|glossary [-max_total_time=60] [CORPUS_DIRECTORY]

It takes libFuzzer's options, and saves a failing input as crash-* in the current directory.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["subtool"]):
    from subtool.captions.checks import check_document
    from subtool.errors import SubtoolError
    from subtool.formats import other_formats, ttml_reader  # noqa: F401 (instrument lazy imports)
    from subtool.formats.subtitles import FORMATS, read_subtitles, render_subtitles
    from subtool.pipeline.glossary import read_glossary
    from subtool.preset import load_preset
    from subtool.preset.loading import BUILT_IN_DIRECTORY
    from subtool.project.storage import read_project

PROJECT_PATH = Path(__file__).parent / "project/version-1/minimal.subtool"
DEFAULT_PRESET, SHORTS_PRESET = load_preset(), load_preset("shorts")
DOCUMENT = read_project(PROJECT_PATH).document


def check_and_render(document, preset):
    check_document(document, preset)
    for format in FORMATS:
        render_subtitles(document, format, preset).encode()


def fuzz_project(path):
    project = read_project(path)
    check_and_render(project.document, project.preset)


TARGETS = {
    "subtitles": (
        lambda path: check_and_render(read_subtitles(path, "utf-8"), DEFAULT_PRESET),
        [render_subtitles(DOCUMENT, format, SHORTS_PRESET) for format in FORMATS]
        + ["{1}{25}One|two"],
    ),
    "project": (fuzz_project, [PROJECT_PATH.read_text("utf-8")]),
    "preset": (
        lambda path: check_and_render(DOCUMENT, load_preset(path)),
        [path.read_text("utf-8") for path in BUILT_IN_DIRECTORY.glob("*.toml")],
    ),
    "glossary": (read_glossary, ['# names\n- Ann Lee\n"Zoë",,\n']),
}


def main():
    target, seeds = TARGETS[sys.argv.pop(1)]
    directory = Path(tempfile.mkdtemp())
    (directory / "seeds").mkdir()
    for index, seed in enumerate(seeds):
        (directory / "seeds" / str(index)).write_text(seed, "utf-8")

    def run_target(data):
        (directory / "input").write_bytes(data)
        with suppress(SubtoolError):
            target(directory / "input")

    atheris.Setup([*sys.argv, "-timeout=5", str(directory / "seeds")], run_target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
