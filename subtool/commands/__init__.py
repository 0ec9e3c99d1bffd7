"""One function for each command. They take paths and options, and never print."""
