"""Reading as much shell as agents' idioms need: lists of pipelines, redirections and here-documents."""

import re
import shlex
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<skip>[ \t]+|\\\n|\#[^\n]*|2>&1|2>[ ]?/dev/null)
    |(?P<operator>&&|\|\||<<-?|>>|[;|\n>])
    |(?P<word>(?:[^\s'"\\;&|<>()`$]++|'[^']*+'|"(?:[^"\\`$]++|\\.|\$(?![\w({?@]))*+"|\\[^\n])++)""",
    re.VERBOSE | re.DOTALL,
)
_DOCUMENT = re.compile(r"""<<-? ?['"\\]?(\w+)['"]?[^\n]*\n""")
_QUOTATION = re.compile(r"""\\.|(?<!\S)#[^\n]*|'[^']*+'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)
_KEYWORDS = frozenset({"for", "while", "until", "if", "case", "function", "{"})


@dataclass
class Pipeline:
    commands: list[list[str]] = field(default_factory=lambda: [[]])
    # ">" or ">>", and the file.
    redirect: tuple[str, str] | None = None
    stdin: str | None = None


def pipelines(script: str) -> list[Pipeline] | None:
    """None for a script with variables, substitutions, loops or anything else that would have to be run to be known."""
    found, at, pending = [Pipeline()], 0, ""
    documents: list[tuple[Pipeline, str]] = []
    script += "\n"
    while at < len(script):
        token = _TOKEN.match(script, at)
        if token is None or (pending and token["operator"]):
            return None
        at, current = token.end(), found[-1]
        if word := token["word"]:
            _add_word(current, word, pending, documents)
            pending = ""
        elif token["operator"] in (">", ">>", "<<", "<<-"):
            pending = token["operator"]
        elif token["operator"] == "|":
            current.commands.append([])
        elif token["operator"]:
            if token["operator"] == "\n" and (at := _read_documents(script, at, documents)) < 0:
                return None
            if current.commands[-1]:
                found.append(Pipeline())
    known = found[-1].commands == [[]] and all(all(each.commands) for each in found[:-1])
    return found[:-1] if known and not any(each.commands[0][0] in _KEYWORDS for each in found[:-1]) else None


def _add_word(pipeline: Pipeline, word: str, operator: str, documents: list[tuple[Pipeline, str]]) -> None:
    word = "".join(shlex.split(word)) if re.search(r"""['"\\]""", word) else word
    if operator.startswith("<<"):
        documents.append((pipeline, word))
    elif operator:
        pipeline.redirect = (operator, word)
    else:
        pipeline.commands[-1].append(word)


def _read_documents(script: str, at: int, documents: list[tuple[Pipeline, str]]) -> int:
    """Hand each waiting pipeline its text. Returns the place after the last, or -1 if one is not closed."""
    for pipeline, delimiter in documents:
        end = _closing(delimiter).search(script, at)
        if end is None:
            return -1
        pipeline.stdin, at = script[at : end.start()], end.end()
    documents.clear()
    return at


def _closing(delimiter: str) -> re.Pattern[str]:
    return re.compile(rf"^\t*{re.escape(delimiter)}(?:\n|\Z)", re.MULTILINE)


def after_document(script: str) -> int:
    """The place after a script's first here-document, or 0 if it has none."""
    opening = _DOCUMENT.search(script)
    end = opening and _closing(opening[1]).search(script, opening.end())
    return end.end() if end else 0


def bare(script: str) -> str:
    """A script's own words: without here-documents, comments and quoted text other than paths and substitutions."""
    pieces, at = [], 0
    while (opening := _DOCUMENT.search(script, at)) and (end := _closing(opening[1]).search(script, opening.end())):
        pieces.append(script[at : opening.end()])
        at = end.end()
    return _QUOTATION.sub(_unquoted, "".join([*pieces, script[at:]])).strip()


def _unquoted(quotation: re.Match[str]) -> str:
    text = quotation[0]
    if text[0] == '"' and "$(" in text:
        return " ".join(re.findall(r"\$\([^()]*\)?", text))
    return text[1:-1] if re.fullmatch(r"""['"][\w.-]*/[\w./-]+\.\w+['"]""", text) else "_" * (text[0] != "#")


def options(words: list[str], valued: str) -> tuple[dict[str, list[str]], list[str]]:
    """A command's options, with `-rn` read as `-r -n`, and its other arguments. Those in `valued` take a value."""
    given: dict[str, list[str]] = {}
    operands: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            operands += rest
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            given.setdefault(name, []).append(next(rest, "") if name in valued.split() and not equals else value)
        elif word.startswith("-") and word[1:]:
            for at, letter in enumerate(word[1:], 2):
                takes = f"-{letter}" in valued.split()
                given.setdefault(f"-{letter}", []).append(word[at:] or next(rest, "") if takes else "")
                if takes:
                    break
        else:
            operands.append(word)
    return given, operands
