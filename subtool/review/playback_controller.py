"""Keeps the playhead, the waveform and the selected row in step with the player."""

from textual.timer import Timer

from subtool.review.editor_protocol import Editor
from subtool.review.playback.player import POLL_INTERVAL_SECONDS


class PlaybackController:
    _poll_timer: Timer

    def __init__(self, screen: Editor) -> None:
        self._screen = screen
        self.is_following = self.is_looping = False  # `is_following`: the cursor follows playback
        self.is_playhead_set = False  # explicitly by the user, not as a command's side effect

    @property
    def is_playhead_in_cue(self) -> bool:
        """Whether the playhead is in the selected row, and is playing or was set by the user."""
        row, player = self._screen.session.current_row, self._screen.player
        is_in_use = self.is_playhead_set or player.is_playing
        return bool(row and is_in_use and row.start < player.position_ms < row.end)

    def create_poll_timer(self) -> None:
        self._poll_timer = self._screen.set_interval(
            POLL_INTERVAL_SECONDS, self._poll_player, pause=True
        )

    def start_playback(self, start_ms: int, end_ms: int | None, loop: bool = False) -> None:
        """Play from `start_ms` to `end_ms`. With no `end_ms`, the selection follows playback."""
        self._screen.player.start_playback(start_ms, end_ms, loop)
        self.is_following, self.is_looping = end_ms is None, loop
        self.is_playhead_set = False
        self._poll_timer.resume()

    def seek_to_row(self, time_ms: int | None) -> None:
        """Seek to `time_ms` or the selected row's start. Stop playing unless `is_following`."""
        screen, row = self._screen, self._screen.session.current_row
        position_ms = (row.start if row else 0) if time_ms is None else time_ms
        if screen.player.is_playing and self.is_following:
            self.start_playback(position_ms, None)
        else:
            screen.player.stop_playback(position_ms)
        self.is_playhead_set = time_ms is not None
        screen.waveform.center_on_current_row()
        self.update_playhead()

    def set_playhead(self, time_ms: int | None = None) -> None:
        """Stop playback, leaving the playhead at `time_ms`, or at its current position if None."""
        self._screen.player.stop_playback(time_ms)
        self.is_playhead_set = True
        self.update_playhead()

    def update_playhead(self) -> None:
        player, waveform = self._screen.player, self._screen.waveform
        waveform.playhead_ms, waveform.playback_speed = player.position_ms, player.speed
        waveform.scroll_to_time(player.position_ms)

    def _poll_player(self) -> None:
        screen, time_ms = self._screen, self._screen.player.position_ms
        row_index = screen.session.find_row_at_time(time_ms)
        if self.is_following and screen.is_active and row_index > screen.session.cursor:
            screen.session.move_cursor(row_index)
            screen.waveform.center_on_current_row()
            screen.refresh_widgets()
        if time_ms != screen.waveform.playhead_ms:
            self.update_playhead()
        if not screen.player.is_playing:
            self._poll_timer.pause()
