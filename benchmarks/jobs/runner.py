"""The runner's commands on a real project, with a scripted model behind a loopback server."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.jobs.inputs import Inputs
from benchmarks.jobs.job import Job, Row, python, run_untimed
from benchmarks.peers import peer
from tests.support.cli import DONE, FIX, MATHY, TESTS, scripted_model
from tests.support.projects import write_files
from tests.support.scripted import act

LOOK_AROUND = (
    act("map"),
    act("grep", Query="raise NetworkXUnfeasible"),
    act("locate", Name="add"),
    act("read", Path="mathy.py"),
)
COUNT = "from pathlib import Path\n\nprint(len(list(Path().rglob('*.py'))))\n"
MARK = """\
from pathlib import Path

for path in sorted(Path().rglob("*.py"))[::10]:
    path.write_bytes(path.read_bytes() + b"# seen\\n")
"""
PROSE = "It adds its two arguments and returns the sum, whatever their types are. " * 4


def project(inputs: Inputs, files: int) -> Path:
    """With a bug, and one test that shows it."""
    own = {"mathy.py": MATHY, "test_mathy.py": TESTS, "pytest.ini": "[pytest]\ntestpaths = test_mathy.py\n"}
    return write_files(inputs.project(files), own)


def _scripted(root: Path, arguments: list[str], *replies: str, piped: Path | None = None) -> Iterator[Job]:
    with scripted_model(*replies) as (model, _):
        yield Job(python("python_vibe", *arguments, "--root", root, "--yes", *model), piped=piped)


def run(inputs: Inputs, files: int, home: Path) -> Iterator[Job]:
    yield from _scripted(project(inputs, files), ["run", "Make add return the sum"], *LOOK_AROUND, FIX, DONE)


def ask(inputs: Inputs, files: int, home: Path) -> Iterator[Job]:
    answer = act("done", Summary="add in mathy.py returns a - b")
    yield from _scripted(project(inputs, files), ["ask", "What does add return?"], *LOOK_AROUND, answer)


def chat(inputs: Inputs, turns: int, home: Path) -> Iterator[Job]:
    (home / "typed").write_text("".join(f"Tell me more about [mathy.py], part {turn}\n" for turn in range(turns)))
    yield from _scripted(project(inputs, turns * 10), ["chat"], *[PROSE] * turns, piped=home / "typed")


def draft(inputs: Inputs, files: int, home: Path) -> Iterator[Job]:
    yield from _scripted(project(inputs, files), ["draft", "Count the modules", "--run"], f"```python\n{COUNT}```")


def review(inputs: Inputs, files: int, home: Path) -> Iterator[Job]:
    yield from _scripted(inputs.project(files), ["review", "libraries"], *["No findings"] * (files * 50))


def outline(inputs: Inputs, files: int, home: Path) -> Iterator[Job]:
    yield Job(python("python_vibe", "map", "--root", project(inputs, files)))


def py_harness(inputs: Inputs, files: int, home: Path) -> Iterator[Job]:
    yield Job([peer("py-harness"), "brief", project(inputs, files)])


def undo(inputs: Inputs, files: int, home: Path) -> Iterator[Job]:
    root = project(inputs, files)
    run_untimed(_scripted(root, ["draft", "Mark every tenth module", "--run"], f"```python\n{MARK}```"), home)
    yield Job(python("python_vibe", "undo", "--root", root))


def serve(inputs: Inputs, requests: int, home: Path) -> Iterator[Job]:
    with scripted_model(*[PROSE] * requests) as (model, _):
        yield Job(python("benchmarks.jobs.serving", requests, *model))


ROWS = {
    "run": Row(run, 300, 3000, "files"),
    "ask": Row(ask, 300, 3000, "files"),
    "chat": Row(chat, 30, 300, "turns"),
    "draft": Row(draft, 300, 3000, "files"),
    "review": Row(review, 30, 3000, "files"),
    "map": Row(outline, 300, 3000, "files"),
    "py-harness": Row(py_harness, 300, 3000, "files", beside="map"),
    "undo": Row(undo, 300, 3000, "files"),
    "serve": Row(serve, 200, 2000, "requests"),
}
