from itertools import chain
from pathlib import Path

from subtool.review.actions import COMMAND_GROUPS


def test_manual_lists_every_command_with_its_default_keys():
    manual = (Path(__file__).parents[2] / "docs" / "review.md").read_text(encoding="utf-8")
    for command in chain(*COMMAND_GROUPS.values()):
        keys = " ".join(f"`{key}`" for key in command.default_keys.split())
        assert f"| {keys} | {command.help} | `{command.name}` |" in manual
