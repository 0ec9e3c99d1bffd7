"""Commands that choose how times are shown, and set the frame rate of a file with no video."""

from fractions import Fraction

from subtool.errors import SubtoolError
from subtool.frame_timecode import format_frame_rate, parse_usable_frame_rate
from subtool.review.preferences import write_preference
from subtool.review.screens.dialogs import FormDialog, FormField
from subtool.review.screens.editor import EditorScreen
from subtool.review.timecodes import TIME_STYLE_PREFERENCE, TimeStyle


def cycle_time_format(screen: EditorScreen) -> None:
    """Show times in the next style. If the frame rate is unknown, ask for it first."""
    if screen.session.time_format.fps:
        _set_time_style(screen, screen.session.time_format.next_style)
    else:
        open_frame_rate_dialog(screen)


def open_frame_rate_dialog(screen: EditorScreen) -> None:
    session, fps = screen.session, screen.session.time_format.fps
    if fps and screen.media.has_frame_rate:
        raise SubtoolError(f"The frame rate is the video's: {format_frame_rate(fps)}")

    def set_frame_rate(new_fps: Fraction) -> None:
        screen.media.update_metadata(frame_rate=new_fps.as_integer_ratio())
        is_ms = session.time_style == "milliseconds"
        _set_time_style(screen, "timecode" if is_ms else session.time_style)

    value = format_frame_rate(fps).removesuffix(" fps") if fps else ""
    field = FormField("Rate", value, "23.976, 24, 25, 29.97 or 30000/1001")
    dialog = FormDialog("Frame rate for timecode", [field], parse_usable_frame_rate)
    screen.show_dialog(dialog, set_frame_rate)


def _set_time_style(screen: EditorScreen, style: TimeStyle) -> None:
    screen.session.time_style = style
    write_preference(TIME_STYLE_PREFERENCE, style)
    screen.refresh_widgets()
    screen.show_message(f"Times are in {screen.session.time_format.description}")
