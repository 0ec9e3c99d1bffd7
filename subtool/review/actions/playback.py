"""Commands that play audio, set its speed and move the playhead."""

from subtool.document import Cue
from subtool.errors import SubtoolError
from subtool.review.playback.player import PLAYBACK_SPEEDS
from subtool.review.screens.editor import EditorScreen

# Played before and after a row with no cue, which may be as short as one word.
REVIEW_ITEM_PADDING_MS = 500  # a guess
EDGE_PREVIEW_MS = 700  # played of a cue's start or end; a guess at one or two words


def _get_playback_span(screen: EditorScreen) -> tuple[int, int]:
    """Return the selected row's (start, end) in ms, padded if the row is not a cue."""
    if (row := screen.session.current_row) is None:
        raise SubtoolError("There is no cue to play")
    padding_ms = 0 if isinstance(row, Cue) else REVIEW_ITEM_PADDING_MS
    return row.start - padding_ms, max(row.end, row.start + 1) + padding_ms


def toggle_cue_playback(screen: EditorScreen) -> None:
    if screen.player.is_playing:
        screen.playback.set_playhead()
    else:
        screen.playback.start_playback(*_get_playback_span(screen))


def toggle_continuous_playback(screen: EditorScreen) -> None:
    """Start or stop playing to the end of the media, with the selection following the playhead."""
    if screen.player.is_playing and screen.playback.is_following:
        screen.playback.set_playhead()
    else:
        screen.playback.start_playback(screen.player.position_ms, None)


def toggle_loop(screen: EditorScreen) -> None:
    if screen.player.is_playing and screen.playback.is_looping:
        screen.playback.set_playhead()
    else:
        screen.playback.start_playback(*_get_playback_span(screen), loop=True)


def play_cue_start(screen: EditorScreen) -> None:
    start_ms, end_ms = _get_playback_span(screen)
    screen.playback.start_playback(start_ms, min(start_ms + EDGE_PREVIEW_MS, end_ms))


def play_cue_end(screen: EditorScreen) -> None:
    """Play the selected row's end, starting `EDGE_PREVIEW_MS` before its last word ends."""
    start_ms, end_ms = _get_playback_span(screen)
    words = getattr(screen.session.current_row, "words", ())
    speech_end_ms = min(words[-1].end if words else end_ms, end_ms)
    screen.playback.start_playback(max(speech_end_ms - EDGE_PREVIEW_MS, start_ms), end_ms)


def decrease_speed(screen: EditorScreen) -> None:
    slower_speeds = (speed for speed in PLAYBACK_SPEEDS if speed < screen.player.speed)
    _set_speed(screen, max(slower_speeds, default=screen.player.speed))


def increase_speed(screen: EditorScreen) -> None:
    faster_speeds = (speed for speed in PLAYBACK_SPEEDS if speed > screen.player.speed)
    _set_speed(screen, min(faster_speeds, default=screen.player.speed))


def reset_speed(screen: EditorScreen) -> None:
    _set_speed(screen, 1.0)


def _set_speed(screen: EditorScreen, speed: float) -> None:
    screen.player.set_speed(speed)
    screen.show_message(f"Playback speed {speed:g}×")
    screen.playback.update_playhead()


def move_playhead(screen: EditorScreen, column_count: int = 0, frame_count: int = 0) -> None:
    """Seek by `column_count` waveform columns (each at least a frame) plus `frame_count` frames."""
    time_grid = screen.session.time_grid
    step_ms = max(screen.waveform.column_ms, round(time_grid.frame_ms))
    time_ms = screen.player.position_ms + column_count * step_ms
    screen.playback.set_playhead(time_grid.add_frames(time_ms, frame_count))
