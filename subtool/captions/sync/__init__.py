"""Retime existing subtitles and edits to match a transcript."""
