"""Secrets that stand apart from their label: in a later field, or before or after it in a sentence."""

from python_vibe.secrets.candidates import IRREGULAR, candidates, is_described
from python_vibe.secrets.languages import FOREIGN_KEY, FOREIGN_PASSWORD, foreign_cues
from python_vibe.secrets.names import ABOUT, CURSOR, Hint, holds_secret
from python_vibe.secrets.scanner import LINE_END, Rule, Span, compiled
from python_vibe.secrets.surroundings import is_announced, is_doubtful
from python_vibe.secrets.tables import read_column
from python_vibe.secrets.values import is_code, is_example

_LABEL = r"(?i:p?assword|passphrase|secret|api[_ ]?key)"
# As in a form's field, a Terraform variable, a property list, or a call that types or writes one value.
_LATER_FIELD = r"""(?x)[\w .\]'-]{1,40}(?:
    </key>\s*<string>([^\s<]+)<
  | ["\0](?:,|:?[ ]?\{|[ ](?=[a-z]+=))[^{}<>]{0,100}?
    \b(?:value|text|default|content)["\0]?[ ]*[:=][ ]?["\0]([^\s"\0]+)\n?["\0]
  | :?[ ]?["'\]]{0,2}\)[\s;]{0,12}[\w.]{0,20}
    \.(?:send_?[kK]eys|sendline|fill|type|value)(?:\(|[ ]=[ ])["']([^\s"']+)["']
)"""

# Cues: a label as a sentence has it, words that a credential follows, and a label that ends a phrase.
_IN_PROSE = (
    r"(?:[Pp]ass(?:word|phrase|code)|creds|pwd?|PASSWORD)"
    r"""(?: [a-z("'`>-]|: [^"]|, [a-z]{2,8} |["'] [a-z]|[.?!][\s\0])"""
    r"|(?:[Tt]he|[Mm]y|[Nn]ew|[Yy]our|as) (?:password|pass |secret[ .,])"
    r"|[Cc]redentials(?: are|: [^\"])|Password\n|pass is |(?:Secret|[Tt]oken|Key) (?:\(|\d:)"
)
_SIGNING_IN = (
    r"(?:[Ll]og(?:ged)? ?in|[Ss]ign(?:ed)? in|[Aa]uthenticate)(?: with| as| using| is|:) "
    r"|(?:admin|root) ?/ ?[^\s\0/]{0,8}[A-Z\d!]"
    r"|(?:[cC]onnect|getConnection|(?:Network|PS)?[cC]redentials?|authenticate|sign_?[iI]n|login|bind_s)"
    r"""\((?:\w{1,16}, ){0,2}["']"""
)
_NAMED = r"(?:token|(?i:api key)|key)(?:[.,)\n\0]| (?:for|and|to|of|in|on|when) |$)"
# A character of another language, unlike dashes, arrows, curly apostrophes and the lines of a table.
_FOREIGN = "[^\\0-\\x7f—→\u2019─-╿]"

# How far after and before a label its value may stand.
_AFTER, _BEFORE = 120, 80
# With their full-width forms.
_COLON, _SIGNS = "[:\uff1a]", "[:=\uff1a\uff1d]"
_REACH = rf"""(?x)[^\n\0]{{0,{_AFTER}}}+(?:
    (?:(?<={_COLON})|(?<={_COLON}[ ]))\s{{1,12}}(?:-[ ]|```\w*\n)?["'`]?.
  | \n\s{{0,12}}(?:```\n)?(?=[^\s\d]{{0,40}}\d)(?=[^\s\0(.]{{8,200}}(?:[\n\0]|$)).
)?"""
_VALUE_OF_NAME = rf"""\w{{0,12}}["'\0*\]]{{0,2}} ?{_SIGNS} ?["'\0*]{{0,2}} ?([!#-&(-_a-~]{{4,200}})"""
# A number that ends its phrase, and words that make it a measure rather than a password.
_NUMBER = r"(?<![\w.,/#-])(\d{6,12})(?![\w%/-]|[.,:]\d)"
_MEASURE = (
    r"time|ttl|age\b|expir|iterat|round|length|limit|count|size|port|line|issue|ticket|version|error|valid|max|min"
)


def label_rules() -> list[Rule]:
    label = "(?i:pass(?:word|wd|phrase)|secret|token|(?:api)?key)"
    subject = (
        r"(?:(?i:token|bearer|secret|api[_ -]?key)|(?:[Mm]y|[Tt]his|[Oo]ur|[Yy]our|[Nn]ew|[Tt]he) key"
        r"|(?:recovery|backup) code)"
    )
    below = rf"s?(?: is)?:{LINE_END}\s{{0,4}}(?:- |```\n)?(?:{IRREGULAR}|[A-Za-z\d-]{{16}})"
    later_field = (
        rf"""\b{_LABEL}(?:</key>|(?:\.txt|[ \]'][\w ]{{0,12}})?["\0](?:,\s?["\0]|:? ?\{{| [a-z]{{2,12}}=)"""
        r"""|:? ?["'\]]{1,2}\)(?:\.(?:send|fill|type|value)|\n {0,8}\w{1,12}\.send))"""
    )
    return [
        Rule("labelled-field", later_field, _read_field),
        Rule("nearby", rf"\b(?:{_IN_PROSE})", _read_around),
        Rule("nearby", rf"\b(?:{_SIGNING_IN})", _read_after),
        Rule("nearby", rf"\b{subject}(?: [A-Za-z]{{1,12}}){{0,6}}[:,]? [\"'`]?{IRREGULAR}", _read_after),
        Rule("nearby", rf"\b{label}(?:{below}| ?{_FOREIGN})", _read_around),
        Rule("nearby", rf"\b(?:as (?:the |my |your )?|(?:is|for) (?:the|my|our|your) ){_NAMED}", _read_around),
        Rule("nearby", r"\b(?:as|is) the \w{1,10} password", _read_before),
        Rule("nearby", r" (?:\(|# |<- )(?i:password|api key|token|secret)[)\n\0]", _read_around),
        Rule(
            "pin",
            r"\b(?:PIN(?:_CODE|[^_A-Z\d])|pin(?:[ _]?(?i:code|number))?[\"'\0]?(?: ?[:=]| is))[^\n\d]{0,40}\d{6}",
            _read_number,
        ),
        Rule("pin", r"Pin(?:Code)?[^\na-z][^\n\d]{0,12}\d{6}", _read_number),
        *(Rule("nearby", cue, _read_foreign) for cue in foreign_cues()),
    ]


def _read_field(text: str, at: int) -> list[Span]:
    field = compiled(_LATER_FIELD).match(text, at, at + 500)
    group = field and field.lastindex
    return [field.span(group)] if field and group and holds_secret(Hint.PASSWORD, field[group], literal=False) else []


def _read_after(text: str, at: int) -> list[Span]:
    """The credentials on the rest of the line, and a word alone on the next one."""
    reach = compiled(_REACH).match(text, at)
    spans = []
    for start, end in candidates(text, at, reach.end(), digests=True) if reach else ():
        between = text[at:start]
        if compiled(ABOUT).search(between):
            break
        if not is_doubtful(text[start:end]) or is_announced(between):
            spans.append((start, end))
    return _fitting(text, at, spans)


def _read_before(text: str, at: int) -> list[Span]:
    """The last credential before the label on its line."""
    earliest = max(at - _BEFORE, 0)
    start = max(text.rfind("\n", earliest, at), text.rfind("\0", earliest, at), earliest)
    for first, last in list(candidates(text, start, at, digests=True))[-1:]:
        near = compiled(r"\W*(?:as|is|[^\0-\x7f]|comme|como|als|[(#<])").match(text, last, at + 2)
        if not compiled(ABOUT).search(text, start, at + 30) and (near or not is_doubtful(text[first:last])):
            return _fitting(text, at, [(first, last)])
    return []


def _read_number(text: str, at: int) -> list[Span]:
    """The first number after the label of a password or a PIN, if the phrase announces it."""
    reach = compiled(r"[^\n\0\d.]{1,60}+\0?(?::? ?\0)?").match(text, at)
    number = reach and compiled(_NUMBER).match(text, reach.end())
    if not reach or not number or compiled(f"{ABOUT}|{_MEASURE}").search(reach[0]):
        return []
    digits = number[1]
    if digits in "01234567890 9876543210" or is_example(digits) or digits.endswith("0000"):
        return []
    announced = is_announced(reach[0]) or compiled(rf"{FOREIGN_PASSWORD}[^ ]* ").fullmatch(reach[0])
    return [number.span(1)] if announced and not is_described(text, number.start()) else []


def _read_foreign(text: str, at: int) -> list[Span]:
    """What a label in another language announces, as a name, in a sentence or over a column."""
    label = compiled(FOREIGN_PASSWORD).match(text, at)
    value = label and compiled(_VALUE_OF_NAME).match(text, label.end())
    if value and not is_code(value[1]):
        word = value[1].rstrip(",;.)]}")
        # Words of other languages look irregular by the measure of English.
        if (
            compiled(r"\d|[a-z][A-Z]").search(word)
            and "%" not in word[:1]
            and holds_secret(Hint.PASSWORD, word, literal=False)
        ):
            return [(value.start(1), value.start(1) + len(word))]
    return _read_around(text, at) or read_column(text, at)


def _read_around(text: str, at: int) -> list[Span]:
    """Sentences and languages have many orders, so only a value's look and its distance from the label count."""
    return _read_after(text, at) or _read_before(text, at) or _fitting(text, at, _read_number(text, at))


def _fitting(text: str, at: int, spans: list[Span]) -> list[Span]:
    """Words for a key or a token have other meanings too. What they name is never short, nor a cursor."""
    if not spans or not compiled(rf"(?i:(?:[a-z]+ ){{0,2}}(?:token|bearer|key|api.?key))|{FOREIGN_KEY}").match(
        text, at
    ):
        return spans
    if compiled(CURSOR).search(text, max(at - 13, 0), at + 5):
        return []
    return [(start, end) for start, end in spans if end - start >= 16]
