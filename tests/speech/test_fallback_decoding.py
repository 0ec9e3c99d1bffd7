"""`FallbackDecoder` with mocked responses: the requests it makes and the attempt it returns."""

import pytest

from subtool.preset import Decoding
from subtool.speech.fallback_decoding import MAX_PROMPT_TOKENS, FallbackDecoder
from subtool.whisper.decoding import DecodeResult

VALID_TEXT, REPETITIVE_TEXT = " The harbour was quiet.", " on and on," * 30
PUNCTUATED_TEXT = (
    " Having a night, a day, and still another night before me in the town, it became a matter of"
    " some concern where I was to eat and sleep. It was a very dark and dismal night, bitingly cold"
    " and cheerless. I knew no one in the place."
)
UNPUNCTUATED_TEXT = PUNCTUATED_TEXT.lower().replace(",", "").replace(".", "")


@pytest.fixture
def decoder_runner(tokenizer):
    """Return a function that runs the decoder on mock (text, logprob) model `responses`.

    It returns (final text, decode requests), and fails unless all `responses` are consumed.
    """

    def decode_responses(
        *responses, no_speech_prob=0.0, is_complete=True, language="en", settings=None, **options
    ):
        decoder = FallbackDecoder(tokenizer, settings or Decoding(), language, False, 30, **options)
        task, requests, decoded = decoder.decode_window(no_speech_prob), [], None
        for text, logprob in responses:
            requests.append(task.send(decoded))
            tokens = tokenizer.encode(text) + [tokenizer.end_of_text] * is_complete
            decoded = DecodeResult(tokens, [logprob] * len(tokens))
        with pytest.raises(StopIteration) as stop:
            task.send(decoded)
        return stop.value.value.text, requests

    return decode_responses


def test_valid_first_attempt_is_not_retried(decoder_runner, tokenizer):
    text, [request] = decoder_runner((VALID_TEXT, -0.2))
    assert text == VALID_TEXT
    assert (request.temperature, request.width) == (0, Decoding().beam_size)
    assert request.prefix == [*tokenizer.build_prefix("en"), tokenizer.no_timestamps]


@pytest.mark.parametrize("first", [(REPETITIVE_TEXT, -0.1), (" Mumble.", -1.5)])
def test_repetitive_or_improbable_text_is_retried_at_higher_temperature(
    first, decoder_runner, tokenizer
):
    text, [_, retry] = decoder_runner(first, (VALID_TEXT, -0.5))
    assert text == VALID_TEXT
    assert retry.temperature > 0 and tokenizer.no_timestamps not in retry.prefix


def test_repetitive_list_is_accepted_only_if_complete(decoder_runner):
    keys = "one", "two", "three", "four", "five", "six", "seven"
    menu = "".join(f" To hear the message again, press {key}." for key in keys)[:200]
    assert decoder_runner((menu, -0.1))[0] == menu
    assert (
        decoder_runner((menu, -0.1), (VALID_TEXT + " So", -0.5), is_complete=False)[0] == VALID_TEXT
    )


def test_best_attempt_is_returned_when_all_fail(decoder_runner):
    assert decoder_runner((REPETITIVE_TEXT, -0.1), (" Best.", -1.2), (" Last.", -2))[0] == " Best."


def test_no_speech_prob_removes_only_improbable_text(decoder_runner):
    assert decoder_runner((VALID_TEXT, -0.2), no_speech_prob=0.99)[0] == VALID_TEXT
    assert decoder_runner((VALID_TEXT, -1.5), no_speech_prob=0.99)[0] == ""


def test_empty_response_gives_empty_text(decoder_runner):
    assert decoder_runner(("", -0.1))[0] == ""


def test_truncated_last_word_is_dropped(decoder_runner):
    assert (
        decoder_runner((" The harbour was qui", -0.2), is_complete=False)[0] == " The harbour was"
    )


def test_unpunctuated_text_is_retried_with_punctuated_prompt(decoder_runner, tokenizer):
    text, [_, retry] = decoder_runner((UNPUNCTUATED_TEXT, -0.2), (PUNCTUATED_TEXT, -0.3))
    assert text == PUNCTUATED_TEXT
    assert tokenizer.decode(retry.prefix).count(",") == 2
    assert tokenizer.decode(retry.prefix).endswith("place.")


@pytest.mark.parametrize("retry", [VALID_TEXT, UNPUNCTUATED_TEXT + " at all", REPETITIVE_TEXT])
def test_punctuation_retry_is_discarded_unless_similar_and_punctuated(retry, decoder_runner):
    assert decoder_runner((UNPUNCTUATED_TEXT, -0.2), (retry, -0.1))[0] == UNPUNCTUATED_TEXT


def test_unpunctuated_language_is_decoded_once(decoder_runner):
    thai = "วันนี้อากาศดีมากพวกเราจึงออกไปเดินเล่นที่สวนสาธารณะใกล้บ้านและซื้อผลไม้กลับมาฝากคุณยาย"
    assert decoder_runner((thai, -0.2), language="th")[0] == thai


def test_prompt_order_is_previous_text_user_prompt_glossary(decoder_runner, tokenizer):
    settings = Decoding(prompt=" A <|endoftext|> tale.\n")
    _, [request] = decoder_runner(
        (VALID_TEXT, -0.2), settings=settings, previous_text=" Then.", terms=("Ahab", "Pip")
    )
    assert tokenizer.decode(request.prefix) == " Then. A <|endoftext|> tale. Ahab, Pip."


def test_long_prompt_is_truncated_and_keeps_glossary(decoder_runner, tokenizer):
    _, [request] = decoder_runner(
        (VALID_TEXT, -0.2), settings=Decoding(prompt="word " * 9999), terms=("Ahab",)
    )
    assert len(request.prefix) == MAX_PROMPT_TOKENS + 5
    assert tokenizer.decode(request.prefix).endswith(" word Ahab.")


def test_long_glossary_triggers_retry_only_for_similar_terms(decoder_runner, tokenizer):
    terms = (*(f"Zyx{number}" for number in range(300)), "Euroclydon")
    assert decoder_runner((VALID_TEXT, -0.2), terms=terms)[0] == VALID_TEXT
    text, requests = decoder_runner(
        (" Urocladon blew.", -0.2), (" Euroclydon blew.", -0.2), terms=terms
    )
    assert text == " Euroclydon blew."
    assert [tokenizer.decode(request.prefix) for request in requests] == ["", " Euroclydon."]
