"""The direction of imports."""

import ast

import pytest

from tests.support.real import REPO

SHARED = ("python_vibe.formats", "python_vibe.secrets", "python_vibe.errors", "python_vibe.files")


def imports(folder):
    for path in (REPO / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_runner_never_imports_the_pipeline():
    assert not [name for name in imports("python_vibe") if name.partition(".")[0] == "training"]


@pytest.mark.parametrize("folder", ["python_vibe/formats", "python_vibe/secrets"])
def test_shared_modules_import_nothing_else_from_the_runner(folder):
    assert not [name for name in imports(folder) if name.startswith("python_vibe") and not name.startswith(SHARED)]


def test_no_module_needs_unix_to_be_imported():
    unix_only = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"}
    for path in (path for folder in ("python_vibe", "training") for path in (REPO / folder).rglob("*.py")):
        tops = [node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.Import | ast.ImportFrom)]
        names = {getattr(node, "module", None) or alias.name for node in tops for alias in node.names}
        assert not names & unix_only, path
