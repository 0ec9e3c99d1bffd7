"""Time the review screen on a 3-hour, 3,000-cue film, as a whole process in a real terminal.

    python benchmarks/review.py

Each latency is measured from starting the process, or writing a key, until the terminal receives
the text that shows the result. Requires a POSIX pseudo-terminal, and an English Hunspell
dictionary, because spelling is on.
"""

import fcntl
import os
import pty
import random
import re
import select
import statistics
import struct
import subprocess
import tempfile
import termios
import time
from pathlib import Path

from measure import SUBTOOL

from subtool.document import Cue, Document, Flag, Word
from subtool.formats.subtitles import render_subtitles
from subtool.preset import load_preset
from subtool.project.schema import Project
from subtool.project.storage import write_project
from subtool.review.spelling.dictionaries import describe_missing_dictionary, find_dictionary

CUE_COUNT = 3000
CUE_INTERVAL_MS = 3600
TERMINAL_ROWS = 50
TERMINAL_COLUMNS = 160
STARTUP_COUNT = 5
KEY_PRESS_COUNT = 30
KEY_INTERVAL_SECONDS = 0.08  # fast typing, so that autosaves run between key presses
OUTPUT_TIMEOUT_SECONDS = 60
ANSI_ESCAPE_PATTERN = re.compile(r"\x1b\[[0-9;?<>=$ ]*[A-Za-z]")
VOCABULARY_SIZE = 4000  # distinct words, which the dictionary has to look up
MISSPELLING_INTERVAL = 25  # cues
MISSPELT_WORD = "recieve"


def read_vocabulary() -> list[str]:
    """Return lowercase words of the dictionary that are short enough for five to fit a line."""
    if not (path := find_dictionary("en")):
        raise SystemExit(describe_missing_dictionary("en"))
    words = re.findall(r"^([a-z]{3,5})/", path.read_text(errors="ignore"), re.MULTILINE)
    return random.Random(0).sample(words, VOCABULARY_SIZE)


def build_document() -> Document:
    rng, cues, vocabulary = random.Random(0), [], read_vocabulary()
    for start in range(0, CUE_COUNT * CUE_INTERVAL_MS, CUE_INTERVAL_MS):
        texts = rng.choices(vocabulary, k=10)
        if len(cues) % MISSPELLING_INTERVAL == 0:
            texts[2] = MISSPELT_WORD
        words = [
            Word(f" {text}", start + 280 * index, start + 280 * index + 240, rng.random())
            for index, text in enumerate(texts)
        ]
        text = f"{' '.join(texts[:5])}\n{' '.join(texts[5:])}"
        span = start, start + CUE_INTERVAL_MS  # layout gives every cue one
        cues.append(Cue(start, span[1] - 400, text, tuple(words), transcript_span=span))
    return Document(
        "en",
        "en",
        CUE_COUNT * CUE_INTERVAL_MS,
        (25, 1),
        words=tuple(word for cue in cues for word in cue.words),
        speech=tuple((cue.start, cue.words[-1].end) for cue in cues),
        shot_changes=tuple(range(1000, CUE_COUNT * CUE_INTERVAL_MS, 5000)),
        flags=tuple(
            Flag(cue.start, cue.start + 240, "unsure", "low confidence") for cue in cues[::20]
        ),
        cues=tuple(cues),
    )


def write_input_files(directory: Path) -> None:
    document, preset = build_document(), load_preset()
    write_project(directory / "film.en.subtool", Project(document, preset, media="film.mkv"))
    (directory / "film.en.sdh.srt").write_text(render_subtitles(document, "srt", preset))
    noise = "anoisesrc=r=8000:d=10,tremolo=f=3:d=1"
    ffmpeg = ["ffmpeg", "-v", "error"]
    sources = ["-f", "lavfi", "-i", noise, "-f", "lavfi", "-i", "color=s=32x18:r=1:d=10"]
    codecs = ["-c:a", "pcm_s16le", "-c:v", "mpeg4"]
    subprocess.run([*ffmpeg, *sources, *codecs, directory / "part.mkv"], check=True)
    (directory / "mpv.conf").write_text("vo=null\nao=null\n")
    loop_input = [
        "-stream_loop",
        str(CUE_COUNT * CUE_INTERVAL_MS // 10_000 - 1),
        "-i",
        directory / "part.mkv",
    ]
    subprocess.run([*ffmpeg, *loop_input, "-c", "copy", directory / "film.mkv"], check=True)


class Terminal:
    def __init__(self, path: Path) -> None:
        self.master_fd, slave_fd = pty.openpty()
        fcntl.ioctl(
            slave_fd, termios.TIOCSWINSZ, struct.pack("HHHH", TERMINAL_ROWS, TERMINAL_COLUMNS, 0, 0)
        )
        xdg_env = {f"XDG_{kind}_HOME": str(path.parent / kind) for kind in ("STATE", "CACHE")}
        # With DISPLAY set, mpv loads the edited subtitles; vo=null keeps its window closed.
        mpv_env = {"MPV_HOME": str(path.parent), "DISPLAY": "unused"}
        self.process = subprocess.Popen(
            [*SUBTOOL, "review", path],
            stdin=slave_fd,
            stdout=slave_fd,
            stderr=slave_fd,
            env={**os.environ, **xdg_env, **mpv_env, "TERM": "xterm-256color"},
        )
        os.close(slave_fd)

    def wait_for_text(self, text: str, keys: str = "") -> float:
        """Send `keys`, and return the milliseconds until `text` is drawn."""
        start_time, received = time.perf_counter(), b""
        os.write(self.master_fd, keys.encode())
        while text not in ANSI_ESCAPE_PATTERN.sub("", received.decode(errors="ignore")):
            if not select.select([self.master_fd], [], [], OUTPUT_TIMEOUT_SECONDS)[0]:
                raise TimeoutError(
                    f"{text!r} was not drawn: no output for {OUTPUT_TIMEOUT_SECONDS} s"
                )
            received += os.read(self.master_fd, 1 << 20)
        return (time.perf_counter() - start_time) * 1000

    def drain_output(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while select.select([self.master_fd], [], [], max(deadline - time.perf_counter(), 0))[0]:
            os.read(self.master_fd, 1 << 20)

    def close(self) -> None:
        self.wait_for_text("", "\x11")
        while self.process.poll() is None:
            try:
                self.drain_output(0.1)
            except OSError:  # the process has closed the terminal
                self.process.wait()
        os.close(self.master_fd)


def print_latencies(name: str, latencies_ms: list[float]) -> None:
    median_ms, worst_ms = statistics.median(latencies_ms), max(latencies_ms)
    print(f"{name:<28} median {median_ms:6.0f} ms   worst {worst_ms:6.0f} ms")


def measure_startup(path: Path) -> None:
    latencies_ms = []
    for _ in range(STARTUP_COUNT):
        start_time, terminal = time.perf_counter(), Terminal(path)
        terminal.wait_for_text("Cue 1 ")
        latencies_ms.append((time.perf_counter() - start_time) * 1000)
        terminal.close()
    print_latencies(f"first screen, {path.suffix}", latencies_ms)


def measure_key_latencies(path: Path) -> None:
    terminal = Terminal(path)
    print_latencies("waveform, first time", [terminal.wait_for_text("█")])

    def measure_key_presses(name: str, steps: list[tuple[str, str]]) -> None:
        latencies_ms = []
        for keys, expected_text in steps:
            terminal.drain_output(KEY_INTERVAL_SECONDS)
            latencies_ms.append(terminal.wait_for_text(expected_text, keys))
        print_latencies(name, latencies_ms)

    terminal.drain_output(1)
    press_numbers = range(1, KEY_PRESS_COUNT + 1)
    measure_key_presses("next cue", [("\x1b[B", f"Cue {n + 1} ") for n in press_numbers])
    measure_key_presses("next flag", [("n", f"Cue {20 * n + 21} ") for n in press_numbers])
    measure_key_presses("nudge", [("k", f"{3.2 - n * 0.04:.2f} s") for n in press_numbers])
    measure_key_presses("undo", [("u", f"{2 + n * 0.04:.2f} s") for n in press_numbers])
    measure_key_presses("split, merge", [("s", "/3001"), ("m", "/3000")] * (KEY_PRESS_COUNT // 2))
    measure_key_presses("select down", [("\x1b[1;2B", f" {n + 1} of 3,") for n in press_numbers])
    measure_key_presses(
        "range italics", [("I", "⟨"), ("u", "Undid"), ("U", "Redid"), ("u", "Undid")]
    )
    measure_key_presses("all italics", [("\x01", "3,000 of"), ("I", "⟨"), ("u", "Undid")])
    measure_key_presses(
        "edit, commit", [("\r", "new line"), ("\r", "snap")] * (KEY_PRESS_COUNT // 2)
    )
    terminal.wait_for_text("new line", "\r")
    measure_key_presses("type a letter", [("x", "x" * n) for n in press_numbers])
    terminal.wait_for_text("snap", "\r")
    cues = build_document().cues
    ranked_indices = sorted(range(CUE_COUNT), key=lambda index: cues[index].confidence)
    titles = [f"Cue {index + 1} " for index in ranked_indices]
    measure_key_presses("next by confidence", [("z", title) for title in titles[:KEY_PRESS_COUNT]])
    measure_key_presses(
        "check and next", [("y", title) for title in titles[KEY_PRESS_COUNT : 2 * KEY_PRESS_COUNT]]
    )
    terminal.wait_for_text(f"Cue {MISSPELLING_INTERVAL} ", f"g{MISSPELLING_INTERVAL}\r")
    measure_key_presses(
        "next misspelling", [("W", f"Cue {MISSPELLING_INTERVAL * n + 1} ") for n in press_numbers]
    )
    pair_count = KEY_PRESS_COUNT // 2
    measure_key_presses("suggestions", [("A", "Alternatives for"), ("e", "new line")])
    terminal.wait_for_text("snap", "\r")
    measure_key_presses("speed", [("}", "1.25×"), ("{", "speed 1×")] * pair_count)
    measure_key_presses("time format", [("V", "timecode at"), ("V", "milliseconds")] * pair_count)
    measure_key_presses("times dialog", [("E", "Times of cue"), ("\r", "snap")] * pair_count)
    measure_key_presses("palette", [(":", "Commands"), ("\r", "new line"), ("\r", "snap")] * 10)
    terminal.wait_for_text("Cue 1 ", "\x1b[H")
    measure_key_presses("add to the glossary", [("G", MISSPELT_WORD)])
    terminal.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        write_input_files(directory := Path(temp_directory))
        measure_startup(directory / "film.en.subtool")
        measure_startup(directory / "film.en.sdh.srt")
        measure_key_latencies(directory / "film.en.subtool")
