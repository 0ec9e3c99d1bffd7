"""The Whisper model: loading, inference and decoding. Independent of subtitles."""
