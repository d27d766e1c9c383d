"""Engines generate text: in-process, or through a server. Each is imported only when a model needs it."""

from pathlib import Path

from python_vibe.engines.base import Engine
from python_vibe.errors import UsageError, UserError, require

FORMS = "a .gguf file, an export or adapter folder, hf:OWNER/REPO, ollama:NAME or openai:NAME"


def open_engine(model: str, *, base_url: str | None = None, context_size: int | None = None) -> Engine:
    """The engine for a MODEL argument, checked and ready to generate."""
    scheme, colon, name = model.strip().partition(":")
    scheme = scheme.lower() if colon else ""
    if scheme in ("ollama", "openai", "hf") and not name:
        raise UsageError(f"{model!r} names no model. Give {FORMS}.")
    if scheme == "ollama":
        from python_vibe.engines.ollama import OllamaEngine

        return OllamaEngine(name, context_size=context_size)
    return _open_path(Path(model).expanduser(), model, context_size)


def _open_path(path: Path, name: str, context_size: int | None) -> Engine:
    if not name or not path.exists():
        raise UserError(f"there is no model at {name!r}. Give {FORMS}.")
    if path.is_dir():
        path = _only_gguf(path)
    require("embedded", "llama_cpp", "psutil")
    from python_vibe.engines.embedded.engine import EmbeddedEngine

    return EmbeddedEngine(path, name, context_size)


def _only_gguf(folder: Path) -> Path:
    found = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".gguf")
    if not found:
        raise UserError(f"{folder} holds neither a .gguf file nor an adapter. Give {FORMS}.")
    if len(found) > 1:
        raise UserError(f"{folder} holds several models. Name one of: {', '.join(path.name for path in found)}")
    return found[0]
