"""Read and change a cue's placement in ASS tags, which SRT also uses, and in WebVTT settings."""

import re

from subtool.formats.dialects import MarkupDialect, PositionedTag

TOP_ALIGNMENT_TAG = r"{\an8}"
BOTTOM_ALIGNMENT_TAG = r"{\an2}"
# A cue anchored above this percentage of the video height counts as top-aligned (guess).
TOP_PERCENT = 35
TOP_LINE_COUNT = 5  # a WebVTT cue with a lower `line` number counts as top-aligned (guess)

_ASS_ALIGNMENT = re.compile(r"\\(?:an([1-9])|a(\d\d?))")
_ASS_PLACEMENT = re.compile(rf"{_ASS_ALIGNMENT.pattern}|\\(?:pos|move)\([^()]*\)")
_VTT_LINE_SETTING = re.compile(r"\bline:(\d{1,3})[.\d]*(%?)")


def is_top_aligned(tags: list[PositionedTag], default: bool) -> bool:
    """Return whether the first ASS alignment tag in `tags` puts the cue at the top of the video.

    Return `default` if there is no such tag.
    """
    match = _ASS_ALIGNMENT.search("".join(tag for _, tag in tags))
    if not match:
        return default
    return match[1] in "789" if match[1] else match[2] in ("5", "6", "7")


def update_alignment(text: str, dialect: MarkupDialect, top: bool, is_default_top: bool) -> str:
    """Return the marked-up `text`, with its placement tags replaced if they contradict `top`.

    `is_default_top` is the placement of a cue that has no such tags.
    """
    tags = [(0, tag) for tag in dialect.tag_pattern.findall(text)] if "{" in text else []
    if is_top_aligned(tags, is_default_top) == top:
        return text
    text = dialect.tag_pattern.sub(
        lambda tag: _ASS_PLACEMENT.sub("", tag[0]).replace("{}", ""), text
    )
    alignment_tag = TOP_ALIGNMENT_TAG if top else BOTTOM_ALIGNMENT_TAG
    return alignment_tag * (top != is_default_top) + text


def is_top_positioned(settings: str) -> bool:
    """Return whether the WebVTT `line` setting in `settings` positions the cue at the top."""
    match = _VTT_LINE_SETTING.search(settings)
    return match is not None and int(match[1]) < (TOP_PERCENT if match[2] else TOP_LINE_COUNT)


def update_settings(settings: str, top: bool) -> str:
    """Return the WebVTT cue `settings`, with the `line` replaced if it contradicts `top`."""
    if is_top_positioned(settings) == top:
        return settings
    others = [item for item in settings.split() if not item.startswith(("line:", "region:"))]
    return " ".join(["line:0"] * top + others)
