"""Finding a suite by its name or path."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from python_vibe.errors import UsageError, UserError
from training.bundled import bundled
from training.cases import Case
from training.evaluate.cache import generated
from training.evaluate.methods.plain_code import read_problems
from training.evaluate.methods.review import read_planted
from training.evaluate.suite import Suite
from training.evaluate.suite_file import read_suite


class Drawn(NamedTuple):
    """Tasks that the generator makes from code and wordings that it keeps out of training. No kinds means all."""

    split: Literal["dev", "test"]
    per_kind: int
    kinds: Sequence[str] = ()
    max_steps: int = 14


DEFAULT = "standard"
DEMO_KINDS = ("locate", "constant", "misspelt", "rename", "logic", "add-function")
_STANDARD = ("generated", "written")
_DRAWN = {
    "generated": Drawn("test", 10),
    "demo": Drawn("test", 6, DEMO_KINDS, max_steps=8),
    "dev": Drawn("dev", 6),
}
_READERS = {"written": read_suite, "review-100": read_planted}
NAMES = (DEFAULT, *_DRAWN, *_READERS)
# What the longest of the generator's own solutions need, with room to spare.
_DRAWN_REPLY_TOKENS = 256


def bundled_suites() -> dict[str, Path]:
    return {name: bundled("eval") / f"{name}.toml" for name in _READERS}


def load_suites(name_or_path: str) -> list[Suite]:
    return list(map(load_suite, _parts(name_or_path)))


def check_kinds(name_or_path: str, kinds: Sequence[str]) -> None:
    """Refuse a kind that the suite lacks, without making its tasks."""
    known = dict.fromkeys(kind for part in _parts(name_or_path) for kind in _kinds(part))
    if unknown := {kind.lower() for kind in kinds} - {kind.lower() for kind in known}:
        raise UsageError(f"no task is of the kind {min(unknown)}. Name one of: {', '.join(known)}.")


def load_suite(name_or_path: str) -> Suite:
    name = name_or_path.lower()
    if name in _DRAWN:
        return _draw(name, _DRAWN[name])
    if name in _READERS:
        return replace(_READERS[name](bundled_suites()[name]), bundled=True)
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise UserError(f"no suite {name_or_path}. Name a .toml or .jsonl file, or one of: {', '.join(NAMES)}.")
    suite = read_problems(path) if name.endswith((".jsonl", ".gz")) else read_suite(path)
    # Figures are stored by name, and a user's file must not replace those of a bundled suite.
    return replace(suite, name=f"own-{suite.name}") if suite.name.lower() in NAMES else suite


def held_out_texts() -> Iterator[str]:
    """Every request and source file that ships in eval/, none of which may be trained on."""
    cases = [case for name in _READERS for case in load_suite(name).cases]
    yield from dict.fromkeys(text for case in cases for text in (case.request, *case.files.values()) if text)


def _parts(name_or_path: str) -> Sequence[str]:
    return _STANDARD if name_or_path.lower() == DEFAULT else [name_or_path]


def _kinds(name_or_path: str) -> Sequence[str]:
    from training.synth.kinds import KINDS

    if drawn := _DRAWN.get(name_or_path.lower()):
        return drawn.kinds or tuple(KINDS)
    return [case.kind for case in load_suite(name_or_path).cases]


def _draw(name: str, drawn: Drawn) -> Suite:
    from training.synth.held_out import held_out_cases

    cases = generated(list[Case], held_out_cases, drawn.split, drawn.per_kind, _kinds(name))
    return Suite(name, cases, drawn.max_steps, _DRAWN_REPLY_TOKENS, counts=drawn.split == "test", bundled=True)
