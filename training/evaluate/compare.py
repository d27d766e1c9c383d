"""A model beside its base, on one suite."""

import tempfile
from contextlib import closing
from pathlib import Path

from python_vibe.engines import open_engine
from python_vibe.errors import require
from training.base_model import fetch
from training.evaluate.gate import store_evaluation
from training.evaluate.scores import Result, run_suite
from training.evaluate.suites import Suite
from training.export.folder import Export, read_export


def compare(suite: Suite, model: str, base: str | None, base_url: str | None = None) -> dict[str, list[Result]]:
    """With no `base`, an export folder is compared with the model that it was tuned from, and keeps the verdict."""
    results = _score(suite, model, "model", base_url)
    if base:
        return {"base": _score(suite, base, "base", base_url), "tuned": results}
    if record := read_export(Path(model)):
        untuned = _score_untuned(suite, record)
        store_evaluation(Path(model, record.file), suite.name, untuned, results)
        return {"base": untuned, "tuned": results}
    return {"model": results}


def _score(suite: Suite, model: str, label: str, base_url: str | None = None) -> list[Result]:
    with closing(open_engine(model, base_url=base_url if model.startswith("openai:") else None)) as engine:
        return run_suite(suite, engine, label)


def _score_untuned(suite: Suite, record: Export) -> list[Result]:
    """The same weights, quantisation and engine as the export, without the adapter."""
    require("train", "torch", "gguf")
    from training.export.gguf_file import write_gguf

    with tempfile.TemporaryDirectory(prefix="python-vibe-") as folder:
        file = Path(folder, "base.gguf")
        write_gguf(fetch(record.base_model, record.base_revision), None, file, record.quant)
        return _score(suite, str(file), "base")
