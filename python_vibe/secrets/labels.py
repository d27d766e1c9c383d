"""Secrets that stand apart from their label: in a later field, or before or after it in a sentence."""

from python_vibe.secrets.candidates import IRREGULAR, candidates, is_digest
from python_vibe.secrets.languages import ENGLISH_KEY, ENGLISH_PASSWORD, FOREIGN_KEY, FOREIGN_PASSWORD, foreign_cues
from python_vibe.secrets.names import Hint, holds_secret
from python_vibe.secrets.scanner import LINE_END, Rule, Span, compiled
from python_vibe.secrets.tables import read_column
from python_vibe.secrets.values import is_code

_LABEL = r"(?i:password|passphrase|secret|api[_ ]?key)"
# As in a form's field, a Terraform variable, a property list, or a call that types or writes one value.
_LATER_FIELD = r"""(?x)[\w .\]'-]{1,40}(?:
    </key>\s*<string>([^\s<]+)<
  | ["\0](?:,|:?[ ]?\{|[ ](?=[a-z]+=))[^{}<>]{0,100}?\b(?:value|text|default|content)["\0]?[ ]*[:=][ ]?["\0]([^\s"\0]+)\n?["\0]
  | :?[ ]?["'\]]{0,2}\)[\s;]{0,12}[\w.]{0,20}\.(?:send_?[kK]eys|sendline|fill|type|value)(?:\(|[ ]=[ ])["']([^\s"']+)["']
)"""

# How far after and before a label its value may stand.
_AFTER, _BEFORE = 120, 60
_IN_PROSE = r"(?:[Pp]ass(?:word|phrase|code)|[Cc]red(?:ential)?s|pwd?|(?:[Tt]he|[Mm]y|[Cc]lient) secret)(?::? [^\s=+]|[\"',] [a-z]{2,8} )"
_NAMED = r"(?i:password|passphrase|secret|token|api key|key)(?:[.,)\n\0]| (?:for|and|to|of|in|on|when) |$)"
_SIGNING_IN = (
    r"(?:[Ll]og(?:ged)? ?in|[Ss]ign(?:ed)? in|[Aa]uthenticate)(?: with| as| using| is|:) |(?:admin|root) ?/ ?[^\s\0/]{0,8}[A-Z\d!]"
    r"""|(?:[cC]onnect|getConnection|(?:Network|PS)?[cC]redentials?|authenticate|sign_?[iI]n|login|bind_s)\((?:\w{1,16}, ){0,2}["']"""
)
# A character of another language, unlike dashes, arrows, curly apostrophes and the lines of a table.
_FOREIGN = r"[^\0-\x7f—→’─-╿]"
# After a label these make the line speak of something that is not the secret itself.
_ABOUT = r"(?i)hash|digest|\bid\b|_id\b|public|fingerprint|commit|checksum"
# What may stand between a label and a value that is announced outright.
_ANNOUNCED = r"""(?:[:=：＝>→—-]|\b(?:is|was|to|be|ist|lautet|est|es|adalah)|[^\0-\x7f])[ \t\n"'`*«„“「(\0]*\Z"""
_SIGN = r"""\w{0,12}["'\0*\]]{0,2} ?[:=：＝] ?["'\0*]{0,2} ?([!#-&(-_a-~]{4,200})"""


def label_rules() -> list[Rule]:
    label = f"(?:{ENGLISH_PASSWORD}|(?i:token|bearer|(?:api)?key))"
    subject = r"(?:(?i:token|bearer|api[_ -]?key)|(?:[Mm]y|[Tt]his|[Oo]ur|[Yy]our|[Nn]ew|[Tt]he) key|(?:recovery|backup) code)"
    later_field = (
        rf"""\b{_LABEL}(?:</key>|(?:\.txt|[ \]'][\w ]{{0,12}})?["\0](?:,\s?["\0]|:? ?\{{| [a-z]{{2,12}}=)"""
        r"""|:? ?["'\]]{1,2}\)(?:\.(?:send|fill|type|value)|\n {0,8}\w{1,12}\.send))"""
    )
    return [
        Rule("labelled-field", later_field, _read_field),
        Rule("nearby", rf"\b(?:{_IN_PROSE}|{_SIGNING_IN})", _read_after),
        Rule("nearby", rf"\b{subject}(?: [A-Za-z]{{1,12}}){{0,6}}[:,]? [\"'`]?{IRREGULAR}", _read_after),
        Rule(
            "nearby", rf"\b{label}(?:s?(?: is)?:{LINE_END}\s{{0,4}}(?:- |```\n)?{IRREGULAR}| ?{_FOREIGN})", _read_around
        ),
        Rule("nearby", rf"\b(?:as |(?:as|is|for) (?:the|my|our|your) (?:\w{{1,10}} ){{0,2}}){_NAMED}", _read_before),
        Rule("nearby", rf" (?:\(|# |<- ){_NAMED}", _read_before),
        *(Rule("nearby", cue, _read_foreign) for cue in foreign_cues()),
    ]


def _read_field(text: str, at: int) -> list[Span]:
    field = compiled(_LATER_FIELD).match(text, at, at + 500)
    group = field and field.lastindex
    return [field.span(group)] if field and group and holds_secret(Hint.PASSWORD, field[group], literal=False) else []


def _read_after(text: str, at: int) -> list[Span]:
    """The credentials on the rest of the line, and on the next one if this ends in a colon."""
    if compiled(r"(?:page|next|continuation|cursor|sync)[_ ]?\Z").search(text[max(at - 13, 0) : at].lower()):
        return []
    reach = compiled(rf"[^\n\0]{{0,{_AFTER}}}(?:(?:(?<=[:：])|(?<=[:：] ))\s{{1,12}}(?:- |```\w*\n)?[\"'`]?.)?").match(
        text, at
    )
    if not reach:
        return []
    spans = []
    for start, end in candidates(text, at, reach.end(), digests=True):
        between = text[at:start]
        if compiled(_ABOUT).search(between):
            break
        if not is_digest(text[start:end]) or (between.count(" ") < 10 and compiled(_ANNOUNCED).search(between)):
            spans.append((start, end))
    return _long_enough(text, at, spans)


def _read_before(text: str, at: int) -> list[Span]:
    """The credential that ends just before `at`."""
    word = compiled(r"""[!-~]{8,}(?=[^!-~\n\0]{0,12}\Z)""").search(text, max(at - 2 * _BEFORE, 0), at)
    if not word or compiled(_ABOUT).search(text, at, at + 40):
        return []
    return list(candidates(text, *word.span(), digests=True))


def _read_foreign(text: str, at: int) -> list[Span]:
    """What a label in another language announces, as a name, in a sentence or over a column."""
    label = compiled(FOREIGN_PASSWORD).match(text, at)
    value = label and compiled(_SIGN).match(text, label.end())
    if value and not is_code(value[1]):
        word = value[1].rstrip(",;.)]}")
        if holds_secret(Hint.PASSWORD, word, literal=False):
            return [(value.start(1), value.start(1) + len(word))]
    return _read_around(text, at) or read_column(text, at)


def _read_around(text: str, at: int) -> list[Span]:
    """Other languages have their own words and order, so only the value's distance from the label counts."""
    if spans := _read_after(text, at):
        return spans
    line = compiled(r"[^\n\0]*\Z").search(text, max(at - _BEFORE, 0), at)
    return _long_enough(text, at, list(candidates(text, line.start(), at))[-1:]) if line else []


def _long_enough(text: str, at: int, spans: list[Span]) -> list[Span]:
    """Words for a key or a token have other meanings too, and what they name is never short."""
    if spans and compiled(f"{ENGLISH_KEY}|(?i:[a-z]* ?key)|{FOREIGN_KEY}").match(text, at):
        return [(start, end) for start, end in spans if end - start >= 16]
    return spans
