import tomllib

from subtool.cli.app import run_command
from subtool.preset import list_preset_names


def test_preset_list_has_one_line_per_preset(capsys):
    assert run_command(["presets"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list_preset_names()


def test_preset_is_printed_as_toml_with_comments(capsys):
    assert run_command(["presets", "bbc"]) == 0
    text = capsys.readouterr().out
    assert tomllib.loads(text)["layout"]["line_length"] == 37
    assert "# disabled: the guidelines limit words per minute instead" in text
