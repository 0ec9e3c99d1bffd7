from pathlib import Path

import pytest

from subtool.errors import UsageError
from subtool.pipeline.destination import parse_destination


@pytest.mark.parametrize(("name", "expected"), [("stl", "; use srt"), ("str", "did you mean srt")])
def test_only_a_typo_gets_a_format_suggestion(name, expected):
    with pytest.raises(UsageError, match=expected):
        parse_destination(None, [name])


def test_errors_use_the_given_option_names():
    with pytest.raises(UsageError, match=r"^To a\.srt is srt, but Formats asks for vtt$"):
        parse_destination(Path("a.srt"), ["vtt"], option_names=("To", "Formats"))
