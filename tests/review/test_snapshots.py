"""Screen snapshots. After an intended change, update them with `pytest --snapshot-update`."""

import asyncio
import re

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode


class SvgSnapshot(SingleFileSnapshotExtension):
    file_extension = "svg"
    _write_mode = WriteMode.TEXT


async def take_screenshot(app, size, keys):
    """Return the screen as SVG after pressing `keys`, without Rich's per-render id."""
    async with app.run_test(size=size) as pilot:
        await pilot.pause()
        await pilot.press(*keys)
        await pilot.wait_for_scheduled_animations()
        await pilot.pause()
        return re.sub(r"\bterminal-\d+-", "terminal-", app.export_screenshot(simplify=True))


@pytest.mark.parametrize(
    ("size", "theme", "keys"),
    [
        pytest.param((80, 24), "textual-dark", ["n"], id="small-dark-flag"),
        pytest.param((80, 24), "textual-light", ["n", "n", "enter"], id="small-light-typing"),
        pytest.param((160, 50), "textual-dark", ["c", "v"], id="large-dark-no-cue"),
    ],
)
def test_screen_matches_snapshot(snapshot, app_factory, project_path, size, theme, keys):
    app = app_factory(project_path)
    app.theme = theme
    assert asyncio.run(take_screenshot(app, size, keys)) == snapshot.use_extension(SvgSnapshot)
