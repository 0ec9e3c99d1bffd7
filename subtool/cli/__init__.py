"""One module per command. Each imports its implementation lazily, to keep startup fast."""
