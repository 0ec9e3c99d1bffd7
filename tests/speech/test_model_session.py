"""Commonly reported Whisper failures, tested with real audio and a real model.

The tiny model misspells, so texts are compared by similarity and by their most common words.
"""

from contextlib import ExitStack
from dataclasses import replace
from itertools import count, pairwise
from statistics import fmean
from unittest import mock

import pytest
from rapidfuzz import fuzz

from subtool.errors import SubtoolError, UsageError
from subtool.media.audio import decode_audio
from subtool.media.probe import probe_media, select_audio_stream
from subtool.preset import Decoding, Guards
from subtool.speech.model_session import ModelSession
from subtool.speech.request import TranscriptionRequest
from subtool.speech.text import normalize_text
from subtool.speech.vad import slice_frames
from subtool.speech.window_transcriber import WindowTranscriber
from subtool.speech.windows import Window
from tests.speech.builders import join_text, make_vad

# ffmpeg filters that select parts of the English clip. The first has speech from 0.8 to 7.3 s.
DASHWOOD, YOUNG_MAN, MARRIED = "atrim=0:7.8", "atrim=7.8:16.8", "atrim=16.8"
CHORDS = r"aevalsrc=0.15*(sin(2*PI*220*t)+sin(2*PI*277*t)+sin(2*PI*330*t))*(1-mod(2*t\,1)):d=40"
ENGLISH, ITALIAN = "[0:a]", "[1:a]"


@pytest.fixture(scope="module")
def session():
    return ModelSession("tiny", "cpu")


@pytest.fixture(scope="module")
def audio_factory(ffmpeg, english_clip, italian_clip, tmp_path_factory):
    """Return a function that builds audio by concatenating the outputs of ffmpeg filter chains."""
    directory, file_numbers = tmp_path_factory.mktemp("audio"), count()

    def create_audio(*chains):
        path = directory / f"{next(file_numbers)}.wav"
        format_filter = "asetpts=N/SR/TB,aformat=flt:16000:mono"
        graph = "".join(f"{chain},{format_filter}[p{index}];" for index, chain in enumerate(chains))
        graph += "".join(f"[p{index}]" for index in range(len(chains)))
        graph += f"concat=n={len(chains)}:v=0:a=1"
        ffmpeg("-i", english_clip, "-i", italian_clip, "-vn -filter_complex", graph, path)
        media = probe_media(path)
        return exit_stack.enter_context(decode_audio(media, select_audio_stream(media)))

    with ExitStack() as exit_stack:
        yield create_audio


@pytest.fixture(scope="module")
def transcriber(session):
    def transcribe_audio(audio, **options):
        [(_, document)] = session.run_requests([TranscriptionRequest(audio, **options)])
        assert not isinstance(document, SubtoolError), document
        assert all(word.start <= word.end <= document.duration for word in document.words)
        assert all(before.end <= after.start for before, after in pairwise(document.words))
        return document

    return transcribe_audio


@pytest.fixture(scope="module")
def sentence_audio(audio_factory):
    return audio_factory(ENGLISH + DASHWOOD)


@pytest.fixture(scope="module")
def two_window_audio(audio_factory):
    return audio_factory(ENGLISH + "anull", ENGLISH + DASHWOOD)


@pytest.fixture(scope="module")
def first_line(english_text):
    return english_text.splitlines()[0]


def build_silence_filter(seconds):
    return f"anullsrc=r=16000:d={seconds}"


def is_similar_text(words, text):
    return fuzz.ratio(normalize_text(join_text(words)), normalize_text(text)) >= 90


def get_words_between(document, start, end):
    return [word for word in document.words if start <= word.start < end]


def find_word_starts(document, text):
    return [word.start for word in document.words if normalize_text(word.text) == text]


def transcribe_with_spy(session, request):
    """Return the document for `request`, and every `WindowRequest` that was transcribed."""
    window_requests = []

    class SpyTranscriber(WindowTranscriber):
        def transcribe_window(self, window_request):
            window_requests.append(window_request)
            return super().transcribe_window(window_request)

    with mock.patch("subtool.speech.model_session.WindowTranscriber", SpyTranscriber):
        [(_, document)] = session.run_requests([request])
    return document, window_requests


@pytest.mark.parametrize(
    "audio_filter", [build_silence_filter(65), "anoisesrc=c=pink:a=0.003:seed=1:d=65", CHORDS]
)
def test_audio_without_speech_gives_no_words(audio_filter, audio_factory, transcriber):
    audio = audio_factory(audio_filter)
    for options in ({}, {"language": "de"}, {"glossary": ("Dashwood", "Norland")}):
        document = transcriber(audio, **options)
        assert (document.language, document.words, document.flags) == ("und", (), ())


@pytest.mark.parametrize("audio_samples", [0, 1, 500, 4000])
def test_very_short_audio_gives_correct_duration_and_few_words(
    audio_samples, sentence_audio, transcriber
):
    class ShortAudio:
        sample_count = audio_samples

        def read_samples(self, start, stop):
            return sentence_audio.read_samples(19_000, 23_000)[:audio_samples][max(start, 0) : stop]

    document = transcriber(ShortAudio())
    assert document.duration == audio_samples // 16 and len(document.words) <= audio_samples // 2000


def test_music_around_speech_affects_neither_words_nor_language(
    audio_factory, transcriber, first_line
):
    document = transcriber(audio_factory(CHORDS, ENGLISH + DASHWOOD, CHORDS))
    assert document.language == "en" and is_similar_text(document.words, first_line)
    assert document.words[0].start == pytest.approx(40_800, abs=200)
    assert document.words[-1].end == pytest.approx(47_300, abs=200)


def test_real_repetitions_and_following_speech_are_kept(audio_factory, transcriber, english_text):
    document = transcriber(audio_factory(*[ENGLISH + DASHWOOD] * 6, ENGLISH + MARRIED))
    times = [3450 + 7800 * repetition for repetition in range(6)]
    assert find_word_starts(document, "consider") == pytest.approx(times, abs=300)
    assert is_similar_text(
        get_words_between(document, 46_800, 60_000), "".join(english_text.splitlines()[2:])
    )


def test_word_times_exclude_long_pause(audio_factory, transcriber, first_line):
    document = transcriber(
        audio_factory(ENGLISH + DASHWOOD, build_silence_filter(20), ENGLISH + YOUNG_MAN)
    )
    before, after = (
        get_words_between(document, 0, 20_000),
        get_words_between(document, 20_000, 40_000),
    )
    assert is_similar_text(before, first_line) and normalize_text(join_text(after)).startswith(
        "hewasnot"
    )
    assert (before[-1].end, after[0].start) == pytest.approx((7300, 28_250), abs=200)


def test_speech_attenuated_by_35_db_is_transcribed(audio_factory, transcriber, first_line):
    document = transcriber(audio_factory(ENGLISH + DASHWOOD, f"{ENGLISH}{DASHWOOD},volume=-35dB"))
    assert is_similar_text(get_words_between(document, 0, 7800), first_line)
    assert is_similar_text(get_words_between(document, 7800, 16_000), first_line)


def test_words_across_30_second_boundary_appear_once(
    audio_factory, transcriber, two_window_audio, english_text
):
    late = transcriber(audio_factory(build_silence_filter(26.5), ENGLISH + DASHWOOD))
    assert find_word_starts(late, "consider") == pytest.approx([29_950], abs=200)
    expected = english_text + english_text.splitlines()[0]
    words = transcriber(two_window_audio).words
    assert is_similar_text(words, expected) and len(words) == pytest.approx(
        len(expected.split()), abs=3
    )


def test_each_passage_is_transcribed_in_its_language(
    audio_factory, transcriber, session, first_line
):
    audio = audio_factory(ENGLISH + DASHWOOD, *[ITALIAN + "atrim=3.5"] * 2)
    document = transcriber(audio)
    assert document.language == "it"
    assert is_similar_text([word for word in document.words if word.language == "en"], first_line)
    assert join_text(document.words).count("normale") >= 3
    [(_, detected)] = session.run_requests([TranscriptionRequest(audio, is_detection_only=True)])
    for result in (document, detected):
        assert [passage.language for passage in result.passages] == ["en", "it"]
        assert result.passages[1].start == pytest.approx(8300, abs=600)


@pytest.mark.parametrize("has_screening_model", [False, True])
def test_short_turns_keep_their_languages_and_speakers(
    has_screening_model, audio_factory, transcriber, session, monkeypatch
):
    if has_screening_model:
        monkeypatch.setattr(session, "screening_engine", ModelSession("tiny", "cpu").engine)
    turns = ENGLISH + DASHWOOD, ITALIAN + "atrim=3.7:9.7", ENGLISH + "atrim=7.8:11.3"
    document = transcriber(audio_factory(*turns, ITALIAN + "atrim=9.7:16.2"))
    assert [passage.language for passage in document.passages] == ["en", "it", "en", "it"]
    turn_starts = [word.start for word in document.words if word.is_turn_start]
    assert turn_starts == [passage.start for passage in document.passages[1:]]
    assert sum(flag.kind == "language" for flag in document.flags) == 2


def test_wrong_language_is_refused_unless_overridden(sentence_audio, session, transcriber):
    [(_, error)] = session.run_requests([TranscriptionRequest(sentence_audio, "ja")])
    assert isinstance(error, SubtoolError)
    for expected in (sentence_audio.path.name, "English, not Japanese", "check_language=false"):
        assert expected in str(error)
    guards = Guards(check_language=False)
    assert transcriber(sentence_audio, language="it", guards=guards).language == "it"


def test_long_recording_in_wrong_language_is_refused_after_a_sample(
    audio_factory, session, monkeypatch
):
    monkeypatch.setattr("subtool.speech.transcriber.LANGUAGE_CHECK_WINDOW_COUNT", 1)
    request = TranscriptionRequest(audio_factory(*[ENGLISH + "anull"] * 3), "de")
    error, window_requests = transcribe_with_spy(session, request)
    assert "English, not German" in str(error) and len(window_requests) == 1


def test_wrong_words_have_lower_probability_and_alternatives(
    audio_factory, transcriber, english_text
):
    words = transcriber(audio_factory(ENGLISH + "lowpass=700,lowpass=700,atempo=1.3")).words
    vocabulary = set(map(normalize_text, english_text.split()))
    wrong = [word for word in words if normalize_text(word.text) not in vocabulary]
    right = [word for word in words if word not in wrong]
    wrong_prob, right_prob = (fmean(word.probability for word in each) for each in (wrong, right))
    assert wrong_prob < 0.8 < right_prob
    assert any(word.alternatives for word in wrong)


def test_translation_times_match_source_speech(audio_factory, transcriber):
    document = transcriber(audio_factory(ITALIAN + "atrim=0:16.2"), translate=True)
    assert (document.language, document.spoken_language) == ("en", "it")
    assert {"the", "and", "to"} & {normalize_text(word.text) for word in document.words}
    assert document.words[0].start == pytest.approx(4000, abs=200)
    assert document.words[-1].end == pytest.approx(16_000, abs=300)


@pytest.mark.parametrize("extra_term_count", [0, 300])
def test_glossary_spelling_applies_to_all_windows(extra_term_count, audio_factory, transcriber):
    audio = audio_factory(ENGLISH + "anull", build_silence_filter(65), ENGLISH + DASHWOOD)
    glossary = (
        "Mr. John Dashwoode",
        "Norland",
        *(f"Zyx{number}" for number in range(extra_term_count)),
    )
    document = transcriber(audio, glossary=glossary)
    assert find_word_starts(document, "dashwoode") == pytest.approx([1550, 93_300], abs=1000)
    assert "Norland" not in join_text(document.words)


@pytest.mark.parametrize("span", [(60_000, 70_000), (-9000, -1000), (5000, 5000), (6000, 2000)])
def test_empty_or_out_of_range_span_gives_no_words(span, sentence_audio, transcriber):
    assert transcriber(sentence_audio, span=span).words == ()


def test_span_is_transcribed_alone_with_absolute_times(two_window_audio, transcriber, first_line):
    words = transcriber(two_window_audio, span=(26_800, 99_000)).words
    assert is_similar_text(words, first_line) and words[0].start > 26_800


def test_malformed_prompt_and_terms_do_not_break_transcription(sentence_audio, transcriber):
    decoding = Decoding(prompt="<|endoftext|>\x00\udce9 饕 " * 500, temperatures=(0.0,))
    document = transcriber(
        sentence_audio, decoding=decoding, glossary=("...", "饕" * 200, "a b c d e f g h")
    )
    assert find_word_starts(document, "consider") == pytest.approx([3450], abs=300)


def test_disabled_guards_skip_second_pass(sentence_audio, session, first_line):
    request = TranscriptionRequest(
        sentence_audio, "en", guards=Guards(remove_invented=False, recover_missed=False)
    )
    document, window_requests = transcribe_with_spy(session, request)
    assert is_similar_text(document.words, first_line) and len(window_requests) == 1


def test_condition_on_previous_passes_previous_text(two_window_audio, session):
    request = TranscriptionRequest(
        two_window_audio, "en", decoding=Decoding(condition_on_previous=True)
    )
    document, (first, second, *_) = transcribe_with_spy(session, request)
    previous_text = get_words_between(document, *first.window.owned_span)
    assert first.previous_text == "" and is_similar_text(previous_text, second.previous_text)
    assert len(find_word_starts(document, "consider")) == 2


def test_rerun_transcribes_only_windows_missing_from_journal(two_window_audio, session, tmp_path):
    fractions = []
    request = TranscriptionRequest(
        two_window_audio, journal_path=tmp_path / "journal", on_progress=fractions.append
    )
    complete, window_requests = transcribe_with_spy(session, request)
    assert fractions == sorted(fractions)
    assert 0 == fractions[0] < fractions[1] < fractions[-1] <= 1
    request.journal_path.write_bytes(request.journal_path.read_bytes()[:-9])
    resumed, resumed_requests = transcribe_with_spy(session, request)
    assert len(resumed_requests) == 1 < len(window_requests) and join_text(
        resumed.words
    ) == join_text(complete.words)


def test_error_affects_only_its_own_request(sentence_audio, session, first_line):
    class UnreadableAudio:
        """Raises after `allowed_reads` reads: 0 fails in the VAD, and 1 fails after it."""

        def __init__(self, allowed_reads):
            self.sample_count, self.allowed_reads = (
                sentence_audio.sample_count,
                iter(range(allowed_reads)),
            )

        def read_samples(self, start, stop):
            if next(self.allowed_reads, None) is None:
                raise SubtoolError("broken.mkv: cannot be read")
            return sentence_audio.read_samples(start, stop)

    good = TranscriptionRequest(sentence_audio)
    bad = [replace(good, audio=UnreadableAudio(allowed_reads)) for allowed_reads in (0, 1)]
    unknown, last = replace(good, language="yue"), replace(good)
    results = dict(session.run_requests([good, *bad, unknown, last]))
    assert [str(results[request]) for request in bad] == ["broken.mkv: cannot be read"] * 2
    assert isinstance(results[unknown], UsageError)
    assert is_similar_text(results[good].words, first_line) and is_similar_text(
        results[last].words, first_line
    )


def test_result_is_independent_of_other_requests_in_batch(
    sentence_audio, audio_factory, transcriber, session
):
    unbatched, request = transcriber(sentence_audio), TranscriptionRequest(sentence_audio)
    others = [
        TranscriptionRequest(audio_factory(ITALIAN + "atrim=4:10"), glossary=("Asterisk",)),
        TranscriptionRequest(
            audio_factory(ENGLISH + MARRIED), decoding=Decoding(temperatures=(0.4,))
        ),
    ]
    batched = dict(session.run_requests([others[0], request, others[1]]))[request]
    assert join_text(batched.words) == join_text(unbatched.words)
    starts = [word.start for word in unbatched.words]
    assert [word.start for word in batched.words] == pytest.approx(starts, abs=40)


def test_audio_is_not_token_merged_where_two_people_speak_at_once(sentence_audio, tokenizer):
    vad = make_vad([(0, 7000)], 7800)
    slice_frames(vad.overlap_probs, (5000, 5500))[:] = 1
    transcriber = WindowTranscriber(TranscriptionRequest(sentence_audio), vad, tokenizer)
    spans = (0, 4000), (4000, 7000)
    requests = [next(transcriber.encode_window(Window((span,), span))) for span in spans]
    assert [request.may_merge_audio for request in requests] == [True, False]
