"""The project file: its schema, storage, migrations, cache keys and overwrite policy."""
