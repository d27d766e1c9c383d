"""Secrets found from the value: a word that looks like a credential, and anything around it that says it is one.

Names and syntaxes are countless, but few words look like credentials. So the cues here are the looks, and the less a
look proves, the closer its label must stand.
"""

from typing import NamedTuple

from python_vibe.secrets.candidates import candidates, is_described, is_digest, is_made_up
from python_vibe.secrets.languages import FOREIGN_KEY, FOREIGN_PASSWORD
from python_vibe.secrets.names import ABOUT, CURSOR, TOPIC, Hint, describes, hint_of, holds_secret, strongest_hint
from python_vibe.secrets.outputs import is_asked_for, is_in_secret_file
from python_vibe.secrets.scanner import Rule, Span, compiled
from python_vibe.secrets.values import MARGIN, is_example, wordiness

# Cues: the start of a word that mixes capitals with digits or symbols, the end of one like `tigermango42`,
# hexadecimal or a UUID, and a passphrase.
_MIXED = (
    r"""[ \t\n\0"'`=:,|>→][a-z\d!@#$%^&*+]{0,6}[A-Z]"""
    r"(?:[A-Za-z]{0,7}[\d!@#$%^&*][\w!@#$%^&*]{4}|[A-Za-z]{8,16}\d[A-Za-z]{2}"
    r"|[a-z]{0,2}[A-Z]{2,3}[a-z]{1,2}[A-Z]{1,3}[a-z]{1,2}[A-Z])"
)
_WORD_END = r"""(?:[\s\0"'`,;:<|*?]|[^\0-\x7f]|[.)\]][\s\0]|\\[nr"]|@[a-z]|$)"""
_MADE_UP = (
    r"(?:[a-z]{3}(?:[a-z]{2}\d\d\d?\d?|\d{1,4}[!#$@]|[!@#$%*&]\d{2,4}!?|[A-Z][a-z]{2,3}\d\d)"
    rf"|[A-Z][a-z]{{3,8}}[_-]\d{{2,4}}!?){_WORD_END}"
    r"|[a-z]{3}(?:-\d\d-[A-Z][a-z]|[a-z]\d\d[A-Za-z][a-z]{3})"
)
_HEXADECIMAL = r"""[ "'>=][0-9a-f]{32}|(?:>|[^:][ (]["'])[0-9a-f]{8}-[0-9a-f]{4}-4"""
_PHRASE = r"""[ "'>](?:[a-z]{3,9}-){3}[a-z]{3,9}[\s\0"'<,]"""

_BEFORE, _AFTER, _LONGEST = 160, 48, 1024
# What precedes a value that the rule for assignments has judged already.
_ASSIGNED = r"""(?i:password|secret|token|_key)["'\0]? ?[:=] ?["'\0]?\Z"""
# Words that mean a password wherever they stand, and words that may.
_PASSWORD = (
    r"(?i:pass(?:w(?:or)?d|phrase|code)s?(?![a-z_])|(?<![a-z])(?:pw|psk|creds)(?![a-z])|identified by)"
    r"|\b(?:the|my|our) (?:secret|pass) (?:for|of|on)\b"
    rf"|[a-z]Pwd?\b|{FOREIGN_PASSWORD}"
)
_MAYBE_PASSWORD = (
    r"(?i:pass(?:w|phrase|code)[a-z]*|secrets?|credentials?|identif(?:y|ied)\b|community|(?:auth|pwd?|pass)(?![a-z]))"
    r"|(?<![A-Za-z])(?i:psk|creds|pin)(?![a-z])|Pin\b"
)
_ANY_KEY = rf"(?i:token|bearer|apikey|hmac|encrypt\b|cookie)|(?i:(?<![a-z])key)s?(?![a-z>])|Key(?![a-z])|{FOREIGN_KEY}"
# What may stand between a label and its value without being a word of its own.
_FILLER = (
    r"""(?i)</?\w+>|--?[a-z-]+|[^a-z\s]|\b(?:[a-z]|is|it|to|as|be|by|set|now|with|value|default|string|str|text|content"""
    r"|send|type|fill|bytes?|const|char)\b"
)
# What stands last before a value that is announced outright.
_ANNOUNCED = (
    r"(?:[:=>,/\n-]|[^\0-\x7f]|\b(?:is|it's|was|to|be|now|ist|lautet|est|es|adalah|jest|je|er)|pass(?:word)?)"
    r"""[ \t\n"'`*(\0]*\Z"""
)
_LABEL_AFTER = (
    rf"\W*(?:(?:is|as) (?:[a-z]+ ){{0,3}}|equals\(|(?<=[|] )|(?<=== ))(?:{_PASSWORD})"
    rf"|[^,.:\d]{{0,24}}{FOREIGN_PASSWORD}(?!.*\d)"
)
_HOLDER = r"(?i)\b(?:value|default(?:value)?|string|send|sendline)\W{1,6}\Z"
# What makes the next word a name of something else.
_OWNER = (
    r"(?i)(?:\b(?:for|of|as|on|in|at|from|import|class|def|login|-u|ssid)|"
    r"(?:db|database|account|bucket|project|schema|table|role|label|title|tag)[\"'\0]? ?[:=]|login[\"\0]:)[ \"'`\0]+\Z"
)
# What precedes a password that follows its account: in a call, a sentence, a command, or a pair such as `admin:`.
_SIGNING_IN = r"""(?xi)
    (?:connect|log_?[io]n|sign_?in|auth|credential|begin|bind|database|sequelize|pdo|ftp|pw|account|(?:add|create|new)_?user)\w*\(
        [^()]*(?:\([^()]*\)[^()]*)?,[ ]?b?["']\Z
  | (?:connect|log(?:ged)?[ _-]?[io]n|sign(?:ed)?[ -]in|user|\ -u\ |allow|account)
        .*(?:[\w"'][ ]?/[ ]|[\w"'][:%]|["'],?[ ](?=["'])|[ ](?:using|with|and)[ ])["'`]?\Z
  | (?:/user:|\blogin[ ]|\buser[ ])\S+[ ]["']?\Z
  | <<<[ ]?["']?\Z
  | [ ](?:-[uU]|--user\w*)[ =].*[ ]-[pPw][ ]?["']?\Z
  | auth\w*\W{1,4}[\w.@-]+[:/]\Z
  | connect\w*\(["']\w+/\Z
  | \b(?:admin|root)(?:[ ]/[ ]|[:/]|["'][,:][ ]?["'])\Z
"""
_CODE = r"\w\(| [-+=!]?= |^\W*(?:from|import|return|if|for|class|def|assert) |[.(\[]\Z"


class _Place(NamedTuple):
    """A word and what stands around it in its field, without the numbers of lines."""

    word: str
    before: str
    after: str

    @property
    def line(self) -> str:
        return self.before.rpartition("\n")[2]

    @property
    def is_quoted(self) -> bool:
        return bool(compiled(r"[\"'`\0>]").match(self.before[-1:]) and compiled(r"[\"'`\0<\\]").match(self.after))


def surrounding_rules() -> list[Rule]:
    return [
        Rule("nearby", _MIXED, _read_generated),
        Rule("nearby", _MADE_UP, _read_made_up),
        Rule("nearby", _HEXADECIMAL, _read_hexadecimal),
        Rule("nearby", _PHRASE, _read_phrase),
    ]


def _place(text: str, start: int, end: int) -> _Place:
    before = text[max(start - _BEFORE, 0) : start].rpartition("\0\n\0")[2]
    after = compiled(r"[^\n\0]*\0?").findall(text, end, end + _AFTER)[0]
    return _Place(text[start:end], compiled(rf"(?m)^{MARGIN}").sub("", before), after)


def _read_generated(text: str, at: int) -> list[Span]:
    """A word that looks generated needs only a label in the last few lines or later on its own."""
    if compiled(_ASSIGNED).search(text, max(at - 12, 0), at + 1) and compiled(r".\w++[\s\0\"']").match(
        text, at, at + 200
    ):
        return []
    # Up to the next pair of a connection string.
    run = compiled(r"(?:(?![;&,][A-Za-z_]{3,30}=)[!-~])*+").match(text, at + 1, at + _LONGEST)
    first, last = next(candidates(run[0] if run else "", 0, 1), (0, 0))
    start, end = at + 1 + first, at + 1 + last
    # A longer run is data, such as an image.
    if first == last or end >= at + _LONGEST or is_described(text, start):
        return []
    spans = [(start, end)]
    place = word, before, after = _place(text, start, end)
    # A line of a certificate or an image is none, and private keys have their own rules.
    if is_doubtful(word) or compiled(r"[\w+/]{60}").search(text, max(start - 80, 0), start + 60):
        return []
    if compiled(r"://[^\s\0\"']*\Z").search(before) or after.startswith("..."):
        return []
    if is_made_up(word) and _names_something_else(place):
        return []
    labels = rf"{_PASSWORD}|(?i:pass(?:w|phrase|code)|secret|credential|(?<![a-z])(?:pwd|login(?![\"\0]:))(?![a-z]))"
    labels += f"|{_ANY_KEY}" * (len(word) >= 16 and wordiness(word) < 0.5)
    if label := compiled(rf"(?s).*(?:{labels})").match(before):
        told = not compiled(ABOUT).search(before, max(label.end() - 24, 0)) and not compiled(CURSOR).search(before)
        return spans if told else []
    if compiled(labels).search(after) and not compiled(ABOUT).search(before[-40:] + after):
        return spans
    told = _follows(place, _MAYBE_PASSWORD, 1) or bool(compiled(_SIGNING_IN).search(place.line))
    return spans if told or is_asked_for(text, start, word) or is_in_secret_file(text, start) else []


def is_doubtful(word: str) -> bool:
    """Hashes, handles and the names of products look like this too."""
    return is_digest(word) or bool(compiled(r"@\w+|[A-Za-z]+[-_]?\d{1,3}|[a-z]+\d!|[A-Za-z]+-20\d\d").fullmatch(word))


def _read_made_up(text: str, at: int) -> list[Span]:
    """A word like `tigermango42` may also name a user or a variable, so it needs a label or an account before it."""
    head = compiled(r"[A-Za-z][\w-]*\Z|\Z").search(text, max(at - 32, 0), at)
    start = head.start() if head else at
    word = compiled(r"[\w-]+(?:[!@#$%*&]\d+)?(?:[!#$%*]|@(?!\w))*+(?![\w/(]|\.\w|@[\w-]+\.| ?=)").match(
        text, start, at + 32
    )
    if not word or not is_made_up(word[0]) or compiled(r"[\w.$@\\-]").match(text[start - 1 : start]):
        return []
    place = _place(text, *word.span())
    if compiled(_ASSIGNED).search(place.line) or compiled(r"(?:[/.][\w.-]*|\W)/\Z").search(place.line):
        return []
    if _names_something_else(place) or (
        not place.is_quoted and compiled(_CODE).search(place.line) and place.after[:1] != "@"
    ):
        return []
    # Resources and variables are named so.
    if compiled(r"[a-z]+[_-].*\d").fullmatch(place.word):
        return [word.span()] if _follows(place, _PASSWORD, 0, "\n") else []
    told = (
        _is_in_sentence(place)
        or _follows(place, FOREIGN_PASSWORD, 8, "\n")
        or _follows(place, _MAYBE_PASSWORD, 1)
        or (_follows(place, r"(?<!for )\b(?:[Kk]ey|KEY)(?= ++(?![:=]))", 0) and len(place.word) >= 10)
        or _is_held(place, Hint.SECRET)
        or compiled(_SIGNING_IN).search(place.line)
        or compiled(_LABEL_AFTER).match(place.after)
        # Nothing but a password is spelt so.
        or (place.is_quoted and compiled(r"[A-Z][A-Za-z]{5,}\d{2,}[!@#$]").fullmatch(place.word))
        or (not place.line.rstrip("\"' ").endswith("=") and is_in_secret_file(text, start))
    )
    return [word.span()] if told else []


def _read_hexadecimal(text: str, at: int) -> list[Span]:
    """Most of these are hashes and ids, so only the name of a secret counts, and only for a literal or close by."""
    word = compiled(r"(?:.[ (][\"']|.)([0-9a-f-]++)(?![\w/]|\.\w)").match(text, at, at + 140)
    if not word or not is_digest(word[1]) or is_example(word[1]):
        return []
    place = _place(text, *word.span(1))
    if _names_something_else(place) or compiled(rf"{ABOUT}|\b(?:sha|md5)").search(place.line[-60:] + place.after):
        return []
    least = Hint.SECRET if "-" in place.word else Hint.TOKEN
    told = (
        _follows_name(place, least)
        or _is_held(place, Hint.SECRET)
        or (place.line.endswith(('("', "('")) and strongest_hint(place.after) >= Hint.SECRET)
        or (least == Hint.TOKEN and place.line.endswith("=") and is_in_secret_file(text, word.start(1)))
    )
    return [word.span(1)] if told else []


def _follows_name(place: _Place, least: Hint) -> bool:
    """Whether the name of a secret stands shortly before. A function that is called so takes an id."""
    name = compiled(r"(?s).*(?<![\w-])([\w-]*(?i:key|token|secret|pass|pw|auth)[\w-]*+)").match(place.before)
    if not name or hint_of(name[1]) < least:
        return False
    between = place.before[name.end() :]
    if between.startswith("(") and not name[1].startswith("set"):
        return False
    return _words_in(between) <= (2 if place.is_quoted and "\n" not in between else 0)


def _read_phrase(text: str, at: int) -> list[Span]:
    """Words with hyphens are most often a name, so only a password's own label counts."""
    word = compiled(r"[a-z-]+").match(text, at + 1, at + 48)
    if not word or not holds_secret(Hint.PASSWORD, word[0], literal=True) or strongest_hint(word[0].replace("-", " ")):
        return []
    # The words of a passphrase are drawn at random, so they form no sentence.
    if compiled(r"-(?:with|and|from|into)-").search(word[0]):
        return []
    place = _place(text, *word.span())
    told = (
        _follows(place, rf"{_PASSWORD}|(?:_PASS|_pass|Pass)\b", 0, "\n")
        or _is_held(place, Hint.PASSWORD)
        or (_is_in_sentence(place) and "=" not in place.line and compiled(r"[\"'.]?(?:\0|$)").match(place.after))
        or compiled(r"""(?i)login\(.*, ?["']\Z| -u .* -p ["']?\Z""").search(place.line)
    )
    # As in `a correct-horse-battery-staple style`, where it describes the next word.
    if not place.is_quoted and compiled(r" [a-z]").match(place.after):
        return []
    return [word.span()] if told and not _names_something_else(place) else []


def is_announced(phrase: str) -> bool:
    """Whether a short phrase that starts with a label ends as if its value came next."""
    return phrase.count(" ") < 12 and bool(compiled(_ANNOUNCED).search(phrase)) and not compiled(TOPIC).search(phrase)


def _is_in_sentence(place: _Place) -> bool:
    label = compiled(rf".*({_PASSWORD})").match(place.line)
    if not label or not _follows(place, _PASSWORD, 10, "\n"):
        return False
    # A command takes an account or a file first.
    most = 3 if compiled(r"\0(?:command|cmd)\0: ?\0(?!git |gh |grep |rg )").search(place.line) else 0
    return _words_in(place.line[label.end() :]) <= most or is_announced(place.line[label.start(1) :])


def _follows(place: _Place, label: str, most_words: int, barrier: str = "\n\n") -> bool:
    """Whether the word comes at most so many words after a label, with no barrier and no talk of ids between them."""
    found = compiled(rf"(?s).*(?:{label})").match(place.before)
    if not found:
        return False
    between = place.before[found.end() :]
    # The first cell of a row does not belong to the last header above it.
    if between.endswith("\n") and compiled(r"[,;|\t]").match(place.after):
        return False
    words = _words_in(between) + ("\n" in between and not compiled(r"(?s).*[\n:>\"'] *\Z").match(between))
    about = compiled(ABOUT).search(between) or compiled(TOPIC).search(place.line)
    described = between[:1] in "_-" and describes(between.split(" ")[0])
    return words <= most_words and barrier not in between and not (about or described)


def _words_in(text: str) -> int:
    return len(compiled(_FILLER).sub(" ", compiled(r"\d+").sub("", text)).split())


def _is_held(place: _Place, least: Hint) -> bool:
    """Whether the word is the `value` or `default` of a record whose nearest name is that of a secret."""
    holder = compiled(_HOLDER).search(place.before)
    if not holder:
        return False
    # An earlier value ends an earlier record.
    record = compiled(r"(?i)</(?:value|string)>|\b(?:value|default)\W? ?[:=]|\n\n").split(
        place.before[: holder.start()]
    )
    return strongest_hint(record[-1]) >= least


def _names_something_else(place: _Place) -> bool:
    """Whether the word directly before says that this is a user, a host, an id or the like."""
    if compiled(_OWNER).search(place.line):
        return True
    name = compiled(r"([A-Za-z][\w-]{0,40})[\0\"'`*]?(?: ?[:=>] ?| +)[\0\"'`*]{0,2}\Z").search(place.line)
    # As in `the password of the admin user: `.
    whose = compiled(r"(?i)password (?:\w+ ){0,2}(?:for|of) .*: \W*\Z").search(place.line)
    return bool(name and describes(name[1]) and not whose)
