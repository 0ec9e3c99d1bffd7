"""Readers and writers for subtitle formats and the project file."""
