"""The runner as a wheel, written from the running package so that it needs no build tool, checkout or network."""

import base64
import hashlib
import re
import tomllib
import zipfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import python_vibe
from python_vibe.installation import DISTRIBUTION

PACKAGE = Path(python_vibe.__file__).parent
# The extras that the runner alone has a use for.
EXTRAS = ("embedded", "search")
_EXTRA = re.compile(r"""extra == ['"]([\w-]+)""")


@dataclass(frozen=True)
class _Project:
    python: str
    requirements: list[str]
    licence: str


def runner_files() -> dict[str, Path]:
    """Source and skills only: nothing else that may lie in a checkout."""
    found = {path.relative_to(PACKAGE.parent): path for name in ("*.py", "SKILL.md") for path in PACKAGE.rglob(name)}
    return {name.as_posix(): path for name, path in sorted(found.items()) if "/." not in name.as_posix()}


def write_wheel(folder: Path) -> Path:
    """The same source gives the same bytes. Other source gives another version, or pip would keep the old runner."""
    project = _from_checkout() or _from_installation()
    contents = {name: path.read_bytes() for name, path in runner_files().items()}
    version = f"{python_vibe.__version__}+runner.g{hashlib.sha256(repr((contents, project)).encode()).hexdigest()[:8]}"
    stem = f"{DISTRIBUTION.replace('-', '_')}-{version}"
    details = {
        "METADATA": _metadata(project, version),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: python-vibe\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\npython-vibe = python_vibe.cli:main\n",
        "licenses/LICENSE": project.licence,
    }
    contents |= {f"{stem}.dist-info/{name}": text.encode() for name, text in details.items()}
    record = f"{stem}.dist-info/RECORD"
    contents[record] = "".join([*(_record_line(*entry) for entry in contents.items()), f"{record},,\n"]).encode()
    folder.mkdir(exist_ok=True)
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def _from_checkout() -> _Project | None:
    """An editable installation's metadata is only as new as its last install."""
    path = PACKAGE.parent / "pyproject.toml"
    project = tomllib.loads(path.read_text("utf-8")).get("project", {}) if path.is_file() else {}
    if project.get("name") != DISTRIBUTION:
        return None
    optional = [_for_extra(line, extra) for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    licence = path.with_name("LICENSE").read_text("utf-8")
    return _Project(project["requires-python"], [*project["dependencies"], *optional], licence)


def _for_extra(requirement: str, extra: str) -> str:
    name, _, marker = requirement.partition(";")
    return f"{name}; {f'({marker.strip()}) and ' if marker else ''}extra == '{extra}'"


def _from_installation() -> _Project:
    installed = metadata.distribution(DISTRIBUTION)
    wanted = [line for line in installed.requires or () if not (extra := _EXTRA.search(line)) or extra[1] in EXTRAS]
    return _Project(installed.metadata["Requires-Python"], wanted, installed.read_text("licenses/LICENSE") or "")


def _metadata(project: _Project, version: str) -> str:
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {DISTRIBUTION}",
        f"Version: {version}",
        "Summary: The python-vibe runner, without the training pipeline",
        "License-File: LICENSE",
        f"Requires-Python: {project.python}",
        *(f"Provides-Extra: {extra}" for extra in EXTRAS),
        *(f"Requires-Dist: {line}" for line in project.requirements),
    ]
    return "\n".join(lines) + "\n"


def _record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"
