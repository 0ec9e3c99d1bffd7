"""Read and write project files. Changes go through `pipeline.output_writer.update_project`."""

from codecs import BOM_UTF8
from itertools import batched
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.json import decode, encode
from msgspec.structs import replace

from subtool.document import Cue, Document, Word
from subtool.errors import SubtoolError
from subtool.files import MEGABYTE, read_bytes, translate_os_errors, write_atomically
from subtool.project.migrations import migrate_project_1
from subtool.project.schema import Project

PROJECT_VERSION = 2
MAX_PROJECT_BYTES = 100 * MEGABYTE
VALIDATION_BATCH_SIZE = 200
_DOCUMENT_KEY = b'"document":'
_EMPTY_DOCUMENT = Document()


class _Versioned(Struct):
    version: int


def read_project(path: Path, expected: Project | None = None) -> Project:
    """Read a project of any version. Return `expected`, without decoding, if the file equals it."""
    data = read_bytes(path, MAX_PROJECT_BYTES)
    if expected and data == _encode_project(expected):
        return expected
    return _decode_project(path, data)


def read_header(path: Path) -> Project:
    """Return a project with an empty document, reading only the file's first line."""
    with translate_os_errors(path, "read"), path.open("rb") as file:
        line, next_key = file.readline(MEGABYTE), file.read(len(_DOCUMENT_KEY))
    if line.startswith(b'{"version"') and next_key == _DOCUMENT_KEY:
        return _decode_project(path, line + _DOCUMENT_KEY + b"{}}")
    return replace(read_project(path), document=_EMPTY_DOCUMENT)  # the JSON was reformatted


def write_project(path: Path, project: Project) -> None:
    """Write the header on the first line and the document on the second.

    Raises SubtoolError, leaving the file unchanged, if `read_project` would refuse the result.
    """
    try:
        if len(data := _encode_project(project)) > MAX_PROJECT_BYTES:
            raise ValueError(f"larger than the limit of {MAX_PROJECT_BYTES // MEGABYTE} MB")
        _validate_project(project)
    except ValueError as error:
        raise SubtoolError(f"{path}: cannot store the project ({error})") from error
    write_atomically(path, data)


def _validate_project(project: Project) -> None:
    """Raise ValueError unless `project` can be decoded.

    Words and cues are decoded in batches, so that an autosave never holds the GIL for long.
    """
    document = project.document
    decode(encode(replace(project, document=replace(document, words=(), cues=()))), type=Project)
    for words in batched(document.words, VALIDATION_BATCH_SIZE):
        decode(encode(words), type=list[Word])
    for cues in batched(document.cues, VALIDATION_BATCH_SIZE):
        decode(encode(cues), type=list[Cue])


def _encode_project(project: Project) -> bytes:
    header = msgspec.to_builtins(replace(project, document=_EMPTY_DOCUMENT))
    del header["document"]
    line = encode({"version": PROJECT_VERSION, **header})
    return b"%b,\n%b%b}\n" % (line[:-1], _DOCUMENT_KEY, encode(project.document))


def _decode_project(path: Path, data: bytes) -> Project:
    data = data.removeprefix(BOM_UTF8)
    try:
        is_current = data.startswith(b'{"version":%d,' % PROJECT_VERSION)  # saves a second parse
        version = PROJECT_VERSION if is_current else decode(data, type=_Versioned).version
        if version > PROJECT_VERSION:
            raise SubtoolError(
                f"{path}: saved by a newer subtool (project version {version}); upgrade to open it"
            )
        if version == PROJECT_VERSION:
            return decode(data, type=Project)
        return msgspec.convert(migrate_project_1(decode(data)), Project)
    except (ValueError, RecursionError, TypeError, LookupError, AttributeError) as error:
        raise SubtoolError(f"{path}: not a subtool project, or a damaged one ({error})") from error
