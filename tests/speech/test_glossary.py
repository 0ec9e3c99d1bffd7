from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subtool.speech.glossary import apply_glossary, is_within_prompt_limit, select_similar_terms
from tests.speech.builders import join_text, make_words, seeded_settings

LOW_CONFIDENCE = 0.4


@pytest.mark.parametrize(
    ("transcript", "term", "expected"),
    [
        (" in new bedford, then", "New Bedford", " in New Bedford, then"),
        (' "Open AI" said', "OpenAI", ' "OpenAI" said'),
        (" on (Node JS).", "Node.js", " on (Node.js)."),
        (" the Spouterinn", "Spouter Inn", " the Spouter Inn"),
        (" at nasa.", "NASA", " at NASA."),
        (" ask o’brien", "O'Brien", " ask O'Brien"),
        (" Bough sprit ahead", "boughsprit", " Boughsprit ahead"),
        (" by Akme inc. Then", "Akme Inc.", " by Akme Inc. Then"),
        (" the wind Urocladon.", "Eurocladon", " the wind Eurocladon."),
        (" for Peter Koffyn,", "Peter Coffyn", " for Peter Coffyn,"),
    ],
)
def test_matching_words_get_glossary_spelling(transcript, term, expected, tokenizer):
    assert (
        join_text(
            apply_glossary(make_words(transcript, probability=LOW_CONFIDENCE), [term], tokenizer)
        )
        == expected
    )


@pytest.mark.parametrize(
    ("transcript", "terms"),
    [
        (" I will, and we'll see. We’ll see.", "Will,Well"),
        (" I'd go. It's late.", "ID,ITS"),
        (" Who is it? It was us.", "WHO,IT,US"),
        (" the next rest is swift", "NeXT,REST,SWIFT"),
        (" A man is a part of it now here", "Aman,Apart,nowhere"),
        (" to get her a white house", "together,White House"),
        (" in C and C#, me too. The Net", "C++,#MeToo,.NET"),
        (" version 1.5", "15"),
        (" he said open; AI did not. Node. JS", "OpenAI,Node.js"),
        (" Ahab's Nantucketer", "Ahab,Nantucket"),
        (" Certain of Austria", "Certaine,Australia"),
        (" New York is big", "New York Times"),
        (" Akme or AKME", "Akme,AKME"),
        ("在|北|京，|大学", "北京,京大学"),
    ],
)
def test_non_matching_words_are_unchanged(transcript, terms, tokenizer):
    words = make_words(transcript, probability=LOW_CONFIDENCE)
    assert apply_glossary(words, terms.split(","), tokenizer) == words


def test_high_confidence_near_match_is_unchanged(tokenizer):
    assert (
        join_text(apply_glossary(make_words(" Urocladon"), ["Eurocladon"], tokenizer))
        == " Urocladon"
    )


def test_longest_matching_term_takes_precedence(tokenizer):
    terms = ["New Bedford", "New Bedford Whalers"]
    assert (
        join_text(apply_glossary(make_words(" new bedford whalers"), terms, tokenizer))
        == " New Bedford Whalers"
    )


arbitrary_words = st.text("abAB1.'-+ß你", min_size=1, max_size=7)


@seeded_settings
@given(
    st.lists(arbitrary_words, max_size=8),
    st.lists(st.lists(arbitrary_words, min_size=1, max_size=2)),
)
def test_arbitrary_terms_keep_words_non_empty_and_contiguous(tokenizer, texts, terms):
    words = make_words("".join(f" {text}" for text in texts), probability=LOW_CONFIDENCE)
    corrected = apply_glossary(
        words, [*map(" ".join, terms), " ".join(texts[:2]).upper()], tokenizer
    )
    assert all(word.text[0] == " " and word.text.strip() for word in corrected)
    assert all(before.end == after.start for before, after in pairwise(corrected))
    assert [word.end for word in corrected[-1:]] == [word.end for word in words[-1:]]


def test_long_glossary_is_filtered_to_similar_terms(tokenizer):
    terms = [*(f"Zyx{number}" for number in range(5000)), "Euroclydon"]
    assert not is_within_prompt_limit(terms, tokenizer)
    assert select_similar_terms(terms, " that wind Urocladon kept up", tokenizer) == ["Euroclydon"]
    assert select_similar_terms(terms, "", tokenizer) == []
    assert is_within_prompt_limit(
        select_similar_terms(terms, " Zyx1 Zyx2 Zyx3", tokenizer), tokenizer
    )


def test_oversized_term_does_not_exclude_other_terms(tokenizer):
    long_term = "饕" * 199
    assert select_similar_terms([long_term, "Queequeg"], f"{long_term} Queequag", tokenizer) == [
        "Queequeg"
    ]
