"""What redaction catches, what it leaves alone, and how its time grows on awkward text."""

import ast
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.measure import print_table
from benchmarks.redaction_cases import PLANTED, awkward_texts, leaks, look_alike
from python_vibe.console import Parser, exit_status, positive
from python_vibe.formats.trace import Message, Trace
from training.redact import Redactor

PARTS = ("planted", "code", "awkward")


def main() -> int:
    parser = Parser(description=__doc__, example="python -m benchmarks.redaction --only planted --seed 7")
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    parser.add_argument("--seed", type=int, default=Random().getrandbits(32), help="default: a fresh one")
    parser.add_argument("--cases", type=positive, default=2000, help="planted values of each kind")
    parser.add_argument("--files", type=positive, default=2000, help="files of installed Python code")
    args = parser.parse_args()
    random, only = Random(args.seed), args.only or PARTS
    print(f"seed {args.seed}\n")
    if "planted" in only:
        print_table(["planted among real code", "reached", "target"], list(_planted(random, args.cases)))
    if "code" in only:
        print_table(["installed Python code", "reached", "of"], _real_code(random, args.files))
    if "awkward" in only:
        print_table(["awkward text", "CPU seconds, 0.25 MB", "1 MB"], list(_awkward()))
    return 0


def _planted(random: Random, count: int) -> Iterator[list[str]]:
    redactor = Redactor()
    code = Path(ast.__file__).read_text("utf-8").splitlines()

    def redacted(text: str) -> str:
        start = random.randrange(len(code) - 10)
        content = "\n".join([*code[start : start + 5], text, *code[start + 5 : start + 10]])
        return redactor.trace(Trace(id="", source="", messages=[Message("tool", content)])).messages[0].content

    for name, (make, target) in PLANTED.items():
        cases = (make(random) for _ in range(count))
        yield [name, f"{sum(not leaks(case, redacted(case.text)) for case in cases) / count:.2%}", f"{target:.0%}"]
    alike = (look_alike(random) for _ in range(count))
    yield ["look-alikes kept", f"{sum(text in redacted(text) for text in alike) / count:.2%}", "98%"]


def _real_code(random: Random, count: int) -> list[list[object]]:
    """Real authors and addresses in the code count as damage here, so the share untouched is a lower bound."""
    files = sorted({file for root in ("stdlib", "purelib") for file in Path(sysconfig.get_path(root)).rglob("*.py")})
    redactor = Redactor()
    lines = touched = changed = broken = 0
    for file in random.sample(files, min(count, len(files))):
        text = file.read_text("utf-8", "replace")
        clean = redactor.text(text)
        lines += text.count("\n")
        if clean != text:
            touched += _lines_lost(text, clean)
            changed += 1
            broken += _parses(text) and not _parses(clean)
    return [
        ["lines untouched (target 99.5%)", f"{1 - touched / lines:.3%}", lines],
        ["changed files that still parse", changed - broken, changed],
    ]


def _lines_lost(text: str, clean: str) -> int:
    kept = set(clean.split("\n"))
    return sum(line not in kept for line in text.split("\n"))


def _parses(source: str) -> bool:
    try:
        ast.parse(source)
    except (SyntaxError, ValueError):
        return False
    return True


def _awkward() -> Iterator[list[str]]:
    redactor = Redactor()
    small, large = awkward_texts(250_000), awkward_texts(1_000_000)
    for name in small:
        yield [name, *(f"{_cpu_seconds(partial(redactor.text, texts[name])):.2f}" for texts in (small, large))]


def _cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


if __name__ == "__main__":
    sys.exit(exit_status(main))
