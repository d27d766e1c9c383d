"""Export beside peft's merge followed by `ollama create`, and its memory at the 7B's shape: python -m benchmarks.export

Whole commands are timed, on random models. Each run gets an empty Ollama store, whose server is already up.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

from benchmarks.export_models import save_run
from benchmarks.measure import measure, print_table
from python_vibe.console import Parser, positive, say
from tests.support.ollama import ollama_server
from training.train.shapes import KNOWN

PEFT_MERGE = """
import sys
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer
base, adapter, out = sys.argv[1:]
PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), adapter).merge_and_unload().save_pretrained(out)
AutoTokenizer.from_pretrained(base).save_pretrained(out)
"""
# Seconds until the files are written, and then until Ollama has the model.
Route = Callable[[Path, Path, Mapping[str, str]], tuple[float, float]]


def export_command(run: Path, out: Path) -> list[str | Path]:
    return [sys.executable, "-m", "training.export", run, "--out", out]


def ours(run: Path, out: Path, ollama: Mapping[str, str]) -> tuple[float, float]:
    return measure(export_command(run, out)).seconds, measure(["ollama", "create", "m"], ollama, out).seconds


def with_peft(run: Path, out: Path, ollama: Mapping[str, str]) -> tuple[float, float]:
    merged = measure([sys.executable, "-c", PEFT_MERGE, run.with_name("base"), run, out])
    (out / "Modelfile").write_text("FROM .\n")
    return merged.seconds, measure(["ollama", "create", "m", "--quantize", "q8_0"], ollama, out).seconds


def timed(route: Route, run: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch, ollama_server(Path(scratch)) as ollama:
        return route(run, run / "export", ollama)


def speed(folder: Path, repeats: int) -> None:
    run = save_run(folder, KNOWN["Qwen/Qwen2.5-Coder-0.5B-Instruct"])
    routes = {"peft merge and save": with_peft, "python-vibe, self-check included": ours}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in routes}
    for _ in range(repeats):
        for name, route in routes.items():
            times[name].append(timed(route, run))
            shutil.rmtree(run / "export")
            say(f"{name}: {sum(times[name][-1]):.1f} s")
    rows = [(name, *map(median, zip(*pairs, strict=True)), median(map(sum, pairs))) for name, pairs in times.items()]
    print_table(
        ["0.5B's shape, Q8_0", "files (s)", "`ollama create` (s)", "total (s)"],
        [[name, *(f"{seconds:.1f}" for seconds in figures)] for name, *figures in rows],
    )


def memory(folder: Path) -> None:
    run = save_run(folder, KNOWN["Qwen/Qwen2.5-Coder-7B-Instruct"], filled=1 / 32)
    say("Exporting 7.6B parameters, which takes minutes")
    result = measure(export_command(run, run / "export"))
    (file,) = (run / "export").glob("*.gguf")
    print_table(
        ["7B's shape", "file (GB)", "peak resident memory (GB)"],
        [[file.name, f"{file.stat().st_size / 1e9:.2f}", f"{result.peak_mb / 1e3:.2f}"]],
    )


def main() -> None:
    parser = Parser(description=__doc__, example="python -m benchmarks.export --memory")
    parser.add_argument("--memory", action="store_true", help="measure memory instead; needs 6 GB of disk")
    parser.add_argument("--repeats", type=positive, default=1, help="runs of each route; the median counts")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.memory:
            memory(Path(scratch))
        else:
            speed(Path(scratch), args.repeats)


if __name__ == "__main__":
    main()
