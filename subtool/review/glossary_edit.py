"""Read and extend the glossary that `make` uses for the media in a directory."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import tomlkit
from msgspec.structs import replace

from subtool.errors import SubtoolError
from subtool.files import read_text, rewrite_text
from subtool.pipeline.glossary import MAX_TERM_LENGTH, find_affected_spans, read_glossary
from subtool.pipeline.library import DirectoryListing, list_directory, walk_directories
from subtool.pipeline.output_writer import update_project
from subtool.pipeline.settings import (
    SETTINGS_FILE_NAME,
    JobOptions,
    find_settings_files,
    load_requested_preset,
)
from subtool.project.cache_keys import compute_digest
from subtool.project.locks import lock_for_writing
from subtool.project.paths import PROJECT_SUFFIX
from subtool.project.schema import Project, TranscriptKey
from subtool.project.storage import read_header, read_project
from subtool.review.file_changes import FileChange, read_optional_bytes

DEFAULT_GLOSSARY_NAME = "glossary.txt"


class GlossaryUpdate(NamedTuple):
    path: Path
    terms: tuple[str, ...]  # all of them, after the update
    changes: list[FileChange]  # the glossary, then the settings file; empty if it had the term


def read_glossary_terms(directory: Path, options: JobOptions) -> tuple[str, ...]:
    """Return the terms of the glossary that applies to `directory`.

    Without one, return the terms that its projects have stored from `make --glossary`.
    """
    if path := _find_configured_glossary(directory, options):
        return read_glossary(path) if path.exists() else ()
    return _read_stored_terms([list_directory(directory)])


def add_glossary_term(directory: Path, term: str, options: JobOptions) -> GlossaryUpdate:
    """Append `term` to the glossary of `directory`, unless it is there.

    If no glossary is configured, create one and set `glossary` in the directory's settings file.
    It starts with the projects' stored terms, because `make` would otherwise remove those.
    """
    term = " ".join(unicodedata.normalize("NFC", term).split())
    configured_path = _find_configured_glossary(directory, options)
    path = configured_path or directory / DEFAULT_GLOSSARY_NAME
    _validate_addition(directory, path, term)
    with lock_for_writing(path):
        terms = (
            [term] if configured_path else [*_read_stored_terms(walk_directories(directory)), term]
        )
        present_terms = read_glossary(path) if path.exists() else ()
        changes = []
        if lines := "".join(f"{t}\n" for t in dict.fromkeys(terms) if t not in present_terms):
            text = _read_optional_text(path)
            separator = "\n" if text and not text.endswith("\n") else ""
            changes.append(_change_text(path, text + separator + lines))
        if not configured_path:
            settings = tomlkit.parse(_read_optional_text(directory / SETTINGS_FILE_NAME))
            settings["glossary"] = DEFAULT_GLOSSARY_NAME
            changes.append(_change_text(directory / SETTINGS_FILE_NAME, settings.as_string()))
        return GlossaryUpdate(path, read_glossary(path), changes)


def add_accepted_word(directory: Path, word: str, options: JobOptions) -> GlossaryUpdate:
    """Add the correctly spelt `word` to the glossary, leaving every transcript current.

    `make` transcribes the utterances that resemble a new term again. To prevent that, the term is
    added to the cache key of each project under `directory` that has one. This reads every project,
    so call it in a thread.
    """
    configured_path = _find_configured_glossary(directory, options)
    old_terms = read_glossary_terms(directory, options) if configured_path else ()
    update = add_glossary_term(directory, word, options)
    new_terms = [term for term in update.terms if term not in old_terms]
    for path, key in _iter_transcript_keys(walk_directories(directory)) if new_terms else ():
        with suppress(SubtoolError):  # `make` reports a project that is unreadable or unwritable
            glossary_path = _find_configured_glossary(path.parent, options)
            if glossary_path and glossary_path.resolve() == update.path.resolve():
                _extend_cache_key(path, key, old_terms, new_terms)
    return update


def _extend_cache_key(
    path: Path, key: TranscriptKey, old_terms: Sequence[str], new_terms: Sequence[str]
) -> None:
    """Add `new_terms` to `key`, stored in the project `path`, if they would make it stale."""
    is_digest_current = key.glossary_digest == compute_digest(*old_terms)
    stored_terms = old_terms if is_digest_current else key.glossary
    added_terms = [term for term in new_terms if term not in stored_terms]
    new_key = replace(key, glossary=(*stored_terms, *added_terms), glossary_digest="")

    def replace_key(project: Project | None) -> Project:
        if project is None or project.transcript_key != key:
            raise SubtoolError(f"{path}: changed while its cache key was being updated")
        return replace(project, transcript_key=new_key)

    if key.glossary_digest or find_affected_spans(read_project(path).document, added_terms, ()):
        update_project(path, replace_key)


def _validate_addition(directory: Path, path: Path, term: str) -> None:
    """Raise SubtoolError if `term` is too long, or the glossary `path` is in an unexpected tree.

    It must be under `directory` or the directory of a settings file that applies to it: settings
    files are untrusted, and could name any path.
    """
    allowed_roots = [directory, *(file.parent for file in find_settings_files(directory))]
    if not any(path.resolve().is_relative_to(root.resolve()) for root in allowed_roots):
        raise SubtoolError(
            f"{path}: the glossary is outside the directory {directory}; "
            f"add '{term}' to it manually"
        )
    if not 0 < len(term) <= MAX_TERM_LENGTH:
        raise SubtoolError(f"{path}: a term must have 1 to {MAX_TERM_LENGTH} characters")


def _find_configured_glossary(directory: Path, options: JobOptions) -> Path | None:
    path = load_requested_preset(options, find_settings_files(directory)).glossary
    return Path(path) if path else None


def _read_stored_terms(listings: Iterable[DirectoryListing]) -> tuple[str, ...]:
    keys = (key for _, key in _iter_transcript_keys(listings))
    return tuple(dict.fromkeys(term for key in keys for term in key.glossary))


def _iter_transcript_keys(
    listings: Iterable[DirectoryListing],
) -> Iterator[tuple[Path, TranscriptKey]]:
    """Yield (path, cache key) for each readable, transcribed project in `listings`."""
    for listing in listings:
        for path in (listing.path / n for n in listing.files if n.endswith(PROJECT_SUFFIX)):
            with suppress(SubtoolError):
                if (key := read_header(path).transcript_key) and not key.script_digest:
                    yield path, key


def _read_optional_text(path: Path) -> str:
    return read_text(path) if path.exists() else ""


def _change_text(path: Path, text: str) -> FileChange:
    old_data = read_optional_bytes(path)
    rewrite_text(path, text)
    return FileChange(path, old_data, read_optional_bytes(path))
