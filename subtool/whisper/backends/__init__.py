"""Device-specific implementations of the model's operations."""
