from subtool.captions.edits import styling
from subtool.italics import get_italic_ranges


def toggle_cue_italics(document, index):
    return styling.toggle_italics(document, slice(index, index + 1))


def list_italic_words(cues):
    texts = (cue.text[start:end] for cue in cues for start, end in get_italic_ranges(cue))
    return [word for text in texts for token in text.split() if (word := token.strip("-.,?"))]
