"""Size-limited file reads with encoding detection, and atomic writes."""

import codecs
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from subtool.errors import SubtoolError, UsageError

MEGABYTE = 1_000_000
MAX_TEXT_BYTES = 50 * MEGABYTE
LINE_ENDING = re.compile(r"\r\n?|\n")
# Codecs that decode a byte order mark as U+FEFF, so encoding restores it. UTF-32 is matched first.
_CODECS_BY_BOM = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


@contextmanager
def translate_os_errors(path: Path, action: str) -> Iterator[None]:
    """Re-raise OSError as a SubtoolError that names `path` and `action` ("read", "write")."""
    try:
        yield
    except OSError as error:
        raise SubtoolError(f"{path}: cannot {action}: {error.strerror or error}") from error


def is_existing_path(path: Path) -> bool:
    """Return whether `path` exists. Raise SubtoolError if that is unknown, as with EACCES."""
    with translate_os_errors(path, "read"), suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
        return True
    return False


def read_bytes(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> bytes:
    """Return the file's content. Raise SubtoolError if it is unreadable or over `max_bytes`."""
    if path.is_dir():
        raise SubtoolError(f"{path}: is a directory, not a file")
    with translate_os_errors(path, "read"), path.open("rb") as file:
        is_too_large = os.fstat(file.fileno()).st_size > max_bytes
        data = b"" if is_too_large else file.read(max_bytes + 1)  # pipes and devices have no size
    if is_too_large or len(data) > max_bytes:
        raise SubtoolError(f"{path}: larger than the limit of {max_bytes / MEGABYTE:g} MB")
    return data


def read_text(path: Path, encoding: str | None = None, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return the file's text without a byte order mark, with line endings normalised to LF.

    The encoding is detected if `encoding` is None. `max_bytes` is the maximum file size in bytes.
    """
    data = read_bytes(path, max_bytes)
    encoding = encoding or _detect_encoding(data)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise UsageError(
            f"{path}: unknown encoding '{encoding}'; try --encoding utf-8 or cp1252"
        ) from None
    except UnicodeDecodeError as error:
        valid_text = error.object[: error.start].decode(encoding, "replace")
        raise SubtoolError(
            f"{path}: line {len(LINE_ENDING.findall(valid_text)) + 1}: not a text file, or not in "
            f"the encoding {encoding} (byte 0x{error.object[error.start]:02X}); correct the line, "
            "or use --encoding for subtitles or a script"
        ) from error
    return _normalize_text(text)


def _normalize_text(text: str) -> str:
    return LINE_ENDING.sub("\n", text.removeprefix("\ufeff"))


def _detect_encoding(data: bytes) -> str:
    """Return the encoding of `data`: "utf-8" if it is mostly valid UTF-8, or else chardet's guess.

    chardet alone reports UTF-8 with one invalid byte as a legacy encoding, which garbles the text.
    """
    text = data.decode(errors="replace")
    non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
    is_wide_or_escaped = "\0" in text or "\x1b$" in text  # UTF-16 without a BOM; ISO 2022
    invalid_count = text.count("\ufffd") - data.count("\ufffd".encode())
    if 2 * invalid_count <= non_ascii_count and not is_wide_or_escaped:
        return "utf-8"
    import chardet

    return chardet.detect(data, max_bytes=len(data), prefer_superset=True)["encoding"] or "utf-8"


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary path with the same suffix, and rename it to `path` on success.

    If `path` is a symlink to an existing file, the file is replaced and the link is kept.
    """
    with translate_os_errors(path, "write"):
        target_path = path.resolve() if path.is_symlink() and path.exists() else path
    temporary_path = target_path.with_name(f".subtool-{os.urandom(6).hex()}{path.suffix}")
    try:
        with translate_os_errors(path, "write"):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(OSError):  # `path` is new, or its file system has no mode bits
                shutil.copymode(path, temporary_path)
            temporary_path.replace(target_path)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def write_atomically(path: Path, data: str | bytes) -> None:
    """Write `data` to `path` atomically. A string is encoded as UTF-8, line endings unchanged."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(data.encode() if isinstance(data, str) else data)


def rewrite_text(path: Path, text: str) -> None:
    """Atomically write `text`, with LF line endings, in the encoding and line endings of `path`.

    Raise SubtoolError, leaving the file unchanged, if `read_text` would garble the new text.
    """
    data = read_bytes(path) if path.exists() else b""
    bom = next((bom for bom in _CODECS_BY_BOM if data.startswith(bom)), b"")
    encoding = _CODECS_BY_BOM[bom] if bom else _detect_encoding(data)
    raw_text = data[len(bom) :].decode(encoding, "replace")
    newline = match[0] if (match := LINE_ENDING.search(raw_text)) else "\n"
    old_text = _normalize_text(raw_text)
    prefix, rest = (data, text[len(old_text) :]) if text.startswith(old_text) else (bom, text)
    data = prefix + rest.replace("\n", newline).encode(encoding, "replace")
    if not _normalize_text(data.decode(_detect_encoding(data), "replace")).endswith(rest):
        raise SubtoolError(
            f"{path}: the new text cannot be stored in its encoding, {encoding}; "
            "convert the file to UTF-8"
        )
    write_atomically(path, data)


def parse_output_path(argument: str | os.PathLike[str]) -> Path:
    """Return `argument` as a Path. Create the directory if it has a suffix and a trailing slash.

    Path drops the slash, so "out.d/" would be mistaken for a file unless the directory exists.
    """
    path = Path(argument)
    if path.suffix and os.fspath(argument).endswith(("/", os.sep)):
        with translate_os_errors(path, "create the directory"):
            path.mkdir(parents=True, exist_ok=True)
    return path
