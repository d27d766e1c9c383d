"""Secrets in a block that is marked as holding them: Kubernetes Secrets, Terraform state, records of secret stores."""

from collections.abc import Iterator

from python_vibe.secrets.candidates import candidates, looks_secret
from python_vibe.secrets.disguises import from_base64
from python_vibe.secrets.names import Hint, describes, hint_of, holds_secret
from python_vibe.secrets.scanner import LINE_END, Rule, Span, compiled
from python_vibe.secrets.values import MARGIN

_QUOTE = "[\"'\0]"
_REACH = 4000
# A block is given up after this many lines in a row without a secret.
_IDLE_LINES = 12
# The number that a file viewer puts before a line, or the mark of a diff.
_MARGIN = rf"{MARGIN}\+?"
_PLURAL = r"(?i:passwords|secrets|credentials|creds|api_?keys|tokens)"
# What a record says of itself when its value is secret.
_MARKS = (
    rf"(?:[Ss]ensitive|secret|isSecret|secured?|masked){_QUOTE}? {{0,3}}[:=] ?[Tt]rue",
    rf"[Tt]ype{_QUOTE}?(?::| {{1,8}}=) ?{_QUOTE}?(?:SecureString|secret|SECRET|password|secret_text|encrypted)\b",
    rf"vault\.azure\.net/secrets/|keyName{_QUOTE}:",
)
_VALUE = rf"""(?x)\b(?:[Vv]alue|default|text|result){_QUOTE}?[ ]*[:=][ ]?
    (?:({_QUOTE})(?P<quoted>[^\s\0]+?)\1|(?P<bare>[^\s\0"',]+)(?=[\n\0]|\Z))"""


def block_rules() -> list[Rule]:
    opening = rf"{_QUOTE}?\]?(?::{LINE_END}{MARGIN}[ -]| ?[:=] ?[{{\[](?:{_QUOTE}|\n))"
    return [
        Rule("kubernetes-secret", rf"\bkind{_QUOTE}?: ?{_QUOTE}?Secret\b", _read_manifest),
        Rule("kubernetes-secret", r"--from-literal[= ]", _read_literal),
        Rule("secret-record", rf"\b(?:{'|'.join(_MARKS)})", _read_record),
        Rule("secret-record", rf"\brandom_password{_QUOTE}", _read_generated),
        Rule("secret-block", rf"\b(?:{_PLURAL}|stringData|literals){opening}", _read_named_block),
    ]


def _entries(text: str, at: int) -> Iterator[Span]:
    """What belongs to the key at `at`, line by line: the rest of its brackets, or the lines indented below it."""
    line = compiled(r"[^\n\0]*+(?:\0(?!\n)[^\n\0]*+){0,64}").match(text, at, at + _REACH)
    if not line:
        return
    if inline := compiled(r"[^{\[]{1,32}[{\[]([^{}\[\]]+)").match(text, at, line.end()):
        yield inline.span(1)
        return
    before = text[max(at - 100, 0) : at].rpartition("\n")[2].rpartition("\0")[2]
    depth = len(compiled(rf"{_MARGIN}( *)").findall(before)[0])
    at = line.end()
    while line := compiled(rf"\n{_MARGIN}( *)(-?)([^\n\0]*)").match(text, at, at + _REACH):
        if line[3] and len(line[1] + line[2]) <= depth:
            return
        yield line.span(3)
        at = line.end()


def _read_named_block(text: str, at: int) -> list[Span]:
    """The credentials below a name such as `secrets` or `api_keys`."""
    name = (
        compiled(r"\w*\Z").findall(text[max(at - 30, 0) : at + 1])[0]
        + compiled(r"\w*").findall(text[at + 1 : at + 12])[0]
    )
    if name not in ("stringData", "literals") and (name == "tokens" or not hint_of(name)):
        return []
    spans: list[Span] = []
    idle = inner = 0
    for start, end in _entries(text, at):
        found = list(candidates(text, start, end, digests=True))
        spans += found
        idle = 0 if found else idle + 1
        # A block inside this one is a cue too. Reading on from each to the end would take quadratic time.
        inner += bool(compiled(rf"(?:{_PLURAL}|stringData|literals)\W{{0,3}}[:=]").search(text, start, end))
        if idle > _IDLE_LINES or inner > 3:
            break
    return spans


def _read_manifest(text: str, at: int) -> list[Span]:
    """The values of a Secret's `data`, which `kubectl` prints before the kind and people write after it."""
    start, stop = max(at - 4 * _REACH, 0), at + _REACH
    start = max(
        text.rfind("apiVersion", start, at), text.rfind("kind: ", start, at), text.rfind("\n---", start, at), start
    )
    if following := compiled(r"\n---|apiVersion|\0\n\0|kind: ").search(text, at + 1, stop):
        stop = following.start()
    data = compiled(rf"(?<![\w-])data{_QUOTE}?:").search(text, start, stop)
    spans: list[Span] = []
    for first, last in _entries(text, data.start()) if data else ():
        if first > stop + 4 * _REACH or "kind" in text[first : first + 5]:
            break
        pairs = compiled(rf"([\w.-]+){_QUOTE}?: ?{_QUOTE}?([^\s\0\"',]{{6,}})").finditer(text, first, last)
        spans += (pair.span(2) for pair in pairs if not describes(pair[1]) and _is_secret_data(pair[2]))
    return spans


def _is_secret_data(value: str) -> bool:
    decoded = from_base64(value[:200]).strip()
    if not decoded or not decoded.isascii() or not decoded.isprintable():
        return looks_secret(value, digests=True) and not decoded.startswith("-----BEGIN CERT")
    return looks_secret(decoded, digests=True) or ("." not in decoded and _is_marked_secret(decoded))


def _is_marked_secret(value: str) -> bool:
    return holds_secret(Hint.PASSWORD, value, literal=False)


def _read_literal(text: str, at: int) -> list[Span]:
    value = compiled(r"""--from-literal[= ]["']?[\w.-]+=["']?([^\s\0"']+)""").match(text, at, at + _REACH)
    return [value.span(1)] if value and looks_secret(value[1], digests=True) else []


def _read_record(text: str, at: int) -> list[Span]:
    """The value of the record around `at`, which ends at a brace, a blank line or the next item of a list."""
    bounds = rf"\n{MARGIN}(?:\n| *- )|\0\n\0"
    earliest = max(at - 600, 0)
    before = compiled(rf"(?s).*(?:[{{}}]|{bounds})").match(text, earliest, at)
    after = compiled(rf"(?:(?!{bounds})[^{{}}]|\{{[^{{}}]*+\}})*+").match(text, at, at + 600)
    return _first_value(text, before.end() if before else earliest, after.end() if after else at)


def _read_generated(text: str, at: int) -> list[Span]:
    """The result of a Terraform resource that makes a password, among its many other attributes."""
    result = compiled(rf"\bresult{_QUOTE}? *[:=]").search(text, at, at + 1500)
    return _first_value(text, result.start(), result.end() + 2) if result else []


def _first_value(text: str, start: int, stop: int) -> list[Span]:
    name = compiled(_VALUE.partition("\n")[0]).search(text, start, stop)
    field = name and compiled(_VALUE).match(text, name.start(), name.start() + _REACH)
    group = "quoted" if field and field["quoted"] else "bare"
    judge = _is_marked_secret if group == "quoted" else lambda value: looks_secret(value, digests=True)
    return [field.span(group)] if field and judge(field[group]) else []
