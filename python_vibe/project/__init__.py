"""The user's project: listing, reading, searching, patching and undoing, with no knowledge of any model."""
