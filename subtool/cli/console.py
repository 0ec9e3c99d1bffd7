"""Terminal output: results go to stdout; progress, status messages and errors go to stderr."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from subtool.printable import sanitize_text

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

MAX_PROGRESS_LABEL_COLUMNS = 48


@dataclass
class Verbosity:
    """The values of --quiet and --debug. Field names must match the option names."""

    quiet: bool = False
    debug: bool = False


verbosity = Verbosity()


@cache
def get_console(*, stderr: bool) -> Console:
    """Return a console that prints strings literally, without markup. Style with rich.text.Text."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_result(line: object) -> None:
    print(sanitize_text(line), flush=True)


def print_info(message: object) -> None:
    """Print a status message to stderr, unless --quiet is set."""
    if not verbosity.quiet:
        get_console(stderr=True).print(sanitize_text(message), soft_wrap=True)


def print_warning(message: object) -> None:
    """Print a warning to stderr, even with --quiet, because the output may not be as expected."""
    _print_with_prefix("warning:", "bold yellow", message)


def print_error(error: object) -> None:
    """Print a message or an exception to stderr. With --debug, print the traceback too."""
    if verbosity.debug and isinstance(error, BaseException):
        traceback.print_exception(error)
    _print_with_prefix("error:", "bold red", error)


def _print_with_prefix(prefix: str, style: str, message: object) -> None:
    from rich.text import Text

    get_console(stderr=True).print(
        Text.assemble((prefix, style), " ", sanitize_text(message)), soft_wrap=True
    )


def create_progress_bars() -> Progress:
    """Create transient progress bars, disabled with --quiet or when stderr is not a terminal."""
    from rich import progress
    from rich.table import Column

    label_column = Column(no_wrap=True, overflow="ellipsis", max_width=MAX_PROGRESS_LABEL_COLUMNS)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False, table_column=label_column),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=get_console(stderr=True),
        transient=True,
        redirect_stdout=get_console(stderr=False).is_terminal,
        disable=verbosity.quiet or not get_console(stderr=True).is_terminal,
    )


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[float], None]]:
    """Show one progress bar, and yield a callback that takes the completed fraction (0 to 1)."""
    with create_progress_bars() as bars:
        task_id = bars.add_task(sanitize_text(description), total=None)
        yield lambda fraction: bars.update(task_id, total=1, completed=fraction)


def print_results(warnings: Iterable[str], results: Iterable[object]) -> None:
    for warning in warnings:
        print_warning(warning)
    for result in results:
        print_result(result)
