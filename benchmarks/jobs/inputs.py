"""The jobs' inputs. Each is made when it is first needed, and kept."""

import json
import shutil
import sys
import sysconfig
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path

from benchmarks.claude_sessions import write_sessions
from benchmarks.export_models import save_run
from benchmarks.measure import environment, measure
from benchmarks.runner import large_project
from python_vibe.console import say
from tests.support.exports import save_adapter
from tests.support.real import SMOL
from tests.support.tiny import save_tiny
from training.base_model import fetch
from training.train.shapes import Shape

# The training extra installs them, and no bundled recipe or suite draws on them.
PACKAGES = ("networkx", "sympy", "pandas")
SEED = 808
_ONE_LAYER = Shape(1, 768, 4096, 12, 2, 151936, tied=True)


def _kept(make: Callable[..., object]) -> Callable[..., Path]:
    """`make(inputs, path, *size)` writes an input. Callers give only the size, and get the path."""

    @wraps(make)
    def path_of(inputs: "Inputs", *size: int) -> Path:
        folder = inputs.folder / "-".join([make.__name__, *map(str, size)])
        if not (folder / "whole").exists():
            say(f"Making {folder.name}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            with redirect_stdout(sys.stderr):
                make(inputs, folder / make.__name__, *size)
            (folder / "whole").touch()
        return folder / make.__name__

    return path_of


@dataclass(frozen=True)
class Inputs:
    folder: Path
    model: Path | None = None

    def run(self) -> Path:
        """The engines' adapter folder, with its export."""
        return self.model or self.untuned()

    @_kept
    def untuned(self, path: Path) -> None:
        save_adapter(fetch(SMOL), path, spread=0.002)
        self._stage("export", path)

    @_kept
    def sessions(self, path: Path, megabytes: int) -> None:
        write_sessions(path, megabytes, SEED)

    @_kept
    def traces(self, path: Path, megabytes: int) -> None:
        """A folder with `traces.jsonl`, from so many megabytes of sessions."""
        self._stage("collect", self.sessions(megabytes), "--out", path / "traces.jsonl")

    @_kept
    def recipe(self, path: Path) -> None:
        """A folder with `real.toml` and `tiny.toml`, which have the default settings."""
        for name, base in {"tiny": save_tiny(path / "tiny"), "real": fetch(SMOL)}.items():
            (path / f"{name}.toml").write_text(f"base_model = {json.dumps(str(base))}\n")

    @_kept
    def project(self, path: Path, files: int) -> None:
        for name in PACKAGES:
            large_project(
                path / "libraries" / name, files // len(PACKAGES), [Path(sysconfig.get_path("purelib"), name)]
            )

    @_kept
    def random_model(self, path: Path, millions: int) -> None:
        """A folder with `base` and `run`. Layers are added up to that many parameters."""
        layers = round((millions * 1e6 - _ONE_LAYER.embeddings) / _ONE_LAYER.body)
        save_run(path, replace(_ONE_LAYER, layers=layers), filled=1 / 32)

    @_kept
    def mlx_model(self, path: Path) -> None:
        """Untied, since a random model with tied embeddings only repeats its prompt's last line break."""
        from mlx_lm import convert

        original = save_tiny(path.with_name("original"), tie_word_embeddings=False)
        convert(str(original), str(path), quantize=True, q_bits=4, dtype="float32")

    def _stage(self, name: str, *arguments: str | Path) -> None:
        measure([sys.executable, "-m", f"training.{name}", *arguments], environment(self.folder))
