"""`python-vibe` with a limit on each reply's length, so that every engine does the same work: TOKENS ARGUMENTS"""

import sys
from typing import Any

from python_vibe import cli, engines
from training.evaluate.engines import Capped

if __name__ == "__main__":
    tokens, open_engine = int(sys.argv[1]), engines.open_engine

    def open_capped(model: str, **options: Any) -> Capped:
        return Capped(open_engine(model, **options), tokens)

    engines.open_engine = open_capped
    sys.exit(cli.main(sys.argv[2:]))
