import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subtool.errors import SubtoolError
from subtool.speech.script.anchors import find_sections
from subtool.speech.script_parser import parse_script, read_script

TEXT = "¿Qué pasó? « Rien\u202f! » dit-il—et 3,5 % de « café »…\nFin."


def parse_word_texts(script):
    return [word.text for word in parse_script(script)]


def parse_section_texts(script):
    words = parse_script(script)
    return [
        "".join(words[index].text for index in section).strip() for section in find_sections(words)
    ]


def test_punctuation_attaches_to_its_word():
    assert "".join(parse_word_texts(TEXT)) == " " + TEXT.replace("\n", " ")
    assert parse_word_texts("ago—never mind, 5 % (or so) & more") == [
        *(" ago—", "never", " mind,", " 5 %", " (or", " so) &", " more")
    ]
    assert parse_word_texts("他说：「好。」用 iPhone 吧") == [
        " 他",
        "说：",
        "「好。」",
        "用",
        " iPhone",
        " 吧",
    ]
    assert parse_word_texts("- Yes?\n- No.") == [" - Yes?", " - No."]


def test_sections_are_sentences_lines_labels_and_directions():
    script = "Scene One\n\nANNA: Come in. [door opens] Sit\ndown, please.\n* * *\nThe End"
    assert parse_section_texts(script) == [
        *("Scene One", "ANNA:", "Come in.", "[door opens]", "Sit down, please.", "The End")
    ]
    assert [word.line_number for word in parse_script("a\n\nb c")] == [1, 3, 3]


def test_wrapped_lines_are_joined_without_extra_spaces():
    assert "".join(parse_word_texts("a well-\nknown man")) == " a well-known man"
    assert "".join(parse_word_texts("你好。\n再见。")) == " 你好。再见。"
    assert "".join(parse_word_texts("一" * 35 + "\n二三")) == " " + "一" * 35 + "二三"
    assert "".join(parse_word_texts("你好\n再见")) == " 你好 再见"


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", " \t\r\n").encode("utf-16"),
        unicodedata.normalize("NFD", TEXT).encode(),
        TEXT.replace("pasó", "pa\xadsó\u200b").replace(" de ", "\t de  ").encode(),
        (TEXT + "\x1a").encode(),
        TEXT.replace(" ", "\xa0").encode(),
        f"\x1b[32m{TEXT}\x1b[0m".encode(),
    ],
    ids=["bom", "windows", "decomposed", "invisible", "dos", "web", "coloured"],
)
def test_encoding_and_invisible_characters_do_not_affect_parsing(tmp_path, content):
    (tmp_path / "script.txt").write_bytes(content)
    assert read_script(tmp_path / "script.txt") == parse_script(TEXT)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("empty.txt", b" \n---\n", "has no words"),
        ("script.rtf", b"{\\rtf1 Hello}", "not plain text"),
        ("huge.txt", b"word " * 2_100_000, "limit of 10 MB"),
    ],
    ids=["empty", "rtf", "huge"],
)
def test_invalid_script_file_raises_subtool_error(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(SubtoolError, match=f"{name}.*{message}"):
        read_script(tmp_path / name)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("aB9é.,-—«»「。[]<{\\ \xa0\t你カーกั😀", max_size=30))
def test_no_visible_character_is_lost_or_changed(line):
    words = parse_word_texts(line + " z")
    assert "".join("".join(words).split()) == "".join((line + "z").split())
    assert all(any(map(str.isalnum, word)) and word == word.rstrip() for word in words)
