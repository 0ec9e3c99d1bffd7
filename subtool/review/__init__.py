"""The terminal editor: a Textual interface to the edit functions in `subtool.captions.edits`."""
