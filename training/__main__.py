"""Lists the stages."""

import sys

from python_vibe.console import exit_status
from python_vibe.errors import UsageError

STAGES = {
    "collect": "read coding agents' session logs into redacted traces",
    "traces": "list, read, search and forget the collected traces",
    "redact": "remove secrets and personal data from a file",
    "synth": "make verified traces from Python source",
    "dataset": "turn traces into train, valid and test rows",
    "train": "train a LoRA adapter from a recipe",
    "export": "merge an adapter into a GGUF file with a Modelfile",
    "evaluate": "score a model, and its base, on held-out tasks",
    "report": "write one HTML page about traces, a dataset or a run",
    "publish": "upload a run or a dataset to the Hugging Face Hub",
    "doctor": "show what this machine has, and the recipe that fits it",
    "demo": "run the whole path at a small size, on the project's own samples",
}


def main(argv: list[str] | None = None) -> int:
    match sys.argv[1:] if argv is None else argv:
        case [] | ["-h" | "--help"]:
            print("usage: python -m training.STAGE [--help]\n")
            for stage, purpose in STAGES.items():
                print(f"  {stage:10}{purpose}")
            return 0
        case [stage, *_] if stage in STAGES:
            raise UsageError(f"a stage's name follows a dot: python -m training.{stage}")
        case words:
            raise UsageError(f"{words[0]!r} is not a stage. To list them: python -m training")


if __name__ == "__main__":
    sys.exit(exit_status(main))
