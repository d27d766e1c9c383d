"""What may be read and what may be written."""

import json
import re
import warnings
from collections.abc import Callable
from pathlib import PurePosixPath

from python_vibe.errors import UserError
from python_vibe.files import parse_toml
from python_vibe.secrets import is_secret_file

MAX_FILE_BYTES = 4_000_000

_DATA_FORMATS: dict[str, Callable[[str], object]] = {".json": json.loads, ".toml": parse_toml}
_SHEBANG = re.compile(r"#![^\n]{0,100}\bpython")
_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests?)\.py$")


class Refused(UserError):
    """A read or write that is not allowed or not possible. The message suits a user and a model alike."""


class Mistake(Refused):
    """A request that no rule forbids, but that cannot be met as it is written."""


class Redundant(Mistake):
    """A write that the task does not need, so that nothing is missing without it."""


class Blocked(Refused):
    """A write that breaks one of the guard's rules."""


def is_private(path: str) -> bool:
    """Whether a path from the root is a secret file or part of git's own store."""
    # Common file systems ignore case, and Windows ignores dots and spaces at the end of a name.
    parts = [part.rstrip(". ") for part in path.lower().split("/")]
    return ".git" in parts or is_secret_file(PurePosixPath("/".join(parts)))


def is_python(path: str, text: str = "") -> bool:
    return path.lower().endswith((".py", ".pyi", ".pyw")) or bool(_SHEBANG.match(text))


def is_test_file(path: str) -> bool:
    """Whether its name says that it holds tests, by the customs of pytest, unittest and Django."""
    return bool(_TEST_FILE.search(path))


def serves_tests(path: str) -> bool:
    """Whether it is a test file or one of their helpers."""
    *folders, name = path.split("/")
    return is_test_file(name) or name == "conftest.py" or "tests" in folders or "test" in folders


def syntax_error(path: str, text: str, before: str | None = None) -> str | None:
    """Why `text` does not parse. JSON or TOML that never did is taken for a dialect, such as JSON with comments."""
    if is_python(path, text):
        return _python_error(text)
    load = _DATA_FORMATS.get(PurePosixPath(path).suffix.lower())
    if load is None or (before and _data_error(load, before)):
        return None
    return _data_error(load, text)


def new_syntax_error(path: str, text: str, before: str | None) -> str | None:
    """Like `syntax_error`, but a Python file that did not parse may keep an error in a line that it had already."""
    # A valid notebook is shown as cells, and any other as it is stored.
    if path.lower().endswith(".ipynb") and (before or "").startswith("# %%") and text and not text.startswith("# %%"):
        return "it is no longer a notebook"
    error = syntax_error(path, text, before)
    if not (error and before and is_python(path, text) and _python_error(before)):
        return error
    line = error.rpartition(" at line ")[2]
    faulty = text.split("\n")[int(line) - 1 : int(line)] if line.isdecimal() else []
    return None if faulty and faulty[0] in before.split("\n") else error


def _python_error(text: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<file>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{error.msg} at line {error.lineno}"
    except (ValueError, RecursionError, MemoryError):
        return "it is nested too deeply or is not text"
    return None


def _data_error(load: Callable[[str], object], text: str) -> str | None:
    try:
        load(text)
    except (ValueError, RecursionError) as error:
        return str(error)
    return None
