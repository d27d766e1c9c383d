"""The commands and links that the manual shows exist."""

import importlib
import re
import shlex
import subprocess
from functools import partialmethod
from importlib.util import find_spec

import pytest

from python_vibe.console import Parser
from python_vibe.errors import UsageError
from tests.support.real import REPO, need_program
from training import __main__ as listing
from training.recipe import load_recipe

PAGES = [REPO / "README.md", REPO / "CHANGELOG.md", *sorted((REPO / "docs").glob("*.md"))]
BEFORE = r"(?:\$ )?(?:\w+=(?:\$\(.*?\)|\S+) )*(?:\.venv/bin/)?"  # a prompt, variables and a folder
COMMAND = re.compile(rf"^{BEFORE}((?:make |python-vibe |python -m (?:training|benchmarks)).*)", re.MULTILINE)
FENCED = re.compile(r"^(```+)\w*\n(.*?)^\1$", re.MULTILINE | re.DOTALL)


class Accepted(Exception):
    """Stops a command once its arguments are read."""


def parse_and_stop(parser, parse, argv):
    raise Accepted(parse(parser, argv))


def commands(texts):
    """Each as its words, less comments and redirections."""
    lines = (line for text in texts for line in COMMAND.findall(text.replace("\\\n", " ")))
    return [shlex.split(re.split(r" [>|] ", line)[0], comments=True) for line in lines]


def run_by_make(words, folder):
    argv = [need_program("make"), "--dry-run", "--old-file=install", "--file", REPO / "Makefile", *words]
    return commands([subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout])


def start(words):
    module, arguments = ("python_vibe.cli", words[1:]) if words[0] == "python-vibe" else (words[2], words[3:])
    loaded = importlib.import_module(module)
    (getattr(loaded, "main", None) or importlib.import_module(f"{module}.__main__").main)(arguments)


def help_of(words, capsys):
    with pytest.raises(SystemExit) as stopped:
        start([*words[: 2 if words[0] == "python-vibe" else 3], "--help"])
    assert stopped.value.code == 0
    return capsys.readouterr().out


def is_benchmark(words):
    return words[0] == "python" and words[2].startswith("benchmarks")


def is_synopsis(words):
    return any(re.match(r"\[(--|[A-Z])", word) for word in words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_example_is_accepted_by_its_command(page, tmp_path, monkeypatch):
    for method in ("parse_args", "parse_intermixed_args"):
        monkeypatch.setattr(Parser, method, partialmethod(parse_and_stop, getattr(Parser, method)))
    for shown in commands(block for _, block in FENCED.findall(page.read_text("utf-8"))):
        for words in run_by_make(shown[1:], tmp_path) if shown[0] == "make" else [shown]:
            if is_benchmark(words) or is_synopsis(words):
                continue
            with pytest.raises(Accepted) as accepted:
                start(words)
            if recipe := getattr(accepted.value.args[0], "recipe", None):
                load_recipe(recipe, getattr(accepted.value.args[0], "set", None) or ())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_and_option_that_is_mentioned_exists(page, tmp_path, capsys):
    text = page.read_text("utf-8")
    for words in commands([*(block for _, block in FENCED.findall(text)), *re.findall(r"`([^`\n]+)`", text)]):
        if words[0] == "make":
            run_by_make(words[1:], tmp_path)
        elif is_benchmark(words):
            assert find_spec(words[2]), words
        elif words[2:3] != ["training"]:
            options = {option for word in words for option in re.findall(r"^\[?(--[a-z-]+)", word)}
            assert options <= set(re.findall(r"--[a-z-]+", help_of(words, capsys))), words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("stage", listing.STAGES)
def test_each_stage_has_help_with_an_example_and_takes_json(stage, capsys):
    text = help_of(["python", "-m", f"training.{stage}"], capsys)
    assert "example:" in text
    assert "--json" in text


def test_the_list_of_stages_corrects_a_stage_given_as_a_word(capsys):
    assert listing.main([]) == 0
    assert re.findall(r"^  (\w+)", capsys.readouterr().out, re.MULTILINE) == list(listing.STAGES)
    with pytest.raises(UsageError, match=r"python -m training\.collect$"):
        listing.main(["collect", "--list"])
    with pytest.raises(UsageError, match="'colect' is not a stage"):
        listing.main(["colect"])
