"""Data that ships with the package: recipes, evaluation suites and sample sessions."""

from pathlib import Path


def bundled(folder: str) -> Path:
    """A top-level folder of the repository, which a wheel carries inside this package."""
    package = Path(__file__).parent
    return (package / "_bundled" if (package / "_bundled").is_dir() else package.parent) / folder
