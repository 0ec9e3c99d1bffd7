import pytest

from subtool.document import Word
from subtool.speech.sentence_repair import repair_sentences


def repair_text(tokenizer, text, pause_ms=300, language="en"):
    """Return `text` repaired. Each mark is a pause of `pause_ms` before the next word.

    "|" is also a window boundary, "»" is also a speaker change, and "_" is only a pause.
    """
    words, boundary_starts, time_ms, mark = [], set(), 0, ""
    for part in text.split():
        if part in "|»_":
            time_ms, mark = time_ms + pause_ms, part
            continue
        if mark == "|":
            boundary_starts.add(time_ms)
        words.append(Word(f" {part}", time_ms, time_ms + 100, is_turn_start=mark == "»"))
        time_ms, mark = time_ms + 100, ""
    return "".join(
        word.text for word in repair_sentences(words, boundary_starts, language, tokenizer)
    ).strip()


@pytest.mark.parametrize(
    ("text", "pause_ms", "expected"),
    [
        ("Before it sailed, | It became dark.", 300, "Before it sailed, it became dark."),
        ("I took my bag. | and left.", 300, "I took my bag and left."),
        ("Books made of... | types.", 300, "Books made of types."),
        ("I hope that next year | This ends.", 1800, "I hope that next year this ends."),
        ("We meet | Indirectly today.", 1800, "We meet indirectly today."),
        ("So it sailed | It sank.", 4000, "So it sailed. It sank."),
        ("Okay, _ yeah, _ hello", 5000, "Okay. Yeah. Hello."),
        ("We sailed _ to _ sea.", 5000, "We sailed to sea."),
        ("It sailed. | then it sank.", 4000, "It sailed. Then it sank."),
        ("Some words and _ Here's more.", 900, "Some words and here's more."),
        ("Lower in intensity _ We're talking.", 900, "Lower in intensity. We're talking."),
        ("I thought so, » Peter did not.", 100, "I thought so. Peter did not."),
    ],
)
def test_contradictory_full_stop_or_capital_is_repaired(text, pause_ms, expected, tokenizer):
    assert repair_text(tokenizer, text, pause_ms) == expected


@pytest.mark.parametrize(
    "text",
    [
        "So it sailed. | It became dark.",
        "We will ask Will and | Will knows.",
        "We sailed to | Nantucket.",
        "Born in the U.S. | and raised there.",
        "Why? | he asked.",
        "We met in _ May and _ I liked her.",
        "He reads _ The Times.",
        "He is The man.",
        "They serve in the _ US army.",
    ],
)
def test_sentence_ends_names_and_abbreviations_are_unchanged(text, tokenizer):
    assert repair_text(tokenizer, text) == text.replace("| ", "").replace("_ ", "")


def test_german_nouns_and_polite_pronouns_keep_their_capitals(tokenizer):
    text = "Wir leben hier und das | Leben kennen _ Sie ja."
    assert (
        repair_text(tokenizer, text, language="de") == "Wir leben hier und das Leben kennen Sie ja."
    )


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [("nl", "Kijk. | ijs is koud.", "Kijk. IJs is koud."), ("tr", "Bak. | iyi.", "Bak. İyi.")],
)
def test_capital_follows_the_language(language, text, expected, tokenizer):
    assert repair_text(tokenizer, text, 2000, language) == expected
