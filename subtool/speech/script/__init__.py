"""Forced alignment of a script: parse it, match it to a transcript, then assign timestamps."""
