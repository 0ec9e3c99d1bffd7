"""Asyncio tasks that report their errors to the user, and are cancelled together."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from subtool.errors import SubtoolError


class BackgroundTasks:
    def __init__(self, report_error: Callable[[str], object]) -> None:
        self._report_error = report_error
        self._tasks: set[asyncio.Task[None]] = set()

    def start_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._finish_task)

    async def cancel_all(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _finish_task(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        try:
            if not task.cancelled():
                task.result()
        except (SubtoolError, OSError) as error:
            self._report_error(str(error))
