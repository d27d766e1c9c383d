"""The user's view of a file of traces."""
