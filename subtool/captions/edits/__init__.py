"""Edit operations on cues. Each is a pure function that returns a new document.

Cues stay sorted by start, and every cue that an edit changes is marked as edited. No edit
changes the transcript.
"""
