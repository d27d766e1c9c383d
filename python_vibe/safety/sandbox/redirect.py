"""Makes an editable install import the scratch copy, where that cannot be shown at the project's own path.

It is the `sitecustomize` of the project's interpreter, which may be an old one, and uses only the standard library.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def moved(path: str) -> str:
    """The same place in the copy."""
    root, view = os.environ["PYTHON_VIBE_ROOT"], os.environ["PYTHON_VIBE_COPY"]
    real = os.path.realpath(path) if os.path.isabs(path) else ""
    if not (real + os.sep).startswith(root + os.sep) or (real + os.sep).startswith(view + os.sep):
        return path
    copy = view + real[len(root) :]
    # Windows may have refused the link that stands for what is lent.
    return path if os.name == "nt" and not os.path.exists(copy) else copy


class Redirected:
    """An installer's import hook, with the files that it finds moved."""

    def __init__(self, finder: Any) -> None:
        self._finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = self._finder.find_spec(name, path, target)
        if spec and spec.origin and moved(spec.origin) != spec.origin:
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, moved(spec.origin))
        return spec


def main() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [moved(path) for path in sys.path if path != here]
    for at, finder in enumerate(sys.meta_path):
        if "editable" in getattr(finder, "__module__", "") and hasattr(finder, "find_spec"):
            sys.meta_path[at] = Redirected(finder)
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours


if __name__ == "sitecustomize" and "PYTHON_VIBE_ROOT" in os.environ:
    main()
