"""The spell checker of one document. No method blocks the event loop on the dictionary."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path

from subtool.errors import SubtoolError
from subtool.languages import UNKNOWN_LANGUAGE, get_base_language
from subtool.review.spelling.hunspell_client import HunspellClient
from subtool.review.spelling.words import (
    SpellingRules,
    TextRange,
    Token,
    capitalize_first,
    iter_tokens,
    normalize_word,
)

UNSPACED_LANGUAGES = {"bo", "dz", "ja", "km", "lo", "my", "th", "yue", "zh"}
LOOKUP_BATCH_SIZE = 500  # words; about 70 ms in Dutch, the slowest dictionary measured
TEXT_BATCH_SIZE = 25  # cues that `check_texts` scans before it yields to the event loop
MAX_SUGGESTION_COUNT = 9  # one per digit key
MAX_GLOSSARY_SUGGESTION_COUNT = 3
MIN_GLOSSARY_SIMILARITY_PERCENT = 65  # accepts one wrong letter in three


class SpellChecker:
    """Checks text in `language`, a BCP 47 tag.

    `on_update` is called when `find_misspellings` may have new results, or spelling has failed.
    """

    def __init__(self, language: str, on_update: Callable[[], object]) -> None:
        self._language, self._on_update = language, on_update
        self.dictionary_path: Path | None = None
        self.unavailable_reason = ""  # one line for the user; set if spelling cannot be checked
        self._client: HunspellClient | None = None
        self._lookups: dict[str, bool] = {}  # whether the dictionary has the word
        self._pending_words: dict[str, None] = {}  # an ordered set of the words to look up
        self._has_cache_miss = False  # while checking the current token
        self._lookup_task: asyncio.Task[None] | None = None
        self._suggestions: dict[str, list[str]] = {}
        self._load_rules(())

    @property
    def is_supported(self) -> bool:
        """False if the language is unknown or has no spaces, so no dictionary would help."""
        return get_base_language(self._language) not in {*UNSPACED_LANGUAGES, UNKNOWN_LANGUAGE}

    async def load_dictionary(self) -> None:
        """Find the dictionary and start loading it, or set `unavailable_reason`."""
        try:
            self.dictionary_path = await asyncio.to_thread(self._require_dictionary)
            self._client = await HunspellClient.start_process(self.dictionary_path)
        except SubtoolError as error:
            self.unavailable_reason = str(error)
        self._on_update()

    def set_glossary(self, terms: Iterable[str]) -> None:
        self._load_rules(terms)
        self._on_update()

    def find_misspellings(self, text: str) -> list[TextRange]:
        """Return the ranges of `text` that are known to be misspelt, in order, without waiting.

        Words that are not cached are looked up in the background, and then `on_update` is called.
        """
        if not self._client:
            return []
        ranges = [
            TextRange(offset + start, offset + end)
            for offset, token in iter_tokens(text)
            for start, end in self._check_token(token)
        ]
        if self._pending_words and not self._lookup_task:
            self._lookup_task = asyncio.create_task(self._look_up_pending_words(self._client))
        return ranges

    async def check_texts(self, texts: Sequence[str]) -> list[list[TextRange]]:
        """Return all the misspelt ranges of each of `texts`, waiting for the dictionary."""
        while True:
            results, is_complete = [], True
            for index, text in enumerate(texts):
                results.append(self.find_misspellings(text))
                is_complete &= not self._lookup_task
                if index % TEXT_BATCH_SIZE == 0:
                    await asyncio.sleep(0)
            if is_complete:
                return results
            if self._lookup_task:
                await asyncio.wait([self._lookup_task])

    async def suggest_words(self, word: str) -> list[str]:
        """Return replacements for `word`: similar glossary words first, then the dictionary's."""
        from rapidfuzz import fuzz, process

        if not self._client:
            raise SubtoolError(self.unavailable_reason or "The spelling dictionary is not loaded")
        normalized = normalize_word(word)
        if normalized not in self._suggestions:
            [self._suggestions[normalized]] = await self._client.query_words(
                "suggest", [normalized]
            )
        possessive = normalized[-2:] if normalized.lower().endswith("'s") else ""
        matches = process.extract(
            normalized.removesuffix(possessive),
            self._rules.glossary_words,
            scorer=fuzz.ratio,
            processor=str.casefold,
            limit=MAX_GLOSSARY_SUGGESTION_COUNT,
            score_cutoff=MIN_GLOSSARY_SIMILARITY_PERCENT,
        )
        suggestions = [_match_case(match[0] + possessive, word) for match in matches]
        suggestions += self._suggestions[normalized]
        apostrophe = "’" if "’" in word else "'"
        styled = (normalize_word(item).replace("'", apostrophe) for item in suggestions if item)
        return [item for item in dict.fromkeys(styled) if item != word][:MAX_SUGGESTION_COUNT]

    async def close(self) -> None:
        client, self._client = self._client, None
        if self._lookup_task:
            self._lookup_task.cancel()
            self._lookup_task = None
        if client:
            await client.close()

    def _require_dictionary(self) -> Path:
        """Return the dictionary's path. Runs in a thread, because langcodes is slow to import."""
        from subtool.review.spelling import dictionaries

        if self._language == UNKNOWN_LANGUAGE:
            raise SubtoolError(
                "Spelling needs the file's language: put it in the name, as in film.en.srt"
            )
        if not self.is_supported:
            raise SubtoolError("Spelling is not checked in languages written without spaces")
        if path := dictionaries.find_dictionary(self._language):
            return path
        raise SubtoolError(dictionaries.describe_missing_dictionary(self._language))

    def _load_rules(self, terms: Iterable[str]) -> None:
        is_english = get_base_language(self._language) == "en"
        self._rules = SpellingRules(self._is_cached_as_correct, terms, is_english)
        self._ranges_by_token: dict[Token, list[TextRange]] = {}

    def _check_token(self, token: Token) -> list[TextRange]:
        """Return the misspelt ranges of `token`, or [] if that needs a pending lookup."""
        if (ranges := self._ranges_by_token.get(token)) is None:
            self._has_cache_miss = False
            ranges = self._rules.find_misspelt_parts(token)
            if self._has_cache_miss:
                return []
            self._ranges_by_token[token] = ranges
        return ranges

    def _is_cached_as_correct(self, word: str) -> bool:
        """Return the cached lookup. A miss queues `word`, and is False to queue its other forms."""
        if word not in self._lookups:
            self._pending_words[word], self._has_cache_miss = None, True
        return self._lookups.get(word, False)

    async def _look_up_pending_words(self, client: HunspellClient) -> None:
        try:
            while words := list(islice(self._pending_words, LOOKUP_BATCH_SIZE)):
                results = await client.query_words("spell", words)
                for word, is_correct in zip(words, results, strict=True):
                    self._lookups[word] = is_correct
                    del self._pending_words[word]
        except SubtoolError as error:
            self.unavailable_reason, self._client = str(error), None
            await client.close()
        self._lookup_task = None
        self._on_update()


def _match_case(suggestion: str, word: str) -> str:
    """Return `suggestion` in capitals, or with a sentence capital, if `word` is written so."""
    if word.isupper():
        return suggestion.upper()
    return (
        capitalize_first(suggestion) if word[:1].isupper() and suggestion.islower() else suggestion
    )
