"""The transcribe stage: produce a track's transcript from audio, a script or the original track."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from subtool.document import Document, Passage, Span
from subtool.errors import SubtoolError, UsageError
from subtool.languages import UNKNOWN_LANGUAGE, get_language_name, is_same_language
from subtool.media.audio import DecodedAudio, decode_audio
from subtool.media.probe import AudioStream, MediaInfo
from subtool.pipeline.glossary import replace_utterance
from subtool.pipeline.planner import JobPlan, ProbedMedia, TrackPlan, diff_glossary
from subtool.pipeline.runner import FileTask, ModelCall, ModelConfig, select_model_config
from subtool.pipeline.settings import AUTO, parse_spoken_language
from subtool.preset import Preset
from subtool.project.cache_keys import compute_digest, hash_in_background
from subtool.project.paths import get_cache_path
from subtool.project.schema import TranscriptKey
from subtool.project.storage import read_project
from subtool.spans import intersect_spans
from subtool.speech.request import TranscriptionRequest
from subtool.whisper.catalog import STANDARD_MODELS
from subtool.whisper.store import list_downloaded_models

ACTIVITIES = {"original": "transcribing", "english": "translating", "forced": "foreign passages"}


class Transcript(NamedTuple):
    document: Document  # without cues, unless only some spans were transcribed again
    key: TranscriptKey
    warnings: Sequence[str] = ()
    journal_paths: Sequence[Path] = ()  # to delete once the transcript is stored


def build_request(audio: DecodedAudio, preset: Preset, **fields: Any) -> TranscriptionRequest:
    """Return a request with the settings of `preset`, overridden by `fields`."""
    settings: dict[str, Any] = {
        "language": parse_spoken_language(preset.language),
        "translate": preset.translate,
    }
    return TranscriptionRequest(
        audio, decoding=preset.decoding, guards=preset.guards, **settings | fields
    )


def transcribe_stream(
    media: MediaInfo, stream: AudioStream, preset: Preset, **fields: Any
) -> FileTask[tuple[Document, list[str]]]:
    """Transcribe `stream` without a project. Return the document and audio decoding warnings."""
    yield (model := select_model_config(preset, parse_spoken_language(preset.language)))
    with decode_audio(media, stream) as audio:
        [document] = yield ModelCall(model, [build_request(audio, preset, **fields)])
        return document, audio.warnings


def select_track_model(
    job: JobPlan, plan: TrackPlan, original: Document | None
) -> ModelConfig | None:
    """Return the model that transcribes the track, or None if no model is needed."""
    if plan.stale_stage != "transcribe":
        return None
    # Whisper translates only into English, so other forced tracks keep the words as spoken.
    if original and not (
        is_same_language(original.language, "en") and _find_foreign_passages(original)
    ):
        return None
    preset, key = plan.settings.preset, plan.stored and plan.stored.header.transcript_key
    name, translate = key.model if key and plan.spans else preset.model, plan.track != "original"
    if name not in (AUTO, job.resolver.preset.model):  # it comes from a project, which is untrusted
        if name not in STANDARD_MODELS and name not in list_downloaded_models():
            raise UsageError(
                f"{job.media}: its project names the model {name}; pass --model to choose one"
            )
        if translate and name in STANDARD_MODELS and not STANDARD_MODELS[name].can_translate:
            name = AUTO
    preset = replace(preset, model=name, translate=translate, device=job.resolver.preset.device)
    return select_model_config(preset, None if original else parse_spoken_language(preset.language))


def load_transcript(
    job: JobPlan,
    plan: TrackPlan,
    probed: ProbedMedia,
    stream: AudioStream,
    original: Document | None,
    on_progress: Callable[[str, float], None],
) -> FileTask[Transcript]:
    """Transcribe `plan.track`. Only the forced track takes `original`, the original's document."""
    model = select_track_model(job, plan, original)
    preset = replace(plan.settings.preset, translate=plan.track != "original")
    stored_key = plan.stored and plan.stored.header.transcript_key
    glossary = job.resolver.glossary
    if glossary is None:
        glossary = stored_key.glossary if stored_key else ()
    key = TranscriptKey(
        track=plan.track,
        model=model.name if model else preset.model,
        fingerprint="",
        language=preset.language,
        is_multilingual=job.is_multilingual and preset.language != AUTO,
        glossary=() if job.script else glossary,
        decoding=preset.decoding,
        guards=preset.guards,
    )
    previous = read_project(plan.stored.path).document if plan.stored and plan.spans else None
    parts: Sequence[tuple[Span | None, str | None]] = [
        (None, parse_spoken_language(preset.language))
    ]
    if original:
        parts = [((p.start, p.end), p.language) for p in _find_foreign_passages(original)]
    elif previous:
        parts = [(span, _get_spoken_language(previous, span)) for span in plan.spans]
    fractions = dict.fromkeys(parts, 0.0)

    def build_part_request(
        audio: DecodedAudio, span: Span | None, language: str | None
    ) -> TranscriptionRequest:
        def report_progress(fraction: float) -> None:
            fractions[span, language] = fraction
            on_progress(ACTIVITIES[plan.track], sum(fractions.values()) / len(parts))

        name = compute_digest(job.media.absolute(), probed.stamp, stream.number, model, key, span)
        shared_path = job.output_directory / f".subtool-{name}.journal"
        return build_request(
            audio,
            preset,
            language=language,
            is_multilingual=key.is_multilingual and not span,
            glossary=key.glossary,
            span=span,
            script=job.script.words if job.script else None,
            journal_path=shared_path
            if job.has_shared_journal
            else get_cache_path("journals") / name,
            on_progress=report_progress,
            on_alignment_progress=lambda fraction: on_progress("timing", fraction),
        )

    documents, requests, warnings = [], [], []
    with ExitStack() as stack:
        # Hash the file while ffmpeg reads it, so that they share the page cache.
        fingerprint = stack.enter_context(hash_in_background(job.media))
        if model:
            audio = stack.enter_context(decode_audio(probed.info, stream))
            requests = [build_part_request(audio, *part) for part in parts]
            documents, warnings = (yield ModelCall(model, requests)), audio.warnings
        script_digest = job.script.digest if job.script else ""
        key = replace(key, fingerprint=fingerprint.result(), script_digest=script_digest)
    if original:
        document = _build_forced_document(original, documents)
    elif previous and stored_key:
        document, changed_terms = previous, diff_glossary(job, stored_key)
        for span, part in zip(plan.spans, documents, strict=True):
            document = replace_utterance(document, span, part, *changed_terms)
        key = stored_key
    else:
        [document] = documents
    if job.script and not document.words:
        raise _build_mismatch_error(job.media, job.script.path, document.spoken_language)
    document = replace(
        document, frame_rate=probed.info.frame_rate, video_size=probed.info.video_size
    )
    return Transcript(document, key, warnings, [r.journal_path for r in requests if r.journal_path])


def _build_mismatch_error(media: Path, script_path: Path, language: str) -> SubtoolError:
    if language == UNKNOWN_LANGUAGE:
        return SubtoolError(f"{media}: has no speech to time the script by")
    return SubtoolError(
        f"{script_path}: does not match the {get_language_name(language)} speech in {media.name}; "
        "is it another recording's script, or is --lang needed?"
    )


def _get_spoken_language(document: Document, span: Span) -> str:
    languages = (word.language for word in document.words if span[0] <= word.start < span[1])
    return next(languages, "") or document.spoken_language


def _find_foreign_passages(original: Document) -> list[Passage]:
    """Return the passages that have words and are not in the main language."""
    words = [word for word in original.words if word.language]
    return [
        passage
        for passage in original.passages
        if not is_same_language(passage.language, original.spoken_language)
        and any(word.start < passage.end and passage.start < word.end for word in words)
    ]


def _build_forced_document(original: Document, translations: Sequence[Document]) -> Document:
    """Return the foreign passages of `original`, with the words of `translations` if given."""
    passages = _find_foreign_passages(original)
    spans = [(passage.start, passage.end) for passage in passages]
    words = [word for part in translations for word in part.words]
    return Document(
        language=original.language,
        spoken_language=original.spoken_language,
        duration=original.duration,
        words=tuple(words if translations else (word for word in original.words if word.language)),
        speech=tuple(span for span in original.speech if intersect_spans(spans, span)),
        passages=tuple(passages),
        flags=tuple(flag for part in translations for flag in part.flags),
        removals=tuple(removal for part in translations for removal in part.removals),
    )
