"""Generated tasks and each task's result, kept so that a run resumes and a second model does not pay for its base."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

import python_vibe
from python_vibe.files import state_dir, write_atomic
from python_vibe.safety import sandbox

Made = TypeVar("Made")


def entry(*setting: object) -> Path:
    """Where the result is kept that this setting decides. Any change to the runner or the judge makes it new."""
    key = msgspec.json.encode([_code("evaluate", "cases"), sandbox.available(), *setting], order="deterministic")
    return state_dir() / "evaluations" / f"{hashlib.sha256(key).hexdigest()}.json"


def recall(path: Path, shape: Any) -> Any:
    """None if nothing whole is kept there."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def keep(path: Path, value: object) -> None:
    write_atomic(path, msgspec.json.encode(value), mode=0o600)


def generated(shape: type[Made], make: Callable[..., Made], *arguments: object) -> Made:
    """What the generator makes of this Python's standard library. That takes many seconds, so it is done once."""
    path = entry(_code("synth"), sys.version, sys.base_prefix, make.__name__, arguments)
    if (made := recall(path, shape)) is None:
        keep(path, made := make(*arguments))
    return made


@cache
def _code(*packages: str) -> str:
    """A hash of the runner and of these packages of the pipeline."""
    digest = hashlib.sha256()
    for folder in (Path(python_vibe.__file__).parent, *(Path(__file__).parents[1] / name for name in packages)):
        for path in sorted(path for path in folder.rglob("*") if path.suffix in (".py", ".md", ".toml")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
