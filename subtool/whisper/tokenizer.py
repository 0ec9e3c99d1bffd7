"""Whisper's tokenizer, built with tiktoken from a checkpoint's vocabulary."""

from collections.abc import Sequence

import tiktoken

SPLIT_PATTERN = r"""'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""
TIMESTAMP_TOKEN_COUNT = 1501
TIMESTAMP_MS = 20
ENGLISH_ONLY_END_OF_TEXT = 50256
CONTROL_TOKENS = (
    "<|endoftext|>",
    "<|startoftranscript|>",
    "<|translate|>",
    "<|transcribe|>",
    "<|startofprev|>",
    "<|notimestamps|>",
)
PRINTABLE_BYTES = {*range(33, 127), *range(161, 173), *range(174, 256)}
# Maps GPT-2's substitute code points to the unprintable bytes that they encode.
BYTE_TABLE = dict(enumerate(sorted(set(range(256)) - PRINTABLE_BYTES), start=256))
LEGACY_LANGUAGE_CODES = {"iw": "he"}  # Hebrew, in early checkpoints and their fine-tunes
# Symbols that start sound descriptions, speaker labels and markup. Quotes and colons are not
# suppressed, because subtitles use them.
NON_SPEECH_SYMBOLS = "#()*+/<=>@[\\]^_`{|}~♩♪♫♬♭♮♯（）【】"


def validate_vocabulary(
    vocabulary: dict[str, int], special_tokens: dict[str, int], vocab_size: int
) -> None:
    """Raise ValueError unless the tokens are Whisper's and number at most `vocab_size`."""
    for name in CONTROL_TOKENS:
        if name not in special_tokens:
            raise ValueError(f"{name} is missing")
    end_of_text = special_tokens["<|endoftext|>"]
    text_tokens = {piece: token for piece, token in vocabulary.items() if token < end_of_text}
    alphabet = {*map(chr, PRINTABLE_BYTES), *map(chr, BYTE_TABLE)}
    has_byte_alphabet = set("".join(text_tokens)) == alphabet and alphabet <= text_tokens.keys()
    tokens = sorted(text_tokens.values())
    if not has_byte_alphabet or len(tokens) != end_of_text or tokens != list(range(end_of_text)):
        raise ValueError("the vocabulary is not Whisper's byte-level BPE")
    if special_tokens["<|notimestamps|>"] + TIMESTAMP_TOKEN_COUNT >= vocab_size:
        raise ValueError(f"the token count exceeds the model's vocab_size of {vocab_size}")


class Tokenizer:
    def __init__(self, vocabulary: dict[str, int], special_tokens: dict[str, int]) -> None:
        self.end_of_text = special_tokens["<|endoftext|>"]
        self.start_of_transcript = special_tokens["<|startoftranscript|>"]
        self.translate = special_tokens["<|translate|>"]
        self.transcribe = special_tokens["<|transcribe|>"]
        self.start_of_previous = special_tokens["<|startofprev|>"]
        self.no_timestamps = special_tokens["<|notimestamps|>"]
        self.no_speech = self.no_timestamps - 1
        self.first_timestamp = self.no_timestamps + 1
        self.size = self.first_timestamp + TIMESTAMP_TOKEN_COUNT
        self.is_multilingual = self.end_of_text != ENGLISH_ONLY_END_OF_TEXT
        self.language_tokens = {
            LEGACY_LANGUAGE_CODES.get(name[2:-2], name[2:-2]): token
            for name, token in special_tokens.items()
            if self.start_of_transcript < token < self.translate
        }
        self._ranks = {
            piece.translate(BYTE_TABLE).encode("latin-1"): token
            for piece, token in vocabulary.items()
            if token < self.end_of_text
        }
        # The first two UTF-8 bytes of a music note are also a token.
        notes = ("♪".encode()[:2], " ♪".encode()[:3], "♪".encode(), " ♪".encode())
        self.music_note_tokens = [self._ranks[note] for note in notes if note in self._ranks]
        self._encoding = tiktoken.Encoding(
            "whisper", pat_str=SPLIT_PATTERN, mergeable_ranks=self._ranks, special_tokens={}
        )

    def encode(self, text: str) -> list[int]:
        return self._encoding.encode_ordinary(text)

    def decode(self, tokens: Sequence[int]) -> str:
        """Return the text of `tokens`, omitting special tokens and incomplete UTF-8 sequences."""
        text_tokens = [token for token in tokens if token < self.end_of_text]
        return self._encoding.decode(text_tokens, errors="ignore")

    def get_token_bytes(self, token: int) -> bytes:
        return self._encoding.decode_single_token_bytes(token)

    def build_prefix(
        self, language: str, translate: bool = False, prompt: Sequence[int] = ()
    ) -> list[int]:
        """Return the decoder's initial tokens: `prompt`, start-of-transcript, language and task."""
        tokens = [self.start_of_previous, *prompt] if prompt else []
        tokens.append(self.start_of_transcript)
        if self.is_multilingual:
            task = self.translate if translate else self.transcribe
            tokens += [self.language_tokens[language], task]
        return tokens

    def get_suppressed_tokens(self) -> list[int]:
        repetitions = [symbol * count for symbol in NON_SPEECH_SYMBOLS for count in (1, 2, 3)]
        byte_strings = [(space + text).encode() for text in repetitions for space in ("", " ")]
        # Speaker dashes, which the model emits inconsistently.
        byte_strings += [b" -", b"-" * 2, b" " + b"-" * 2]
        symbol_tokens = {self._ranks[piece] for piece in byte_strings if piece in self._ranks}
        symbol_tokens.update(self.music_note_tokens)
        return sorted(symbol_tokens | set(range(self.start_of_transcript, self.first_timestamp)))
