"""Secrets that answer a request for one: the output of a command or an expression, or the reply to a question.

In a trace, the arguments of a step's calls directly precede their results, and a question precedes its reply.
"""

from pathlib import PurePath

from python_vibe.secrets.candidates import IRREGULAR, candidates, is_described, is_digest, is_made_up, looks_secret
from python_vibe.secrets.names import Hint, holds_secret, strongest_hint
from python_vibe.secrets.paths import is_secret_file
from python_vibe.secrets.scanner import EDGE, LINE_END, Rule, Span, compiled
from python_vibe.secrets.values import is_code, is_identifier, is_random

# What parts two fields of a trace, and how the arguments of a call start.
_BETWEEN = f"{EDGE}\n{EDGE}"
_CALL = f"{{{EDGE}"
_LONGEST_REQUEST, _LONGEST_OUTPUT, _MOST_CALLS = 1000, 4000, 8
_SHORT_OUTPUT = 500

# Commands whose whole purpose is to print a secret, so that any part of their output may be one.
_REVEALING = (
    r"\b(?:(?:vault|bao) (?:kv get|read|write|token create|operator init)"
    r"|ansible-vault (?:view|decrypt)|sops (?:-d|--decrypt)"
    r"|get secrets?[ /]|get-secret-value|get-(?:login-password|access-token|authorization-token|session-token)"
    r"|with-decryption|secrets? (?:show|get|reveal|versions access)|secret-tool lookup|keys (?:list|create|renew)"
    r"|credential (?:show|reset|fill)|print-(?:access|identity)-token|auth token|create token|token create"
    r"|config:get|config get requirepass|key:generate"
    r"|op (?:read|item get)|(?:go|l)?pass (?:show|generate)|(?:bw|rbw|keyring) get|keepassxc-cli show"
    r"|find-(?:generic|internet)-password|(?:terraform|tofu) output -(?:raw|json)|show-secrets|credentials:show"
    r"|openssl rand|pwgen|wg gen(?:key|psk)|gpg (?:-d|--decrypt)|Get-Secret|Get-AzKeyVaultSecret"
    r"|cat /(?:var/)?run/secrets/|(?:SELECT|select) (?:\w{1,16}, ?){0,4}(?:password|passwd|secret|api_key)\b)"
)
_GENERATING = r"\b(?:token_(?:hex|urlsafe)|generate_key|randomBytes|urandom|genkey|rand)\b"
# These print an id or a digest, whatever else they speak of.
_IDENTIFYING = (
    r"(?i)(?:sha\d*|md5)sum|hash|digest|fingerprint|rev-parse|git (?:log|commit)|(?:docker|podman) (?:run|create|ps)"
    r"|\.pub\b|pub(?:lic)?.?key|[^a-z]u?ids?\b"
)
_PROMPT = r"(?:(?:\S{0,60} ?[$%>\u276f]|\S{1,60} ?#|In \[\d+\]:|\(Pdb\)|PS \S{1,80}>) )"
# What an agent's harness, a file viewer or an interpreter puts before a value.
_WRAPPING = r"(?:<returncode>0</returncode>\n<output>\n|Output:\n| {0,6}1[\t→]|Out\[\d{1,4}\]: |=> |```\n)?"
_ALONE = rf"""{_WRAPPING}(?:b?(["'`]))?(?P<value>[^\s\0]{{6,4000}}?)(?(1)\1|%?)[ \t]{{0,3}}(?=[\n\0]|</output>|\Z)"""
# A call that prints one file and does nothing else.
_READING = r"\A\{\0(?:\w*(?:[Pp]ath|file)\0|(?:command|cmd)\0: ?\0(?:sudo )?(?:cat|head|tail) [^;&|\n\0]*\0)"
_TELLING_FILE = (
    r"(?i)(?:^|[/._-])(?:pass(?:w(?:or)?d)?s?|pw|secrets?|creds|credentials|token|cookie|auth|userlist)(?:\.txt)?$"
)
_TOPIC = r"(?i:password|passwd|pass|secret|token|key|apikey)"


def output_rules() -> list[Rule]:
    symbol = r"[\w-]?[!@#$%^&*+=?~)-]{1,2}[A-Za-z\d]|[A-Za-z]{1,4}[=?(]"
    alone = rf"""["']?(?:{IRREGULAR}|[a-z]{{3,8}}-[a-z]{{3,8}}-|{symbol})"""
    return [
        Rule("command-output", _REVEALING, _read_output),
        Rule("command-output", rf"""\b{_TOPIC}["')\]}}]{{0,3}}\0[,}}]""", _read_short_output),
        Rule("command-output", r"\$ [a-z.]", _read_short_output),
        Rule("answer", rf"""\n(?:Out\[\d{{1,4}}\]: |=> )?b?["']{IRREGULAR}""", _read_printed),
        Rule("answer", rf"[}}.?:]\0\n\0{_WRAPPING}{alone}", _read_answer),
        Rule("answer", rf"""\b{_TOPIC}(?:\.txt)?["'\]}})]{{0,3}}{LINE_END}{_WRAPPING}{alone}""", _read_printed),
    ]


def _read_output(text: str, at: int) -> list[Span]:
    """Every credential in what the command at `at` printed."""
    if compiled(r"[^\n\0|;&]{0,200}\.metadata\b").match(text, at):
        return []
    start, stop = _result_of_call(text, at) or _lines_after_command(text, at)
    alone = compiled(rf"{_ALONE}\s*(?:</output>)?").fullmatch(text, start, stop)
    if alone and not compiled(r"[\w.@-]+\|").match(alone["value"]):
        return [alone.span("value")] if _is_answer(alone["value"], Hint.PASSWORD) else []
    spans = candidates(text, start, stop, digests=True)
    words = compiled(r"""(?<![^\s"|])[\w-]++[!@#$%*]*+(?="?(?:[\n\0]|$))""").finditer(text, start, stop)
    made_up = [word.span() for word in words if is_made_up(word[0]) and not is_described(text, word.start())]
    return [(first, last) for first, last in spans if not _is_listed_id(text, first, last)] + made_up


def _read_short_output(text: str, at: int) -> list[Span]:
    """The credentials that end the lines of a brief output, if its command names a secret."""
    start, stop = _result_of_call(text, at) or _lines_after_command(text, at)
    if not 0 < stop - start <= _SHORT_OUTPUT:
        return []
    ends = compiled(r"""["',;)\]}]{0,4}[ ]*(?:[\n\0\t]|$)""").match
    spans = [span for span in candidates(text, start, stop, digests=True) if ends(text, span[1])]
    if not spans:
        return []
    line = compiled(r"[^\n\0]{0,300}").match(text, at)
    request = text[max(_field_start(text, at), 0) if text[at] != "$" else at : line.end() if line else at]
    hint = _asked_for(request[-_LONGEST_REQUEST:])
    alone = compiled(r"[\n\0]")
    return [
        (first, last)
        for first, last in spans
        if _is_answer(text[first:last], hint) and (alone.match(text, first - 1) or not _is_listed_id(text, first, last))
    ]


def _is_listed_id(text: str, start: int, end: int) -> bool:
    """Among other output, a UUID names an object, and so does a digest that a description follows."""
    word = text[start:end]
    return is_digest(word) and ("-" in word or bool(compiled(r" +\w").match(text, end, end + 4)))


def _field_start(text: str, at: int) -> int:
    """Where the field around `at` starts, or -1 if that is out of reach."""
    found = text.rfind(_BETWEEN, max(at - _LONGEST_REQUEST, 0), at)
    return found + len(_BETWEEN) if found >= 0 else -1


def _result_of_call(text: str, at: int) -> Span | None:
    """The start of the result that belongs to the arguments around `at`."""
    start = _field_start(text, at)
    if start < 0 or not text.startswith(_CALL, start):
        return None
    earlier = 0
    while earlier < _MOST_CALLS and (start := _field_start(text, start - 1)) >= 0 and text.startswith(_CALL, start):
        earlier += 1
    for _ in range(2 * _MOST_CALLS):
        at = text.find(_BETWEEN, at, at + _LONGEST_OUTPUT) + len(_BETWEEN)
        if at < len(_BETWEEN):
            break
        if not text.startswith(_CALL, at) and (earlier := earlier - 1) < 0:
            end = text.find(EDGE, at, at + _LONGEST_OUTPUT)
            return at, end if end >= 0 else min(at + _LONGEST_OUTPUT, len(text))
    return 0, 0


def _lines_after_command(text: str, at: int) -> Span:
    """In a pasted terminal, the lines up to the next prompt. With no prompt, a value alone on the next line."""
    end = compiled(r"[^\n\0]{0,300}\n").match(text, at)
    if not end:
        return 0, 0
    if _prompt_before(text, at) < 0:
        alone = compiled(_ALONE).match(text, end.end())
        return alone.span() if alone else (0, 0)
    lines = compiled(rf"(?:(?!{_PROMPT}(?<!=> )|```)[^\n\0]{{0,400}}(?:\n|(?=\0)|\Z)){{0,24}}").match(text, end.end())
    return lines.span() if lines else (0, 0)


def _prompt_before(text: str, at: int) -> int:
    """Where the command starts, if the line of `at` has a prompt."""
    prompt = compiled(rf"(?:\A|[\n\0])(?:\([\w.-]+\) )?{_PROMPT}([^\n\0]*)\Z").search(text, max(at - 200, 0), at)
    return prompt.start(1) if prompt else -1


def _read_answer(text: str, at: int) -> list[Span]:
    """A field that starts with one word alone, after a call or a question that asks for a secret."""
    alone = compiled(_ALONE).match(text, at + 1 + len(_BETWEEN))
    if not alone or not _is_answer(alone["value"], Hint.PASSWORD):
        return []
    return [alone.span("value")] if _is_answer(alone["value"], _asked_for(_request_before(text, at + 1))) else []


def is_asked_for(text: str, at: int, word: str) -> bool:
    """Whether `word` stands early in the result of a short call that names a secret."""
    end = _field_start(text, at) - len(_BETWEEN)
    if end <= 0 or at - end > _SHORT_OUTPUT or text[end - 1] != "}":
        return False
    request = _request_before(text, end)
    return len(request) < _SHORT_OUTPUT and _is_answer(word, _asked_for(request))


def is_in_secret_file(text: str, at: int) -> bool:
    """Whether `at` is in a call that writes a file of credentials, or early in the result of one that reads it."""
    start = _field_start(text, at)
    if start > 0 and text.startswith(_CALL, start):
        path = compiled(r"\{\0\w*(?:[Pp]ath|file)\0: ?\0([^\0]{1,300})\0").match(text, start, at)
        return bool(path and _names_secret_file(path[1]))
    end = start - len(_BETWEEN)
    if end <= 0 or text[end - 1] != "}":
        return False
    request = _request_before(text, end)
    return len(request) < _SHORT_OUTPUT and bool(compiled(_READING).search(request)) and _names_secret_file(request)


def _names_secret_file(request: str) -> bool:
    """Certificates and Terraform's state have rules of their own, and hold much that is not secret."""
    paths = compiled(r"[\w./-]{3,}").findall(request)
    return any(
        not compiled(r"\.(?:pem|tfstate|ovpn)|known_hosts|authorized_keys").search(path)
        and (is_secret_file(PurePath(path)) or compiled(_TELLING_FILE).search(path))
        for path in paths
    )


def _request_before(text: str, end: int) -> str:
    """What the field after `end` answers: the first of the calls before it, or the last paragraph of a message."""
    start = _field_start(text, end)
    if text[end - 1] != "}":
        return text[max(start, end - 200, 0) : end].rpartition("\n\n")[2]
    for _ in range(_MOST_CALLS):
        earlier = _field_start(text, start - 1) if start > 0 else -1
        if earlier < 0 or not text.startswith(_CALL, earlier):
            break
        start, end = earlier, start - len(_BETWEEN)
    return text[start:end] if start >= 0 else ""


def _read_printed(text: str, at: int) -> list[Span]:
    """One word alone, below a typed command or expression that names a secret."""
    alone = compiled(rf"[^\n]{{0,24}}\n{_ALONE}").match(text, at)
    if not alone:
        return []
    start = _prompt_before(text, at)
    if start < 0:
        command = compiled(r"(?:echo \"?\$\{?|printenv |\bcat )\S*\Z").search(text, max(at - 80, 0), at)
        start = command.start() if command else alone.start("value")
    asked = _asked_for(text[start : alone.start("value")])
    return [alone.span("value")] if _is_answer(alone["value"], asked) else []


def _asked_for(request: str) -> Hint:
    if compiled(_IDENTIFYING).search(request):
        return Hint.NONE
    # A name that is given a value is not asked for.
    hint = strongest_hint(compiled(r"\w+=(?![\s\"'\0/]|pass|secret|token)").sub("", request))
    if hint < Hint.SECRET and compiled(_READING).search(request) and _names_secret_file(request):
        return Hint.SECRET
    if hint < Hint.TOKEN and compiled(_GENERATING).search(request):
        return Hint.TOKEN
    return hint


def _is_answer(value: str, hint: Hint) -> bool:
    if not hint or compiled(r"(?:[A-Za-z_][a-z_]{2,}|[A-Z_]{3,})=[^=]|.*:$").match(value):
        return False
    if hint < Hint.SECRET:
        return len(value) >= 12 and is_random(value) and looks_secret(value, digests=hint == Hint.TOKEN)
    plain = compiled(r"[A-Za-z]{4,}\d{1,4}|[A-Za-z]{3,}(?:-[a-z]{3,}){3,}|[^\s/.:]*[!@#$%^&*][^\s/.:]*").fullmatch(
        value
    )
    no_name = value.isidentifier() and not is_identifier(value)
    if (plain or no_name) and not is_code(value) and holds_secret(hint, value, literal=False):
        return True
    return looks_secret(value, digests=True)
