"""The command that transcribes a span again with another model or language, and its dialogs."""

from msgspec.structs import replace

from subtool.captions.edits import insertion
from subtool.document import Document, Span, Word
from subtool.errors import SubtoolError
from subtool.languages import parse_language
from subtool.pipeline.settings import find_settings_files
from subtool.preset import load_preset
from subtool.review.screens.dialogs import ChoiceDialog, FormDialog, FormField
from subtool.review.screens.editor import EditorScreen
from subtool.review.transcription_worker import Retranscription, WorkerRequest
from subtool.text_segmentation import join_lines

SPAN_PREROLL_MS = 200  # before a cue, so that its first phoneme is not clipped; a guess
PREVIOUS_WORD_SEARCH_MS = 2000  # how far back to look for a word; a guess at the longest word


def retranscribe_row(screen: EditorScreen) -> None:
    """Show the unseen retranscription result, if any; else prompt to retranscribe the row."""
    if screen.retranscriptions.has_unseen_result:
        _open_results_dialog(screen, screen.retranscriptions.results[-1].span)
    else:
        screen.media.require_idle_worker()
        _open_request_dialog(screen, _get_retranscription_span(screen))


def _get_retranscription_span(screen: EditorScreen) -> Span:
    """Return the (start, end) in ms that the retranscription dialog proposes.

    It covers the selected row and any cue that contains the row's midpoint. It starts
    `SPAN_PREROLL_MS` early, but not before the previous word ends.
    """
    document, row = screen.session.document, screen.session.current_row
    if row is None:
        return 0, screen.media.duration_ms
    midpoint_ms = (row.start + row.end) // 2
    enclosing_row = next((cue for cue in document.cues if cue.start <= midpoint_ms < cue.end), row)
    start_ms, end_ms = min(row.start, enclosing_row.start), max(row.end, enclosing_row.end)
    search_span = start_ms - PREVIOUS_WORD_SEARCH_MS, start_ms
    previous_words = insertion.get_words_in_span(document, search_span)
    min_start_ms = min(previous_words[-1].end, start_ms) if previous_words else 0
    return max(start_ms - SPAN_PREROLL_MS, min_start_ms), end_ms


def _open_request_dialog(screen: EditorScreen, default_span: Span) -> None:
    session, document = screen.session, screen.session.document
    spoken_language = (
        document.spoken_language if document.spoken_language != "und" else session.language
    )
    is_translated = document.spoken_language not in ("und", document.language)

    def parse_edge(text: str, default_ms: int) -> int:
        """Return `default_ms` if `text` is unchanged, because timecode rounds it to a frame."""
        is_unchanged = text == session.time_format.format_time(default_ms)
        return default_ms if is_unchanged else max(session.time_format.parse_time(text), 0)

    def build_request(model: str, language: str, start: str, end: str) -> WorkerRequest:
        start_ms, end_ms = parse_edge(start, default_span[0]), parse_edge(end, default_span[1])
        if start_ms >= end_ms:
            raise SubtoolError(f"To ({end}) must be later than From ({start})")
        settings_paths = find_settings_files(screen.open_document.path.parent)
        is_auto = language.strip().lower() in ("", "auto")
        preset = replace(
            session.preset,
            model=model.strip() or "auto",
            language="auto" if is_auto else parse_language(language),
            translate=is_translated,
            glossary=load_preset("default", (), settings_paths).glossary,
        )
        return WorkerRequest(preset, (start_ms, end_ms))

    default_model = screen.retranscriptions.last_model
    default_language = "auto" if spoken_language == "und" else spoken_language
    fields = [
        FormField("Model", default_model, "tiny, base, small, medium, turbo, large-v3"),
        FormField("Language", default_language, "auto, a code or a name"),
        FormField("From", session.time_format.format_time(default_span[0])),
        FormField("To", session.time_format.format_time(default_span[1])),
    ]
    dialog = FormDialog("Transcribe again", fields, build_request)
    screen.show_dialog(dialog, lambda request: _start_transcription(screen, request))


def _start_transcription(screen: EditorScreen, request: WorkerRequest) -> None:
    assert request.span
    span, preset, row = request.span, request.preset, screen.session.current_row
    history = screen.retranscriptions
    history.last_model = preset.model

    def handle_result(transcript: Document) -> None:
        label = f"{preset.model}, {preset.language}"
        history.results.append(Retranscription(span, label, transcript.words))
        history.has_unseen_result = True
        if screen.is_active and not screen.is_typing and screen.session.current_row is row:
            _open_results_dialog(screen, span)
        else:
            key = screen.keymap.get_key_label("listen_again")
            screen.show_message(f"Transcription finished: {key} shows the result")

    screen.media.submit_request(request, f"transcribing with {preset.model}", handle_result)


def _open_results_dialog(screen: EditorScreen, span: Span) -> None:
    session, history = screen.session, screen.retranscriptions
    history.has_unseen_result = False
    results = [result for result in history.results if result.span == span]
    current_words = insertion.get_words_in_span(session.document, span)
    options = [
        ("Keep the current text", _format_words(current_words)),
        *((f"Use {result.label}", _format_words(result.words)) for result in results),
        ("Try another model or language…", ""),
    ]

    def handle_choice(option_index: int) -> None:
        if option_index > len(results):
            _open_request_dialog(screen, span)
        elif option_index:
            words = results[option_index - 1].words
            edited = insertion.replace_words(session.document, span, words, session.preset)
            screen.apply_edit("transcribe again", edited)

    title = session.time_format.describe_span(*span)
    screen.show_dialog(ChoiceDialog(title, options), handle_choice)


def _format_words(words: list[Word] | tuple[Word, ...]) -> str:
    return join_lines(*(word.text for word in words)) or "(no words)"
