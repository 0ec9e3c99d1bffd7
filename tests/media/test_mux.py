import pytest

from subtool.document import Cue, Document
from subtool.formats.subtitles import parse_subtitles, render_subtitles
from subtool.media.containers import MATROSKA, MP4
from subtool.media.mux import SubtitleInput, mux_subtitles
from subtool.media.probe import probe_media
from subtool.media.process import ignore_progress
from subtool.preset import Preset

TEXTS = ["if a < b and c > d", "x < i\nand y > 2", "<John> left", "<3 and >4", "I <3 you"]


@pytest.mark.parametrize(
    ("container", "is_verbatim"), [(MP4, True), (MP4, False), (MATROSKA, False)]
)
def test_angle_brackets_remain_text(ffmpeg, tmp_path, container, is_verbatim):
    cues = [Cue(index * 1000, index * 1000 + 900, text) for index, text in enumerate(TEXTS)]
    document = Document(cues=(*cues, Cue(6000, 6900, "Italic", italic=True)))
    srt = render_subtitles(document, "srt", Preset())
    track = SubtitleInput(srt.replace("\u2060", "") if is_verbatim else srt, "srt", "en", "", ())
    ffmpeg("-f lavfi -i sine=d=7:r=8000", tmp_path / "in.m4a")
    output_path = tmp_path / "out"
    mux_subtitles(
        probe_media(tmp_path / "in.m4a"), [track], output_path, container, ignore_progress
    )
    parsed = parse_subtitles(ffmpeg("-i", output_path, "-f srt -").decode().replace("\r", ""))
    assert [(cue.text, cue.italic) for cue in parsed.cues] == [
        (cue.text, cue.italic) for cue in document.cues
    ]
