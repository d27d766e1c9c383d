"""Secrets that stand apart from their label: in a later field, or before or after it in a sentence."""

from python_vibe.secrets.candidates import IRREGULAR, candidates, is_digest
from python_vibe.secrets.languages import FOREIGN_KEY, FOREIGN_PASSWORD, foreign_cues
from python_vibe.secrets.names import Hint, holds_secret
from python_vibe.secrets.outputs import is_asked_for
from python_vibe.secrets.scanner import LINE_END, Rule, Span, compiled
from python_vibe.secrets.tables import read_column
from python_vibe.secrets.values import is_code, wordiness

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
    r"(?:[Pp]ass(?:word|phrase|code)|[Cc]redentials|creds|pwd?|PASSWORD)"
    r"""(?: [a-z("'`>-]|: [^"]|, [a-z]{2,8} |["'] [a-z]|[.?!][\s\0])"""
    r"|(?:[Tt]he|[Mm]y|[Nn]ew|[Yy]our|as) (?:password|pass |secret[ .,])"
    r"|Password\n|pass is |(?:Secret|[Tt]oken|Key) (?:\(|\d:)"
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
# How a word starts that mixes capitals with digits or symbols. Few do, so it is quicker to go from these to their
# label than to look at every mention of a key.
_MIXED = (
    r"""[ \t\n\0"'`=:,|][a-z\d!@#$%^&*]{0,5}[A-Z]"""
    r"(?:[A-Za-z]{0,7}[\d!@#$%^&*][\w!@#$%^&*]{4}|[a-z]{2,7}\d\d[!@#$]|[a-z]{2,7}[_-]\d\d)"
)

# How far after and before a label its value may stand.
_AFTER, _BEFORE = 120, 80
# With their full-width forms.
_COLON, _SIGNS = "[:\uff1a]", "[:=\uff1a\uff1d]"
_REACH = rf"""(?x)[^\n\0]{{0,{_AFTER}}}+(?:
    (?:(?<={_COLON})|(?<={_COLON}[ ]))\s{{1,12}}(?:-[ ]|```\w*\n)?["'`]?.
  | \n\s{{0,12}}(?:```\n)?(?=[^\s\d]{{0,40}}\d)(?=[^\s\0(.]{{8,200}}(?:[\n\0]|$)).
)?"""
_VALUE_OF_NAME = rf"""\w{{0,12}}["'\0*\]]{{0,2}} ?{_SIGNS} ?["'\0*]{{0,2}} ?([!#-&(-_a-~]{{4,200}})"""
# What stands last before a value that is announced outright.
_ANNOUNCED = (
    r"(?:[:=>,/\n-]|[^\0-\x7f]|\b(?:is|it's|was|to|be|now|ist|lautet|est|es|adalah)|pass(?:word)?)"
    r"""[ \t\n"'`*(\0]*\Z"""
)
# What precedes a value that the rule for assignments has judged already.
_ASSIGNED = r"""(?i:password|secret|token|_key)["'\0]? ?[:=] ?["'\0]?\Z"""
_ANY_PASSWORD = (
    r"(?i:pass(?:w|phrase|code)|secret|credential)"
    r"|(?<![A-Za-z])(?i:pass(?=[^a-z\n]{1,4}$)|pwd?|psk|creds|login)(?![a-z])"
)
_ANY_KEY = r"(?i:token|bearer|apikey)|(?<![a-z])(?i:key)s?(?![a-z])|Key(?![a-z])"
_CURSOR = r"(?i)(?:page|next|continuation|cursor|sync|public|pub|cache|host|idempotency)[_ -]?(?:key|token)"
# Near a label these make the line speak of something that is not the secret itself.
_ABOUT = r"(?i)hash|digest|\bid\b|_id\b|public|fingerprint|checksum|(?<!n.t )(?<!not )commit"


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
        Rule("nearby", _MIXED, _read_mixed),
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
        if compiled(_ABOUT).search(between):
            break
        if not _is_doubtful(text[start:end]) or (between.count(" ") < 12 and compiled(_ANNOUNCED).search(between)):
            spans.append((start, end))
    return _fitting(text, at, spans)


def _read_before(text: str, at: int) -> list[Span]:
    """The last credential before the label on its line."""
    earliest = max(at - _BEFORE, 0)
    start = max(text.rfind("\n", earliest, at), text.rfind("\0", earliest, at), earliest)
    for first, last in list(candidates(text, start, at, digests=True))[-1:]:
        near = compiled(r"\W*(?:as|is|[^\0-\x7f]|comme|como|als|[(#<])").match(text, last, at + 2)
        if not compiled(_ABOUT).search(text, start, at + 30) and (near or not _is_doubtful(text[first:last])):
            return _fitting(text, at, [(first, last)])
    return []


def _read_mixed(text: str, at: int) -> list[Span]:
    """A credential with a label anywhere in the last few lines, later on its own, or in the call that printed it."""
    if compiled(_ASSIGNED).search(text, max(at - 12, 0), at + 1) and compiled(r".\w++[\s\0\"']").match(
        text, at, at + 200
    ):
        return []
    spans = list(candidates(text, at + 1, at + 2))[:1]
    if not spans:
        return []
    start, end = spans[0]
    word = text[start:end]
    # A line of a certificate or an image is none, and private keys have their own rules.
    if _is_doubtful(word) or compiled(r"[\w+/]{60}").search(text, max(start - 80, 0), start + 60):
        return []
    before = text[max(start - 2 * _BEFORE, 0) : start].rpartition("\0\n\0")[2]
    after = compiled(r"[^\n\0]{0,40}").findall(text, end, end + 40)[0]
    labels = f"{_ANY_PASSWORD}|{FOREIGN_PASSWORD}" + f"|{_ANY_KEY}" * (len(word) >= 16 and wordiness(word) < 0.5)
    if label := compiled(rf"(?s).*(?:{labels})").match(before):
        told = not compiled(_ABOUT).search(before, max(label.end() - 24, 0)) and not compiled(_CURSOR).search(before)
        return spans if told else []
    if compiled(labels).search(after) and not compiled(_ABOUT).search(before[-40:] + after):
        return spans
    return spans if is_asked_for(text, start, word) else []


def _is_doubtful(word: str) -> bool:
    """Hashes, handles and the names of products look like this too."""
    return is_digest(word) or bool(compiled(r"@\w+|[A-Za-z]+[-_]?\d{1,3}|[a-z]+\d!|[A-Za-z]+-20\d\d").fullmatch(word))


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
    return _read_after(text, at) or _read_before(text, at)


def _fitting(text: str, at: int, spans: list[Span]) -> list[Span]:
    """Words for a key or a token have other meanings too. What they name is never short, nor a cursor."""
    if not spans or not compiled(rf"(?i:(?:[a-z]+ ){{0,2}}(?:token|bearer|key|api.?key))|{FOREIGN_KEY}").match(
        text, at
    ):
        return spans
    if compiled(_CURSOR).search(text, max(at - 13, 0), at + 5):
        return []
    return [(start, end) for start, end in spans if end - start >= 16]
