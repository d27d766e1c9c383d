"""Each finished task's result, kept so that a run resumes and a second tuned model does not pay for its base."""

import hashlib
from functools import cache
from pathlib import Path

import msgspec

import python_vibe
from python_vibe.files import state_dir, write_atomic
from python_vibe.safety import sandbox
from training.evaluate.results import Result


def entry(*setting: object) -> Path:
    """Where the result is kept that this setting decides. Any change to the runner or the judge makes it new."""
    key = msgspec.json.encode([_code(), sandbox.available(), *setting], order="deterministic")
    return state_dir() / "evaluations" / f"{hashlib.sha256(key).hexdigest()}.json"


def recall(path: Path) -> Result | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Result)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def keep(path: Path, result: Result) -> None:
    write_atomic(path, msgspec.json.encode(result), mode=0o600)


@cache
def _code() -> str:
    here, digest = Path(__file__).parent, hashlib.sha256()
    for folder in (Path(python_vibe.__file__).parent, here, here.parent / "cases"):
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.md")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()
