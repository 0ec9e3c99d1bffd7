"""Cue layout from timed words: text metrics, line breaking, timing, checks, edits and sync."""
