"""Commands that change the start and end times of cues."""

from subtool.captions.edits import timing
from subtool.captions.edits.timing import Edge
from subtool.document import Document
from subtool.errors import SubtoolError
from subtool.review.screens.dialogs import FormDialog, FormField
from subtool.review.screens.editor import EditorScreen
from subtool.review.typed_span import SPAN_FIELD_LABELS, format_span_fields, parse_span_fields


def nudge_edge(screen: EditorScreen, edge: Edge, frame_count: int) -> None:
    screen.edit_cue("nudge", timing.shift_edge_by_frames, edge, frame_count)
    if not screen.player.is_playing:  # seek, so that the video shows the frame at the new edge
        screen.player.stop_playback(getattr(screen.session.current_row, edge))
        screen.playback.update_playhead()


def snap_cue_to_speech(screen: EditorScreen) -> None:
    session, cue = screen.session, screen.session.current_row

    def snap_cue() -> None:
        if session.current_row is not cue:  # the cursor moved while VAD was running
            return
        if not screen.edit_cue("snap to speech", timing.snap_cue_to_speech):
            screen.show_message("This cue is already aligned with its speech")

    if session.document.cues[session.cue_index].words:
        snap_cue()
    else:
        screen.media.ensure_speech_spans(snap_cue)


def snap_edge_to_shot(screen: EditorScreen, edge: Edge) -> None:
    if screen.session.document.shot_changes is None:
        if screen.media.is_detecting_shots:
            raise SubtoolError("Shot change detection is still running")
        raise SubtoolError("No shot changes: there is no video")
    if not screen.edit_cue("snap to a shot change", timing.snap_edge_to_shot, edge):
        screen.show_message(f"The {edge} is already at the shot change")


def open_times_dialog(screen: EditorScreen) -> None:
    """Prompt for the selected cue's in time, out time and duration, and apply them as one edit."""
    session, index, time_format = (
        screen.session,
        screen.session.cue_index,
        screen.session.time_format,
    )
    old_span = session.document.cues[index].start, session.document.cues[index].end

    def retime_cue(*texts: str) -> Document:
        span = parse_span_fields(texts, old_span, time_format)
        return timing.set_cue_span(screen.bounded_document, index, span, session.rules)

    def describe_result(*texts: str) -> str:
        edited = retime_cue(*texts)
        if edited.cues == session.document.cues:
            return "Tab goes to the next field. + or - moves a value: +12f, -0.5s"
        cue = edited.cues[session.find_edited_cue(edited)]
        moved_count = len(set(map(id, edited.cues)) - set(map(id, session.document.cues))) - 1
        note = "; shortens the adjacent cue" * (moved_count > 0)
        return time_format.describe_span(cue.start, cue.end) + note

    fields = list(
        map(FormField, SPAN_FIELD_LABELS, format_span_fields(old_span, time_format), strict=True)
    )
    dialog = FormDialog(f"Times of cue {index + 1}", fields, retime_cue, describe_result)
    screen.show_dialog(dialog, lambda document: screen.apply_edit("set the times", document))


def open_shift_dialog(screen: EditorScreen) -> None:
    """Prompt for an offset, and shift the selected range, or the current cue and all later ones."""
    session = screen.session
    cue_index, stop = session.cue_range.start, session.cue_range.stop if session.has_range else None
    playhead_offset_ms = screen.player.position_ms - session.document.cues[cue_index].start

    def shift_cues(offset: str) -> Document:
        offset_ms = session.time_format.parse_time(offset)
        return timing.shift_cues(session.document, cue_index, offset_ms, stop)

    has_default = playhead_offset_ms and screen.playback.is_playhead_set
    default_offset = f"{playhead_offset_ms / 1000:+.3f}s"
    if session.time_format.timecode_fps:
        default_offset = session.time_format.format_time(playhead_offset_ms)
    placeholder = "1.5s, -400ms, 12f or -00:00:01:12"
    field = FormField("Offset", default_offset if has_default else "", placeholder)
    target = f"cues {cue_index + 1} to {stop}" if stop else f"cue {cue_index + 1} and all after it"
    dialog = FormDialog(f"Shift {target}", [field], shift_cues)
    screen.show_dialog(dialog, lambda document: screen.apply_range_edit("shift", document))
