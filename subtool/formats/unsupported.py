"""Signatures of subtitle formats that subtool cannot read, so that each is refused by name."""

import re

from subtool.formats.reader_base import SubtitleParseError

MAX_SIGNATURE_CHARACTERS = 4096  # examined at the start of a file

_TIMECODE = r"\d\d?:\d\d:\d\d[:;.]\d\d"
_SIGNATURES = {
    "Scenarist SCC": rf"\s*Scenarist_SCC|\s*{_TIMECODE}\t[0-9a-f]{{4}} [0-9a-f]{{4}}\b",
    "MacCaption MCC": r"\s*File Format=MacCaption_MCC",
    "EBU STL": r"\d{3}STL\d\d\.01",
    "Spruce STL": rf"(?:\s*+(?:\$|//).*+\n)*+\s*{_TIMECODE}\s*,\s*{_TIMECODE}\s*,",
    "SubViewer": rf"\s*\[INFORMATION\]|\s*{_TIMECODE},{_TIMECODE}\n[\s\S]*\[br\]",
}


def reject_unsupported_format(prefix: str) -> None:
    """Raise SubtitleParseError if `prefix`, the start of a file, is in an unsupported format."""
    for name, signature in _SIGNATURES.items():
        if re.match(signature, prefix[:MAX_SIGNATURE_CHARACTERS], re.IGNORECASE):
            raise SubtitleParseError(f"the {name} format is not supported; convert it to SRT")
