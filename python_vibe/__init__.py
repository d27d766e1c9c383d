"""The runner: a local coding agent for Python projects."""

__version__ = "0.4.0"
