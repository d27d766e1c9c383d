"""Secrets that stand apart from their name: in a later field, further along the line, or as an answer."""

from python_vibe.secrets.names import Hint, hint_of, holds_secret
from python_vibe.secrets.scanner import EDGE, LINE_END, Rule, Span, compiled
from python_vibe.secrets.values import is_code, wordiness

_LABEL = r"(?i:password|passphrase|secret|api[_ ]?key)"
# As in a form's field, a Terraform variable, a property list, or a call that writes one value to a file.
_LATER_FIELD = r"""(?x)[\w .\]'-]{1,40}(?:
    </key>\s*<string>([^\s<]+)<
  | ["\0](?:,|:?[ ]?\{)[^{}]{0,100}?\b(?:value|text|default|content)["\0]?[ ]*[:=][ ]?["\0]([^\s"\0]+)\n?["\0]
)"""

_TOPIC = r"(?i:password|_pass|secret|token|[_ ]key)"
_ASKING = r"(?:[?:]| is:)"
# One word alone: the output of a command such as `echo $TOKEN`, or the reply to a question.
_ANSWER = rf"""(?x)[\w ][A-Za-z]+(?:
    (?:\.txt|{_ASKING.replace(" ", "[ ]")}|\}}?"?)\0(?:[,}}][^\n]{{0,200}}\0)?\n\0(?:[ ]*1[\t→])?
  | {_ASKING.replace(" ", "[ ]")}{LINE_END}\n?(?:[ \t]*-[ ])?
  | (?<=[A-Z])\}}?"?{LINE_END}(?P<printed>)
)(?P<value>[^\s\0]{{6,}}+)(?=[ \t]{{0,3}}(?:[\n\0]|$))"""

# On the rest of a line that speaks of credentials or signs in, a mix that is no word, hash, host or path.
_REACH = 160
_MENTION = r"(?:(?i:\bpassword|\bbearer|\bapi key)[ '\",]|(?i:connect|connection|credentials?|authenticate|sign_?in)\()"
_MIXED = r"""(?<=[ "'`])(?=\S*[a-z])(?=\S*[A-Z])(?=[^\s"'`]*[\d!#$%^&*])[^\s"'`/\\()]{8,100}(?=["'`]|\.?(?:\s|$))"""


def label_rules() -> list[Rule]:
    return [
        Rule(
            "labelled-field", rf"""{_LABEL}(?:</key>|(?:\.txt|[ \]'][\w ]{{0,12}})?["\0](?:,|:? ?\{{))""", _read_field
        ),
        Rule(
            "answer",
            rf"""{_TOPIC}(?:(?:\.txt|{_ASKING}|\}}?"?)\0|(?:s?:|\?| is:){LINE_END}(?:[^ ]| {{1,8}}- ))""",
            _read_answer,
        ),
        Rule("answer", rf"""(?:PASSWORD|_PASS|SECRET|TOKEN|_KEY)\}}?"?{LINE_END}[^ ]""", _read_answer),
        Rule("nearby", _MENTION, _read_nearby),
    ]


def _read_nearby(text: str, at: int) -> list[Span]:
    # The longer part lets a word that starts in reach be seen whole. Half a token must never count as found.
    line = text[at : at + _REACH + 120].partition("\n")[0].partition(EDGE)[0]
    if compiled(r"(?i)hash|digest|\bid\b|_id\b|public").search(line, 0, _REACH):
        return []
    words = (word for word in compiled(_MIXED).finditer(line) if not compiled(r"[\w.-]+[=:@][\w.]").match(word[0]))
    return [(at + word.start(), at + word.end()) for word in words if word.start() < _REACH and _is_irregular(word[0])]


def _is_irregular(word: str) -> bool:
    return wordiness(word) < 0.55 and not is_code(word) and holds_secret(Hint.PASSWORD, word, literal=False)


def _read_field(text: str, at: int) -> list[Span]:
    field = compiled(_LATER_FIELD).match(text, at, at + 500)
    group = field and field.lastindex
    return [field.span(group)] if field and group and holds_secret(Hint.PASSWORD, field[group], literal=False) else []


def _read_answer(text: str, at: int) -> list[Span]:
    answer = compiled(_ANSWER).match(text, at, at + 2500)
    if not answer or is_code(answer["value"]) or compiled(r"[A-Za-z_]\w*=[^=]|.*:$").match(answer["value"]):
        return []
    lead = text[max(at - 40, 0) : at]
    if answer["printed"] is not None and not compiled(r"(?:echo \"?\$\{?|printenv )\w*\Z").search(lead):
        return []
    name = compiled(r"[\w-]*\Z").findall(lead)[0] + compiled(r".[A-Za-z]+").findall(answer[0])[0]
    return [answer.span("value")] if holds_secret(hint_of(name), answer["value"], literal=False) else []
