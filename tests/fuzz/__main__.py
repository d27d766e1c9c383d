"""Fuzz one target. Each distinct finding is printed once, with the seed that repeats it."""

import sys
import time
import traceback
from collections import Counter

from python_vibe.console import Parser, exit_status, positive, progress
from tests.fuzz import TARGETS, TooSlow, cpu_limit, run_case, signature

CASE_SECONDS = 5


def main(argv: list[str] | None = None) -> int:
    parser = Parser(prog="python -m tests.fuzz", description=__doc__, example="python -m tests.fuzz readers --seed 9")
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=positive, default=600, help="of CPU time (default: 600)")
    parser.add_argument("--seed", type=int, default=0, help="of the first case; the others count up from it")
    args = parser.parse_args(argv)
    findings: Counter[object] = Counter()
    seed, started, spent = args.seed, time.process_time(), 0.0
    with progress(args.target, args.seconds) as advance:
        while spent < args.seconds:
            try:
                with cpu_limit(CASE_SECONDS):
                    run_case(args.target, seed)
            except (Exception, TooSlow) as error:
                findings[signature(error)] += 1
                if findings[signature(error)] == 1:
                    print(f"seed {seed}:\n{''.join(traceback.format_exception(error, limit=-4))[:3000]}", flush=True)
            seed += 1
            earlier, spent = spent, time.process_time() - started
            advance(spent - earlier)
    cases = f"{seed - args.seed} cases from seed {args.seed} in {spent:.0f} s of CPU time"
    print(f"{args.target}: {cases}, {findings.total()} failed, {len(findings)} distinct")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
