"""A recipe: everything that decides a run, as typed data with each default in one place."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, inspect

from python_vibe.errors import UsageError, UserError
from python_vibe.files import parse_toml, read_toml
from training.bundled import bundled

VERSION = 1
MAX_BYTES = 100_000

Count = Annotated[int, Meta(ge=1, le=10**7)]
CountOrZero = Annotated[int, Meta(ge=0, le=10**7)]
Amount = Annotated[float, Meta(gt=0, le=10**5)]
AmountOrZero = Annotated[float, Meta(ge=0, le=10**5)]
Share = Annotated[float, Meta(ge=0, le=1)]
Tracker = Literal["aim", "clearml", "comet_ml", "dvclive", "mlflow", "swanlab", "tensorboard", "trackio", "wandb"]


class Section(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    pass


class Data(Section, frozen=True):
    style: Literal["protocol", "native"] = "protocol"
    # Synthetic traces made when a run builds its own data.
    synthetic: CountOrZero = 2000
    # Share of the training rows by source, relative to the default of 1.
    weights: dict[str, AmountOrZero] = {}
    # Sessions whose code is mostly in another language are left out. "all" keeps every one.
    languages: list[str] = msgspec.field(default_factory=lambda: ["Python"])
    # A table of sessions and whether each succeeded. Those that failed are left out.
    outcomes: str = ""
    # Keep an agent's short note before each call. "auto" does so for a base of about 3B parameters or more.
    notes: bool | Literal["auto"] = "auto"
    valid: Share = 0.05
    test: Share = 0.05

    def __post_init__(self) -> None:
        if self.valid + self.test >= 1:
            raise ValueError("valid and test must add up to less than 1")


class Lora(Section, frozen=True):
    rank: Annotated[int, Meta(ge=1, le=1024)] = 16
    alpha: Amount = 32.0


class Train(Section, frozen=True):
    epochs: Annotated[float, Meta(gt=0, le=1000)] = 1.0
    # Examples per optimiser step, over all processes.
    batch_size: Count = 8
    learning_rate: Amount = 2e-4
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    # The rate climbs over this share of the steps, then falls along a cosine to `final_rate` times its peak.
    warmup: Share = 0.05
    final_rate: Share = 0.1
    weight_decay: Share = 0.0
    max_grad_norm: Amount = 1.0
    precision: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    # Recompute activations in the backward pass: less memory, more time. "auto" does so if memory is short.
    checkpointing: bool | Literal["auto"] = "auto"
    validate_every: Count = 50
    valid_rows: CountOrZero = 48
    # Stop after this many validations without a new best loss; 0 never stops.
    patience: CountOrZero = 4
    # A run estimated to take longer is refused.
    max_hours: Amount = 8.0
    report_to: list[Tracker] = []


class Recipe(Section, frozen=True, kw_only=True):
    version: Annotated[int, Meta(ge=1, le=VERSION)] = VERSION
    name: str
    base_model: Annotated[str, Meta(min_length=1)]
    # A branch, tag or commit of a base on the Hub.
    revision: str | None = None
    # What the peft adapter names as its base when `base_model` is quantised for MLX, which peft cannot load.
    peft_base: str | None = None
    backend: Literal["torch", "mlx"] = "torch"
    quantisation: Literal["none", "nf4"] = "none"
    # The recipe to use instead of this one on a machine with CUDA.
    on_cuda: str | None = None
    max_length: Annotated[int, Meta(ge=2, le=2**20)] = 4096
    # The runner calls a result unsure if nothing checks it, and the model gave one of its tokens lower odds than these.
    min_confidence: Share = 0.0
    # The runner samples a patch again if it cannot repair a failing test. This suits only the smallest models.
    resample: bool = False
    data: Data = Data()
    lora: Lora = Lora()
    train: Train = Train()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w. -]{0,95}", self.name):
            raise ValueError("name must be usable as a folder name: letters, digits, dots and dashes")
        if self.backend == "mlx" and self.quantisation != "none":
            raise ValueError('MLX takes its quantisation from the base model, so quantisation must be "none"')


def bundled_recipes() -> list[str]:
    return sorted(path.stem for path in bundled("recipes").glob("*.toml"))


def load_recipe(name_or_path: str | Path, overrides: Iterable[str] = ()) -> Recipe:
    """A bundled recipe or a TOML file, changed by `KEY=VALUE` overrides."""
    path = _find(str(name_or_path))
    # macOS may spell a file name's accents as characters of their own.
    table = {"name": unicodedata.normalize("NFC", path.stem)} | _read(path)
    if fault := _key_fault(table, inspect.type_info(Recipe)):
        raise UserError(f"recipe {name_or_path}: {fault}")
    for override in overrides:
        _override(table, override)
    if fault := _key_fault(table, inspect.type_info(Recipe)):
        raise UsageError(f"--set: {fault}")
    try:
        recipe = msgspec.convert(table, Recipe)
    except msgspec.ValidationError as error:
        raise UserError(f"recipe {name_or_path}: {_explain(error)}.") from None
    local = Path(recipe.base_model).expanduser()
    return msgspec.structs.replace(recipe, base_model=str(local.resolve())) if local.is_dir() else recipe


def _find(name: str) -> Path:
    if name in bundled_recipes():
        return bundled("recipes") / f"{name}.toml"
    if Path(name).expanduser().is_file():
        return Path(name).expanduser()
    raise UserError(f"there is no recipe {name}. Name a TOML file or one of: {', '.join(bundled_recipes())}.")


def _read(path: Path) -> dict[str, Any]:
    table = read_toml(path, MAX_BYTES)
    if isinstance(table.get("version"), int) and table["version"] > VERSION:
        raise UserError(f"{path} has recipe version {table['version']}. Upgrade python-vibe to read it.")
    return table


def _keys(section: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key with its type."""
    for field in section.fields:
        if isinstance(field.type, inspect.StructType):
            yield from _keys(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type


def _override(table: dict[str, Any], override: str) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals):
        raise UsageError(f"--set {override!r} is not KEY=VALUE. Example: --set lora.rank=8")
    *sections, last = key.split(".", 2)
    for section in sections:
        if not isinstance(table.get(section), dict):
            table[section] = {}
        table = table[section]
    table[last] = _value(text, dict(_keys(inspect.type_info(Recipe))).get(key))


def _value(text: str, kind: Any) -> Any:
    """A value as in TOML, except that text and lists of names need no quotes, which a shell would eat."""
    if isinstance(kind, inspect.ListType):
        return re.findall(r"[\w+#-]+", text)
    if any(isinstance(each, inspect.StrType) for each in _members(kind)) and not text.startswith(('"', "'")):
        return text
    try:
        return parse_toml(f"value = {text.lower() if text.isalpha() else text}")["value"]
    except ValueError:
        return text


def _members(kind: Any) -> tuple[Any, ...]:
    return kind.types if isinstance(kind, inspect.UnionType) else (kind,)


def _key_fault(table: dict[str, Any], section: Any, prefix: str = "") -> str | None:
    kinds = {field.name: field.type for field in section.fields}
    for key, value in table.items():
        if key not in kinds:
            wrong = prefix + key + (f".{next(iter(value))}" if value and isinstance(value, dict) else "")
            return f"unknown key {wrong!r}. The nearest is {_nearest(wrong)}."
        is_section = isinstance(kinds[key], inspect.StructType) and isinstance(value, dict)
        if is_section and (fault := _key_fault(value, kinds[key], f"{prefix}{key}.")):
            return fault
    return None


def _nearest(wrong: str) -> str:
    """Compares the last parts too, so that a real key in the wrong section is found."""

    def likeness(key: str) -> float:
        pairs = ((wrong.lower(), key), (wrong.lower().rpartition(".")[2], key.rpartition(".")[2]))
        return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    return max(dict(_keys(inspect.type_info(Recipe))), key=likeness)


def _explain(error: msgspec.ValidationError) -> str:
    problem, _, place = str(error).replace("`", "").partition(" - at $.")
    key = place.partition("[")[0]
    kind: Any = dict(_keys(inspect.type_info(Recipe))).get(key)
    members = _members(getattr(kind, "item_type", kind))
    if choices := [value for each in members for value in getattr(each, "values", ())]:
        choices += ["true", "false"] * any(isinstance(each, inspect.BoolType) for each in members)
        return f"{key} must be one of: {', '.join(choices)}"
    problem = problem.replace("Object missing required field", "add the key").replace("Expected", "expected")
    return f"{key}: {problem}" if key else problem
