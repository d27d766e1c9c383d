"""The direction of imports, and what they may need."""

import ast
import re
import sys
import tomllib
from functools import cache
from importlib import metadata

from tests.support.real import REPO

# A part may import only the parts before it.
RUNNER = """installation errors console files settings formats secrets engines safety project skills replies actions
    drafting agent server commands cli __main__"""
PIPELINE = """bundled records processes recipe manifest base_model examples adapter survey redact collect traces cases
    synth export evaluate dataset train report publish demo doctor __main__"""
ORDER = [*(f"python_vibe.{name}" for name in RUNNER.split()), *(f"training.{name}" for name in PIPELINE.split())]
UNIX_ONLY = {"fcntl", "grp", "pty", "pwd", "readline", "resource", "syslog", "termios", "tty"}


@cache
def modules():
    paths = (path for package in ("python_vibe", "training") for path in (REPO / package).rglob("*.py"))
    return {".".join(path.relative_to(REPO).with_suffix("").parts): ast.parse(path.read_bytes()) for path in paths}


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@cache
def imports():
    return [(module, name) for module, tree in modules().items() for name in imported(ast.walk(tree))]


def part(name):
    return ".".join(name.split(".")[:2])


def at_start_up(node):
    yield node
    if not isinstance(node, ast.FunctionDef):
        for child in ast.iter_child_nodes(node):
            yield from at_start_up(child)


def test_every_part_has_its_place_in_the_order():
    assert {part(module) for module in modules()} - {"python_vibe.__init__", "training.__init__"} == set(ORDER)


def test_a_part_imports_only_the_parts_before_it():
    ours = [(module, name) for module, name in imports() if part(name) in ORDER]
    assert [(module, name) for module, name in ours if ORDER.index(part(name)) > ORDER.index(part(module))] == []


def test_no_module_needs_unix_to_be_imported():
    early = [(module, name) for module, tree in modules().items() for name in imported(at_start_up(tree))]
    assert [(module, name) for module, name in early if name.partition(".")[0] in UNIX_ONLY] == []


def test_each_imported_library_is_declared():
    def plain(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((REPO / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [lines for extra, lines in project["optional-dependencies"].items() if extra != "dev"]
    declared = {plain(line) for lines in (project["dependencies"], *extras) for line in lines}
    libraries = {name.partition(".")[0] for _, name in imports()} - {
        "python_vibe",
        "training",
        *sys.stdlib_module_names,
    }
    providers = metadata.packages_distributions()
    assert {name for name in libraries & set(providers) if declared.isdisjoint(map(plain, providers[name]))} == set()
