"""The guarantees of docs/formats.md hold after each step of generated command sequences.

Every text edit inserts a unique token, so a lost or duplicated edit is detectable.
"""

import os
import re
import shutil
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

import msgspec
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from subtool.captions.edits.cues import EditError, annotate_cues, delete_cue, set_cue_checked
from subtool.captions.edits.styling import toggle_text_italics
from subtool.captions.edits.text import set_text, split_cue
from subtool.captions.edits.timing import shift_cues
from subtool.cli import app
from subtool.preset import load_preset
from subtool.project.paths import get_state_path
from subtool.project.storage import read_project
from subtool.review.locating import find_reviewable_files
from tests.conftest import isolate_state
from tests.guarantees.commands import (
    CommandResult,
    open_review,
    read_backups,
    read_directory_tree,
    read_words,
    run_subtool,
)
from tests.guarantees.stubs import Recording, install_stubs

EXAMPLE_COUNT = int(os.environ.get("SUBTOOL_STATE_MACHINE_EXAMPLES", "80"))
ORIGINAL = Recording((0, 1, 2, 3, 4, 5))
RECORDINGS = (
    ORIGINAL,
    ORIGINAL._replace(offset_ms=7000),
    ORIGINAL._replace(offset_ms=1070),
    Recording((0, 1, 3, 4, 5)),
    Recording((10, 11, 12, 13)),
)
EDIT_KINDS = (
    "insert",
    "correct",
    "break",
    "split",
    "delete",
    "shift",
    "check",
    "italics",
    "comment",
)
TOKEN_PATTERN = re.compile(r"TOKEN\d+X")

preset_names = st.sampled_from([None, None, "default", "bbc", "shorts"])
rare_flags = st.sampled_from([False, False, False, True])
kill_indices = st.sampled_from([None] * 6 + [0, 1, 2, 3])
indices = st.integers(0, 11)
build_cached_command = cache(app.build_command)


class SimulatedKill(BaseException):
    """Ends a command before an atomic rename."""


@contextmanager
def kill_before_rename(kill_index):
    """Abort the block before its rename number `kill_index`, from 0. None never aborts it."""
    rename_indices, replace_path = count(), Path.replace

    def replace_or_kill(path, target):
        if next(rename_indices) == kill_index:
            raise SimulatedKill
        return replace_path(path, target)

    with pytest.MonkeyPatch.context() as monkeypatch, suppress(SimulatedKill):
        monkeypatch.setattr(Path, "replace", replace_or_kill)
        yield


def list_words(cues):
    return [word for cue in cues for word in cue.text.split()]


def find_tokens(text):
    return set(TOKEN_PATTERN.findall(text))


def format_options(**values):
    """Return command-line options for the `values` that are set."""
    return " ".join(
        f"--{name}" if value is True else f"--{name} {value}"
        for name, value in values.items()
        if value
    )


class LibraryMachine(RuleBasedStateMachine):
    """One media file, its project, a copy of the project in out/, and subtitle files."""

    def __init__(self):
        super().__init__()
        self.root, self.monkeypatch = Path(tempfile.mkdtemp()), pytest.MonkeyPatch()
        isolate_state(self.monkeypatch, self.root)
        self.monkeypatch.setenv("XDG_CACHE_HOME", str(self.root / "cache"))
        self.monkeypatch.setattr(app, "build_command", build_cached_command)
        self.session = install_stubs(self.monkeypatch)
        (self.root / "library").mkdir()
        self.monkeypatch.chdir(self.root / "library")
        self.stem, self.ids, self.reviews = "film", count(1), {}
        self.project_tokens, self.copy_tokens, self.file_tokens = set(), set(), set()
        self.reported_tokens = set()  # quoted in a warning
        self.removed_words = set()  # deleted or corrected in a project
        self.deleted_words = set()  # must stay out of the project's cues
        self.has_same_speech = True  # every recording so far had all of the original's sentences
        self.has_forced = False
        self.export_patterns = {"{}.en.srt"}  # formatted with `stem`

    def teardown(self):
        self.monkeypatch.undo()
        shutil.rmtree(self.root)

    @property
    def media_path(self):
        return Path(f"{self.stem}.mkv")

    @property
    def project_path(self):
        return Path(f"{self.stem}.en.subtool")

    @property
    def copy_path(self):
        return "out" / self.project_path

    def select_subtitle_file(self, index):
        paths = sorted(path for path in Path().rglob("*") if path.suffix in (".srt", ".vtt"))
        return paths[index % len(paths)]

    def record_output(self, output):
        if "unmatched_cues" in output:  # a warning quotes only the first few cues
            for path in Path().rglob("*.subtool"):
                cues = read_project(path).document.unmatched_cues
                self.reported_tokens |= find_tokens(" ".join(list_words(cues)))

    def run_checked(self, command_line, kill_index, preset=None, formats=None, is_copy=False):
        """Run a command, and check its transcriptions and the project's stored settings."""
        before, request_count = read_project(self.project_path), self.session.request_count
        result = CommandResult(137, "unmatched_cues")  # a kill suppresses the warnings
        with kill_before_rename(kill_index):
            result = run_subtool(command_line)
        self.record_output(result.output)
        self.has_forced |= "--force" in command_line and not command_line.startswith("batch")
        if before.document.words == self.transcript.words and "--force" not in command_line:
            assert self.session.request_count == request_count
        after = read_project(self.project_path)
        if is_copy or not preset:
            assert after.preset.layout == before.preset.layout
        elif result.exit_code == 0 and not command_line.startswith("batch"):
            assert after.preset.layout == load_preset(preset).layout
        if is_copy or (not formats and preset in (None, "default")):  # other presets set formats
            assert after.choices.overrides == before.choices.overrides
        return result

    def check_exports(self, output):
        """Assert that each export has the project's words, or that `output` calls it stale."""
        expected_words = list_words(read_project(self.project_path).document.cues)
        for pattern in self.export_patterns:
            path = Path(pattern.format(self.stem))
            is_reported = path.name in output and "stale" in output.lower()
            assert is_reported or read_words(path) == expected_words, (path, output)

    def discard_export(self, path):
        self.export_patterns -= {
            p for p in self.export_patterns if p.format(self.stem) == str(path)
        }

    @initialize()
    def create_library(self):
        self.replace_media(ORIGINAL)
        assert run_subtool(f"make {self.media_path} --model tiny").exit_code == 0

    @rule(recording=st.sampled_from(RECORDINGS))
    def replace_media(self, recording):
        self.media_path.write_bytes(msgspec.json.encode(recording))
        os.utime(self.media_path, (mtime := next(self.ids), mtime))
        self.transcript = recording.build_transcript()
        self.has_same_speech &= recording.sentence_ids == ORIGINAL.sentence_ids

    @rule(
        is_batch=st.booleans(),
        preset=preset_names,
        formats=st.sampled_from([None, None, "srt,vtt", "vtt"]),
        force=rare_flags,
        is_copy=rare_flags,
        kill_index=kill_indices,
    )
    def run_make(self, is_batch, preset, formats, force, is_copy, kill_index):
        options = format_options(
            preset=preset, format=formats, force=force, output=is_copy and "out"
        )
        command = "batch ." if is_batch else f"make {self.media_path}"
        exit_code, output = self.run_checked(
            f"{command} {options}", kill_index, preset, formats, is_copy
        )
        if exit_code or "skipped" in output:
            is_conflict = "is not an unmodified output" in output
            assert exit_code in (0, 137) or (is_conflict and (is_batch or not force)), output
            return
        project = read_project(self.copy_path if is_copy else self.project_path)
        document = project.document
        assert document.words == self.transcript.words
        if is_copy:
            text = " ".join(list_words(document.cues + document.unmatched_cues))
            assert self.project_tokens <= find_tokens(text)
        else:
            if formats and not is_batch:
                self.export_patterns |= {f"{{}}.en.{name}" for name in formats.split(",")}
            self.check_exports(output)

    @rule(preset=preset_names, unlock=rare_flags, is_variant=rare_flags, kill_index=kill_indices)
    def reflow_project(self, preset, unlock, is_variant, kill_index):
        options = format_options(preset=preset, unlock=unlock, output=is_variant and "variant.srt")
        before = read_project(self.project_path).document
        exit_code, output = self.run_checked(
            f"reflow {self.project_path} {options}", kill_index, preset, is_copy=is_variant
        )
        after = read_project(self.project_path).document
        assert after.words == before.words
        assert Counter(list_words(after.cues)) == Counter(list_words(before.cues))
        if not unlock:
            assert {cue for cue in before.cues if cue.is_layout_locked} <= set(after.cues)
        if exit_code == 0 and after.cues:
            self.export_patterns |= {"variant.srt"} if is_variant else set()
            self.check_exports(output)

    @rule(
        pattern=st.sampled_from(["{}.en.vtt", "delivery/final.srt"]),
        force=rare_flags,
        kill_index=kill_indices,
    )
    def export_project(self, pattern, force, kill_index):
        options = format_options(output=pattern.format(self.stem), force=force)
        exit_code, output = self.run_checked(f"export {self.project_path} {options}", kill_index)
        if exit_code == 0:
            self.export_patterns.add(pattern)
            self.check_exports(output)

    @rule(
        command=st.sampled_from(["sync", "reflow", "export"]),
        source_index=indices,
        target_index=indices,
        force=rare_flags,
        kill_index=kill_indices,
    )
    def convert_file(self, command, source_index, target_index, force, kill_index):
        source, target = map(self.select_subtitle_file, (source_index, target_index))
        prefix = f"sync {self.media_path}" if command == "sync" else command
        content = target.read_bytes()
        options = format_options(output=target, force=force)
        self.run_checked(f"{prefix} {source} {options}", kill_index)
        if target.read_bytes() != content:
            self.discard_export(target)

    @rule(index=indices)
    def edit_file_externally(self, index):
        path, token = self.select_subtitle_file(index), f"TOKEN{next(self.ids)}X"
        path.write_text(f"{path.read_text().rstrip()}\n\n00:01:00.000 --> 00:01:02.000\n{token}\n")
        self.file_tokens.add(token)
        self.discard_export(path)

    @rule(
        edits=st.lists(st.tuples(st.sampled_from(EDIT_KINDS), indices), min_size=1, max_size=3),
        save=st.booleans(),
        close=st.booleans(),
        kill_index=kill_indices,
    )
    def review_project(self, edits, save, close, kill_index):
        self.review_path(self.project_path, edits, save, close, kill_index)

    @rule(
        index=indices,
        kind=st.sampled_from(["insert", "break", "shift"]),
        save=st.booleans(),
        close=st.booleans(),
    )
    def review_file(self, index, kind, save, close):
        [path] = find_reviewable_files(self.select_subtitle_file(index))
        self.review_path(path, [(kind, index)], save, close, None)

    def review_path(self, path, edits, save, close, kill_index):
        review = self.reviews.pop(path, None) or open_review(path)
        is_project = path == self.project_path
        words = read_project(self.project_path).document.words
        tokens = {self.project_path: self.project_tokens, self.copy_path: self.copy_tokens}.get(
            path, self.file_tokens
        )
        for kind, index in edits:
            before = review.document
            with suppress(EditError):
                after = self.apply_edit(review, kind, index) if before.cues else before
                self.record_output(review.autosave_document(after, 0))
                old_words, new_words = set(list_words(before.cues)), set(list_words(after.cues))
                tokens |= new_words - old_words
                tokens -= old_words - new_words
                self.removed_words |= old_words - new_words
                self.deleted_words |= old_words - new_words if is_project else set()
        if save:
            is_killed = True
            with kill_before_rename(kill_index):
                result = review.save_document(review.document, 0)
                is_killed = False
                if is_project:
                    self.check_exports(result.message)
                elif path.suffix != ".subtool":
                    self.discard_export(review.path)
                    assert read_words(review.path) == list_words(review.document.cues)
            close |= is_killed
        assert read_project(self.project_path).document.words == words
        if close:
            review.release_lock()
        else:
            self.reviews[review.path] = review

    def apply_edit(self, review, kind, index):
        document = review.document
        index %= len(document.cues)
        text, token = document.cues[index].text, f"TOKEN{next(self.ids)}X"
        match kind:
            case "insert":
                return set_text(document, index, f"{text} {token}")
            case "correct":
                return set_text(document, index, re.sub(r"\S+", token, text, count=1))
            case "break":
                return set_text(document, index, f"{token}\n{' '.join(text.split())}")
            case "split":
                return split_cue(document, index, len(text) // 2, review.preset.layout)
            case "delete":
                return delete_cue(document, index)
            case "shift":
                return shift_cues(document, index, 1500)
            case "italics":
                return toggle_text_italics(document, index, (0, 0))
            case "comment":
                return annotate_cues(document, slice(index, index + 1), comment="note")
            case "check":
                return set_cue_checked(document, index, True)

    @precondition(lambda self: not self.reviews)
    @rule(rename_files=st.booleans())
    def move_library(self, rename_files):
        directory = Path.cwd()
        os.chdir(self.root)
        os.chdir(directory.rename(self.root / f"library{next(self.ids)}"))
        if rename_files:
            stem = f"film{next(self.ids)}"
            for path in list(Path().rglob(f"{self.stem}.*")):
                path.rename(path.with_name(stem + path.name.removeprefix(self.stem)))
            self.stem = stem

    @invariant()
    def check_file_tokens(self):
        files = read_directory_tree(Path()) | read_directory_tree(get_state_path("review"))
        text = b"\n".join(files.values()).decode() + (read_backups() if self.has_forced else "")
        assert self.file_tokens <= find_tokens(text)

    @invariant()
    def check_projects(self):
        for path in Path().rglob("*.subtool"):
            document, is_copy = read_project(path).document, path == self.copy_path
            words = list_words(document.cues)
            assert [word for word, total in Counter(words).items() if total > 1] == []
            spoken_words = {word.text.strip() for word in document.words}
            assert spoken_words - self.removed_words - set(words) == set()
            unmatched_tokens = set(list_words(document.unmatched_cues)) & self.reported_tokens
            tokens = self.copy_tokens if is_copy else self.project_tokens
            assert tokens - set(words) - unmatched_tokens == set()
            if not is_copy and self.has_same_speech:
                assert not document.unmatched_cues
                assert self.deleted_words & set(words) == set()


TestLibrary = LibraryMachine.TestCase
TestLibrary.settings = settings(
    max_examples=EXAMPLE_COUNT,
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
