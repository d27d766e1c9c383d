import re

import msgspec
import pytest

from python_vibe.errors import UsageError, UserError
from tests.support.real import REPO
from training.manifest import Manifest, read_manifest, write_manifest
from training.recipe import bundled_recipes, load_recipe

MINE = 'base_model = "owner/model"\n\n[lora]\nrank = 8\n'


def saved(tmp_path, content):
    path = tmp_path / "mine.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def test_bundled_recipes_load_by_name_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipes = {name: load_recipe(name) for name in bundled_recipes()}
    small, large = recipes["python-vibe-0.5b"], recipes["python-vibe-8b"]
    assert (small.base_model, small.quantisation) == ("Qwen/Qwen2.5-Coder-0.5B-Instruct", "nf4")
    assert (large.base_model, large.backend) == ("mlx-community/Qwen2.5-Coder-7B-Instruct-4bit", "mlx")
    assert recipes[large.on_cuda].quantisation == "nf4"


def test_a_file_gives_its_name_and_keeps_the_defaults(tmp_path):
    recipe = load_recipe(saved(tmp_path, MINE))
    assert (recipe.name, recipe.lora.rank, recipe.lora.alpha) == ("mine", 8, 32)


def test_a_file_saved_on_windows_is_the_same_recipe(tmp_path):
    clean = load_recipe(saved(tmp_path, MINE))
    assert load_recipe(saved(tmp_path, "\ufeff" + MINE.replace("\n", "\r\n"))) == clean


def test_overrides_are_typed_and_need_no_quotes():
    overrides = [
        "name=2027",
        "revision=1234",
        "train.epochs=2",
        "train.learning_rate=1e-5",
        "train.checkpointing=False",
    ]
    recipe = load_recipe("python-vibe-0.5b", [*overrides, "data.weights.claude-code=3", "train.report_to=wandb,mlflow"])
    assert (recipe.name, recipe.revision, recipe.data.weights) == ("2027", "1234", {"claude-code": 3})
    assert (recipe.train.epochs, recipe.train.learning_rate, recipe.train.checkpointing) == (2, 1e-5, False)
    assert recipe.train.report_to == ["wandb", "mlflow"]


def test_a_local_base_is_recorded_so_that_it_works_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").mkdir()
    assert load_recipe("demo", ["base_model=model"]).base_model == str(tmp_path / "model")


@pytest.mark.parametrize(
    ("wrong", "right"),
    [("lora.rnak", "lora.rank"), ("rank", "lora.rank"), ("trian.epochs", "train.epochs"), ("Max-Length", "max_length")],
)
def test_a_misspelt_key_gets_the_nearest_real_one(tmp_path, wrong, right):
    message = re.escape(f"unknown key {wrong!r}. The nearest is {right}.")
    with pytest.raises(UserError, match=message):
        load_recipe("demo", [f"{wrong}=2"])
    with pytest.raises(UserError, match=message):
        load_recipe(saved(tmp_path, f'base_model = "a/b"\n{wrong} = 2'))


@pytest.mark.parametrize(
    "override",
    [
        *("lora.rank=0", "lora.rank=1.5", "train.batch_size=-1", "train.epochs=0", "train.epochs=inf", "train.seed=-1"),
        *("train.learning_rate=nan", "train.warmup=2", "max_length=many", "backend=jax", "train.report_to=paper"),
        *("name=../up", "data.valid=0.99", "data.weights.codex=-1", "lora=3", "base_model=", "version=2"),
    ],
)
def test_a_value_out_of_range_is_named_in_one_line(override):
    with pytest.raises(UserError, match=rf"^[^\n]*{override.partition('=')[0].split('.')[0]}[^\n]*$"):
        load_recipe("demo", [override])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "add the key base_model"),
        ("base_model = ", "not valid TOML"),
        ("x = " + "[" * 5000, "not valid TOML"),
        (MINE.encode("utf-16"), "not UTF-8"),
        ("#" * 200_000, "too large"),
        ("version = 2\nnew_key = 1", "Upgrade python-vibe"),
    ],
    ids=["empty", "broken", "deep", "utf-16", "huge", "newer"],
)
def test_an_unreadable_recipe_says_why(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        load_recipe(saved(tmp_path, content))


def test_an_unknown_recipe_lists_the_bundled_ones():
    with pytest.raises(UserError, match=r"no recipe python-vibe-7b.*python-vibe-8b"):
        load_recipe("python-vibe-7b")


def test_an_override_without_a_value_is_a_wrong_call():
    with pytest.raises(UsageError, match="KEY=VALUE"):
        load_recipe("demo", ["lora.rank"])


def test_the_manual_lists_every_key():
    manual = (REPO / "docs" / "training.md").read_text()
    for key, value in msgspec.to_builtins(load_recipe("demo")).items():
        for name in [f"{key}.{inner}" for inner in value] if isinstance(value, dict) else [key]:
            assert f"`{name}`" in manual


def test_a_manifest_is_read_back_and_a_missing_one_is_explained(tmp_path):
    with pytest.raises(UserError, match="no finished run"):
        read_manifest(tmp_path)
    manifest = Manifest(recipe=load_recipe("demo"), data_hash="abc", protocol=1)
    write_manifest(tmp_path, manifest)
    assert read_manifest(tmp_path) == manifest
