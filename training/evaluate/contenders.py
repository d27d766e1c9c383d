"""The models of an evaluation: the one under test, and the base that it was tuned from."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from python_vibe.engines import open_engine
from python_vibe.engines.base import Engine
from python_vibe.errors import UserError, require
from python_vibe.files import scratch_dir, sha256_of
from training.base_model import fetch
from training.export.folder import fetch_base_of
from training.export.record import Export, read_export
from training.manifest import MANIFEST, read_manifest

_WEIGHTS = ("*.gguf", "*.safetensors", "*config.json", "mlx/*.safetensors")


@dataclass(frozen=True)
class Contender:
    # For a model that is one file, that file's SHA-256.
    identity: str
    # False where the same identity may stand for other weights tomorrow, as a server's name for a model does.
    fixed: bool
    open: Callable[[], AbstractContextManager[Engine]]


def named(model: str, base_url: str | None = None) -> Contender:
    url = base_url if model.lower().startswith("openai:") else None
    files = _weights_in(Path(model).expanduser()) if model else []
    written = [file.stat().st_mtime_ns for file in files]

    def open_unchanged() -> AbstractContextManager[Engine]:
        if written != [file.stat().st_mtime_ns for file in files]:
            raise UserError(f"{model} was replaced during its evaluation. Run the command again.")
        return closing(open_engine(model, base_url=url))

    return Contender(_digest(files) or f"{model} {url}", bool(files), open_unchanged)


def exported(model: str) -> tuple[Path, Export] | None:
    """The GGUF file and its record, if the model is an export folder or that folder's file."""
    path = Path(model).expanduser()
    if record := read_export(path):
        return path / record.file, record
    record = read_export(path.parent) if path.is_file() else None
    return (path, record) if record and record.file == path.name else None


def base_of(model: str) -> Contender | None:
    """For an export: the same weights, quantisation and engine, without the adapter."""
    if export := exported(model):
        folder, record = export[0].parent, export[1]
        digest = record.base_revision or _digest(_weights_in(fetch_base_of(folder, record)))
        return Contender(f"{record.base_model} {digest} {record.quant}", True, lambda: _untuned(folder, record))
    if (Path(model).expanduser() / MANIFEST).is_file():
        manifest = read_manifest(Path(model).expanduser())
        return named(str(fetch(manifest.recipe.base_model, manifest.base_revision)))
    return None


@contextmanager
def _untuned(export: Path, record: Export) -> Iterator[Engine]:
    require("train,embedded", "gguf", "llama_cpp")
    from training.export.gguf_file import write_untuned

    with scratch_dir() as folder:
        file = folder / "base.gguf"
        write_untuned(fetch_base_of(export, record), file, record.quant)
        with closing(open_engine(str(file))) as engine:
            yield engine


def _weights_in(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(file for pattern in _WEIGHTS for file in path.glob(pattern))


def _digest(files: list[Path]) -> str:
    return " ".join(map(sha256_of, files))
