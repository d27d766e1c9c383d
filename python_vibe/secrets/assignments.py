"""Secrets that a name announces: in env files, YAML, JSON, TOML, INI, XML, code, headers, flags and query strings."""

from re import Match

from python_vibe.secrets.names import Hint, hint_of, holds_secret
from python_vibe.secrets.places import LIST_GAP
from python_vibe.secrets.scanner import LINE_END, Rule, Span, compiled, match_at
from python_vibe.secrets.values import MARGIN, TECHNICAL, is_code, is_example, is_identifier, is_random, wordiness

_QUOTE = "[\"'`\0]"
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_NAME_LIMIT = 48
_JUDGED = 100

# Cues. Names that are common in ordinary code must be followed by a longer value to be worth a look.
_STRONG = r"(?i:pass(?:word|wd|wort|phrase|code|key)?|pwd?|psk|secret|masterauth|api[_ -]?key)"
_WEAK = (
    r"(?:(?i:tokens?|keys?|secrets|passwords|auth(?:orization)?|cred(?:s|entials?)"
    r"|cookie|salt|session|sessid)|sessionid|SESSIONID|sessionID)"
)
_RARE = r"(?:_PAT|_pat|JWT|jwt|[?&]sig|-Signature|\.sid|hmac|HMAC|[Bb]earer|BEARER)"
_SCHEME = r"(?:(?i:bearer|basic|token|apikey|key|bot|ssws|oauth|ntlm|splunk) +)?"
_ENDING = r"(?:[_A-Z0-9-][\w-]{0,16})?"
_IDLE_ENDING = r"(?:\d|_?(?i:key|value|prod|dev|test|new|old))?"
_SIGN = rf"(?:{_QUOTE}\]?|\*\*)?[ \t]{{0,32}}(?:===|[:?=]=|=>|:-|:\*\*|[:=])[ \t]{{0,8}}"
# How an irregular value starts, unlike a call, an attribute or a name in snake or camel case.
_IRREGULAR = r"(?:(?:\w{0,4}\()?[^\s\0(,]{0,15}(?:[\d!@#$%^&]|[a-z][A-Z][a-z]?[A-Z]|[A-Z]{2}[a-z])|[A-Za-z]{16})"
_ANYTHING = (
    rf"(?:[bru(\[]?{_QUOTE}{{1,3}}[^\n\0]{{4}}|{_IRREGULAR}|[^\s\0(\[._,:]{{4,15}}(?:[\s\0;&}}]|$)"
    rf"|[^\s\0(\[._]{{16}}|(?:Secret|SecretStr|Field|String::from|Some)\()"
)
_OPAQUE = rf"(?:[bru\[]?{_QUOTE}{{1,3}}{_SCHEME}[^\s\0]{{8}}|{_SCHEME}{_IRREGULAR})"
_TYPED = (
    r"(?::? (?:str|string|String|&str|bytes|SecretStr|Optional\[str\]|Final|Final\[str\]|str \| None) ?= ?|\[\] = )"
)

# From a keyword to where its value starts. Only `sign` is sure to be an assignment.
_LINK = rf"""(?x)[\w-]{{1,40}}(?:(?<=[Aa][Pp][Ii])\ [Kk][Ee][Yy])?(?P<name>)(?:
    {_TYPED.replace(" ", "[ ]")}(?P<typed>)
  | {_QUOTE}?:[ ]?(?:[|>][+-]?)?{LINE_END}{MARGIN.replace(" ", "[ ]")}[ \t]{{1,40}}(?=[^\s:]+{LINE_END}|{_QUOTE})
  | (?P<sign>{_SIGN})
  | (?:{_QUOTE}?,?\s{{1,40}}|{_QUOTE},)(?:\d+[\t→][ ]*)?{_QUOTE}?(?i:value|default){_QUOTE}?[ ]?[:=][ ]?(?P<paired>)
  | {_QUOTE}\]?\)?(?:,[ ]?|[ ](?:or|\|\||\?\?)[ ])(?:default=)?(?={_QUOTE})
  | \((?={_QUOTE}) | (?P<tag>>) | :?[ ](?:is|was|to|provided|\|\|?|\?\?):?[ ]+
  | [ \t]{{1,32}}
)(?:(?:SecretStr|Secret|Field|String::from|Some|Fernet)?[(\[]\s{{0,40}}(?:default=)?(?=[bru]?{_QUOTE}))?"""
_QUOTED = rf"""(?x)[bru]?(?:
    ("{{3}}|'{{3}}|["'`]){_SCHEME.replace(" ", "[ ]")}(?P<value>(?:\\.|(?!\1)[^\n\0\\])*+)(?P<closed>\1)?
  | \0{_SCHEME.replace(" ", "[ ]")}(?P<field>[^\n\0]*+)(?:\n?\0|\Z)
)"""
# An unquoted value ends at white space, an escape, a closing quote or tag, or the next pair.
_BARE_END = r"\\+[nrt\"]|\\u001b|\\033|[\"'`](?![\w!@#$^&*])|</|[&;,][A-Za-z_]{2,30}=|&&"
_BARE = rf"{_SCHEME}((?:[\w=+/!@#$%^*.-]++|(?!{_BARE_END})[^\s\0\x1b])++)"
_LINE_START = r"(?:^|[\n\0])(?:[ \d]*[\t→]|[\w./-]+:(?:\d+:)?|[+-])?([ \t-]*)\Z"
_COUNTED_PASS = r"(?:(?<![\w.-])PASS|(?i:first|second|third|last|next|final|one|each|\d[a-z]{2}) pass)\Z"
_COMPOUND = r"[a-z\d]*(?:_|pass|secret|token|key|hash)[a-z\d_]*|[A-Z\d]*_[A-Z\d_]*|_*[a-z]+\d*[A-Z]\w*"
# After a variable: an assignment, an annotation, an attribute, or the end of a parameter or an argument.
_USED = r" = |=\w|: [a-zA-Z]+\b[,)\[ ]|\.[a-z_]+\(|(?:, \w+){0,8}\):\n| in "
_ITEM_CUE = rf"(?:{_QUOTE}?,?{LINE_END}[ \t\d→]{{0,24}}(?:- |{_QUOTE})|</string>|\"\)\.arg|, [^\s\0]{{0,12}}\d)"
_COOKIE_ATTRIBUTES = {"path", "domain", "expires", "max-age", "samesite"}


def assignment_rules() -> list[Rule]:
    any_name = f"(?:{_STRONG}|{_WEAK})"
    loose = (
        rf"{_TYPED}[\w(=]{{0,16}}{_QUOTE}",
        rf" ?= ?\({LINE_END}[ \t]{{1,24}}{_QUOTE}",
        rf"{_QUOTE}?: ?(?:[|>][+-]?)?{LINE_END}{MARGIN}[ \t]{{1,24}}[^\s:]{{8}}",
        rf"(?:{_QUOTE}?,?\s{{1,24}}|{_QUOTE},)(?:\d{{1,5}}[\t→] {{0,24}})?{_QUOTE}?(?i:value|default){_QUOTE}? ?[:=]",
        rf"{_QUOTE}\]?\)?(?:, ?| (?:or|\|\||\?\?) )(?:default=)?{_QUOTE}[^\s\0]{{6}}",
        rf"(?:\(| (?:is|was|to|\|\|?|\?\?):? |[ \t]{{1,24}}){_QUOTE}[^\s\0]{{6}}",
        # After a mere space, a value needs a digit, a symbol or odd capitals early on, or this would match most prose.
        r"(?:>| (?:is|was|to|provided|\|):? |[ \t]{1,24})"
        r"(?:[^\s\0]{0,10}(?:[\d!@$%^&]|[a-z][A-Z])[^\s\0]{4}|[^\s\0]{5,10}[\d!])",
        r">[^\s\0<]{4}",
        r"(?: is|[ \t]) ?(?:[a-z]{3,10}-[a-z]{3,10}-|[a-z]{14})[a-z]",
    )
    cue = (
        rf"{_STRONG}(?:{_IDLE_ENDING}(?:{_SIGN}{_ANYTHING}|=[^\s\0(.,]{{4,24}}(?:[\s\0]|$)))"
        f"|(?:{any_name}|{_RARE})(?:{_ENDING}{_SIGN}{_OPAQUE}|{'|'.join(loose)})"
    )
    return [
        Rule("assignment", cue, _read_assignment),
        Rule("list-item", rf"[-.](?:require|master)?{any_name}{_ITEM_CUE}", _read_item),
        Rule("cookie", rf"(?:(?i:cookie){_QUOTE}?\]?(?: ?[:=,] ?| )| -b ){_QUOTE}?[\w.-]{{1,40}}=", _read_cookies),
    ]


def _read_assignment(text: str, at: int) -> list[Span]:
    at += text[at] in "?&."
    link = compiled(_LINK).match(text, at)
    if not link:
        return []
    before = text[max(at - _NAME_LIMIT, 0) : at]
    start = at - len(before) + len(before.rstrip(_NAME_CHARACTERS))
    name = text[start : link.end("name")]
    lead = text[max(start - 60, 0) : start]
    hint = _hint_in_place(name, lead)
    if not hint or (link["tag"] and text[start - 1 : start] not in "<:"):
        return []
    if _is_no_name(name, link, lead):
        return []
    assigned = link["sign"] is not None or link["typed"] is not None or link["paired"] is not None
    if quoted := match_at(_QUOTED, text, link.end(), lambda match: _is_quoted_secret(match, hint, assigned, name)):
        return [quoted.span("value" if quoted["field"] is None else "field")]
    if compiled(rf"[bfru]?{_QUOTE}|\w+:`").match(text, link.end()):
        return []

    def is_secret(match: Match[str]) -> bool:
        value = _trimmed(match[1][:_JUDGED], lead)
        if len(value) < 4 or text.startswith("::", link.end() - 1) or _is_cookie(name, value):
            return False
        # In an env file, brackets and dots are just part of an irregular value.
        if is_code(value) and not (name.isupper() and link["sign"] == "=" and wordiness(value) < 0.5):
            return False
        literal = _is_setting(link, name, lead, match)
        if not holds_secret(hint, value, literal=literal) or text.startswith("...", match.start(1) + len(value)):
            return False
        return not _is_variable(link, name, match, value, literal)

    bare = match_at(_BARE, text, link.end(), is_secret)
    if not bare:
        return []
    start, end = bare.start(1), bare.start(1) + len(_trimmed(bare[1], lead))
    bracketed = text[start] + text[end : end + 1] in ("[]", "()")
    return [(start + bracketed, end)]


def _is_no_name(name: str, link: Match[str], lead: str) -> bool:
    """Whether the keyword is a verb, the verdict of a test, or an argument that merely precedes another."""
    if name.lower() == "pass":
        return not link["sign"] or (":" in link["sign"] and bool(compiled(_COUNTED_PASS).search(lead + name)))
    return compiled(rf"{_QUOTE}, ?\Z").search(link[0]) is not None and bool(
        compiled(rf"[a-z_]\w*, ?{_QUOTE}\Z").search(lead.lower()) and name.islower() and name[0] != "-"
    )


def _is_variable(link: Match[str], name: str, match: Match[str], value: str, literal: bool) -> bool:
    """Whether an unquoted value is the name of a variable or a type, though it has digits as a password does."""
    text, sign = link.string, link["sign"] or link["typed"]
    if (sign == "=" and name.isupper()) or not is_identifier(value):
        return False
    if compiled(TECHNICAL).search(value) and (not literal or not compiled("(?i)pass|secret").search(value)):
        return True
    if sign is None:
        return False
    in_code = "=" in link[0] or text.startswith((",", ")", "}"), match.start(1) + len(value))
    if in_code and not literal and compiled(_COMPOUND).fullmatch(value):
        return True
    # A variable is also bound or used nearby.
    start, stop = max(link.start() - 600, 0), match.end() + 200
    uses = compiled(rf"\b(\w++)(?={_USED})").finditer(text, start, stop) if text.count(value, start, stop) > 1 else ()
    return any(use[1] == value and use.start() != match.start(1) for use in uses)


def _read_item(text: str, at: int) -> list[Span]:
    item = compiled(rf"([\w.-]+){LIST_GAP}([^\s\0\"'<-][^\s\0\"'<]*+)(?![ ]\w)").match(text, at, at + 1024)
    flag = compiled(r"(?<![\w-])-[\w.-]*\Z").search(text, max(at - _NAME_LIMIT, 0), at + 1)
    if not item or not flag or (item[2].endswith(":") or is_code(item[2])):
        return []
    return [item.span(2)] if holds_secret(hint_of(flag[0] + item[1][1:]), item[2], literal=True) else []


def _hint_in_place(name: str, lead: str) -> Hint:
    """A bare `key` says little, but the words before it may say more."""
    hint = hint_of(name)
    if hint != Hint.KEY or name.lower() != "key":
        return hint
    if lead.endswith(" ") and lead.strip() and hint_of(f"{lead.split()[-1]}_key") == Hint.SECRET:
        return Hint.SECRET
    known = name == "KEY" or compiled(r"(?i)(?:\b(?:my|this|your) |login\(|username\W.*)\Z").search(lead)
    return Hint.TOKEN if known else hint


def _is_quoted_secret(match: Match[str], hint: Hint, assigned: bool, name: str) -> bool:
    value = match["field"] or match["value"]
    if not value:
        return False
    if match["field"] is None:
        # In `input("Password: ").strip()` the quote closes a string. A value that a log cut short has no closing one.
        if compiled(r"\)(?:$|[\s.,:;)])|[,;] |\.[a-z]+\(|\s").match(value):
            return False
        if not match["closed"] and not compiled(r"[\w+/=-]{12,}|\S{200,}").fullmatch(value):
            return False
    # What a message quotes after the word is the name of a secret, if it is words and an id.
    if not assigned and compiled(r"(?:[a-z]{3,}-){2,}[0-9a-f-]{36}").fullmatch(value):
        return False
    return holds_secret(hint, value, literal=assigned or name.startswith("--"))


def _is_cookie(name: str, value: str) -> bool:
    return name.lower() in ("cookie", "set-cookie") and "=" in value.rstrip("=")


def _trimmed(value: str, lead: str) -> str:
    """Without what follows it in a query, a connection string, a call or a sentence."""
    if lead.endswith(("?", "&")):
        value = compiled("[&#]|</").split(value, 1)[0]
    elif lead.endswith(";"):
        value = value.partition(";")[0]
    return value.rstrip(",;.:)]}>\\|")


def _is_setting(link: Match[str], name: str, lead: str, value: Match[str]) -> bool:
    """Whether an unquoted word is data, as in a configuration file, rather than a variable or prose."""
    text, sign = link.string, link["sign"]
    if link["tag"]:
        return text.startswith("</", value.end())
    if value[1].endswith((",", ")", ";", ":")) and not lead.endswith(";"):
        return False
    if sign in ("=", ":-") and (name.isupper() or name.startswith("-") or lead.endswith(("?", "&", ";", "{"))):
        return True
    line = compiled(_LINE_START).search(lead)
    alone = compiled(r"[ \t]*(?:[\n\0]|$)").match(text, value.end())
    if not alone or not compiled(r"[a-z0-9-]+|.*\d.*").fullmatch(value[1]):
        return False
    if link["paired"] is not None or (line and sign == ": "):
        return True
    if not (line and sign) or line[1]:
        return False
    return sign == "=" or bool(compiled(r"\[[\w .:-]+\]\n").search(text, max(link.start() - 300, 0), link.start()))


def _read_cookies(text: str, at: int) -> list[Span]:
    spans: list[Span] = []
    pair = compiled(r"[^=]{1,16}?(?<![\w.-])([\w.-]+)=([^\s\0;\"'\\]*)").match(text, at, at + 4200)
    while pair and len(spans) < 50 and pair.start() < at + 8000:
        name, value = pair.groups()
        named = hint_of(name) or compiled("(?i)sess|sid|auth|srf").search(name)
        opaque = len(value) >= (8 if named else 16) and (is_random(value) or bool(named and value.isalnum()))
        if opaque and name.lower() not in _COOKIE_ATTRIBUTES and not is_example(value):
            spans.append(pair.span(2))
        pair = compiled(r"; ?([\w.-]+)=([^\s\0;\"'\\]*)").match(text, pair.end(), pair.end() + 4200)
    return spans
