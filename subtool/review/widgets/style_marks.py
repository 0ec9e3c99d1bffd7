"""The marks for a cue's italics, placement and comment, which need no colour or italic font."""

from textual.content import Content

from subtool.document import Cue
from subtool.printable import sanitize_text
from subtool.text_segmentation import join_lines

ITALIC_MARKERS = "⟨⟩"
TOP_MARKER = "↑"
SIGN_MARKER = "▣"
COMMENT_MARKER = "#"


def format_cue_markers(cue: Cue) -> str:
    return COMMENT_MARKER * bool(cue.comment) + SIGN_MARKER * cue.is_sign + TOP_MARKER * cue.top


def describe_styling(cue: Cue) -> list[Content]:
    """Return a note on the comment of `cue`, and one on its placement and italics."""
    notes, style = [], "$text-primary"
    if cue.comment:
        notes.append(Content.assemble((f"{COMMENT_MARKER} ", style), sanitize_text(cue.comment)))
    labels = [f"{TOP_MARKER} at the top"] * cue.top + ["italic"] * cue.italic
    if cue.italic_ranges:
        texts = (join_lines(cue.text[start:end]) for start, end in cue.italic_ranges)
        labels.append("italic: " + " ".join(text.join(ITALIC_MARKERS) for text in texts))
    if labels:
        notes.append(Content.styled(sanitize_text(", ".join(labels)), style))
    return notes
