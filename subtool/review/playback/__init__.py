"""Media players, and the audio peaks that the waveform draws."""
