"""A dataset folder, or a file of traces, as a dataset repository with its card."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

from python_vibe import __version__
from python_vibe.errors import UserError
from python_vibe.formats.trace import read_traces
from training.publish.bundle import CARD, Bundle, Check
from training.publish.choices import against_choices
from training.publish.markdown import card, fenced, table
from training.publish.privacy import Inspection
from training.publish.rows import by_source, read_rows

# Our files, by the Hub's names for the splits.
SPLITS = {"train": "train.jsonl", "validation": "valid.jsonl", "test": "test.jsonl"}
TRACES = "traces.jsonl"
_RULES_NAME = re.compile(rb'(?<=,"rules":")[0-9a-f]{16}(?=")')
ROWS = (
    "Chat rows for tuning a coding agent. Each has `messages`; an assistant message with `weight` 0 is context only. "
    "python-vibe trains on them as they are. TRL and mlx-lm load them too, but ignore `weight`."
)
SESSIONS = (
    "Coding-agent sessions, one to a line. `messages` is in the OpenAI chat shape, with each tool call under the "
    "agent's own name for it. `python -m training.dataset` turns them into training rows."
)
LIMITS = """\
- Each line was scanned for secrets and personal data before the upload. `REDACTED_SECRET_1` and the like stand for \
removed values. No scan finds everything, and source code and project names are not removed.
- Quoted code stays under its own licence, and an agent's output under its provider's terms.
- `synthetic` is made by a program from Python source. The other sources were recorded from those agents."""


def add_data(bundle: Bundle, path: Path, repo: str, allowed: Sequence[str]) -> None:
    if bundle.holds == "traces":
        files = {"train": (TRACES, path)}
        counts = {"train": by_source((trace.source, 1) for trace in read_traces(path))}
    else:
        files = {split: (name, path / name) for split, name in SPLITS.items() if (path / name).is_file()}
        counts = {split: by_source((row.source, 1) for _, row in read_rows(file)) for split, (_, file) in files.items()}
    if not counts["train"]:
        raise UserError(f"{files['train'][1]} is empty, so there is nothing to publish.")
    # `datasets` fails on an empty split.
    counts = {split: sources for split, sources in counts.items() if sources}
    if places := against_choices((files[split][1] for split in counts), allowed):
        advice = "Forget those traces in it too" if bundle.holds == "traces" else "Build the dataset again"
        bundle.checks.append(Check("your rules", "failed", f"{path} is stale at {places}. {advice}"))
    inspection = Inspection(allowed, [repo])
    for split in counts:
        name, file = files[split]
        inspection.rows(file)
        _copy_lines(file, bundle.staged(name))
    bundle.write(CARD, _card(repo, {split: files[split][0] for split in counts}, counts))
    inspection.made(CARD, bundle.files[CARD])
    bundle.checks.append(
        inspection.check("Collect again and rebuild, or clean the file with `python -m training.redact FILE`")
    )


def _copy_lines(source: Path, out: Path) -> None:
    """Without a BOM, CRLF or blank lines, on which other readers stumble, or the name of the user's rules."""
    with source.open("rb") as lines, out.open("wb") as file:
        for raw in lines:
            if line := raw.removeprefix(codecs.BOM_UTF8).strip():
                file.write(_RULES_NAME.sub(b"", line, count=1) + b"\n")


def _card(repo: str, files: dict[str, str], counts: dict[str, dict[str, int]]) -> str:
    metadata = {
        "task_categories": ["text-generation"],
        "tags": ["python-vibe", "code", "agent"],
        "configs": [
            {"config_name": "default", "data_files": [{"split": split, "path": name} for split, name in files.items()]}
        ],
    }
    sources = by_source(entry for split in counts.values() for entry in split.items())
    rows = [[source, *(f"{split.get(source, 0):,}" for split in counts.values())] for source in sources]
    total = ["all", *(f"{sum(split.values()):,}" for split in counts.values())]
    return card(
        metadata,
        f"# {repo.partition('/')[2]}",
        f"{SESSIONS if TRACES in files.values() else ROWS} Published with python-vibe {__version__}.",
        fenced("python", "from datasets import load_dataset", "", f'data = load_dataset("{repo}")'),
        "## Contents",
        table(["Source", *counts], [*rows, total]),
        "## Limits",
        LIMITS,
    )
