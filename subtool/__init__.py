"""Generate subtitles from video or audio. The public API is `make` and `make_all`."""

from typing import TYPE_CHECKING, Any

from subtool.errors import SubtoolError, UsageError

if TYPE_CHECKING:
    from subtool.commands.api import make, make_all

__all__ = ["SubtoolError", "UsageError", "make", "make_all"]


def __getattr__(name: str) -> Any:
    """Import the pipeline lazily, on first access, to keep `import subtool` fast."""
    if name not in __all__:
        raise AttributeError(f"module 'subtool' has no attribute {name!r}")
    from subtool.commands import api

    return getattr(api, name)
