"""Engines generate text: in-process, or through a server. Each is imported only when a model needs it."""

import hashlib
import os
from pathlib import Path

from python_vibe.engines.base import Engine
from python_vibe.engines.hub import fetch_model, gguf_models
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
    if scheme == "openai":
        from python_vibe.engines.openai import open_server

        return open_server(name, base_url, context_size)
    return _open_local(model, fetch_model(name) if scheme == "hf" else Path(os.path.expanduser(model)), context_size)


def _open_local(name: str, path: Path, context_size: int | None) -> Engine:
    if not name or not os.path.exists(path):
        raise UserError(f"there is no model at {name!r}. Give {FORMS}.")
    if (path / "adapter_config.json").is_file() or any(path.glob("model*.safetensors")):
        require("train", "transformers")
        from python_vibe.engines.local.folders import load_folder

        model = load_folder(path, context_size)
    else:
        file = _only_gguf(path) if path.is_dir() else path
        require("embedded", "llama_cpp", "psutil")
        from python_vibe.engines.local.gguf_model import GgufModel

        model = GgufModel(file, context_size)
    from python_vibe.engines.local.engine import LocalEngine

    return LocalEngine(name, model, _stamp(path))


def _stamp(path: Path) -> str:
    """Changes when a model's files do, without the time that reading them would take."""
    found = [file.stat() for file in (path, *path.glob("*"), *path.glob("mlx/*")) if file.is_file()]
    return hashlib.sha256(repr(sorted((file.st_size, file.st_mtime_ns) for file in found)).encode()).hexdigest()


def weights_of(engine: Engine) -> str:
    """What identifies a model's weights as far as its engine can tell, and else its name."""
    return getattr(engine, "weights", "") or engine.name


def _only_gguf(folder: Path) -> Path:
    found = gguf_models(os.listdir(folder))
    if not found:
        raise UserError(f"{folder} holds neither a .gguf file nor an adapter. Give {FORMS}.")
    if len(found) > 1:
        raise UserError(f"{folder} holds several models. Name one of: {', '.join(found)}")
    return folder / found[0]
