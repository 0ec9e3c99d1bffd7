import asyncio

import pytest
from textual.events import Key

from subtool.document import Cue, Document, Flag, Removal, Word
from subtool.pipeline.output_writer import update_project
from subtool.pipeline.settings import JobOptions
from subtool.preset import load_preset
from subtool.project.schema import OutputRecord, Project
from subtool.review.launch import build_app
from subtool.review.locating import find_reviewable_files
from subtool.review.preferences import write_preference
from subtool.review.screens.editor import EditorScreen
from subtool.review.spelling import dictionaries
from subtool.review.transcription_worker import SUBPROCESS_ENVIRONMENT

WAIT_TIMEOUT_SECONDS = 90


@pytest.fixture(autouse=True)
def subprocess_environment(monkeypatch):
    """Restore the environment variables that starting the transcription worker sets."""
    for variable in SUBPROCESS_ENVIRONMENT:
        monkeypatch.setenv(variable, "")


@pytest.fixture(autouse=True)
def null_devices(monkeypatch, tmp_path_factory):
    """Configure the real mpv and ffplay to open no window and no audio device."""
    mpv_home = tmp_path_factory.mktemp("mpv")
    (mpv_home / "mpv.conf").write_text("vo=null\nao=null\nload-scripts=no\nosc=no\nytdl=no\n")
    monkeypatch.setenv("MPV_HOME", str(mpv_home))
    monkeypatch.setenv("DISPLAY", "unused")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    for variable in ("SSH_CONNECTION", "SSH_TTY", "NO_COLOR"):
        monkeypatch.delenv(variable, raising=False)


CUE_STARTS_AND_TEXTS = [
    (4000, "Complimenti, avete installato\ncon successo il centralino."),
    (8000, "[door slams] Asterisk è pronto."),
    (12_000, "Questa riga è davvero troppo lunga per stare su una riga sola."),
    (17_000, "字幕の幅も揃います。"),
    (26_000, "Grazie da Asterisk."),
]


def build_cue(start_ms, text):
    """Return a cue with one 320 ms word every 400 ms, ending 1080 ms after the last word."""
    words = [
        Word(f" {word}", start_ms + 400 * index, start_ms + 400 * index + 320, 0.9)
        for index, word in enumerate(text.split())
    ]
    return Cue(start_ms, words[-1].end + 1080, text, tuple(words))


@pytest.fixture
def document():
    cues = tuple(build_cue(start_ms, text) for start_ms, text in CUE_STARTS_AND_TEXTS)
    return Document(
        "it",
        "it",
        32_000,
        (25, 1),
        words=tuple(word for cue in cues for word in cue.words),
        speech=((4000, 7000), (22_000, 24_000)),
        shot_changes=(9760, 16_280, 20_640),
        flags=(Flag(8800, 9120, "unsure", "low confidence in “Asterisk”"),),
        removals=(Removal(build_cue(29_000, "Sottotitoli di nessuno").words, "no speech here"),),
        cues=cues,
    )


@pytest.fixture
def project_factory(tmp_path, document):
    """Return a function that writes a project file and an SRT file, as `subtool make` does."""

    def write_project_files(stem="congratulations", document=document):
        path, preset = tmp_path / f"{stem}.it.subtool", load_preset()
        project = Project(document, preset, media="congratulations.mkv")
        update_project(
            path, lambda _: project, {path.with_suffix(".srt"): OutputRecord(format="srt")}
        )
        return path

    return write_project_files


@pytest.fixture
def project_path(project_factory):
    return project_factory()


@pytest.fixture
def no_dictionaries(monkeypatch, isolated_state_directory):
    """Hide this machine's dictionaries, and the hint about them, from the screens under test."""
    monkeypatch.delenv("DICPATH", raising=False)
    monkeypatch.setattr(dictionaries, "SYSTEM_DIRECTORY_PATTERNS", {"linux": ()})
    for language in ("en", "it"):
        write_preference(f"dictionary-hint-{language}", "shown")


@pytest.fixture
def app_factory(no_dictionaries):
    return lambda path, **options: build_app(
        path, find_reviewable_files(path), JobOptions(**options)
    )


class AppDriver:
    """Sends key events to a running app and reads its rendered screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def cues(self):
        return self.editor.session.document.cues

    @property
    def editor(self):
        return next(screen for screen in self.app.screen_stack if isinstance(screen, EditorScreen))

    @property
    def screen_text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press_keys(self, *keys):
        """Post `keys` in one burst, as fast typing arrives over a slow connection."""
        for key in keys:
            character = key if len(key) == 1 else {"space": " "}.get(key)
            self.app.post_message(Key("space" if key == " " else key, character))
        await self.pilot.pause()

    async def wait_until(self, condition):
        async with asyncio.timeout(WAIT_TIMEOUT_SECONDS):
            while not condition():
                await asyncio.sleep(0.02)

    async def wait_for_text(self, text):
        try:
            await self.wait_until(lambda: text in self.screen_text)
        except TimeoutError:
            pytest.fail(f"{text!r} is not on the screen:\n{self.screen_text}")


@pytest.fixture
def review_runner(app_factory):
    """`@review_runner(path)` opens `path` in the app and runs the coroutine with an `AppDriver`."""

    def make_decorator(path, size=(80, 24), **options):
        async def run_scenario(scenario):
            async with app_factory(path, **options).run_test(size=size) as pilot:
                await scenario(AppDriver(pilot))

        return lambda scenario: asyncio.run(run_scenario(scenario))

    return make_decorator
