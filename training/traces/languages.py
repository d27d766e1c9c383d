"""The main language of a trace, told from the names of the files that its calls edit and read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from training.traces.calls import COMMAND_KEYS, Call, leaves

_CODE = """Python: py pyi pyx ipynb; JavaScript: js jsx mjs cjs; TypeScript: ts tsx mts cts; Go: go; Rust: rs; C: c h;
    C++: cc cpp cxx hh hpp cu; C#: cs; Java: java; Kotlin: kt kts; Scala: scala; Swift: swift; Objective-C: m mm;
    Ruby: rb; PHP: php; Perl: pl pm; Lua: lua; R: r; Julia: jl; Dart: dart; Elixir: ex exs; Erlang: erl; Haskell: hs;
    OCaml: ml mli; Clojure: clj; Zig: zig; Fortran: f90; Solidity: sol; Vue: vue; Svelte: svelte; SQL: sql;
    Shell: sh bash zsh; PowerShell: ps1; HTML: html htm; CSS: css scss; Terraform: tf; Nix: nix"""
_OTHER = """Markdown: md mdx; reST: rst; LaTeX: tex; Text: txt; JSON: json; YAML: yaml yml; TOML: toml; XML: xml"""
# Work in any language touches notes and settings, so they decide only where there is little else.
_OTHER_WEIGHT = 0.2
_EDIT_WEIGHT = 3
_BY_SUFFIX = {
    suffix: (name.strip(), weight)
    for table, weight in ((_CODE, 1), (_OTHER, _OTHER_WEIGHT))
    for name, suffixes in (entry.split(":") for entry in table.split(";"))
    for suffix in suffixes.split()
}
_EDITS = re.compile("edit|write|patch|create|replace|insert", re.IGNORECASE)
_PATH_KEY = re.compile(r"(?:path|file|filename|file_name|glob|uri)s?$", re.IGNORECASE)
_PATCH_KEYS = ("input", "patch", "patchText", "diff")
_PATCH_HEADER = re.compile(r"^(?:\*\*\* \w+ File:|\+\+\+) (\S+)", re.MULTILINE)
# Not an attribute that is called, indexed or followed further, such as `response.json()`.
_SUFFIX = re.compile(r"\.(?<=[\w*]\.)(\w{1,6})(?![\w(\[/.=-])")
_HERE_DOCUMENT = re.compile(r"""<<-? ?['"]?([A-Za-z_]\w*)""")
_PYTHON = re.compile(r"\bpytest\b|\bpython[\d.]* -m unittest\b")


def main_language(calls: Iterable[Call], *, code_only: bool = False) -> str:
    """The language of most of the files that the calls name, an edit counting for more. Empty if they name none.

    With `code_only`, notes and settings do not count.
    """
    scores: defaultdict[str, float] = defaultdict(float)
    for call in calls:
        edits = _EDITS.search(call.name) and call.arguments.get("command") != "view"
        for suffix in set(_suffixes(call)):
            if (known := _BY_SUFFIX.get(suffix.lower())) and not (code_only and known[1] == _OTHER_WEIGHT):
                scores[known[0]] += known[1] * (_EDIT_WEIGHT if edits else 1)
    return max(sorted(scores), key=scores.__getitem__, default="")


def _suffixes(call: Call) -> Iterator[str]:
    for key, text in leaves(call.arguments):
        if key in COMMAND_KEYS or key in _PATCH_KEYS:
            if patched := _PATCH_HEADER.findall(text) if "*** " in text or "+++ " in text else None:
                yield from (path.rpartition(".")[2] for path in patched)
                continue
            command = "\n".join(_outside_here_documents(text)) if "<<" in text else text
            yield from _SUFFIX.findall(command)
            if "test" in command and _PYTHON.search(command):
                yield "py"
        elif "." in text and _PATH_KEY.search(key):
            yield text.rpartition(".")[2]


def _outside_here_documents(command: str) -> Iterator[str]:
    """The lines of a command, without the text that it feeds to a program: there `self.c` is no file."""
    end = None
    for line in command.split("\n"):
        if end is None:
            yield line
            end = found[1] if (found := _HERE_DOCUMENT.search(line)) else None
        elif line.strip() == end:
            end = None
