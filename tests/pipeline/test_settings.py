import pytest

from subtool.errors import UsageError
from subtool.pipeline.settings import JobOptions, find_settings_files, load_requested_preset


def load_preset_for(path, **options):
    return load_requested_preset(JobOptions(**options), find_settings_files(path.parent))


def test_inner_settings_override_outer_and_options_override_both(tmp_path):
    (season := tmp_path / "show" / "season").mkdir(parents=True)
    (tmp_path / "subtool.toml").write_text('language = "French"\nglossary = "names.txt"')
    (season / "subtool.toml").write_text('language = "ger"\ntranslate = true')

    outer, inner = load_preset_for(season.parent / "a.mkv"), load_preset_for(season / "a.mkv")
    assert (outer.language, outer.translate) == ("fr", False)
    assert (inner.language, inner.translate) == ("de", True)
    assert inner.glossary == str(tmp_path / "names.txt")
    assert load_preset_for(season / "a.mkv", language="AUTO").language == "auto"


def test_unknown_language_error_names_settings_file(tmp_path):
    (tmp_path / "subtool.toml").write_text('language = "Germna"')
    with pytest.raises(UsageError, match=r"subtool\.toml: unknown language.*German"):
        load_preset_for(tmp_path / "a.mkv")
