"""The cost of a break at each word boundary, from punctuation and grammar."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import sentencex

from subtool.captions.grammar import (
    DEFAULT_BREAK_COST,
    Grammar,
    WordTraits,
    compute_break_cost,
    load_grammar,
)
from subtool.captions.text_metrics import measure_width
from subtool.preset.schema import get_layout_language
from subtool.text_segmentation import (
    QUOTES,
    SENTENCE_MARKS,
    TRAILING_QUOTES_AND_BRACKETS,
    UNSPACED_CHARACTER,
)

if TYPE_CHECKING:
    from budoux import Parser

# Break costs from best to worst, on the scale of DEFAULT_BREAK_COST. The grammar supplies the costs
# near that value. Each value is a guess.
SPEAKER_CHANGE_COST = -1.0  # before a dialogue dash
SENTENCE_BREAK_COST = 0.0
CLAUSE_BREAK_COST = 1.5  # after a semicolon, colon or dash, and around brackets
COMMA_BREAK_COST = 3.0
IDIOM_BREAK_COST = 30.0  # the minimum within a fixed phrase of three or more words
MID_PHRASE_BREAK_COST = 35.0  # Chinese, Japanese or Thai; allowed because BudouX makes errors
IN_WORD_BREAK_COST = 150.0  # inside a Japanese word; no pause lowers it
# In a word or before closing punctuation; used only if nothing else fits.
FORBIDDEN_BREAK_COST = 300.0
# Penalties added to the grammar's cost. Each value is a guess.
FIXED_PHRASE_PENALTY = 12.0  # within a name, a fixed phrase, or a number and its unit
NOUN_PHRASE_PENALTY = 5.0  # "the watery | part"
COORDINATED_NOUNS_PENALTY = 4.5  # "the pains | and penalties"
MODIFIER_LIST_PENALTY = 6.0  # "a small, | grey boat"

NO_BREAK_AFTER = "([{（［｛「『【〔〈《‘¿¡$£€¥#เแโใไ"
NO_BREAK_BEFORE = (
    ")]}）］｝」』】〕〉》.,;:!?…‥%、。，．！？：；・％،؛؟।॥"
    "ぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮヵヶーゝゞヽヾ々〜～ะาำๆฯ"
    "ัิีึืฺุู็่้๊๋์ํ๎\u3099\u309a"
)
DASHES = "-–—"
LINKING_CLASSES = frozenset({"coordinators", "prepositions"})
CLAUSE_MARKS = (*";:；：؛—–…)]）」』", "--", "...")
COMMA_MARKS = tuple(",，、،")

_EDGE_PUNCTUATION = re.compile(r"^[^\w']+|[^\w'\u0e31-\u0e4e]+$")
# The first part of a compound verb (飛び|上がる) or particle (に|対する), which BudouX may split.
_JAPANESE_COMPOUND_START = re.compile(
    r"[一-鿿][きぎちびみり](?=[一-鿿](?![はをにでとのもへや]|が(?![らりるれろっ]))[ぁ-ゖ])|に(?=[対関][すし])"
)
# The characters around a likely word boundary within a Japanese phrase: a particle before a word
# that is not in hiragana, or a change between katakana and kanji.
_JAPANESE_WORD_BOUNDARY = re.compile(
    r"[はがをにでとのもへやて][^ぁ-ゖ]|を.|[ァ-ヺー][一-鿿]|[一-鿿][ァ-ヺ]"
)


class WordFeatures(NamedTuple):
    """The features of one word that do not depend on its neighbours."""

    text: str  # with at most one leading space
    body: str  # `text` without the leading space
    word: str  # `body` in lower case, without leading and trailing punctuation
    space_width: float
    width: float
    punctuation_cost: float | None  # of a break after its trailing punctuation, if any
    traits: WordTraits
    grammar: Grammar
    language: str
    starts_unspaced: bool  # starts in a script that is written without spaces
    ends_unspaced: bool
    is_conjunction: bool  # and not a question or an exclamation, such as "Why?"


@dataclass(frozen=True)
class AnalyzedText:
    """The widths and break costs of a word sequence.

    Boundary i precedes word i, so per-boundary arrays have one more item than there are words.
    """

    word_texts: list[str]  # concatenated, they give the full text
    start_offsets: np.ndarray  # cumulative width at the start of each word
    end_offsets: np.ndarray  # cumulative width at the end of each word
    break_costs: np.ndarray  # per boundary
    word_counts: np.ndarray  # per boundary: preceding words, as `max_words` counts them
    is_conjunction: np.ndarray  # per word; true for each token of an unspaced conjunction


def analyze_text(
    texts: Sequence[str], language: str, word_languages: Sequence[str] = ()
) -> AnalyzedText:
    """Measure the words in `texts` and compute the break cost at each boundary.

    `word_languages` gives each word's language. An empty sequence or entry means `language`.
    """
    tokens = [
        _extract_features(text, word_language or language, language)
        for text, word_language in zip(texts, word_languages or [""] * len(texts), strict=True)
    ]
    inner_costs = (_compute_boundary_cost(tokens, index) for index in range(1, len(tokens)))
    costs = [SENTENCE_BREAK_COST, *inner_costs, SENTENCE_BREAK_COST]
    is_conjunction = [token.is_conjunction for token in tokens]
    _apply_unspaced_phrase_costs(tokens, costs, is_conjunction)
    _apply_idiom_costs(tokens, costs)
    _attach_dashes_and_quotes(texts, tokens, costs)
    widths = np.array([token.width for token in tokens], float)
    end_offsets = np.cumsum(widths + [token.space_width for token in tokens])
    starts_word = [_is_word_start(tokens, index) for index in range(len(tokens))]
    return AnalyzedText(
        word_texts=[token.text for token in tokens],
        start_offsets=end_offsets - widths,
        end_offsets=end_offsets,
        break_costs=np.array(costs),
        word_counts=np.cumsum([0, *starts_word]),
        is_conjunction=np.array(is_conjunction, bool),
    )


@lru_cache(maxsize=65536)
def _extract_features(text: str, language: str, width_language: str) -> WordFeatures:
    """Return one word's grammar traits in `language` and its widths in `width_language`."""
    body = re.sub(r"[^\S\u00a0\u202f\u3000]+", " ", text.strip())
    leading_space = text[0] if text[0] in "\u00a0\u202f\u3000" else " " * text[0].isspace()
    word = _EDGE_PUNCTUATION.sub("", body.lower().replace("’", "'"))
    grammar = load_grammar(language)
    return WordFeatures(
        text=leading_space + body,
        body=body,
        word=word,
        space_width=measure_width(leading_space, width_language),
        width=measure_width(body, width_language),
        punctuation_cost=_get_punctuation_cost(body),
        traits=grammar.get_traits(word),
        grammar=grammar,
        language=language,
        starts_unspaced=bool(UNSPACED_CHARACTER.match(body)),
        ends_unspaced=bool(UNSPACED_CHARACTER.search(body[-2:])),
        is_conjunction=not UNSPACED_CHARACTER.match(body) and grammar.is_conjunction(word, body),
    )


def _get_punctuation_cost(body: str) -> float | None:
    stripped = body.rstrip(TRAILING_QUOTES_AND_BRACKETS)
    if stripped.endswith((*SENTENCE_MARKS, "♪")) and not stripped.endswith("..."):
        return SENTENCE_BREAK_COST
    if stripped.endswith(COMMA_MARKS):
        return COMMA_BREAK_COST
    is_clause_end = body.endswith(CLAUSE_MARKS) or stripped.endswith(CLAUSE_MARKS)
    return CLAUSE_BREAK_COST if is_clause_end else None


def _is_word_start(tokens: list[WordFeatures], index: int) -> bool:
    token = tokens[index]
    return bool(token.word) and (token.space_width > 0 or not index or not tokens[index - 1].word)


def _compute_boundary_cost(tokens: list[WordFeatures], index: int) -> float:
    previous, token = tokens[index - 1], tokens[index]
    if token.body[0] in NO_BREAK_BEFORE and not (token.space_width and token.word):
        return FORBIDDEN_BREAK_COST
    if previous.body[-1] in NO_BREAK_AFTER and not (token.space_width and previous.word):
        return FORBIDDEN_BREAK_COST
    if token.text[0] in "\u00a0\u202f":
        return FORBIDDEN_BREAK_COST
    if not token.space_width and not _is_unspaced_boundary(previous, token):
        return CLAUSE_BREAK_COST if previous.body[-1] == "—" else FORBIDDEN_BREAK_COST
    if previous.punctuation_cost is not None:
        return _compute_cost_after_punctuation(tokens, index)
    if token.body[0] in "([（「『♪":
        return COMMA_BREAK_COST
    is_after_quote = not previous.word and previous.body in QUOTES and index > 1
    if is_after_quote and (cost := tokens[index - 2].punctuation_cost) is not None:
        return cost
    if token.space_width:
        return _compute_cost_between_words(tokens, index)
    return MID_PHRASE_BREAK_COST


def _is_unspaced_boundary(previous: WordFeatures, token: WordFeatures) -> bool:
    return previous.ends_unspaced or token.starts_unspaced


def _compute_cost_after_punctuation(tokens: list[WordFeatures], index: int) -> float:
    previous, token = tokens[index - 1], tokens[index]
    if previous.punctuation_cost == SENTENCE_BREAK_COST and previous.body[-1] == ".":
        if "titles" in previous.traits.word_classes and not previous.body[:-1].islower():
            return DEFAULT_BREAK_COST + previous.traits.penalty_after
        if _is_abbreviation(previous, token):
            return token.traits.cost_before + FIXED_PHRASE_PENALTY * (len(previous.word) <= 2)
    if previous.punctuation_cost == SENTENCE_BREAK_COST and token.body[0].islower():
        return CLAUSE_BREAK_COST
    if (
        previous.punctuation_cost == COMMA_BREAK_COST
        and "modifiers" in previous.traits.word_classes
        and _is_after_noun_phrase_start(tokens, index)
        and not token.traits.is_function_word
    ):
        return COMMA_BREAK_COST + MODIFIER_LIST_PENALTY
    return previous.punctuation_cost or SENTENCE_BREAK_COST


def _is_abbreviation(previous: WordFeatures, token: WordFeatures) -> bool:
    """Return whether the full stop after `previous` ends an abbreviation, not a sentence.

    sentencex lists some ordinary words as abbreviations, so capitalisation is checked first.
    """
    is_plain_word = len(previous.word) > 1 and previous.word.isalpha() and previous.body.islower()
    following = token.body.lstrip(QUOTES + NO_BREAK_AFTER + DASHES) or "X"
    may_be_noun = previous.grammar.has_capitalized_nouns and not token.traits.is_function_word
    is_sentence_start = following[0].isupper() and not may_be_noun
    if is_plain_word and is_sentence_start and previous.grammar.classes_by_word:
        return False
    sample = f"x {previous.body} {following}"
    return len(sentencex.segment(get_layout_language(previous.language), sample)) == 1


def _is_after_noun_phrase_start(tokens: list[WordFeatures], index: int) -> bool:
    """Return whether `tokens[index - 1]` directly follows a determiner."""
    is_determiner = index > 1 and "determiners" in tokens[index - 2].traits.word_classes
    return is_determiner and tokens[index - 2].punctuation_cost is None


def _is_noun_coordinator(tokens: list[WordFeatures], index: int) -> bool:
    """Return whether `tokens[index]` joins two nouns, like "and" in "the cat and dog"."""
    if "coordinators" not in tokens[index].traits.word_classes or index + 1 == len(tokens):
        return False
    is_content_word = not tokens[index + 1].traits.is_function_word
    return is_content_word and _is_after_noun_phrase_start(tokens, index)


def _compute_cost_between_words(tokens: list[WordFeatures], index: int) -> float:
    previous, token = tokens[index - 1], tokens[index]
    cost = compute_break_cost(previous.traits, token.traits)
    if (previous.word, token.word) in previous.grammar.phrase_bigrams:
        return cost + FIXED_PHRASE_PENALTY
    is_capitalized, is_after_capital = token.body[0].isupper(), previous.body[0].isupper()
    if token.traits.is_function_word:
        # Whisper often omits the full stop but still capitalises the next word.
        if is_capitalized and token.body[1:2].islower() and not is_after_capital:
            return min(cost, COMMA_BREAK_COST + previous.traits.penalty_after)
        return cost + COORDINATED_NOUNS_PENALTY * _is_noun_coordinator(tokens, index)
    is_name = is_capitalized and is_after_capital and not previous.grammar.has_capitalized_nouns
    if is_name or previous.body[-1].isdigit() or (token.body[0].isdigit() and is_after_capital):
        return cost + FIXED_PHRASE_PENALTY
    if previous.grammar.has_capitalized_nouns and is_after_capital:
        return cost  # the previous word is the noun, which ends its noun phrase
    return cost + NOUN_PHRASE_PENALTY * _is_after_noun_phrase_start(tokens, index)


def _apply_idiom_costs(tokens: list[WordFeatures], costs: list[float]) -> None:
    """Raise `costs` in place inside listed idioms, and in patterns such as "side by side"."""
    words = [token.word for token in tokens]
    for index, token in enumerate(tokens[:-2]):
        is_repeated = token.word == words[index + 2]
        idioms = token.grammar.idioms_by_bigram.get((token.word, words[index + 1]), ())
        if not (is_repeated or idioms):
            continue
        size = 0
        if is_repeated and not token.traits.is_function_word:
            size = 3 * (not LINKING_CLASSES.isdisjoint(tokens[index + 1].traits.word_classes))
        for idiom in idioms:
            if words[index : index + len(idiom)] == idiom:
                size = max(size, len(idiom))
        if size and all(
            inner.punctuation_cost is None for inner in tokens[index : index + size - 1]
        ):
            for boundary in range(index + 1, index + size):
                costs[boundary] = max(costs[boundary], IDIOM_BREAK_COST)


def _apply_unspaced_phrase_costs(
    tokens: list[WordFeatures], costs: list[float], is_conjunction: list[bool]
) -> None:
    """Update `costs` and `is_conjunction` in place for unspaced text, from its BudouX phrases.

    The tokens of such text may be single characters, so their word classes are of no use.
    """
    text = "".join(token.text for token in tokens)
    if text.isascii() or not UNSPACED_CHARACTER.search(text):
        return
    language = _guess_unspaced_language(text, tokens[0].language)
    grammar = load_grammar(language)
    phrases = _load_phrase_parser(language).parse(text)
    traits_by_phrase = {
        phrase: grammar.get_traits(_EDGE_PUNCTUATION.sub("", phrase)) for phrase in set(phrases)
    }
    traits = [traits_by_phrase[phrase] for phrase in phrases]
    offsets = list(accumulate(map(len, phrases)))
    cost_by_offset = {
        offset: compute_break_cost(previous, phrase)
        for offset, previous, phrase in zip(offsets, traits, traits[1:], strict=False)
    }
    token_offsets = list(accumulate((len(token.text) for token in tokens), initial=0))
    _mark_unspaced_conjunctions(phrases, token_offsets, grammar, is_conjunction)
    is_japanese = get_layout_language(language) == "ja"
    for match in _JAPANESE_COMPOUND_START.finditer(text) if is_japanese else ():
        cost_by_offset[match.end()] = IN_WORD_BREAK_COST
    for index, offset in enumerate(token_offsets[1:-1], 1):
        previous, token = tokens[index - 1], tokens[index]
        is_final = costs[index] in (FORBIDDEN_BREAK_COST, SENTENCE_BREAK_COST)
        if is_final or not _is_unspaced_boundary(previous, token):
            continue
        if previous.punctuation_cost is not None or token.body[0] in NO_BREAK_AFTER.rstrip("เแโใไ"):
            costs[index] = min(costs[index], COMMA_BREAK_COST)
        elif previous.body[-1].isdigit():
            costs[index] = MID_PHRASE_BREAK_COST
        elif not token.space_width:
            is_in_word = is_japanese and not _JAPANESE_WORD_BOUNDARY.match(text, offset - 1)
            mid_phrase_cost = IN_WORD_BREAK_COST if is_in_word else MID_PHRASE_BREAK_COST
            costs[index] = cost_by_offset.get(offset, mid_phrase_cost)
        elif previous.ends_unspaced and token.starts_unspaced:  # the space delimits a clause
            costs[index] = CLAUSE_BREAK_COST
        else:  # the space delimits a word in another script
            costs[index] = cost_by_offset.get(offset, DEFAULT_BREAK_COST)


def _mark_unspaced_conjunctions(
    phrases: list[str], token_offsets: list[int], grammar: Grammar, is_conjunction: list[bool]
) -> None:
    """Set `is_conjunction` in place for the tokens of each of `phrases` that is a conjunction."""
    conjunctions = {
        phrase
        for phrase in set(phrases)
        if UNSPACED_CHARACTER.search(phrase)
        and grammar.is_conjunction(_EDGE_PUNCTUATION.sub("", phrase), phrase)
    }
    for phrase, end_offset in zip(phrases, accumulate(map(len, phrases)), strict=True):
        if phrase in conjunctions:
            start = bisect_right(token_offsets, end_offset - len(phrase.lstrip())) - 1
            for index in range(start, bisect_right(token_offsets, end_offset) - 1):
                is_conjunction[index] = True


def _guess_unspaced_language(text: str, language: str) -> str:
    if get_layout_language(language) in ("ja", "zh", "th"):
        return language
    if re.search("[\u0e01-\u0e5b]", text):
        return "th"
    return "ja" if re.search("[\u3041-\u30ff]", text) else "zh"


@cache
def _load_phrase_parser(language: str) -> "Parser":
    import budoux

    if get_layout_language(language) == "ja":
        return budoux.load_default_japanese_parser()
    if get_layout_language(language) == "th":
        return budoux.load_default_thai_parser()
    if re.search("yue|hant|tw|hk", language.lower()):
        return budoux.load_default_traditional_chinese_parser()
    return budoux.load_default_simplified_chinese_parser()


def _attach_dashes_and_quotes(
    texts: Sequence[str], tokens: list[WordFeatures], costs: list[float]
) -> None:
    """Update `costs` in place so that a standalone dash or quote stays with its word.

    Context decides whether it opens (binds to the next word) or closes (binds to the previous one).
    A dialogue dash gets SPEAKER_CHANGE_COST.
    """
    for index, token in enumerate(tokens):
        has_next = index + 1 < len(tokens)
        if token.body[0] in DASHES and not token.body[1:2].isdigit():
            is_after_sentence = token.space_width > 0 and costs[index] == SENTENCE_BREAK_COST
            is_opening = index == 0 or texts[index][0] == "\n" or is_after_sentence
            if is_opening:
                costs[index] = SPEAKER_CHANGE_COST
        elif token.body[0] in QUOTES:
            is_attached = has_next and not tokens[index + 1].space_width
            is_opening = token.body in "«„“‹" or (token.space_width > 0 and is_attached)
        else:
            continue
        if token.word:
            continue
        if is_opening and has_next:
            costs[index + 1] = FORBIDDEN_BREAK_COST
        elif index:
            if has_next and token.body[0] in DASHES and tokens[index + 1].space_width:
                costs[index + 1] = min(costs[index + 1], CLAUSE_BREAK_COST)
            costs[index] = FORBIDDEN_BREAK_COST
