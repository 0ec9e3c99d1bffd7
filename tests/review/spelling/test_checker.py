import asyncio
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subtool.errors import SubtoolError
from subtool.review.spelling import dictionaries
from subtool.review.spelling.checker import SpellChecker
from subtool.review.spelling.dictionaries import describe_missing_dictionary, find_dictionary
from subtool.review.spelling.words import SpellingRules, iter_tokens

needs_english = pytest.mark.skipif(not find_dictionary("en-US"), reason="needs hunspell-en-us")
GLOSSARY = ["Captain Queequeg", "O’Blivion", "xkeyscore", "Zoë Müller-Lüdenscheidt"]
MISSPELT_WORDS_BY_TEXT = {
    "I recieve\nthe mesage.": ["recieve", "mesage"],
    "Queequeg's boat, QUEEQUEG’S, Queequeg'll row, queequeg": ["queequeg"],
    "O'Blivion, Xkeyscore and Zoe\u0308 Müller-Lüdenscheidt": [],
    "Don't, don’t, DON’T, 'quoted' and ‘quoted’, dosn’t": ["dosn’t"],
    "- A well-knwon, Queequeg-like man.\n-Yes": ["knwon"],
    "The 1990s, 3rd, MP3, 1,000.50 and a 5-yeer plan": ["yeer"],
    "HELLO WORLLD. Tommorow in paris": ["WORLLD", "Tommorow", "paris"],
    "Mr. Smith, e.g., the U.S.A. at 9 a.m...realy": ["realy"],
    "I'm goin' th-there, w-w-wait, somethi-- somethi—": [],
    "See www.exmple.com/pth or mail bbob@exmple.org": [],
    "😀 字幕の幅 [door slamms] ♪": ["slamms"],
}


@pytest.fixture
def dictionary_factory(tmp_path, monkeypatch):
    """Return a function that installs a dictionary. No other dictionary is found."""
    monkeypatch.setenv("DICPATH", f"{tmp_path / 'absent'}{os.pathsep}{tmp_path}")
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setattr(dictionaries, "SYSTEM_DIRECTORY_PATTERNS", {"linux": ()})

    def write_dictionary(name, word="word", set_name="UTF-8", encoding="utf-8"):
        (tmp_path / f"{name}.aff").write_text(f"SET {set_name}\nTRY {word}\n", encoding)
        (tmp_path / f"{name}.dic").write_text(f"1\n{word}\n", encoding)

    return write_dictionary


def run_with_checker(language, scenario, on_update=lambda: None):
    async def run_scenario():
        checker = SpellChecker(language, on_update)
        await checker.load_dictionary()
        try:
            return await scenario(checker)
        finally:
            await checker.close()

    return asyncio.run(run_scenario())


async def list_misspelt_words(checker, *texts):
    results = zip(texts, await checker.check_texts(texts), strict=True)
    return {text: [text[start:end] for start, end in ranges] for text, ranges in results}


@needs_english
def test_only_misspelt_words_are_reported():
    async def check_texts(checker):
        checker.set_glossary(GLOSSARY)
        return await list_misspelt_words(checker, *MISSPELT_WORDS_BY_TEXT)

    assert run_with_checker("en-US", check_texts) == MISSPELT_WORDS_BY_TEXT


@needs_english
def test_suggestions_start_with_glossary_words_and_match_typography():
    async def list_first_suggestions(checker):
        checker.set_glossary(GLOSSARY)
        abandoned = asyncio.create_task(checker.suggest_words("mesage"))
        await asyncio.sleep(0)
        abandoned.cancel()
        words = ["Recieve", "Quequeg’s", "QUEQUEG", "doesnt’t"]
        return [(await checker.suggest_words(word))[0] for word in words]

    expected = ["Receive", "Queequeg’s", "QUEEQUEG", "doesn’t"]
    assert run_with_checker("en-US", list_first_suggestions) == expected


def test_uncached_word_is_reported_after_update_until_glossary_has_it(dictionary_factory):
    dictionary_factory("fr_FR", "mot")
    updated = asyncio.Event()

    async def check_updates(checker):
        updated.clear()
        assert checker.find_misspellings("mot d’Emo") == []
        await updated.wait()
        assert checker.find_misspellings("mot d’Emo") == [(4, 9)]
        checker.set_glossary(["Emo"])
        assert await checker.check_texts(["mot d’Emo"]) == [[]]

    run_with_checker("fr", check_updates, updated.set)


@pytest.mark.parametrize(
    ("language", "word", "set_name", "encoding"),
    [
        ("cs", "příliš", "ISO8859-2", "iso8859-2"),
        ("ru", "слово", "KOI8-R", "koi8-r"),
        ("bg", "дума", "microsoft-cp1251", "cp1251"),
        ("hi", "हिन्दी", "UTF-8", "utf-8"),
    ],
)
def test_dictionary_is_read_in_its_encoding(dictionary_factory, language, word, set_name, encoding):
    dictionary_factory(language, word, set_name, encoding)

    async def check_word(checker):
        assert await list_misspelt_words(checker, word, "λέξη") == {word: [], "λέξη": ["λέξη"]}
        assert await checker.suggest_words(word[:-1]) == [word]

    run_with_checker(language, check_word)


def test_exited_process_disables_spelling_with_reason(dictionary_factory):
    dictionary_factory("en_US")

    async def check_failure(checker):
        checker._client._process.kill()
        assert await checker.check_texts(["wrod"]) == [[]]
        assert "en_US.dic: Hunspell exited" in checker.unavailable_reason

    run_with_checker("en", check_failure)


@pytest.mark.parametrize(
    ("language", "expected_reason"),
    [("cs", "No spelling dictionary for Czech"), ("ja", "without spaces"), ("und", "language")],
)
def test_unavailable_checker_reports_reason(dictionary_factory, language, expected_reason):
    async def check_reason(checker):
        assert await checker.check_texts(["wrod"]) == [[]]
        with pytest.raises(SubtoolError, match=expected_reason):
            await checker.suggest_words("wrod")

    run_with_checker(language, check_reason)


def test_closest_dictionary_is_found(dictionary_factory, monkeypatch):
    expected_names = {
        "en": "en_US", "en-GB": "en_GB", "en-NZ": "en_GB", "pt": "pt_BR", "pt-PT": "pt_PT",
        "de": "de_DE", "de-AT": "de_AT_frami", "no": "nb_NO", "nl-BE": "nl", "sr": "sr_RS",
        "sr-Latn": "sr_Latn_RS",
    }  # fmt: skip
    for name in {*expected_names.values(), "de_DE_frami", "nn_NO", "hyph_da_DK"}:
        dictionary_factory(name)
    assert {tag: find_dictionary(tag).stem for tag in expected_names} == expected_names
    assert {*map(find_dictionary, ["da", "", "not-a-tag-", "pt-Cyrl"])} == {None}
    monkeypatch.setenv("LC_ALL", "en_GB.UTF-8")
    assert find_dictionary("en").stem == "en_GB"


def test_libreoffice_extension_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("PROGRAMFILES", str(root := tmp_path / "Programs [x86]"))
    (directory := root / "LibreOffice/share/extensions/dict-is").mkdir(parents=True)
    for suffix in (".aff", ".dic"):
        (directory / f"is{suffix}").touch()
    patterns = {"linux": dictionaries.SYSTEM_DIRECTORY_PATTERNS["win32"]}
    monkeypatch.setattr(dictionaries, "SYSTEM_DIRECTORY_PATTERNS", patterns)
    assert find_dictionary("is") == directory / "is.dic"


@pytest.mark.skipif(not os.path.exists("/etc/debian_version"), reason="needs Debian")  # noqa: PTH110
def test_missing_dictionary_message_names_package():
    for language, package in {"cs": "cs", "en": "en-us", "en-GB": "en-gb", "de": "de-de"}.items():
        assert f"install the package hunspell-{package}," in describe_missing_dictionary(language)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.text("abIn5é\u0301\u00ad字😀 \n'’ʼ-‐.—@·", max_size=20), st.booleans())
def test_ranges_are_ordered_words_that_the_glossary_can_accept(text, is_english):
    def find_ranges(terms):
        rules = SpellingRules(lambda _: False, terms, is_english)
        return [
            (offset + start, offset + end)
            for offset, token in iter_tokens(text)
            for start, end in rules.find_misspelt_parts(token)
        ]

    ranges = find_ranges([])
    offsets = [0, *(offset for span in ranges for offset in span), len(text)]
    words = [text[start:end] for start, end in ranges]
    assert offsets == sorted(offsets)
    assert all(word and not {*word} & {*" \n字5-."} for word in words)
    assert find_ranges(words) == []
