"""Filling in the page. Every value is escaped, and the page may load and run nothing."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from python_vibe.commands.printable import printable
from python_vibe.console import duration
from training.evaluate import tables
from training.report.contents import Contents


def render(contents: Contents) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    environment.filters["duration"] = duration
    environment.globals["tables"] = tables
    return environment.get_template("page.html").render(vars(contents), sections=contents.sections)


def _shown(value: object) -> object:
    if isinstance(value, Markup):
        return value
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else printable(value) if isinstance(value, str) else value
