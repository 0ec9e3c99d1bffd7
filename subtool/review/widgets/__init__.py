"""The editor's widgets. They render a `ReviewSession` and post mouse actions as messages."""
