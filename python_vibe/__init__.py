"""The runner: a local coding agent for Python projects."""

__version__ = "0.5.0"
