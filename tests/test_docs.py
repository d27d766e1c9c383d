"""The commands and links that the manual shows exist."""

import importlib
import re
import shlex

import pytest

from tests.support.real import REPO
from training.__main__ import STAGES

PAGES = [REPO / "README.md", REPO / "CHANGELOG.md", *sorted((REPO / "docs").glob("*.md"))]
COMMAND = re.compile(r"(?:^|`)(?:\$ )?(?:\.venv/bin/)?(make|python-vibe|python -m) ([a-z][^`\n#]*)", re.MULTILINE)


def help_of(program, words, capsys):
    if program == "python-vibe":
        main, arguments = importlib.import_module("python_vibe.cli").main, [words[0], "--help"]
    else:
        module = importlib.import_module(words[0])
        main = getattr(module, "main", None) or importlib.import_module(f"{words[0]}.__main__").main
        arguments = ["--help"]
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert stopped.value.code == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_and_option_exists(page, capsys):
    targets = re.findall(r"^([a-z-]+):", (REPO / "Makefile").read_text(), re.MULTILINE)
    code = "\n".join(re.findall(r"```.*?```|`[^`\n]+`", page.read_text(encoding="utf-8"), re.DOTALL))
    for program, rest in COMMAND.findall(code):
        words = shlex.split(rest.replace("\\", ""))
        options = [option for word in words for option in re.findall(r"^\[?(--[a-z-]+)", word)]
        if program == "make":
            assert words[0] in targets
        elif words[0].startswith("benchmarks."):
            assert (REPO / f"{words[0].replace('.', '/')}.py").is_file()
        elif program == "python-vibe" or re.fullmatch(r"training\.[a-z.]+", words[0]):
            known = help_of(program, words, capsys)
            assert [option for option in options if option not in known] == [], rest


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_has_help_with_an_example_and_takes_json(stage, capsys):
    text = help_of("python -m", [f"training.{stage}"], capsys)
    assert "example:" in text
    assert "--json" in text
