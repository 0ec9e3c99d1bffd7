"""Probing, audio decoding, shot change detection, muxing and burn-in, all through ffmpeg."""
