"""Selects the player: mpv, else ffplay, else a null player that reports why there is no audio."""

import os
import shutil
from collections.abc import Callable

from subtool.media.probe import AudioStream, MediaInfo
from subtool.review.playback.ffplay import FfplayPlayer
from subtool.review.playback.mpv import MpvPlayer
from subtool.review.playback.player import Player


def create_player(
    media: MediaInfo, stream: AudioStream, report_error: Callable[[str], None]
) -> Player:
    if os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY"):
        return Player(report_error, "No audio over SSH: it would play on the remote machine")
    if shutil.which("mpv"):
        return MpvPlayer(media, stream, report_error)
    if shutil.which("ffplay"):
        return FfplayPlayer(media, stream, report_error)
    return Player(report_error, "No audio: install mpv (audio and video) or ffplay (audio only)")
