"""The Python source that tasks are cut from. It is read, never imported or changed."""

import os
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import metadata, util
from pathlib import Path
from random import Random

from python_vibe.errors import UserError
from python_vibe.project.workspace import Workspace
from python_vibe.secrets import is_secret_file
from training.synth.modules import KEPT_PARSED, statements
from training.synth.splits import Split, split_of

STANDARD_LIBRARY = "stdlib"
ROUND_MODULES = 100
# Parts of a Python installation that are third-party, generated, or test data.
NOT_LIBRARY = {"site-packages", "dist-packages", "test", "tests", "idle_test", "encodings", "lib2to3", "pydoc_data"}


@dataclass(frozen=True)
class Source:
    name: str
    licence: str
    root: Path
    modules: list[str]

    def part(self, split: Split) -> "Source":
        """The evaluation's tasks are cut from some of the standard library, so training gets only the rest of it."""
        library = _library()

        def split_at(path: Path) -> Split:
            inside = path.relative_to(library) if path.is_relative_to(library) else None
            return split_of(inside.as_posix()) if inside and NOT_LIBRARY.isdisjoint(inside.parts) else "train"

        root = self.root.resolve()
        return replace(self, modules=[module for module in self.modules if split_at(root / module) == split])

    def for_a_round(self, rng: Random) -> "Source":
        """Of more modules than stay parsed, a few, repeated so that the source keeps its weight among others."""
        if len(self.modules) <= KEPT_PARSED:
            return self
        return replace(self, modules=rng.sample(self.modules, ROUND_MODULES) * (len(self.modules) // ROUND_MODULES))


def _library() -> Path:
    return Path(sysconfig.get_path("stdlib")).resolve()


def default_sources() -> list[Source]:
    return [find_source(STANDARD_LIBRARY)]


def find_source(name: str) -> Source:
    """A folder, a file, an installed package or `stdlib`."""
    path, package = Path(name).expanduser().resolve(), name.replace("-", "_")
    if path.is_dir():
        source = Source(path.name, "unknown", path, Workspace(path, dry_run=True).files())
    elif path.is_file():
        source = Source(path.parent.name, "unknown", path.parent, [path.name])
    elif name == STANDARD_LIBRARY:
        root = _library()
        source = Source(name, "PSF-2.0", root, list(_walk(root, root)))
    elif package.isidentifier() and (spec := util.find_spec(package)) and spec.has_location and spec.origin:
        origin = Path(spec.origin)
        top = origin.parent if spec.submodule_search_locations else origin
        source = Source(package, _licence(package), top.parent, list(_walk(top, top.parent)) or [top.name])
    else:
        raise UserError(
            f"{name} is neither a path nor an installed package. Name a folder, or a package as you import it."
        )
    modules = sorted(file for file in source.modules if file.endswith(".py") and not is_secret_file(Path(file)))
    if not any(statements(source.root / module) for module in modules):
        raise UserError(f"{name} holds no Python file that parses. Name a folder of Python source.")
    return Source(source.name, source.licence, source.root, modules)


def _walk(folder: Path, root: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name.isidentifier() and name not in NOT_LIBRARY]
        yield from (Path(parent, name).relative_to(root).as_posix() for name in files if "sysconfigdata" not in name)


def _licence(package: str) -> str:
    for distribution in metadata.packages_distributions().get(package, []):
        fields = metadata.metadata(distribution)
        for stated in (*fields.get_all("License-Expression", []), *fields.get_all("License", [])):
            return stated.partition("\n")[0]
    return "unknown"
