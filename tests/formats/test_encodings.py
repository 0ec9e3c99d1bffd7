"""Encoding detection, and errors for invalid bytes, in every kind of text input."""

import pytest

from subtool.errors import SubtoolError
from subtool.files import read_text
from subtool.formats.subtitles import read_subtitles
from subtool.pipeline.glossary import read_glossary
from subtool.preset import load_preset
from subtool.speech.script_parser import read_script

SAMPLES = {
    "en": (
        "cp1252",
        "I don’t know where he is. She said that we’d meet at the café, and it’s late.",
    ),
    "fr": ("cp1252", "Où est passé le garçon ? Je préfère rester à la maison."),
    "de": ("cp1252", "Über die Brücke müssen wir gehen. Das ist schön, aber zu groß."),
    "pl": ("cp1250", "Nie wiem, gdzie się podział mój mąż. Proszę, usiądź i posłuchaj."),
    "ru": ("cp1251", "Я не знаю, где он сейчас. Пожалуйста, садитесь и слушайте."),
    "el": ("cp1253", "Δεν ξέρω πού είναι τώρα. Άσε με ήσυχο, σε παρακαλώ."),
    "he": ("cp1255", "אני לא יודע איפה הוא עכשיו. בבקשה, שב ותקשיב לי."),
    "ar": ("cp1256", "لا أعرف أين هو الآن. من فضلك اجلس واستمع إلي."),
    "ja": ("shift_jis", "彼が今どこにいるのか分かりません。どうぞ座って聞いてください。"),
    "zh-Hans": ("gbk", "我不知道他现在在哪里。请坐下来听我说。"),
    "zh-Hant": ("big5", "我不知道他現在在哪裡。請坐下來聽我說。"),
    "ko": ("euc_kr", "안녕하세요. 오늘 날씨가 정말 좋네요. 우리는 내일 아침에 서울로 떠날 거야."),
}
READERS = [read_subtitles, read_glossary, read_script, load_preset]


def build_srt(text, cue_count=300):
    return "".join(
        f"{number}\n00:00:01,000 --> 00:00:02,000\n{text}\n\n" for number in range(1, cue_count + 1)
    )


def insert_invalid_byte(data, line_number, line_ending=b"\n"):
    lines = data.split(b"\n")
    lines[line_number - 1] += b"\xe9"
    return line_ending.join(lines)


@pytest.mark.parametrize("language", SAMPLES)
def test_legacy_and_unicode_encodings_are_detected(tmp_path, language):
    legacy_encoding, text = SAMPLES[language]
    for encoding in (legacy_encoding, "utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / "a").write_bytes(build_srt(text, 20).encode(encoding))
        assert read_text(tmp_path / "a") == build_srt(text, 20)


@pytest.mark.parametrize("name", ["Zoë", "José", "Müller", "Łukasz", "O’Brien", "Иван", "東京"])
def test_utf8_with_one_non_ascii_word_is_detected(tmp_path, name):
    for text in (f"{name}\n", build_srt("Hello.") + name):
        (tmp_path / "a").write_bytes(text.encode())
        assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize("language", SAMPLES)
def test_invalid_byte_in_long_utf8_file_error_names_the_line(tmp_path, language):
    (tmp_path / "a").write_bytes(insert_invalid_byte(build_srt(SAMPLES[language][1]).encode(), 603))
    with pytest.raises(SubtoolError, match=r"a: line 603: .*0xE9.*--encoding"):
        read_text(tmp_path / "a")


@pytest.mark.parametrize("read_file", READERS)
@pytest.mark.parametrize("language", ["en", "fr", "de", "pl", "ru", "ja"])
def test_invalid_byte_after_bom_error_names_the_line(tmp_path, read_file, language):
    data = f"# {SAMPLES[language][1]}\n\n#\n".encode("utf-8-sig")
    (tmp_path / "a").write_bytes(insert_invalid_byte(data, 3))
    with pytest.raises(SubtoolError, match=r"a: line 3: .*0xE9"):
        read_file(tmp_path / "a")


@pytest.mark.parametrize("line_ending", [b"\n", b"\r\n", b"\r"])
def test_invalid_byte_in_explicit_encoding_error_names_the_line(tmp_path, line_ending):
    (tmp_path / "a").write_bytes(insert_invalid_byte(build_srt("Über", 2).encode(), 7, line_ending))
    with pytest.raises(SubtoolError, match=r"a: line 7: .*0xE9"):
        read_text(tmp_path / "a", "utf-8")


def test_invalid_byte_in_short_utf8_file_raises_subtool_error(tmp_path):
    (tmp_path / "a").write_bytes(insert_invalid_byte(build_srt("Über die Brücke", 1).encode(), 3))
    with pytest.raises(SubtoolError, match="line 3"):
        read_text(tmp_path / "a")


def test_cp1252_with_one_non_ascii_cue_is_detected(tmp_path):
    (tmp_path / "a").write_bytes(
        (build_srt("Hello there, my friend.", 100) + "Naïve, isn’t it?").encode("cp1252")
    )
    assert "Naïve, isn’t it?" in read_text(tmp_path / "a")
