"""Rules for personal data: addresses, numbers, and the places where people and accounts are named."""

import ipaddress

from python_vibe.secrets.scanner import LINE_END, Rule, Span, compiled, pattern_rule
from training.redact.accounts import is_personal_account

_LETTER = r"[^\x00-@\[-`{-\xbf\u2000-\u2e7f]"
_NAME_WORD = rf"{_LETTER}(?:{_LETTER}|[0-9_.'-]){{0,30}}"
_PERSON = rf"({_NAME_WORD}(?: {_NAME_WORD}){{0,4}})"
_CAPITALISED = rf"(?![a-z]){_NAME_WORD}"
_NOBODY = (
    r"(?i)redacted|\b(?:your|name|user\d*|test|example|doe|bot|github|claude|codex|cursor|copilot|aider|openhands|author"
    r"|unknown|none|team|inc|developers|contributors|not committed|root|agent|gemini|str|foundation|software"
    r"|project|group|llc|ltd|corp|corporation|labs?|community|authors|maintainers|support|admin)\b"
)
_NOT_A_FIRST_NAME = r"(?:Contact|Thanks|From|To|By|Cc|E-?mail|Ask|Ping|Copyright|Author|Maintainer|The|Dear|Hi|Please)"
_NOT_A_MAILBOX = (
    r"(?i)^(?:git|no-?reply|do-?not-?reply|you|your[._-]?(?:name|e?mail|user\w*|address|account)?|user\d?|username|name|email|someone|foo|test)@|redacted"
    r"|[@.](?:example\.\w+|(?:your|my)-?(?:domain|company)\.\w+|domain\.\w+|openssh\.com|libssh\.org)$|@(?:self|np|torch|\dx)\."
    r"|\.(?:example|test|invalid|localhost|py|js|ts|md|rb|txt|json|ya?ml|toml|png|jpe?g|svg|gif|webp|css|html|service|socket"
    r"|timer|target|git|patch|tgz|lock|shape|weight|data)$"
)
_EMAIL_CUE = r"[\w\xc0-\x{24f}]@[A-Za-z0-9][\w\xc0-\xff-]{0,62}\.[A-Za-z0-9]"
_DOMAIN = r"@(?:[A-Za-z0-9\xc0-\xff-]{1,63}\.){1,6}(?:[a-z]{2,24}|[A-Z]{2,8}|Com|Org|Net|[A-Z][a-z])(?![\w(]|\.\w)"
_KNOWN_RESOLVERS = {"208.67.222.222", "208.67.220.220", "149.112.112.112", "114.114.114.114", "93.184.216.34"}
_VERSION_BEFORE = r"(?i)(?:[a-z\d.]|(?:version|\bver|release|build|section|\boid|\brev)[^\w\n\0]{0,5})\Z"
_PINNED_BEFORE = r"(?i)(?:[=<>~]= ?|[a-z\d][-_])\Z"
_NETWORK_BEFORE = r"(?i)(?:\bip|_ip|addr|host|server|inet|ping|ssh|from|connect|client|remote|peer|//|@)"
_CARD_ISSUERS = r"4\d{15}|(?:5[1-5]|2[2-7]|35|62|6[45])\d{14}|6011\d{12}|3[47]\d{13}|3[0689]\d{12}"
_TEST_CARDS = {"378282246310005", "371449635398431", "5555555555554444", "5105105105105100", "4012888888881881"}


def personal_rules() -> list[Rule]:
    return [
        Rule("email", _EMAIL_CUE, _read_email),
        Rule("ip-address", r"\b\d\d?\d?\.\d\d?\d?\.\d\d?\d?\.\d", _read_ipv4),
        pattern_rule(
            "ip-address",
            r"\b2[04-9a-cA-C][0-9a-fA-F]{2}:[0-9a-fA-F]{1,4}:",
            r"(?<![0-9a-f]{4}:)((?:[0-9a-fA-F]{0,4}:){2,7}[0-9a-fA-F]{0,4})(?<![^:]:)(?!\w)",
            _is_public_address,
        ),
        pattern_rule(
            "card-number",
            r"\b[2-6]\d{3}[ -]?\d{4}[ -]?\d\d[ -]?\d\d[ -]?\d\d",
            r"(?<!\d[.,-])(?<!\d{4} )(?<!\w-)(\d{14,16}|\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5})"
            r"(?!\w|[.-]\w| \d{4}\b(?!-))",
            _is_card,
        ),
        *_phone_rules(),
        *_author_rules(),
        *_account_rules(),
    ]


def _read_email(text: str, at: int) -> list[Span]:
    sign = at + 1
    lead = text[max(sign - 100, 0) : sign]
    local = compiled(r"[\w\xc0-\u024f.+-]{1,64}").match(lead[::-1])
    domain = compiled(_DOMAIN).match(text, sign)
    if not local or not domain:
        return []
    start = sign - len(local[0].rstrip("+-."))
    # An escape or a colour code can look like the start of an address. The decoded copy has the true start.
    if compiled(r"(?:\\|%|\[[\d;]*|://[^\s/]*:\S*|https?://)\Z").search(lead[: len(lead) - (sign - start)]) and (
        text[start - 1] != "[" or text[start - 2 : start] == "\x1b["
    ):
        return []
    address = text[start : domain.end()]
    product = compiled(r"\w{1,2}@\w{1,2}\.(?!com|net|org)").match(address)  # of matrices, as in x@w.mT
    if start == sign or product or compiled(_NOT_A_MAILBOX).search(address):
        return []
    return [(start, domain.end())]


def _read_ipv4(text: str, at: int) -> list[Span]:
    match = compiled(r"(\d{1,3})\.(\d{1,3})\.\d{1,3}\.\d{1,3}(?!\w|\.\d|-(?:cp|py)\d)").match(text, at)
    if not match or not _is_public_address(match[0]) or match[0].endswith(".0.0") or len(match[0]) == 7:
        return []
    lead = text[max(at - 30, 0) : at]
    if compiled(_VERSION_BEFORE).search(lead.removesuffix("...")):
        return []
    if int(match[1]) < 32 and compiled(_PINNED_BEFORE).search(lead):
        return []
    # Four-part versions, as of CUDA libraries and browsers, start with small numbers.
    could_be_version = (int(match[1]) < 32 and int(match[2]) < 20) or match[2] == "0"
    networked = compiled(_NETWORK_BEFORE).search(lead) or compiled(r":\d\d|/\d\d\b| - | port").match(text, match.end())
    return [match.span()] if networked or not could_be_version else []


def _is_public_address(spelt: str) -> bool:
    if spelt.startswith(("127.", "0.", "10.", "192.168.", "2001:4860:4860:", "2606:4700:4700:")):
        return False
    try:
        address = ipaddress.ip_address(spelt)
    except ValueError:
        return False
    return address.is_global and not address.is_multicast and spelt not in _KNOWN_RESOLVERS


def _is_card(spelt: str) -> bool:
    digits = spelt.replace(" ", "").replace("-", "")
    if not compiled(_CARD_ISSUERS).fullmatch(digits) or digits in _TEST_CARDS or len(set(digits)) < 4:
        return False
    luhn = sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return luhn % 10 == 0


def _phone_rules() -> list[Rule]:
    def is_phone(spelt: str) -> bool:
        digits = compiled(r"\d").findall(spelt)
        other_number = compiled(
            r"\+?\d+\.\d+|\+?\d{4}-\d\d-\d\d.*|\+?1?\W*123\W*456.*|\+\d+(?:\.\d{1,3}){3}"
        ).fullmatch(spelt)
        return 9 <= len(digits) <= 15 and len(set(digits)) > 2 and (not other_number or spelt[1:].isdigit())

    def spoken_of(text: str, at: int) -> list[Span]:
        """With spaces only, a number could as well be a row of a table."""
        number = compiled(rf"(?:[2-9]\d\d \d{{3}} \d{{4}}|0[1-9]\d{{0,3}}(?: \d{{2,8}}){{1,4}}){end}").match(text, at)
        talk = compiled(r"(?i)\b(?:call|ring|text|reach|contact|dial|tel|phone|mobile)\b(?:\W+[a-z]{2,9}){0,4}:? \Z")
        return [number.span()] if number and is_phone(number[0]) and talk.search(text, max(at - 40, 0), at) else []

    end = r"(?!\w|[.-]\d)"
    international = r"\+[1-9]\d{0,2}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]\d)?(?:[ .-]?\d{2,12}+){1,5}"
    american = r"(?:1[ -])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}"
    label = r"(?i:phone|mobile|tel|fax|cell|whatsapp)(?i:_?n(?:umber|o)| number)?[\"'\0]?(?: is|:| ?=) ?[\"'\0]?"
    return [
        pattern_rule(
            "phone",
            r"\+[1-9]\d?\d?[ .(-]{0,2}\d[\d )-][\d .-]",
            rf"(?<![\w)\]])(?!\+\d{{1,10}}\b(?![ .-]?\(|[ .-]\d))({international}){end}",
            is_phone,
        ),
        pattern_rule("phone", r"\(\d\d\d\) ?\d\d\d[ .-]\d", rf"({american}){end}", is_phone),
        pattern_rule("phone", r"\b(?:1[ -])?\d\d\d[.-]\d\d\d[.-]\d{4}", rf"(?<![\w][.-])({american}){end}", is_phone),
        Rule("phone", r"\b(?:[2-9]\d\d \d\d\d \d{4}\b|0[1-9]\d{0,3} \d\d[\d ]{5})", spoken_of),
        pattern_rule("phone", rf"{label}[\d(+]", rf"{label}([\d(+][\d ().-]{{6,18}}\d){end}", is_phone),
    ]


def _author_rules() -> list[Rule]:
    def is_person(name: str) -> bool:
        return len(name) > 1 and not compiled(_NOBODY).search(name)

    def author(cue: str, rest: str) -> Rule:
        return pattern_rule("author", cue, f"(?:{cue}){rest}", is_person)

    quote = "[\"'\0]"
    line_end = r"(?= ?[<\n\0]|$)"
    full_name = rf"({_CAPITALISED}(?: (?:{_CAPITALISED}|van|von|de[lnr]?|d[aiu]|la|bin)){{1,4}})"

    def before(cue: str, pattern: str) -> Rule:
        """For a name that comes just before its cue."""

        def read(text: str, at: int) -> list[Span]:
            name = compiled(rf"{pattern}\Z").search(text, max(at - 120, 0), at)
            return [name.span(1)] if name and is_person(name[1]) else []

        return Rule("author", cue, read)

    apart = rf"(?<![^\s\"'\0(\[|,])(?!{_NOT_A_FIRST_NAME} )"
    age = r"\d\d? (?:minute|hour|day|week|month|year)s? ago"
    return [
        author(
            r"\b(?:Author:|Commit:|Committer:|Tagger:|author|committer) ", rf" *{_PERSON}(?: <[^\s>]+@|\n\w+-mail <)"
        ),
        author(r"-[Bb]y: |--author[= ]", rf"{quote}?{_PERSON} <"),
        author(r"@author |-by: |\b(?:[Aa]uthor|Maintainer): ", rf" *{full_name}{line_end}"),
        author(r"Git user: |user\.name=|GIT_(?:AUTHOR|COMMITTER)_NAME=", rf"{quote}?{_PERSON}(?={quote}|\n|$)"),
        author(rf"user\.name(?: |{quote}, ?){quote}", rf"{_PERSON}{quote}"),
        author(r" user\.name ?[\n\0]", rf"(?:[^\n]{{0,120}}\n\0?)?{full_name}{line_end}"),
        author(rf"\[user\]{LINE_END}", rf"(?:[^\n\[]{{0,80}}\n){{0,2}}?[\s\d→]{{0,16}}name ?= ?\"?{_PERSON}"),
        author(rf"(?:author|maintainer)(?:_name|Name|__)?{quote}? ?[:=] ?{quote}", rf"{full_name}{quote}"),
        author(
            rf"(?:authors?|committer|maintainers){quote}? ?[:=] ?[\[{{]",
            rf"[^}}\]]{{0,160}}?\bname{quote}? ?[:=] ?{quote}{_PERSON}{quote}",
        ),
        author(rf"{age}\) <", rf"{_PERSON}>"),
        before(r"\n[ \t]{0,8}email ?[:=] ", rf"\bname ?[:=] \"?{full_name}\"?"),
        before(r" <[\w.+-]{1,64}@", rf"{apart}{full_name}\"?"),
        before(
            rf"(?:[|,\t]| \(|{quote},\s{{0,12}}{quote}?email{quote}? ?[:=] ?{quote})[\w.+-]{{2,40}}@", apart + full_name
        ),
        before(r" \d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d [+-]\d{4})? {1,6}\d{1,6}\)", rf"\({_PERSON} *"),
        before(rf",? {age}", rf"\b[0-9a-f]{{7}}(?: - | ?\| ?|[0-9a-f]? \(){full_name},? *"),
        before(r" \(\d{1,5}\):\n {6}\S", rf"(?<![^\n\0]){full_name}"),
    ]


def _account_rules() -> list[Rule]:
    def account(cue: str, pattern: str) -> Rule:
        return pattern_rule("user-name", cue, pattern, is_personal_account)

    def in_prompt(text: str, at: int) -> list[Span]:
        found = compiled(rf"(?:(?<=[\s\0\[(])|^){name}\Z").search(text, max(at - 33, 0), at)
        return [found.span(1)] if found and is_personal_account(found[1]) else []

    name = r"([A-Za-z][\w.-]{0,30}\w)"
    mode = r"[r-][w-][xsS-][r-][w-][xsS-][r-][w-][xtT-][@+.]? {1,4}\d"
    return [
        account(r"\b(?:USER|USERNAME|LOGNAME|SUDO_USER)=[A-Za-z]", rf"(?<!_)\w+={name}(?=[\s\0]|$)"),
        account(r"\buid=\d{3,10}\(", rf"uid=\d+\({name}\)(?: gid=\d+\((\1)\))?(?: groups=\d+\((\1)\))?"),
        account(r"\bwhoami[\n\0]", rf"whoami(?:\0[^\n]{{0,120}})?\n\0?{name}(?=[\n\0]|$)"),
        account(r"pytest-of-|/run/media/", rf"(?:pytest-of-|/run/media/){name}"),
        account(r"cd ~[a-z]|(?:[a-z] |[\n\0])~[a-z][\w.-]{2,20}/[.A-Za-z]", rf"[^~]{{1,3}}~{name}"),
        account(r"\bssh [\w-]", rf"ssh(?: -\w(?: [^\s@]+)?){{0,4}} {name}@"),
        account(r"\bLogged in to ", rf"Logged in to \S+ (?:account|as) {name}"),
        account(rf"{mode}\d{{0,4}} {{1,4}}(?:[^r\d ]|r[^o]|ro[^o])", rf"{mode}\d* +{name} +(?:(\1) )?"),
        Rule("user-name", r"@[\w.-]{1,40}(?::[~/][^\s\0]{0,60}[$#]| [^\s\0]{1,30}(?: %|\][$#])| MINGW64)", in_prompt),
    ]
