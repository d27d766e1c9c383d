"""The runner's own speed: start-up, searching a large project, and the overhead of a step."""

import os
import shutil
import statistics
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice, pairwise
from pathlib import Path

from benchmarks.measure import measure, print_table
from python_vibe.agent.loop import run_task
from python_vibe.agent.task import Supervisor, Task
from python_vibe.console import Parser, exit_status, positive
from python_vibe.engines.base import Reply, Request
from python_vibe.formats.protocol import Action, render

GITIGNORE = "".join(f"*.out{number}\nbuild{number}/\n" for number in range(60))
Row = tuple[str, str, str]


class Replay:
    """An engine that takes no time, and notes when it was called."""

    name = "replay"
    context_size = 8192
    tuned = resample = notes = False

    def __init__(self, actions: list[Action]) -> None:
        self.replies = [render(action) for action in [*actions, Action("ask", {"Summary": "Anything else?"})]]
        self.calls: list[float] = []

    def count_tokens(self, text: str) -> int:
        return len(text) // 3 + 1

    def generate(self, request: Request, on_text: Callable[[str], None] | None = None) -> Reply:
        self.calls.append(time.perf_counter())
        return Reply(self.replies[len(self.calls) - 1])

    def close(self) -> None:
        pass


class ApproveWrites(Supervisor):
    def approve_write(self, path: str, diff: str, *, shrinks: bool) -> bool:
        return True

    def on_result(self, action: Action | None, result: str) -> None:
        if result.startswith("Error: "):
            raise SystemExit(f"A timed step failed: {result}")


def large_project(root: Path, count: int, folders: Sequence[Path]) -> float:
    """Copy real Python files from each folder in turn. Returns their megabytes."""
    found = ((folder, file) for folder in folders for file in sorted(folder.rglob("*.py")))
    sources = [(folder, file) for folder, file in found if "site-packages" not in file.relative_to(folder).parts]
    size = 0
    for index, (folder, file) in enumerate(islice(cycle(sources), count)):
        copy = root / ("" if index < len(sources) else f"copy{index // len(sources)}") / file.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        size += shutil.copyfile(file, copy).stat().st_size
    (root / ".gitignore").write_text(GITIGNORE)
    return size / 1e6


def step_seconds(root: Path, request: str, actions: list[Action]) -> list[float]:
    """The time before the first reply is asked for, then the time that each action adds."""
    engine = Replay(actions)
    started = time.perf_counter()
    run_task(Task(request, root, max_steps=len(actions) + 1), engine, ApproveWrites())
    return [end - start for start, end in pairwise([started, *engine.calls])]


def start_up(root: Path, repeats: int) -> Iterator[Row]:
    for label, arguments, target in (("--help", ["--help"], "200"), ("map", ["map", "--root", str(root)], "1000")):
        times = [measure([sys.executable, "-m", "python_vibe", *arguments]).seconds for _ in range(repeats + 1)]
        yield f"python-vibe {label}, whole process", _milliseconds(times[1:]), target


def searches(root: Path, repeats: int) -> Iterator[Row]:
    actions = {
        "map": Action("map"),
        "grep, rare text": Action("grep", {"Query": "def dedent("}),
        "grep, expression with no match": Action("grep", {"Query": r"class \w+Zebra\d+|\w+_zebra\d"}),
        "locate, rare name": Action("locate", {"Name": "TextWrapper"}),
        "locate, common name": Action("locate", {"Name": "__init__"}),
        "locate, absent name": Action("locate", {"Name": "zebra_crossing"}),
    }
    request = "Why does TextWrapper.fill break long words when max_lines is set?"
    runs = [step_seconds(root, request, list(actions.values())) for _ in range(repeats + 1)]
    for label, times in zip(["first message", *actions], zip(*runs[1:], strict=True), strict=True):
        yield label, _milliseconds(times), "1000" if label in actions else ""


def overhead(root: Path, repeats: int) -> Iterator[Row]:
    """Twenty steps on the standard library's `json` package. Each write is checked, backed up and synced to disk."""
    shutil.copytree(Path(sysconfig.get_path("stdlib"), "json"), root)
    kinds: dict[str, list[float]] = {}
    for run in range(repeats + 1):
        actions = [action for number in range(4) for action in _round(run * 4 + number)]
        for action, seconds in zip(actions, step_seconds(root, "Tidy py_scanstring", actions)[1:], strict=True):
            kinds.setdefault(action.name, []).extend([seconds] if run else [])
    for name, times in kinds.items():
        yield f"one step: {name}", _milliseconds(times), "20"


def _round(number: int) -> list[Action]:
    old = f"import re  # {number - 1}" if number else "import re"
    return [
        Action("map"),
        Action("grep", {"Query": f"def |{number}"}),
        Action("locate", {"Name": "JSONDecoder"}),
        Action("read", {"Path": "decoder.py", "Lines": f"{number + 1}-200"}),
        Action("patch", {"Path": "decoder.py", "Find": old, "Replace": f"import re  # {number}"}),
    ]


def _milliseconds(times: Sequence[float]) -> str:
    return f"{statistics.median(times) * 1000:.1f}"


def main(argv: list[str] | None = None) -> int:
    parser = Parser(prog="python -m benchmarks.runner", description=__doc__, example="python -m benchmarks.runner")
    parser.add_argument("--files", type=positive, default=5000, help="Python files in the large project")
    parser.add_argument("--repeats", type=positive, default=3, help="timed runs after one to warm up")
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["PYTHON_VIBE_STATE"] = str(folder / "state")
        sources = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]
        megabytes = large_project(folder / "large", args.files, sources)
        rows = [
            *start_up(folder / "large", args.repeats),
            *searches(folder / "large", args.repeats),
            *overhead(folder / "small", args.repeats),
        ]
    print(f"Large project: {args.files} Python files, {megabytes:.0f} MB\n")
    print_table(["what", "median ms", "target ms"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
