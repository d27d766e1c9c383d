"""Engines generate text: in-process, or through a server."""
