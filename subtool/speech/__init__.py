"""Transcription of decoded audio into words with timestamps."""
