import pytest

from subtool.batch.existing import ExistingSubtitles, SidecarIndex, find_matching_subtitles
from subtool.pipeline.library import list_directory


def create_and_index_sidecars(directory, media_names, names):
    """Create the files in `names`, and return (language, is_forced) for `media_names[0]`."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    sidecars = SidecarIndex(list_directory(directory), media_names).get_sidecars(media_names[0])
    return [(sidecar.language, sidecar.is_forced) for sidecar in sidecars]


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("Film (2020).srt", "und"),
        ("Film (2020).mkv.srt", "und"),
        ("film (2020).EN.SRT", "en"),
        ("Film (2020).eng.ass", "en"),
        ("Film (2020).ger.default.vtt", "de"),
        ("Film (2020).English.sdh.srt", "en"),
        ("Film (2020).en.hi.srt", "en"),
        ("Film (2020).hi.srt", "hi"),
        ("Film (2020).en.2.srt", "en"),
        ("Film (2020).pt-BR.srt", "pt-BR"),
        ("Film (2020).pt_br.srt", "pt-BR"),
        ("Film (2020)_en.srt", "en"),
        ("Film (2020) - English.srt", "en"),
        ("Film (2020).English [SDH].srt", "en"),
        ("Subs/Film (2020).fr.srt", "fr"),
        ("Subs/Film (2020)/2_English.srt", "en"),
        ("subtitles/Deutsch.srt", "de"),
    ],
)
def test_sidecar_language_is_parsed_from_common_file_names(tmp_path, name, language):
    assert create_and_index_sidecars(tmp_path, ["Film (2020).mkv"], [name]) == [(language, False)]


def test_forced_qualifier_marks_sidecar_as_forced(tmp_path):
    names = ["a.en.forced.srt", "a.en-forced.srt", "a.forced.en.srt"]
    assert create_and_index_sidecars(tmp_path, ["a.mkv"], names) == [("en", True)] * 3


def test_sidecars_of_other_media_and_commentaries_are_ignored(tmp_path):
    names = ["Ep1.5.en.srt", "Ep10.en.srt", "Ep1 2.srt", "Ep1.en.commentary.srt", "Ep1.en.txt"]
    assert (
        create_and_index_sidecars(tmp_path, ["Ep1.mkv", "Ep1.5.mkv"], [*names, "Subs/English.srt"])
        == []
    )


@pytest.mark.parametrize(
    ("track", "requested_tracks", "spoken_language", "language", "is_forced", "is_match"),
    [
        ("original", ["original"], "de", "de", False, True),
        ("original", ["original"], "de", "fr", False, False),
        ("original", ["original"], "de", "de", True, False),
        ("original", ["original"], "de", "und", False, True),
        ("original", ["original"], None, "fr", False, True),
        ("original", ["original"], "pt", "pt-BR", False, True),
        ("original", ["original"], "zh-Hant", "zh-Hans", False, False),
        ("original", ["original", "english"], None, "en", False, False),
        ("english", ["original", "english"], "it", "en-GB", False, True),
        ("english", ["original", "english"], "it", "und", False, False),
        ("english", ["english"], "it", "it", False, False),
        ("forced", ["forced"], "en", "en", False, False),
        ("forced", ["forced"], "en", "en", True, True),
    ],
)
def test_existing_subtitles_match_track_by_language_and_forced_flag(
    track, requested_tracks, spoken_language, language, is_forced, is_match
):
    assert (
        bool(
            find_matching_subtitles(
                track,
                requested_tracks,
                spoken_language,
                [ExistingSubtitles(language, is_forced, "x")],
            )
        )
        == is_match
    )
