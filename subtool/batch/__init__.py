"""Batch planning for media directories, and execution locally or on a Dask cluster."""
