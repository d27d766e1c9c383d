"""The model, the servers and the test command: from a flag, the environment or the user's config file, in that order.

Nothing is read from the project, so a repository cannot send its reader's code elsewhere or approve its own changes.
"""

import os
from pathlib import Path

import msgspec
from platformdirs import user_config_path

from python_vibe.errors import UserError
from python_vibe.files import read_toml

DEFAULT_MODEL = "ollama:qwen2.5-coder:7b"
MAX_CONFIG_BYTES = 100_000


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    model: str = DEFAULT_MODEL
    base_url: str | None = None
    context_size: int | None = None
    searxng_url: str | None = None
    # Empty for pytest or unittest.
    test_command: str = ""


def config_path() -> Path:
    folder = user_config_path("python-vibe", appauthor=False)
    # A relative XDG_CONFIG_HOME would lead into the project.
    return (folder if folder.is_absolute() else Path.home() / ".config" / "python-vibe") / "config.toml"


def load_settings(**flags: object) -> Settings:
    """Each setting's variable is its name in capitals after PYTHON_VIBE_."""
    variables = {name: os.environ.get(f"PYTHON_VIBE_{name.upper()}", "").strip() for name in Settings.__struct_fields__}
    given: dict[str, object] = {name: value for name, value in variables.items() if value}
    given |= {name: value for name, value in flags.items() if value is not None}
    return _checked(msgspec.structs.asdict(_from_file(config_path())) | given, "a PYTHON_VIBE_ variable")


def _from_file(path: Path) -> Settings:
    if not path.is_file():
        return Settings()
    settings = _checked(read_toml(path, MAX_CONFIG_BYTES), str(path))
    if not settings.model.lower().startswith(("ollama:", "openai:", "hf:")):
        settings.model = str(path.parent / os.path.expanduser(settings.model))
    return settings


def _checked(values: dict[str, object], origin: str) -> Settings:
    try:
        settings = msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{origin}: {error}. The settings are {', '.join(Settings.__struct_fields__)}.") from None
    if settings.context_size is not None and settings.context_size <= 0:
        raise UserError(f"{origin}: context_size must be above zero.")
    return settings
