import pytest

from subtool.errors import SubtoolError
from subtool.speech.journal import Journal
from subtool.speech.window_transcriber import WindowRequest
from tests.speech.builders import make_phrase, make_result

FIRST_RESULT = make_result(
    (0, 9000), make_phrase(" Ça va?\u2028"), make_phrase("谢谢", 5000, "why", is_conclusive=True)
)
SECOND_RESULT = make_result((9000, 20_000))
ENTRIES = {
    WindowRequest(FIRST_RESULT.window): FIRST_RESULT,
    WindowRequest(
        SECOND_RESULT.window,
        "en",
        is_retry=True,
        alternative_languages=("fr",),
        previous_text=" Ça\nva?",
    ): SECOND_RESULT,
}


def write_journal(path):
    journal = Journal(path)
    for request, result in ENTRIES.items():
        journal.append_result(request, result)
    return journal


def test_entries_round_trip(tmp_path):
    path = tmp_path / "new directory" / "journal"
    assert (
        write_journal(path).entries
        == Journal(path).entries
        == write_journal(None).entries
        == ENTRIES
    )


def test_truncation_at_any_byte_loses_only_incomplete_entry(tmp_path):
    path = tmp_path / "journal"
    write_journal(path)
    content = path.read_bytes()
    (first, _), (second, _) = ENTRIES.items()
    for size in range(len(content)):
        path.write_bytes(content[:size])
        Journal(path).append_result(second, SECOND_RESULT)
        is_first_complete = size >= content.rindex(b"\n")
        assert Journal(path).entries == ({first: FIRST_RESULT} if is_first_complete else {}) | {
            second: SECOND_RESULT
        }


def test_invalid_lines_are_skipped(tmp_path):
    path = tmp_path / "journal"
    path.write_bytes(b'[1, 2]\n\0\0\xff\n[{"window": 3}, {}]')
    assert write_journal(path).entries == Journal(path).entries == ENTRIES


def test_read_or_write_failure_raises_subtool_error(tmp_path):
    with pytest.raises(SubtoolError, match="cannot read the resume journal"):
        Journal(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(SubtoolError, match="cannot write the resume journal"):
        write_journal(tmp_path / "file" / "journal")
