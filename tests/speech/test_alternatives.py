import math

import pytest

from subtool.speech.alternatives import add_alternatives
from subtool.speech.text import parse_segments
from subtool.whisper.decoding import DecodeResult
from subtool.whisper.search_tree import Branch, find_branches

BEST_TEXT = " We can see the harbour from here."


def find_alternatives(tokenizer, *rival_texts):
    """Return {word: alternatives} for the words of BEST_TEXT that `rival_texts` dispute."""
    tokens, branches = tokenizer.encode(BEST_TEXT), []
    for rank, text in enumerate(rival_texts, 1):
        rival = tokenizer.encode(text)
        start = next(i for i, token in enumerate(rival) if token != tokens[i])
        branches.append(Branch(start, tuple(rival[start:]), -rank))
    decoded = DecodeResult(tokens, [-0.1] * len(tokens), branches[::-1])
    [segment] = add_alternatives(parse_segments(decoded, tokenizer), decoded, tokenizer)
    return {word.text.strip(): word.alternatives for word in segment.words if word.rival_prob}


@pytest.mark.parametrize(
    ("rival_texts", "expected"),
    [
        ([" We can see the arbor from"], {"harbour": ("arbor",)}),
        ([" We can see the harbor, from"], {"harbour": ("harbor",)}),
        ([" We can see the hard bar from here"], {"harbour": ("hard bar",)}),
        ([" We can be the", " We can flee the", " We can Be the"], {"see": ("be", "flee")}),
        ([" We can see the harbour from there."], {"here.": ("there",)}),
        ([" We can see the hard bar"], {"harbour": (), "from": ()}),  # no pairing is certain
        ([" We concede the harbour"], {"can": (), "see": ()}),
        ([" We can see the arb"], {"harbour": ()}),  # the rival word may be incomplete
        ([" We can see, the harbour", " we can see", " We can see the harbour from here!"], {}),
    ],
)
def test_rival_hypotheses_give_whole_words_best_first(rival_texts, expected, tokenizer):
    assert find_alternatives(tokenizer, *rival_texts) == expected


def test_branches_are_the_leaves_off_the_best_path():
    none = (0, 0, -math.inf)
    steps = [
        [(1, 0, -1), (7, 0, -2), none],
        [(8, 1, -2), (2, 0, -2.5), (9, 0, -4)],  # the best path is second for one step
        [(3, 1, -3), none, none],
    ]
    assert sorted(find_branches(steps, [1, 2, 3, 4], [-1, -1.5, -0.5, 0])) == [
        Branch(0, (7, 8), 0.5),
        Branch(1, (9,), -1.5),
    ]
